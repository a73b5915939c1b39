"""In the two-step task, 125 trials determine one person's λ only loosely. Pooling recovers it better.

Each simulated subject learns by Sarsa(λ), with its own α, λ and temperature, and all three are fitted.
"""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models.two_step_subjects import RULE, simulated
from simulations.common import check, main

TITLES = {"none": "Each subject alone", "partial": "Pooled under a group prior"}


def draw(small: bool = False) -> Figure:
    subjects, truths = simulated(40 if small else 100, seed=0)
    figure, axes = td.plot.new_figure(1, 2, size=(9, 4.6), sharex=True, sharey=True)
    errors = {}
    for (pooling, title), ax in zip(TITLES.items(), axes, strict=True):
        fit = td.fit_choices(RULE, subjects, pooling=pooling, folds=0, confirm_on=None)
        errors[pooling] = np.sqrt(np.mean((fit["lam"].values - truths["lam"]) ** 2))
        ax.plot([0, 1], [0, 1], color="0.3", linewidth=0.8)
        ax.vlines(
            truths["lam"], fit["lam_low"], fit["lam_high"], color=td.plot.PALETTE[5], linewidth=0.6, alpha=0.6
        )
        ax.plot(truths["lam"], fit["lam"], "o", markersize=4)
        ax.set(xlabel="true λ", title=f"{title}\nRMS error {errors[pooling]:.2f}", aspect="equal")
    axes[0].set_ylabel("fitted λ, with its 95% interval")
    check(errors["partial"] < errors["none"], "pooling recovers λ better")
    return figure


if __name__ == "__main__":
    main(draw)
