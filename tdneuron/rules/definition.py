"""Checking the class of a trace rule, so that a mistake is named where it was written and never runs as TD(λ)."""

import ast
import difflib
import functools
import inspect
import keyword
import re
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any, TypeVar

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.rules import expressions
from tdneuron.rules.formulas import OF_CONTROL, OF_INTERVENTION, OF_TRANSITION, TD_ERROR, Formulas

EXPRESSIONS = ("error", "keep", "rise", "rate", "correction")
SETTINGS = ("after", "state", "control", "acts_after_update", "trace", "update", "target")
GIVEN = (*OF_TRANSITION, *OF_INTERVENTION, *OF_CONTROL, "delta", TD_ERROR)
ALSO_IN = {"error": {"error_gain", "error_offset"}, "after": {"delta", "plasticity"}}
HINTS = {
    **dict.fromkeys(OF_CONTROL, "Only a rule with control = True, and no actor, has it."),
    **dict.fromkeys(ALSO_IN["error"], "Only error may use it."),
    "plasticity": "It scales the change in w already. Only after may use it.",
    **dict.fromkeys(
        ("x", "z", "w", "e"), "A rule has one number for all synapses. PhasicNeuron(synapse=…) has theirs."
    ),
    **dict.fromkeys((*EXPRESSIONS, *SETTINGS), "Every rule has a part of that name, so rename yours."),
    "delta": "That is what error defines.",
}

Kind = TypeVar("Kind", bound=type)


def formulas_of(kind: type, rule: Any) -> Formulas:
    """The checked expressions of `rule`, which is the class `kind` or an instance of it."""
    state = _state(kind, rule.state)
    of_actions = OF_CONTROL if rule.control and not rule.has_actor else ()
    known = {*OF_TRANSITION, *of_actions, *state, *_numbers(kind)}

    def read(part: str, parse: Callable[[str], Any]) -> Any:
        given = getattr(rule, part)
        if not isinstance(given, str | int | float):
            raise InputError(f"{kind.__name__}.{part} must be text in Brian2's syntax, not {given!r:.80}.")
        try:
            return parse(str(given))
        except InputError as error:
            raise InputError(f"In {kind.__name__}.{part}: {error}") from None

    texts: dict[str, Any] = {part: ast.unparse(read(part, expressions.parse)) for part in EXPRESSIONS}
    after = read("after", expressions.statements)
    for part, text in (*texts.items(), *(("after", value) for _, value in after)):
        _check_names(f"{kind.__name__}.{part}", text, known | ALSO_IN.get(part, {"delta"}))
    if len(expressions.names_in(texts["error"]) & ALSO_IN["error"]) == 1:
        raise InputError(f"{kind.__name__}.error must place both error_gain and error_offset, or neither.")
    if changed := [name for name, _ in after if name not in state]:
        raise InputError(
            f"{kind.__name__}.after changes {changed[0]}, which is not in its state. "
            f"Give its first value there, as in state = {{{changed[0]!r}: 0.0}}."
        )
    formulas = Formulas(**texts, after=after, state=state, has_actor=rule.has_actor)
    if rule.has_actor:
        _check_actor(kind, rule, formulas)
    for name in formulas.constants:
        _check_own_name(kind, name)
    if formulas.names & {"V_expected", "target_chance"} and "target" not in _declared(kind):
        raise InputError(
            f"{kind.__name__} reads a target policy, so give it the field `target: object = None`."
        )
    early = formulas.names & {"V_next", "greedy", "target_chance"}
    if rule.acts_after_update and early and not rule.has_actor:
        raise InputError(f"{kind.__name__} acts after its update, so it cannot use {min(early)}.")
    return formulas


def _check_actor(kind: type, rule: Any, formulas: Formulas) -> None:
    is_whole = rule.control and rule.acts_after_update and "actor_alpha" in _declared(kind)
    is_plain = rule is kind or (rule.update, rule.trace) == ("step", "accumulating")  # which may be fields
    if formulas.has_own_rate or not is_plain or not is_whole:
        raise InputError(
            f"{kind.__name__} has an actor, so it must extend ActorCritic, and change only error, keep, rise, "
            "state and after. To learn more from some errors than from others, scale them in error."
        )


