"""Plasticity peaks when dopamine comes 0.3 to 2 s after the input, but only if the trace rises first."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import yagishita2014
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    delays = np.arange(1, 41) * yagishita2014.STEP
    rising, decaying = yagishita2014.run(delays), yagishita2014.run(delays, td.PhasicNeuron())
    check(
        0.3 <= delays[rising.argmax()] <= 2 and decaying.argmax() == 0, "only a rising trace peaks at a delay"
    )
    figure, ax = td.plot.new_figure()
    ax.axvspan(0.3, 2, color="0.92", label="the measured window")
    ax.plot(delays, rising, label="rising trace")
    ax.plot(delays, decaying, "--", label="decaying trace")
    ax.set(xlabel="delay from input to dopamine (s)", ylabel="change in weight (reward units)", xlim=(0, 4))
    ax.set_title("The window in which dopamine strengthens a synapse")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
