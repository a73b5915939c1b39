"""Results as netCDF files, and what can be read from any of them."""

import json
import os

import xarray as xr

from tdneuron.errors import InputError
from tdneuron.io.files import replacing

FORMAT_VERSION = 1


def save(result: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """A file already at `path` stays whole until the new one is."""
    with replacing(path) as draft:
        draft.touch()  # netCDF would report any failure to create it as "Permission denied"
        try:
            result.to_netcdf(draft, engine="netcdf4")
        except RuntimeError as error:
            if "HDF error" not in str(error):  # which is all that netCDF says of a failed write
                raise
            raise OSError(f"the disk or your quota may be full ({error})") from None


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    try:
        result = xr.load_dataset(path, engine="netcdf4")
    except (OSError, RuntimeError, AttributeError) as error:  # for a file, its data and its attributes
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be read as a netCDF result: {cause}.") from None
    if "format_version" not in result.attrs:
        raise InputError(f"{path} has no format_version, so it is not a tdneuron result.")
    if result.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a later tdneuron. Upgrade tdneuron to read it.")
    return result


def model_name(result: xr.Dataset) -> str:
    return json.loads(result.attrs["model"])["type"]


def score_of(result: xr.Dataset) -> xr.DataArray:
    """What a sweep is judged by in each episode: the error from the true values, or else the return."""
    for name in ("rms_error", "returns"):
        if name in result:
            return result[name]
    raise InputError("This result has no score. Simulate it with true_values=….")
