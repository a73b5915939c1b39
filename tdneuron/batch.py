"""Episodes packed into flat arrays, which is how every model reads them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tdneuron.checks import Floats, Integers
from tdneuron.episode import INTERVENTIONS, Episode
from tdneuron.errors import InputError
from tdneuron.rules.rule import LambdaByState, Rule, VariableLambda

MAX_WEIGHTS = 100_000_000  # features × actions, in one learner


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs of episodes, laid end to end.

    An episode of T transitions takes T + 1 rows. The last is its *closing* row, which holds the features to
    bootstrap from if it was truncated, and none if it terminated. Per-row values belong to the transition
    that leaves the row. The features of row r are `feature[row_start[r]:row_start[r + 1]]`, at `level`.
    """

    row_start: Integers
    feature: NDArray[np.int32]
    level: Floats
    reward: Floats  # may have a column for each cumulant, but a model is only ever given one
    action: NDArray[np.int32]
    episode_start: Integers  # each episode's first row, then the number of rows
    terminated: NDArray[np.bool_]
    run_start: Integers  # each run's first episode, then the number of episodes
    n_features: int
    n_actions: int  # 1 in prediction
    one_hot: bool
    interventions: dict[str, Floats] = field(default_factory=dict)  # all of them, or none
    # Empty unless every episode has them.
    behaviour_chance: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def n_runs(self) -> int:
        return len(self.run_start) - 1

    @cached_property
    def episodes_per_run(self) -> Integers:
        return np.diff(self.run_start)

    @cached_property
    def first_row_of_run(self) -> Integers:
        return self.episode_start[self.run_start]

    @cached_property
    def rows_per_run(self) -> Integers:
        return np.diff(self.first_row_of_run)

    @cached_property
    def most_active(self) -> int:
        """The most features that are on at once."""
        return 1 if self.one_hot else max(1, int(np.diff(self.row_start).max()))

    @cached_property
    def closing(self) -> NDArray[np.bool_]:
        closing = np.zeros(len(self.reward), bool)
        closing[self.episode_start[1:] - 1] = True
        return closing

    @property
    def cumulants(self) -> tuple[int, ...]:
        """The number of the rewards' columns, if they have any, as a shape."""
        return self.reward.shape[1:]

    def features_as_rewards(self) -> Floats:
        """The rewards for which the weights are successor features."""
        rewards = self.matrix().toarray()
        rewards[self.closing] = 0
        return rewards

    def matrix(self) -> sparse.csr_array:
        """The features, shaped (row, feature)."""
        shape = (len(self.reward), self.n_features)
        return sparse.csr_array((self.level, self.feature, self.row_start), shape=shape)

    def runs(self, chosen: slice) -> "Batch":
        """Consecutive runs, as a batch of their own."""
        run_start = self.run_start[chosen.start : chosen.stop + 1]
        episode_start = self.episode_start[run_start[0] : run_start[-1] + 1]
        row_start = self.row_start[episode_start[0] : episode_start[-1] + 1]
        rows, entries = slice(episode_start[0], episode_start[-1]), slice(row_start[0], row_start[-1])
        return Batch(
            row_start - row_start[0],
            self.feature[entries],
            self.level[entries],
            self.reward[rows],
            self.action[rows],
            episode_start - episode_start[0],
            self.terminated[run_start[0] : run_start[-1]],
            run_start - run_start[0],
            self.n_features,
            self.n_actions,
            self.one_hot,
            {name: values[rows] for name, values in self.interventions.items()},
            self.behaviour_chance[rows],
        )

    def variable_lambda(self, rule: Rule) -> Floats:
        """The rule's λ for each row, or nothing if it does not vary."""
        lam = getattr(rule, "lam", None)
        return self.lambda_per_row(lam) if isinstance(lam, VariableLambda) else np.empty(0)

    def lambda_per_row(self, lam: VariableLambda) -> Floats:
        values = np.array(lam.values)
        if not isinstance(lam, LambdaByState):
            step = np.arange(len(self.reward)) - self.episode_start[:-1].repeat(np.diff(self.episode_start))
            return values[np.minimum(step, len(values) - 1)]
        if not self.one_hot:
            raise InputError("LambdaByState needs episodes of states. With features, use LambdaByTime.")
        if len(values) != self.n_features:
            raise InputError(f"lam has {len(values)} values; give one for each of {self.n_features} states.")
        per_row = np.zeros(len(self.reward))
        per_row[np.diff(self.row_start) > 0] = values[self.feature]
        return per_row


