"""What the batched circuit has besides its blueprint: how its synapses are stored, and what it records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tdneuron.circuit.blueprint import Blueprint, OwnVariable
from tdneuron.circuit.closed_loop.loop import Loop
from tdneuron.job import SIGNALS
from tdneuron.model import Model

# A fold shrinks traces by FOLD_BELOW or more, so after this many they are below rounding error.
FOLDS_REMEMBERED = 6

GROUP_OF_PART = {"synapse": "synapses", "value_unit": "units", "error_cell": "error"}
GROUP_OF_RECORD = {
    **dict.fromkeys(("step_weights", "episode_weights", "z", "w"), "synapses"),
    **{"x": "features", "V": "units", "action_values": "units"},
}


@dataclass(frozen=True)
class Layout:
    """Layouts that differ only in `record` are equal, since one binary has every monitor that is `recordable`."""

    blueprint: Blueprint
    may_factor: bool = True
    record: tuple[str, ...] = field(default=(), compare=False, repr=False)
    own: tuple[OwnVariable, ...] = ()  # any dopamine, and those of `record` that a user's equations define
    loop: Loop | None = None  # if the learners choose their own actions

    @property
    def factored(self) -> bool:
        return self.may_factor and self.blueprint.can_factor

    @property
    def recordable(self) -> tuple[str, ...]:
        if self.loop:  # which records with spools
            return ()
        blueprint = self.blueprint
        of_kind = ["arrival_value"] if blueprint.continuous else ["action_values"]
        return (
            *Model.records,
            *SIGNALS,
            *of_kind,
            *blueprint.formulas.state,
            *(each.name for each in self.own),
        )

    @property
    def needs_held_weights(self) -> bool:
        """Whether each synapse must keep `w_held`, its weight as the episode began, whatever is recorded."""
        return self.blueprint.formulas.offline or not self.factored

    @property
    def holds_weights(self) -> bool:
        return self.needs_held_weights or "episode_weights" in self.record

    @property
    def tape(self) -> Mapping[str, str]:
        extra = {"episode": self.holds_weights, "lambda_index": self.blueprint.formulas.variable_lambda}
        return self.blueprint.tape | {name: "integer" for name, is_needed in extra.items() if is_needed}

    @property
    def monitors(self) -> dict[str, str]:
        """Each monitor that the records need, and the group that writes to it."""
        groups = GROUP_OF_RECORD | {each.name: GROUP_OF_PART[each.part] for each in self.own}
        wanted = {name: groups.get(name, "error") for name in self.record}
        return wanted | ({"impulse": "error"} if self.blueprint.continuous and "delta" in wanted else {})

    def is_signal(self, name: Any) -> bool:
        """Whether this record has a sample at every time step."""
        return name in SIGNALS or name in (each.name for each in self.own)
