"""From a foraging path, the neuron learns each place's value: the discounted reward that follows a visit to it.

The expectation has no learning in it. It is the return that followed each sample, averaged in squares of 10 cm.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import lfilter
from scipy.stats import binned_statistic_2d

import tdneuron as td
from models import foraging
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    duration, rate = (1800, 0.05) if small else (7200, 0.02)
    path = foraging.forage(duration)
    result = foraging.run(path, rate=rate)

    step, (x, y) = path.time[1], path.position.T
    kept = np.exp(-step / foraging.TAU)
    returns = lfilter([foraging.TAU * (1 - kept)], [1, -kept], foraging.food(x, y)[::-1])[::-1]
    values = foraging.CELLS.rates(path.position) @ result.weights.values
    edges = np.linspace(0, foraging.SIDE, 11)
    samples = [returns, values, foraging.food(x, y)]
    expected, learned, food = binned_statistic_2d(x, y, samples, bins=[edges, edges]).statistic
    error = np.sqrt(np.nanmean((learned - expected) ** 2)) / np.nanmax(expected)
    check(error < 0.1, "the map is within a tenth of the highest mean return, in root mean square")
    food *= np.nansum(food * expected) / np.nansum(food**2)
    check(
        np.nansum((learned - expected) ** 2) < np.nansum((food - expected) ** 2) / 2,
        "the map predicts the return far better than the food's own map does at its best scale",
    )

    figure, (walk, value, agreement) = td.plot.new_figure(1, 3, size=(13, 4.4))
    walk.plot(*path.position[path.time < 300].T, color="0.5", linewidth=0.5, label="path")
    walk.scatter(*foraging.CELLS.centres.T, s=6, zorder=3, label="place cells")
    walk.scatter(*foraging.FOOD, s=200, marker="*", zorder=3, label="food")
    walk.set(xlabel="x (cm)", ylabel="y (cm)", aspect="equal", title="The first five minutes")
    walk.legend(frameon=False, ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15), columnspacing=1)
    td.plot.value_map(result, foraging.CELLS, path, value)
    value.set_title(f"The neuron's map after {path.time[-1] / 60:.0f} minutes")
    agreement.axline((0, 0), slope=1, color="black", linestyle=":", linewidth=1)
    agreement.plot(expected.ravel(), learned.ravel(), ".")
    agreement.set(
        xlabel="mean return that followed (reward units)",
        ylabel="learned value (reward units)",
        title=f"RMS gap: {error:.1%} of the peak",
    )
    return figure


if __name__ == "__main__":
    main(draw)
