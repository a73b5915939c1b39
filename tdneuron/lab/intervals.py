"""How well a recording determines each fitted parameter."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from tdneuron.checks import Floats
from tdneuron.lab import units
from tdneuron.lab.regression import N_FOLDS, Observed
from tdneuron.lab.search import HIGHEST, LOWEST, settings_at

# The widest interval that still determines a parameter: a factor of 10 in the first three.
WIDEST = np.array([*[np.log(10)] * 3, 1.0])
STRETCHES_IN_A_BLOCK = 4  # noise is taken to be independent between these stretches, but not within one


class Estimate(NamedTuple):
    """A fitted value, and its 95% interval."""

    value: float
    low: float
    high: float
    determined: bool


def estimates(
    best: Any, of_folds: Floats, observed: Observed, step: float, learning_helps: bool
) -> dict[str, Estimate]:
    """`best` is the fit to everything, and `of_folds` holds the points fitted with each fold left out.

    Each interval is the widest of three: from the curvature, the same allowing for correlated noise, and the
    jackknife, which also sees a fit that jumps between distant optima.
    """
    information = best.jac.T @ best.jac
    inverse = np.linalg.inv(information + (1e-12 * information.max() + 1e-30) * np.eye(len(information)))
    scores = best.jac * best.fun[:, None]
    by_stretch = np.add.reduceat(scores, _stretches(observed))
    variances = [inverse * np.mean(best.fun**2), inverse @ by_stretch.T @ by_stretch @ inverse]
    errors = np.sqrt(np.abs([variance.diagonal() for variance in variances])).max(axis=0)
    jackknife = np.sqrt((N_FOLDS - 1) * of_folds.var(axis=0))
    reach = np.maximum(stats.t.ppf(0.975, len(by_stretch) - 1) * errors, stats.norm.ppf(0.975) * jackknife)
    if not learning_helps:  # then the optimum is a ripple in the noise, however sharp it looks
        reach[:] = np.inf
    low, high = np.maximum(best.x - reach, LOWEST), np.minimum(best.x + reach, HIGHEST)
    determined = (high - low < WIDEST) & (best.x < HIGHEST - 0.01)  # at the edge, the truth may lie beyond

    def named(point: Floats) -> dict[str, tuple[float, int]]:
        alpha, gamma, lam = settings_at(point).values()
        horizon, trace = units.time_constant([gamma, lam], step)
        return {
            "alpha": (alpha, 0),
            "gamma": (gamma, 1),
            "horizon": (horizon, 1),
            "lam": (lam, 2),
            "trace": (trace, 2),
            "negative_gain": (point[3], 3),
        }

    lows, highs = named(low), named(high)
    return {
        name: Estimate(float(value), float(lows[name][0]), float(highs[name][0]), bool(determined[k]))
        for name, (value, k) in named(best.x).items()
    }


def explains_more(observed: Observed, predicted: Floats, simpler: Floats) -> bool:
    """Whether one held-out prediction beats another by more than chance would, stretch by stretch."""
    gains = (observed.signal - simpler) ** 2 - (observed.signal - predicted) ** 2
    by_stretch = np.add.reduceat(gains, _stretches(observed))
    return bool(by_stretch.mean() > stats.t.ppf(0.95, len(by_stretch) - 1) * stats.sem(by_stretch))


def _stretches(observed: Observed) -> Any:
    return np.unique(observed.steps * STRETCHES_IN_A_BLOCK // observed.block, return_index=True)[1]
