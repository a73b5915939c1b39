"""The Dataset of a fit to choices, and its tables."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tdneuron.checks import Floats
from tdneuron.choices.order import SESSIONS
from tdneuron.choices.parameters import Parameters
from tdneuron.choices.separate import Estimates
from tdneuron.choices.subjects import Subjects
from tdneuron.errors import InputError

COUNTS = ("n_choices", "n_missed")
SCORES = ("log_likelihood", "held_out_log_likelihood", "chance_log_likelihood")
OF_CHOICE = ("episode", "row", "state", "choice", "reward", "scored", "chance", *SESSIONS)
NAMES = {*COUNTS, *SCORES, *OF_CHOICE, "subject", "neuron_gap"}


def of_estimates(parameters: Parameters, found: Estimates, has_chosen: Any) -> Iterator[tuple[str, Any]]:
    for k, (name, allowed) in enumerate(parameters.ranges.items()):
        limits = {"searched": [allowed.low, allowed.high], "scale": allowed.scale}
        for suffix, positions in {"": found.points, "_low": found.low, "_high": found.high}.items():
            if positions is not None:
                yield (
                    name + suffix,
                    ("subject", np.where(has_chosen, allowed.values(positions[:, k]), np.nan), limits),
                )
        for suffix, position in found.group.items():
            yield f"group_{name}{suffix}", allowed.value(position[k])


def of_choices(subjects: Subjects, chances: Floats) -> Iterator[tuple[str, Any]]:
    batch = subjects.batch
    episode = np.cumsum(batch.closing) - batch.closing - batch.run_start[subjects.owner]
    columns: dict[str, Any] = {"episode": episode} | ({"state": subjects.state} if batch.one_hot else {})
    columns |= {"choice": batch.action, "reward": batch.reward, "scored": subjects.is_free, "chance": chances}
    labels = {}
    if log := subjects.log:
        labels["state"] = log.states
        for name, column in log.rows.drop(columns="forced").items():
            if name in SESSIONS:
                column, labels[name] = pd.factorize(column)
            columns[name] = np.zeros(len(episode))
            columns[name][~batch.closing] = column
    for name, column in columns.items():
        # Text for each choice would be slow to save, so a number stands for each label.
        attributes = {"labels": json.dumps(list(labels[name]))} if name in labels else {}
        yield name, (("subject", "transition"), subjects.padded(column), attributes)


def assemble(
    variables: dict[str, Any], subjects: Subjects, names: list[Any], about: dict[str, Any]
) -> xr.Dataset:
    """`names` also has the subjects who made no choices. Their counts and scores are 0, and the rest is NaN."""
    log, batch, place = subjects.log, subjects.batch, {name: k for k, name in enumerate(names)}
    result = xr.Dataset(variables, {"subject": [place[name] for name in subjects.names]})
    result = result.reindex(subject=np.arange(len(names)), fill_value=dict.fromkeys((*COUNTS, *SCORES), 0))
    if log:
        result["n_missed"] = "subject", [log.n_missed[name] for name in names]
    are_numbers = all(isinstance(name, int | np.integer) for name in names)
    labels = {
        "subject": names if are_numbers else list(map(str, names)),
        "transition": np.arange(result.sizes["transition"]),
        "action": log.actions if log else np.arange(batch.n_actions),
    }
    return result.assign_coords(labels).assign_attrs(about)


def check_is_fit(result: Any) -> None:
    if not isinstance(result, xr.Dataset) or "pooling" not in result.attrs:
        raise InputError(f"This takes a result of fit_choices, not {result!r:.80}.")


def free_parameters(result: xr.Dataset) -> list[str]:
    check_is_fit(result)
    return json.loads(result.attrs["free"])


def subject_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each subject of a result of `fit_choices`, with its estimates and scores."""
    check_is_fit(result)
    result = _with_subjects(result)
    return (
        result[[name for name, each in result.items() if each.dims == ("subject",)]]
        .to_dataframe()
        .reset_index()
    )


def regressors(result: xr.Dataset) -> pd.DataFrame:
    """A row for each choice in a result of `fit_choices`, with its δ, its chance, and the value of every action."""
    check_is_fit(result)
    result = _with_subjects(result)
    by_choice = result[[name for name, each in result.items() if each.dims == ("subject", "transition")]]
    table = by_choice.to_dataframe()
    for action, values in zip(
        result["action"].values, result["action_values"].transpose("action", ...), strict=True
    ):
        table[f"value_{action}"] = values.values.ravel()
    table = table[table["choice"].notna()].reset_index()
    whole = [
        name
        for name in ("episode", "row", "state", "choice")
        if name in table and (table[name] % 1 == 0).all()
    ]
    table = table.astype(dict.fromkeys(whole, int) | {"scored": bool})
    table["choice"] = result["action"].values[table["choice"]]
    for name, each in by_choice.items():
        if "labels" in each.attrs:
            table[name] = np.array(json.loads(each.attrs["labels"]))[table[name].astype(int)]
    return table


def _with_subjects(result: xr.Dataset) -> xr.Dataset:
    """Even if one has been selected."""
    if "subject" in result.dims:
        return result
    return result.drop_vars([name for name in result if str(name).startswith("group_")]).expand_dims(
        "subject"
    )
