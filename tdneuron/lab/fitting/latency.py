"""Small differences between the clocks, from day to day and through a day, which the no-learning rung allows for.

A response that only comes later has changed its shape, and a theory with a free kernel would take that for learning.
Whole steps of delay move the predictors, and a few further columns cover what is left.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tdneuron.checks import Floats, Integers
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.observed import Observed, side_by_side
from tdneuron.lab.fitting.regression import Regression, Solution
from tdneuron.lab.waits import longest_wait

LONGEST = 1.0  # seconds, either way
CLEAR = 0.75  # standard errors by which a delay must improve a day's match
WORTH = 8  # variances of the noise by which the delays must improve the fit, for each day that has one
MOST_ROUNDS = 3
PARTS = 20  # of a day, in each of which the delay is one number of steps


class Delayed(NamedTuple):
    """The events rung with a delay in each row, fitted to some training rows."""

    delay: Integers
    sources: Integers  # the row of the predictors that each row of the recording answers to
    response: Floats  # before the delay
    control: Floats
    solution: Solution

    @classmethod
    def fitted(cls, events: Regression, training: Any, delay: Integers) -> "Delayed":
        steps = events.observed.steps
        sources = np.concatenate(
            [rows.start + _earlier(steps[rows], delay[rows]) for rows in events.observed.days]
        )
        solution = events.moved(sources).rows(training).solve(events.steady_gain)
        return cls(delay, sources, *events.parts(events.steady_gain, None, solution.coefficients), solution)


def aligned(events: Regression, training: Any, undelayed: Delayed, longest: int) -> Delayed:
    """Delays and kernels are found in turn (Woody's method). Unless that clearly fits better, there are no delays."""
    observed = events.observed
    # Kernels that span different delays are blurred, so the first come from the middle of the clearest day alone.
    day = np.bincount(observed.day, training * events.target * undelayed.response).argmax()
    blocks = np.unique(observed.block[training & (observed.day == day)])
    middle = np.isin(observed.block, blocks[len(blocks) // 3 : len(blocks) - len(blocks) // 3])
    response, best = Delayed.fitted(events, middle, undelayed.delay).response, undelayed
    for _ in range(MOST_ROUNDS):
        delay = _delays(observed, training, observed.signal - undelayed.control, response, longest)
        delay -= int(np.median(delay))
        if np.array_equal(delay, best.delay):
            break
        best = Delayed.fitted(events, training, delay)
        response = best.response
    residual = best.solution.residual
    noise = observed.rows(training).noise_along(undelayed.solution.residual - residual, residual)
    n_days = len(np.unique(observed.day[best.delay != 0]))
    return best if undelayed.solution.cost - best.solution.cost > WORTH * n_days * noise else undelayed


def longest_delay(experiment: Experiment) -> int:
    """In steps. It stays under half a wait for reward, so that a response that moves to the cue is no delay."""
    waits = [longest_wait(experiment, name) / 2 for name in experiment.stimuli]
    return int(min([LONGEST, *filter(None, waits)]) / experiment.step + 1e-4)


def _delays(observed: Observed, training: Any, recorded: Floats, response: Floats, longest: int) -> Integers:
    """For each row, the steps by which `recorded` follows `response` in the `training` rows. It is a line by day."""
    found, lags = np.zeros(len(observed), np.int64), np.arange(-longest, longest + 1)
    ends = np.arange(-longest, longest + 0.1, max(0.5, longest / 20))
    first, last = (each.ravel() for each in np.meshgrid(ends, ends))
    lines = np.rint(first[:, None] + (last - first)[:, None] * (np.arange(PARTS) + 0.5) / PARTS).astype(int)
    for rows in observed.days:
        # Differences match onsets, and not the slow decays that follow them.
        steps, part = (
            observed.steps[rows],
            ((observed.through[rows] + 1) / 2 * PARTS).astype(int).clip(max=PARTS - 1),
        )
        is_seen = np.append(False, training[rows][1:] & training[rows][:-1])
        theirs, ours = (np.diff(each[rows], prepend=each[rows.start]) for each in (recorded, response))
        theirs = np.where(is_seen, theirs, 0)
        matches = np.array([np.bincount(part, theirs * ours[_earlier(steps, lag)], PARTS) for lag in lags])
        scores = matches[lines + longest, np.arange(PARTS)].sum(axis=1)
        error = np.sqrt(2 * np.sum(theirs**2) * np.mean(ours**2))
        terms = (lines != 0).any(axis=1) * 1 + (np.ptp(lines, axis=1) > 0)
        found[rows] = lines[np.argmax(scores - CLEAR * error * terms), part]
    return found


def columns(response: Floats, observed: Observed) -> sparse.csr_array:
    """What a delay of under a step would add to the response, to second order, on each day and through it."""
    (slope, bend), is_unbroken = np.zeros((2, len(response))), observed.steps[2:] - observed.steps[:-2] == 2
    slope[1:-1], bend[1:-1] = (response[2:] - response[:-2]) * is_unbroken, np.diff(response, 2) * is_unbroken
    terms = np.column_stack([slope, slope * observed.through, bend])
    return side_by_side(terms / (abs(terms).max() or 1), observed.day)


def _earlier(steps: Integers, delay: Integers | int) -> Integers:
    return np.searchsorted(steps, steps - delay).clip(max=len(steps) - 1)
