"""δ at a reward falls with its delay if rewards are certain, and rises if one in ten is omitted."""

from matplotlib.figure import Figure

import tdneuron as td
from models import starkweather2017
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    for chance in (1, 0.9):
        model = td.Tabular() if small else td.PhasicNeuron()
        means = starkweather2017.run(chance, model).groupby("delay").td_error.mean()
        ideal = starkweather2017.ideal_errors(chance)
        check((means.iloc[-1] > means.iloc[0]) == (chance < 1), "uncertainty reverses the effect of delay")
        check(abs(means - ideal).max() < 0.02, "learning settles on the ideal observer's errors")
        ax.plot(means.index, ideal, color="0.5", linewidth=1, label="ideal observer" * (chance < 1))
        ax.plot(means.index, means, "o", label=f"{chance:.0%} rewarded")
    ax.set(
        xlabel="delay from cue to reward (s)",
        ylabel="TD error δ at the reward (reward units)",
        title="TD over belief states, once learning has settled",
    )
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
