"""`save` and `load`, for the results of runs and of fits alike."""

import os
from typing import Any

import xarray as xr

from tdneuron import results


def save(result: Any, path: str | os.PathLike[str]) -> None:
    """Write a result, a fit or a comparison as netCDF. A file already at `path` stays whole until the new one is."""
    results.save(as_dataset(result), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read back a result, a fit or a comparison that `save` wrote.

    `xarray.load_dataset` reads the file too, but does not check its format version.
    """
    dataset = results.load(path)
    if not dataset.attrs.keys() & {"fit", "cohort", "comparison"}:
        return dataset
    from tdneuron.lab.fitting import nesting  # only now, since the lab takes a second to import

    return nesting.of_dataset(dataset)


def as_dataset(result: Any) -> xr.Dataset:
    if isinstance(result, xr.Dataset | xr.DataArray):
        return result  # type: ignore[return-value]
    from tdneuron.lab.fitting import nesting

    return nesting.as_dataset(result)
