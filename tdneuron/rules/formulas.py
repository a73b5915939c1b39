"""A trace rule as checked text. This is all that a model needs to know of the rule's class."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property

from tdneuron.rules.expressions import expanded, names_in, parse, rewritten, substituted

# What an expression may read, besides the rule's own numbers and `delta`.
OF_TRANSITION = ("reward", "V_last", "V_next", "first")
OF_INTERVENTION = ("error_gain", "error_offset", "plasticity")
OF_CONTROL = ("V_best", "V_expected", "greedy", "target_chance", "behaviour_chance")

ONE, ZERO = "1.0", "0.0"
TD_ERROR = "td_error"  # stands for reward + gamma*(a next value) - V_last, in `Formulas.around_td_error`


@dataclass(frozen=True, kw_only=True)
class Formulas:
    """See `TraceRule`. Numbers are not here, so one compiled model serves all their values."""

    error: str
    keep: str
    rise: str
    rate: str
    correction: str
    after: tuple[tuple[str, str], ...]  # each name, and its new value
    state: tuple[str, ...]
    has_actor: bool = False
    acts_after_update: bool = False
    trace: str = "accumulating"
    offline: bool = False
    variable_lambda: bool = False
    target: str | None = None  # "epsilon", "temperature" or "table", if the rule reads a target policy

    @cached_property
    def names(self) -> frozenset[str]:
        """All that the expressions read."""
        texts = (
            self.error,
            self.keep,
            self.rise,
            self.rate,
            self.correction,
            *(text for _, text in self.after),
            *["actor_alpha"] * self.has_actor,
        )
        return frozenset().union(*map(names_in, texts))

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The rule's own numbers, other than α, γ and λ."""
        others = {
            *OF_TRANSITION,
            *OF_INTERVENTION,
            *OF_CONTROL,
            *self.state,
            "delta",
            "alpha",
            "gamma",
            "lam",
        }
        return tuple(sorted(self.names - others))

    @property
    def surveys_actions(self) -> bool:
        """Whether the rule needs the values of the actions that were not taken."""
        return bool(self.names & {"V_best", "V_expected", "greedy", "target_chance"})

    @property
    def shapes_traces(self) -> bool:
        return (self.keep, self.rise, self.correction) != (ONE, ONE, ZERO)

    @property
    def has_own_rate(self) -> bool:
        return (self.rate, self.correction) != ("alpha", ZERO)

    @property
    def is_td(self) -> bool:
        """Whether the rule is TD(λ) or Sarsa(λ), under whatever name."""
        is_plain = not (self.shapes_traces or self.has_own_rate or self.state)
        return is_plain and self.around_td_error == ("V_next", TD_ERROR)

    @property
    def state_rescales_error(self) -> bool:
        """Whether the state does more to `error` than add to it, so that the rewards do not bound δ."""
        state, terms = set(self.state), expanded(parse(self.error))
        if terms is None:
            return bool(names_in(self.error) & state)
        in_reward_units = {"reward", "V_last", "V_next", "V_best", "V_expected"}
        products = ({name for name, _ in monomial} for monomial in terms)
        return any(names & state and names & in_reward_units for names in products)

    def written_out(self) -> list[str]:
        """One transition's updates in order, for a reader."""
        decay, rise = _product(self.keep, "gamma * lam"), _product(self.rise, "x")
        traces = {
            "accumulating": [f"z ← {decay} * z + {rise}"],
            "dutch": [f"z ← {decay} * z", f"z ← z + (1 - alpha * z·x) * {rise}"],
            "replacing": [f"z ← {rise} where x is on, and elsewhere {decay} * z"],
            "clearing": [f"z ← {rise} where x is on, 0 for its other actions, and elsewhere {decay} * z"],
        }
        change = _product(self.rate, "delta * z")
        if self.correction != ZERO:
            change += f" + {_product(self.correction, '(z - x)')}"
        lines = [f"delta = {self.error}", *traces[self.trace]]
        lines.append(f"w ← w + {change}" + ", applied when the episode ends" * self.offline)
        if self.has_actor:
            lines.append(f"y_a ← {decay} * y_a + (1[a taken] - π_a) * {rise}")
            lines.append("θ_a ← θ_a + actor_alpha * delta * y_a")
        lines += [f"{name} ← {text}" for name, text in self.after]
        return [re.sub(r"\b(not \w+) != 0\.0\b", r"\1", line) for line in lines]  # as it was before parsing

    @cache  # noqa: B019 (a process has few distinct formulas)
    def under_interventions(self, intervened: bool) -> "Formulas":
        """With an experimenter's gain and offset in `error`, or with no mention of any intervention."""
        if intervened:
            placed = names_in(self.error) & set(OF_INTERVENTION)  # by the rule itself
            return self if placed else replace(self, error=f"error_gain*({self.error}) + error_offset")
        neutral = {"error_gain": ONE, "error_offset": ZERO, "plasticity": ONE}
        after = tuple((name, substituted(text, neutral)) for name, text in self.after)
        return replace(self, error=substituted(self.error, neutral), after=after)

    @cached_property
    def around_td_error(self) -> tuple[str | None, str]:
        """The next value that `error` looks to, and `error` with TD_ERROR in place of the usual three terms.

        A neuron's error cell computes those three, by its own equation. Without them, the next value is None.
        """
        for ahead in ("V_next", "V_best", "V_expected"):
            text = rewritten(self.error, lambda node, ahead=ahead: _gathered(node, ahead))  # type: ignore[misc]
            if TD_ERROR in names_in(text):
                return ahead, text
        return None, self.error


def _product(factor: str, rest: str) -> str:
    if factor == ONE:
        return rest
    return f"({factor}) * {rest}" if len(_terms(parse(factor))) > 1 else f"{factor} * {rest}"


def _gathered(node: ast.expr, ahead: str) -> ast.expr | None:
    terms = _terms(node)
    for wanted in ("reward", f"gamma*{ahead}", "-V_last"):
        matches = [term for term in terms if expanded(term) == expanded(parse(wanted))]
        if not matches:
            return None
        terms.remove(matches[0])
    total: ast.expr = ast.Name(TD_ERROR)
    for term in terms:
        total = ast.BinOp(total, ast.Add(), term)
    return total


def _terms(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return [*_terms(left), *_terms(right)]
        case ast.BinOp(left, ast.Sub(), right):
            return [*_terms(left), *(ast.UnaryOp(ast.USub(), term) for term in _terms(right))]
    return [node]
