"""A theory's free parameters as a unit cube, and the signal at each point in it."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.lagged import Lagged, layout
from tdneuron.lab.readout import rectified
from tdneuron.lab.theories import Theory, names_of
from tdneuron.ranges import Range, pair, starting_points

# Every theory's negative signals are scaled by this, since a sensor may show dips less than it shows bursts.
GAIN, GAIN_RANGE = "negative_gain", Range(0.0, 2.0, "linear", 1.0, (0.2, 1.0))
STARTS_FOR_EACH = 8  # parameter
MAX_PARAMETERS = 30


class Space:
    """`ranges` has the free parameters, in the order of a point's coordinates, and `fixed` has the rest."""

    def __init__(
        self, theory: Theory, experiment: Experiment, fixed: Mapping[str, Any], bounds: Mapping[str, Any]
    ) -> None:
        if GAIN in theory.parameters():
            raise InputError(f"{GAIN} is a parameter of every fit. Give your own another name.")
        self.theory, self.experiment = theory, experiment
        self.given = theory.parameters() | {GAIN: 1.0}
        self.fixed: dict[str, float] = {}
        self.ranges = theory.ranges(experiment) | {GAIN: GAIN_RANGE}
        names, named = settable(theory, experiment), set()
        for name, value in (*fixed.items(), *bounds.items()):
            checks.choice("Each parameter that is fixed or bounded", name, names)
            own, convert = names[name]
            if own in named:
                raise InputError(f"{own} is fixed or bounded twice, the second time as {name}. Give it once.")
            named.add(own)
            value = units.in_seconds(name, value) if name != own else value
            if name in fixed:
                checks.number(name, value)
                self.fixed[own] = convert(value)
            else:
                low, high = map(float, map(convert, pair(name, value)))
                known = self.ranges.get(own)
                self.ranges[own] = known.moved_to(low, high) if known else Range.between(low, high)
        self.fixed |= {name: self.given[name] for name in theory.held if name not in named}
        if unbounded := [name for name in self.given if name not in self.fixed | self.ranges]:
            name = unbounded[0]
            raise InputError(
                f"{name} has no bounds to search within. Pass bounds={{{name!r}: (low, high)}} or "
                f"fixed={{{name!r}: {self.given[name]:g}}}, or declare it with td.parameter(default, low, high)."
            )
        self.ranges = {name: self.ranges[name] for name in self.given if name not in self.fixed}
        checks.whole_number("The number of free parameters", len(self.ranges), 0, MAX_PARAMETERS)
        for corner in (0, 1):  # so that the theory's own checks see the extremes now
            values = self.values(np.full(len(self), corner))
            checks.number(GAIN, values.pop(GAIN), 0, 1000)
            theory.at(**values)

    def __len__(self) -> int:
        return len(self.ranges)

    def values(self, point: Floats) -> dict[str, float]:
        free = {}
        for (name, each), position in zip(self.ranges.items(), point, strict=True):
            free[name] = round(each.value(position)) if each.scale == "whole" else each.value(position)
        return {name: (free | self.fixed)[name] for name in self.given}

    def starts(self) -> Floats:
        return starting_points(self.ranges, self.given, STARTS_FOR_EACH * len(self) * self.theory.n_descents)


def settable(theory: Theory, experiment: Experiment) -> dict[str, tuple[str, Callable[[Any], Any]]]:
    """The names that may be fixed or bounded, as `names_of` gives them."""
    return names_of(theory, experiment) | {GAIN: (GAIN, lambda value: value)}


class Signals:
    """The theory's signal at any point, scaled to peak at 1 over the days with observed `steps`."""

    def __init__(self, space: Space, steps: Integers, lags: range) -> None:
        self.space, self.steps, self.lags = space, steps, lags
        experiment = space.experiment
        # Kept for a while, since negative_gain moves while all else stays.
        self._raw: Callable[..., Floats] = lru_cache(len(space) + 2)(space.theory.prepared(experiment))
        recorded = np.flatnonzero(np.isin(experiment.day, experiment.day[steps]))
        self._recorded, self._into = recorded, layout(experiment, steps, lags)[recorded] + lags.stop - 1

    def shown(self, point: Floats) -> Floats:
        values = self.space.values(point)
        gain = values.pop(GAIN)
        return rectified(self._raw(**values)[self._recorded], gain)

    def __call__(self, point: Floats) -> Lagged | None:
        """None where the theory blows up."""
        signal = self.shown(point)
        if not np.isfinite(peak := abs(signal).max()):
            return None
        padded = np.zeros(self._into[-1] + 1 - self.lags.start)
        padded[self._into] = signal / (peak or 1)
        return Lagged(padded, self.lags)
