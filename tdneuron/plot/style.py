"""The look of every figure. Nothing here changes Matplotlib's global settings."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999")


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4), **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them."""
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(rows, columns, figsize=size, layout="constrained", **options)
    for each in figure.axes:
        each.set_prop_cycle(color=PALETTE)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: Any) -> str:
    """A user's label, which Matplotlib must draw as it is: not as mathematics, and not hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped
