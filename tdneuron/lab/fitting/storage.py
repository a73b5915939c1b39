"""Fits as xarray Datasets, which `save` writes as netCDF. Tables become variables, and the rest is JSON."""

import json
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdneuron.lab.events import LongEvents
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.profiles import Estimate
from tdneuron.lab.fitting.result import Fit
from tdneuron.lab.perturbations import Perturbation
from tdneuron.lab.prediction import Prediction
from tdneuron.lab.readout import Readout
from tdneuron.ranges import Range
from tdneuron.running.datasets import provenance
from tdneuron.running.descriptions import from_json, to_json

TABLES = ("traces", "events", "kernels", "profiles")
LOG_COLUMNS = ("time", "name", "magnitude", "duration")


def fit_as_dataset(fit: Fit) -> xr.Dataset:
    experiment, signals = fit.prediction.experiment, fit.prediction.signals
    logs = [pd.DataFrame({name: getattr(log, name) for name in LOG_COLUMNS}) for log in experiment.logs]
    tables = {name: getattr(fit, name) for name in TABLES}
    tables["log"] = pd.concat(logs, keys=range(len(logs)), names=["day"]).reset_index("day")
    own = ("rule", "readout", "ranges", "prediction", *TABLES)
    about = {each.name: getattr(fit, each.name) for each in fields(fit) if each.name not in own} | {
        "rule": to_json(fit.rule),
        "readout": vars(fit.readout),
        "ranges": {name: vars(each) for name, each in fit.ranges.items()},
        "experiment": experiment.arguments | {"perturbations": list(map(vars, experiment.perturbations))},
        "prediction": signals.attrs,
    }
    columns = {
        f"{table}.{name}": (table, column.to_numpy())
        for table, rows in tables.items()
        for name, column in rows.items()
    }
    dataset = prefixed(signals, "prediction.").assign(columns)
    dataset.attrs = provenance(fit=about)
    return dataset


def fit_of(dataset: xr.Dataset) -> Fit:
    about = json.loads(dataset.attrs["fit"])

    def table(name: str) -> pd.DataFrame:
        return pd.DataFrame(
            {column: values.values for column, values in unprefixed(dataset, f"{name}.").items()}
        )

    arguments = about.pop("experiment")
    arguments["perturbations"] = [Perturbation(**each) for each in arguments["perturbations"]]
    logs = [
        LongEvents(*(np.asarray(rows[name]) for name in LOG_COLUMNS))
        for _, rows in table("log").groupby("day")
    ]
    signals = unprefixed(dataset, "prediction.").assign_attrs(about["prediction"])
    ranges = {
        name: Range(**each | {"usual": each["usual"] and tuple(each["usual"])})
        for name, each in about["ranges"].items()
    }
    return Fit(
        **about
        | {name: table(name) for name in TABLES}
        | {
            "rule": from_json(about["rule"]),
            "readout": Readout(**about["readout"]),
            "ranges": ranges,
            "parameters": {name: Estimate(*each) for name, each in about["parameters"].items()},
            "prediction": Prediction(Experiment(logs, **arguments), signals),
        }
    )


def prefixed(dataset: xr.Dataset, prefix: str) -> xr.Dataset:
    return dataset.rename({name: f"{prefix}{name}" for name in {*dataset.variables, *dataset.dims}})


def unprefixed(dataset: xr.Dataset, prefix: str) -> xr.Dataset:
    """The part whose names have the prefix, without it or any attributes."""
    part: Any = dataset[[name for name in dataset.data_vars if str(name).startswith(prefix)]]
    part.attrs = {}
    return part.rename(
        {name: name.removeprefix(prefix) for name in {*part.variables, *part.dims} if name.startswith(prefix)}
    )
