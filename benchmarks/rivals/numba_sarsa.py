"""Sarsa(λ) in an open gridworld, as one would write it in Numba: every trace decays at every step."""

import numba
import numpy as np

ALPHA, GAMMA, LAM, EPSILON, STEP_REWARD = 0.1, 0.95, 0.9, 0.1, -0.01


@numba.njit(fastmath=True)
def choose(values: np.ndarray, rng: np.random.Generator) -> int:
    if rng.random() < EPSILON:
        return int(4 * rng.random())
    best, ties = 0, 1
    for action in range(1, 4):
        if values[action] > values[best]:
            best, ties = action, 1
        elif values[action] == values[best]:
            ties += 1
            best = action if rng.random() * ties < 1 else best
    return best


@numba.njit(fastmath=True)
def play(side: int, n_episodes: int, runs: int, rng: np.random.Generator) -> int:
    """From one corner to the other. Returns the number of steps taken."""
    steps = 0
    for _ in range(runs):
        q, z = np.zeros(side * side * 4), np.zeros(side * side * 4)
        for _ in range(n_episodes):
            z[:] = 0
            row = column = 0
            pair, ended = choose(q[:4], rng), False
            while not ended:
                action = pair % 4
                row = min(max(row + (action == 2) - (action == 0), 0), side - 1)
                column = min(max(column + (action == 1) - (action == 3), 0), side - 1)
                first, ended = 4 * (row * side + column), row == column == side - 1
                next_pair = first + choose(q[first : first + 4], rng)
                change = ALPHA * ((1 if ended else STEP_REWARD + GAMMA * q[next_pair]) - q[pair])
                z[pair] = 1
                for i in range(len(q)):
                    q[i] += change * z[i]
                    z[i] *= GAMMA * LAM
                pair, steps = next_pair, steps + 1
    return steps
