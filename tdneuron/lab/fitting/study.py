"""Everything that one animal's fit needs, checked and laid on the experiment's steps before any search starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.circuit.neurons import PhasicNeuron
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import alignment, covariates
from tdneuron.lab.fitting.observed import Observed, binned
from tdneuron.lab.fitting.predictors import kernel_lags
from tdneuron.lab.fitting.space import Signals, Space
from tdneuron.lab.prediction import check_parts, paced
from tdneuron.lab.recordings import Recording, read_recording
from tdneuron.lab.representations import Representation
from tdneuron.lab.rivals.named import theory_of
from tdneuron.lab.rule_theory import RuleTheory
from tdneuron.lab.showing import full_repr
from tdneuron.lab.theories import Theory
from tdneuron.model import Model
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.arguments import check_model

CLOCKS = ("check", "correct", "trust")
MOST_CORRECTIONS = 3


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """The options of `fit` that a cohort's animals share."""

    representations: Mapping[str, Representation] | None = None
    theory: TraceRule | Theory | str | None = None
    fixed: Mapping[str, Any] | None = None
    bounds: Mapping[str, Any] | None = None
    kernel: float = 2.0
    clock: str = "check"
    confirm_on: Model | None = PhasicNeuron()

    def __post_init__(self) -> None:
        examples = {
            "representations": '{"csc": CSC()}',
            "fixed": '{"lam": 0}',
            "bounds": '{"alpha": (0.01, 1)}',
        }
        for name, example in examples.items():
            if not isinstance(given := getattr(self, name), Mapping | None):
                raise InputError(f"{name} must be a dict such as {example}, not {given!r:.80}.")
        checks.choice("clock", self.clock, CLOCKS)

    def theory_for(self, experiment: Experiment) -> Theory:
        theory = theory_of("td" if self.theory is None else self.theory, experiment.step)
        if isinstance(theory, TraceRule) and not theory.control:
            if self.confirm_on is not None:
                check_model(self.confirm_on, theory, bool(experiment.perturbations))
            return RuleTheory(rule=theory)
        if not isinstance(theory, Theory):
            raise InputError(
                "theory must be a TraceRule that learns values of states, such as PearceHall(alpha=0.1, gamma=0.98), "
                f"a Theory such as ANCCR(), or the name of a stock one, not {theory!r:.80}."
            )
        if self.representations and not theory.takes_representations:
            raise InputError(
                f"{type(theory).__name__} takes no representations, and so no reach. Leave them out."
            )
        return theory.settled(experiment)

    def candidates(self, experiment: Experiment) -> dict[str, Space]:
        check_parts(experiment, (self.representations or {}).values())
        theories = self.theory_for(experiment).variants(experiment, self.representations)
        return {
            name: Space(each, experiment, self.fixed or {}, self.bounds or {})
            for name, each in theories.items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class Animal:
    """One animal's data, for `fit_cohort` and `compare_theories`. The three fields are as for `fit`."""

    experiment: Experiment
    recording: Any
    covariates: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        days = self.recording if isinstance(self.recording, list | tuple) else [self.recording]
        recorded = f"{sum(each is not None for each in days)} of {len(days)} day(s) recorded"
        names = ", ".join(map(str, self.covariates)) if isinstance(self.covariates, Mapping) else ""
        return f"<Animal: {self.experiment!r:.100}, {recorded}{f', with {names}' if names else ''}>"


class Study:
    def __init__(self, animal: Animal, procedure: Procedure) -> None:
        self.experiment = experiment = animal.experiment
        self.candidates = procedure.candidates(experiment)
        self.confirm_on = paced(procedure.confirm_on, experiment.step)
        self.lags = kernel_lags(procedure.kernel, experiment.step)
        self.notes: list[str] = []

        given = _for_each_day(experiment, animal.recording, "a recording")
        shifts = [self._shifts(day, each, procedure.clock) if each else [] for day, each in enumerate(given)]

        def retimed(series: list[Any]) -> list[Any]:
            """Those that share the recording's clock move with it."""
            for day, own in enumerate(shifts):
                if own and series[day] and np.isin(series[day].time, given[day].time).mean() > 0.9:
                    for shift in own:
                        series[day] = shift.corrected(series[day])
            return series

        recordings = retimed(given.copy())
        self.observed = Observed.of(experiment, recordings)
        self.control = np.full(len(experiment), np.nan)
        for day, each in enumerate(recordings):
            if each is not None and each.control is not None:
                steps, means = binned(experiment, day, each.time, each.control)
                self.control[steps] = means
        self.control = self.control[self.observed.steps]

        if not isinstance(animal.covariates, Mapping | None):
            raise InputError(
                f'covariates must be a dict such as {{"speed": …}}, not {animal.covariates!r:.80}.'
            )
        self.covariates: dict[str, Floats] = {}
        for name, values in (animal.covariates or {}).items():
            if covariates.is_array(values):
                on_steps = checks.array_with_gaps(f"The covariate {name}", values)
            else:
                series = _for_each_day(experiment, values, f"the covariate {name}")
                on_steps = covariates.resampled(experiment, retimed(series))
            self.covariates[str(name)] = covariates.checked(name, on_steps, experiment, self.observed.steps)

    def identity(self) -> list[Any]:
        """The text and arrays that set this fit apart from any whose results could differ."""
        experiment, observed = self.experiment, self.observed
        parts = [experiment.arguments, self.confirm_on, self.lags, self.notes]
        parts += map(full_repr, experiment.perturbations)
        parts += [pd.util.hash_pandas_object(experiment.events).to_numpy(), observed.steps, observed.signal]
        parts += [self.control, list(self.covariates), *self.covariates.values()]
        for name, space in self.candidates.items():
            # A theory's code can change while its name and fields do not. What it gives tells.
            signals = Signals(space, observed.steps, self.lags)
            parts += [name, full_repr(space.theory), space.fixed, space.ranges]
            parts += map(signals.shown, space.starts()[:3])
        return parts

    def _shifts(self, day: int, recording: Recording, clock: str) -> list[alignment.Misalignment]:
        """Those to undo, in turn. A drift may show only once a large offset is gone."""
        alignment.check_overlap(self.experiment, day, recording)
        if clock == "trust":
            return []
        where, shifts = self.experiment.on_day(day), []
        for _ in range(MOST_CORRECTIONS):
            if not (shift := alignment.misalignment(self.experiment, day, recording, self.lags)):
                break
            if clock == "check":
                raise InputError(
                    f"{where}The clocks seem not to match: {shift}. To move the recording by that much, pass "
                    'clock="correct" or --clock correct. If the clocks are right, the log may lack an event, or the '
                    'responses may need a longer kernel; clock="trust" or --clock trust skips this check.'
                )
            self.notes.append(f"{where}The recording was moved onto the log's clock, because {shift}.")
            shifts.append(shift)
            recording = shift.corrected(recording)
        alignment.check_throughout(self.experiment, day, recording, self.lags)
        return shifts


def _for_each_day(experiment: Experiment, given: Any, what: str) -> list[Any]:
    listed = given if isinstance(given, list | tuple) else [given]
    if (
        len(listed) != len(experiment.logs)
        or all(each is None for each in listed)
        or any(map(covariates.is_array, listed))
    ):
        raise InputError(
            f"The experiment has {len(experiment.logs)} day(s). Give {what} for each, or None where there is none. "
            "For arrays, use Recording(time, signal)."
        )
    return [
        None if each is None else read_recording(each).on_clock_of(log)
        for each, log in zip(listed, experiment.logs, strict=True)
    ]
