"""Fitting TD(λ) and its readout to a recording, scored on stretches of time that no fit has seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.circuit.neurons import PhasicNeuron
from tdneuron.errors import InputError
from tdneuron.lab import intervals, units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.prediction import Prediction, check_parts, predict
from tdneuron.lab.readout import Readout
from tdneuron.lab.recordings import read_recording
from tdneuron.lab.regression import N_FOLDS, Observed, Regression, without
from tdneuron.lab.representations import Representation, usual_representations
from tdneuron.lab.search import LOWEST, Search, settings_at
from tdneuron.model import Model
from tdneuron.rules import TDLambda
from tdneuron.simulation import simulate

BASELINE_SECONDS = 4.0
MAX_LAGS = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """The best model on the whole recording, and the scores on held-out stretches.

    `held_out_r2` is that of the whole procedure: each fold's representation, parameters and kernel come from the
    other folds. The baseline is regression on 4 s of time-shifted cues and rewards. `neuron_gap` is the largest
    difference in δ between the neuron and the table, at the best fit. `traces` has a row for each recorded step.
    """

    representation: str
    rule: TDLambda
    readout: Readout
    parameters: dict[str, intervals.Estimate]
    held_out_r2: float
    baseline_held_out_r2: float
    no_learning_held_out_r2: float
    learning_helps: bool
    held_out_r2_of: dict[str, float]
    neuron_gap: float | None
    prediction: Prediction
    traces: pd.DataFrame

    def summary(self) -> dict[str, Any]:
        """The figures, as plain values."""
        plain = {
            name: value for name, value in vars(self).items() if isinstance(value, str | float | bool | None)
        }
        return plain | {
            "held_out_r2_of": self.held_out_r2_of,
            "parameters": {name: estimate._asdict() for name, estimate in self.parameters.items()},
            "readout": {"baseline": self.readout.baseline, "kernel": self.readout.kernel},
            "step": self.prediction.experiment.step,
        }


def fit(
    experiment: Experiment,
    recording: Any,
    representations: Mapping[str, Representation] | None = None,
    *,
    kernel: float = 2.0,
    confirm_on: Model | None = PhasicNeuron(),  # noqa: B008 (it is frozen)
    progress: bool = False,
) -> Fit:
    """Fit α, γ, λ, the gain of negative errors and a free sensor kernel of `kernel` seconds.

    `recording` is anything that `read_recording` takes, or for several days a list, with None for a day that
    has none. `representations` names those to compare. The search runs on the table, and the best fit runs
    again on the model `confirm_on`.
    """
    if not isinstance(representations, Mapping | None):
        raise InputError(
            f'representations must be a dict such as {{"csc": CSC()}}, not {representations!r:.80}.'
        )
    check_parts(experiment, (representations or {}).values())
    candidates = representations or usual_representations(experiment)
    observed = Observed(experiment, _for_each_day(experiment, recording))
    n_lags = max(1, int(units.step_at(units.positive("kernel", kernel), experiment.step)))
    baseline_lags = units.steps_in(BASELINE_SECONDS, experiment.step)
    checks.whole_number(
        "The number of steps in a kernel, which a longer step lowers,",
        max(n_lags, baseline_lags),
        1,
        MAX_LAGS,
    )

    points, costs, held_out, overall = {}, {}, {}, {}
    with tqdm(total=len(candidates) * (N_FOLDS + 2), unit="fit", disable=not progress) as bar:
        for name, representation in candidates.items():
            bar.set_description(name)
            search, fits = Search(experiment, representation, observed, n_lags), []
            for folds in [*map(without, range(N_FOLDS)), range(N_FOLDS)]:
                bar.update()
                fits.append(search.best(folds))
            best = fits.pop()
            points[name], costs[name] = np.array([each.x for each in fits]), [each.cost for each in fits]
            held_out[name] = np.sum(
                [search.regression(x).held_out(k) for k, x in enumerate(points[name])], axis=0
            )
            overall[name] = best, search.regression(best.x).solve_with_shrinkage(range(N_FOLDS))
            # α = 0 leaves δ as the reward itself, under any perturbations.
            unlearned = search.regression(np.array([-np.inf, *LOWEST[1:3], 1]))
            del search, fits
            bar.update()

    chosen = np.argmin(list(costs.values()), axis=0)[observed.fold]
    traces = {
        "recorded": observed.signal,
        "held_out": np.array(list(held_out.values()))[chosen, np.arange(len(chosen))],
        "baseline_held_out": Regression(observed, _event_trains(experiment), baseline_lags).cross_validated(),
        "no_learning_held_out": unlearned.cross_validated(),
    }
    name = min(overall, key=lambda each: overall[each][0].cost)
    best, coefficients = overall[name]
    rule = TDLambda(**settings_at(best.x))  # type: ignore[arg-type]
    readout = Readout(
        baseline=float(coefficients[-1]), negative_gain=float(best.x[3]), kernel=coefficients[:-1]
    )
    prediction = predict(experiment, rule, candidates[name], readout=readout)
    helps = intervals.explains_more(observed, traces["held_out"], traces["no_learning_held_out"])

    gap = None
    if confirm_on is not None:
        errors = simulate(rule, experiment.episodes(candidates[name]), confirm_on, record="td_error")[
            "td_error"
        ]
        gap = float(np.abs(errors.values - prediction.signals["td_error"].values).max())
    where = {
        "day": experiment.day[observed.steps],
        "time": experiment.time[observed.steps],
        "fold": observed.fold,
    }
    return Fit(
        representation=name,
        rule=rule,
        readout=readout,
        parameters=intervals.estimates(best, points[name], observed, experiment.step, helps),
        held_out_r2=observed.r2(traces["held_out"]),
        baseline_held_out_r2=observed.r2(traces["baseline_held_out"]),
        no_learning_held_out_r2=observed.r2(traces["no_learning_held_out"]),
        learning_helps=helps,
        held_out_r2_of={each: observed.r2(predicted) for each, predicted in held_out.items()},
        neuron_gap=gap,
        prediction=prediction,
        traces=pd.DataFrame(
            where | traces | {"fitted": prediction.signals["dopamine"].values[observed.steps]}
        ),
    )


def _for_each_day(experiment: Experiment, recording: Any) -> list[Any]:
    listed, n_days = recording if isinstance(recording, list | tuple) else [recording], experiment.day[-1] + 1
    if len(listed) != n_days or all(each is None for each in listed):
        raise InputError(
            f"The experiment has {n_days} day(s). Give a recording for each, or None where there is none. "
            "For arrays, use Recording(time, signal)."
        )
    return [None if each is None else read_recording(each) for each in listed]


def _event_trains(experiment: Experiment) -> list[Floats]:
    """Each cue's and reward's count in each step, and the rewards' sizes too where they differ."""
    trains = [
        1.0 * np.bincount(experiment.steps_of(name), minlength=len(experiment)) for name in experiment.stimuli
    ]
    if any(experiment.named(name)["magnitude"].nunique() > 1 for name in experiment.rewards):
        trains.append(experiment.reward)
    return trains
