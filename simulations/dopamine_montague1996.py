"""δ moves back from the reward to the cue, and an omitted reward gives -1."""

from matplotlib.figure import Figure

import tdneuron as td
from models import montague1996
from simulations.common import check, main, show_trials


def draw(small: bool = False) -> Figure:
    errors = montague1996.run()
    check(errors[0].idxmax() == 5.4 and errors[-2].idxmax() == 4.1, "δ moves from the reward to the cue")
    check(errors[-1].min() < -0.999, "an omission gives -1")
    figure, (image, lines) = td.plot.new_figure(1, 2, size=(10, 4))
    errors = errors.sel(lag=slice(3.5, None))
    show_trials(image, errors).set_title("Cue at 4.1 s, reward at 5.4 s")
    for label, trial in {"trial 1": 1, "trial 20": 20, "trial 50": 50, "omission": 121}.items():
        lines.plot(errors.lag, errors.sel(occurrence=trial), label=label)
    lines.set(xlabel="time in the trial (s)", ylabel="TD error δ (reward units)")
    lines.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
