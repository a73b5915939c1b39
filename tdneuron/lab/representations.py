"""How stimuli become features. Add representations to use several at once: `Microstimuli() + Context()`.

Features start on their event's step. `stimuli` names the events to represent: by default every cue and reward,
or for `Presence` and `BeliefStates` every cue. A reward of 0 is no stimulus.

A representation's reach is its `length`, `longest` or `memory`. Left out, it is the longest wait for reward that the
log shows after each stimulus, but at least the class's `LEAST_REACH`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from tdneuron import checks
from tdneuron.batch import MAX_WEIGHTS
from tdneuron.checks import Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.waits import following, longest_wait

FAINTEST = 1e-5  # a microstimulus below this is left out
MAX_COUNT = 10_000
ENTRY_BYTES = 100  # for one feature that is on in one step, through to the end of a prediction


class Representation(ABC):
    """A way to turn an experiment's stimuli into the features from which a rule learns values.

    Add representations to use several at once, as in `Microstimuli() + Context()`. For one of your own, use
    `FeatureArray`, or extend this class and write `features`.
    """

    @abstractmethod
    def features(self, experiment: Experiment) -> sparse.csr_array:
        """A sparse array with a column for each feature, and a row for each step.

        One more row, the last, holds the features that are on before each trial or day starts.
        """

    def __add__(self, other: "Representation") -> "Representation":
        return Joined(self, other) if isinstance(other, Representation) else NotImplemented

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@dataclass(frozen=True, repr=False)
class Joined(Representation):
    first: Representation
    second: Representation

    def features(self, experiment: Experiment) -> sparse.csr_array:
        parts = [self.first.features(experiment), self.second.features(experiment)]
        _check_size(sum(part.shape[1] for part in parts), sum(part.nnz for part in parts))
        return sparse.hstack(parts, "csr")

    def __repr__(self) -> str:
        return f"{self.first!r} + {self.second!r}"


@dataclass(frozen=True)
class Context(Representation):
    """One feature that is always on, and so learns the value of being there at all."""

    level: float = 1.0

    def features(self, experiment: Experiment) -> sparse.csr_array:
        return sparse.csr_array(np.full((len(experiment) + 1, 1), checks.number("level", self.level)))


@dataclass(frozen=True, eq=False)
class FeatureArray(Representation):
    """Your own features: a dense or sparse array with a row for each of `experiment.time`."""

    array: Any

    def __repr__(self) -> str:
        shape = getattr(self.array, "shape", None)
        return f"FeatureArray(<{type(self.array).__name__}{'' if shape is None else f' of shape {shape}'}>)"

    def features(self, experiment: Experiment) -> sparse.csr_array:
        given: Any = self.array if hasattr(self.array, "shape") else checks.finite_array("array", self.array)
        if len(given.shape) != 2 or given.shape[0] != len(experiment):
            raise InputError(
                f"The array has shape {given.shape}; give a row of features for each of {len(experiment)} steps."
            )
        if not sparse.issparse(given):
            checks.fits_in_memory("A copy of the array", 10 * math.prod(given.shape), "Give a sparse one.")
            given = checks.finite_array("array", given)
        _check_size(given.shape[1], given.nnz if sparse.issparse(given) else np.count_nonzero(given))
        return _with_blank_row(sparse.csr_array(given, dtype=float, copy=True))


class Response(NamedTuple):
    """One stimulus's features, before they are laid out: row k of `by_lag` is on k steps after each onset."""

    onsets: Integers
    lengths: Integers  # in steps
    by_lag: sparse.csr_array

    @property
    def n_entries(self) -> int:
        """An empty row counts too, since it is laid out like any other."""
        return int(np.maximum(self.by_lag.indptr[self.lengths], self.lengths).sum())

    def over(self, n_steps: int) -> sparse.csr_array:
        lag = np.arange(self.lengths.sum()) - (self.lengths.cumsum() - self.lengths).repeat(self.lengths)
        where = (self.onsets.repeat(self.lengths) + lag).astype(np.int32), lag.astype(np.int32)
        lags = sparse.csr_array((np.ones(len(lag)), where), shape=(n_steps, self.by_lag.shape[0]))
        return (lags @ self.by_lag).sorted_indices()


