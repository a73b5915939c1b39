"""One animal's fit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tdneuron.lab.fitting import wording
from tdneuron.lab.fitting.profiles import Estimate
from tdneuron.lab.prediction import Prediction
from tdneuron.lab.readout import Readout
from tdneuron.ranges import Range
from tdneuron.rules.trace_rule import TraceRule


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fit:
    """The ladder's scores on held-out stretches, and the best model on the whole recording. Print it for a summary."""

    theory: str
    representation: str  # the best one, or the name of a theory that has none

    baseline_held_out_r2: float  # the events rung
    no_learning_held_out_r2: float
    history_held_out_r2: float
    held_out_r2: float  # the representations' mean, weighted by their support within each fold's training set
    learning_helps: bool  # the model beats the no-learning rung by more than chance would
    beats_history: bool  # and that rung too
    learning_t: float  # Student's t, over stretches, for each of those two
    history_t: float
    is_upside_down: bool  # the theory's part runs against the recording, as a fit to mere noise often does
    is_contrary: bool  # it does so and beats the no-learning rung, which is evidence against the theory

    parameters: dict[str, Estimate]
    fixed: dict[str, float]
    ranges: dict[str, Range]
    held_out_r2_of: dict[str, float]  # for each representation, as are the next two
    support: dict[str, float]  # the chance of being the best
    values_of: dict[str, dict[str, float]]
    neuron_gap: float | None  # the largest difference in δ between the neuron and the table
    notes: list[str]

    rule: TraceRule | None
    readout: Readout
    prediction: Prediction  # its dopamine is the theory's part alone, without the events' fixed responses
    traces: pd.DataFrame  # a row for each recorded step
    events: pd.DataFrame  # a row for each event, with δ, the value and the response
    kernels: pd.DataFrame
    profiles: pd.DataFrame

    def __repr__(self) -> str:
        return wording.of_fit(self)

    @property
    def ladder(self) -> dict[str, float]:
        """Each rung's held-out R²."""
        return {rung: getattr(self, f"{column}_r2") for rung, column in wording.RUNGS.items()}

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values."""
        plain = {
            name: value for name, value in vars(self).items() if isinstance(value, str | float | bool | None)
        }
        plain.pop("rule", None)
        return plain | {
            "held_out_r2_of": self.held_out_r2_of,
            "support": self.support,
            "parameters": {name: estimate._asdict() for name, estimate in self.parameters.items()},
            "fixed": self.fixed,
            "readout": {"baseline": self.readout.baseline, "kernel": self.readout.kernel},
            "step": self.prediction.experiment.step,
            "notes": self.notes,
        }
