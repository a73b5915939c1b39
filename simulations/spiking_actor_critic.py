"""A spiking actor and critic, taught by the same dopamine cells, find a short way to the goal."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tdneuron as td
from models.spiking_actor_critic import MAZE, NEURON, run
from simulations.common import check, main
from tdneuron.plot.style import blank_figure, styled

DWELL, BIN = 0.6, 0.1
SIZES = {"values": NEURON.value_cells, "dopamine": NEURON.dopamine_cells}
# For each population: its label, and one cell in how many is drawn.
RASTERS = {
    "features": ("place cells,\nby state", 4),
    "values": ("value cells", 5),
    "dopamine": ("dopamine\ncells", 2),
    "actors": ("actor cells,\nby move", 2),
}


def draw(small: bool = False) -> Figure:
    world, shortest = (td.tasks.Gridworld("S.\n.G"), 2) if small else (MAZE, 6)
    agents = run(world, runs=1 if small else 10, record=["spikes"] * small)  # so that it compiles once
    check(agents.steps[:, -10:].mean() < 2 * shortest, "it ends up on a short path")
    first = agents.isel(run=0)
    episode = run(world, 1, initial_weights=first, record=["spikes", "paths"])

    figure = blank_figure((13, 7.5))
    grid = figure.add_gridspec(1, 2, width_ratios=[1, 2])
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    learning, policy = styled(left.subplots(2))
    episodes, blue = agents.episode + 1, td.plot.PALETTE[0]
    learning.semilogy(episodes, agents.steps.T, color=blue, alpha=0.25)[0].set_label("each agent")
    learning.semilogy(episodes, agents.steps.median("run"), color=blue, linewidth=2.5, label="median")
    learning.axhline(shortest, color="black", linestyle=":", label="shortest path")
    learning.legend(frameon=False)
    learning.set(xlabel="episode", ylabel="steps to the goal", title="Ten agents learn the maze")
    td.plot.policy_map(first, ax=policy).set_title("One agent's values and moves")
    _rasters(right.subplots(4, sharex=True), episode)
    return figure


def _rasters(axes: Any, episode: xr.Dataset) -> None:
    path = td.paths(episode)[0]
    for ax, (population, (label, every)) in zip(axes, RASTERS.items(), strict=True):
        fired = episode.sel(population=population)
        is_drawn = fired.spike_cell % every == 0
        ax.plot(fired.spikes[is_drawn], fired.spike_cell[is_drawn], "|", color="0.35", markersize=2, mew=0.5)
        for arrival in DWELL * np.arange(1, len(path) + 1):
            ax.axvline(arrival, color="black", linewidth=0.8)
        ax.set(ylabel=label, xlim=(0, float(episode.spikes.max())))
        if population in SIZES:
            _mean_rate(ax.twinx(), fired.spikes.dropna("spike").values, SIZES[population])
    states = np.arange(0, path.max() + 1, 2)
    axes[0].set_yticks((states + 0.5) * NEURON.feature_cells, states)
    axes[0].set_title("One agent's spikes after training. Vertical lines are moves")
    axes[-1].set_yticks((np.arange(4) + 0.5) * NEURON.actor_cells, ["up", "right", "down", "left"])
    axes[-1].set_xlabel("time (s)")


def _mean_rate(ax: Any, times: Any, n_cells: int) -> None:
    counts, edges = np.histogram(times, np.arange(0, times.max() + BIN / 2, BIN) - 1e-6)
    ax.stairs(counts / (n_cells * BIN), edges, baseline=None, color=td.plot.PALETTE[1], linewidth=2)
    ax.set_ylabel("mean rate (Hz)", color=td.plot.PALETTE[1])


if __name__ == "__main__":
    main(draw)
