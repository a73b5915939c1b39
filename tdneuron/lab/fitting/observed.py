"""Recordings on the experiment's steps, cut into folds, and the statistics that allow for their correlated noise.

Blocks of a minute are dealt into folds. Responses are judged on what is left of each block once its own quadratic
trend is gone, so no slow change in the baseline can pass for one. Noise is taken as independent only between
*stretches*, which are quarters of a block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft, linalg, sparse, special

from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.recordings import GAP, Recording

N_FOLDS, BLOCK = 5, 60.0
STRETCHES_IN_A_BLOCK, TREND_TERMS = 4, 3
CHANCE = 0.05  # of a verdict for one of two equally good rungs, or that an interval misses
FEWEST_STEPS = 200
MEMORY = 10  # steps, in the autoregression that whitens a residual


@dataclass(frozen=True, eq=False)
class Observed:
    """A row for each step that holds a sample, in order."""

    steps: Integers
    signal: Floats
    day: Integers  # counted among the days with a recording
    through: Floats  # how far through its day's recording, from -1 to 1
    block: Integers
    stretch: Integers
    trend: Floats  # polynomials that are orthonormal within each block

    @classmethod
    def of(cls, experiment: Experiment, recordings: Sequence[Recording | None]) -> "Observed":
        days: list[tuple[Any, ...]] = []
        n_blocks = 0
        for day, recording in enumerate(recordings):
            if recording is None:
                continue
            steps, signal = binned(experiment, day, recording.time, recording.signal)
            if len(steps) < FEWEST_STEPS or not np.ptp(signal):
                raise InputError(
                    f"{experiment.on_day(day)}The recording must vary, and cover at least {FEWEST_STEPS} of the "
                    f"log's steps; it covers {len(steps)}, with a range of {np.ptp(signal) if len(steps) else 0:g}."
                )
            length = min(max(units.steps_in(BLOCK, experiment.step), 40), np.ptp(steps) // N_FOLDS)
            place = (steps - experiment.day_start[day]) / length
            # Counted among the blocks that hold samples, so that gaps cannot leave a fold empty.
            block = np.unique(place.astype(int), return_inverse=True)[1]
            if block[-1] < N_FOLDS - 1:
                raise InputError(
                    f"{experiment.on_day(day)}The recording has too many gaps: it must reach into {N_FOLDS} "
                    "separate minutes."
                )
            trend = np.zeros((len(steps), TREND_TERMS))
            for rows in runs_of(block):
                terms = np.linalg.qr(np.vander(place[rows] - place[rows].mean(), TREND_TERMS, True))[0]
                trend[rows, : terms.shape[1]] = terms
            block, n_blocks = block + n_blocks, n_blocks + block[-1] + 1
            stretch = block * STRETCHES_IN_A_BLOCK + (place % 1 * STRETCHES_IN_A_BLOCK).astype(int)
            through = 2 * (steps - steps[0]) / np.ptp(steps) - 1
            days.append((steps, signal, np.full(len(steps), len(days)), through, block, stretch, trend))
        return cls(*map(np.concatenate, zip(*days, strict=True)))

    def __len__(self) -> int:
        return len(self.steps)

    def rows(self, chosen: Any) -> "Observed":
        """These must be whole blocks."""
        return replace(self, **{each.name: getattr(self, each.name)[chosen] for each in fields(self)})

    @property
    def fold(self) -> Integers:
        return self.block % N_FOLDS

    @cached_property
    def days(self) -> list[slice]:
        return runs_of(self.day)

    @cached_property
    def trends(self) -> sparse.csr_array:
        """Each block's polynomials, as columns."""
        return side_by_side(self.trend, np.unique(self.block, return_inverse=True)[1])

    def detrended(self, values: Any) -> Floats:
        return values - self.trends @ (self.trends.T @ values)

    @cached_property
    def _stretch_starts(self) -> Integers:
        return np.unique(self.stretch, return_index=True)[1]

    def by_stretch(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._stretch_starts)

    @property
    def critical(self) -> float:
        """Student's t that a mean over the stretches exceeds with half of CHANCE. It is about 2."""
        return float(special.stdtrit(len(self._stretch_starts) - 1, 1 - CHANCE / 2))

    def r2(self, predicted: Floats) -> float:
        """About each day's mean."""
        return float(1 - np.sum((self.signal - predicted) ** 2) / spread_of(self.signal, self.day))

    def advantage(self, predicted: Floats, simpler: Floats) -> float:
        """Student's t for how much better one prediction is than another, stretch by stretch.

        Slow noise hides a change in brief responses, so the residuals are also compared after whitening. That hides
        a change in slow ones. This is the larger t of the two, so it must be judged at half the chance.
        """
        ours, theirs = (self.detrended(self.signal - each) for each in (predicted, simpler))
        overlaps = np.correlate(np.pad(theirs, (0, MEMORY)), theirs)
        # So that a smoothed recording's empty frequencies get no weight.
        overlaps[0] = overlaps[0] * 1.001 or 1
        whitening = np.append(1, -linalg.solve_toeplitz(overlaps[:-1], overlaps[1:]))

        def t(weights: Any) -> float:
            gains = self.by_stretch(
                (np.convolve(theirs, weights) ** 2 - np.convolve(ours, weights) ** 2)[: len(self)]
            )
            return float(gains.mean() / (gains.std(ddof=1) or np.inf) * np.sqrt(len(gains)))

        return max(t([1.0]), t(whitening))

    def noise_along(self, direction: Floats, residual: Floats) -> float:
        """The variance that white noise would need, to obscure this change in a fit as much as the residual does.

        The residual's autocorrelation gives it even for a change in a few stretches. The spread between stretches
        also sees responses that vary from trial to trial. This is the larger of the two.
        """
        size = direction @ direction
        if not size:
            return float(np.mean(residual**2))
        reach = len(self) // len(self._stretch_starts)
        both = fft.rfft([direction, residual], fft.next_fast_len(len(self) + reach, real=True))
        overlaps = fft.irfft(both.real**2 + both.imag**2)[:, :reach].prod(axis=0) / len(self)
        steady = 2 * overlaps @ np.linspace(1, 0, reach, endpoint=False) - overlaps[0]
        return float(max(steady, np.sum(self.by_stretch(direction * residual) ** 2)) / size)