def as_runs(episodes: Any) -> tuple[list[list[Episode]], bool]:
    """A list of runs, and whether the caller gave runs rather than the episodes of one."""
    items = _listed("episodes", [episodes] if isinstance(episodes, Episode) else episodes)
    nested = not isinstance(items[0], Episode)
    runs = [_listed(f"episodes[{k}]", run) for k, run in enumerate(items)] if nested else [items]
    for run in runs:
        for episode in run:
            if not isinstance(episode, Episode):
                raise InputError(
                    f"episodes must hold Episode objects, but one is a {type(episode).__name__}."
                )
    return runs, nested


def _listed(name: str, items: Any) -> list[Any]:
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise InputError(f"{name} must be a list of Episode objects, but it is a {type(items).__name__}.")
    items = list(items)
    if not items:
        raise InputError(f"{name} is empty; give at least one Episode.")
    return items


def pack(runs: Sequence[Sequence[Episode]], control: bool, weights_shape: tuple[int, ...] = ()) -> Batch:
    """Pack runs. `weights_shape`, that of the initial weights, fixes any count the episodes leave open."""
    episodes = [episode for run in runs for episode in run]
    one_hot = episodes[0].states is not None
    if any((episode.states is not None) != one_hot for episode in episodes):
        raise InputError("Some episodes have states and some have features; give them all the same kind.")
    if control and any(episode.actions is None for episode in episodes):
        raise InputError("This rule learns action values, so give every Episode its actions.")

    columns = {episode.rewards.shape[1:] for episode in episodes}
    if len(columns) > 1:
        raise InputError("The episodes' rewards differ in their columns. Give them all the same.")
    if control and columns != {()}:
        raise InputError(
            "Actions are chosen for a single reward, so a control rule takes no rewards with columns."
        )

    terminated = np.array([episode.terminated for episode in episodes])
    episode_start = _starts([len(episode.rewards) + 1 for episode in episodes])
    leaves = np.ones(episode_start[-1], bool)
    leaves[episode_start[1:] - 1] = False
    visited = leaves.copy()
    visited[episode_start[1:] - 1] = ~terminated

    def spread(pieces: Sequence[Any], rows: NDArray[np.bool_], rest: Any) -> Any:
        values = np.full((len(rows), *np.shape(pieces[0])[1:]), rest)
        values[rows] = np.concatenate(pieces)
        return values

    if one_hot:
        feature = np.concatenate([episode.states for episode in episodes])
        level, row_start = np.ones(len(feature)), _starts(visited)
        declared = {episode.n_states for episode in episodes}
    else:
        features, levels, counts = zip(*(_entries(episode.features) for episode in episodes), strict=True)
        feature, level, row_start = _joined(features), _joined(levels), _starts(spread(counts, visited, 0))
        declared = {episode.features.shape[1] for episode in episodes}
    n_features = _count("states" if one_hot else "features", declared, weights_shape[:1], feature)

    action, n_actions, behaviour_chance = np.zeros(len(leaves), np.int32), 1, np.empty(0)
    if control:
        action = spread([episode.actions for episode in episodes], visited, 0)
        n_actions = _count("actions", {e.n_actions for e in episodes}, weights_shape[1:2], action)
        if all(episode.behaviour_chances is not None for episode in episodes):
            behaviour_chance = spread([episode.behaviour_chances for episode in episodes], visited, 1.0)
    if n_features * n_actions > MAX_WEIGHTS:
        raise InputError(
            f"These episodes need {n_features * n_actions:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Number the states and actions from 0, without gaps."
        )

    interventions = {}
    if any(
        e.error_gain is not None or e.error_offset is not None or e.plasticity is not None for e in episodes
    ):
        for name, neutral in INTERVENTIONS.items():
            pieces = [
                np.full(len(e), neutral) if getattr(e, name) is None else getattr(e, name) for e in episodes
            ]
            interventions[name] = spread(pieces, leaves, neutral)

    return Batch(
        row_start,
        feature.astype(np.int32, copy=False),
        level,
        spread([episode.rewards for episode in episodes], leaves, 0.0),
        action.astype(np.int32, copy=False),
        episode_start,
        terminated,
        _starts([len(run) for run in runs]),
        n_features,
        n_actions,
        one_hot,
        interventions,
        behaviour_chance,
    )


