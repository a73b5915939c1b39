"""The tables of a fit: its traces, events, kernels and profiles."""

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.lab import units
from tdneuron.lab.fitting import ladder
from tdneuron.lab.fitting.study import Study
from tdneuron.lab.prediction import Prediction

RESPONSE = 1.0  # seconds after an event


def traces(study: Study, climbed: ladder.Climbed, gain: Floats) -> pd.DataFrame:
    experiment, observed, training = study.experiment, study.observed, climbed.training
    response, control = training.parts(climbed.found[climbed.best].solution)
    background = control + training.baseline(observed.signal - response - control)
    return pd.DataFrame(
        {
            "day": np.array(experiment.days)[experiment.day[observed.steps]],
            "time": experiment.time[observed.steps],
            "fold": observed.fold,
            "stretch": observed.stretch,
            "recorded": observed.signal,
            **climbed.held_out,
            "held_out_background": climbed.background,
            "fitted": background + response,
            "background": background,
            "gain": gain / gain.mean(),
            "delay": (training.delay * experiment.step).round(9),
            "step": observed.steps,
        }
    )


def events(prediction: Prediction, traces: pd.DataFrame) -> pd.DataFrame:
    """The mean over the second after each event, above the baseline and the control. NaN if some of it is missing."""
    experiment = prediction.experiment
    first = experiment.events["step"].to_numpy()
    length = units.steps_in(RESPONSE, experiment.step)
    ends = np.minimum(first + length, experiment.day_start[experiment.day[first] + 1])
    start, stop = np.searchsorted(traces["step"], [first, ends])
    usual = length / np.median(np.diff(traces["step"]))  # samples may be further apart than steps
    count = np.where(stop - start >= max(0.9 * np.floor(usual), 1), stop - start, np.nan)

    def mean(column: str, background: str) -> Floats:
        totals = np.append(0, np.cumsum(traces[column] - traces[background]))
        return (totals[stop] - totals[start]) / count

    return (
        prediction.table()
        .drop(columns="dopamine")
        .assign(
            day=np.array(experiment.days)[experiment.day[first]],
            response=mean("recorded", "background"),
            **{name: mean(name, "held_out_background") for name in ("held_out", "no_learning_held_out")},
        )
    )


def kernels(study: Study, climbed: ladder.Climbed, sensor: Floats, gain: float) -> pd.DataFrame:
    """At the mean gain. The theory's is for a signal of 1, and each other is for one event."""
    whole, solution = climbed.training.whole, climbed.found[climbed.best].solution
    widths = [term.shapes.shape[1] for term in climbed.terms]
    own = solution.coefficients[whole.predictors.n_gained - sum(widths) : whole.predictors.n_gained]
    curves = [("theory", study.lags.start, sensor)] + [
        (term.name, term.first_lag, gain * (term.shapes @ values) / term.unit)
        for term, values in zip(climbed.terms, np.split(own, np.cumsum(widths)[:-1]), strict=True)
    ]
    tables = (
        pd.DataFrame(
            {"kernel": name, "lag": (first + np.arange(len(curve))) * study.experiment.step, "value": curve}
        )
        for name, first, curve in curves
    )
    return pd.concat(tables, ignore_index=True).round({"lag": 9})


def profiles(study: Study, climbed: ladder.Climbed) -> pd.DataFrame:
    rows = [
        (candidate, name, allowed.value(position), distance)
        for candidate, profiles in climbed.profiles.items()
        for (name, allowed), profile in zip(study.candidates[candidate].ranges.items(), profiles, strict=True)
        for position, distance in profile
    ]
    return pd.DataFrame(rows, columns=["representation", "parameter", "value", "standard_errors"])
