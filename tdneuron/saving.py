"""`save` and `load`, for the results of runs and of fits alike."""

import os
from typing import Any

import xarray as xr

from tdneuron import results
from tdneuron.errors import InputError


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result, a `Fit` or a `CohortFit` as netCDF. A file already at `path` stays whole until the new one is."""
    results.save(as_dataset(result), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. `xarray.load_dataset` reads the file too, but does not check its format version."""
    dataset = results.load(path)
    if not dataset.attrs.keys() & {"fit", "cohort"}:
        return dataset
    from tdneuron.lab.fitting import group, storage  # only now, since the lab takes a second to import

    return storage.fit_of(dataset) if "fit" in dataset.attrs else group.cohort_of(dataset)


def as_dataset(result: Any) -> xr.Dataset:
    if isinstance(result, xr.Dataset | xr.DataArray):
        return result  # type: ignore[return-value]
    from tdneuron.lab.fitting import group, storage

    if isinstance(result, group.CohortFit):
        return group.cohort_as_dataset(result)
    if isinstance(result, group.Fit):
        return storage.fit_as_dataset(result)
    raise InputError(f"save takes a result or a fit, not {result!r:.80}. For a prediction, save its signals.")
