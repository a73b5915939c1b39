"""The same three-factor workload on NEST's stdp_dopamine_synapse: one thread, 1 ms steps.

Delivering dopamine every 100 steps was the fastest of 1, 10, 100 and 1000.
Gives the seconds spent simulating, which leaves out building the network.
"""

import time

import nest


def run(n_inputs: int, seconds: float) -> dict[str, float]:
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=1.0, local_num_threads=1, rng_seed=1)
    weight = 34_000 / n_inputs
    inputs = nest.Create("parrot_neuron", n_inputs)
    dopamine = nest.Create("parrot_neuron", 100)
    cells = nest.Create("iaf_psc_exp", 100, params={"I_e": 0.0 if n_inputs <= 1000 else 24.0})
    cells.V_m = nest.random.uniform(-70.0, -55.0)
    spikes = nest.Create("spike_recorder")
    transmitter = nest.Create("volume_transmitter", params={"deliver_interval": 100})
    nest.Connect(nest.Create("poisson_generator", params={"rate": 5.0}), inputs + dopamine)
    nest.Connect(dopamine, transmitter)
    nest.Connect(cells, spikes)
    plasticity = {
        "volume_transmitter": transmitter,
        "A_plus": weight / 1000,
        "A_minus": weight / 1000,
        "tau_c": 1000.0,
        "tau_n": 200.0,
        "b": 0.5,
        "Wmax": 2 * weight,
    }
    nest.CopyModel("stdp_dopamine_synapse", "plastic", plasticity)
    nest.Connect(inputs, cells, "all_to_all", {"synapse_model": "plastic", "weight": weight})
    with nest.RunManager():
        start = time.perf_counter()
        nest.Run(seconds * 1000)
        elapsed = time.perf_counter() - start
    return {"seconds": elapsed, "synapses": n_inputs * 100, "cell_rate_hz": spikes.n_events / 100 / seconds}
