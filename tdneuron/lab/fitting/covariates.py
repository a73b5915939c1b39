"""Further signals, such as the animal's speed, on the experiment's steps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.observed import binned
from tdneuron.lab.recordings import Recording


def read_covariate(reader: Callable[..., Any], path: Path, name: str) -> Any:
    """A further column of a recording's file. The reader's choice of channel and control is for the signal alone."""
    return reader(path, signal=name, channel=None, control=None)


def is_array(values: Any) -> bool:
    """As opposed to a recording, a file or a table, or a list of those."""
    if isinstance(values, list | tuple):
        return all(isinstance(each, int | float | np.number) for each in values)
    return hasattr(values, "dtype")


def resampled(experiment: Experiment, series: list[Recording | None]) -> Floats:
    """The mean in each step. A step between two samples that leave no gap takes the line between them."""
    values = np.full(len(experiment), np.nan)
    for day, each in enumerate(series):
        if each is not None:
            steps, order = np.arange(*experiment.day_start[day : day + 2]), np.argsort(each.time)
            middles, times = experiment.time[steps] + experiment.step / 2, each.time[order]
            is_covered = np.r_[False, ~each.gaps(), False][np.searchsorted(times, middles)]
            values[steps[is_covered]] = np.interp(middles[is_covered], times, each.signal[order])
            held, means = binned(experiment, day, each.time, each.signal)
            values[held] = means
    return values


def checked(name: str, values: Floats, experiment: Experiment, recorded: Integers) -> Floats:
    if values.shape != (len(experiment),):
        raise InputError(
            f"The covariate {name} has shape {values.shape}. Give a value for each of the {len(experiment):,} "
            "steps in experiment.time, or its own times with Recording(time, values)."
        )
    if pd.Series(values[recorded]).groupby(experiment.day[recorded]).nunique().max() < 2:
        raise InputError(f"The covariate {name} does not vary within a recording. Is it on the same clock?")
    return values
