"""The slow baseline: a smooth curve through what the responses leave, which also spans the held-out blocks.

It is Whittaker's smoother on each stretch's mean. Its stiffness comes from cross-validation within the training folds.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, sparse

from tdneuron.checks import Floats
from tdneuron.lab.fitting.observed import Observed

# The order of the differences that are penalised, and the number of stretches over which the curve then bends.
STIFFNESSES = [
    (order, bend) for order in (1, 2, 3) for bend in (1, 2, 4, 8, 16, 50, 200) if bend**order < 1e5
]


class Baseline:
    """It sees only the rows in `training`, and takes its stiffness from the first residual that it is given."""

    def __init__(self, observed: Observed, training: Any, residual: Floats) -> None:
        self.days, self.training = [], training
        for rows in observed.days:
            # A knot for each stretch's length of time, gaps included, and one beyond either end.
            steps = observed.steps[rows] - observed.steps[rows.start]
            width = np.quantile(np.bincount(observed.stretch[rows] - observed.stretch[rows.start]), 0.9)
            self.days.append((rows, steps / max(width, steps[-1] / len(steps)) + 0.5))
        folds = observed.fold
        inner = [(training & (folds != k), training & (folds == k)) for k in np.unique(folds[training])]
        sums = [[self._sums(residual, chosen) for chosen in each] for each in inner]

        def error(stiffness: tuple[int, int]) -> float:
            total = 0.0
            for seen, unseen in sums:
                for known, (count, summed) in zip(seen, unseen, strict=True):
                    curve = _smooth(known, *stiffness)
                    total += count @ curve**2 - 2 * summed @ curve
            return total

        self.stiffness = min(STIFFNESSES, key=error)

    def __call__(self, residual: Floats) -> Floats:
        curves = (_smooth(each, *self.stiffness) for each in self._sums(residual, self.training))
        return np.concatenate(
            [
                np.interp(at, np.arange(len(curve)), curve)
                for (_, at), curve in zip(self.days, curves, strict=True)
            ]
        )

    def _sums(self, residual: Floats, chosen: Any) -> list[Floats]:
        """For each day, the share of a stretch that lies at each knot, and the residual's sum in the same units."""
        sums = []
        for rows, at in self.days:
            knot = (at + 0.5).astype(int)
            both = [np.bincount(knot, chosen[rows] * each, knot[-1] + 2) for each in (1, residual[rows])]
            sums.append(np.array(both) / np.bincount(knot).max())
        return sums


def _smooth(sums: Floats, order: int, bend: int) -> Floats:
    count, summed = sums
    mean = summed.sum() / count.sum()
    bands = float(bend) ** (2 * order) * _roughness(len(count), order)
    bands[0] += count + 1e-6
    return mean + linalg.solveh_banded(bands, summed - mean * count, lower=True, check_finite=False)


@cache
def _roughness(n_knots: int, order: int) -> Floats:
    weights = np.diff(np.eye(order + 1), order).ravel()
    differences = sparse.diags_array(weights, offsets=range(order + 1), shape=(n_knots - order, n_knots))
    squares = differences.T @ differences
    return np.array([np.pad(squares.diagonal(k), (0, k)) for k in range(order + 1)])
