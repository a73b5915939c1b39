"""What every rule has. A sequence in place of a number, in any numeric field, sweeps that field."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable, arguments_shown, as_call

Swept = float | Sequence[float] | np.ndarray
Check = Callable[[str, Any], float]

RANGES: dict[str, Check] = {
    "alpha": partial(checks.number, low=0),
    "gamma": partial(checks.number, low=0, high=1),
    "lam": partial(checks.number, low=0, high=1),
}
UPDATES = ("step", "episode")


def parameter(
    default: Any = MISSING, low: float = -math.inf, high: float = math.inf, *, whole: bool = False
) -> Any:
    """Declare a numeric field of your own rule or theory, as in `eta: float = parameter(0.1, low=0, high=1)`.

    A value outside `low` to `high` is refused, and a fit searches between them. With `whole`, it must be a whole
    number.
    """
    check = partial(checks.whole_number if whole else checks.number, low=low, high=high)
    return field(default=default, metadata={"check": check, "limits": (low, high, whole)})


@dataclass(frozen=True)
class VariableLambda:
    """A λ that varies. Traces decay by γλ_t on arriving in the state of step t."""

    values: Sequence[float]

    def __post_init__(self) -> None:
        values = checks.finite_array("lam", self.values, ndim=1).tolist()
        if not values:
            raise InputError(f"{type(self).__name__} needs at least one value of lam.")
        object.__setattr__(self, "values", tuple(RANGES["lam"]("lam", value) for value in values))

    @property
    def distinct(self) -> checks.Floats:
        """Each value once, and 0, in order. A circuit is tuned for each."""
        return np.unique([0.0, *self.values])


class LambdaByState(VariableLambda):
    """A λ that depends on the state, to pass as a rule's `lam`. `values[s]` is λ in state s."""


class LambdaByTime(VariableLambda):
    """A λ that changes within each episode, to pass as a rule's `lam`.

    `values[t]` is λ at step t, counted from 0. The last value holds from there on.
    """


@dataclass(frozen=True, kw_only=True)
class Rule(Printable):
    """The base class of all learning rules, with a step size `alpha` and a discount `gamma`.

    A sequence in place of a number, in any numeric field, sweeps that field. To write a rule of your own, extend
    `TraceRule`.
    """

    alpha: Swept
    gamma: Swept

    control: ClassVar[bool] = False  # learns from actions
    has_actor: ClassVar[bool] = False  # see `ActorCritic`

    def __post_init__(self) -> None:
        checks.choice("update", getattr(self, "update", "step"), UPDATES)
        for name, check in self.numeric_fields().items():
            object.__setattr__(self, name, number_or_sweep(name, getattr(self, name), check))

    def __repr__(self) -> str:
        return as_call(self, arguments_shown(self, always=self.numeric_fields()))

    def _repr_markdown_(self) -> str:
        """What a notebook shows."""
        return "\n".join(["```text", repr(self), "", *self._equations(), "```"])

    def _equations(self) -> list[str]:
        return []

    def arguments(self) -> dict[str, Any]:
        """The fields that the rule was made with, by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.init}

    def numeric_fields(self) -> dict[str, Check]:
        """The fields that may be swept, each with the check on its values."""
        given = (each for each in fields(self) if each.init)
        found = {each.name: each.metadata.get("check") or RANGES.get(each.name) for each in given}
        if isinstance(getattr(self, "lam", None), VariableLambda):
            found["lam"] = None
        return {name: check for name, check in found.items() if check}

    def parameters(self) -> dict[str, Any]:
        """The numbers that set the rule. A swept one is a tuple."""
        return {name: getattr(self, name) for name in self.numeric_fields()}


def number_or_sweep(name: str, value: Any, check: Check) -> float | tuple[float, ...]:
    if not getattr(value, "is_dimensionless", True):
        raise InputError(
            f"{name} must be a plain number, but it is {value!r}. lab.per_step converts a time constant."
        )
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return check(name, value)
    values = tuple(check(name, item) for item in value)
    if not values:
        raise InputError(f"{name} is an empty sequence; give at least one value.")
    return values
