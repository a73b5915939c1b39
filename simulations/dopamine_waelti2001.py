"""A cue added to one that already predicts reward is blocked. One that predicts an omission gives a negative δ."""

from matplotlib.figure import Figure

import tdneuron as td
from models import waelti2001
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    blocking, inhibition = waelti2001.run(waelti2001.BLOCKING), waelti2001.run(waelti2001.INHIBITION)
    check(abs(blocking["X"]) < 0.01 < 0.4 < blocking["Y"], "X is blocked and Y is not")
    check(inhibition["X"] < -0.9, "an inhibitor gives a negative δ")
    figure, axes = td.plot.new_figure(1, 2, size=(8, 4), sharey=True)
    panels = {
        "Blocking\nA+ and B−, then AX+ and BY+": (blocking, ["X (blocked)", "Y (control)"]),
        "Conditioned inhibition\nA+ and AX−": (inhibition, ["A (rewarded)", "X (inhibitor)"]),
    }
    for ax, (title, (responses, cues)) in zip(axes, panels.items(), strict=True):
        ax.bar_label(ax.bar(cues, list(responses.values()), 0.5), fmt="%.2f", padding=2)
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set(xlabel="cue, shown alone after training", title=title, ylim=(-1.2, 1.2))
    axes[0].set_ylabel("TD error δ at the cue (reward units)")
    return figure


if __name__ == "__main__":
    main(draw)
