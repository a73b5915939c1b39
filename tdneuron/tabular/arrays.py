"""A job's episodes and outputs, as compiled code takes them."""

from typing import Any, NamedTuple

import numpy as np

from tdneuron.backends.jit import inlined
from tdneuron.batch import Batch
from tdneuron.checks import Floats, Integers
from tdneuron.episode import INTERVENTIONS


class Active(NamedTuple):
    """The features that are on, and their levels, lie from `start` up to `stop` in these arrays or tuples."""

    feature: Any
    level: Any
    start: int
    stop: int


class Rows(NamedTuple):
    """The arrays of a `Batch`, as Numba takes them. Interventions are empty if there are none."""

    run_start: Integers
    episode_start: Integers
    row_start: Integers
    feature: Any
    level: Floats
    reward: Floats
    action: Any
    behaviour_chance: Floats
    error_gain: Floats
    error_offset: Floats
    plasticity: Floats


class Outputs(NamedTuple):
    """Arrays to fill, shaped (run, setting, when, entry). Those not asked for are empty."""

    weights: Floats
    largest_error: Floats
    td_error: Floats
    value: Floats
    action_values: Floats
    episode_weights: Floats
    step_weights: Floats
    state: Floats  # an entry for each of the rule's variables


def rows_of(batch: Batch) -> Rows:
    arrays: dict[str, Any] = {name: batch.interventions.get(name, np.empty(0)) for name in INTERVENTIONS}
    return Rows(**arrays, **{name: getattr(batch, name) for name in Rows._fields if name not in arrays})


def outputs_of(arrays: dict[str, Floats]) -> Outputs:
    """Views of a model's outputs."""

    def view(name: str) -> Floats:
        if name not in arrays:
            return np.empty((0, 0, 0, 0))
        shape = arrays[name].shape
        return arrays[name].reshape(*shape[:2], 1 if name in ("weights", "largest_error") else shape[2], -1)

    return Outputs._make([*map(view, Outputs._fields[:-1]), view("")])


@inlined
def slots(x: Active) -> range:
    return range(np.uint64(x.start), np.uint64(x.stop))  # unsigned, to skip the test for negative indices


@inlined
def features_of(rows: Rows, row: int) -> Active:
    return Active(rows.feature, rows.level, rows.row_start[row], rows.row_start[row + 1])


@inlined
def features_between(rows: Rows, first: int, stop: int) -> Active:
    return Active(rows.feature, rows.level, rows.row_start[first], rows.row_start[stop])
