"""Telling a run that blew up, at any time, from one that learned."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdneuron.batch import Batch
from tdneuron.checks import Floats
from tdneuron.errors import DivergenceError, DivergenceWarning
from tdneuron.job import Job
from tdneuron.model import Model
from tdneuron.rules.expressions import evaluate
from tdneuron.rules.formulas import TD_ERROR
from tdneuron.rules.rule import Rule
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.grid import Grid

MARGIN = 100.0  # times the largest return that the rewards and initial weights allow
RESCALED = 1000.0  # the further allowance for a rule whose state changes the unit of δ
REMEDY = (
    "Lower alpha or lam, or use replacing or dutch traces. Equations of your own may need a shorter dt, "
    "and a rule's expressions must stay finite, which 1/n does not while n is 0."
)

Flags = NDArray[np.bool_]


class AtRest(NamedTuple):
    """What a model does without learning."""

    error: Callable[[Floats], Floats]  # δ for each reward, while every value is 0
    drift: float  # how far noise may move a weight


class Earnings(NamedTuple):
    """What each learner was paid. The arrays broadcast to (run, setting)."""

    largest: Floats  # |reward|
    chained: Floats  # Σ |reward| over the episodes that one return can span; see `chained`
    steps: Floats  # in those episodes

    def largest_return(self, gamma: Floats) -> Floats:
        return np.minimum(self.chained, self.largest * _horizon(gamma))


def chained(of_episode: Floats, terminated: Flags, first_episodes: NDArray[np.int64]) -> Floats:
    """Bootstrapping can chain every truncated episode of a run onto one that terminates."""
    truncated = np.add.reduceat(of_episode * ~terminated, first_episodes)
    return truncated + np.maximum.reduceat(of_episode * terminated, first_episodes)


def at_rest(rule: Rule, settings: dict[str, Any], model: Model) -> AtRest:
    def error(reward: Floats) -> Floats:
        td_error = model.td_error_at_rest(reward)
        if not isinstance(rule, TraceRule):
            return td_error
        text = rule.formulas.under_interventions(False).around_td_error[1]
        given = rule.numbers(settings) | {"reward": reward, TD_ERROR: td_error, "behaviour_chance": 1.0}
        later, first = (np.abs(evaluate(text, defaultdict(float, given, first=each))) for each in (0.0, 1.0))
        size = np.maximum(later, first) + 0 * reward
        if not rule.formulas.state_rescales_error:
            return size
        return np.maximum(size, reward != 0) * RESCALED  # it may, for one, divide by the rewards' own size

    return AtRest(error, model.drift)


def limit(returns: Floats, earnings: Earnings, gamma: Floats, initial: float, at_rest: AtRest) -> Floats:
    """The largest value or δ that is credible. A user's equations may scale each reward, or add to it."""
    largest = earnings.largest
    low, offset, high = np.abs(at_rest.error(np.array([-largest, 0 * largest, largest])))
    with np.errstate(all="ignore"):
        gain = np.nan_to_num(np.maximum(low, high) / largest, posinf=1).clip(1)
    offsets = np.nan_to_num(offset, posinf=0) * np.minimum(earnings.steps, _horizon(gamma))
    possible = gain * returns + offsets + initial + at_rest.drift
    return MARGIN * np.where(possible > 0, possible, 1)  # with nothing to earn, weights may still drift


def of_values(rule: Rule, weights: Floats) -> Floats:
    """The weights that the rewards bound. An actor's preferences need only be finite, and make these NaN if not."""
    if not rule.has_actor:
        return weights
    return np.where(np.isfinite(weights).all(axis=-1, keepdims=True), weights[..., -1:], np.nan)


def largest_weight(weights: Floats) -> Floats:
    """For weights shaped (run, setting, feature, action). NaN if any is."""
    # This is far quicker than max(axis=…).
    every, firsts = weights.ravel(), np.arange(0, weights.size, weights[0, 0].size)
    largest = np.maximum(np.maximum.reduceat(every, firsts), -np.minimum.reduceat(every, firsts))
    return largest.reshape(weights.shape[:2])


