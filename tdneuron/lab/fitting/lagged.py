"""A theory's signal as columns of the regression: one for each lag of its kernel, and a few for a slow tail."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from tdneuron.checks import Floats, Integers
from tdneuron.lab.experiment import Experiment

# A tail follows a kernel's last lag. It is a sum of exponentials with these time constants.
TAILS, TAIL_ENDS = np.array([0.3, 0.8, 1.5]), 10  # in lengths of the kernel


class Lagged(NamedTuple):
    """The columns are any tails, and then the lags from the last to the first. `layout` gives each step's place."""

    padded: Floats  # with zeros between days, so that none reaches into the next
    lags: range
    has_tail: bool = False

    @property
    def width(self) -> int:
        return len(self._decays) + len(self.lags)

    @property
    def _decays(self) -> Floats:
        return np.exp(-1 / (TAILS * self.lags.stop)) if self.has_tail else np.empty(0)

    def _tails(self, places: Integers) -> list[Floats]:
        return [lfilter([0, 1], [1, -decay], self.padded)[places] for decay in self._decays]

    def rows(self, places: Integers) -> Floats:
        rows = sliding_window_view(self.padded, self.width)[places - len(self._decays)]
        for k, tail in enumerate(self._tails(places)):
            rows[:, k] = tail
        return rows

    def blurred(self, kernel: Floats, places: Integers) -> Any:
        of_tails, of_lags = np.split(kernel, [len(self._decays)])
        return sum(
            map(np.multiply, of_tails, self._tails(places)), np.correlate(self.padded, of_lags)[places]
        )

    def by_lag(self, kernel: Floats) -> Floats:
        """The kernel at every lag, from the first."""
        of_tails, of_lags = np.split(kernel, [len(self._decays)])
        beyond = np.arange(TAIL_ENDS * self.lags.stop * self.has_tail)
        return np.append(of_lags[::-1], self._decays ** beyond[:, None] @ of_tails)


def layout(experiment: Experiment, steps: Integers, lags: range) -> Integers:
    """Where each step's lags start in a `Lagged` signal, which holds only the days with observed `steps`."""
    is_recorded = np.isin(experiment.day, experiment.day[steps])
    days_before = np.searchsorted(np.unique(experiment.day[steps]), experiment.day)
    tail = TAIL_ENDS * lags.stop
    return is_recorded.cumsum() - 1 + tail + days_before * (len(lags) + tail)
