"""When a reward's flavour changes at equal value, the error for the old flavour dips and that for the new one rises.

The weights are successor features. After n trials with a flavour, it predicts itself with the weight 1 - (1 - α)ⁿ,
and the cue predicts it with γ (1 - (1 - α)ⁿ - n α (1 - α)ⁿ⁻¹). So its δ on arrival is γ n α (1 - α)ⁿ⁻¹. Once it stops
coming, its δ is minus the cue's weight, which then fades by 1 - α in each trial.
"""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import gardner2018
from simulations.both_models import NEURON_POINTS
from simulations.common import check, main

ALPHA, GAMMA = 0.2, 0.95


def draw(small: bool = False) -> Figure:
    before, after = 30, 5 if small else 20
    table, neuron = (gardner2018.run(before, after, model) for model in (td.Tabular(), td.PhasicNeuron()))

    def arriving(n: np.ndarray) -> np.ndarray:
        return GAMMA * n * ALPHA * (1 - ALPHA) ** (n - 1.0)

    predicted = GAMMA * (1 - (1 - ALPHA) ** before) - arriving(np.array(before))
    expected = {
        "old flavour": np.append(arriving(np.arange(before)), -predicted * (1 - ALPHA) ** np.arange(after)),
        "new flavour": np.append(np.zeros(before), arriving(np.arange(after))),
    }
    figure, ax = td.plot.new_figure(size=(7, 4))
    for name, closed_form in expected.items():
        check(
            abs(neuron.sel(cumulant=name) - closed_form).max() < 1e-9, f"δ for the {name} has its closed form"
        )
        ax.plot(table.trial, table.sel(cumulant=name), label=f"{name}, table")
    flavours = neuron.sel(cumulant=list(expected))
    ax.plot(flavours.trial, flavours, **NEURON_POINTS)[0].set_label("neuron")
    ax.plot(table.trial, np.column_stack(list(expected.values())), "k:")[0].set_label("closed form")
    ax.axvline(before + 0.5, color="0.7", zorder=0)
    ax.set(
        xlabel="trial",
        ylabel="TD error δ as the reward arrives",
        title=f"The flavour changes after trial {before}",
    )
    ax.legend(frameon=False, loc="lower left")
    return figure


if __name__ == "__main__":
    main(draw)