def in_replay(job: Job, outputs: dict[str, Floats], at_rest: AtRest) -> Flags:
    """For each (run, setting), whether any δ or a final value is not finite, or far beyond any possible return."""
    batch, gamma, weights = job.batch, job.settings["gamma"], of_values(job.rule, outputs["weights"])
    reward, open_loop = _rewards_as_felt(batch)
    largest = np.maximum.reduceat(np.abs(reward), batch.first_row_of_run[:-1])[:, None]
    reach = 1 if batch.one_hot else max(batch.level.max(initial=0), -batch.level.min(initial=0))
    with np.errstate(all="ignore"):
        values = largest_weight(weights) * reach * batch.most_active  # at most
    reached = np.maximum(outputs["largest_error"], values)
    if (reached <= MARGIN * largest).all():
        return np.zeros(reached.shape, bool)

    of_episode = np.add.reduceat(np.abs(reward), batch.episode_start[:-1]), np.diff(batch.episode_start)
    sums = (chained(each, batch.terminated, batch.run_start[:-1])[:, None] for each in of_episode)
    earnings = Earnings(largest, *sums)
    returns = earnings.largest_return(gamma)
    # In control, values may be those of a policy far better than the one that played.
    if not job.rule.control:
        doubtful = (reached > MARGIN * largest) & (returns > 2 * largest)
        doubtful &= outputs["largest_error"] <= MARGIN * returns
        for run in np.flatnonzero(doubtful.any(axis=1)):
            for each in np.unique(gamma[doubtful[run]]):
                same = gamma == each
                returns[run, same] = returns[run, same].clip(max=_return_seen(batch, reward, run, each))
    first = of_values(job.rule, job.initial_weights)
    initial = np.abs(first if batch.one_hot else batch.matrix() @ first).max()
    allowed = limit(returns + open_loop[:, None], earnings, gamma, initial, at_rest)
    if not batch.one_hot:  # large weights may cancel, or belong to faint features
        doubtful = (outputs["largest_error"] <= allowed) & (values > allowed) & np.isfinite(values)
        for run, setting in np.argwhere(doubtful):
            features = batch.runs(slice(run, run + 1)).matrix()
            reached[run, setting] = np.abs(features @ weights[run, setting]).max()
    return ~(reached <= allowed)


def _rewards_as_felt(batch: Batch) -> tuple[Floats, Floats]:
    """Each row's reward under any intervention, and each run's sum of the offsets that no value can cancel."""
    if not batch.interventions:
        return batch.reward, np.zeros(batch.n_runs)
    gain, offset = batch.interventions["error_gain"], np.abs(batch.interventions["error_offset"])
    open_loop = np.add.reduceat(offset * (gain < 1), batch.first_row_of_run[:-1])
    return np.abs(batch.reward) * np.maximum(1, np.abs(gain)) + offset, open_loop


def _return_seen(batch: Batch, reward: Floats, run: int, gamma: float) -> float:
    """The largest return in a run. In a continuing task, that is far less than constant reward would give."""
    from scipy.signal import lfilter

    backwards = reward[slice(*batch.first_row_of_run[run : run + 2])][::-1]
    realised = np.abs(lfilter([1], [1, -gamma], backwards)).max()
    # For where rewards happened to cancel.
    by_chance = np.sqrt(lfilter([1], [1, -(gamma**2)], backwards**2).max())
    episodes = slice(*batch.run_start[run : run + 2])
    cut = (np.diff(batch.episode_start[episodes.start : episodes.stop + 1]) - 1)[~batch.terminated[episodes]]
    # Each truncated episode may bootstrap from another.
    return max(realised, by_chance) * np.sum(
        gamma ** (np.median(cut if len(cut) else 1) * np.arange(len(cut) + 1))
    )


def _horizon(gamma: Floats) -> Floats:
    return 1 / np.maximum(1 - gamma, 1e-18)


_variant: ContextVar[str] = ContextVar("variant", default="")


@contextmanager
def naming(variant: str) -> Iterator[None]:
    """Within this, a warning also names the values that `sweep` is at, which the call itself does not know."""
    token = _variant.set(f"{variant}, ")
    try:
        yield
    finally:
        _variant.reset(token)


def report(diverged: Flags, grid: Grid, is_sweep: bool, remedy: str) -> None:
    """Raise for a single learner. For a sweep, warn."""
    if not diverged.any():
        return
    run, setting = np.argwhere(diverged)[0]
    if not is_sweep:
        raise DivergenceError(f"Learning diverged with {grid.describe(setting)}. {remedy}")
    warnings.warn(
        f"{diverged.sum()} of {diverged.size} learners diverged, first in run {run} with "
        f"{_variant.get()}{grid.describe(setting)}. Their weights are NaN, and `diverged` marks them.",
        DivergenceWarning,
        stacklevel=4,
    )
