"""On the 19-state walk an intermediate n learns fastest, online and offline."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations import walk19
from simulations.common import check, main

STEPS = (1, 2, 4, 8, 16, 32, 64, 512)


def draw(small: bool = False) -> Figure:
    figure, axes = td.plot.new_figure(1, 2, size=(11, 4.5), sharey=True)
    for ax, (update, title) in zip(axes, {"step": "Online", "episode": "Offline"}.items(), strict=True):
        scores = walk19.score(td.NStepTD(alpha=walk19.ALPHAS, gamma=1, n=STEPS, update=update), small)
        check(1 < walk19.best(scores).idxmin() < 64, "an intermediate n wins")
        td.plot.curves(scores, "alpha", ax).set(ylim=walk19.LIMITS, title=f"{title} n-step TD")
        ax.get_legend().remove()
        ax.label_outer()
    axes[1].set_xlim(0, 0.4)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
