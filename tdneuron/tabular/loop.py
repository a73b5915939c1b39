"""The loop of seeing, choosing and learning, for every kind of environment.

It calls Python only to step a Gymnasium environment, or to hand over its log. Numba compiles no branch for an
argument that is None.
"""

import math
from typing import Any, NamedTuple

from tdneuron.backends.jit import call_back, inlined, kernel
from tdneuron.checks import Floats
from tdneuron.rules.selection import is_greedy, weigh
from tdneuron.tabular.arrays import Active
from tdneuron.tabular.backward import (
    UNDISTURBED,
    Learner,
    Transition,
    end_episode,
    learn,
    start_run,
    tie_scale,
)
from tdneuron.tabular.compiled_rule import DELTA, LARGEST_ERROR, STATE, V_LAST
from tdneuron.tabular.senses import Heard, Senses, listen, one_hot, sensed, swim
from tdneuron.tabular.table import Table, read_value, release, set_weights, weight
from tdneuron.tasks.outcomes import END, follow
from tdneuron.tasks.streams import POLICY, Streams, action_at, uniform
from tdneuron.tasks.worlds import FiniteWorld, Pool


class Agent(NamedTuple):
    """All the runs of one setting."""

    setting: int
    softmax: bool
    randomness: float
    lam: Floats  # for each state, or for each step with the last holding from there on
    lam_by_state: bool
    max_steps: int
    streams: Streams  # (run, stream)
    chances: Floats  # of each action, at the last choice


class Tally(NamedTuple):
    """The job's outputs, shaped (run, setting, …)."""

    steps: Floats
    returns: Floats
    terminated: Floats
    payoff: Floats
    largest_reward: Floats
    largest_error: Floats
    weights: Floats  # (…, entry): the table starts from these, and leaves its own here
    state: Floats  # (…, episode, variable of the rule)


class Log(NamedTuple):
    """Room for some rows of the job's log. It has no rows, and the first four no width, unless they are wanted."""

    feature: Any
    level: Floats
    observation: Floats
    action_values: Floats
    reward: Floats
    td_error: Floats
    value: Floats
    action: Any
    chance: Floats


def _play(
    finite: FiniteWorld | None,
    pool: Pool | None,
    heard: Heard | None,
    senses: Senses | None,
    agent: Agent,
    table: Table,
    held: Active | None,
    learner: Learner,
    tally: Tally,
    log: Log,
    take_rows: int,
) -> None:
    """Play every episode of every run, in whichever of the three worlds is given. The last two need `senses`.

    Offline, `held` lists every feature. `take_rows` is the id of a function that empties the log of so many rows.
    """
    if held is None:
        assert not table.offline  # which spares a test at each read of a weight
    row, setting = 0, agent.setting
    for run in range(len(agent.streams)):
        streams, weights, blown = agent.streams[run], tally.weights[run, setting], False
        set_weights(table, weights)
        start_run(learner)
        for episode in range(tally.steps.shape[2]):
            state = action = step = 0
            total = payoff = largest = chance = 0.0
            while True:
                last_state, last_action, last_chance = state, action, chance
                truncated = step == agent.max_steps or (blown and step > 0)
                if finite is not None:
                    version = (finite.first_choice[episode], finite.shift[run, episode])
                    state, reward = follow(finite.outcomes, step == 0, state, action, streams, *version)
                    last_x, x = one_hot(last_state), one_hot(state)
                if pool is not None:
                    state, reward = swim(pool, senses, episode, step, action, streams)
                if heard is not None:
                    state, reward, timed_out = listen(heard, senses, episode, step, action)
                    truncated |= timed_out
                if senses is not None:
                    last_x, x = sensed(senses, step + 1, last_state), sensed(senses, step, state)
                total, payoff, largest = total + reward, payoff + abs(reward), max(largest, abs(reward))

                action, chance, is_finite = 0, 1.0, True
                if state != END and not learner.acts_after_update:
                    action, chance, is_finite = _choose(table, learner, agent, x, streams, log, row)
                if step > 0:
                    lam = agent.lam[last_state if agent.lam_by_state else min(step, len(agent.lam)) - 1]
                    now = Transition(
                        last_x, last_action, last_chance, lam, step == 1, reward, x, action, UNDISTURBED
                    )
                    learn(table, learner, now)
                if state != END and learner.acts_after_update:
                    action, chance, is_finite = _choose(table, learner, agent, x, streams, log, row)
                blown |= not is_finite

                if len(log.reward):
                    _log_arrival(log, row, senses, state, x)
                    log.reward[row], log.action[row], log.chance[row] = reward, action, chance
                    log.td_error[row] = learner.registers[DELTA] if step else 0.0
                    log.value[row] = learner.registers[V_LAST] if step else 0.0
                    row += 1
                    if row == len(log.reward):
                        call_back(take_rows, row)
                        row = 0
                if state == END or truncated:
                    break
                step += 1

            end_episode(table)
            if held is not None:
                release(table, held)
            whose = (run, setting, episode)
            tally.steps[whose], tally.returns[whose], tally.terminated[whose] = step, total, state == END
            tally.payoff[whose], tally.largest_reward[whose] = payoff, largest
            for k in range(tally.state.shape[3]):
                tally.state[run, setting, episode, k] = learner.registers[STATE + k]
            if blown:  # nothing more can be learned
                break
        tally.largest_error[run, setting] = learner.registers[LARGEST_ERROR]
        for i in range(len(weights)):
            weights[i] = weight(table, i)
    if row:
        call_back(take_rows, row)


play = kernel(_play)
# To let go of the GIL at every step of an environment would be to wait each time for any other busy thread.
play_with_gil = kernel(_play, nogil=False)


@inlined
def _choose(
    table: Table, learner: Learner, agent: Agent, x: Active, streams: Streams, log: Log, row: int
) -> tuple[int, float, bool]:
    """An action, the chance that it had, and whether the actions' values are all finite."""
    for action in range(log.action_values.shape[1]):
        log.action_values[row, action] = read_value(table, x, action)
    chances, draw = agent.chances, uniform(streams, POLICY)
    best = second = -math.inf
    leader, largest, is_finite = 0, 0.0, True
    for action in range(len(chances)):
        value = chances[action] = read_value(table, x, action)
        leader = action if value > best else leader
        best, second, largest = max(best, value), max(second, min(best, value)), max(largest, abs(value))
        is_finite &= math.isfinite(value)
    # Most ε-greedy draws fall on a lone leader. Weighing every action to find that out takes half the step.
    if is_finite and not agent.softmax and not is_greedy(second, best, largest + tie_scale(learner)):
        floor = agent.randomness / len(chances)
        chance = floor + (1 - agent.randomness)
        if 0 <= draw - leader * floor < chance:
            return leader, chance, True
    weigh(agent.softmax, agent.randomness, chances, tie_scale(learner))
    action = action_at(chances, draw)
    return action, chances[action], is_finite


@inlined
def _log_arrival(log: Log, row: int, senses: Senses | None, state: int, x: Active) -> None:
    for slot in range(log.feature.shape[1]):
        n = x.start + slot
        log.feature[row, slot], log.level[row, slot] = (
            (0, 0.0) if state == END else (x.feature[n], x.level[n])
        )
    for axis in range(log.observation.shape[1]):
        log.observation[row, axis] = state if senses is None else senses.observation[axis]
