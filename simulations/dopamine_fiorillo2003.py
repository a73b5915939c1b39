"""The cue's response is the chance of reward, and the mean signal ramps most when reward is least certain."""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import fiorillo2003
from simulations.common import check, main, mark_events


def draw(small: bool = False) -> Figure:
    figure, (course, peaks) = td.plot.new_figure(1, 2, size=(10, 4))
    styles, ramps, heights = {0.25: "-", 0.5: "-", 0.75: "--", 1: "-"}, [], []
    for chance, style in styles.items():
        shown = fiorillo2003.run(chance, trials=1500 if small else 4000).rename(occurrence="run")
        td.plot.curves(shown, ax=course, label=f"p = {chance}", linestyle=style)
        check(abs(shown.sel(lag=0.5).mean() - chance) < 0.05, "the cue's response is p")
        ramps.append(shown.sel(lag=slice(2, 2.5)).mean())
        heights.append(shown.sel(lag=[0.5, 2.5]).mean("run").values)
    check(ramps[1] == max(ramps), "the ramp is highest at p = 0.5")
    mark_events(course, {"cue": 0.5, "outcome": 2.5})
    course.set(xlabel="time in the trial (s)", ylabel="mean dopamine signal (reward units)")
    figure.suptitle("Uncertain rewards: the mean signal through a trial, and its two peaks")
    course.legend(frameon=False, loc="upper center", title="chance of reward")

    p, (at_cue, at_outcome) = np.linspace(0, 1, 101), np.transpose(heights)
    peaks.plot(list(styles), at_cue, "ko", label="at the cue")
    peaks.plot(p, p, "k:", label="p")
    peaks.plot(list(styles), at_outcome, "ks", mfc="none", label="at the top of the ramp")
    peaks.plot(p, 5 * p * (1 - p) / 6, "k--", linewidth=1, label="5p(1 − p)/6")
    peaks.set(xlabel="chance of reward p", ylabel="mean dopamine signal (reward units)")
    peaks.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
