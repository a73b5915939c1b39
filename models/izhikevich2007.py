"""Izhikevich (2007), figure 1: delayed reward singles out one synapse among 80,000.

Whenever one chosen cell fires just after another, dopamine arrives 1 to 3 s later. Every synapse hears it, but only
the one between those cells is reliably eligible. The numbers are those of the author's daspnet.m.

Izhikevich, E. M. (2007). Solving the distal reward problem through linkage of STDP and dopamine signaling.
Cerebral Cortex 17, 2443-2452.
"""

from typing import Any, NamedTuple

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, second

import tdneuron as td

N_EXCITATORY, N_CELLS, CONTACTS, STRONGEST = 800, 1000, 100, 4

# The author's integration, in mV and steps of 1 ms.
STEP = """
drive = 13*(rand() - 0.5) + synaptic
v += 0.5*((0.04*v + 5)*v + 140 - u + drive)
v += 0.5*((0.04*v + 5)*v + 140 - u + drive)
u += a*(0.2*v - u)
synaptic = 0
"""
# Timers take turns, since a second pairing may come before the first is rewarded.
PAIRING = """
paired = int(last_output == t and t > last_input and t - last_input < 20*ms)
mine = paired*int(turn % N == i)
due = (1 - mine)*due + mine*(t + (1 + 2*rand())*second)
turn += paired
"""


class Outcome(NamedTuple):
    time: Any  # in seconds, as are `rewards`
    chosen: Any  # that synapse's weight at each time
    others: Any  # the final weights of the rest
    rewards: Any
    rate: float  # the mean, in Hz


def build(seed: int = 0) -> b2.Network:
    b2.seed(seed)
    rng, clock = np.random.default_rng(seed), b2.Clock(1 * ms)
    variables = "v : 1\nu : 1\na : 1\nd : 1\nsynaptic : 1"
    cells = b2.NeuronGroup(N_CELLS, variables, threshold="v >= 30", reset="v = -65; u += d", clock=clock)
    cells.run_regularly(STEP, when="groups")
    excitatory = np.arange(N_CELLS) < N_EXCITATORY
    cells.v, cells.u, cells.a, cells.d = -65, -13, np.where(excitatory, 0.02, 0.1), np.where(excitatory, 8, 2)
    source = np.arange(N_CELLS).repeat(CONTACTS)
    target = rng.integers(np.where(excitatory[source], N_CELLS, N_EXCITATORY))
    target[0] = 1  # the chosen synapse is the first

    dopamine = b2.NeuronGroup(1, "dlevel/dt = (0.002 - level)/(200*ms) : 1", method="exact", clock=clock)
    plastic = td.ThreeFactorSynapses(
        cells,
        cells,
        modulator=b2.linked_var(dopamine, "level"),
        learning_rate=100 * Hz,
        tau_z=1 * second,
        eligibility=td.STDP(potentiation=0.1, depression=0.15, nearest=True),
        on_pre={"transmit": f"synaptic_post += clip(w, 0, {STRONGEST})"},
        delay={"pre": 1 * ms},  # until a spike can have had its effect
        name="plastic",
    )
    plastic.connect(i=source[excitatory[source]], j=target[excitatory[source]])
    plastic.w = np.append(0, np.ones(N_EXCITATORY * CONTACTS - 1))
    # `bounds` would hold at every step, at the cost of advancing every synapse. The author clips every 10 ms.
    plastic.run_regularly(f"w = clip(w, 0, {STRONGEST})", dt=64 * ms)
    inhibition = b2.Synapses(cells, cells, on_pre="synaptic_post -= 1", clock=clock)
    inhibition.connect(i=source[~excitatory[source]], j=target[~excitatory[source]])

    variables = "due : second\nlast_input : second\nlast_output : second\nturn : integer"
    timers = b2.NeuronGroup(
        16, variables, threshold="due > 0*ms and t >= due", reset="due = 0*ms", clock=clock
    )
    timers.last_input = -1 * second
    timers.run_regularly(PAIRING, when="end")
    watching = [
        b2.Synapses(cells[:1], timers, on_pre="last_input_post = t", clock=clock),
        b2.Synapses(cells[1:2], timers, on_pre="last_output_post = t", clock=clock),
        b2.Synapses(timers, dopamine, on_pre="level_post += 0.5", clock=clock),
    ]
    for synapses in watching:
        synapses.connect()
    monitors = [
        b2.StateMonitor(plastic, "w", record=[0], dt=1024 * ms, when="before_groups", name="chosen"),
        b2.SpikeMonitor(timers, name="rewards"),
        b2.SpikeMonitor(cells, record=False, name="spikes"),
    ]
    return b2.Network(cells, dopamine, plastic, inhibition, timers, *watching, *monitors)


def run(seconds: float = 1800, seed: int = 0) -> Outcome:
    """On Brian2's active device. Half an hour takes about a minute after `set_device("cpp_standalone")`."""
    network = build(seed)
    network.run(seconds * second, namespace={})
    weights = np.clip(network["plastic"].w[:], 0, STRONGEST)
    rate = network["spikes"].num_spikes / N_CELLS / seconds
    return Outcome(
        network["chosen"].t_[:], network["chosen"].w[0], weights[1:], network["rewards"].t_[:], rate
    )
