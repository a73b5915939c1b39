"""Tabular TD(lambda) over the sweep grid in JAX, float64, with the learners on the contiguous axis.

This layout was five times faster than vmap over padded runs.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.measure import median_seconds
from benchmarks.rivals.walks import ALPHAS, GAMMA, LAMBDAS, Walk

jax.config.update("jax_enable_x64", True)


def padded(walks: list[list[Walk]], n_states: int) -> tuple[jax.Array, ...]:
    """States, rewards and episode lengths; the extra state `n_states` is the terminal one."""
    lengths = np.array([[len(states) for states, _ in run] for run in walks])
    state = np.full((*lengths.shape, lengths.max() + 1), n_states, np.int32)
    reward = np.zeros(state.shape)
    for (run, episode), length in np.ndenumerate(lengths):
        state[run, episode, :length], reward[run, episode, :length] = walks[run][episode]
    return jnp.asarray(state), jnp.asarray(reward), jnp.asarray(lengths)


def sweep(data: tuple[jax.Array, ...], n_states: int) -> jax.Array:
    """Return the final values, shaped (run, state, learner)."""
    decay = GAMMA * jnp.repeat(LAMBDAS, ALPHAS.size)
    alpha = jnp.tile(ALPHAS, LAMBDAS.size)
    zeros = jnp.zeros((n_states + 1, alpha.size))

    def episode(values: jax.Array, transitions: Any) -> Any:
        state, reward, length = transitions

        def step(t: jax.Array, carry: Any) -> Any:
            v, z = carry
            z = decay * z + (jnp.arange(n_states + 1) == state[t])[:, None]
            return v + alpha * (reward[t] + GAMMA * v[state[t + 1]] - v[state[t]]) * z, z

        return jax.lax.fori_loop(0, length, step, (values, zeros))[0], None

    return jax.lax.map(lambda run: jax.lax.scan(episode, zeros, run)[0][:-1], data)


def timed(walks: list[list[Walk]], n_states: int) -> tuple[float, np.ndarray]:
    """The seconds of a compiled call, and the weights shaped (run, lambda, alpha, state)."""
    data, compiled = padded(walks, n_states), jax.jit(sweep, static_argnums=1)
    seconds, values = median_seconds(lambda: compiled(data, n_states).block_until_ready())
    return seconds, np.moveaxis(np.asarray(values), 1, -1).reshape(len(walks), LAMBDAS.size, ALPHAS.size, -1)
