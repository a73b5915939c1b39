"""On one real recording, fitted TD(λ) predicts held-out minutes nearly as well as regression on events does."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import DATA, check, main


def draw(small: bool = False) -> Figure:
    experiment = td.lab.Experiment(DATA / "events.csv", reward="reward")
    only = {"microstimuli+context": td.lab.Microstimuli() + td.lab.Context()} if small else None
    fitted = td.lab.fit(experiment, DATA / "photometry.csv", only)
    check(fitted.held_out_r2 > 0.85 * fitted.baseline_held_out_r2, "TD comes near the baseline")
    figure = td.plot.fit(fitted)
    return figure


if __name__ == "__main__":
    main(draw)
