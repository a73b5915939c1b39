"""What weights on place cells mean at each place."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.plot.style import new_figure, plain
from tdneuron.tasks.place_cells import PlaceCells
from tdneuron.tasks.tracking import Tracking

POINTS = {1: 400, 2: 80}  # along each side of a track, and of an arena


def value_map(
    result: Any, cells: PlaceCells, path: Tracking | None = None, ax: Any = None, **look: Any
) -> Any:
    """Draw the value of each place, from a result or an array of weights on the place `cells`.

    An arena is drawn as an image, and a track as a curve. With `path`, places that the animal never came within half
    a field's width of are blank. `look` goes to Matplotlib. Returns the axes.
    """
    weights = _weights(result)
    if weights.ndim != 1:
        raise InputError(
            f"The weights are shaped {weights.shape}, and a map needs one for each cell. Choose one column with "
            "result.isel(cumulant=0), or use successor_field."
        )
    return _draw(weights, cells, path, ax, "value V (reward units)", look)


def successor_field(
    result: Any, cells: PlaceCells, cell: int, path: Tracking | None = None, ax: Any = None, **look: Any
) -> Any:
    """Draw the discounted future activity of `cell` that is expected from each place. Its own centre is marked.

    The rewards that `result` learned from must have been the cells' rates. The rest is as in `value_map`.
    """
    weights = _weights(result)
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1]:
        raise InputError(
            f"The weights are shaped {weights.shape}, and successor features are (cell, cell). "
            "Learn them from path.stream(cells, reward_rate=cells)."
        )
    checks.whole_number("cell", cell, 0, len(weights) - 1)
    ax = _draw(weights[:, cell], cells, path, ax, "successor feature (s)", look)
    centre = (path.cover(cells) if path else cells).centres[cell]
    if len(centre) == 1:
        ax.axvline(centre[0], color=ax.lines[-1].get_color(), linestyle=":", linewidth=1)
    else:
        ax.plot(*centre, "o", color="white", markeredgecolor="black")
    return ax


def _weights(result: Any) -> Floats:
    weights = result.weights if isinstance(result, xr.Dataset) else result
    if isinstance(weights, xr.DataArray):
        checks.one_learner("This result", weights, ("feature", "cumulant"))
        weights = weights.transpose("feature", ...)
    return checks.finite_array("weights", weights)


def _draw(
    weights: Floats, cells: PlaceCells, path: Tracking | None, ax: Any, label: str, look: dict[str, Any]
) -> Any:
    cells = path.cover(cells) if path else cells
    if len(weights) != cells.n_features:
        raise InputError(
            f"There are {len(weights)} weights and {cells.n_features} cells. Give the cells that made the stream."
        )
    if len(cells.low) not in POINTS:
        raise InputError(f"A map has one dimension or two, but these cells have {len(cells.low)}.")
    sides = [np.linspace(*ends, POINTS[len(cells.low)]) for ends in zip(cells.low, cells.high, strict=True)]
    grid = np.stack(np.meshgrid(*sides), axis=-1)
    places = grid.reshape(-1, len(sides))
    values = cells.rates(places) @ weights
    if path:
        values[~_visited(places, cells, path)] = np.nan
    ax = ax or new_figure(size=(5.5, 4.5) if len(sides) == 2 else (6, 3))[1]
    unit = f" ({plain(path.unit)})" if path and path.unit else ""
    if len(sides) == 1:
        ax.plot(sides[0], values, **look)
        ax.set(xlabel=f"position{unit}", ylabel=label, xlim=sides[0][[0, -1]])
    else:
        image = ax.pcolormesh(*sides, values.reshape(grid.shape[:-1]), **look)
        ax.figure.colorbar(image, ax=ax, label=label)
        ax.set(xlabel=f"x{unit}", ylabel=f"y{unit}", aspect="equal")
    return ax


def _visited(places: Floats, cells: PlaceCells, path: Tracking) -> Any:
    seen = path.position[~path.lost]
    if cells.circular:
        lap = cells.high[0] - cells.low[0]
        seen = (seen - cells.low) % lap + cells.low
        seen = np.concatenate([seen - lap, seen, seen + lap])
    distance, _ = KDTree(seen).query(places, distance_upper_bound=cells.width / 2)
    return np.isfinite(distance)
