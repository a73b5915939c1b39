"""How the arms' chances of reward go from one episode to the next."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable
from tdneuron.tasks.streams import POLICY, WORLD, Streams, uniform

MAX_ARMS = 1_000_000


class RewardSchedule(Printable, ABC):
    @property
    @abstractmethod
    def n_arms(self) -> int: ...

    @abstractmethod
    def table(self, n_episodes: int, streams: Streams) -> tuple[Floats, Integers]:
        """Chances shaped (row, arm), and the row in force, which broadcasts to (run, episode)."""


@dataclass(frozen=True, eq=False)
class Listed(RewardSchedule):
    """One chance for each arm, or a row of them for each episode."""

    chances: Floats

    @property
    def n_arms(self) -> int:
        return self.chances.shape[-1]

    def table(self, n_episodes: int, streams: Streams) -> tuple[Floats, Integers]:
        if self.chances.ndim == 1:
            return self.chances[None], np.zeros(1, np.int64)
        if len(self.chances) < n_episodes:
            raise InputError(
                f"chances has rows for {len(self.chances):,} episodes, but {n_episodes:,} are to be played."
            )
        return self.chances[:n_episodes], np.arange(n_episodes)


@dataclass(frozen=True)
class Reversing(RewardSchedule):
    """Reward probabilities that reverse, for a `Bandit` or `TwoStep`.

    The arms start with these `chances`, take them in the opposite order after `every` episodes, then change back,
    and so on.
    """

    chances: Any
    every: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "chances", tuple(arm_chances("chances", self.chances).tolist()))
        object.__setattr__(self, "every", checks.whole_number("every", self.every, 1, 2**62))
        if self.chances == self.chances[::-1]:
            raise InputError(
                f"chances {self.chances!r:.80} are the same in reverse, so nothing would change."
            )

    @property
    def n_arms(self) -> int:
        return len(self.chances)

    def table(self, n_episodes: int, streams: Streams) -> tuple[Floats, Integers]:
        return np.array([self.chances, self.chances[::-1]]), np.arange(n_episodes) // self.every % 2


@dataclass(frozen=True)
class Drifting(RewardSchedule):
    """Reward probabilities that follow a random walk, for a `Bandit` or `TwoStep`.

    After each episode, each takes a Gaussian step of standard deviation `sd`, reflected at `low` and `high`. `arms`
    lists the first probabilities. Or it counts the arms, which then start anywhere between the bounds.

    Each run has a walk of its own, which depends only on the seed. The defaults are those of Daw and others (2011).
    """

    arms: Any
    _: KW_ONLY
    sd: float = 0.025
    low: float = 0.25
    high: float = 0.75

    def __post_init__(self) -> None:
        for name in ("sd", "low", "high"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), 0, 1))
        if self.low >= self.high:
            raise InputError(f"high must exceed low, but they are {self.high:g} and {self.low:g}.")
        if isinstance(self.arms, Integral):
            object.__setattr__(self, "arms", checks.whole_number("arms", self.arms, 1, MAX_ARMS))
            return
        first = arm_chances("arms", self.arms)
        if (outside := (first < self.low) | (first > self.high)).any():
            raise InputError(
                f"An arm starts at {first[outside][0]:g}, outside low={self.low:g} and high={self.high:g}. "
                "Widen those bounds."
            )
        object.__setattr__(self, "arms", tuple(first.tolist()))

    @property
    def n_arms(self) -> int:
        return self.arms if isinstance(self.arms, int) else len(self.arms)

    def table(self, n_episodes: int, streams: Streams) -> tuple[Floats, Integers]:
        shape = (len(streams), n_episodes, self.n_arms)
        checks.fits_in_memory("The drifting chances", 8 * math.prod(shape), "Use fewer episodes or runs.")
        walks, starts_anywhere = np.empty(shape), isinstance(self.arms, int)
        walks[:, 0] = self.arms
        # A third stream for each run, which is as unrelated to its other two as they are to each other.
        own = streams[:, WORLD] ^ streams[:, POLICY]
        _drift(walks, own, starts_anywhere, self.sd, self.low, self.high)
        return walks.reshape(-1, self.n_arms), np.arange(shape[0] * n_episodes).reshape(shape[:2])


def arm_chances(name: str, given: Any, by_episode: bool = False) -> Floats:
    chances = checks.finite_array(name, given)
    if not (1 <= chances.ndim <= 1 + by_episode and chances.size and chances.shape[-1] <= MAX_ARMS):
        also = ", or be shaped (episode, arm), or be Drifting(…) or Reversing(…)" * by_episode
        raise InputError(
            f"{name} must list a chance for each of 1 to {MAX_ARMS:,} arms{also}. Its shape is {chances.shape}."
        )
    if (wrong := (chances < 0) | (chances > 1)).any():
        where = np.argwhere(wrong)[0].tolist()
        raise InputError(f"{name}{where} is {chances[tuple(where)]:g}; a chance is from 0 to 1.")
    return chances


@kernel
def _drift(
    walks: Floats, streams: Streams, starts_anywhere: bool, sd: float, low: float, high: float
) -> None:
    """Normal numbers come in pairs, by Marsaglia's polar method."""
    span = high - low
    for run in range(len(walks)):
        if starts_anywhere:
            for arm in range(walks.shape[2]):
                walks[run, 0, arm] = low + span * uniform(streams, run)
        has_spare, spare = False, 0.0
        for episode in range(1, walks.shape[1]):
            for arm in range(walks.shape[2]):
                step = spare
                if not has_spare:
                    u = v = square = 0.0
                    while not 0 < square < 1:
                        u, v = 2 * uniform(streams, run) - 1, 2 * uniform(streams, run) - 1
                        square = u * u + v * v
                    scale = sd * math.sqrt(-2 * math.log(square) / square)
                    step, spare = u * scale, v * scale
                has_spare = not has_spare
                chance = walks[run, episode - 1, arm] + step
                if not low <= chance <= high:
                    chance = high - abs((chance - low) % (2 * span) - span)
                walks[run, episode, arm] = chance
