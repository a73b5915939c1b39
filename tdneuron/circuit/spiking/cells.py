"""Integrate-and-fire cells without a leak, and what the circuit asks of any kind of cell. `leaky.py` has the other.

A spike lowers v by 1, so a drive or a `current` is in spikes a second. `current` is left at 0, for users to set.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tdneuron.circuit.spiking.blueprint import DOPAMINE_BASELINE, VALUE_BASELINE, Populations

# Spikes by which a value cell lags its input, once the value has left the range that it can code.
SATURATED = 20


class CellModel(NamedTuple):
    equations: str
    threshold: str = "v > v_threshold"
    reset: str = "v -= 1\nv_threshold = 1 + rand()"


class Tuning(NamedTuple):
    """What makes a kind of cell fire at the circuit's rates."""

    values: dict[str, Any]  # of the circuit's variables
    value_gain: float = 1.0  # spikes of a value cell, for each unit by which synapses raise its v
    dopamine_lag: float = 0.0  # in seconds


@dataclass(frozen=True)
class Counting:
    """Each cell keeps what overshoots its jittering threshold.

    So it counts its input exactly, and inhibition that it cannot show at once lengthens its pause. A dopamine cell
    that lost that inhibition would turn noise into a positive δ.
    """

    pool: ClassVar = CellModel("dv/dt = drive + current : 1\nv_threshold : 1\n")
    value: ClassVar = pool
    dopamine: ClassVar = CellModel("dv/dt = drive + gain*error + current : 1\nv_threshold : 1\n")
    # Blocks of statements that find the drive at which a pool fires at `rate` times a level.
    pool_drive: ClassVar[tuple[str, ...]] = ("{drive} = rate*{level}",)
    strain: ClassVar = f"abs(v)/{SATURATED}"  # above 1 once the value cells cannot follow their input

    def tuning(self, dt: float, dopamine_gain: float) -> Tuning:
        drives = {"values.drive": VALUE_BASELINE, "dopamine.drive": DOPAMINE_BASELINE}
        return Tuning(drives | {"dopamine.gain": dopamine_gain})

    def start(self, populations: Populations, tuning: Tuning, rng: np.random.Generator) -> dict[str, Any]:
        """As if they had been firing for long: at any phase, and some waiting for a high threshold."""
        values: dict[str, Any] = {}
        for group in ("pools", "values", "dopamine"):
            phase, threshold = rng.random((2, populations.cells[group]))
            values |= {f"{group}.v": phase + (phase < threshold), f"{group}.v_threshold": 1 + threshold}
        return values
