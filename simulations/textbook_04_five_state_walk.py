"""One episode of n-step TD changes the last n states, and over many episodes the values near the truth."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main

STATES = list("ABCDE")


def draw(small: bool = False) -> Figure:
    figure, (once, often) = td.plot.new_figure(1, 2, size=(10, 3.8))
    episode = td.Episode(states=[2, 3, 4], rewards=[0, 0, 1], n_states=5)
    changes = (
        td.simulate(td.NStepTD(alpha=0.1, gamma=1, n=[1, 2, 3]), episode, td.Tabular(), 0.5).weights - 0.5
    )
    for k, change in enumerate(changes.values):
        check(np.flatnonzero(change).tolist() == list(range(4 - k, 5)), "n-step TD changes the last n states")
        once.bar(np.arange(5) + 0.25 * (k - 1), change, 0.23, label=f"n = {k + 1}")
    once.set(
        xlabel="state",
        ylabel="change in value (reward units)",
        title="n-step TD, after C → D → E → reward",
        ylim=(0, 0.06),
    )
    once.set_xticks(range(5), STATES)

    walk = td.tasks.RandomWalk(5)
    runs, rule = walk.sample(100, seed=0, runs=100), td.TDLambda(alpha=0.05, gamma=1, lam=0)
    values = td.simulate(rule, runs, td.Tabular(), 0.5, "episode_weights").episode_weights
    errors = []
    for episodes in (1, 10, 30, 100):
        after = values.isel(episode=episodes - 1, drop=True).assign_coords(feature=STATES)
        td.plot.curves(after, ax=often, label=f"after episode {episodes}")
        errors.append(abs(after.mean("run") - walk.true_values()).max())
    check(np.all(np.diff(errors) < 0) and errors[-1] < 0.05, "the values near the truth")
    often.plot(STATES, walk.true_values(), "k:", label="true values")
    often.set(xlabel="state", ylabel="value (reward units)", title="TD(0) over episodes, mean of 100 runs")
    for ax in (once, often):
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