@dataclass(frozen=True)
class PerStimulus(Representation):
    """A representation that gives each stimulus its own features. `stimuli` names the events to represent."""

    stimuli: Sequence[str] | None = field(default=None, kw_only=True)

    REACH: ClassVar[str]  # the name of the field
    LEAST_REACH: ClassVar[float]

    def __post_init__(self) -> None:
        if (given := getattr(self, self.REACH)) is not None:
            object.__setattr__(self, self.REACH, units.duration(self.REACH, given))

    @abstractmethod
    def of(self, experiment: Experiment, name: str) -> Response:
        """The features of one stimulus."""

    def reach(self, experiment: Experiment, name: str) -> float:
        """The number of seconds for which this stimulus is represented."""
        return getattr(self, self.REACH) or max(self.LEAST_REACH, longest_wait(experiment, name))

    def names(self, experiment: Experiment) -> Sequence[str]:
        """The events to represent if `stimuli` is left out."""
        return experiment.stimuli

    def features(self, experiment: Experiment) -> sparse.csr_array:
        names = [self.stimuli] if isinstance(self.stimuli, str) else self.stimuli or self.names(experiment)
        if not names:
            raise InputError(f"{type(self).__name__} needs at least one cue.")
        responses = [self.of(experiment, name) for name in names]
        _check_size(
            sum(each.by_lag.shape[1] for each in responses), sum(each.n_entries for each in responses)
        )
        return sparse.hstack([each.over(len(experiment) + 1) for each in responses], "csr")


@dataclass(frozen=True)
class CSC(PerStimulus):
    """The complete serial compound: one feature for each step since a stimulus, for `length` seconds.

    By default, `length` is the log's longest wait for reward after that stimulus, but at least 10 s. `stimuli` names
    the events to represent, which by default are all the cues and rewards.
    """

    length: float | None = None

    REACH, LEAST_REACH = "length", 10.0

    def of(self, experiment: Experiment, name: str) -> Response:
        count = min(units.steps_in(self.reach(experiment, name), experiment.step), len(experiment))
        onsets = experiment.onsets(name)
        lengths = np.minimum(count, experiment.episode_end(onsets) - onsets)
        _check_size(count, lengths.sum())
        return Response(onsets, lengths, sparse.eye_array(lengths.max(initial=1), count, format="csr"))


@dataclass(frozen=True)
class Presence(PerStimulus):
    """One feature for each cue, which is on for as long as the cue is.

    A cue with no duration lasts until the next reward, or for `longest` seconds if that is sooner. By default,
    `longest` is the log's longest wait for reward after that cue, but at least 5 s. `stimuli` names the events to
    represent, which by default are the cues.
    """

    longest: float | None = None

    REACH, LEAST_REACH = "longest", 5.0

    def names(self, experiment: Experiment) -> Sequence[str]:
        return experiment.cues

    def of(self, experiment: Experiment, name: str) -> Response:
        cues, longest = experiment.perceived(name), self.reach(experiment, name)
        onsets, durations = cues["step"].to_numpy(), cues["duration"].fillna(longest)
        ends = onsets + np.array([units.steps_in(each, experiment.step) for each in durations], int)
        ends = np.where(cues["duration"].isna(), np.minimum(ends, _next_reward(experiment, onsets)), ends)
        # Where two overlap, the later carries on for both.
        lengths = np.minimum(np.maximum.accumulate(ends) - onsets, _until_again(experiment, onsets))
        return Response(onsets, lengths, sparse.csr_array(np.ones((lengths.max(initial=1), 1))))


@dataclass(frozen=True)
class Microstimuli(PerStimulus):
    """Features that peak one after another, each later one broader and weaker (Ludvig, Sutton and Kehoe, 2008).

    Each stimulus restarts a memory y at 1, which fades with the time constant `memory`. Feature i of `count` is
    `y exp(-(y - i/count)²/(2 width²))/√(2π)`. By default, `memory` is the log's longest wait for reward after that
    stimulus, but at least 3.3 s. `stimuli` names the events to represent, which by default are all the cues and
    rewards.
    """

    count: int = 12
    memory: float | None = None
    width: float = 0.08

    REACH, LEAST_REACH = "memory", 3.3

    def of(self, experiment: Experiment, name: str) -> Response:
        count = checks.whole_number("count", self.count, 1, MAX_COUNT)
        width, memory = units.positive("width", self.width), self.reach(experiment, name)
        onsets, fading = experiment.onsets(name), experiment.step / memory
        visible = units.steps_in(-math.log(FAINTEST) * memory, experiment.step)
        lengths = np.minimum(visible, _until_again(experiment, onsets))
        lasts = int(lengths.max(initial=1))
        checks.fits_in_memory("These microstimuli", 40 * lasts * count, "Use fewer, or a longer step.")
        y, centres = np.exp(-fading * np.arange(lasts))[:, None], np.arange(1, count + 1) / count
        levels = y * np.exp(-((y - centres) ** 2) / (2 * width**2)) / math.sqrt(2 * math.pi)
        return Response(onsets, lengths, sparse.csr_array(levels * (levels >= FAINTEST)))


