"""The rate neurons, as models for `simulate` and `act`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from tdneuron import checks
from tdneuron.acting_job import ActingJob, ActingModel
from tdneuron.backends import devices
from tdneuron.checks import Floats
from tdneuron.circuit import biology, equations, forms, noise, timing
from tdneuron.circuit.biology import Additions, Biology, Given, Pathway
from tdneuron.circuit.blueprint import Blueprint, OwnVariable
from tdneuron.circuit.closed_loop.loop import Loop
from tdneuron.circuit.fast import acting, batched, loading
from tdneuron.circuit.fast.layout import Layout
from tdneuron.errors import InputError
from tdneuron.job import OUTPUTS, SIGNALS, Job, Output, PairedJob, Size
from tdneuron.model import Cost, Model
from tdneuron.rules.prediction import TDLambda
from tdneuron.rules.rule import Rule, VariableLambda
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tasks.gym import GymTask

if TYPE_CHECKING:
    from tdneuron.circuit.network import BuiltNeuron

PLAIN_RULE = TDLambda(alpha=0, gamma=0, lam=0)
PARTS = {"synapse": OUTPUTS["w"].dimensions, "value_unit": OUTPUTS["V"].dimensions, "error_cell": ("time",)}
MAX_ACTIONS = 200  # the error cell has a line of code for each
MAX_REST = 1_000_000  # dwells
# How far noise may move a weight: `weight_noise` over this many seconds, or a user's noise, whose size is unknown.
NOISY_SECONDS, OWN_NOISE_DRIFT = 1e4, 1e4
STIFFEST = 0.5  # the largest k dt that Brian2's integrators are trusted with

# Seconds to start, for each time step, and for each update of one synapse.
SPEED = {"numpy": (0.5, 70e-6, 10e-9), "cython": (0.5, 30e-6, 3e-9), "standalone": (3e-3, 0.5e-6, 1.5e-9)}


@dataclass(frozen=True, kw_only=True)
class RateNeuron(Biology, Model):
    """`dwell` is the time in each state (100 ms by default), and `dt` the time step (an eighth of that).

    `synapse`, `value_unit` and `error_cell` are Brian2 equations that you may replace, and `parameters` gives the
    constants that yours use. A synapse that is linear in z and δ, as the stock one is, is integrated exactly and
    only at its events, unless `factored` is False. Other equations go to the Brian2 integrator named by `method`.

    `Biology` lists the further options, such as `dopamine_delay`.
    """

    dwell: Any = None
    dt: Any = None
    backend: str = "auto"
    synapse: str
    value_unit: str = equations.VALUE_UNIT
    error_cell: str
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    method: str = "rk4"
    factored: bool = True

    continuous: ClassVar[bool]
    records = (*Model.records, *SIGNALS)

    def __post_init__(self) -> None:
        checks.choice("backend", self.backend, devices.BACKENDS)
        is_free = self.continuous and self.dwell is None  # on a stream, dt has no dwell to divide
        timing.time_grid(self.dt if is_free else self.dwell, self.dt)
        self._check_options()
        if self.parameters or self._changed_parts() or self.method != "rk4":
            from tdneuron.circuit.checking import check_equations

            if not isinstance(self.parameters, Mapping):
                raise InputError(
                    f"parameters must be a dict such as {{'tau': 2*second}}, not {self.parameters!r}."
                )
            own = {
                name: biology.checked(f"parameters[{name!r}]", each) for name, each in self.parameters.items()
            }
            object.__setattr__(self, "parameters", own)
            stock: Any = type(self)
            check_equations(self._unrested, stock().blueprint(), self._changed_parts(), list(own))
        if (self.imperfections or self._changed_parts()) and self.rest_rows > MAX_REST:
            raise InputError(
                f"The rest between episodes would last {self.rest_rows:,} dwells, and the limit is {MAX_REST:,}. "
                "Give a shorter one, such as rest=2*second."
            )

    @cached_property
    def rest_rows(self) -> int:
        """The dwells between episodes, after the one that delivers the last error."""
        dwell = math.prod(self.time_grid)
        if self.rest is not None:
            return max(0, math.ceil(float(self.rest) / dwell - 1e-9) - 1)
        seconds = self.pathway.lingers
        if "error_cell" in self._changed_parts():
            from tdneuron.circuit import lingering

            seconds += lingering.seconds(
                self._unrested, {**self.parameters, "dwell": dwell, "dt": self.time_grid[1]}
            )
        return max(0, math.ceil(seconds / dwell - 1e-9))

    @property
    def _all_parameters(self) -> dict[str, Any]:
        return {**self.parameters, **self._option_parameters()}

    @cached_property
    def _unrested(self) -> Blueprint:
        """The parts' equations with the options written in. The rest is worked out from these."""
        texts = {part: noise.named(part, getattr(self, part)) for part in PARTS}
        draws = [draw for _, of_part in texts.values() for draw in of_part]
        units = {name: timing.unit_of(value) for name, value in self._all_parameters.items()}
        arrays = {name: units[name] for name, value in self._all_parameters.items() if np.ndim(value)}
        return Blueprint(
            continuous=self.continuous,
            synapse=self._scaled(texts["synapse"][0]),
            value_unit=texts["value_unit"][0],
            error_cell=texts["error_cell"][0],
            parameters=tuple((name, unit) for name, unit in units.items() if name not in arrays),
            method=self.method,
            formulas=PLAIN_RULE.formulas,
            additions=Additions(
                False,
                self.pathway != Pathway(),
                (*draws, *[biology.WEIGHT_NOISE] * (self.weight_noise is not None)),
                (*arrays.items(), *[("bio_lost_at", "1")] * self._loses_synapses),
                **self._statements(),
            ),
        )

    def given(self, initial_weights: Floats) -> Given:
        """The circuit's data, for synapses that start with these (feature, action) weights."""
        self._check_bounds(initial_weights)
        values = self._all_parameters
        if self._loses_synapses:
            values["bio_lost_at"] = self._lost_at(len(initial_weights))
        arrays = {
            name: biology.by_synapse(name, values.pop(name), initial_weights.shape)
            for name, _ in self._unrested.additions.arrays
        }
        return Given(values, arrays, self.pathway, self.rest_rows, self.seed or 0)

    @property
    def drift(self) -> float:
        own = any(draw != biology.WEIGHT_NOISE for draw in self._unrested.additions.draws)
        spread = 0.0 if self.weight_noise is None else float(np.max(self.weight_noise))
        return spread * math.sqrt(NOISY_SECONDS) + OWN_NOISE_DRIFT * own

    def lengths(self, size: Size) -> dict[str, int]:
        return super().lengths(loading.rested(size, self.rest_rows))

    def _changed_parts(self) -> list[str]:
        for part in PARTS:
            if not isinstance(getattr(self, part), str):
                raise InputError(f"{part} must be a string of Brian2 equations, not {getattr(self, part)!r}.")
        return [part for part in PARTS if not forms.same(getattr(self, part), getattr(type(self), part))]

    @property
    def time_grid(self) -> tuple[int, float]:
        return timing.time_grid(self.dwell, self.dt)

    @property
    def runs_in_threads(self) -> bool:
        return self.backend == "standalone"

    def blueprint(self, rule: Rule = PLAIN_RULE, n_units: int = 1, intervened: bool = False) -> Blueprint:
        assert isinstance(rule, TraceRule)
        checks.whole_number("A neuron's number of actions", n_units - rule.has_actor, 0, MAX_ACTIONS)
        return replace(self._plain, formulas=rule.formulas, n_units=n_units, intervened=intervened)

    @cached_property
    def _plain(self) -> Blueprint:
        """The blueprint for TD(λ), which serves for any question that does not depend on the rule."""
        return replace(self._unrested, additions=self._unrested.additions._replace(rests=self.rest_rows > 0))

    def layout(self, job: Job) -> Layout:
        blueprint = self.blueprint(job.rule, job.size.actions, bool(job.batch.interventions))
        own = tuple(each for each in self._own_variables() if each.name in (*job.record, "dopamine"))
        return Layout(blueprint, self.factored, tuple(sorted(job.record)), own)

    def _own_variables(self) -> list[OwnVariable]:
        dopamine = [OwnVariable("dopamine", "error_cell", "Hz" if self.continuous else "1")]
        dopamine *= self._unrested.additions.dopamine
        if not (changed := self._changed_parts()):
            return dopamine
        from tdneuron.circuit.checking import own_variables

        return dopamine + [
            each for part in changed for each in own_variables(part, getattr(self._unrested, part))
        ]

    def recordable(self, rule: Rule) -> dict[str, Output]:
        own = {name: Output(PARTS[part], name, unit) for name, part, unit in self._own_variables()}
        return super().recordable(rule) | own

    @property
    def untouched_value(self) -> str | None:
        blueprint = self._plain
        if not (blueprint.can_factor and blueprint.linear_value) or blueprint.closing_features_learn:
            return None
        # A free-running synapse learns during the visit.
        return "arrival_value" if self.continuous else "value"

    def td_error_at_rest(self, reward: Floats) -> Floats:
        if self._plain.computes_td_error:
            return reward
        from tdneuron.circuit.checking import error_at_rest

        return error_at_rest(self._plain, self.parameters, math.prod(self.time_grid), reward)

    def refusal(self, rule: Rule, intervened: bool) -> str | None:
        if not isinstance(rule, TraceRule):
            return "a circuit runs only a TraceRule, since a forward view looks ahead in time"
        blueprint, formulas = self.blueprint(rule), rule.formulas
        if blueprint.local_correction and not blueprint.linear_value:
            return "a true online correction needs the linear value unit"
        if formulas.around_td_error[0] is None and not blueprint.computes_td_error:
            return "its error cell stands for reward + gamma*V_next - V_last, and the rule's error has no such terms"
        if isinstance(rule.lam, VariableLambda) and blueprint.additions.dopamine:
            return "dopamine_delay, dopamine_tau and a lesion of dopamine need a constant lam"
        if shared := {each.name for each in self._own_variables()} & set(formulas.state):
            return f"the rule and its equations both have a variable called {min(shared)}"
        return None

    def ready_for(self, job: Job) -> "RateNeuron":
        self.check_stiffness(job.rule)
        self.given(job.initial_weights)  # so that a mistake is refused before anything is compiled
        numpy_seconds = self._cost_on("numpy", job.size).seconds
        return self.on(devices.choose(self.backend, batched.BatchedCircuit(self.layout(job)), numpy_seconds))

    def circuit_for(self, rule: Rule) -> batched.BatchedCircuit:
        """What is compiled to replay a prediction rule."""
        return batched.BatchedCircuit(Layout(self.blueprint(rule), self.factored))

    def on(self, backend: str) -> Self:
        """A copy for another back end, without checking a user's equations again."""
        settled = object.__new__(type(self))
        vars(settled).update(vars(self), backend=backend)
        return settled

    def check_stiffness(self, rule: Rule) -> None:
        if self._plain.linear_synapse:
            return
        lam = getattr(rule, "lam", 0.0)
        least_lam = min(lam.values) if isinstance(lam, VariableLambda) else np.min(lam)
        rho, (steps, dt) = np.min(rule.gamma) * least_lam, self.time_grid
        if rho == 0:
            raise InputError(
                "At gamma × lam = 0 a trace decays infinitely fast, which only a synapse linear in z and δ can do. "
                "With your own synapse equations, or parameters that differ by synapse, use a small lam such as 0.02."
            )
        fastest = -np.log(rho) / (1 if self.trace_scale is None else float(np.min(self.trace_scale)))
        if fastest / steps > STIFFEST:
            needed = int(np.ceil(fastest / STIFFEST))
            raise InputError(
                f"At gamma × lam = {rho:g} a trace decays too fast to integrate your synapse equations with "
                f"dt = {dt * 1e3:g} ms. Use dt = dwell/{needed} or less."
            )

    def cost(self, size: Size) -> Cost:
        return self._cost_on("standalone" if self.backend == "auto" else self.backend, size)

    def _cost_on(self, backend: str, size: Size) -> Cost:
        start, per_step, per_update = SPEED[backend]
        size = loading.rested(size, self.rest_rows)
        steps = self.time_grid[0] * (2 if self.continuous else 1)
        reached = size.active * 8 if Layout(self._plain, self.factored).factored else size.features * steps
        per_row = steps * per_step + size.learners * (steps + size.actions * reached) * per_update
        n_bytes = 100 * size.synapses + 1000 * size.learners + size.runs * size.rows * (40 + 30 * size.active)
        n_bytes += 16 * size.learners * int(self.pathway.delay / self.time_grid[1])
        return Cost(start + size.rows * per_row + 30e-9 * size.synapses, n_bytes)

    def build(self, job: Job, name: str) -> "BuiltNeuron":
        """What `tdneuron.build` returns: the plain circuit."""
        from tdneuron.circuit.building import build

        self.check_stiffness(job.rule)
        return build(self.layout(job).blueprint, job, self.given(job.initial_weights), self.time_grid, name)

    def run(self, job: Job) -> dict[str, Floats]:
        return batched.run(
            self.layout(job), job, self.given(job.initial_weights), self.time_grid, self.backend
        )

    def run_paired(self, job: PairedJob) -> dict[str, Floats]:
        return self.run(job)  # each error cell has its own numbers anyway


