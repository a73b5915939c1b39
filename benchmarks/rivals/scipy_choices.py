"""Sarsa(λ) in the two-step task as a modeller writes it: a plain Python likelihood, under SciPy's L-BFGS-B."""

from collections.abc import Sequence
from math import exp, log

import numpy as np
from scipy import optimize

Trial = tuple[int, int, int, float]  # the first choice, the second state, the second choice and the reward
BOUNDS = [(0, 1), (0, 1), (0, 30)]  # of α, λ and β


def log_likelihood(alpha: float, lam: float, beta: float, trials: Sequence[Trial]) -> float:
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


def best_log_likelihood(trials: Sequence[Trial], starts: int, rng: np.random.Generator) -> float:
    def cost(point: np.ndarray) -> float:
        alpha, lam, beta = point.tolist()  # NumPy's scalars would be several times slower
        return -log_likelihood(alpha, lam, beta, trials)

    points = rng.uniform(0, [1, 1, 10], (starts, 3))
    return -min(optimize.minimize(cost, each, method="L-BFGS-B", bounds=BOUNDS).fun for each in points)
