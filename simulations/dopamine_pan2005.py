"""With long traces, responses grow at both cues while the reward's lingers. No bump travels between them."""

from matplotlib.figure import Figure

import tdneuron as td
from models import pan2005
from simulations.common import check, main, mark_events, show_trials


def draw(small: bool = False) -> Figure:
    errors = pan2005.run()
    times = {"cue 1": 0.5, "cue 2": 1.5, "reward": 2.0}
    check(errors.drop_sel(lag=list(times.values())).max() < 0.05, "no bump travels")
    figure, (image, lines) = td.plot.new_figure(1, 2, size=(10, 4))
    show_trials(image, errors).set_title("Every trial, with γλ = 0.9")
    mark_events(image, times)
    for label, time in times.items():
        lines.plot(errors.occurrence, errors.sel(lag=time), label=label)
    lines.set(xlabel="trial", ylabel="TD error δ (reward units)", title="The response to each event")
    lines.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
