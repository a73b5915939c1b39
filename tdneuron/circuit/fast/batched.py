"""Running a job on the batched circuit: load it, run it on a back end, and read the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tdneuron.backends import devices
from tdneuron.checks import Floats
from tdneuron.circuit.biology import Given
from tdneuron.circuit.fast import loading, reading
from tdneuron.circuit.fast.layout import Layout
from tdneuron.job import Job


@dataclass(frozen=True)
class BatchedCircuit:
    """What a back end compiles. It has the monitors whose logs have members, and for a binary that is all."""

    layout: Layout

    def wire(self, sizes: Mapping[str, int], name: str = "td") -> Any:
        from tdneuron.circuit.fast.wiring import wire  # a cached binary runs without importing Brian2

        record = tuple(each for each in self.layout.recordable if sizes[f"{each}_log"])
        return wire(replace(self.layout, record=record), sizes, name)


def run(
    layout: Layout, job: Job, given: Given, time_grid: tuple[int, float], backend: str
) -> dict[str, Floats]:
    setup = devices.Setup(BatchedCircuit(layout), *loading.load(layout, job, given, time_grid))
    return reading.read(layout, job, devices.execute(setup, backend), *time_grid, given.rest_rows)
