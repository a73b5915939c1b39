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
    """The result of `fit`. Print it for a summary.

    Four models of the recording are scored by R² on stretches of time that they were not fitted to:

    - "events" has a fixed response to each kind of event.
    - "no learning" adds a slowly changing gain.
    - "history" is "no learning" plus the effects of the last interval and the last outcome.
    - "model" is "no learning" plus the theory's signal.

    The parameters are those of the best fit to the whole recording.
    """

    #: The theory's name.
    theory: str
    #: The best representation's name, or the theory's if it takes none.
    representation: str
    #: The score of "events".
    baseline_held_out_r2: float
    #: The score of "no learning".
    no_learning_held_out_r2: float
    #: The score of "history".
    history_held_out_r2: float
    #: The score of "model", which averages the representations by their support in each fold's training set.
    held_out_r2: float
    #: Whether "model" beats "no learning" by more than chance would, with its signal the right way up.
    learning_helps: bool
    #: Whether it also beats "history".
    beats_history: bool
    #: Student's t, across stretches of time, for "model" against "no learning".
    learning_t: float
    #: The same against "history".
    history_t: float
    #: Whether the theory's part runs against the recording, as it often does in a fit to mere noise.
    is_upside_down: bool
    #: Whether it does so and still beats "no learning", which is evidence against the theory.
    is_contrary: bool
    #: Each free parameter's `value`, its 95% interval from `low` to `high`, and whether it is `determined`.
    parameters: dict[str, Estimate]
    #: The parameters that were held, with their values.
    fixed: dict[str, float]
    #: The range that was searched for each free parameter.
    ranges: dict[str, Range]
    #: Each representation's own score.
    held_out_r2_of: dict[str, float]
    #: Each representation's chance of being the best.
    support: dict[str, float]
    #: The best parameters under each representation.
    values_of: dict[str, dict[str, float]]
    #: The largest difference in δ between the neuron and the table, or None if the neuron was not run.
    neuron_gap: float | None
    #: Cautions about this fit, as sentences.
    notes: list[str]
    #: The rule at its fitted parameters, or None for a `Theory`.
    rule: TraceRule | None
    #: The sensor's fitted kernel, baseline and gain on negative errors.
    readout: Readout
    #: The best fit's signals. Its `dopamine` is the theory's part alone, without the events' fixed responses.
    prediction: Prediction
    #: A row for each recorded step, with the recording and each model's prediction.
    traces: pd.DataFrame
    #: A row for each event, with δ, the value and the recorded response.
    events: pd.DataFrame
    #: The fitted response at each lag, to each kind of event and to the theory's signal.
    kernels: pd.DataFrame
    #: How much worse the fit gets as each parameter is moved, in standard errors.
    profiles: pd.DataFrame

    def __repr__(self) -> str:
        return wording.of_fit(self)

    @property
    def ladder(self) -> dict[str, float]:
        """The held-out R² of each of the four models, by name."""
        return {rung: getattr(self, f"{column}_r2") for rung, column in wording.RUNGS.items()}

    def summary(self) -> dict[str, Any]:
        """The scores, verdicts and estimates as a dict of plain values."""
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