def unpack(batch: Batch, control: bool) -> list[list[Episode]]:
    """The runs that `pack` would turn into this batch."""
    matrix = batch.matrix()

    def episode(k: int) -> Episode:
        first, closing = batch.episode_start[k], batch.episode_start[k + 1] - 1
        end = closing + (not batch.terminated[k])
        return Episode(
            states=batch.feature[batch.row_start[first] : batch.row_start[end]] if batch.one_hot else None,
            features=None if batch.one_hot else matrix[first:end],
            rewards=batch.reward[first:closing],
            actions=batch.action[first:end] if control else None,
            behaviour_chances=batch.behaviour_chance[first:end] if len(batch.behaviour_chance) else None,
            terminated=bool(batch.terminated[k]),
            n_states=batch.n_features,
            n_actions=batch.n_actions if control else None,
            **{name: values[first:closing] for name, values in batch.interventions.items()},
        )

    return [[episode(k) for k in range(*batch.run_start[run : run + 2])] for run in range(batch.n_runs)]


def joined(batches: Sequence[Batch]) -> Batch:
    """The runs of these batches, in one."""

    def end_to_end(name: str) -> Any:
        return np.concatenate([getattr(batch, name) for batch in batches])

    def starts(name: str) -> Integers:
        return _starts(np.concatenate([np.diff(getattr(batch, name)) for batch in batches]))

    first = batches[0]
    arrays = {name: end_to_end(name) for name in ("feature", "level", "reward", "action", "terminated")}
    arrays |= {name: starts(name) for name in ("row_start", "episode_start", "run_start")}
    interventions = {
        name: np.concatenate([each.interventions[name] for each in batches]) for name in first.interventions
    }
    return replace(
        first, **arrays, interventions=interventions, behaviour_chance=end_to_end("behaviour_chance")
    )


def _starts(lengths: Any) -> Integers:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def _entries(features: Any) -> tuple[Any, Any, Any]:
    """Each entry's feature and level, and their number in each row. SciPy's conversion costs more than learning."""
    if sparse.issparse(features):
        return features.indices, features.data, np.diff(features.indptr)
    on, (rows, columns) = features != 0, features.shape
    every = np.tile(np.arange(columns, dtype=np.int32), rows)
    if on.all():
        return every, features.ravel(), np.full(rows, columns)
    kept = np.flatnonzero(on)
    return every[kept], features.ravel()[kept], on.sum(axis=1)


def _joined(pieces: Sequence[Any]) -> Any:
    # One long episode is not copied. Numba would compile again for an array that is read-only.
    return np.require(pieces[0], requirements="W") if len(pieces) == 1 else np.concatenate(pieces)


def _count(name: str, declared: set[Any], from_weights: tuple[int, ...], indices: Any) -> int:
    counts = sorted(declared - {None})
    if len(counts) > 1:
        raise InputError(f"The episodes disagree on the number of {name}: {counts}. Make them the same.")
    if counts and from_weights and counts[0] != from_weights[0]:
        raise InputError(
            f"initial_weights is for {from_weights[0]} {name}, but the episodes have {counts[0]}; "
            "give one weight for each."
        )
    needed = int(indices.max(initial=0)) + 1
    count = [*counts, *from_weights, needed][0]
    if needed > count:
        source = f"n_{name}" if counts else "initial_weights"
        raise InputError(f"The episodes' {name} go up to {needed - 1}, but {source} allows for only {count}.")
    return count
