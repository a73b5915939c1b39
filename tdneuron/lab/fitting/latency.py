"""Small differences between the clocks, from day to day and through a day, which the no-learning rung allows for.

A response that only comes later has changed its shape, and a theory with a free kernel would take that for learning.
Whole steps of delay move the predictors, and `sensor` covers what is left.
"""

from typing import Any, NamedTuple

import numpy as np

from tdneuron.checks import Floats, Integers
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.observed import Observed
from tdneuron.lab.fitting.regression import Regression, Solution
from tdneuron.lab.waits import longest_wait

LONGEST, ONSET = 1.5, 0.3  # seconds of delay either way, and that a response takes to start
CLEAR = 0.75  # standard errors by which a delay must improve a day's match
WORTH = 8  # variances of the noise by which the delays must improve the fit, for each day that has one
MOST_ROUNDS = 3
PARTS = 40  # of a day, in each of which the delay is one number of steps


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
    # Kernels that span different delays are blurred, so the first come from one end of the clearest day alone.
    day = np.bincount(observed.day, training * events.target * undelayed.response).argmax()
    blocks = np.unique(observed.block[training & (observed.day == day)])

    def settled(seed: Integers) -> Delayed:
        response, found = (
            Delayed.fitted(events, np.isin(observed.block, seed), undelayed.delay).response,
            undelayed,
        )
        for _ in range(MOST_ROUNDS):
            delay = _delays(observed, training, observed.signal - undelayed.control, response, longest)
            delay -= int(np.median(delay))
            if np.array_equal(delay, found.delay):
                break
            found = Delayed.fitted(events, training, delay)
            response = found.response
        return found

    best = min(map(settled, np.array_split(blocks, 3)[::2]), key=lambda each: each.solution.cost)
    residual = best.solution.residual
    noise = observed.rows(training).noise_along(undelayed.solution.residual - residual, residual)
    n_days = len(np.unique(observed.day[best.delay != 0]))
    return best if undelayed.solution.cost - best.solution.cost > WORTH * n_days * noise else undelayed


def longest_delay(experiment: Experiment) -> int:
    """In steps. It stays short of any wait for reward, so that a response that moves to the cue is no delay."""
    waits = filter(None, (longest_wait(experiment, name) for name in experiment.stimuli))
    return int(min([LONGEST, *(max(each - ONSET, each / 2) for each in waits)]) / experiment.step + 1e-4)


def _delays(observed: Observed, training: Any, recorded: Floats, response: Floats, longest: int) -> Integers:
    """For each row, the steps by which `recorded` follows `response` in the `training` rows.

    Within a day the delay is steady, or grows along a line, or jumps once, as it does when frames are dropped.
    """
    found, lags = np.zeros(len(observed), np.int64), np.arange(-longest, longest + 1)
    ends = np.arange(-longest, longest + 0.1, max(0.5, longest / 30))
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
        before = matches.cumsum(axis=1)
        after = before[:, -1:] - before
        last_part = np.argmax(before.max(axis=0) + after.max(axis=0))
        jump = np.where(
            np.arange(PARTS) <= last_part, *(lags[each[:, last_part].argmax()] for each in (before, after))
        )
        courses = np.vstack([lines, jump])
        scores = matches[courses + longest, np.arange(PARTS)].sum(axis=1)
        error = np.sqrt(2 * np.sum(theirs**2) * np.mean(ours**2))
        terms = (courses != 0).any(axis=1) * 1 + (np.ptp(courses, axis=1) > 0)
        terms[-1] += 1  # the jump's time
        found[rows] = courses[np.argmax(scores - CLEAR * error * terms), part]
    return found


def _earlier(steps: Integers, delay: Integers | int) -> Integers:
    return np.searchsorted(steps, steps - delay).clip(max=len(steps) - 1)
