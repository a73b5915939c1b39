"""Means over runs, with bands of one standard error."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps

from tdneuron.errors import InputError
from tdneuron.plot.style import AXIS_LABELS, PALETTE, band, new_figure, plain

SYMBOLS = {"alpha": "α", "gamma": "γ", "lam": "λ", "epsilon": "ε"}
MOST_IN_LEGEND, MOST_INSIDE = 90, 12


def curves(values: xr.DataArray, x: str | None = None, ax: Any = None, **look: Any) -> Any:
    """Draw `values` against the dimension `x` (the first, by default), with a curve for each of the rest.

    A `run` dimension is averaged, and a point at which any run diverged is left out. `look` goes to `plot`.
    """
    dimensions = [str(dim) for dim in values.dims if dim != "run"]
    if not dimensions or x not in (None, *dimensions):
        raise InputError(f"curves needs a dimension to draw against; this array has {dimensions or 'none'}.")
    x = x or dimensions[0]
    others = [dim for dim in dimensions if dim != x]
    runs = (values if "run" in values.dims else values.expand_dims("run")).transpose("run", *others, x)
    place = runs[x].values if runs[x].dtype.kind in "fiu" else [plain(each) for each in runs[x].values]
    lines = list(np.ndindex(runs.shape[1:-1]))
    legend_columns = -(-len(lines) // 30) if MOST_INSIDE < len(lines) <= MOST_IN_LEGEND else 0
    ax = ax or new_figure(size=(7 + 0.8 * len(others) * legend_columns, 4.5))[1]
    for k, index in enumerate(lines):
        samples = runs.values[:, *index]
        names = (_setting(runs[dim], at) for dim, at in zip(others, index, strict=True))
        style: dict[str, Any] = {
            "label": ", ".join(names) or None,
            "marker": "." if len(place) < 30 else None,
        }
        if len(lines) > len(PALETTE):
            style["color"] = colormaps["viridis"](0.9 * k / len(lines))
        band(ax, place, np.where(np.isfinite(samples).all(axis=0), samples, np.nan), **style | look)
    unit = runs[x].attrs.get("units")
    ax.set_xlabel(plain(AXIS_LABELS.get(x, x)) + (f" ({unit})" if unit else ""))
    ax.set_ylabel(plain(values.attrs.get("long_name", values.name or "")))
    if 0 < (count := len(ax.get_legend_handles_labels()[0])) <= MOST_INSIDE:
        ax.legend(frameon=False, fontsize="small", ncols=1 + (count > 8))
    elif 0 < count <= MOST_IN_LEGEND:
        ax.legend(
            frameon=False, fontsize="xx-small", ncols=-(-count // 30), loc="upper left", bbox_to_anchor=(1, 1)
        )
    return ax


def sweep(result: xr.Dataset, ax: Any = None) -> Any:
    """Draw a sweep's score against its first swept parameter or, if it sweeps none, against the episode.

    The score is `rms_error` for a result of `simulate`, and the return for one of `act`. Returns the axes.
    """
    from tdneuron.results import score_of

    score = score_of(result)
    if set(score.dims) != {"run", "episode"} & set(score.dims):
        name = score.attrs["long_name"]
        score = score.mean("episode", skipna=False).assign_attrs(long_name=f"{name}, mean over episodes")
    ax = curves(score, ax=ax)
    if score.name == "rms_error":  # learners that are nearly unstable would flatten all the rest
        typical = np.nanmedian(score.values) if score.notnull().any() else 1.0
        ax.set_ylim(max(0, ax.get_ylim()[0]), min(ax.get_ylim()[1], 2 * typical or 1))
    return ax


def _setting(swept: xr.DataArray, at: int) -> str:
    name, value = str(swept.name), swept.values[at]
    shown = f"{value:{'.4g' if 0 < value < 0.999 else 'g'}}" if isinstance(value, float) else value
    return plain(f"{SYMBOLS.get(name, name)} = {shown} {swept.attrs.get('units', '')}".rstrip())
