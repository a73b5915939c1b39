"""The step of every trace rule, as the textbook writes it. Prediction is control with a single action."""

from typing import NamedTuple

import numpy as np

from tdneuron.backends.jit import inlined
from tdneuron.checks import Floats
from tdneuron.rules.selection import is_greedy, weigh
from tdneuron.tabular.arrays import Active
from tdneuron.tabular.compiled_rule import (
    ALPHA,
    CORRECTION,
    GREEDY,
    KEEP,
    LARGEST_ERROR,
    RISE,
    TARGET_CHANCE,
    V_BEST,
    V_EXPECTED,
    apply_rule,
)
from tdneuron.tabular.lanes import get, lane, put
from tdneuron.tabular.table import (
    Number,
    Table,
    clear_traces_of,
    decay_traces,
    move_along_features,
    move_along_traces,
    raise_traces,
    read_overlap,
    read_value,
)

UNDISTURBED = (1.0, 0.0, 1.0)  # an intervention's error_gain, error_offset and plasticity
ACCUMULATING, REPLACING, DUTCH, CLEARING = range(4)  # as in TRACES


class Survey(NamedTuple):
    """For weighing all of a state's actions. A target policy with an empty `target` is ε-greedy or softmax."""

    has_target: bool
    target: Floats  # the chance of each (state, action)
    softmax: bool
    randomness: float
    values: Floats
    chances: Floats
    verdicts: Floats  # on the action last chosen: whether it was greedy, and its chance under the target


class Actor(NamedTuple):
    """Its preferences are all the table's value units but the last, which is the critic.

    A table moves all its weights by one step, δ. So the traces of the actor and the critic each carry their own α.
    """

    alpha: float
    chances: Floats  # π in the state being left, which must be here before each step


class Learner(NamedTuple):
    """A rule at one setting, or at one for each lane."""

    n_lanes: int
    rule: int  # the address of its compiled formulas
    registers: Floats
    first_registers: Floats
    gamma: Number
    trace: int
    corrects: bool
    acts_after_update: bool
    survey: Survey | None
    actor: Actor | None
    tie_share: float


class Transition(NamedTuple):
    x: Active
    action: int
    behaviour_chance: float
    lam: Number
    is_first: bool
    reward: float
    next_x: Active
    next_action: int
    intervention: tuple[float, float, float]


@inlined
def learn(table: Table, learner: Learner, now: Transition) -> None:
    """Learn from one transition. Its δ and values stay in the learner's registers."""
    registers, x, action, next_action = learner.registers, now.x, now.action, now.next_action
    if learner.actor is not None:
        action = next_action = table.n_actions - 1

    _survey(table, learner, learner.survey, now)
    shared = (now.reward, 1.0 * now.is_first, lane(now.lam, 0), now.behaviour_chance) + now.intervention  # noqa: RUF005
    value, next_value = read_value(table, x, action), read_value(table, now.next_x, next_action)
    step = apply_rule(learner.rule, registers, value, next_value, shared)  # rate δ

    # z ← keep γ λ z + rise x
    decay_traces(table, lane(get(registers, KEEP), 0) * (learner.gamma * now.lam))
    rise = get(registers, RISE)
    if learner.actor is not None:
        _raise_actor_traces(table, learner.actor, x, now.action, rise)
        rise *= get(registers, ALPHA)
    elif learner.trace == DUTCH:
        rise *= 1.0 - get(registers, ALPHA) * read_overlap(table, x, action)
    elif learner.trace != ACCUMULATING:
        first, stop = (0, table.n_actions) if learner.trace == CLEARING else (action, action + 1)
        clear_traces_of(table, x, first, stop)
    raise_traces(table, x, action, rise)

    # w ← w + rate δ z + correction (z - x)
    move_along_traces(table, step)
    if learner.corrects:
        move_along_traces(table, get(registers, CORRECTION))
        move_along_features(table, x, action, 0.0 - get(registers, CORRECTION))


@inlined
def weigh_preferences(table: Table, actor: Actor | None, x: Active) -> None:
    """π = softmax(θ·x)"""
    if actor is not None:
        for action in range(len(actor.chances)):
            actor.chances[action] = read_value(table, x, action)
        weigh(True, 1.0, actor.chances, 0.0)


@inlined
def _raise_actor_traces(table: Table, actor: Actor | None, x: Active, taken: int, rise: Number) -> None:
    """y_a += rise (1[a taken] - π_a) x"""
    if actor is not None:
        for action in range(len(actor.chances)):
            raise_traces(table, x, action, actor.alpha * rise * ((action == taken) - actor.chances[action]))


@inlined
def _survey(table: Table, learner: Learner, survey: Survey | None, now: Transition) -> None:
    """Weigh the next state's actions, and bring up the verdicts on this action from when it was chosen."""
    if survey is None:  # Numba then compiles none of this
        return
    has_target, target, softmax, randomness, values, chances, verdicts = survey
    registers, n = learner.registers, table.n_actions
    for ahead in range(0 if now.is_first else 1, 2):
        x, chosen = (now.next_x, now.next_action) if ahead else (now.x, now.action)
        put(registers, GREEDY, verdicts[0])
        put(registers, TARGET_CHANCE, verdicts[1])
        best, largest, expected = -np.inf, 0.0, 0.0
        for action in range(n):
            values[action] = chances[action] = lane(read_value(table, x, action), 0)
            best, largest = max(best, values[action]), max(largest, abs(values[action]))
        if has_target and len(target) == 0:
            weigh(softmax, randomness, chances, tie_scale(learner))
        for action in range(n):
            if len(target) and x.stop > x.start:
                chances[action] = target[x.feature[x.start], action]
            expected += chances[action] * values[action]
        verdicts[0] = is_greedy(values[chosen], best, largest + tie_scale(learner))
        verdicts[1] = chances[chosen]
        put(registers, V_BEST, best)
        put(registers, V_EXPECTED, expected)


@inlined
def tie_scale(learner: Learner) -> float:
    return learner.tie_share * lane(get(learner.registers, LARGEST_ERROR), 0)


@inlined
def start_run(learner: Learner) -> None:
    for register in range(len(learner.registers)):
        put(learner.registers, register, get(learner.first_registers, register))


@inlined
def end_episode(table: Table) -> None:
    decay_traces(table, 0.0)
