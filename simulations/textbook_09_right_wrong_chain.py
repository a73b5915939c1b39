"""Where "wrong" stays put, its repeated visits pile up an accumulating trace. Replacing traces learn faster."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    chain, means = td.tasks.RightWrongChain(10), []
    for trace in ("accumulating", "replacing"):
        rule = td.SarsaLambda(alpha=0.1, gamma=0.95, lam=0.9, trace=trace)
        steps = td.act(rule, chain, td.Tabular(), 30, runs=200, seed=0).steps
        td.plot.curves(steps.assign_coords(episode=steps.episode + 1), ax=ax, label=trace)
        means.append(steps.mean())
    check(means[1] < 0.8 * means[0], "replacing traces take fewer steps")
    ax.axhline(chain.length, color="black", linestyle=":", label="always right")
    ax.set(title="Sarsa(0.9) on a chain of 10, mean of 200 runs", ylim=(0, None))
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
