"""The rungs that have no theory, fitted to some folds. Nothing here sees the recording in the others."""

from dataclasses import replace
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.lab.fitting import latency
from tdneuron.lab.fitting.baseline import Baseline
from tdneuron.lab.fitting.regression import Regression, Solution
from tdneuron.lab.fitting.search import Found, Search

NO_POINT = np.empty(0)


class Training:
    """`whole` is the no-learning rung's regression in every row, and `seen` is that in the rows of these `folds`."""

    def __init__(self, events: Regression, folds: list[int], longest_delay: int) -> None:
        observed, signal = events.observed, events.observed.signal
        self.folds, self.rows = folds, np.isin(observed.fold, folds)
        seen = events.rows(self.rows)
        events = replace(events, priors=seen.with_priors_from(seen.solve(seen.steady_gain)).priors)

        fixed = latency.Delayed.fitted(events, self.rows, np.zeros(len(observed), np.int64))
        of_events = fixed.response + fixed.control
        self.delay, self.sources, moved, response, _, _ = latency.aligned(
            events, self.rows, fixed, longest_delay
        )

        columns = latency.columns(response[self.sources], observed)
        self.whole = replace(moved, predictors=moved.predictors.with_gained(columns))
        self.seen = self.whole.rows(self.rows)
        first = _best_gain(self.seen, seen.steady_gain)
        self.seen = self.seen.with_priors_from(first)
        self.no_learning = _best_gain(self.seen, first.gain_terms)

        self._quick = np.add(*self.parts(self.no_learning))
        self.baseline = Baseline(observed, self.rows, signal - self._quick)
        self.of_no_learning = self._quick + self.baseline(signal - self._quick)
        self.of_events = of_events + self.baseline(signal - of_events)

    def parts(self, solution: Solution, whole: Regression | None = None) -> tuple[Floats, Floats]:
        return (whole or self.whole).parts(solution.gain_terms, solution.signal, solution.coefficients)

    def predicted(self, solution: Solution, whole: Regression | None = None) -> Floats:
        """In every row, as a change from the no-learning rung.

        That leaves each block's trend alone, so no rung gains by its baseline. And it is never larger than the changes
        that were fitted, since a signal that fades from the start would otherwise explode in a held-out first minute.
        """
        detrended = self.whole.observed.detrended
        change = detrended(np.add(*self.parts(solution, whole)) - self._quick)
        largest = abs(change[self.rows]).max()
        return self.of_no_learning + detrended(change.clip(-largest, largest))

    def of_history(self, columns: Any) -> Floats:
        whole = replace(
            self.whole,
            predictors=self.whole.predictors.with_gained(columns[self.sources]),
            priors=self.seen.priors,
        )
        return self.predicted(_best_gain(whole.rows(self.rows), self.no_learning.gain_terms), whole)

    def unexplained(self) -> Floats:
        """What a theory's signal could still explain under this gain, before any delay. The other folds add nothing."""
        left = self.seen.gain(self.no_learning.gain_terms) * self.no_learning.residual
        return self.whole.observed.detrended(np.bincount(self.sources[self.rows], left, len(self.rows)))


def _best_gain(regression: Regression, start: Floats) -> Solution:
    return Search(regression).best_from(Found(NO_POINT, regression.solve(start))).solution