def binned(experiment: Experiment, day: int, times: Floats, values: Floats) -> tuple[Integers, Floats]:
    """The steps that hold a value, and the mean in each."""
    steps = experiment.step_at(times, day) - experiment.day_start[day]
    kept = (steps >= 0) & ~np.isnan(values)
    counts, sums = np.bincount(steps[kept]), np.bincount(steps[kept], values[kept])
    held = np.flatnonzero(counts)
    return held + experiment.day_start[day], sums[held] / counts[held]


def spread_of(signal: Floats, day: Integers) -> float:
    """The sum of squares about each day's mean, of which R² is a share."""
    return float(sum(signal[rows].var() * (rows.stop - rows.start) for rows in runs_of(day)))


def are_neighbours(steps: Integers) -> Any:
    """For each but the first, whether no gap parts it from the last. Samples may be further apart than steps."""
    return np.diff(steps) <= GAP * np.median(np.diff(steps))


def runs_of(labels: Integers) -> list[slice]:
    starts = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist()]
    return list(map(slice, starts, [*starts[1:], len(labels)]))


def side_by_side(terms: Floats, group: Integers) -> sparse.csr_array:
    """A copy of the columns for each group, which is 0 in the rows of the others."""
    n_rows, width = terms.shape
    columns = (group[:, None] * width + np.arange(width)).ravel()
    return sparse.csr_array((terms.ravel(), columns, np.arange(n_rows + 1) * width))
