"""`build`: a neuron's Brian2 objects, for a network of your own."""

from typing import Any, Protocol, TypeVar, cast, runtime_checkable

from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.job import Job
from tdneuron.model import Model
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.arguments import make_job

Built_co = TypeVar("Built_co", covariant=True)


@runtime_checkable
class Buildable(Protocol[Built_co]):
    def build(self, job: Job, name: str) -> Built_co: ...


def build(
    rule: TraceRule,
    episodes: list[Episode],
    model: Buildable[Built_co],
    initial_weights: Any = None,
    *,
    name: str = "td",
) -> Built_co:
    """Make a neuron's Brian2 objects, for you to run in a network of your own.

    They are made on the active Brian2 device, and learn from `episodes` as they would in `simulate`. Their names
    start with `name`, so give each neuron in one network its own.
    """
    if not isinstance(model, Buildable):
        raise InputError(
            f"build takes a PhasicNeuron, a ContinuousNeuron or a SpikingNeuron, not {model!r:.80}."
        )
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"name must be letters, digits and underscores, but it is {name!r}.")
    job, grid, has_runs = make_job(rule, episodes, cast(Model, model), initial_weights, ())
    if has_runs or grid.axes or job.batch.cumulants:
        raise InputError(
            "build makes one neuron. Give it one list of episodes with a single reward, and a rule that sweeps nothing."
        )
    return model.build(job, name)
