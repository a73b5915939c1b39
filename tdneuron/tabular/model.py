"""The table, as a model for `simulate`."""

from dataclasses import dataclass

from tdneuron.acting_job import ActingJob, ActingModel
from tdneuron.checks import Floats
from tdneuron.job import Job, PairedJob, Size
from tdneuron.model import Cost, Model
from tdneuron.rules.forward import FORWARD_VIEWS
from tdneuron.rules.rule import Rule
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tabular.acting import play
from tdneuron.tabular.forward import look_ahead
from tdneuron.tabular.forward_work import values_per_step
from tdneuron.tabular.replay import replay
from tdneuron.tasks.gym import GymTask


@dataclass(frozen=True, kw_only=True)
class Tabular(ActingModel):
    """The model that runs a rule as the textbook does, step by step, on a table of states or on linear features.

    It runs every rule, and is the reference that the neurons are checked against.
    """

    records = (*Model.records, "action_values")

    def run(self, job: Job) -> dict[str, Floats]:
        outputs = self.blank_outputs(job)
        if isinstance(job.rule, TraceRule):
            replay(job, job.rule, outputs)
        else:
            look_ahead(job, outputs)
        return outputs

    def run_paired(self, job: PairedJob) -> dict[str, Floats]:
        return self.run(job)

    def cost(self, size: Size) -> Cost:
        per_row = (8e-9 + 3e-9 * size.active) * (1 + size.settings / 8)
        return Cost(1e-4 + size.runs * size.rows * per_row + 5e-9 * size.synapses, 8 * size.synapses)

    def act(self, job: ActingJob) -> dict[str, Floats]:
        return play(job)

    def acting_cost(self, job: ActingJob, size: Size) -> Cost:
        # Starting other processes takes seconds, and so pays only for longer chunks.
        start, of_world = (0.5, 10e-6) if isinstance(job.task, GymTask) else (2e-4, 40e-9)
        per_step = of_world + 3e-9 * size.active * size.actions
        seconds = start + 3e-5 * size.settings + size.learners * size.rows * per_step
        logged = size.rows * len(job.columns) * (size.active if "feature" in job.columns else 1)
        return Cost(seconds, 40 * size.synapses + size.learners * (48 * size.episodes + 16 * logged))

    def refusal(self, rule: Rule, intervened: bool) -> str | None:
        if isinstance(rule, TraceRule):
            return None
        if type(rule) not in FORWARD_VIEWS:
            return "nothing says what it does. A rule of your own must extend TraceRule"
        if intervened:
            return "the episodes intervene on δ, and a forward view does not learn from δ as TDLambda does"
        return None

    @property
    def untouched_value(self) -> str:
        return "value"

    def ready_for(self, job: Job) -> Model:
        return self if isinstance(job.rule, TraceRule) else _LookingAhead(values=values_per_step(job))


@dataclass(frozen=True, kw_only=True)
class _LookingAhead(Tabular):
    """The table, with the costs of a forward view that reads this many `values` in a step."""

    values: float

    def cost(self, size: Size) -> Cost:
        per_row = 5e-9 + (2 + self.values) * (2e-9 + 1e-9 * size.active)
        seconds = 1e-4 + size.learners * size.rows * per_row + 2e-9 * size.synapses
        return Cost(seconds, 8 * size.synapses + 32 * size.runs * size.rows)
