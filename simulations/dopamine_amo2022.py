"""With λ = 0, the peak of δ moves back from the reward a step at a time."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import amo2022
from simulations.common import check, main, show_trials


def draw(small: bool = False) -> Figure:
    errors = amo2022.run()
    peaks = errors.sel(lag=slice(0.55, None)).idxmax("lag")  # after the first cue, where it ends up
    check(
        np.all((np.diff(peaks) <= 0) & (np.diff(peaks) > -0.25)) and peaks[-1] < 0.7,
        "the peak moves back gradually",
    )
    figure, ax = td.plot.new_figure()
    show_trials(ax, errors, limit=0.3).set_title("Cues at 0.5 and 1.5 s, reward at 2 s; λ = 0")
    ax.plot(peaks, errors.occurrence, "k", linewidth=1, label="peak after the first cue")
    ax.legend(frameon=False, loc="upper right")
    return figure


if __name__ == "__main__":
    main(draw)
