"""Sarsa(λ) in the two-step task, as likelihoods in plain Python under SciPy's L-BFGS-B.

Neither uses NumPy in its loop, since small arrays would be several times slower.
"""

from collections.abc import Callable, Sequence
from math import exp, log

import numpy as np
from scipy import optimize

Trial = tuple[int, int, int, float]  # the first choice, the second state, the second choice and the reward
BOUNDS = [(0, 1), (0, 1), (0, 30)]  # of α, λ and β


def textbook(alpha: float, lam: float, beta: float, trials: Sequence[Trial]) -> float:
    """The algorithm as it is usually written, with a softmax and a list of traces."""
    q, total = [[0.0, 0.0] for _ in range(3)], 0.0
    for first, state, second, reward in trials:
        traces: list[tuple[int, int, float]] = []
        for s, a, target in ((0, first, q[state][second]), (state, second, reward)):
            weights = [exp(beta * value) for value in q[s]]
            total += log(weights[a] / sum(weights))
            error = target - q[s][a]
            traces = [(i, j, lam * trace) for i, j, trace in traces] + [(s, a, 1.0)]
            for i, j, trace in traces:
                q[i][j] += alpha * error * trace
    return total


def unrolled(alpha: float, lam: float, beta: float, trials: Sequence[Trial]) -> float:
    """The same, worked out by hand for two stages and two actions."""
    q, total = [[0.0, 0.0] for _ in range(3)], 0.0
    for first, state, second, reward in trials:
        top, below = q[0], q[state]
        total -= log(1 + exp(beta * (top[1 - first] - top[first])))
        total -= log(1 + exp(beta * (below[1 - second] - below[second])))
        top[first] += alpha * (below[second] - top[first])
        error = reward - below[second]
        below[second] += alpha * error
        top[first] += alpha * lam * error
    return total


def best(
    log_likelihood: Callable[..., float], trials: Sequence[Trial], starts: int, rng: np.random.Generator
) -> float:
    def cost(point: np.ndarray) -> float:
        return -log_likelihood(*point.tolist(), trials)

    points = rng.uniform(0, [1, 1, 10], (starts, 3))
    return -min(optimize.minimize(cost, each, method="L-BFGS-B", bounds=BOUNDS).fun for each in points)
