"""δ at a reward falls with its delay if rewards are certain, and rises if one in ten is omitted."""

from matplotlib.figure import Figure

import tdneuron as td
from models import starkweather2017
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    for chance in (1, 0.9):
        errors = starkweather2017.run(chance).groupby("delay").td_error
        means = errors.mean()
        check((means.iloc[-1] > means.iloc[0]) == (chance < 1), "uncertainty reverses the effect of delay")
        ax.errorbar(means.index, means, errors.sem(), marker="o", capsize=2, label=f"{chance:.0%} rewarded")
    ax.set(
        xlabel="delay from cue to reward (s)",
        ylabel="TD error δ at the reward (reward units)",
        title="Belief states",
    )
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
