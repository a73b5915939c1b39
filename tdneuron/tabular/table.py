"""Weights and eligibility traces, stored so that a step costs only as much as its active features.

Decaying every trace, and moving every weight along its trace, are each one operation on a shared number:

    z = trace * scale            w = base + trace * credit

(Wiering and Schmidhuber, 1998). `settle` writes the shared numbers into the entries whose traces are alive.

A table holds several *lanes*: learners that see the same features and decay, and differ in α.
Arguments named `x` are a pair of arrays: the features that are on, and their levels.
"""

from typing import Any, NamedTuple

import numpy as np

from tdneuron.checks import Floats, Integers
from tdneuron.jit import inlined

SETTLE_BELOW = 2.0**-6  # rounding error grows as 1/scale
NEGLIGIBLE = 2.0**-56  # a trace this far below its last rise no longer changes a weight

Active = tuple[Any, Floats]


class Table(NamedTuple):
    base: Floats  # (feature × action, lane), as are `trace` and `held`
    trace: Floats
    held: Floats  # offline, the weights as the episode began
    credit: Floats
    scale: Floats  # one number
    alive: Integers  # the entries with a trace
    n_alive: Integers  # one number
    fade: Floats  # how far each entry's trace has decayed since it last rose; 0 if it is not alive
    n_actions: int
    offline: bool
    n_lanes: int | None  # None for a single lane, which compiles to loops over features alone


def new_table(n_features: int, n_actions: int, n_lanes: int, offline: bool) -> Table:
    entries = n_features * n_actions
    return Table(
        base=np.zeros((entries, n_lanes)),
        trace=np.zeros((entries, n_lanes)),
        held=np.zeros((entries if offline else 0, n_lanes)),
        credit=np.zeros(n_lanes),
        scale=np.ones(1),
        alive=np.zeros(entries, np.int64),
        n_alive=np.zeros(1, np.int64),
        fade=np.zeros(entries),
        n_actions=n_actions,
        offline=offline,
        n_lanes=n_lanes if n_lanes > 1 else None,
    )


@inlined
def _count(n_lanes: int | None) -> int:
    if n_lanes is None:
        return 1
    return n_lanes


@inlined
def lanes(table: Table) -> range:
    return range(_count(table.n_lanes))


@inlined
def entry(table: Table, feature: int, action: int) -> Any:
    return np.uint64(feature * table.n_actions + action)  # unsigned, to skip the test for negative indices


@inlined
def set_weights(table: Table, weights: Floats) -> None:
    """Give every lane these weights, one for each entry. No trace may be alive."""
    for i in range(len(weights)):
        for k in lanes(table):
            table.base[i, k] = weights[i]
            if table.offline:
                table.held[i, k] = weights[i]


@inlined
def weight(table: Table, i: int, k: int) -> float:
    if table.offline:
        return table.held[i, k]
    return table.base[i, k] + table.trace[i, k] * table.credit[k]


@inlined
def read_value(table: Table, x: Active, action: int, value: Floats) -> None:
    """value = w·x"""
    features, levels = x
    for k in lanes(table):
        value[k] = 0.0
    for n in range(len(features)):
        i, level = entry(table, features[n], action), levels[n]
        for k in lanes(table):
            value[k] += level * weight(table, i, k)


@inlined
def read_overlap(table: Table, x: Active, action: int, overlap: Floats) -> None:
    """overlap = z·x"""
    features, levels = x
    for k in lanes(table):
        overlap[k] = 0.0
    for n in range(len(features)):
        i, level = entry(table, features[n], action), levels[n] * table.scale[0]
        for k in lanes(table):
            overlap[k] += level * table.trace[i, k]


@inlined
def raise_traces(table: Table, x: Active, action: int, rise: Floats) -> None:
    """z += rise x"""
    features, levels = x
    magnify = 1 / table.scale[0]
    for n in range(len(features)):
        i, level = entry(table, features[n], action), levels[n] * magnify
        if table.fade[i] == 0:
            table.alive[table.n_alive[0]] = i
            table.n_alive[0] += 1
        table.fade[i] = magnify
        for k in lanes(table):
            jump = rise[k] * level
            table.trace[i, k] += jump
            table.base[i, k] -= jump * table.credit[k]


@inlined
def clear_traces_of(table: Table, x: Active, action: int) -> None:
    """z = 0 for the features that are on"""
    features, levels = x
    for n in range(len(features)):
        i = entry(table, features[n], action)
        if levels[n] != 0:
            for k in lanes(table):
                table.base[i, k] += table.trace[i, k] * table.credit[k]
                table.trace[i, k] = 0.0


@inlined
def decay_traces(table: Table, factor: float) -> None:
    """z *= factor"""
    table.scale[0] *= factor
    if table.scale[0] < SETTLE_BELOW:
        _settle(table)


@inlined
def _settle(table: Table) -> None:
    scale, n_alive = table.scale[0], 0
    for n in range(table.n_alive[0]):
        i = np.uint64(table.alive[n])
        table.fade[i] *= scale
        keep = scale
        if table.fade[i] < NEGLIGIBLE:
            table.fade[i] = keep = 0.0
        else:
            table.alive[n_alive] = i
            n_alive += 1
        for k in lanes(table):
            table.base[i, k] += table.trace[i, k] * table.credit[k]
            table.trace[i, k] *= keep
    table.n_alive[0], table.scale[0] = n_alive, 1.0
    for k in lanes(table):
        table.credit[k] = 0.0


@inlined
def move_along_traces(table: Table, amount: Floats) -> None:
    """w += amount z"""
    scale = table.scale[0]
    for k in lanes(table):
        table.credit[k] += amount[k] * scale


@inlined
def move_along_features(table: Table, x: Active, action: int, amount: Floats) -> None:
    """w += amount x"""
    features, levels = x
    for n in range(len(features)):
        i, level = entry(table, features[n], action), levels[n]
        for k in lanes(table):
            table.base[i, k] += amount[k] * level


@inlined
def release(table: Table, features: Any) -> None:
    """Offline, apply the changes that these features' weights have gathered. No trace may be alive."""
    for feature in features:
        for action in range(table.n_actions):
            i = entry(table, feature, action)
            for k in lanes(table):
                table.held[i, k] = table.base[i, k]