def check_attributes(kind: type) -> None:
    """Refuse what the class defines and nothing would read."""
    own = {name: value for name, value in vars(kind).items() if not name.startswith("_")}
    annotated, parent = inspect.get_annotations(kind), kind.__mro__[1]
    for name in annotated:
        if inspect.isroutine(inherited := getattr(parent, name, None)) or isinstance(inherited, property):
            raise InputError(
                f"{kind.__name__} has the field {name}, which every rule has as a method. Rename it."
            )
    for name, value in own.items():
        if name in annotated:
            continue
        if name in getattr(parent, "__dataclass_fields__", ()) and not _is_class_variable(parent, name):
            raise InputError(
                f"{kind.__name__}.{name} is a field, so it needs its type: `{name}: {type(value).__name__} = …`."
            )
        if isinstance(value, str) and not hasattr(parent, name):
            raise InputError(
                f"{kind.__name__} defines {name}, which no model reads.{_nearest(name, [*EXPRESSIONS, *SETTINGS])} "
                f"A rule's expressions are {', '.join(EXPRESSIONS)} and after."
            )
    methods = [name for name, value in own.items() if inspect.isroutine(value) and not hasattr(parent, name)]
    if methods and not own.keys() & {*EXPRESSIONS, "after"}:
        raise InputError(
            f"No model calls {kind.__name__}.{methods[0]}, so this would run as {parent.__name__}. "
            f"Write the rule in its expressions: {', '.join(EXPRESSIONS)} and after."
        )


def check_all_is_read(kind: type, base: type, named: Collection[str]) -> None:
    """Refuse fields and attributes that no expression names. It waits for an instance, since a subclass might."""
    for each in kind.__mro__[: kind.__mro__.index(base)]:
        if any(isinstance(value, property) for value in vars(each).values()):
            continue  # which may read anything
        defined = {
            *inspect.get_annotations(each),
            *(name for name, value in vars(each).items() if not inspect.isroutine(value)),
        }
        known = {*named, *EXPRESSIONS, *SETTINGS, *_declared(base)}
        if unread := sorted(name for name in defined - known if not name.startswith("_")):
            raise InputError(
                f"{kind.__name__} has {unread[0]}, which no expression uses.{_nearest(unread[0], known)} "
                "To keep it all the same, start its name with an underscore."
            )


def check_decorated(kind: type) -> None:
    for each in kind.__mro__:
        fields = [name for name in inspect.get_annotations(each) if name not in (*EXPRESSIONS, *SETTINGS[:4])]
        if fields and "__dataclass_fields__" not in vars(each):
            raise InputError(
                f"{each.__name__} has the field {fields[0]}, so put @dataclass(frozen=True, kw_only=True) above it."
            )


def checking_decoration(kind: Kind) -> Kind:
    """An undecorated subclass inherits this __init__, which would reject its new field without saying why."""
    made = kind.__init__  # type: ignore[misc]

    @functools.wraps(made)
    def checked(self: Any, *arguments: Any, **fields: Any) -> None:
        check_decorated(type(self))
        made(self, *arguments, **fields)

    kind.__init__ = checked  # type: ignore[misc]
    return kind


def _is_class_variable(kind: type, name: str) -> bool:
    return "ClassVar" in str(kind.__dataclass_fields__[name].type)  # type: ignore[attr-defined]


def _declared(kind: type) -> set[str]:
    return {name for each in kind.__mro__ for name in (*inspect.get_annotations(each), *vars(each))}


def _numbers(kind: type) -> set[str]:
    """The class's fields, and its attributes that are numbers or properties."""
    annotated = {name for each in kind.__mro__ for name in inspect.get_annotations(each)}
    attributes = {name for name in dir(kind) if isinstance(getattr(kind, name, None), Real | property)}
    own = annotated | attributes
    if taken := own & set(GIVEN):
        raise InputError(f"{kind.__name__} defines {min(taken)}, which expressions already have. Rename it.")
    return own - {*EXPRESSIONS, *SETTINGS, "trace_kind"}


def _state(kind: type, state: Any) -> tuple[str, ...]:
    if not isinstance(state, Mapping):
        raise InputError(
            f"{kind.__name__}.state must be a dict such as {{'mean_reward': 0.0}}, not {state!r:.80}."
        )
    for name, value in state.items():
        _check_own_name(kind, name)
        if name in (*GIVEN, *EXPRESSIONS) or name in _numbers(kind):
            raise InputError(
                f"{kind.__name__}.state has {name}, which already means something else. Rename it."
            )
        checks.number(f"{kind.__name__}.state[{name!r}]", value)
    return tuple(state)


def _check_own_name(kind: type, name: Any) -> None:
    """It must also serve as the name of a Brian2 variable, and of one in a saved result."""
    is_plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*(?<!_pre)(?<!_post)", name, re.ASCII)
    if not is_plain or keyword.iskeyword(name) or name in expressions.FUNCTIONS | expressions.CONSTANTS:
        raise InputError(
            f"{kind.__name__} cannot use the name {name!r}. Use English letters, digits and underscores, "
            "and neither a function's name nor the ending _pre or _post."
        )


def _check_names(where: str, text: str, known: Collection[str]) -> None:
    if unknown := sorted(expressions.names_in(text) - set(known)):
        hint = HINTS.get(unknown[0]) or f"Make it a field, or put it in state.{_nearest(unknown[0], known)}"
        raise InputError(
            f"{where} uses {unknown[0]}, which it does not have. {hint} It has {', '.join(sorted(known))}."
        )


def _nearest(name: str, known: Collection[str]) -> str:
    return "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, list(known), 1))
