"""The backward views: TD(λ), Sarsa(λ), Watkins's Q(λ) and their true online forms, one step at a time.

Prediction is control with a single action. `k` counts the lanes of the table.
"""

from typing import Any, NamedTuple

import numpy as np

from tdneuron.checks import Floats
from tdneuron.greedy import TIE
from tdneuron.jit import inlined
from tdneuron.rules import AsymmetricTD, BackwardView
from tdneuron.tabular.table import (
    Active,
    Table,
    clear_traces_of,
    decay_traces,
    lanes,
    move_along_features,
    move_along_traces,
    raise_traces,
    read_overlap,
    read_value,
)


class Learner(NamedTuple):
    """A rule's settings, and room for what each step works out. Arrays have one number a lane."""

    alpha: Floats
    gamma: float
    replacing: bool
    dutch: bool
    clear_other_actions: bool
    true_online: bool
    off_policy: bool
    asymmetric: bool
    negative_rate: Floats
    lowest_error: float
    highest_error: float
    value: Floats
    next_value: Floats
    expected: Floats  # the present state's value, as it was on arrival
    delta: Floats
    rise: Floats
    change: Floats


def new_learner(rule: BackwardView, settings: dict[str, Any]) -> Learner:
    """One lane for each of `settings`, which must share γ. Off-policy rules take a single lane."""
    alpha = np.array(settings["alpha"], float)
    low, high = rule.error_range if isinstance(rule, AsymmetricTD) else (-np.inf, np.inf)
    return Learner(
        alpha,
        float(settings["gamma"][0]),
        rule.trace == "replacing",
        rule.trace == "dutch",
        rule.clear_other_actions,
        rule.true_online,
        rule.off_policy,
        isinstance(rule, AsymmetricTD),
        np.array(settings.get("negative_rate", np.ones_like(alpha)), float),
        low,
        high,
        *np.ones((6, len(alpha))),
    )


@inlined
def evaluate(
    table: Table, learner: Learner, x: Active, action: int, reward: float, next_x: Active, next_action: int
) -> bool:
    """δ = R + γ Q(S′, A′) - Q(S, A), or with max Q(S′, ·) off policy. Returns whether traces may go on."""
    value, next_value, on_course = learner.value, learner.next_value, True
    read_value(table, x, action, value)
    if learner.off_policy:
        best, largest, taken = -np.inf, 0.0, 0.0
        for other in range(table.n_actions):
            read_value(table, next_x, other, next_value)
            best, largest = max(best, next_value[0]), max(largest, abs(next_value[0]))
            if other == next_action:
                taken = next_value[0]
        next_value[0], on_course = best, best - taken <= TIE * (1 + largest)
    else:
        read_value(table, next_x, next_action, next_value)
    for k in lanes(table):
        learner.delta[k] = reward + learner.gamma * next_value[k] - value[k]
    return on_course


@inlined
def learn(table: Table, learner: Learner, x: Active, action: int, lam: float, plasticity: float) -> None:
    """z = γλ z + x, by the kind of trace; then w += α δ z."""
    alpha, delta, rise, change = learner.alpha, learner.delta, learner.rise, learner.change
    decay_traces(table, learner.gamma * lam)
    if learner.replacing:
        for other in range(table.n_actions):
            if other == action or learner.clear_other_actions:
                clear_traces_of(table, x, other)
    if learner.dutch:
        read_overlap(table, x, action, rise)
        for k in lanes(table):
            rise[k] = 1 - alpha[k] * rise[k]
    raise_traces(table, x, action, rise)

    for k in lanes(table):
        change[k] = plasticity * alpha[k] * delta[k]
    if learner.asymmetric:
        for k in lanes(table):
            delta[k] = min(max(delta[k], learner.lowest_error), learner.highest_error)
            change[k] = plasticity * alpha[k] * delta[k] * (learner.negative_rate[k] if delta[k] < 0 else 1)
    move_along_traces(table, change)

    if learner.true_online:  # w += α (V - V_old) (z - x); in an episode's first step, z = x
        for k in lanes(table):
            change[k] = alpha[k] * (learner.value[k] - learner.expected[k])
            learner.expected[k] = learner.next_value[k]
        move_along_traces(table, change)
        for k in lanes(table):
            change[k] = -change[k]
        move_along_features(table, x, action, change)


@inlined
def forget(table: Table, learner: Learner) -> None:
    """Clear the traces, as an episode ends."""
    decay_traces(table, 0.0)
    for k in lanes(table):
        learner.expected[k] = 0.0
