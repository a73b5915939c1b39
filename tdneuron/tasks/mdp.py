"""A finite Markov decision process from arrays."""

import hashlib
from typing import Any, Self

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.tasks.finite import FiniteTask
from tdneuron.tasks.outcomes import END, tabulate


class FiniteMDP(FiniteTask):
    """A finite Markov decision process, from arrays.

    `transitions[s, a, s2]` is the probability that action a leads from state s to s2. `rewards` is shaped the same,
    or (state, action). Without the action axis in both, there is one action.

    `start` is a state, or the probability of starting in each. Entering a state listed in `terminal` ends the
    episode. Such states are worth 0, and their own rows are not used.
    """

    def __init__(self, transitions: Any, rewards: Any, start: Any = 0, terminal: Any = ()) -> None:
        chances = checks.finite_array("transitions", transitions)
        paid = checks.finite_array("rewards", rewards)
        if chances.ndim not in (2, 3) or chances.shape[0] != chances.shape[-1] or not chances.size:
            raise InputError(
                f"transitions must be shaped (state, action, next state), but its shape is {chances.shape}."
            )
        if paid.shape not in (chances.shape, chances.shape[:-1]):
            raise InputError(f"rewards has shape {paid.shape}; give {chances.shape[:-1]} or {chances.shape}.")
        n_states = len(chances)
        ends = _mask(terminal, n_states)
        chances[ends], paid[ends] = 0, 0
        chances[ends, ..., ends.argmax()] = 1
        checks.chances("transitions", chances, " List the states that end an episode in `terminal`.")

        checks.fits_in_memory(
            "This process", 160 * int(np.count_nonzero(chances)), "Use fewer states or actions."
        )
        chances = chances.reshape(-1, n_states)
        choice, reached = np.nonzero(chances)
        self._keep(
            n_actions=len(chances) // n_states,
            start=_start(start, ends),
            choice=choice,
            chance=chances[choice, reached],
            next_state=np.where(ends[reached], END, reached),
            reward=np.broadcast_to(paid.reshape(len(chances), -1), chances.shape)[choice, reached],
        )

    @classmethod
    def from_entries(
        cls, n_actions: int, start: Any, choice: Any, chance: Any, next_state: Any, reward: Any
    ) -> Self:
        """From the `entries` of another, which a result keeps: one for each transition that can happen."""
        n_states, process = len(start), cls.__new__(cls)
        choices = checks.indices_below("choice", choice, n_states * n_actions, "choices")
        # Compiled loops trust these numbers.
        checks.chances("start", np.asarray(start))
        checks.chances(
            "transitions", np.bincount(choices, chance, n_states * n_actions).astype(float)[:, None]
        )
        process._keep(
            n_actions=n_actions,
            start=np.asarray(start),
            choice=choices,
            chance=np.asarray(chance),
            next_state=checks.indices_below(
                "next_state", np.subtract(next_state, END), n_states + 1, "states"
            )
            + END,
            reward=np.asarray(reward),
        )
        return process

    def _keep(self, **entries: Any) -> None:
        self.entries, self.outcomes = entries, tabulate(**entries)

    def __repr__(self) -> str:
        """With a digest of the arrays, which tells one process from another."""
        digest = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in self.outcomes)).hexdigest()
        return f"<FiniteMDP {digest[:12]}: {self.n_states} states, {self.n_actions} actions>"


def _mask(terminal: Any, n_states: int) -> Any:
    given = np.asarray(sorted(terminal) if isinstance(terminal, set | frozenset) else terminal)
    if given.dtype != bool:
        return np.isin(np.arange(n_states), checks.indices_below("terminal", given, n_states, "states"))
    if given.shape != (n_states,):
        raise InputError(f"terminal must list states, or be True or False for each of the {n_states}.")
    return given


def _start(start: Any, ends: Any) -> Floats:
    chances = checks.finite_array("start", start)
    if chances.ndim == 0:
        chances = 1.0 * (np.arange(len(ends)) == checks.indices_below("start", start, len(ends), "states"))
    if chances.shape != ends.shape:
        raise InputError(f"start must be one state, or the chance of starting in each of the {len(ends)}.")
    checks.chances("start", chances)
    if (chances * ends).any():
        raise InputError(
            f"start includes state {(chances * ends).argmax()}, which is terminal. Start elsewhere."
        )
    return chances
