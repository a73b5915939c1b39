"""TD(λ) as a neuron, in plain Brian2. It needs nothing from tdneuron, and checks tdneuron's circuit.

    features x_i ──w_i──▶ value unit V = Σ w_i x_i ──▶ error cell δ ◀── reward
                    ▲ trace z_i                             │
                    └────────── dw_i/dt = η δ z_i ◀─────────┘

Each state is held for one dwell. With the k and η below, an error held for a dwell moves w by α δ z, and z
falls by γλ meanwhile. So at every transition the weights are those of tabular TD(λ).
"""

import brian2 as b2
import numpy as np

DWELL, STEPS = 125 * b2.ms, 64  # a power of two keeps the two clocks in step


def learn(
    episodes: list[tuple[list[int], list[float]]], n_states: int, alpha: float, gamma: float, lam: float
) -> np.ndarray:
    """Final weights after (states, rewards) episodes. `rewards[k]` follows `states[k]`. Needs 0 < γλ < 1."""
    # State -1 is the rest after an episode, in which its last error is delivered.
    state = [each for states, _ in episodes for each in (*states, -1)]
    reward = [each for _, rewards in episodes for each in (0, *rewards)]
    k = -np.log(gamma * lam) / DWELL
    constants = {
        "state": b2.TimedArray(np.array(state, float), dt=DWELL),
        "reward": b2.TimedArray(np.array(reward, float), dt=DWELL),
        "gamma": gamma,
        "k": k,
        "eta": alpha * k / (1 - gamma * lam),
    }
    transitions, steps = b2.Clock(DWELL), b2.Clock(DWELL / STEPS)

    features = b2.NeuronGroup(n_states, "x : 1\nx_left : 1", clock=transitions)
    neuron = b2.NeuronGroup(1, "V : 1\nV_left : 1\ndelta : 1\nlearning : 1", clock=transitions)
    synapses = b2.Synapses(
        features,
        neuron,
        """dz/dt = -k*z : 1 (clock-driven)
           dw/dt = eta*delta_post*z : 1 (clock-driven)
           V_post = w*x_pre : 1 (summed)
           V_left_post = w*x_left_pre : 1 (summed)
           learning_post = x_left_pre : 1 (summed)""",
        method="rk4",
        clock=steps,
    )
    synapses.connect()

    # At each transition, in order: see the next state, sum both values, compare them, and raise the trace.
    features.run_regularly("x_left = x; x = int(state(t) == i)", when="start", order=0)
    for summed in synapses.summed_updaters.values():
        summed.when, summed.order = "start", 1
    neuron.run_regularly("delta = learning*(reward(t) + gamma*V - V_left)", when="start", order=2)
    synapses.run_regularly("z = learning_post*z + x_left_pre", clock=transitions, when="start", order=3)

    b2.Network(features, neuron, synapses).run(len(state) * DWELL, namespace=constants)
    return np.array(synapses.w[:])


if __name__ == "__main__":
    b2.prefs.codegen.target = "numpy"
    print("neuron:   ", learn([([0, 1, 2], [0, 0, 1])], n_states=3, alpha=0.1, gamma=0.9, lam=0.8))
    print("α (γλ)^k: ", 0.1 * (0.9 * 0.8) ** np.array([2, 1, 0]))
