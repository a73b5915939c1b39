"""The cue's response is the chance of reward, and the mean signal ramps most when reward is least certain."""

from matplotlib.figure import Figure

import tdneuron as td
from models import fiorillo2003
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    figure, ax = td.plot.new_figure()
    ramps = []
    for chance in (0.25, 0.5, 0.75, 1):
        shown = fiorillo2003.run(chance, trials=1500 if small else 4000).rename(occurrence="run")
        td.plot.curves(shown, ax=ax, label=f"p = {chance}")
        check(abs(shown.sel(lag=0.5).mean() - chance) < 0.05, "the cue's response is p")
        ramps.append(shown.sel(lag=slice(2, 2.5)).mean())
    check(ramps[1] == max(ramps), "the ramp is highest at p = 0.5")
    ax.set(
        xlabel="time in the trial (s)",
        ylabel="mean readout (reward units)",
        title="Cue at 0.5 s, reward at 2.5 s",
    )
    return figure


if __name__ == "__main__":
    main(draw)
