"""How stimuli become features. Add representations to use several at once: `Microstimuli() + Context()`.

Features start on their event's step. `stimuli` names the events to represent: by default every cue and reward,
or for `Presence` and `BeliefStates` every cue.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from tdneuron import checks
from tdneuron.checks import Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment

FAINTEST = 1e-5  # a microstimulus below this is left out
MAX_COUNT = 10_000


class Representation(ABC):
    @abstractmethod
    def features(self, experiment: Experiment) -> sparse.csr_array:
        """A row for each step, and one more for what is on at rest, from which each trial and day arrives."""

    def __add__(self, other: "Representation") -> "Representation":
        return Joined(self, other) if isinstance(other, Representation) else NotImplemented


@dataclass(frozen=True, repr=False)
class Joined(Representation):
    first: Representation
    second: Representation

    def features(self, experiment: Experiment) -> sparse.csr_array:
        return sparse.hstack([self.first.features(experiment), self.second.features(experiment)], "csr")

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

    array: Any = field(repr=False)

    def features(self, experiment: Experiment) -> sparse.csr_array:
        given = (
            self.array if sparse.issparse(self.array) else checks.finite_array("array", self.array, ndim=2)
        )
        if given.shape[0] != len(experiment):
            raise InputError(
                f"The array has {given.shape[0]} rows; give one for each of {len(experiment)} steps."
            )
        return _with_blank_row(sparse.csr_array(given, dtype=float, copy=True))


@dataclass(frozen=True)
class PerStimulus(Representation):
    stimuli: Sequence[str] | None = field(default=None, kw_only=True)

    @abstractmethod
    def of(self, experiment: Experiment, name: str) -> sparse.csr_array:
        """The features of one stimulus."""

    def names(self, experiment: Experiment) -> Sequence[str]:
        return experiment.stimuli

    def features(self, experiment: Experiment) -> sparse.csr_array:
        names = [self.stimuli] if isinstance(self.stimuli, str) else self.stimuli or self.names(experiment)
        if not names:
            raise InputError(f"{type(self).__name__} needs at least one cue.")
        return _with_blank_row(sparse.hstack([self.of(experiment, name) for name in names], "csr"))


@dataclass(frozen=True)
class CSC(PerStimulus):
    """The complete serial compound: one feature for each step since a stimulus, for `length` seconds."""

    length: float = 10.0

    def of(self, experiment: Experiment, name: str) -> sparse.csr_array:
        count = min(units.steps_in(units.positive("length", self.length), experiment.step), len(experiment))
        onsets = experiment.steps_of(name)
        step, lag = _following(onsets, np.minimum(onsets + count, experiment.episode_end(onsets)))
        return sparse.csr_array((np.ones(len(step)), (step, lag)), shape=(len(experiment), count))


@dataclass(frozen=True)
class Presence(PerStimulus):
    """One feature for each cue, on for its duration. Without one, it lasts until a reward, or for `longest`."""

    longest: float = 5.0

    def names(self, experiment: Experiment) -> Sequence[str]:
        return experiment.cues

    def of(self, experiment: Experiment, name: str) -> sparse.csr_array:
        cues, longest = experiment.named(name), units.positive("longest", self.longest)
        onsets, durations = cues["step"].to_numpy(), cues["duration"].to_numpy()
        ends = onsets + [
            units.steps_in(each, experiment.step) for each in np.nan_to_num(durations, nan=longest)
        ]
        ends = np.where(np.isnan(durations), np.minimum(ends, _next_reward(experiment, onsets)), ends)
        step, _ = _following(onsets, np.minimum(ends, experiment.episode_end(onsets)))
        return sparse.csr_array(1.0 * (np.bincount(step, minlength=len(experiment))[:, None] > 0))


@dataclass(frozen=True)
class Microstimuli(PerStimulus):
    """Ludvig, Sutton and Kehoe's (2008): each stimulus restarts a memory y, which fades with the time constant
    `memory`. Feature i of `count` is y exp(-(y - i/count)²/(2 width²))/√(2π).
    """

    count: int = 12
    memory: float = 3.3
    width: float = 0.08

    def of(self, experiment: Experiment, name: str) -> sparse.csr_array:
        count = checks.whole_number("count", self.count, 1, MAX_COUNT)
        width = units.positive("width", self.width)
        fading = experiment.step / units.positive("memory", self.memory)
        lasts = min(math.ceil(-math.log(FAINTEST) / fading), len(experiment))
        checks.fits_in_memory("These microstimuli", 40 * lasts * count, "Use fewer, or a longer step.")
        y, centres = np.exp(-fading * np.arange(lasts))[:, None], np.arange(1, count + 1) / count
        levels = y * np.exp(-((y - centres) ** 2) / (2 * width**2)) / math.sqrt(2 * math.pi)
        return _since_latest(experiment, name, levels * (levels >= FAINTEST))


@dataclass(frozen=True)
class BeliefStates(PerStimulus):
    """Starkweather and others' (2017): the chance of being at each step of a wait for reward, or between trials.

    A cue is rewarded with `reward_chance`, after one of `delays`, whose relative chances are `chances`. A cue
    that is not leaves the animal in a gap, which lasts `mean_gap` on average. What you leave out comes from the log,
    in which a cue counts as rewarded if a reward follows within `longest`, and before that cue comes again.
    """

    delays: Any = None
    chances: Any = None
    reward_chance: float | None = None
    mean_gap: float | None = None
    longest: float = 10.0

    def names(self, experiment: Experiment) -> Sequence[str]:
        return experiment.cues

    def features(self, experiment: Experiment) -> sparse.csr_array:
        waiting = super().features(experiment)
        between_trials = np.maximum(0, 1 - waiting.sum(axis=1))
        return sparse.hstack([waiting, sparse.csr_array(between_trials[:, None])], "csr")

    def of(self, experiment: Experiment, name: str) -> sparse.csr_array:
        onsets = np.unique(experiment.steps_of(name))
        rewards = _next_reward(experiment, onsets)
        longest = units.steps_in(units.positive("longest", self.longest), experiment.step)
        again = np.append(onsets[1:], len(experiment))
        rewarded = rewards < np.min([again, onsets + longest + 1, experiment.episode_end(onsets)], axis=0)

        delays, chances = (rewards - onsets)[rewarded], self.chances
        if self.delays is not None:
            delays = np.rint(checks.finite_array("delays", self.delays).ravel() / experiment.step).astype(int)
        chances = np.ones(len(delays)) if chances is None else checks.finite_array("chances", chances, ndim=1)
        if len(chances) != len(delays) or (chances <= 0).any() or ((delays < 1) | (delays > MAX_COUNT)).any():
            raise InputError(f"Give delays of 1 to {MAX_COUNT:,} steps, and one chance above 0 for each.")
        if not len(delays):
            return sparse.csr_array((len(experiment), 1))
        p = checks.number(
            "reward_chance", rewarded.mean() if self.reward_chance is None else self.reward_chance, 0, 1
        )
        usual_gap = max(2, len(experiment) / len(onsets)) * experiment.step
        gap = checks.number("mean_gap", self.mean_gap or usual_gap, low=1.001 * experiment.step)

        # Bayes's rule, for a cue that nothing has followed so far.
        to_come = p * np.bincount(delays, chances)[::-1].cumsum()[::-1][1:] / chances.sum()
        in_gap = (1 - p) * (1 - experiment.step / gap) ** np.arange(len(to_come))
        belief = sparse.diags_array(to_come / (to_come + in_gap))
        return _since_latest(experiment, name, belief, until=rewards)


NAMED: dict[str, Representation] = {
    "csc": CSC(),
    "microstimuli": Microstimuli(),
    "presence": Presence(),
    "belief": BeliefStates(),
    "context": Context(),
}


def by_name(text: str) -> Representation:
    """A representation with its defaults, from a name such as "csc" or "microstimuli+context"."""
    names = [name.strip().lower() for name in text.split("+")]
    for name in names:
        checks.choice("Each representation", name, NAMED)
    return sum((NAMED[name] for name in names[1:]), NAMED[names[0]])


def usual_representations(experiment: Experiment) -> dict[str, Representation]:
    names = ["csc", "csc+context", "microstimuli", "microstimuli+context"]
    return {name: by_name(name) for name in names + ["presence", "belief"] * bool(experiment.cues)}


def _with_blank_row(features: sparse.csr_array) -> sparse.csr_array:
    features.resize(features.shape[0] + 1, features.shape[1])
    return features


def _following(onsets: Integers, ends: Integers) -> tuple[Any, Any]:
    """Each step from an onset up to its end, and its lag from that onset."""
    lengths = ends - onsets
    checks.fits_in_memory(
        "This representation", 100 * lengths.sum(), "Use a longer step, or a shorter length."
    )
    lag = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    return (onsets.repeat(lengths) + lag).astype(np.int32), lag.astype(np.int32)


def _since_latest(
    experiment: Experiment, name: str, by_lag: Any, until: Any = MAX_COUNT**2
) -> sparse.csr_array:
    """At each step, the row of `by_lag` for the time since the latest stimulus of this name."""
    onsets, rows = np.unique(experiment.steps_of(name)), sparse.csr_array(by_lag)
    ends = np.minimum(np.append(onsets[1:], len(experiment)), onsets + rows.shape[0])
    step, lag = _following(onsets, np.minimum(np.minimum(ends, until), experiment.episode_end(onsets)))
    checks.fits_in_memory("This representation", 60 * np.diff(rows.indptr)[lag].sum(), "Use fewer features.")
    row_of_step = np.full(len(experiment), rows.shape[0], np.int32)
    row_of_step[step] = lag
    return _with_blank_row(rows)[row_of_step]


def _next_reward(experiment: Experiment, steps: Integers) -> Integers:
    """The first step after each of these that pays a reward, or the number of steps."""
    paying = np.flatnonzero(experiment.reward)
    return np.append(paying, len(experiment))[np.searchsorted(paying, steps, side="right")]
