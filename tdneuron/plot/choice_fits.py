"""A fit to choices."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from tdneuron.choices.results import free_parameters, subject_table
from tdneuron.plot.style import PALETTE, label_logs, label_of, new_figure

PANELS_IN_A_ROW = 4


def choices(result: xr.Dataset) -> Figure:
    """Draw a result of `fit_choices`: the estimates with their intervals, and how well each subject is predicted."""
    free, table = free_parameters(result), subject_table(result).query("n_choices > 0")
    rows = math.ceil((len(free) + 1) / PANELS_IN_A_ROW)
    columns = math.ceil((len(free) + 1) / rows)
    figure, axes = new_figure(rows, columns, (3.4 * columns, 3.3 * rows), squeeze=False)
    for name, ax in zip(free, axes.flat, strict=False):
        _ranked(ax, *(table[key].to_numpy() for key in (name, f"{name}_low", f"{name}_high") if key in table))
        ax.set(ylabel=label_of(name), yscale="log" if result[name].attrs.get("scale") == "log" else "linear")
        label_logs(ax.yaxis)
        if f"group_{name}" in result:
            ax.axhline(result[f"group_{name}"].item(), color=PALETTE[3], label="group")
            ax.legend(frameon=False, fontsize="small", loc="lower right", bbox_to_anchor=(1, 0.97))

    is_held_out, ax = "held_out_log_likelihood" in table, axes.flat[len(free)]
    score = table["held_out_log_likelihood" if is_held_out else "log_likelihood"]
    _ranked(ax, ((score - table["chance_log_likelihood"]) / table["n_choices"]).to_numpy())
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.set(ylabel=f"{'held-out ' * is_held_out}log likelihood\nabove chance, for each choice")
    for spare in axes.flat[len(free) + 1 :]:
        spare.remove()
    has_intervals = any(f"{name}_low" in table for name in free)
    figure.suptitle(
        f"Fits to choices, with pooling={result.attrs['pooling']!r}" + ", and 95% intervals" * has_intervals
    )
    return figure


def _ranked(ax: Any, values: Any, *ends: Any) -> None:
    order, rank = np.argsort(values), 1 + np.arange(len(values))
    if ends:
        ax.vlines(rank, *(each[order] for each in ends), color=PALETTE[5], linewidth=min(2, 100 / len(rank)))
    ax.plot(rank, values[order], "o", color=PALETTE[0], markersize=4 if len(rank) < 60 else 2)
    ax.set_xlabel("subjects, from lowest to highest")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
