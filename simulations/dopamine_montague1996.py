"""δ moves back from the reward to the cue, and an omitted reward gives -1."""

from matplotlib.figure import Figure

import tdneuron as td
from models import montague1996
from simulations.common import check, main, mark_events, show_trials

EVENTS = {"cue": 4.1, "reward": 5.4}


def draw(small: bool = False) -> Figure:
    errors = montague1996.run()
    check(errors[0].idxmax() == 5.4 and errors[-2].idxmax() == 4.1, "δ moves from the reward to the cue")
    check(errors[-1].min() < -0.999, "an omission gives -1")
    figure, (image, lines) = td.plot.new_figure(1, 2, size=(10, 4))
    errors = errors.sel(lag=slice(3.5, None))
    show_trials(image, errors).set(title="Every trial", ylim=(0, 125))
    image.annotate("omission", (5.33, 121), (4.6, 105), arrowprops={"arrowstyle": "->"})
    mark_events(image, EVENTS)
    mark_events(lines, EVENTS)
    for label, trial in {"trial 1": 1, "trial 20": 20, "trial 50": 50, "omission": 121}.items():
        lines.plot(errors.lag, errors.sel(occurrence=trial), label=label)
    lines.set(xlabel="time in the trial (s)", ylabel="TD error δ (reward units)", title="Four of the trials")
    lines.legend(frameon=False, loc="lower left", bbox_to_anchor=(0.28, 0), fontsize="small")
    return figure


if __name__ == "__main__":
    main(draw)