@dataclass(frozen=True)
class BeliefStates(PerStimulus):
    """The chance of being at each step of a wait for reward, or between trials (Starkweather and others, 2017).

    A cue is rewarded with `reward_chance`, after one of `delays`, whose relative chances are `chances`. After a cue
    that is not rewarded, the animal is between trials, for `mean_gap` seconds on average.

    What you leave out is estimated from the log. There, a cue counts as rewarded if a reward follows within
    `longest` seconds, and before that cue comes again. By default, `longest` is the longest of `delays` and of the
    log's waits for reward, but at least 10 s. `stimuli` names the events to represent, which by default are the
    cues.
    """

    delays: Any = None
    chances: Any = None
    reward_chance: float | None = None
    mean_gap: float | None = None
    longest: float | None = None

    REACH, LEAST_REACH = "longest", 10.0

    def reach(self, experiment: Experiment, name: str) -> float:
        given: Any = [] if self.delays is None or self.longest else units.times("delays", self.delays)
        return float(np.max(given, initial=super().reach(experiment, name)))

    def names(self, experiment: Experiment) -> Sequence[str]:
        return experiment.cues

    def features(self, experiment: Experiment) -> sparse.csr_array:
        waiting = super().features(experiment)
        between_trials = np.maximum(0, 1 - waiting.sum(axis=1))
        return sparse.hstack([waiting, sparse.csr_array(between_trials[:, None])], "csr")

    def of(self, experiment: Experiment, name: str) -> Response:
        onsets = np.unique(experiment.onsets(name))
        waits, room = _next_reward(experiment, onsets) - onsets, _until_again(experiment, onsets)
        rewarded = (waits < room) & (waits <= units.steps_in(self.reach(experiment, name), experiment.step))

        delays, chances = waits[rewarded], self.chances
        if self.delays is not None:
            delays = np.rint(units.times("delays", self.delays).ravel() / experiment.step)
        chances = np.ones(len(delays)) if chances is None else checks.finite_array("chances", chances, ndim=1)
        if len(chances) != len(delays) or (chances <= 0).any() or ((delays < 1) | (delays > MAX_COUNT)).any():
            raise InputError(f"Give delays of 1 to {MAX_COUNT:,} steps, and one chance above 0 for each.")
        if not (len(delays) and len(onsets)):
            return Response(onsets, 0 * onsets, sparse.csr_array((1, 1)))
        p = checks.number(
            "reward_chance", rewarded.mean() if self.reward_chance is None else self.reward_chance, 0, 1
        )
        usual_gap = max(2, len(experiment) / len(onsets)) * experiment.step
        gap = units.seconds(
            "mean_gap", usual_gap if self.mean_gap is None else self.mean_gap, low=1.001 * experiment.step
        )

        # Bayes's rule, for a cue that nothing has followed so far.
        to_come = p * np.bincount(delays.astype(int), chances)[::-1].cumsum()[::-1][1:] / chances.sum()
        in_gap = (1 - p) * (1 - experiment.step / gap) ** np.arange(len(to_come))
        belief = sparse.diags_array(to_come / (to_come + in_gap), format="csr")
        return Response(onsets, np.minimum(waits, room).clip(max=len(to_come)), belief)


NAMED: dict[str, type[Representation]] = {
    "csc": CSC,
    "microstimuli": Microstimuli,
    "presence": Presence,
    "belief": BeliefStates,
    "context": Context,
}


def by_name(text: str, reach: float | None = None) -> Representation:
    """A representation from a name such as "csc" or "microstimuli+context", with its defaults but for `reach`."""
    parts = []
    for name in text.lower().split("+"):
        checks.choice("Each representation", name.strip(), NAMED)
        kind: Any = NAMED[name.strip()]
        parts.append(kind(**{kind.REACH: reach}) if issubclass(kind, PerStimulus) else kind())
    return sum(parts[1:], parts[0])


def usual_names(has_cues: bool) -> list[str]:
    return ["csc", "csc+context", "microstimuli", "microstimuli+context", *["presence", "belief"] * has_cues]


def _check_size(n_features: int, n_entries: Any) -> None:
    remedy = "Use a longer step, a shorter reach or fewer features."
    if n_features > MAX_WEIGHTS:
        raise InputError(
            f"This representation has {n_features:,} features, and the limit is {MAX_WEIGHTS:,}. {remedy}"
        )
    checks.fits_in_memory("This representation", ENTRY_BYTES * int(n_entries), remedy)


def _with_blank_row(features: sparse.csr_array) -> sparse.csr_array:
    features.resize(features.shape[0] + 1, features.shape[1])
    return features


def _until_again(experiment: Experiment, onsets: Integers) -> Integers:
    """The steps from each onset to the next, or to the end of its episode."""
    return np.minimum(np.append(onsets[1:], len(experiment)), experiment.episode_end(onsets)) - onsets


def _next_reward(experiment: Experiment, steps: Integers) -> Integers:
    """The first step after each of these that pays a reward, or the number of steps."""
    return following(np.flatnonzero(experiment.reward), steps, len(experiment))
