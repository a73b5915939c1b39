"""The phasic TD(lambda) neuron as a Brian2 expert would batch it: C++ standalone, one thread.

Every synapse is advanced at every time step; values are summed only at transitions.
"""

import tempfile

import brian2 as b2
import numpy as np

from benchmarks.rivals.walks import ALPHAS, GAMMA, LAMBDAS, Walk

STEPS_PER_STATE = 8  # a power of two, so that the two clocks stay aligned
DWELL = 100 * b2.ms


def as_timeline(walks: list[list[Walk]]) -> tuple[np.ndarray, np.ndarray]:
    """State and arriving reward per (step, run). State -1 is the rest after an episode."""
    length = 1 + max(sum(len(states) + 1 for states, _ in run) for run in walks)
    state = np.full((length, len(walks)), -1.0)
    reward = np.zeros_like(state)
    for column, run in enumerate(walks):
        start = 0
        for states, rewards in run:
            end = start + len(states)
            state[start:end, column] = states
            reward[start + 1 : end + 1, column] = rewards
            start = end + 1
    return state, reward


def run(walks: list[list[Walk]], n_states: int) -> np.ndarray:
    """Return the final weights, shaped (run, lambda, alpha, state)."""
    state, reward = as_timeline(walks)
    lam, alpha = (np.tile(a.ravel(), len(walks)) for a in np.meshgrid(LAMBDAS, ALPHAS, indexing="ij"))
    run_of_unit = np.repeat(np.arange(len(walks)), LAMBDAS.size * ALPHAS.size)
    slow, fast = b2.Clock(DWELL), b2.Clock(DWELL / STEPS_PER_STATE)

    features = b2.NeuronGroup(len(walks) * n_states, "x : 1\nx_old : 1", clock=slow)
    features.run_regularly("x_old = x; x = int(state(t, i // n_states) == i % n_states)", when="start")

    units = b2.NeuronGroup(
        lam.size,
        """change : 1
           delta : 1
           resting : boolean
           was_resting : boolean
           run_index : integer (constant)
           decay : 1 (constant)
           gain : 1 (constant)""",
        clock=slow,
    )
    units.run_regularly(
        """was_resting = resting
           resting = state(t, run_index) < 0
           delta = int(not was_resting) * (reward(t, run_index) + change)""",
        when="thresholds",
    )
    decay = (GAMMA * lam) ** (1 / STEPS_PER_STATE)
    units.decay, units.run_index, units.resting = decay, run_of_unit, True
    units.gain = alpha / sum(decay**step for step in range(STEPS_PER_STATE))

    synapses = b2.Synapses(
        features,
        units,
        "w : 1\nz : 1\nchange_post = w * (discount * x_pre - x_old_pre) : 1 (summed)",
        clock=slow,
    )
    synapses.connect(
        i=(run_of_unit[:, None] * n_states + np.arange(n_states)).ravel(),
        j=np.repeat(np.arange(lam.size), n_states),
    )
    synapses.run_regularly("z = z * int(not was_resting_post) + x_old_pre", when="synapses")
    synapses.run_regularly("w += gain_post * delta_post * z; z *= decay_post", clock=fast, when="end")

    namespace = {
        "state": b2.TimedArray(state, dt=DWELL),
        "reward": b2.TimedArray(reward, dt=DWELL),
        "n_states": n_states,
        "discount": GAMMA,
    }
    b2.Network(features, units, synapses).run(len(state) * DWELL, namespace=namespace)
    return np.reshape(synapses.w[:], (len(walks), LAMBDAS.size, ALPHAS.size, n_states))


def timed(walks: list[list[Walk]], n_states: int) -> tuple[float, np.ndarray]:
    """The seconds spent in the compiled loop, which leaves out building and compiling, and the weights."""
    with tempfile.TemporaryDirectory() as directory:
        b2.set_device("cpp_standalone", directory=directory, with_output=False)
        weights = run(walks, n_states)
        return b2.device._last_run_time, weights
