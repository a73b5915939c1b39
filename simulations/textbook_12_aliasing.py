"""Traces cope with states that look alike: the error falls as λ rises.

A leads through one state to a reward, and B through another to none. The two look the same, so they share the
value 1/2. A and B bootstrap from it with the weight 1 - λ, and are wrong by (1 - λ)/2.
"""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    kinds = [td.Episode(states=[start, 2], rewards=[0, 1 - start], n_states=3) for start in (0, 1)]
    runs = [
        [kinds[k] for k in order]
        for order in np.random.default_rng(0).integers(2, size=(20, 200 if small else 600))
    ]
    lams = np.linspace(0, 1, 11)
    rule, errors = td.TDLambda(alpha=0.05 if small else 0.02, gamma=1, lam=lams), []
    for model in (td.Tabular(), td.PhasicNeuron()):
        weights = td.simulate(rule, runs, model).weights.sel(feature=[0, 1])
        errors.append(np.sqrt(((weights - [1, 0]) ** 2).mean("feature")))
    check(abs(errors[1].mean("run") - (1 - lams) / 2).max() < 0.03, "the error is (1 - λ)/2")

    figure, ax = td.plot.new_figure()
    ax.plot(lams, (1 - lams) / 2, "k:", label="(1 − λ)/2")
    ax.plot(lams, errors[1].mean("run"), "ko", mfc="none", markersize=8, label="neuron")
    td.plot.curves(errors[0], ax=ax, label="table")
    ax.set(ylabel="RMS error of A and B (reward units)", title="Two states that look alike, mean of 20 runs")
    return figure


if __name__ == "__main__":
    main(draw)
