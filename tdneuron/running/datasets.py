"""Outputs as xarray Datasets that hold their own inputs."""

import math
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from tdneuron.checks import Floats
from tdneuron.job import LABELS, Job, Output
from tdneuron.model import Model
from tdneuron.results import FORMAT_VERSION
from tdneuron.rules.rule import Rule
from tdneuron.running.descriptions import to_json
from tdneuron.running.grid import Grid
from tdneuron.version import __version__

# The arrays of a Batch, each kept as the coordinate input_NAME on a dimension that no output has.
INPUTS = {
    "row_start": "input_row_edge",
    "feature": "input_entry",
    "level": "input_entry",
    "reward": "input_row",
    "action": "input_row",
    "episode_start": "input_episode_edge",
    "terminated": "input_episode",
    "run_start": "input_run_edge",
}
FEATURES_AS_REWARDS = "features"  # stands for input_reward, where that would be a second copy of them


def labelled(
    array: Any, dimensions: tuple[str, ...], grid: Grid, has_runs: bool, control: bool
) -> xr.Variable:
    """Name the axes of (run, setting, *dimensions), and drop those that the caller did not ask for."""
    variable = xr.Variable(("run", *grid.axes, *dimensions), grid.unflatten(array))
    unwanted = {"run": not has_runs, "action": not control and "action" in dimensions}
    dropped = {name: 0 for name, drop in unwanted.items() if drop}
    return variable.isel(dropped) if dropped else variable


def assemble(job: Job, model: Model, grid: Grid, has_runs: bool, outputs: dict[str, Floats]) -> xr.Dataset:
    batch, control = job.batch, job.rule.control

    def variable(array: Any, dimensions: tuple[str, ...]) -> xr.Variable:
        if batch.cumulants:
            array = np.moveaxis(array.reshape(batch.n_runs, -1, *array.shape[1:]), 1, -1)
        return labelled(array, dimensions + ("cumulant",) * len(batch.cumulants), grid, has_runs, control)

    variables = {"diverged": variable(outputs.pop("diverged"), ())}
    for name, array in outputs.items():
        variables[name] = variable(array, job.outputs[name].dimensions)
        if name == "x" and batch.cumulants:  # which all the columns share
            variables[name] = variables[name].isel(cumulant=0).copy()
        variables[name].attrs = attributes_of(job.outputs[name])

    variables = with_actor_apart(job.rule, variables)
    coordinates = coordinates_of(variables, grid, model.time_grid[1])
    for name, dimension in INPUTS.items():
        coordinates[f"input_{name}"] = (dimension, getattr(batch, name))
    if batch.cumulants == (batch.n_features,) and np.array_equal(batch.reward, batch.features_as_rewards()):
        coordinates["input_reward"] = ((), FEATURES_AS_REWARDS)
    elif batch.cumulants:
        coordinates["input_reward"] = (("input_row", "input_cumulant"), batch.reward)
    for name, values in batch.interventions.items():
        coordinates[f"input_{name}"] = ("input_row", values)
    if len(batch.behaviour_chance):
        coordinates["input_behaviour_chance"] = ("input_row", batch.behaviour_chance)
    coordinates["input_weights"] = ("input_weight", job.initial_weights.ravel())
    if job.scoring:
        coordinates["input_gamma"] = ("input_gamma", list(job.scoring.true_values))
        truths = [values.ravel() for values in job.scoring.true_values.values()]
        coordinates["input_true_values"] = (("input_gamma", "input_weight"), truths)

    attributes = provenance(rule=job.rule, model=model, record=list(job.record)) | {
        **timing_of(model),
        "n_features": batch.n_features,
        "n_actions": batch.n_actions,
        "one_hot": int(batch.one_hot),
        "has_runs": int(has_runs),
        "has_actor": int(job.rule.has_actor),
    }
    return xr.Dataset(variables, coordinates, attributes)


def timing_of(model: Model) -> dict[str, Any]:
    """The attributes that place each transition in time."""
    return {"dwell": math.prod(model.time_grid), "rest_rows": getattr(model, "rest_rows", 0)}


def attributes_of(output: Output) -> dict[str, str]:
    return {"long_name": output.long_name} | ({} if output.units == "1" else {"units": output.units})


def with_actor_apart(rule: Rule, variables: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """The critic, which is a model's last value unit, keeps each output's name. The actor's part gets its own."""
    apart = {}
    for name, variable in variables.items():
        apart[name] = variable
        if rule.has_actor and name == "action_values":  # an actor chooses by its preferences
            apart[name] = variable.isel(action=slice(variables["weights"].sizes["action"] - 1))
        elif rule.has_actor and "action" in variable.dims:
            theirs = name.replace("weights", "preferences") if "weights" in name else f"actor_{name}"
            apart |= {name: variable.isel(action=-1), theirs: variable.isel(action=slice(-1))}
            apart[theirs].attrs["long_name"] = f"actor's {variable.attrs['long_name']}"
    return apart


def coordinates_of(variables: dict[str, xr.Variable], grid: Grid, dt: float = 1.0) -> dict[str, Any]:
    """Swept values along the swept dimensions, seconds along time, and counts from 0 along the rest."""
    lengths = {str(name): n for variable in variables.values() for name, n in variable.sizes.items()}
    coordinates: dict[str, Any] = {
        name: np.array(grid.axes[name]) if name in grid.axes else np.arange(n) for name, n in lengths.items()
    }
    coordinates |= {name: list(LABELS[name][: lengths[name]]) for name in LABELS.keys() & lengths.keys()}
    if "time" in coordinates:
        coordinates["time"] = ("time", coordinates["time"] * dt, {"units": "s"})
    return coordinates


def provenance(**descriptions: Any) -> dict[str, Any]:
    """The attributes of a result: its format, the libraries' versions, and each description as JSON."""
    return {"format_version": FORMAT_VERSION, "versions": _versions()} | {
        name: to_json(description) for name, description in descriptions.items()
    }


@cache
def _versions() -> str:
    libraries = {name: metadata.version(name) for name in ("brian2", "numba", "numpy")}
    return to_json({"tdneuron": __version__} | libraries)
