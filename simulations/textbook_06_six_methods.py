"""On the 19-state walk an intermediate λ wins for every method, and the neuron's points lie on the table's curves."""

from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.figure import Figure

import tdneuron as td
from simulations import walk19
from simulations.common import check, main

METHODS: dict[str, Any] = {
    "Offline λ-return": partial(td.LambdaReturn, update="episode"),
    "Online λ-return": td.LambdaReturn,
    "True online TD(λ)": td.TrueOnlineTD,
    "TD(λ), accumulating traces": td.TDLambda,
    "TD(λ), replacing traces": partial(td.TDLambda, trace="replacing"),
    "TD(λ), dutch traces": partial(td.TDLambda, trace="dutch"),
}


def draw(small: bool = False) -> Figure:
    figure, axes = td.plot.new_figure(2, 3, size=(13, 7.5), sharex=True, sharey=True)
    for ax, (title, method) in zip(axes.flat, METHODS.items(), strict=True):
        rule = method(alpha=walk19.ALPHAS[:: 2 if small else 1], gamma=1, lam=walk19.LAMS)
        scores = walk19.score(rule, small)
        check(0 < walk19.best(scores).idxmin() < 1, f"an intermediate λ wins for {title}")
        td.plot.curves(scores, "alpha", ax, marker=None).set(ylim=walk19.LIMITS, title=title)
        ax.get_legend().remove()
        if "λ-return" not in title and (not small or method is td.TDLambda):
            neuron = walk19.score(replace(rule, alpha=rule.alpha[3::4]), small, td.PhasicNeuron())
            check(abs(neuron - scores).where(scores < 10).max() < 1e-9, "the neuron equals the table")
            circles = ax.plot(neuron.alpha, neuron.mean("run", skipna=False), "ko", mfc="none", markersize=5)
        ax.label_outer()
    lines, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend([*lines, circles[0]], [*labels, "neuron"], loc="outside right center", frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
