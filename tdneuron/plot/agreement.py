"""A neuron beside the table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.job import SIGNALS
from tdneuron.plot.style import PALETTE, new_figure, plain
from tdneuron.results import model_name
from tdneuron.running.stream_results import holds_streams

MOST_CURVES = 6
MOST_LABELS = 30
MOST_MARKS = 60
MOST_PIXELS = (500, 80)  # of the features' image, in time and in features: fewer than its axes have
TABLE: dict[str, Any] = {"marker": "o", "linestyle": "", "color": "black", "mfc": "none", "zorder": 3}
AXIS_LABELS = {"x": "feature on, x", "z": "trace z", "delta": "error δ", "V": "value V", "w": "weight w"}

Results = xr.Dataset | Sequence[xr.Dataset]


def compare(neuron: Results, table: xr.Dataset, labels: Sequence[Any] | None = None) -> Figure:
    """The weights that one neuron, or several, and the table learned, and the gap between them.

    Signals that the first neuron recorded are drawn above. `labels` names the states or features.
    """
    neurons = _listed(neuron)
    is_single = not neurons[0].diverged.dims and "cumulant" not in neurons[0].dims
    recorded = [name for name in SIGNALS if name in neurons[0] and is_single]
    figure, axes = new_figure(
        len(recorded) + 2, size=(8, 5 + 1.3 * len(recorded)), height_ratios=[*[1] * len(recorded), 2.5, 1.2]
    )
    if recorded:
        signals(neurons[0], table, labels, axes[:-2])
    weights(neurons, table, labels, axes[-2:])
    return figure


def weights(neuron: Results, table: xr.Dataset, labels: Sequence[Any] | None = None, axes: Any = None) -> Any:
    """On two axes: the final weights, and each neuron's distance from the table."""
    if axes is None:
        _, axes = new_figure(2, size=(7, 5), height_ratios=[2.5, 1.2])
    learned, gaps = axes
    expected, is_curve = _learned(table), table.weights.ndim == 1 and "preferences" not in table
    place = np.arange(len(expected)) if is_curve else expected
    for k, each in enumerate(_listed(neuron)):
        if each.weights.sizes != table.weights.sizes or len(_learned(each)) != len(expected):
            raise InputError(
                f"The neuron's weights are shaped {dict(each.weights.sizes)} and the table's "
                f"{dict(table.weights.sizes)}. Give both the same rule and episodes."
            )
        found = _learned(each)
        look = {
            "color": PALETTE[k],
            "marker": ".x+"[k % 3],
            "linestyle": ("-", "--")[k % 2] if is_curve else "",
        }
        learned.plot(place, found, label=model_name(each), **look)
        gaps.semilogy(place, np.maximum(abs(found - expected), 1e-18), **look | {"linestyle": ""})
    learned.plot(place, expected, label="table", markersize=9 if len(place) < 60 else 3, **TABLE)
    learned.legend(frameon=False)
    kind = "state" if table.attrs.get("one_hot") and "preferences" not in table else "feature"
    learned.set_ylabel(f"learned {'value' if kind == 'state' else 'weight'} (reward units)")
    gaps.set(ylabel="|neuron − table|\n(0 drawn at 1e-18)", xlabel=kind if is_curve else "the table's weight")
    gaps.sharex(learned)
    if is_curve:
        _name_ticks(gaps.xaxis, labels, len(place))
        if labels is not None and max(len(str(label)) for label in labels) > 3:
            learned.tick_params(labelbottom=False)
            gaps.tick_params(axis="x", labelrotation=60)
    return axes


def _learned(result: xr.Dataset) -> Any:
    return np.concatenate([result[name] for name in ("weights", "preferences") if name in result], axis=None)


