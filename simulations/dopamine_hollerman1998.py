"""After an early reward the serial compound pauses at the usual time. Cells do not, and nor do microstimuli."""

from matplotlib.figure import Figure

import tdneuron as td
from models import hollerman1998
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    usual = {}
    for name, style in (("microstimuli", "-"), ("CSC", "--")):
        errors = hollerman1998.run(name, trials=100 if small else 1000)
        ax.plot(errors.lag, errors, style, label=name)
        usual[name] = errors.sel(lag=1).item()
    check(usual["CSC"] < -0.5 and abs(usual["microstimuli"]) < 0.1, "only the serial compound pauses")
    ax.set(
        xlabel="time from the cue (s)", ylabel="TD error δ (reward units)", title="A reward at 0.5 s, not 1 s"
    )
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
