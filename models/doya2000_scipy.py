"""Doya's (2000) continuous-time TD(λ), solved by SciPy, as a check on `ContinuousNeuron`.

    δ(t) = G r(t) + Σ w_i dx_i/dt - L V(t)
    dz_i/dt = -k z_i + c x_i
    dw_i/dt = η δ(t) z_i

Features are held for a dwell T, so between transitions δ = -L V, which `solve_ivp` integrates. At a
transition r and dx/dt are impulses, and the weights jump. It shares no code with the circuit.

Doya, K. (2000). Reinforcement learning in continuous time and space. Neural Computation 12, 219-245.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.integrate import solve_ivp


class Solution(NamedTuple):
    weights: np.ndarray  # at the end
    w: np.ndarray  # (time, feature), as is z
    z: np.ndarray


def solve(
    episodes: Sequence[Any],
    alpha: float,
    gamma: float,
    lam: float,
    dwell: float,
    initial_weights: ArrayLike,
    times: ArrayLike = (),
) -> Solution:
    """Learn online from `episodes`, starting from one weight for each feature. γ must be above 0.

    `dwell` and `times` are in seconds. Each episode is followed by one dwell with no traces and no learning.
    A time that falls on a transition sees the state just after it.
    """
    T, rho = float(dwell), gamma * lam
    if rho == 0:
        k, c, A = 0.0, 0.0, T  # z = x, set below
    elif rho == 1:
        k, c, A = 0.0, 1 / T, T / 2
    else:
        k = -math.log(rho) / T
        c, A = k / (1 - rho), T / (1 - rho) - 1 / k
    L = (1 - gamma) / (T - (1 - gamma) * A)
    G = 1 + A * L
    eta = alpha / G

    def slope(_: float, state: np.ndarray, x: np.ndarray) -> np.ndarray:
        w, z = state.reshape(2, -1)
        return np.concatenate([eta * -L * (w @ x) * z, -k * z + c * x])

    w = np.array(initial_weights, float)
    dwells = []  # (w, z) as a function of the time since each dwell began
    for episode in episodes:
        features = _features(episode, len(w))
        features[-1] *= gamma * G  # what a truncated episode bootstraps from
        z = np.zeros_like(w)
        for x, reward, next_x in zip(features[:-1], episode.rewards, features[1:], strict=True):
            start = np.concatenate([w, z if rho else x])
            path = solve_ivp(
                slope, (0, T), start, "DOP853", dense_output=True, args=(x,), rtol=1e-13, atol=1e-14
            )
            dwells.append(path.sol)
            w, z = path.y[:, -1].reshape(2, -1)
            w = w + eta * (G * reward + w @ (next_x - x)) * z
        dwells.append(lambda _, w=w: np.concatenate([w, 0 * w]))

    seconds = np.asarray(times, float)
    which = np.clip(np.floor(seconds / T + 1e-9).astype(int), 0, len(dwells) - 1)
    samples = np.reshape([dwells[i](t - i * T) for i, t in zip(which, seconds, strict=True)], (-1, 2, len(w)))
    return Solution(w, samples[:, 0], samples[:, 1])


def _features(episode: Any, n_features: int) -> np.ndarray:
    """One row for each transition, and one for where the episode ends: zeros, if it terminated."""
    rows = np.zeros((len(episode.rewards) + 1, n_features))
    if episode.states is not None:
        rows[np.arange(len(episode.states)), episode.states] = 1
    else:
        rows[: episode.features.shape[0]] = sparse.csr_array(episode.features).toarray()
    return rows