def signals(
    neuron: xr.Dataset, table: xr.Dataset | None = None, labels: Sequence[Any] | None = None, axes: Any = None
) -> Any:
    """Each of x, z, δ, V and w that `neuron` recorded, on an axes of its own, against time.

    Circles mark the "td_error", "value" and "step_weights" that `table` recorded or, for streams, its δ, V and w.
    Of many synapses, those whose weights move most are drawn, and of many steps only some get a circle. To look
    closer, pass `neuron.sel(time=slice(start, end))`.
    """
    recorded = [name for name in SIGNALS if name in neuron]
    if not recorded:
        raise InputError('This result has no signals. Simulate it with record=("x", "z", "delta", "V", "w").')
    checks.one_learner("This result", neuron.diverged)
    if any("cumulant" in each.dims for each in (neuron, table) if each is not None):
        raise InputError("Choose one column of the reward first, as in result.isel(cumulant=0).")
    if neuron.sizes.get("time", 0) < 2:
        raise InputError("This result has signals at fewer than two times. Select a longer stretch.")
    if (np.diff(neuron.time) < 0).any():
        raise InputError(
            "These streams overlap in time. Choose one, as in result.isel(time=result.stream == 0)."
        )
    if axes is None:
        _, axes = new_figure(len(recorded), size=(8, 0.6 + 1.4 * len(recorded)))
    axes, time = np.atleast_1d(axes), neuron.time.values
    span, marks = (time[0], 2 * time[-1] - time[-2]), _marks(neuron, table)
    in_real_time = holds_streams(neuron)
    # A row of NaN after each stream keeps the lines from crossing the gap to the next.
    breaks = np.flatnonzero(np.diff(neuron.stream)) + 1 if "stream" in neuron.coords else np.zeros(0, int)
    time = np.insert(time, breaks, time[breaks - 1])
    thickness = 1.5 if len(time) < 2000 else 0.7
    margin = 0.01 * (span[1] - span[0])  # or the edge would hide a long episode's final reward
    ranked_by = next((name for name in ("w", "z") if name in neuron), None)
    moved = np.ptp(np.nan_to_num(neuron[ranked_by].values), axis=0).ravel() if ranked_by else np.zeros(0)
    shown = np.sort(np.argsort(-moved, kind="stable")[:MOST_CURVES])
    n_actions = neuron.weights.sizes.get("action", 1)

    for ax, name in zip(axes, recorded, strict=True):
        values = np.insert(neuron[name].values.reshape(neuron.sizes["time"], -1), breaks, np.nan, axis=0)
        if name == "x":
            _show_features(ax, np.append(time, span[1]), values)
            _name_ticks(ax.yaxis, labels, values.shape[1], most=7)
        else:
            columns = shown if name in ("z", "w") else np.arange(values.shape[1])
            for k, column in enumerate(columns):
                feature, action = divmod(column, n_actions)
                label = plain(feature if labels is None else labels[feature]) + f", {action}" * (
                    n_actions > 1
                )
                held = "steps-post" if name == "delta" and not in_real_time else "default"
                color = PALETTE[k % MOST_CURVES] if len(columns) > 1 else "0.35"
                (line,) = ax.plot(time, values[:, column], drawstyle=held, color=color, linewidth=thickness)
                if name == ("z" if "z" in neuron else "w"):
                    line.set_label(label)
            if name in marks:
                when, steps = marks[name]
                steps = steps.reshape(len(when), -1)[:, shown if name == "w" else [0]]
                inside = np.flatnonzero((when >= span[0]) & (when <= span[1] + margin))
                some = inside[:: len(inside) // (MOST_MARKS + 1) + 1]
                ax.plot(when[some], steps[some], markersize=4, **TABLE)[0].set_label("table")
        if ax.get_legend_handles_labels()[0]:
            ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
        is_rate = name == "delta" and (in_real_time or model_name(neuron) == "ContinuousNeuron")
        ax.set(ylabel=AXIS_LABELS[name] + " (1/s)" * is_rate, xlim=(span[0], span[1] + margin))
        ax.tick_params(labelbottom=ax is axes[-1])
    axes[-1].set_xlabel("time (s)")
    return axes


def _show_features(ax: Any, times: Any, values: Any) -> None:
    """Each pixel has the largest magnitude within it, so that a brief feature among many still shows."""
    edges = [times, np.arange(values.shape[1] + 1) - 0.5]
    for axis, most in enumerate(MOST_PIXELS):
        wanted = np.linspace(edges[axis][0], edges[axis][-1], most, endpoint=False)
        starts, pixels = np.unique(np.searchsorted(edges[axis], wanted, side="right") - 1, return_counts=True)
        after_wide = starts[pixels > 1] + 1  # what follows a wide cell, such as a gap, must not fill it
        starts = np.union1d(starts, after_wide[after_wide < values.shape[axis]])
        high, low = (each.reduceat(values, starts, axis) for each in (np.fmax, np.fmin))
        values, edges[axis] = np.where(high >= -low, high, low), edges[axis][[*starts, -1]]
    ax.pcolormesh(*edges, values.T, cmap="Greys", rasterized=True)


def _marks(neuron: xr.Dataset, table: xr.Dataset | None) -> dict[str, tuple[Any, Any]]:
    """When each of the table's steps shows in the circuit. An episode takes one dwell more than it has steps."""
    if table is not None and holds_streams(table):
        return {
            name: (table.time.values, table[name].values) for name in ("delta", "V", "w") if name in table
        }
    if table is None or "transition" not in table.dims:
        return {}
    if "steps" in table:  # it acted
        starts = np.append(0, np.cumsum(table.steps.dropna("episode").values + 1)).astype(int)
    else:
        first, end = table.input_run_start.values[int(table.coords.get("run", 0)) :][:2]
        starts = table.input_episode_start.values[first : end + 1] - table.input_episode_start.values[first]
    rows = np.setdiff1d(np.arange(starts[-1]), starts[1:] - 1)
    dwell, dt = neuron.attrs["dwell"], float(neuron.time[1] - neuron.time[0])
    rests = neuron.attrs.get("rest_rows", 0) * (np.searchsorted(starts, rows, "right") - 1)
    left = (rows + 1 + rests) * dwell
    when = {"V": ("value", left - dt / 2), "w": ("step_weights", left)}
    if model_name(neuron) != "ContinuousNeuron":  # δ is held, and takes a dwell to move the weights
        when |= {"delta": ("td_error", left + dwell / 2), "w": ("step_weights", left + dwell)}
    return {
        name: (times, table[step].values[: len(rows)])
        for name, (step, times) in when.items()
        if step in table
    }


def _name_ticks(axis: Any, labels: Sequence[Any] | None, count: int, most: int = MOST_LABELS) -> None:
    if labels is None:
        axis.set_major_locator(MaxNLocator(min(most, 10), integer=True))
        return
    if len(labels) != count:
        raise InputError(f"labels has {len(labels)} names; give one for each of {count} states.")
    ticks = range(0, count, -(-count // most))
    axis.set_ticks(ticks, [plain(f"{labels[k]!s:.24}") for k in ticks])


def _listed(results: Results) -> list[xr.Dataset]:
    return [results] if isinstance(results, xr.Dataset) else list(results)
