"""Each unit learns the expectile α₊/(α₊ + α₋) of the rewards."""

from matplotlib.figure import Figure
from scipy.stats import expectile

import tdneuron as td
from models import dabney2020
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    values = dabney2020.run(trials=10_000 if small else 20_000)
    figure, ax = td.plot.new_figure(size=(7, 4))
    for optimism, unit in zip(dabney2020.OPTIMISM[::-1], values[::-1], strict=True):
        truth = expectile(dabney2020.SIZES, optimism, weights=dabney2020.CHANCES)
        check(abs(unit[-4000:].mean() / truth - 1) < 0.1, "each unit learns its expectile")
        ax.plot(unit.occurrence, unit, label=f"{optimism:g}")
        ax.axhline(truth, color="black", linestyle=":", linewidth=1)
    ax.set(
        xlabel="trial",
        ylabel="value of the cue (reward units)",
        title="Learned values, and expectiles (dotted)",
    )
    figure.legend(title="α₊/(α₊ + α₋)", frameon=False, loc="outside right center")
    return figure


if __name__ == "__main__":
    main(draw)
