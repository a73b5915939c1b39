"""What every finite task can do: produce episodes under a policy, and give true values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdneuron import checks
from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.rules.policies import chance_table
from tdneuron.tasks.bellman import Bellman
from tdneuron.tasks.features import STATES, Encoder
from tdneuron.tasks.outcomes import END, Outcomes, follow
from tdneuron.tasks.streams import Streams, draw_action, new_streams
from tdneuron.tasks.true_values import with_vacant
from tdneuron.tasks.worlds import MAX_STEPS, FiniteWorld, Task


def sample_of(
    task: Task,
    n_episodes: int,
    seed: int | None = None,
    runs: int | None = None,
    *,
    policy: Any = None,
    max_steps: int = MAX_STEPS,
) -> Any:
    """A list of episodes played under `policy` or, given `runs`, that many independent lists.

    `policy` is the action for each state, or a (state, action) array of probabilities. By default, all actions are
    equally likely. An episode is cut short after `max_steps`.
    """
    n_episodes = checks.whole_number("n_episodes", n_episodes, low=1)
    n_runs = 1 if runs is None else checks.whole_number("runs", runs, low=1)
    max_steps = checks.whole_number("max_steps", max_steps, low=1)
    chances, remedy = _chances(task, policy), "Use fewer episodes or runs, or lower max_steps."
    checks.fits_in_memory("Sampling", 24 * max_steps + 600 * n_episodes * n_runs, remedy)
    states, actions = np.empty((2, max_steps + 1), np.int64)
    rewards, unchecked = np.empty(max_steps + 1), 0
    streams = new_streams(checks.settled(seed), n_runs)
    world = task.world(n_episodes, streams)
    if not isinstance(world, FiniteWorld):
        raise InputError('A water maze has no sample. Use played(act(…, record="episodes")).')

    def episode(run: int, number: int) -> Episode:
        nonlocal unchecked
        version = world.first_choice[number], world.shift[run, number]
        steps = _walk(world.outcomes, *version, chances, streams[run], states, actions, rewards)
        if (unchecked := unchecked + steps) > 10**7:
            checks.fits_in_memory("Sampling further", 48 * unchecked, remedy)
            unchecked = 0
        terminated = bool(states[steps] == END)
        visited, taken = states[: steps + (not terminated)], actions[: steps + (not terminated)]
        return Episode(
            states=visited,
            actions=taken,
            behaviour_chances=chances[visited, taken],
            rewards=rewards[1 : steps + 1],
            terminated=terminated,
            n_states=world.outcomes.n_states,
            n_actions=world.outcomes.n_actions,
        )

    sampled = [[episode(run, number) for number in range(n_episodes)] for run in range(n_runs)]
    return sampled[0] if runs is None else sampled


class FiniteTask(Task):
    """A `policy` is the action for each state, or a (state, action) array of chances. None is uniform."""

    outcomes: Outcomes

    @property
    def n_states(self) -> int:
        return self.outcomes.n_states

    @property
    def n_actions(self) -> int:
        return self.outcomes.n_actions

    @property
    def encoder(self) -> Encoder:
        return Encoder(STATES, self.n_states, 1)

    @property
    def typical_steps(self) -> int:
        return self.n_states

    def world(self, n_episodes: int, streams: Streams) -> FiniteWorld:
        outcomes, shift = self.scheduled(n_episodes, streams)
        every_shift = np.zeros((len(streams), n_episodes), np.int64) + shift
        return FiniteWorld(outcomes, np.zeros(n_episodes, np.int64), every_shift)

    def scheduled(self, n_episodes: int, streams: Streams) -> tuple[Outcomes, Integers]:
        """The `outcomes` of its world, and an array that broadcasts to the `shift`."""
        return self.outcomes, np.zeros(1, np.int64)

    @property
    def vacant(self) -> NDArray[np.bool_]:
        """The walls and terminal states: nothing leads to them, and nothing follows."""
        outcomes = self.outcomes
        eventful = (outcomes.next_state != END) | (outcomes.reward != 0)
        vacant = ~np.logical_or.reduceat(eventful, outcomes.first[: -1 : self.n_actions])[:-1]
        vacant[outcomes.next_state[outcomes.next_state != END]] = False
        return vacant

    sample = sample_of

    def true_values(self, gamma: float = 1.0, policy: Any = None) -> Floats:
        """The exact value of each state under `policy`, which is as for `sample`."""
        return with_vacant(self._bellman(gamma).values(_chances(self, policy)), self.vacant)

    def true_action_values(self, gamma: float = 1.0, policy: Any = None) -> Floats:
        """The value of each (state, action), with `policy` followed from then on."""
        return with_vacant(self._bellman(gamma).action_values(_chances(self, policy)), self.vacant)

    def optimal_action_values(self, gamma: float = 1.0) -> Floats:
        """The value of each (state, action) under the best policy; at γ = 1, the best whose episodes end."""
        return with_vacant(self._bellman(gamma).optimal_action_values(), self.vacant)

    def _bellman(self, gamma: float) -> Bellman:
        return Bellman(self.outcomes, checks.number("gamma", gamma, 0, 1))


def _chances(task: Task, policy: Any) -> Floats:
    shape = (task.encoder.n_features, task.n_actions)
    if policy is None:
        return np.full(shape, 1 / task.n_actions)
    if hasattr(policy, "probabilities"):
        raise InputError(f"{policy!r} needs values to choose by. Pass policy.probabilities(action_values).")
    return chance_table("policy", policy, *shape)


@kernel
def _walk(
    outcomes: Outcomes,
    first_choice: int,
    shift: int,
    chances: Floats,
    streams: Streams,
    states: Integers,
    actions: Integers,
    rewards: Floats,
) -> int:
    """Fill in one episode, with each reward beside the state that it led to. Returns the number of steps."""
    state = action = 0
    for step in range(len(states)):
        state, rewards[step] = follow(outcomes, step == 0, state, action, streams, first_choice, shift)
        states[step] = state
        if state == END:
            break
        action = actions[step] = draw_action(chances[state], streams)
    return step
