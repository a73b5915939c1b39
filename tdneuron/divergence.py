"""Telling a run that blew up from one that learned."""

import warnings

import numpy as np
from numpy.typing import NDArray

from tdneuron.checks import Floats
from tdneuron.errors import DivergenceError, DivergenceWarning
from tdneuron.grid import Grid
from tdneuron.model import Job

MARGIN = 1000.0  # times the largest return that the rewards and initial weights allow


def has_diverged(job: Job, weights: Floats) -> NDArray[np.bool_]:
    """For each (run, setting), whether a value is not finite, or far beyond any possible return."""
    batch = job.batch
    payoff = np.abs(batch.reward)
    if batch.interventions:
        payoff = payoff * np.maximum(1, np.abs(batch.interventions["error_gain"]))
        payoff += np.abs(batch.interventions["error_offset"])
    runs = batch.run_start[:-1]
    of_episode = np.add.reduceat(payoff, batch.episode_start[:-1])
    # Bootstrapping can chain every truncated episode of a run onto one that terminates.
    undiscounted = np.add.reduceat(of_episode * ~batch.terminated, runs)
    undiscounted += np.maximum.reduceat(of_episode * batch.terminated, runs)
    largest_payoff = np.maximum.reduceat(payoff, batch.first_row_of_run[:-1])
    possible = largest_return(undiscounted[:, None], largest_payoff[:, None], job.settings["gamma"])

    reach = np.ones(batch.n_features)  # the most that a weight of 1 adds to a value
    if not batch.one_hot:
        furthest = max(batch.level.max(initial=0), -batch.level.min(initial=0))
        if not (suspect := beyond(weights, possible, reach * furthest)).any():
            return suspect  # spares a slower pass over every entry
        reach[:] = 0
        np.maximum.at(reach, batch.feature, np.abs(batch.level))
    initial = np.abs(job.initial_weights * reach[:, None]).max() * batch.most_active
    return beyond(weights, possible + initial, reach)


def largest_return(undiscounted: Floats, largest_reward: Floats, gamma: Floats) -> Floats:
    discounted = np.where(gamma < 1, largest_reward / np.maximum(1 - gamma, 1e-16), np.inf)
    return np.minimum(undiscounted, discounted)


def beyond(weights: Floats, possible: Floats, reach: Floats) -> NDArray[np.bool_]:
    """Whether weights, shaped (run, setting, feature, action), make values that no return explains."""
    with np.errstate(all="ignore"):
        values = weights if (reach == 1).all() else weights * reach[:, None]
        # With nothing to earn, a user's own equations may still move the weights.
        limit = MARGIN * np.where(possible > 0, possible, 1)
        if -limit.min() <= values.min() and values.max() <= limit.min():  # quicker than a test of each
            return np.zeros(limit.shape, bool)
        return ~(np.maximum(values.max(axis=(2, 3)), -values.min(axis=(2, 3))) <= limit)


def report(diverged: NDArray[np.bool_], grid: Grid, is_sweep: bool) -> None:
    """Raise for a single learner. For a sweep, warn."""
    if not diverged.any():
        return
    run, setting = np.argwhere(diverged)[0]
    remedy = (
        "Lower alpha or lam, or use replacing or dutch traces. Equations of your own may need a shorter dt."
    )
    if not is_sweep:
        raise DivergenceError(f"Learning diverged with {grid.describe(setting)}. {remedy}")
    warnings.warn(
        f"{diverged.sum()} of {diverged.size} learners diverged, first in run {run} with "
        f"{grid.describe(setting)}. Their weights are NaN, and `diverged` marks them.",
        DivergenceWarning,
        stacklevel=3,
    )
