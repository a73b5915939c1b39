"""The spiking circuit nears the table as its populations grow, and its credit falls off as (γλ)^k."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, (sizes, chain) = td.plot.new_figure(1, 2, size=(10, 4))
    runs = td.tasks.RandomWalk(5).sample(2 if small else 20, seed=0, runs=2 if small else 10)
    rule = td.TDLambda(alpha=0.03, gamma=1, lam=0.7)
    table, gaps = td.simulate(rule, runs, td.Tabular()).weights, []
    cells = [8, 200] if small else [4, 12, 40, 200, 800]
    for n in cells:
        model = td.SpikingNeuron(dopamine_cells=n, value_cells=max(1, n // 4), feature_cells=max(1, n // 5))
        gaps.append(np.sqrt(((td.simulate(rule, runs, model).weights - table) ** 2).mean("feature")))
    gap = xr.concat(gaps, "cells").assign_coords(cells=cells)
    check(np.all(np.diff(gap.mean("run")) < 0), "the gap shrinks")
    td.plot.curves(gap, ax=sizes).set(xscale="log", yscale="log", title="The 5-state walk, after 20 episodes")
    sizes.set(
        xlabel="dopamine cells (the other populations in proportion)",
        ylabel="RMS gap to the table (reward units)",
    )

    episode, back = td.Episode(states=range(5), rewards=[0, 0, 0, 0, 1]), np.arange(5)[::-1]
    credit = (
        td.simulate(rule, [[episode]] * 10, td.SpikingNeuron()).weights.assign_coords(feature=back)
        / rule.alpha
    )
    check(abs(credit.mean("run") - 0.7**back).max() < 0.05, "credit falls off as (γλ)^k")
    td.plot.curves(credit, ax=chain, label="spiking circuit")
    chain.plot(back, 0.7**back, "ko", mfc="none", markersize=9, label="$(γλ)^k$")
    chain.set(
        xlabel="steps before the reward, k",
        ylabel="change in weight / α",
        title="One reward along a chain",
        xticks=back,
    )
    chain.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
