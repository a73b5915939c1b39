"""A rate neuron's Brian2 objects, for a network of your own."""

from dataclasses import dataclass
from typing import Any

import brian2

from tdneuron.circuit import backends
from tdneuron.circuit.neurons import RateNeuron
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.rules import Rule
from tdneuron.simulation import make_job


@dataclass(frozen=True)
class BuiltNeuron:
    """Add your own objects to `network`, or `network.objects` to yours, and run for `duration`.

    `features` has `x`, `synapses` have `w` and `z`, `value_units` have `V`, and `error_cell` has `broadcast`,
    the δ that the synapses hear. The last feature is blank. `clock` ticks at every time step.
    """

    network: Any
    features: Any
    synapses: Any
    value_units: Any
    error_cell: Any
    clock: Any
    duration: Any


def build(
    rule: Rule, episodes: list[Episode], model: RateNeuron, initial_weights: Any = None, *, name: str = "td"
) -> BuiltNeuron:
    """Make the circuit that `simulate` would run, on the active Brian2 device, and leave it to you to run.

    Its objects' names start with `name`, so give each neuron in one network its own.
    """
    if not isinstance(model, RateNeuron):
        raise InputError(f"build takes a PhasicNeuron or a ContinuousNeuron, not {model!r:.80}.")
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"name must be letters, digits and underscores, but it is {name!r}.")
    job, grid, has_runs = make_job(rule, episodes, model, initial_weights, ())
    if has_runs or grid.axes:
        raise InputError(
            "build makes one neuron. Give it one list of episodes, and a rule that sweeps nothing."
        )
    model.check_stiffness(job.rule)
    setup = model.setup(job, observed=True)
    circuit = backends.build(setup, name)
    groups = (circuit[key] for key in ("features", "synapses", "units", "error", "steps"))
    return BuiltNeuron(circuit.network, *groups, setup.seconds * brian2.second)  # type: ignore[call-arg]
