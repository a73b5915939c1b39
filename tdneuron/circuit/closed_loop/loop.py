"""Everything that decides a closed loop's code. The task's sizes and numbers are data, and are not here."""

from dataclasses import dataclass

import numpy as np

from tdneuron.acting_job import ActingJob
from tdneuron.tasks.worlds import FiniteWorld, Pool


@dataclass(frozen=True)
class Loop:
    world: str  # "finite", "pool", or "outside" for one that Python steps
    bisections: int  # that it takes to find an outcome of a finite world
    policy: str  # "epsilon" or "temperature"

    @classmethod
    def of(cls, job: ActingJob) -> "Loop":
        world = job.part(slice(1), slice(1)).world
        most_outcomes = int(np.diff(world.outcomes.first).max()) if isinstance(world, FiniteWorld) else 1
        kind = {FiniteWorld: "finite", Pool: "pool"}.get(type(world), "outside")
        return cls(kind, (most_outcomes - 1).bit_length(), job.policy.name)
