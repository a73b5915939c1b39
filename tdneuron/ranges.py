"""The values that a parameter may take, on a scale along which equal moves matter about equally."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import is_number
from tdneuron.errors import InputError

NEARLY_ONE = 1 + 1e-6  # so that a decay factor of 1 has a place on its scale
SCALES: dict[str, tuple[Any, Any]] = {
    "linear": (np.positive, np.positive),
    "whole": (np.positive, np.rint),
    "log": (np.log, np.exp),
    "decay": (lambda value: -np.log(NEARLY_ONE - value), lambda scaled: NEARLY_ONE - np.exp(-scaled)),
}


@dataclass(frozen=True)
class Range:
    """A search runs from `low` to `high`, and starts within `usual`. A *position* runs from 0 to 1 between them.

    An interval determines the parameter only if it is narrower than `widest`, on the `scale`.
    """

    low: float
    high: float
    scale: str
    widest: float = math.log(10)
    usual: tuple[float, float] | None = None

    @classmethod
    def between(cls, low: float, high: float, whole: bool = False) -> "Range":
        """On a log scale if it spans a factor of 100 or more."""
        if 0 < 100 * low <= high and not whole:
            return cls(low, high, "log")
        return cls(low, high, "whole" if whole else "linear", (high - low) / 3)

    def moved_to(self, low: float, high: float) -> "Range":
        if self.scale == "log" and low <= 0:
            low = min(self.low, high / 100)
        return replace(self, low=low, high=high)

    def scaled(self, value: Any) -> Any:
        return SCALES[self.scale][0](value)

    def unscaled(self, scaled: Any) -> Any:
        return np.clip(SCALES[self.scale][1](scaled), self.low, self.high)

    def position(self, value: Any) -> Any:
        low, high = self.scaled(self.low), self.scaled(self.high)
        return (self.scaled(np.clip(value, self.low, self.high)) - low) / (high - low)

    def values(self, positions: Any) -> Any:
        inside = self.unscaled(self.scaled(self.low) * (1 - positions) + self.scaled(self.high) * positions)
        return np.where(positions <= 0, self.low, np.where(positions >= 1, self.high, inside))

    def value(self, position: float) -> float:
        return self.values(position).item()

    def determines(self, low: float, high: float) -> bool:
        """An interval that reaches an edge does not, since the truth may lie beyond."""
        is_inside = self.low < low and high < self.high
        return bool(is_inside and self.scaled(high) - self.scaled(low) < self.widest)


def pair(name: str, given: Any) -> tuple[float, float]:
    if not isinstance(given, tuple | list | np.ndarray) or len(given) != 2:
        raise InputError(f"The bounds of {name} must be (low, high), not {given!r:.80}.")
    low, high = (checks.number(f"Each bound of {name}", each) for each in given)
    if low >= high:
        raise InputError(
            f"The bounds of {name} are {low:g} and {high:g}. Put the lower first, or fix {name}."
        )
    return low, high


def check_unswept(parameters: Mapping[str, Any]) -> None:
    if swept := [name for name, value in parameters.items() if isinstance(value, tuple)]:
        raise InputError(f"The rule has several values of {swept[0]}. Give one; the fit finds the best.")


def declared_ranges(declaring: Any) -> dict[str, Range]:
    """A parameter that need only be positive is searched a hundredfold either way from its given value."""
    ranges = {}
    for each in fields(declaring):
        if each.init and "limits" in each.metadata and is_number(given := getattr(declaring, each.name)):
            low, high, whole = each.metadata["limits"]
            if math.isfinite(high - low):
                ranges[each.name] = Range.between(low, high, whole)
            elif 0 <= low < given and not whole:
                ranges[each.name] = Range.between(max(low, given / 100), given * 100)
    return ranges


def evenly_spread(count: int, n_dimensions: int) -> checks.Floats:
    """Points that fill the unit cube evenly, however many of the first are taken (Roberts's sequence)."""
    ratio = abs(np.roots([1, *[0] * (n_dimensions - 1), -1, -1])).max()
    return (0.5 + np.arange(count)[:, None] / ratio ** np.arange(1, n_dimensions + 1)) % 1


def starting_points(ranges: Mapping[str, Range], given: Mapping[str, Any], count: int) -> checks.Floats:
    """The positions of the `given` values, and then of `count` points that fill the usual ranges."""
    first = [each.position(given[name]) for name, each in ranges.items()]
    ends = [each.position(np.array(each.usual or (each.low, each.high))) for each in ranges.values()]
    low, high = np.reshape([each if np.ptp(each) else (0, 1) for each in ends], (-1, 2)).T
    return np.vstack([first, low + (high - low) * evenly_spread(count, len(ranges))])
