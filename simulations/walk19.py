"""The textbook's test on the 19-state walk, which several figures share."""

import warnings
from typing import Any

import numpy as np

import tdneuron as td

LAMS = (0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1)
ALPHAS = np.unique(
    np.r_[np.linspace(0, 0.04, 11), np.linspace(0.05, 0.2, 11), np.linspace(0.25, 1, 16)].round(6)
)
LIMITS = (0.24, 0.56)  # of the score's axis


def score(rule: Any, small: bool, model: Any = None) -> Any:
    """The RMS error over states, averaged over the first 10 episodes, for each of 100 runs (30 if `small`)."""
    walk = td.tasks.RandomWalk(19)
    runs = walk.sample(10, seed=0, runs=30 if small else 100)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", td.DivergenceWarning)  # the curves end where learning blows up
        result = td.simulate(rule, runs, model or td.Tabular(), true_values=walk.true_values)
    return result.rms_error.mean("episode", skipna=False).assign_attrs(long_name="RMS error (reward units)")


def best(scores: Any) -> Any:
    """The mean over runs, at the best α."""
    return scores.mean("run", skipna=False).min("alpha")
