"""The parameters of a fit to choices: the free ones as a unit cube, and each subject's values for the rest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.choices.subjects import Subjects
from tdneuron.errors import InputError
from tdneuron.ranges import Range, check_unswept, declared_ranges, pair, starting_points
from tdneuron.rules.policies import Policy
from tdneuron.rules.trace_rule import TraceRule

OF_CHOICE = {"temperature": 1.0, "stickiness": 0.0, "initial_weight": 0.0}
ONLY_IF_NAMED = ("gamma", "stickiness", "initial_weight", "target_epsilon", "target_temperature")
MAX_FREE = 12


class Parameters:
    """`ranges` has the free parameters, in the order of a point's coordinates."""

    def __init__(self, rule: TraceRule, subjects: Subjects, free: Any, fixed: Any, bounds: Any) -> None:
        self.rule, name = rule, type(rule).__name__
        check_unswept(rule.parameters())
        if shared := rule.parameters().keys() & OF_CHOICE.keys():
            raise InputError(f"{min(shared)} is a parameter of every fit to choices. Rename {name}'s.")
        self.given = rule.parameters() | OF_CHOICE
        fixed, bounds = _dict("fixed", fixed), _dict("bounds", bounds)
        usual = (
            _usual_ranges(subjects)
            | declared_ranges(rule)
            | (_actor_ranges(subjects) if rule.has_actor else {})
        )
        free = checks.names(... if free is None else free)
        if ... in free:
            left_out = {*ONLY_IF_NAMED, *fixed, *_without_effect(rule, subjects)}
            default = [key for key in self.given if key in bounds or (key in usual and key not in left_out)]
            free = checks.names([*default, *(key for key in free if key is not ...)])
        for key in (*free, *fixed, *bounds):
            checks.choice(f"Each parameter of a fit of {name}", key, self.given)
            if key == "temperature" and rule.has_actor:
                raise InputError(
                    "An actor has no temperature. A smaller actor_alpha has the effect of a higher one."
                )
        if both := fixed.keys() & set(free):
            raise InputError(f"{min(both)} is both free and fixed. Give it once.")
        if idle := bounds.keys() - set(free):
            raise InputError(f"{min(idle)} has bounds, but is not free. Add it to free.")
        checks.whole_number("The number of free parameters", len(free), 0, MAX_FREE)

        self.ranges = {key: self._range(key, usual.get(key), bounds.get(key)) for key in free}
        self.fixed = {
            key: _for_each(key, fixed.get(key, value), subjects.names)
            for key, value in self.given.items()
            if key not in free
        }
        for end in (np.min, np.max):  # so that the rule's own checks see the extremes now
            ends = {key: end([each.low, each.high]) for key, each in self.ranges.items()}
            self._check(ends | {key: end(each) for key, each in self.fixed.items()})

    def __len__(self) -> int:
        return len(self.ranges)

    def values(self, subjects: Integers, points: Floats) -> dict[str, Floats]:
        """Every parameter, for each pair of a subject's number and a point."""
        free = {key: each.values(points[:, k]) for k, (key, each) in enumerate(self.ranges.items())}
        return {key: free[key] if key in free else self.fixed[key][subjects] for key in self.given}

    def starts(self, count: int) -> Floats:
        return starting_points(self.ranges, self.given, count - 1)

    def log_prior(self, points: Floats) -> Floats:
        """A weak pull towards the usual values, on the parameters whose range spans many factors of ten."""
        total = np.zeros(len(points))
        for k, each in enumerate(self.ranges.values()):
            if each.scale == "log" and each.usual:
                low, high = (np.log(each.usual) - np.log(each.low)) / np.log(each.high / each.low)
                total -= 2 * ((points[:, k] - (low + high) / 2) / (high - low)) ** 2
        return total

    def _range(self, key: str, usual: Range | None, bounds: Any) -> Range:
        if bounds is None and usual is None:
            raise InputError(
                f"{key} has no bounds to search within. Pass bounds={{{key!r}: (low, high)}}, or declare it with "
                "td.parameter(default, low, high)."
            )
        if usual and usual.scale == "whole":
            raise InputError(
                f"{key} is a whole number, which the search cannot move. Fit once for each value."
            )
        if bounds is None:
            return usual  # type: ignore[return-value]
        return usual.moved_to(*pair(key, bounds)) if usual else Range.between(*pair(key, bounds))

    def _check(self, values: dict[str, float]) -> None:
        if values["temperature"] <= 0:
            raise InputError(
                "temperature must be above 0. At 0, any choice but the best would be impossible."
            )
        own = {key: float(values[key]) for key in self.rule.numeric_fields()}
        whole = {key: round(value) for key, value in own.items() if value.is_integer()}
        replace(self.rule, **own | whole)  # type: ignore[arg-type]
        if isinstance(target := getattr(self.rule, "target", None), Policy):
            type(target)(values[f"target_{target.name}"])  # type: ignore[call-arg]


def reward_scale(subjects: Subjects) -> float:
    return float(abs(subjects.batch.reward).max()) or 1.0


def _full_step(subjects: Subjects) -> float:
    """The step size that takes a value all the way to its target, where the features are strongest."""
    batch = subjects.batch
    return 1.0 if batch.one_hot else 1 / (float(batch.matrix().power(2).sum(axis=1).max()) or 1.0)


def _usual_ranges(subjects: Subjects) -> dict[str, Range]:
    scale, step, share = reward_scale(subjects), _full_step(subjects), Range(0.0, 1.0, "linear")
    temperature = Range(scale / 1000, 100 * scale, "log", usual=(scale / 10, scale))
    return {
        "alpha": Range(1e-3 * step, step, "log", usual=(0.03 * step, step)),
        "gamma": share,
        "lam": share,
        "temperature": temperature,
        "stickiness": Range(-5.0, 5.0, "linear", usual=(-0.5, 1)),
        "initial_weight": Range(-2 * scale, 2 * scale, "linear", usual=(0, scale)),
        "target_epsilon": share,
        "target_temperature": temperature,
    }


def _actor_ranges(subjects: Subjects) -> dict[str, Range]:
    """Preferences have no unit, so their step size scales against the rewards. An actor can learn with no critic."""
    step = _full_step(subjects)
    own = step / reward_scale(subjects)
    return {
        "alpha": Range(1e-3 * step, step, "log"),
        "actor_alpha": Range(1e-3 * own, 100 * own, "log", usual=(0.05 * own, 5 * own)),
    }


def _without_effect(rule: TraceRule, subjects: Subjects) -> list[str]:
    formulas, is_one_step = rule.formulas, np.diff(subjects.batch.episode_start).max() == 2
    is_idle = {
        "lam": is_one_step,
        "alpha": formulas.trace != "dutch" and not rule.derived_names,
        "temperature": rule.has_actor,
    }
    return [name for name in is_idle if is_idle[name] and name not in formulas.names]


def _dict(name: str, given: Any) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dict by parameter, not {given!r:.80}.")
    return given or {}


def _for_each(key: str, given: Any, names: list[Any]) -> Floats:
    """From one number, or from each subject's own."""
    if isinstance(given, xr.DataArray):
        given = given.to_series() if given.ndim else given.item()
    if not isinstance(given, Mapping | pd.Series):
        return np.full(len(names), checks.number(key, given))
    by_name = {str(name): value for name, value in given.items()}  # a log's subjects are text
    if absent := [name for name in names if str(name) not in by_name]:
        raise InputError(f"fixed has no {key} for subject {absent[0]}.")
    return np.array([checks.number(f"{key} of subject {name}", by_name[str(name)]) for name in names])
