"""Cohorts and comparisons as xarray Datasets."""

import json
from typing import Any

import xarray as xr

from tdneuron.errors import InputError
from tdneuron.lab.fitting.comparison import Comparison
from tdneuron.lab.fitting.group import CohortFit
from tdneuron.lab.fitting.result import Fit
from tdneuron.lab.fitting.storage import fit_as_dataset, fit_of, prefixed, unprefixed
from tdneuron.running.datasets import provenance


def as_dataset(fitted: Any) -> xr.Dataset:
    """A cohort holds fits, and a comparison holds cohorts, each under a prefix of its own."""
    if isinstance(fitted, Fit):
        return fit_as_dataset(fitted)
    if not isinstance(fitted, CohortFit | Comparison):
        raise InputError(
            f"save takes a result or a fit, not {fitted!r:.80}. For a prediction, save its signals."
        )
    kind, parts = ("cohort", fitted.fits) if isinstance(fitted, CohortFit) else ("comparison", fitted.cohorts)
    datasets = {name: as_dataset(each) for name, each in parts.items()}
    dataset = xr.merge([prefixed(each, f"part{k}.") for k, each in enumerate(datasets.values())])
    dataset.attrs = provenance(**{kind: {name: each.attrs for name, each in datasets.items()}})
    return dataset


def of_dataset(dataset: xr.Dataset) -> Any:
    if "fit" in dataset.attrs:
        return fit_of(dataset)
    kind, attribute = (CohortFit, "cohort") if "cohort" in dataset.attrs else (Comparison, "comparison")
    parts = enumerate(json.loads(dataset.attrs[attribute]).items())
    return kind(
        {name: of_dataset(unprefixed(dataset, f"part{k}.").assign_attrs(own)) for k, (name, own) in parts}
    )
