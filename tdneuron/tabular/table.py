"""Weights and eligibility traces, stored so that a step costs only as much as its active features.

Decaying every trace, and moving every weight along its trace, are each one operation on a shared number:

    z = trace * scale            w = base + trace * credit

(Wiering and Schmidhuber, 1998). `_settle` writes the shared numbers into the entries whose traces are alive.

A wide table has several lanes: learners that see the same features and decay, and differ in other numbers.
With `own_decay`, they may differ in their decay too, at some cost.
"""

from typing import Any, NamedTuple

import numpy as np

from tdneuron.backends.jit import inlined
from tdneuron.checks import Floats, Integers
from tdneuron.tabular.arrays import Active, slots
from tdneuron.tabular.lanes import get, largest, like, put, smallest, zeros

SETTLE_BELOW = 2.0**-10  # rounding error grows as 1/scale
NEGLIGIBLE = 2.0**-56  # a trace this far below its last rise no longer changes a weight

Number = Any  # a float, or one for each lane


class Table(NamedTuple):
    base: Floats  # for each entry, a pair of a feature and an action, as are `trace` and `held`
    trace: Floats
    held: Floats  # offline, the weights as the episode began
    credit: Floats  # one number
    scale: Floats  # one number
    alive: Integers  # the entries with a trace
    n_alive: Integers  # one number
    fade: Floats  # how far each entry's trace has decayed since it last rose; 0 if it is not alive
    n_actions: int
    offline: bool


def new_table(
    n_features: int, n_actions: int, offline: bool = False, wide: bool = False, own_decay: bool = False
) -> Table:
    entries = n_features * n_actions
    return Table(
        base=zeros(entries, wide),
        trace=zeros(entries, wide),
        held=zeros(entries if offline else 0, wide),
        credit=zeros(1, wide),
        scale=zeros(1, own_decay) + 1,
        alive=np.zeros(entries, np.int64),
        n_alive=np.zeros(1, np.int64),
        fade=zeros(entries, own_decay),
        n_actions=n_actions,
        offline=offline,
    )


@inlined
def entry(table: Table, feature: int, action: int) -> Any:
    return np.uint64(feature * table.n_actions + action)  # unsigned, to skip the test for negative indices


@inlined
def set_weights(table: Table, weights: Floats) -> None:
    """One for each entry. No trace may be alive."""
    for i in range(len(weights)):
        put(table.base, i, get(weights, i))
        put(table.trace, i, 0.0)  # a learner that diverged leaves NaN
        if table.offline:
            put(table.held, i, get(weights, i))


@inlined
def weight(table: Table, i: int) -> Number:
    if table.offline:
        return get(table.held, i)
    return get(table.base, i) + get(table.trace, i) * get(table.credit, 0)


@inlined
def _is_state(x: Active) -> bool:
    """If so, setting up a loop over its features would cost more than the loop's one turn."""
    return x.stop - x.start == 1 and x.level[np.uint64(x.start)] == 1


@inlined
def read_value(table: Table, x: Active, action: int) -> Number:
    """w·x"""
    if _is_state(x):
        return weight(table, entry(table, x.feature[np.uint64(x.start)], action))
    value = like(table.base, 0.0)
    for n in slots(x):
        value += x.level[n] * weight(table, entry(table, x.feature[n], action))
    return value


@inlined
def read_overlap(table: Table, x: Active, action: int) -> Number:
    """z·x"""
    overlap = like(table.base, 0.0)
    for n in slots(x):
        overlap += x.level[n] * get(table.trace, entry(table, x.feature[n], action))
    return overlap * get(table.scale, 0)


@inlined
def raise_traces(table: Table, x: Active, action: int, rise: Number) -> None:
    """z += rise x"""
    magnify, credit = 1.0 / get(table.scale, 0), get(table.credit, 0)
    if _is_state(x):
        _raise_trace(
            table, entry(table, x.feature[np.uint64(x.start)], action), rise * magnify, magnify, credit
        )
        return
    for n in slots(x):
        _raise_trace(
            table, entry(table, x.feature[n], action), rise * (x.level[n] * magnify), magnify, credit
        )


@inlined
def _raise_trace(table: Table, i: int, jump: Number, magnify: Number, credit: Number) -> None:
    if largest(get(table.fade, i)) == 0:
        table.alive[np.uint64(table.n_alive[0])] = i
        table.n_alive[0] += 1
    put(table.fade, i, magnify)
    put(table.trace, i, get(table.trace, i) + jump)
    put(table.base, i, get(table.base, i) - jump * credit)


@inlined
def _scale_trace(table: Table, i: int, factor: Number) -> None:
    put(table.base, i, get(table.base, i) + get(table.trace, i) * get(table.credit, 0))
    put(table.trace, i, get(table.trace, i) * factor)


@inlined
def clear_traces_of(table: Table, x: Active, first_action: int, stop_action: int) -> None:
    """z = 0 for the features that are on"""
    for n in slots(x):
        if x.level[n] != 0:
            for action in range(first_action, stop_action):
                _scale_trace(table, entry(table, x.feature[n], action), 0.0)


@inlined
def decay_traces(table: Table, factor: Number) -> None:
    """z *= factor"""
    put(table.scale, 0, get(table.scale, 0) * factor)
    if smallest(get(table.scale, 0)) < SETTLE_BELOW:
        _settle(table)


@inlined
def _settle(table: Table) -> None:
    scale, n_alive = get(table.scale, 0), 0
    for n in range(table.n_alive[0]):
        i = np.uint64(table.alive[n])
        lives = largest(get(table.fade, i) * scale) >= NEGLIGIBLE
        put(table.fade, i, get(table.fade, i) * (scale * lives))
        table.alive[np.uint64(n_alive)] = i
        n_alive += lives
        _scale_trace(table, i, scale * lives)
    table.n_alive[0] = n_alive
    put(table.scale, 0, 1.0)
    put(table.credit, 0, 0.0)


@inlined
def move_along_traces(table: Table, amount: Number) -> None:
    """w += amount z"""
    put(table.credit, 0, get(table.credit, 0) + amount * get(table.scale, 0))


@inlined
def move_along_features(table: Table, x: Active, action: int, amount: Number) -> None:
    """w += amount x"""
    for n in slots(x):
        i = entry(table, x.feature[n], action)
        put(table.base, i, get(table.base, i) + amount * x.level[n])


@inlined
def release(table: Table, x: Active) -> None:
    """Offline, apply the changes that these features' weights have gathered. No trace may be alive."""
    for n in slots(x):
        for action in range(table.n_actions):
            i = entry(table, x.feature[n], action)
            put(table.held, i, get(table.base, i))
