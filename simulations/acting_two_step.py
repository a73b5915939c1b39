"""In the two-step task, Sarsa(λ) repeats a rewarded first choice, whether its transition was common or rare.

That is the mark of learning without a model (Daw and others, 2011). It needs the trace: at λ = 0 a reward cannot
reach the first choice by the next trial.
"""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main

TRIALS = 201


def stay_chances(result: xr.Dataset) -> np.ndarray:
    """The chance of repeating the first choice, by (run, rewarded or not, common or rare)."""
    chances = np.empty((result.sizes["run"], 2, 2))
    for run in range(len(chances)):
        trials = td.played(result.isel(run=run))
        choice, state, reward = np.array([(e.actions[0], e.states[1], e.rewards[1]) for e in trials]).T
        stays, is_rare = choice[1:] == choice[:-1], (state != 1 + choice)[:-1]
        for unrewarded, rare in np.ndindex(2, 2):
            chances[run, unrewarded, rare] = stays[(reward[:-1] != unrewarded) & (is_rare == rare)].mean()
    return chances


def draw(small: bool = False) -> Figure:
    model, runs = (td.Tabular(), 30) if small else (td.PhasicNeuron(), 200)
    rule = td.SarsaLambda(alpha=0.5, gamma=1, lam=[1, 0])
    result = td.act(
        rule,
        td.tasks.TwoStep(),
        model,
        TRIALS,
        policy=td.Softmax(0.2),
        runs=runs,
        seed=0,
        record=["episodes", "reward_chances"],
    )
    figure, (walks, *bars) = td.plot.new_figure(1, 3, size=(12, 3.8))
    td.plot.curves(result.reward_chances.isel(run=0), ax=walks)
    walks.set(xlabel="trial", ylim=(0, 1), title="The four second-stage arms, in one run")
    for lam, ax in zip((1, 0), bars, strict=True):
        chances = stay_chances(result.sel(lam=lam))
        mean, error = chances.mean(axis=0), chances.std(axis=0, ddof=1) / np.sqrt(runs)
        effect = mean[0] - mean[1]
        check((effect > 0.15).all() if lam else (abs(effect) < 0.15).all(), "reward acts through the trace")
        for rare, label in enumerate(["common", "rare"]):
            ax.bar(np.arange(2) + 0.36 * rare - 0.18, mean[:, rare], 0.34, yerr=error[:, rare], label=label)
        ax.set_xticks([0, 1], ["rewarded", "unrewarded"])
        ax.set(xlabel="last trial", ylabel="chance of the same first choice", ylim=(0, 1.2))
        ax.set_yticks(np.linspace(0, 1, 6))
        ax.set_title(f"Sarsa(λ) with λ = {lam}, {runs} runs")
        ax.legend(frameon=False, ncols=2, loc="upper center", title="last transition")
    return figure


if __name__ == "__main__":
    main(draw)
