"""Everything that decides a rate circuit's code. Sizes, settings and episodes are data, and are not here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tdneuron.circuit import equations, forms
from tdneuron.circuit.biology import Additions
from tdneuron.episode import INTERVENTIONS
from tdneuron.rules.expressions import substituted
from tdneuron.rules.formulas import ZERO, Formulas


class OwnVariable(NamedTuple):
    """One that a user's equations define."""

    name: str
    part: str  # "synapse", "value_unit" or "error_cell"
    unit: str


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    """In the circuit, a name that the rule uses starts with `rule_`, and a working variable of it with `rule__`."""

    continuous: bool
    synapse: str
    value_unit: str
    error_cell: str
    parameters: tuple[tuple[str, str], ...]  # the name and unit of each constant in a user's equations
    method: str  # Brian2's integrator, for equations that have no exact solution here
    formulas: Formulas
    n_units: int = 1  # a value unit for each action, and then the critic if there is one
    intervened: bool = False
    additions: Additions = Additions()  # noqa: RUF009 (it is a tuple)

    @property
    def n_actions(self) -> int:
        return self.n_units - self.formulas.has_actor

    @cached_property
    def linear_synapse(self) -> forms.LinearSynapse | None:
        """The synapse's coefficients, if it has the form that can be solved exactly and factored."""
        constants = {"alpha", "gamma", "k", "eta", "c", *dict(self.parameters)}
        form = forms.linear_synapse(self.synapse, constants)
        return None if form is None or (form.inflow and not self.continuous) else form

    @property
    def can_factor(self) -> bool:
        """Whether nothing but linear learning moves a weight."""
        return self.linear_synapse is not None and not self.additions.after_step

    @cached_property
    def linear_value(self) -> bool:
        return forms.says(self.value_unit, V="drive")

    @cached_property
    def computes_td_error(self) -> bool:
        """Whether the error cell adds nothing of its own."""
        if self.continuous:
            return forms.says(self.error_cell, delta="-L*V", impulse="G*reward + V_next - V_last")
        return forms.says(self.error_cell, delta="reward + gamma*V_next - V_last")

    @property
    def tape(self) -> dict[str, str]:
        """What the circuit reads from the world at each transition, with its type."""
        columns = {"reward": "1", "starting": "boolean", "closing": "boolean", "action": "integer"}
        if self.additions.rests:
            columns["bio_resting"] = "boolean"
        if not self.linear_value:
            columns["terminal"] = "boolean"
        if "behaviour_chance" in self.formulas.names:
            columns["rule_behaviour_chance"] = "1"
        if self.formulas.target == "table":
            columns |= {f"rule__target_{action}": "1" for action in range(self.n_actions)}
        return columns | (dict.fromkeys(INTERVENTIONS, "1") if self.intervened else {})

    @property
    def begins(self) -> str:
        """Whether an episode begins. `starting` is true in a rest too, where there is also nothing to compare."""
        return "(starting and not bio_resting)" if self.additions.rests else "starting"

    @property
    def closing_features_learn(self) -> bool:
        """Whether a lingering δ can meet the free-running traces of a truncated episode's last features."""
        return self.continuous and (self.additions.dopamine or self.additions.rests)

    @property
    def flags(self) -> list[str]:
        """What `begins` reads."""
        return ["starting", *["bio_resting"] * self.additions.rests]

    @property
    def heard(self) -> dict[str, str]:
        """The error cell's variables for the δ and the impulse that reach the synapses."""
        if self.additions.dopamine:
            return {"delta": "bio_heard", "impulse": "bio_impulse"}
        return {"delta": "broadcast", "impulse": "broadcast_impulse"}

    @property
    def keep(self) -> str:
        """What multiplies every trace at a transition. It is 0 as an episode starts."""
        return "rule_keep" if self.formulas.shapes_traces else f"int(not {self.begins})"

    def trace_rise(self, z: str = "z") -> str:
        shaped = {"rise": "rule_rise", "overlap_left": "rule_keep*overlap_left"}
        names = {"z": z, **(shaped if self.formulas.shapes_traces else {"rise": "1"})}
        return substituted(equations.TRACE_RISE[self.formulas.trace], names | self._chosen)

    @property
    def local_correction(self) -> str | None:
        """The part of correction (z - x) that no broadcast can bring, to be taken from w."""
        return (
            None
            if self.formulas.correction == ZERO
            else substituted("chosen*x_left*rule_correction", self._chosen)
        )

    @property
    def _chosen(self) -> dict[str, str]:
        return {"chosen": "1"} if self.n_units == 1 else {}
