"""Delayed reward takes one synapse from 0 to the ceiling, while most of the other 80,000 weaken.

About 2% of those also reach the ceiling, by chance or because they often make their target fire.
"""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from models import izhikevich2007
from simulations.common import brian_device, check, main


def draw(small: bool = False) -> Figure:
    with brian_device(standalone=not small):
        outcome = izhikevich2007.run(seconds=3 if small else 1800)
    check(0.5 < outcome.rate < 3, "the network fires at about 1 Hz")
    if not small:  # it takes a quarter of an hour, and about 50 rewards
        check(
            outcome.chosen[-600:].mean() > 3.3 and np.median(outcome.others) < 0.6,
            "one synapse is singled out",
        )
    figure, (course, spread) = td.plot.new_figure(1, 2, size=(10, 4))
    course.plot(outcome.time / 60, outcome.chosen.clip(0, 4), label="the chosen synapse")
    course.plot(outcome.rewards / 60, np.full(len(outcome.rewards), -0.15), "|", label="rewards")
    course.set(xlabel="time (min)", ylabel="weight (mV)", title="The synapse whose firing is rewarded")
    course.legend(frameon=False)
    spread.hist(outcome.others, 40, range=(0, 4), color="0.6", label="all others")
    spread.plot(
        min(outcome.chosen[-1], 4),
        0.15,
        "v",
        transform=spread.get_xaxis_transform(),
        label="the chosen synapse",
    )
    spread.set(xlabel="final weight (mV)", ylabel="synapses", title="All excitatory synapses at the end")
    spread.legend(frameon=False, loc="upper center")
    return figure


if __name__ == "__main__":
    main(draw)
