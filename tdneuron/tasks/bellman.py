"""Solving the Bellman equations of a finite task."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.tasks.outcomes import END, Outcomes

IMPROVEMENT = 1e-12  # of the largest value; a smaller gain may be rounding, and could lead round in circles


class Bellman:
    """A policy here is the chance of each action in each state."""

    def __init__(self, outcomes: Outcomes, gamma: float) -> None:
        self.gamma, self.shape = gamma, (outcomes.n_states, outcomes.n_actions)
        counts = np.diff(outcomes.first[:-1])
        self.choice = np.arange(len(counts)).repeat(counts)
        self.state = self.choice // outcomes.n_actions
        self.chance, self.reward = outcomes.chance[: counts.sum()], outcomes.reward[: counts.sum()]
        # The end is one more state, worth 0.
        next_state = outcomes.next_state[: counts.sum()]
        self.next_state = np.where(next_state == END, outcomes.n_states, next_state)

    def values(self, policy: Floats) -> Floats:
        """v = (I - γP)⁻¹ r, over the states that still have something to earn."""
        moves, earning = self._under(policy)
        if self.gamma == 1 and np.isinf(steps := _steps_to(~earning, moves)).any():
            raise InputError(
                f"From state {steps.argmax()} rewards can go on for ever, so at gamma = 1 it has no finite "
                "value. Use a gamma below 1, or a task and policy whose episodes end."
            )
        rewards = (policy * self._expected(self.reward)).sum(axis=1)[earning[:-1]]
        values = np.zeros(len(earning))
        system = sparse.eye_array(len(rewards)) - self.gamma * moves[earning][:, earning]
        values[earning] = spsolve(system.tocsc(), rewards)
        return values[:-1]

    def action_values(self, policy: Floats) -> Floats:
        return self._expected(self.reward + self.gamma * np.append(self.values(policy), 0)[self.next_state])

    def optimal_action_values(self) -> Floats:
        """Policy iteration. It starts by heading for the end, so that values are finite at γ = 1 too."""
        moves, earning = self._under(np.ones(self.shape))
        steps = _steps_to(~earning, moves)
        actions = self._expected(steps[self.next_state] < steps[self.state]).argmax(axis=1)
        while True:
            taken = actions[:, None] == np.arange(self.shape[1])
            values = self.action_values(taken.astype(float))
            improves = values.max(axis=1) - values[taken] > IMPROVEMENT * np.abs(values).max()
            if not improves.any():
                return values
            actions = np.where(improves, values.argmax(axis=1), actions)

    def _expected(self, of_outcome: Any) -> Floats:
        return np.bincount(self.choice, self.chance * of_outcome).reshape(self.shape)  # type: ignore[return-value]

    def _under(self, policy: Floats) -> tuple[Any, Any]:
        """The chance of each move between states, and whether a reward can follow each state."""
        chance, size = self.chance * policy.ravel()[self.choice], self.shape[0] + 1
        moves = sparse.csr_array((chance, (self.state, self.next_state)), shape=(size, size))
        moves.eliminate_zeros()
        pays = np.bincount(self.state, (chance > 0) & (self.reward != 0), size) > 0
        return moves, np.isfinite(_steps_to(pays, moves))


def _steps_to(is_goal: Any, moves: Any) -> Floats:
    """The fewest moves from each state to any goal; infinite where none can be reached."""
    return dijkstra(moves.T, indices=np.flatnonzero(is_goal), unweighted=True, min_only=True)
