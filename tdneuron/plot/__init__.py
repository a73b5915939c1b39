"""Figures of results."""

from tdneuron.plot.style import PALETTE, new_figure

__all__ = ["PALETTE", "new_figure"]
