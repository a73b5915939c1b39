"""The look of every figure. Nothing here changes Matplotlib's global settings."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999")
MOST_POINTS = 2000
AXIS_LABELS = {"alpha": "step size α", "gamma": "discount γ", "lam": "trace decay λ", "n": "steps ahead n"}


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them."""
    figure = blank_figure(size)
    return figure, styled(figure.subplots(rows, columns, **options))


def blank_figure(size: tuple[float, float]) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def styled(axes: Any) -> Any:
    for each in np.ravel(axes):
        each.set_prop_cycle(color=PALETTE)
        each.spines[["top", "right"]].set_visible(False)
    return axes


def band(ax: Any, x: Any, samples: Any, **look: Any) -> None:
    """The mean of the rows of `samples`, with one standard error on either side. NaN is a missing sample."""
    present = np.ma.masked_invalid(samples)
    mean, count = present.mean(axis=0).filled(np.nan), present.count(axis=0)
    (line,) = ax.plot(x, mean, **look)
    if len(samples) > 1:
        error = np.ma.filled(present.std(axis=0), np.nan) / np.sqrt(np.maximum(count - 1, 1))
        ax.fill_between(x, mean - error, mean + error, color=line.get_color(), alpha=0.2, linewidth=0)


def plain(text: Any) -> str:
    """A user's label, which Matplotlib must draw as it is: not as mathematics, and not hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def outline(time: Any, values: Any) -> tuple[Any, Any]:
    """The least and greatest value in each sliver of a long signal: the same picture, drawn far sooner."""
    if len(time) <= 2 * MOST_POINTS:
        return time, values
    starts = np.linspace(0, len(time), MOST_POINTS, endpoint=False).astype(int)
    extremes = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
    return time[starts].repeat(2), np.transpose(extremes).ravel()


def mosaic(
    layout: Any, size: tuple[float, float], heights: list[float] | None = None
) -> tuple[Figure, dict[Any, Any]]:
    """Axes by name. Each row is laid out on its own, so that long labels in one do not squeeze another."""
    figure = blank_figure(size)
    axes: dict[Any, Any] = {}
    for row, panel in zip(
        layout, figure.subfigures(len(layout), height_ratios=heights, squeeze=False)[:, 0], strict=True
    ):
        axes.update(zip(row, styled(panel.subplots(1, len(row), squeeze=False)[0]), strict=True))
    return figure, axes


def label_logs(axis: Any) -> None:
    """Plain numbers, and no more of them than a narrow panel holds."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        is_narrow = high < 5 * low
        axis.set_major_locator(
            MaxNLocator(3) if is_narrow else LogLocator(subs=(1, 3) if high < 100 * low else (1,), numticks=4)
        )
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())


def label_of(parameter: str) -> str:
    return plain(AXIS_LABELS.get(parameter, parameter.replace("_", " ")))
