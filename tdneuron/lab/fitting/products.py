"""Sums of products of the sparse predictors under a gain. SciPy would copy them first."""

from typing import Any

import numpy as np

from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.lab.fitting.predictors import Predictors
from tdneuron.tabular.lanes import WIDTH, get, put, zeros


def with_themselves(predictors: Predictors, gain: Floats) -> Floats:
    upper = np.zeros((predictors.matrix.shape[1],) * 2)
    _add_squares(*_arrays(predictors), gain, upper)
    return upper + np.triu(upper, 1).T


def with_columns(predictors: Predictors, gain: Floats, columns: Floats, group: Integers) -> Floats:
    """Shaped (group, predictor, column). `group` numbers the rows in rising order."""
    shape, n_vectors = (group[-1] + 1, predictors.matrix.shape[1]), -(-columns.shape[1] // WIDTH)
    sums, row = zeros(shape[0] * shape[1] * n_vectors, wide=True), zeros(n_vectors, wide=True)
    _add_products(
        *_arrays(predictors), gain, np.ascontiguousarray(columns), group * shape[1], row, row.ravel(), sums
    )
    return sums.reshape(*shape, -1)[..., : columns.shape[1]]


def _arrays(predictors: Predictors) -> tuple[Any, ...]:
    matrix = predictors.matrix
    starts, columns = (
        each.astype(np.int64, copy=False).view(np.uint64) for each in (matrix.indptr, matrix.indices)
    )
    return starts, columns, matrix.data, np.uint64(predictors.n_gained)


@kernel
def _add_squares(starts: Any, column: Any, level: Floats, n_gained: int, gain: Floats, sums: Floats) -> None:
    for row in range(len(gain)):
        stop = starts[row + 1]
        for a in range(starts[row], stop):
            left, line = level[a] * (gain[row] if column[a] < n_gained else 1.0), sums[column[a]]
            gained = left * gain[row]
            for b in range(a, stop):
                line[column[b]] += level[b] * (gained if column[b] < n_gained else left)


@kernel
def _add_products(
    starts: Any,
    column: Any,
    level: Floats,
    n_gained: int,
    gain: Floats,
    right: Floats,
    first_line: Integers,
    vectors: Floats,
    numbers: Floats,
    sums: Floats,
) -> None:
    """Each row of `right` is copied into `numbers`, which is the same memory as `vectors`, and used WIDTH at a time."""
    for row in range(len(gain)):
        if starts[row] == starts[row + 1]:
            continue
        for k in range(right.shape[1]):
            numbers[k] = right[row, k]
        for k in range(len(vectors)):
            values = get(vectors, k)
            for a in range(starts[row], starts[row + 1]):
                line = (first_line[row] + np.int64(column[a])) * len(vectors) + k
                put(
                    sums,
                    line,
                    get(sums, line) + values * (level[a] * (gain[row] if column[a] < n_gained else 1.0)),
                )
