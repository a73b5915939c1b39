"""The random walks of Sutton and Barto."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_banded

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.episode import Episode
from tdneuron.errors import InputError

MAX_STATES = 1_000_000
MAX_TRANSITIONS = 1_000_000_000  # expected, in one call of `sample`


@dataclass(frozen=True)
class RandomWalk:
    """Sutton and Barto's random walk along a row of `n_states` states.

    An episode starts in the middle. Each step goes left or right by 1 to `stride` states, until it leaves the row.
    Leaving on the right pays `right_reward`, and on the left `left_reward`, which follows the textbook unless you
    give it: 0 for the 5-state walk, and -1 for any other.
    """

    n_states: int = 19
    left_reward: float | None = None
    right_reward: float = 1.0
    stride: int = 1

    def __post_init__(self) -> None:
        # As Python integers, since NumPy's would overflow in the estimates of cost.
        object.__setattr__(self, "n_states", checks.whole_number("n_states", self.n_states, 1, MAX_STATES))
        object.__setattr__(self, "stride", checks.whole_number("stride", self.stride, 1, self.n_states))
        if self.left_reward is None:
            object.__setattr__(self, "left_reward", 0.0 if self.n_states == 5 else -1.0)
        checks.number("left_reward", self.left_reward)
        checks.number("right_reward", self.right_reward)

    def sample(self, n_episodes: int, seed: int | None = None, runs: int | None = None) -> Any:
        """A list of episodes or, given `runs`, that many independent lists."""
        n_episodes = checks.whole_number("n_episodes", n_episodes, low=1)
        n_runs = 1 if runs is None else checks.whole_number("runs", runs, low=1)
        variance = (self.stride + 1) * (2 * self.stride + 1) / 6
        typical = int((self.n_states / 2 + 1) ** 2 / variance) + 1
        if typical * n_episodes * n_runs > MAX_TRANSITIONS:
            raise InputError(
                f"These walks would take about {typical * n_episodes * n_runs:,} steps, and the limit is "
                f"{MAX_TRANSITIONS:,}. Use fewer states or episodes, or a longer stride."
            )
        checks.fits_in_memory(
            "Sampling", (600 + 16 * typical) * n_episodes * n_runs, "Use fewer episodes or runs."
        )
        streams = np.random.default_rng(seed if seed is None else checks.whole_number("seed", seed)).spawn(
            n_runs
        )
        sampled = [[self._walk(rng, 2 * typical) for _ in range(n_episodes)] for rng in streams]
        return sampled[0] if runs is None else sampled

    def _walk(self, rng: np.random.Generator, block: int) -> Episode:
        pieces = [np.array([self.n_states // 2])]
        while True:
            draws = rng.integers(-self.stride, self.stride, block)
            path = pieces[-1][-1] + np.cumsum(draws + (draws >= 0))
            outside = (path < 0) | (path >= self.n_states)
            if outside.any():
                break
            pieces.append(path)
        end = outside.argmax()
        states = np.concatenate([*pieces, path[:end]])
        rewards = np.zeros(len(states))
        rewards[-1] = self.left_reward if path[end] < 0 else self.right_reward
        return Episode(states=states, rewards=rewards, n_states=self.n_states)

    def true_values(self, gamma: float = 1.0) -> Floats:
        """The exact value of each state, from the Bellman equations (I - γP) v = r."""
        checks.number("gamma", gamma, 0, 1)
        chance = 1 / (2 * self.stride)
        checks.fits_in_memory("Solving this walk", 50 * self.stride * self.n_states, "Use a shorter stride.")
        diagonals = np.full((2 * self.stride + 1, self.n_states), -gamma * chance)
        diagonals[self.stride] = 1
        falls_left = chance * np.maximum(self.stride - np.arange(self.n_states), 0)
        assert self.left_reward is not None
        expected_reward = self.left_reward * falls_left + self.right_reward * falls_left[::-1]
        return solve_banded((self.stride, self.stride), diagonals, expected_reward)
