"""The spiking circuit, as a model for `simulate`, `act` and `build`. `network.py` has its equations."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tdneuron import checks
from tdneuron.acting_job import ActingJob, ActingModel
from tdneuron.backends import devices
from tdneuron.checks import Floats
from tdneuron.circuit import timing
from tdneuron.circuit.closed_loop.loop import Loop
from tdneuron.circuit.spiking.blueprint import (
    ACTOR_RATE,
    DOPAMINE_BASELINE,
    FEATURE_RATE,
    VALUE_BASELINE,
    VALUE_GAIN,
    Populations,
    SpikingBlueprint,
)
from tdneuron.errors import InputError
from tdneuron.job import OUTPUTS, Job, Output, Size
from tdneuron.model import Cost, placed
from tdneuron.rules.rule import Rule
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tasks.streams import POLICY

if TYPE_CHECKING:
    from tdneuron.circuit.spiking.learner import SpikingLearner
    from tdneuron.circuit.spiking.replaying import BuiltSpikingNeuron

AnyJob = TypeVar("AnyJob", Job, ActingJob)

DEFAULT_DWELL, DEFAULT_DT = 0.6, 2e-3
SHORTEST_DWELL, LONGEST_DT, FEWEST_STEPS = 0.1, 5e-3, 50
SHORTEST_MEMBRANE_TAU, LONGEST_MEMBRANE_TAU, MEMBRANE_TAUS_IN_DWELL = 0.01, 0.05, 12
SIZES = ("feature_cells", "value_cells", "dopamine_cells", "actor_cells")
MAX_CELLS = 100_000  # in one population

# Seconds to start, for each time step, and for each cell in it.
SPEED = {"numpy": (0.8, 250e-6, 10e-9), "cython": (0.8, 60e-6, 3e-9), "standalone": (5e-3, 1e-6, 1.5e-9)}


@dataclass(frozen=True, kw_only=True)
class SpikingNeuron(ActingModel):
    """Spikes throughout. It agrees with the table statistically: more closely with more cells and a smaller α.

    `dwell` is 600 ms by default, and `dt` 2 ms. `feature_cells` is the size of each feature's pool. The weights
    that it reports are each pool's mean, and its δ is decoded from the dopamine cells, both in units of reward.
    `actor_cells` is the size of each action's population, under `ActorCritic`. With a `membrane_tau`, such as
    20 ms, the cells leak.
    """

    dwell: Any = None
    dt: Any = None
    backend: str = "auto"
    seed: int | None = 0
    feature_cells: int = 40
    value_cells: int = 50
    dopamine_cells: int = 200
    actor_cells: int = 40
    membrane_tau: Any = None

    records = ("td_error", "episode_weights", "step_weights", "delta", "V", "dopamine_spikes", "spikes")

    def __post_init__(self) -> None:
        checks.choice("backend", self.backend, devices.BACKENDS)
        object.__setattr__(self, "seed", checks.settled(self.seed))
        for name in SIZES:
            object.__setattr__(self, name, checks.whole_number(name, getattr(self, name), 1, MAX_CELLS))
        steps, dt = self.time_grid
        if round(steps * dt, 9) < SHORTEST_DWELL:
            raise InputError(
                f"dwell must be at least {SHORTEST_DWELL * 1e3:g} ms, for dopamine cells to answer."
            )
        if round(dt, 9) > LONGEST_DT or steps < FEWEST_STEPS:
            raise InputError(
                f"dt must be at most {LONGEST_DT * 1e3:g} ms and at most dwell/{FEWEST_STEPS}, to resolve the "
                f"spikes, but it is {dt * 1e3:g} ms."
            )
        if self.membrane_tau is not None:
            tau = round(timing.seconds("membrane_tau", self.membrane_tau), 9)
            longest = min(LONGEST_MEMBRANE_TAU, round(steps * dt / MEMBRANE_TAUS_IN_DWELL, 9))
            if not SHORTEST_MEMBRANE_TAU <= tau <= longest:
                raise InputError(
                    f"membrane_tau must be from {SHORTEST_MEMBRANE_TAU * 1e3:g} to {LONGEST_MEMBRANE_TAU * 1e3:g} ms, "
                    f"and at most dwell/{MEMBRANE_TAUS_IN_DWELL}, but it is {tau * 1e3:g} ms. None gives no leak."
                )

    @property
    def time_grid(self) -> tuple[int, float]:
        dwell = DEFAULT_DWELL if self.dwell is None else timing.seconds("dwell", self.dwell)
        return timing.divided(dwell, self.dt, default_steps=math.ceil(round(dwell / DEFAULT_DT, 6)))

    @property
    def runs_in_threads(self) -> bool:
        return self.backend == "standalone"

    def lengths(self, size: Size) -> dict[str, int]:
        """There is no telling how many spikes there will be, so that dimension grows as they come."""
        return super().lengths(size) | {"cell": self.dopamine_cells, "population": 3, "spike": 0}

    def recordable(self, rule: Rule) -> dict[str, Output]:
        """The value cells stand for the critic alone."""
        return super().recordable(rule) | {"V": OUTPUTS["V"]._replace(dimensions=("time",))}

    def refusal(self, rule: Rule, intervened: bool) -> str | None:
        formulas = rule.formulas if isinstance(rule, TraceRule) and rule.control == rule.has_actor else None
        if (
            not (formulas and formulas.is_td)
            or formulas.offline
            or formulas.trace not in ("accumulating", "replacing")
        ):
            return "it carries out online TDLambda, with accumulating or replacing traces, and ActorCritic"
        if self.actor_cells != SpikingNeuron.actor_cells and not rule.has_actor:
            return "it was given actor_cells, and the rule has no actor"
        if formulas.variable_lambda:
            return "its calibration needs a constant lam"
        return "it has no δ for each step to scale or replace" if intervened else None

    def blueprint(self, rule: Rule, record: Collection[str]) -> SpikingBlueprint:
        kept = {"step_weights" if name == "episode_weights" else name for name in record}
        steps, dt = self.time_grid
        leaky = self.membrane_tau is not None
        return SpikingBlueprint(
            steps=steps, dt=dt, leaky=leaky, has_actor=rule.has_actor, record=tuple(sorted(kept))
        )

    def learner(self, job: Job) -> "SpikingLearner":
        """For a job with one run and one setting."""
        from tdneuron.circuit.spiking.resolution import largest_value

        blueprint = self.blueprint(job.rule, [*job.record, "td_error"])
        return self._learner(
            job, blueprint, largest_value(job), job.batch.level.max(initial=0) or 1, job.first_run
        )

    def _learner(
        self, job: Job | ActingJob, blueprint: SpikingBlueprint, unit: float, largest_level: float, run: int
    ) -> "SpikingLearner":
        from tdneuron.circuit.spiking.cells import Counting
        from tdneuron.circuit.spiking.leaky import Leaky
        from tdneuron.circuit.spiking.learner import SpikingLearner

        return SpikingLearner(
            blueprint,
            self._populations(job.size),
            Counting() if self.membrane_tau is None else Leaky(float(self.membrane_tau)),
            {name: values[0] for name, values in job.settings.items()},
            getattr(job.rule, "trace", None) == "replacing",
            job.initial_weights,
            unit,
            largest_level,
            np.random.SeedSequence([self.seed or 0, run]),
        )

    def _populations(self, size: Size) -> Populations:
        return Populations(size.features, size.actions - 1, *(getattr(self, name) for name in SIZES))

    def ready_for(self, job: Job) -> "SpikingNeuron":
        self._check(job)
        self._check_memory(job.record, job.size)
        return self._on_a_backend(self.blueprint(job.rule, [*job.record, "td_error"]), job.size)

    def _check(self, job: Job) -> None:
        from tdneuron.circuit.spiking.resolution import check_range

        if job.batch.level.min(initial=0) < 0:
            raise InputError(
                "SpikingNeuron's features are firing rates, so they cannot be negative. Split each into its "
                "positive and negative parts, or use PhasicNeuron."
            )
        for _, one in _each_learner(job):
            check_range(self.learner(one), one)

    def _check_memory(self, record: Collection[str], size: Size) -> None:
        if "spikes" in record:
            rates = (size.active * FEATURE_RATE, VALUE_BASELINE + VALUE_GAIN, DOPAMINE_BASELINE, ACTOR_RATE)
            busiest = max(rate * getattr(self, name) for rate, name in zip(rates, SIZES, strict=True))
            n_bytes = 100 * busiest * size.learners * size.rows * math.prod(self.time_grid)
            checks.fits_in_memory("Recording spikes", n_bytes, "Use fewer episodes, runs, settings or cells.")

    def _on_a_backend(self, blueprint: SpikingBlueprint, size: Size) -> "SpikingNeuron":
        from tdneuron.circuit.spiking.learner import SpikingCircuit

        numpy_seconds = replace(self, backend="numpy").cost(size).seconds
        # This circuit takes about three times as long as a rate circuit to compile.
        return replace(
            self, backend=devices.choose(self.backend, SpikingCircuit(blueprint), numpy_seconds / 3)
        )

    def cost(self, size: Size) -> Cost:
        start, per_step, per_cell = SPEED["standalone" if self.backend == "auto" else self.backend]
        cells = sum(self._populations(size).cells.values())
        seconds = start + size.rows * self.time_grid[0] * (per_step + cells * per_cell)
        synapses = size.features * (self.feature_cells * size.actions + 4 * self.value_cells)
        return Cost(size.learners * seconds, 200 * (cells + synapses) + 30 * size.rows * size.features)

    def run(self, job: Job) -> dict[str, Floats]:
        from tdneuron.circuit.spiking import replaying

        outputs = self.blank_outputs(job)
        for place, one in _each_learner(job):
            for name, array in replaying.learn(self.learner(one), one, self.backend).items():
                if name in outputs:
                    outputs[name] = placed(np.asarray(array)[None, None], outputs[name], place)
        return outputs

    def build(self, job: Job, name: str) -> "BuiltSpikingNeuron":
        """What `tdneuron.build` returns."""
        from tdneuron.circuit.spiking import replaying

        self._check(job)
        return replaying.build(replace(self.learner(job), blueprint=self.blueprint(job.rule, ())), job, name)

    def signals_in_action(self, rule: TraceRule) -> dict[str, Output]:
        return {name: self.recordable(rule)[name] for name in ("delta", "V", "spikes")}

    def ready_to_act(self, job: ActingJob) -> "SpikingNeuron":
        from tdneuron.circuit.spiking.resolution import check_task

        for _, one in _each_learner(job.part(slice(1), slice(None))):
            check_task(self._agent(one), one)
        self._check_memory(job.signals, job.size)
        return self._on_a_backend(self._blueprint_to_act(job), job.size)

    def acting_cost(self, job: ActingJob, size: Size) -> Cost:
        return self.cost(size)

    def act(self, job: ActingJob) -> dict[str, Floats]:
        from tdneuron.circuit.spiking import acting

        outputs, logs = job.blank_outputs(), defaultdict(list)
        for place, one in _each_learner(job):
            for name, array in acting.act(self._agent(one), one, self.backend).items():
                if name in outputs:
                    outputs[name] = placed(array, outputs[name], place)
                else:
                    logs[name].append(array)
        return outputs | {name: np.concatenate(parts) for name, parts in logs.items()}

    def _blueprint_to_act(self, job: ActingJob) -> SpikingBlueprint:
        return replace(self.blueprint(job.rule, {"spikes"} & job.signals.keys()), loop=Loop.of(job))

    def _agent(self, job: ActingJob) -> "SpikingLearner":
        from tdneuron.circuit.spiking.resolution import largest_value_in_task

        unit, run = largest_value_in_task(job), int(job.streams[0, POLICY])
        return self._learner(job, self._blueprint_to_act(job), unit, 1.0, run)


def _each_learner(job: AnyJob) -> Iterator[tuple[tuple[slice, slice], AnyJob]]:
    for run, setting in np.ndindex(job.size.runs, job.size.settings):
        place = slice(run, run + 1), slice(setting, setting + 1)
        yield place, job.part(*place)
