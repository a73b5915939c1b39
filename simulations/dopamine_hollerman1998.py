"""After an early reward the serial compound pauses at the usual time. Cells do not, and nor do microstimuli."""

from matplotlib.figure import Figure

import tdneuron as td
from models import hollerman1998
from simulations.common import check, main, mark_events


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure(size=(8, 4))
    usual = {}
    for name, label, style in (("microstimuli", "microstimuli", "-"), ("CSC", "serial compound", "--")):
        errors = hollerman1998.run(name, trials=100 if small else 1000)
        ax.plot(errors.lag, errors, style, label=label)
        usual[name] = errors.sel(lag=1).item()
    check(usual["CSC"] < -0.5 and abs(usual["microstimuli"]) < 0.1, "only the serial compound pauses")
    mark_events(ax, {"cue": 0, "early reward": 0.5, "usual time": 1})
    ax.set(xlabel="time from the cue (s)", ylabel="TD error δ (reward units)")
    figure.suptitle("A reward that comes early")
    ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
