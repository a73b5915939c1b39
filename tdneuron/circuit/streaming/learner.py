"""Running a stream job on the circuit: load it, run it on a back end, and read the outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.backends import devices
from tdneuron.checks import Floats
from tdneuron.circuit.neurons import ContinuousNeuron
from tdneuron.circuit.streaming import bundles, equations, steps
from tdneuron.errors import InputError
from tdneuron.stream_job import StreamJob, StreamLearner, end_to_end

SERVED = ("dt", "backend")  # the fields of ContinuousNeuron that have a meaning on a stream
RECORDS = ("V", "delta", "w", "z")

# Seconds to start, for each time step, and for each update of one synapse.
SPEED = {"numpy": (0.5, 250e-6, 10e-9), "cython": (0.5, 50e-6, 2e-9), "standalone": (3e-3, 0.3e-6, 0.8e-9)}


@dataclass(frozen=True)
class StreamCircuit:
    """What a back end compiles. Sizes, settings, samples and which records to keep are data."""

    synapse: str
    error_cell: str
    reward_tape: str  # "x" if the features are the reward, which is then not loaded again

    @classmethod
    def of(cls, job: StreamJob) -> "StreamCircuit":
        tape = "x" if all(each.reward_rate is each.features for each in job.streams) else "reward"
        return cls(equations.SYNAPSE, equations.ERROR_CELL, tape)

    def wire(self, sizes: Mapping[str, int], name: str = "td") -> Any:
        from tdneuron.circuit.streaming import integration, wiring  # a cached binary runs without Brian2

        step = integration.derive(self.synapse, self.error_cell)
        record = tuple(each for each in RECORDS if sizes[f"{each}_log"])
        return wiring.wire(step, record, self.reward_tape, sizes, name)


@dataclass(frozen=True)
class StreamNeuron(StreamLearner):
    dt: float | None
    backend: str

    @classmethod
    def of(cls, model: ContinuousNeuron) -> "StreamNeuron":
        plain = ContinuousNeuron()
        for name in (each.name for each in fields(model) if each.name not in SERVED):
            if repr(getattr(model, name)) != repr(getattr(plain, name)):  # == fails on arrays, and on units
                raise InputError(
                    f"ContinuousNeuron's {name} applies only to episodes. On a Stream, leave it out: "
                    f"the neuron takes only {' and '.join(SERVED)}."
                )
        return cls(None if model.dt is None else float(model.dt), model.backend)

    @property
    def runs_in_threads(self) -> bool:
        return self.backend == "standalone"

    def seconds(self, job: StreamJob) -> float:
        start, per_step, per_update = SPEED["standalone" if self.backend == "auto" else self.backend]
        step = self.dt or min(job.tau, job.tau_z) / steps.RESOLUTION
        n_steps = max(job.n_samples, sum(each.time[-1] - each.time[0] for each in job.streams) / step)
        features, cumulants = job.initial_weights.shape
        return start + n_steps * (per_step + per_update * features * (cumulants + 5))

    def ready_for(self, job: StreamJob, n_learners: int) -> "StreamNeuron":
        in_numpy = n_learners * replace(self, backend="numpy").seconds(job)
        return replace(self, backend=devices.choose(self.backend, StreamCircuit.of(job), in_numpy))

    def learn(self, job: StreamJob) -> dict[str, Floats]:
        read, shape = devices.execute(self._setup(job), self.backend), job.shape_of("weights")
        outputs = {
            "weights": bundles.unbundled(read, "synapses.w", shape)[0],
            "largest_error": read["units.largest_error"].max(),
        }
        for name in job.record:
            key = f"{name}_log.entry"
            log = bundles.unbundled(read, key, shape) if name == "w" else read[key]
            outputs[name] = log.reshape(-1, *job.shape_of(name)[1:])[:-1]  # without the closing step's slot
        return outputs

    def _setup(self, job: StreamJob) -> devices.Setup:
        (n_features, n_cumulants), distinct = job.initial_weights.shape, list(dict.fromkeys(job.streams))
        pieces = steps.timetable(
            job.streams, lambda each: self.dt or steps.default_step(each, job.rate, job.tau, job.tau_z)
        )
        rates, impulses = zip(*(stream.in_columns() for stream in distinct), strict=True)
        columns = steps.PIECE | (steps.RECORDED_PIECE if job.record else {})
        values = bundles.bundled(job.initial_weights) | {f"pieces.{name}": pieces[name] for name in columns}
        values |= {
            "x.entry": end_to_end([stream.features for stream in distinct]),
            "impulses.entry": np.concatenate([np.zeros((1, n_cumulants)), *impulses]),
            "pacer.rate": job.rate,
            "pacer.tau": job.tau,
            "pacer.tau_z": job.tau_z,
            "features.member": np.arange(n_features),
            "units.member": np.arange(n_cumulants),
        }
        if (circuit := StreamCircuit.of(job)).reward_tape == "reward":
            values["reward.entry"] = end_to_end(rates)
        sizes = {key.partition(".")[0]: np.size(value) for key, value in values.items()}
        if "w" in job.record:
            values["synapses.position"] = np.arange(sizes["synapses"])
        per_sample = {"z": n_features, "V": n_cumulants, "delta": n_cumulants, "w": sizes["synapses"]}
        sizes |= {
            f"{name}_log": (job.n_samples + 1) * per_sample[name] * (name in job.record) for name in RECORDS
        }

        if max(*sizes.values(), pieces["steps"].max()) > devices.MAX_MEMBERS:
            raise InputError(
                f"The neuron holds at most {devices.MAX_MEMBERS:,} numbers in an input or a record, and takes "
                "at most that many steps between samples. Use fewer samples, record less, or lengthen dt."
            )
        checks.fits_in_memory("The neuron", 8 * sum(sizes.values()), "Use fewer samples, or record less.")
        return devices.Setup(circuit, sizes, values, float(pieces["steps"].sum()))
