"""The λ-return gives the n-step return the weight (1 - λ)λ^(n-1), and what remains to the full return."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main

LAMS, LENGTH = (0.5, 0.8, 0.95), 15


def draw(small: bool = False) -> Figure:
    # With α = 1, the first state takes on its target. A value of 1 in state n alone shows that return's weight.
    rule = td.LambdaReturn(alpha=1, gamma=1, lam=LAMS, update="episode")
    episode = td.Episode(states=range(LENGTH + 1), rewards=np.zeros(LENGTH), terminated=False)
    n = np.arange(1, LENGTH + 1)
    weights = np.transpose(
        [td.simulate(rule, episode, td.Tabular(), one).weights[:, 0] for one in np.eye(LENGTH + 1)[1:]]
    )

    figure, axes = td.plot.new_figure(1, len(LAMS), size=(10, 3.3), sharey=True)
    for ax, lam, found in zip(axes, LAMS, weights, strict=True):
        check(
            np.allclose(found, lam ** (n - 1) * np.where(n < LENGTH, 1 - lam, 1)), "the weights are geometric"
        )
        ax.bar(n[:-1], found[:-1], label="n-step returns")
        ax.bar(n[-1], found[-1], label="the full return", hatch="//")
        ax.set(xlabel="steps ahead n", title=f"λ = {lam}", xticks=[1, 5, 10, 15])
    axes[0].set_ylabel("weight in the λ-return")
    axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
