"""The rungs that have no theory, fitted to some folds. Nothing here sees the recording in the others."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import latency, sensor
from tdneuron.lab.fitting.baseline import Baseline
from tdneuron.lab.fitting.regression import Regression, Solution
from tdneuron.lab.fitting.search import Search, Trial

NO_POINT = np.empty(0)


class Training:
    """`whole` is the no-learning rung's regression in every row, and `seen` is that in the rows of these `folds`."""

    def __init__(self, events: Regression, folds: list[int], experiment: Experiment) -> None:
        observed, signal = events.observed, events.observed.signal
        self.folds, self.rows = folds, np.isin(observed.fold, folds)
        self._step, seen = experiment.step, events.rows(self.rows)
        self.priors = seen.with_priors_from(seen.solve(events.steady_gain)).priors
        self._events = events = replace(events, priors=self.priors)

        fixed = latency.Delayed.fitted(events, self.rows, np.zeros(len(observed), np.int64))
        of_events = fixed.response + fixed.control
        self.delay, self.sources, self._response, _, _ = latency.aligned(
            events, self.rows, fixed, latency.longest_delay(experiment)
        )

        first = _best_gain(self.seen, events.steady_gain)
        self.seen = self.seen.with_priors_from(first)
        self.priors, self.no_learning = self.seen.priors, _best_gain(self.seen, first.gain_terms)

        response, control = self.parts(self.no_learning)
        self._quick = response + control
        self.baseline = Baseline(observed, self.rows, signal - self._quick)
        self.background = control + self.baseline(signal - self._quick)
        self.of_no_learning = self.background + response
        self.of_events = of_events + self.baseline(signal - of_events)

        # What a theory's signal could still explain under this gain, before any delay. The other folds add nothing.
        left = self.seen.gain(self.no_learning.gain_terms) * self.no_learning.residual
        self.unexplained = observed.detrended(np.bincount(self.sources[self.rows], left, len(observed)))
        self.release()

    @cached_property
    def whole(self) -> Regression:
        moved, response = self._events.moved(self.sources), self._response[self.sources]
        columns = sensor.columns(response, moved.observed, self._step)
        return replace(moved, predictors=moved.predictors.with_gained(columns), priors=self.priors)

    @cached_property
    def seen(self) -> Regression:
        return self.whole.rows(self.rows)

    def release(self) -> None:
        """Free both regressions until they are next used. Those of all six sets would take most of a fit's memory."""
        del self.whole, self.seen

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
        )
        return self.predicted(_best_gain(whole.rows(self.rows), self.no_learning.gain_terms), whole)


def _best_gain(regression: Regression, start: Floats) -> Solution:
    return Search(regression).best_from(Trial(NO_POINT, regression.solve(start))).solution
