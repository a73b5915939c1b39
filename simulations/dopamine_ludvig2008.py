"""With microstimuli an omission gives a shallow, late dip. The serial compound's is sharp and deep."""

from matplotlib.figure import Figure

import tdneuron as td
from models import ludvig2008
from simulations.common import check, main, mark_events


def draw(small: bool = False) -> Figure:
    figure, axes = td.plot.new_figure(1, 2, size=(10, 4), sharey=True)
    dips = []
    for ax, name in zip(axes, ludvig2008.REPRESENTATIONS, strict=True):
        for label, trial, style in (("rewarded", "A+?", "-"), ("omitted", "A?", "--")):
            errors = ludvig2008.probe(trial, name, trials=100 if small else 1000)
            ax.plot(errors.lag, errors, style, label=label)
        dips.append(errors.min().item())
        mark_events(ax, {"cue": 0, "reward due": 1})
        ax.set(xlabel="time from the cue (s)", title="Serial compound" if name == "CSC" else "Microstimuli")
    check(dips[1] < 3 * dips[0] < 0, "the microstimuli's dip is far shallower")
    axes[0].set_ylabel("TD error δ (reward units)")
    axes[0].legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
