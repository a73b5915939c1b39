"""In five simulated mice whose recordings bleach and fade, the fit finds the learning that was put in, and its rate."""

from matplotlib.figure import Figure

import tdneuron as td
from models.photometry import TRUTH
from simulations.common import DATA, check, main


def draw(small: bool = False) -> Figure:
    animals = td.lab.read_sessions(DATA / "cohort/sessions.csv", reward="reward", cues="cue")
    fixed = {name: value for name, value in TRUTH.items() if name != "alpha"} if small else None
    cohort = td.lab.fit_cohort(animals, {"csc": td.lab.CSC()}, fixed=fixed, confirm_on=None, workers=1)
    check(cohort.learning_helps and cohort.beats_history, "the model beats both rungs across animals")
    _, low, high, _ = cohort.parameters["alpha"]
    check(low < TRUTH["alpha"] < high, "the group's interval holds the α that the mice were drawn around")
    return td.plot.fit(cohort)


if __name__ == "__main__":
    main(draw)
