"""Maximum likelihood, for each subject alone or for one set of parameters that all share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tdneuron.checks import Floats, Integers
from tdneuron.choices import profiles
from tdneuron.choices.likelihood import Likelihood
from tdneuron.choices.newton import Objective, Peaks, maximise

ByFold = Callable[[Integers, Floats], Floats]  # as a `Likelihood`, for subjects or for the whole group

CLOSELY, ROUGHLY = 1e-4, 2e-3  # in log likelihood


class Estimates(NamedTuple):
    """Positions in the unit cube, shaped (subject, parameter), and each subject's held-out log likelihood."""

    points: Floats
    low: Floats | None
    high: Floats | None
    held_out: Floats | None
    group: dict[str, Floats]  # more positions, by the suffix of their names


class Climbs:
    """A climb from each of the `starts`, for each of `count` subjects. `peaks` is shaped (subject, start, …)."""

    def __init__(self, by_fold: ByFold, count: int, starts: Floats) -> None:
        self.by_fold, self.count, self.starts = by_fold, count, starts
        everyone = self._of(np.arange(count).repeat(len(starts)))
        self.peaks = maximise(
            everyone, np.tile(starts, (count, 1)), CLOSELY, n_rivals=len(starts)
        ).by_problem(count)

    def _of(self, owners: Integers) -> Objective:
        return lambda k, points: self.by_fold(owners[k], points).sum(axis=1)

    def without_each_fold(self, n_folds: int, log_prior: Callable[[Floats], Floats]) -> Floats:
        """The best points, shaped (subject, fold, parameter).

        A few choices can often be fitted perfectly, by a policy so sure that one surprise would swamp the score. The
        prior prevents that.
        """
        owner, fold, start = np.indices((self.count, n_folds, len(self.starts))).reshape(3, -1)
        is_seen = ~np.eye(n_folds, dtype=bool)

        def objective(k: Integers, points: Floats) -> Floats:
            return np.where(is_seen[fold[k]], self.by_fold(owner[k], points), 0).sum(axis=1) + log_prior(
                points
            )

        found = maximise(objective, self.starts[start], ROUGHLY, n_rivals=len(self.starts))
        return found.by_problem(self.count * n_folds).best.points.reshape(self.count, n_folds, -1)

    def intervals(self) -> Floats:
        """The low and the high ends. If a profile comes upon a better peak, that joins `peaks` and is profiled."""
        ends, waiting = np.empty((2, self.count, self.starts.shape[1])), np.arange(self.count)
        for attempts_left in (2, 1, 0):
            peaks = Peaks._make(each[waiting] for each in self.peaks)
            ends[:, waiting], met = profiles.intervals(self._of(waiting), peaks)
            is_better = met.heights > peaks.best.heights + 0.01
            if not (attempts_left and len(waiting := waiting[is_better])):
                break
            place = waiting, self.peaks.heights[waiting].argmin(axis=1)
            self.peaks.points[place], self.peaks.heights[place] = maximise(
                self._of(waiting), met.points[is_better], CLOSELY
            )
        return ends


def alone(likelihood: Likelihood, starts: Floats, intervals: bool) -> Estimates:
    return _estimates(likelihood, Climbs(likelihood, len(likelihood.subjects), starts), intervals)


def together(likelihood: Likelihood, starts: Floats, intervals: bool) -> Estimates:
    everyone = np.arange(len(likelihood.subjects))

    def by_fold(_: Integers, points: Floats) -> Floats:
        each = likelihood(everyone.repeat(len(points)), np.tile(points, (len(everyone), 1)))
        return each.reshape(len(everyone), len(points), -1).sum(axis=0)

    found = _estimates(likelihood, Climbs(by_fold, 1, starts), intervals)
    group = {"": found.points, "_low": found.low, "_high": found.high}
    return found._replace(group={suffix: each[0] for suffix, each in group.items() if each is not None})


def _estimates(likelihood: Likelihood, climbs: Climbs, intervals: bool) -> Estimates:
    count, n_folds = len(likelihood.subjects), likelihood.subjects.n_folds

    def for_each(array: Floats) -> Floats:
        return np.broadcast_to(array, (count, *array.shape[1:]))

    held_out = None
    if n_folds > 1:
        best = climbs.without_each_fold(n_folds, likelihood.parameters.log_prior)
        points = for_each(best).reshape(count * n_folds, -1)
        scores = likelihood(np.arange(count).repeat(n_folds), points).reshape(count, n_folds, n_folds)
        held_out = scores.trace(axis1=1, axis2=2)
    low, high = map(for_each, climbs.intervals()) if intervals else (None, None)
    return Estimates(for_each(climbs.peaks.best.points), low, high, held_out, {})