@dataclass(frozen=True, kw_only=True)
class PhasicNeuron(RateNeuron, ActingModel):
    """δ is set at each transition and broadcast until the next. It equals the table to rounding, at any α."""

    synapse: str = equations.PHASIC_SYNAPSE
    error_cell: str = equations.PHASIC_ERROR_CELL
    continuous = False
    records = (*RateNeuron.records, "action_values")

    def _layout_to_act(self, job: ActingJob) -> Layout:
        return Layout(self.blueprint(job.rule, job.size.actions), self.factored, loop=Loop.of(job))

    def signals_in_action(self, rule: TraceRule) -> dict[str, Output]:
        return {name: each for name, each in self.recordable(rule).items() if name in ("delta", "dopamine")}

    def ready_to_act(self, job: ActingJob) -> Self:
        self.check_stiffness(job.rule)
        self.given(job.initial_weights)
        circuit = batched.BatchedCircuit(self._layout_to_act(job))
        needs_python = isinstance(job.task, GymTask)
        saved = self.on("numpy").acting_cost(job, job.size).seconds
        saved -= self.on("cython").acting_cost(job, job.size).seconds if needs_python else 0
        backend = devices.choose(self.backend, circuit, saved, needs_python)
        # An agent that gets stuck plays far longer than any forecast, so `execute` may still compile.
        is_open = (self.backend, backend, needs_python) == ("auto", "numpy", False)
        return self if is_open and devices.may_compile("standalone") else self.on(backend)

    def acting_cost(self, job: ActingJob, size: Size) -> Cost:
        seconds, n_bytes = self.cost(size._replace(runs=size.learners, settings=1))
        tape = size.learners * size.rows * (40 + 30 * size.active)  # which is written a row at a time
        kept = size.rows * (20 * size.active * bool(job.columns) + 16 * self.time_grid[0] * len(job.signals))
        return Cost(2 * seconds, n_bytes - tape + size.learners * (kept + 60 * size.episodes))

    def act(self, job: ActingJob) -> dict[str, Floats]:
        given = self.given(job.initial_weights)
        return acting.act(self._layout_to_act(job), job, given, self.time_grid, self.backend)


@dataclass(frozen=True, kw_only=True)
class ContinuousNeuron(RateNeuron):
    """Doya's free-running rule. It equals the table offline, and online at γ = 1; otherwise as α shrinks."""

    synapse: str = equations.CONTINUOUS_SYNAPSE
    error_cell: str = equations.CONTINUOUS_ERROR_CELL
    continuous = True

    def refusal(self, rule: Rule, intervened: bool) -> str | None:
        if not isinstance(rule, TraceRule):
            return super().refusal(rule, intervened)
        if rule.control or rule.trace != "accumulating":
            return "it has no steps, so it can only predict, with accumulating traces"
        if isinstance(rule.lam, VariableLambda):
            return "its calibration needs a constant lam"
        if intervened or not rule.formulas.is_td:
            return "it has no δ for each step, for an intervention or a rule other than TD(λ) to work on"
        if np.min(rule.gamma) == 0:
            return "at gamma = 0 its value would have to leak infinitely fast"
        return super().refusal(rule, intervened)
