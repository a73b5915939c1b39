"""The Dataset of `act`, and the episodes and paths that it holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from tdneuron import checks
from tdneuron.acting_job import COLUMNS, ActingJob
from tdneuron.checks import Floats
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.job import Output, outputs_named
from tdneuron.model import Model
from tdneuron.running import datasets
from tdneuron.running.executor import Arrays
from tdneuron.running.grid import Grid
from tdneuron.running.saved_task import is_from_gymnasium, task_of

OF_EPISODE = {"steps": "steps in the episode", "returns": "return (reward units)", "terminated": "terminated"}


def assemble(job: ActingJob, model: Model, grid: Grid, has_runs: bool, outputs: Arrays) -> xr.Dataset:
    of_episode = OF_EPISODE | {name: f"{name} after each episode" for name in job.state_recorded}
    of_transition = outputs_named(
        *(name for name in ("td_error", "value", "action_values") if name in job.record)
    )
    wanted = outputs_named("weights") | {
        name: Output(("episode",), text) for name, text in of_episode.items()
    }
    rows = np.fmax(outputs["steps"] + 1, 0).astype(np.int64)

    arrays = outputs | {"terminated": outputs["terminated"] == 1}
    for name in of_transition:
        # No transition leads to an episode's first row, and none follows the choice in its last.
        spare = (np.cumsum(rows) - (1 if name == "action_values" else rows.ravel()))[rows.ravel() > 0]
        kept = np.delete(outputs[f"log_{name}"], spare, axis=0)
        arrays[name] = _padded(kept, np.nansum(outputs["steps"], axis=2))
    for name in job.in_time:
        arrays[name] = _padded(outputs[f"signal_{name}"], outputs["samples"])

    variables = {"diverged": datasets.labelled(outputs["diverged"], (), grid, has_runs, True)}
    for name, output in (wanted | of_transition | job.signals).items():
        variables[name] = datasets.labelled(arrays[name], output.dimensions, grid, has_runs, True)
        variables[name].attrs = datasets.attributes_of(output)
    variables = datasets.with_actor_apart(job.rule, variables)
    coordinates = datasets.coordinates_of(variables, grid, model.time_grid[1])
    coordinates["input_weights"] = ("input_weight", job.initial_weights.ravel())
    if logged := job.columns & {*COLUMNS["episodes"], *COLUMNS["paths"]}:
        played = rows.sum(axis=2)
        first_row = np.cumsum(played).reshape(played.shape) - played
        variables["first_row"] = datasets.labelled(first_row, (), grid, has_runs, True)
        for name in sorted(logged):
            column, across = outputs[f"log_{name}"], "log_axis" if name == "observation" else "log_slot"
            coordinates[f"log_{name}"] = (("log_row", across)[: column.ndim], column)
    return xr.Dataset(variables, coordinates, datasets.timing_of(model))


def _padded(end_to_end: Floats, lengths: Floats) -> Floats:
    """Each learner's part as (run, setting, …), with NaN after it ends."""
    is_filled = np.arange(lengths.max()) < lengths[..., None]
    shape = (*is_filled.shape, *end_to_end.shape[1:])
    checks.fits_in_memory("The recording", 8 * np.prod(shape), "Record less, or use fewer episodes or runs.")
    padded = np.full(shape, np.nan)
    padded[is_filled] = end_to_end
    return padded


def played(result: xr.Dataset) -> list[Episode]:
    """The episodes that one learner played, from a result of `act(…, record="episodes")`.

    If the result has several learners, select one first, as in `result.sel(run=0)`.
    """
    spans = list(_spans(result, "episodes", "log_action", "played"))
    n_states, n_actions = (
        result.attrs.get(f"n_{name}s") or result.sizes[name] for name in ("feature", "action")
    )
    counts = {"n_states": int(n_states), "n_actions": int(n_actions)}
    log = {str(name)[4:]: result[name].values for name in result.coords if str(name).startswith("log_")}
    maze = None if "feature" in log else task_of(result, "Give its place cells the result's paths.")
    episodes = []
    for rows, terminated in spans:
        visits = slice(rows.start, rows.stop - terminated)
        if maze is not None:
            seen: dict[str, Any] = {"features": maze.place_cells(log["observation"][visits])}
        elif result.attrs["one_hot"]:
            seen = {"states": log["feature"][visits, 0]}
        else:
            feature, level = log["feature"][visits], log["level"][visits]
            entries = (level.ravel(), feature.ravel(), np.arange(len(level) + 1) * level.shape[1])
            seen = {"features": sparse.csr_array(entries, shape=(len(level), counts["n_states"]))}
        if "chance" in log:  # which results of version 0.1.0 lack
            seen["behaviour_chances"] = log["chance"][visits]
        rewards, actions = log["reward"][rows][1:], log["action"][visits]
        episodes.append(Episode(**seen, rewards=rewards, actions=actions, terminated=terminated, **counts))
    return episodes


def paths(result: xr.Dataset) -> list[Floats]:
    """The path of each episode, for one learner of `act(…, record="paths")`.

    In a water maze it is the (step, axis) places from the start to the platform. With Gymnasium it is the
    observations, likewise. In a finite task it is the states, without the terminal one.
    """
    spans = list(_spans(result, "paths", "log_observation", "paths"))
    seen = result["log_observation"].values
    if result.attrs["one_hot"] and not is_from_gymnasium(result):
        return [seen[rows.start : rows.stop - terminated, 0].astype(int) for rows, terminated in spans]
    return [seen[rows] for rows, _ in spans]


def _spans(result: xr.Dataset, record: str, column: str, function: str) -> Iterator[tuple[slice, bool]]:
    """Each episode's rows in the log, and whether it terminated."""
    if not isinstance(result, xr.Dataset) or column not in result.coords:
        raise InputError(f'This result does not hold its {record}. Call act with record="{record}".')
    if "first_row" not in result or result.first_row.dtype.kind != "i":
        raise InputError(f"This result is an average, which has no {record}. Choose one learner with isel.")
    checks.one_learner("This result", result.first_row)
    if not np.array_equal(result.episode, np.arange(result.episode.size)):
        raise InputError(f"Choose episodes afterwards, as in {function}(result)[-5:].")
    first = int(result.first_row)
    for steps, terminated in zip(result.steps.values, result.terminated.values, strict=True):
        if np.isnan(steps):
            return
        yield slice(first, first := first + int(steps) + 1), bool(terminated)
