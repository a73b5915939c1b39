"""The range of rewards and features that the spiking circuit can resolve.

Its firing rates span the largest value in the run, so its noise is a share of that, whatever else it is to learn.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from tdneuron.acting_job import ActingJob
from tdneuron.batch import Batch
from tdneuron.checks import Floats
from tdneuron.circuit.spiking.blueprint import FEATURE_RATE, VALUE_GAIN
from tdneuron.circuit.spiking.learner import SpikingLearner
from tdneuron.errors import InputError
from tdneuron.job import Job, outputs_named
from tdneuron.tabular.model import Tabular
from tdneuron.tasks.outcomes import END
from tdneuron.tasks.worlds import GOAL, FiniteWorld, Pool

MARGIN = 2  # standard deviations of the noise
FEWEST_SPIKES = 10  # from a pool, in a third of a dwell
# A share of the largest. A circuit too small to resolve this is noisy on any job, and by choice.
ALWAYS_IN_RANGE = 0.1
BEYOND_CHANCE = 5  # more lost rewards than others; fewer may be draws that fell near 0
LARGEST_JOLT = 0.5  # of a preference, by the noise in one δ; much more can lock an actor into a random habit
SLOWEST_LEARNING = 1e-3  # α|x|²; a slower step teaches the table next to nothing as well


def largest_value(job: Job) -> float:
    """What the circuit's value of 1 stands for: the largest reward, return or initial value in the run."""
    batch, gamma = job.batch, job.settings["gamma"][0]
    largest, cut = _returns(batch, gamma).max(), ~batch.terminated
    if cut.any():
        # Each truncated episode may bootstrap from another. That bound is loose near γ = 1, and the table's is not.
        shortest = np.diff(batch.episode_start)[cut].min() - 1
        chained = largest * (gamma ** (shortest * np.arange(len(cut)))).sum()
        largest = np.fmin(chained, largest + np.abs(_on_table(job)["value"]).max())
    return (
        max(largest, np.abs(batch.reward).max(), np.abs(batch.matrix() @ job.initial_weights[:, -1]).max())
        or 1.0
    )


def largest_value_in_task(job: ActingJob) -> float:
    """The same, before any episode is played: the largest initial value, or return that any policy could earn."""
    gamma = job.settings["gamma"][0]
    horizon = 1 / (1 - gamma) if gamma < 1 else job.max_steps
    step, last = (
        np.abs(np.concatenate(each)).max(initial=0) for each in zip(*_rewards_in_task(job), strict=True)
    )
    initial = np.abs(job.initial_weights[:, -1])
    if isinstance(pool := job.world, Pool):  # at each cell's centre
        initial = np.exp(-pool.sharpness * cdist(pool.centres, pool.centres, "sqeuclidean")) @ initial
    return max(step * horizon + last, initial.max()) or 1.0


def _rewards_in_task(job: ActingJob) -> list[tuple[Floats, Floats]]:
    """For each version of the task, those that a step may pay if it does not end the episode, and if it does."""
    if isinstance(world := job.world, FiniteWorld):
        edges = world.outcomes.first[np.unique(world.first_choice)[1:]]
        rewards, ends = (
            np.split(world.outcomes.reward, edges),
            np.split(world.outcomes.next_state == END, edges),
        )
        return [(paid[~is_last], paid[is_last]) for paid, is_last in zip(rewards, ends, strict=True)]
    if isinstance(world, Pool):
        goals = np.unique(world.goals[:, [GOAL.index("step_reward"), GOAL.index("reward")]], axis=0)
        return [(goal[:1], goal[1:]) for goal in goals]
    raise InputError(
        "SpikingNeuron cannot act in a Gymnasium environment, since its firing rates must span a range of rewards "
        "that is known beforehand. Use a task from tdneuron.tasks, or PhasicNeuron."
    )


def check_task(learner: SpikingLearner, job: ActingJob) -> None:
    """Refuse a task if noise would hide any version's largest payment or, where nothing is paid, its largest cost."""
    versions = [np.concatenate(each) for each in _rewards_in_task(job)]
    best = [rewards.max(initial=0) or -rewards.min(initial=0) for rewards in versions]
    largest = min(filter(None, best), default=0)
    least = learner.unit * _least_resolved(learner, job.settings["alpha"][0])
    if 0 < largest < least:
        raise InputError(
            f"SpikingNeuron cannot resolve this task's reward of {largest:.3g}. Its firing rates must span returns "
            f"and initial values of up to {learner.unit:.3g}, so spike noise hides values below {least:.3g}. Lower "
            "gamma (or max_steps, if gamma is 1), narrow the range, add dopamine_cells and value_cells, or use "
            "PhasicNeuron."
        )
    _check_actor(learner)


def error_noise(learner: SpikingLearner) -> float:
    """The standard deviation of one δ, as a share of the largest value.

    A cell counts its input exactly but for its phase and threshold, which are uniform over one spike. At both
    ends of a window, they give its count a variance of 4/12.
    """
    from_dopamine = learner.populations.dopamine_cells * learner.blueprint.dopamine_gain**2
    from_values = learner.populations.value_cells * (VALUE_GAIN * learner.blueprint.dwell / 3) ** 2
    return math.sqrt((1 / from_dopamine + 1 / from_values) / 3)


