"""In nine minutes of real random rewards, TD(λ) predicts nothing that fixed responses to rewards and licks do not."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import DATA, check, main


def draw(small: bool = False) -> Figure:
    experiment = td.lab.Experiment(DATA / "events.csv", reward="reward")
    fitted = td.lab.fit(experiment, DATA / "photometry.csv", {"microstimuli": td.lab.Microstimuli()})
    check(not fitted.learning_helps, "one short session shows no learning")
    return td.plot.fit(fitted)


if __name__ == "__main__":
    main(draw)
