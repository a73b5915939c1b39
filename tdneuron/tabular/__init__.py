"""The discrete-time algorithms. They share no learning code with the circuits, which they check."""

from dataclasses import dataclass

from tdneuron.checks import Floats
from tdneuron.model import Cost, Job, Model, Size
from tdneuron.rules import BackwardView
from tdneuron.tabular.replay import replay


@dataclass(frozen=True, kw_only=True)
class Tabular(Model):
    """The textbook's algorithms, on a table of states or on linear features."""

    def run(self, job: Job) -> dict[str, Floats]:
        outputs = self.blank_outputs(job)
        assert isinstance(job.rule, BackwardView)
        replay(job, job.rule, outputs)
        return outputs

    def cost(self, size: Size) -> Cost:
        per_row = size.active * (30e-9 + 2e-9 * size.settings)
        return Cost(1e-4 + size.runs * size.rows * per_row + 5e-9 * size.synapses, 8 * size.synapses)
