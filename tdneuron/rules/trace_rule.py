"""A learning rule, written once for the table and the neuron."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.rules import definition
from tdneuron.rules.formulas import Formulas
from tdneuron.rules.policies import Policy, chance_table, frozen_target
from tdneuron.rules.printing import brief
from tdneuron.rules.rule import Check, Rule, Swept, VariableLambda

TRACES = ("accumulating", "replacing", "dutch", "clearing")


@definition.checking_decoration
@dataclass(frozen=True, kw_only=True)
class TraceRule(Rule):
    """The base class for a rule of your own, which then runs on both the table and the neuron.

    At each transition, with x the features of the state just left, z the eligibility traces and w the weights::

        δ = error
        z ← keep γ λ z + rise x
        w ← w + rate δ z + correction (z - x)
        after

    `error`, `keep`, `rise`, `rate`, `correction` and `after` are class attributes that hold text in Brian2's syntax.
    As they stand, they give TD(λ). A subclass replaces any of them.

    They may use the rule's numeric fields and attributes, `reward`, `V_last`, `V_next` (0 in a terminal state) and
    `first` (1 in an episode's first transition). All but `error` may use `delta`.

    They may also use the rule's own variables, which `state` lists as a dict of their first values. These last
    across episodes, and can be recorded. Only the statements in `after` change them. Those statements may use an
    episode's `plasticity`, so that a probe trial leaves the variables as they are.

    With `control = True` the values are those of the actions taken, and expressions may also use the next state's
    `V_best` and `V_expected`. Of the action just taken, they may use `greedy`, `target_chance` and
    `behaviour_chance`, each as it was when the action was chosen. The target policy is the field `target`.
    """

    lam: Swept | VariableLambda
    trace: str = "accumulating"

    state: ClassVar[Mapping[str, float]] = {}
    error: ClassVar[str] = "reward + gamma*V_next - V_last"
    keep: ClassVar[str] = "1"
    rise: ClassVar[str] = "1"
    rate: ClassVar[str] = "alpha"
    correction: ClassVar[str] = "0"
    after: ClassVar[str] = ""

    update = "step"  # a subclass may offer "episode", by making this a field
    acts_after_update: ClassVar[bool] = False  # whether `act` picks the next action from the updated values

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        definition.check_attributes(cls)
        definition.formulas_of(cls, cls)

    def __post_init__(self) -> None:
        definition.check_decorated(type(self))
        checks.choice("trace", self.trace, TRACES)
        if "target" in self.arguments():
            object.__setattr__(self, "target", frozen_target(self.arguments()["target"]))
        super().__post_init__()
        self._check_numbers()

    def _check_numbers(self) -> None:
        kind, named = type(self), self.formulas.constants
        for name in set(named) - self.numeric_fields().keys():
            try:
                value = getattr(self, name)
            except TypeError as error:
                raise InputError(
                    f"{kind.__name__}.{name} cannot be worked out: {error}. A list sweeps only a field that an "
                    "expression names, so write this property as an expression, or use `sweep`."
                ) from None
            if not isinstance(value, Real) or np.isnan(float(value)):
                raise InputError(f"{kind.__name__}.{name} must be a number, but it is {value!r}.")
        definition.check_all_is_read(kind, TraceRule, named)
        if getattr(self, "target", None) is not None and not self.formulas.target:
            raise InputError(
                f"{kind.__name__} is given a target, but uses neither V_expected nor target_chance."
            )

    def _equations(self) -> list[str]:
        lines = self.formulas.written_out()
        fixed = [name for name in ("lam", *self.formulas.constants) if name not in self.arguments()]
        notes = [f"{name} is {brief(getattr(self, name))}" for name in fixed]
        notes += [f"{name} starts at {value:g}" for name, value in self.state.items()]
        return lines + [f"where {', '.join(notes)}"] * bool(notes)

    @property
    def trace_kind(self) -> str:
        return self.trace

    @cached_property
    def formulas(self) -> Formulas:
        formulas, target = definition.formulas_of(type(self), self), getattr(self, "target", None)
        kind = target.name if isinstance(target, Policy) else "table"
        return replace(
            formulas,
            trace=self.trace_kind,
            acts_after_update=self.acts_after_update,
            offline=self.update == "episode",
            variable_lambda=isinstance(self.lam, VariableLambda),
            target=kind if formulas.names & {"V_expected", "target_chance"} else None,
        )

    def numeric_fields(self) -> dict[str, Check]:
        own = [name for name in self.arguments() if name in self.formulas.constants]
        plain = {name: checks.number for name in own if not isinstance(getattr(self, name), bool)}
        declared = super().numeric_fields()
        return declared | {name: check for name, check in plain.items() if name not in declared}

    def parameters(self) -> dict[str, Any]:
        target = getattr(self, "target", None)
        of_target = target.parameters() if isinstance(target, Policy) else {}
        return super().parameters() | {f"target_{name}": value for name, value in of_target.items()}

    def numbers(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """For each of these settings: α, γ, λ, the rule's own numbers, and the first value of its state.

        Where λ varies, this is its largest value.
        """
        lam = max(self.lam.values) if isinstance(self.lam, VariableLambda) else self.lam
        fixed: dict[str, Any] = (
            {"lam": lam} | {name: getattr(self, name) for name in self.formulas.constants} | dict(self.state)
        )
        shape, swept = np.shape(settings["alpha"]), self.numeric_fields()
        return {
            name: np.asarray(settings[name], float) if name in swept else np.full(shape, float(value))
            for name, value in ({"alpha": 0, "gamma": 0} | fixed).items()
        } | self._derived(settings)

    @property
    def derived_names(self) -> list[str]:
        """The numbers that the rule works out from its fields, as in a property."""
        own = (name for name in self.formulas.constants if name not in self.arguments())
        return [name for name in own if name in vars(self) or not isinstance(getattr(type(self), name), Real)]

    def _derived(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Those, at settings that a fit has moved the fields to."""
        if not (names := self.derived_names):
            return {}
        given = self.arguments()
        single = [name for name in self.numeric_fields() if not isinstance(given[name], tuple)]
        moved = [name for name in single if np.any(settings[name] != given[name])]
        if not moved:
            return {}
        rows = np.column_stack([settings[name] for name in moved]).tolist()
        rules = [replace(self, **dict(zip(moved, row, strict=True))) for row in rows]
        return {name: np.array([getattr(each, name) for each in rules], float) for name in names}

    def target_table(self, n_states: int, n_actions: int) -> Floats:
        """The target policy's chance of each (state, action). It is empty unless the policy is such a table."""
        if self.formulas.target != "table":
            return np.empty((0, n_actions))
        return chance_table("target", self.target, n_states, n_actions)  # type: ignore[attr-defined]

    def target_randomness(self, settings: Mapping[str, Any]) -> Any:
        """For each of these settings, the target policy's ε or temperature, if it has one."""
        return settings.get(f"target_{self.formulas.target}", 0.0 * settings["alpha"])
