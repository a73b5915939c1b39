"""Under repeated visits, an accumulating trace piles up, a replacing one returns to 1, and a dutch one lies between."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main

VISITS = [2, 4, 6, 8, 16, 18, 30]


def draw(small: bool = False) -> Figure:
    episode = td.Episode(states=np.isin(np.arange(42), VISITS).astype(int), rewards=np.zeros(42))
    figure, ax = td.plot.new_figure(size=(8, 3.5))
    peaks = []
    for trace, style in (("accumulating", "-"), ("dutch", "--"), ("replacing", "-.")):
        rule = td.TDLambda(alpha=0.5, gamma=1, lam=0.85, trace=trace)
        z = td.simulate(rule, episode, td.PhasicNeuron(), record="z").z.sel(feature=1)
        ax.plot(z.time, z, style, label=trace + " (α = 0.5)" * (trace == "dutch"))
        peaks.append(z.max().item())
    check(peaks[0] > peaks[1] > peaks[2] and abs(peaks[2] - 1) < 1e-9, "accumulating > dutch > replacing = 1")
    ax.plot(0.1 * (np.array(VISITS) + 1), np.full(len(VISITS), -0.1), "k^", label="the state is left")
    ax.set(
        xlabel="time (s), at 0.1 s a state", ylabel="eligibility trace z", title="One synapse, with γλ = 0.85"
    )
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