def _least_resolved(learner: SpikingLearner, step_size: float, n_errors: float = math.inf) -> float:
    """As a share of the largest value. A weight is a running mean of about 2/α errors, or of all that it has met."""
    step = min(step_size, 1)
    noise = error_noise(learner) * math.sqrt(max(step / (2 - step), 1 / n_errors))
    return min(MARGIN * noise, ALWAYS_IN_RANGE)


def check_range(learner: SpikingLearner, job: Job) -> None:
    """Refuse a job of one run and one setting if noise would hide what it has to learn."""
    step_sizes = job.settings["alpha"][0] * job.batch.matrix().power(2).sum(axis=1)
    _check_levels(learner, job.batch, step_sizes)
    if job.batch.reward.any():
        _check_rewards(learner, job, step_sizes)
    _check_actor(learner)


def _check_actor(learner: SpikingLearner) -> None:
    noise = error_noise(learner) * learner.unit * learner.largest_level
    if learner.settings.get("actor_alpha", 0) * noise > LARGEST_JOLT:
        raise InputError(
            f"SpikingNeuron's firing rates must span values of up to {learner.unit:.3g}, and the noise in its δ would "
            f"decide this actor's habits. Use an actor_alpha below {LARGEST_JOLT / noise:.2g}, add dopamine_cells and "
            "value_cells, or use PhasicNeuron."
        )


def _check_levels(learner: SpikingLearner, batch: Batch, step_sizes: Floats) -> None:
    """A faint feature beside a strong one is harmless, as in a Gaussian's tail. A step with only faint ones is not."""
    spikes = learner.populations.feature_cells * FEATURE_RATE * learner.blueprint.dwell / 3
    largest, totals = batch.level.max(initial=0), batch.matrix().sum(axis=1)
    least = largest * min(FEWEST_SPIKES / spikes, ALWAYS_IN_RANGE)
    if (faint := (totals < least) & (step_sizes > SLOWEST_LEARNING)).any():
        raise InputError(
            f"SpikingNeuron cannot resolve feature levels from {totals[faint].min():.3g} to {largest:.3g}. The largest "
            f"sets its firing rates, so those below {least:.3g} fire too few spikes. Rescale the features, add "
            "feature_cells, or use PhasicNeuron."
        )


def _check_rewards(learner: SpikingLearner, job: Job, step_sizes: Floats) -> None:
    """A reward is lost if it, the return from its step and the table's final value there are all in the noise."""
    batch, features = job.batch, job.batch.matrix()
    paid, sizes = batch.reward != 0, np.abs(batch.reward)
    # Weights that cancel still add their noise.
    initial = (features @ np.abs(job.initial_weights[:, -1])).max()
    largest = max(learner.unit, initial)
    least = largest * _least_resolved(learner, step_sizes[paid].mean(), (~batch.closing).sum())

    lost = paid & (np.maximum(sizes, _returns(batch, job.settings["gamma"][0])) < least)
    if not lost.any():
        return
    learned = _on_table(job)["weights"][0, 0]
    lost &= np.abs(features @ learned)[:, -1] < least
    kept = paid & ~lost
    lost &= ~_is_step_cost(batch, kept)
    is_starved = _largest_recent_excess(features, np.where(lost, 1, -1) * paid) >= BEYOND_CHANCE
    if lost.sum() > kept.sum() or is_starved:
        cause = "initial values" if initial == largest else "returns"
        raise InputError(
            f"SpikingNeuron cannot resolve these rewards, whose sizes range from {sizes[paid].min():.3g} to "
            f"{sizes.max():.3g}. Its firing rates must span {cause} of up to {largest:.3g}, so spike noise hides "
            f"values below {least:.3g}. Narrow the range, add dopamine_cells and value_cells, or use PhasicNeuron."
        )


def _largest_recent_excess(features: Any, scores: Any) -> int:
    """The largest sum of `scores` over one feature's rows from any row on. A weight forgets the earlier ones."""
    columns = features.tocsc()
    running = np.append(0, (scores[columns.indices] * (columns.data != 0)).cumsum())
    is_used = np.diff(columns.indptr) > 0
    first, end = columns.indptr[:-1][is_used], columns.indptr[1:][is_used]
    return int((running[end] - np.minimum.reduceat(running[:-1], first)).max(initial=0))


def _is_step_cost(batch: Batch, kept: Any) -> Any:
    """The usual reward on the way, if it is a cost and its episode shares a feature with one that pays more."""
    on_the_way = batch.reward[~(batch.closing | np.roll(batch.closing, -1))]
    if not len(on_the_way) or (cost := np.median(on_the_way)) >= 0:
        return np.zeros_like(kept)

    def whole_episodes(rows: Any) -> Any:
        return np.logical_or.reduceat(rows, batch.episode_start[:-1]).repeat(np.diff(batch.episode_start))

    features = batch.matrix()
    return (batch.reward == cost) & whole_episodes(features @ (features.T @ whole_episodes(kept)) > 0)


def _on_table(job: Job) -> dict[str, Floats]:
    return Tabular().run(replace(job, record=outputs_named("value"), scoring=None))


def _returns(batch: Batch, gamma: float) -> Floats:
    """The magnitude of the return from each row to the end of its episode."""
    episodes = np.split(batch.reward, batch.episode_start[1:-1])
    return np.abs(np.concatenate([lfilter([1], [1, -gamma], each[::-1])[::-1] for each in episodes]))
