"""Dopamine-modulated STDP with clock-driven Brian2 synapses: C++ standalone, one thread.

Poisson inputs at 5 Hz reach 100 integrate-and-fire cells all-to-all; 100 dopamine cells fire at 5 Hz.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, second

SECONDS = 10


def clock_driven(inputs: Any, cells: Any) -> Any:
    """dz/dt = -z/second and dw/dt = 1e-4 Hz (level - 100) z. The exact step costs no more than Euler's."""
    synapses = b2.Synapses(
        inputs,
        cells,
        "dpre_trace/dt = -pre_trace / (20*ms) : 1 (event-driven)\nz : 1\nw : 1",
        on_pre="current_post += scale * w; pre_trace += 1; z -= post_trace_post",
        on_post="z += pre_trace",
    )
    kept = float(np.exp(-b2.defaultclock.dt / second))
    step = f"w += {1e-4 * (1 - kept)!r} * (level_post - 100) * z; z *= {kept!r}"
    synapses.run_regularly(step, when="after_groups")
    cells.run_regularly("post_trace *= exp(-dt / (20*ms))", when="groups")
    return synapses


def static(inputs: Any, cells: Any) -> Any:
    """No learning: the time that any plastic synapse must at least take."""
    return b2.Synapses(inputs, cells, "w : 1", on_pre="current_post += scale * w")


def poisson(n: int, rng: np.random.Generator) -> Any:
    """The spikes of a PoissonGroup, drawn beforehand. Its draws at every step cost more than our synapses do."""
    dt = b2.defaultclock.dt
    chances = n * round(SECONDS * second / dt)
    step, cell = np.divmod(rng.choice(chances, rng.binomial(chances, 5 * Hz * dt), replace=False), n)
    return b2.SpikeGeneratorGroup(n, cell, step * dt)


def timed(
    n_inputs: int, dt_ms: float, predrawn: bool, seed: int, plastic: Callable[[Any, Any], Any] = clock_driven
) -> tuple[float, np.ndarray]:
    """The seconds spent in the compiled loop, which leaves out building and compiling, and the weights."""
    with tempfile.TemporaryDirectory() as directory:
        b2.set_device("cpp_standalone", directory=directory, with_output=False)
        b2.defaultclock.dt = dt_ms * ms
        b2.seed(seed)
        rng = np.random.default_rng(seed)
        inputs, dopamine = (
            poisson(n, rng) if predrawn else b2.PoissonGroup(n, 5 * Hz) for n in (n_inputs, 100)
        )
        cells = b2.NeuronGroup(
            100,
            """dv/dt = (0.92 + current - v) / (10*ms) : 1
               dcurrent/dt = -current / (2*ms) : 1
               dlevel/dt = -level / (200*ms) : 1
               post_trace : 1""",
            threshold="v > 1",
            reset="v = 0; post_trace += 1",
            method="exact",
        )
        cells.level = 100
        release = b2.Synapses(dopamine, cells, on_pre="level_post += 1")
        release.connect()
        synapses = plastic(inputs, cells)
        synapses.connect()
        synapses.w = 1
        network = b2.Network(inputs, dopamine, cells, release, synapses)
        network.run(SECONDS * second, namespace={"scale": 8 / n_inputs})
        return b2.device._last_run_time, np.array(synapses.w[:])
