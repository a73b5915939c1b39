"""The neuron's x, z, δ, V and w change in continuous time, and pass through each of the table's steps."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main


def draw(small: bool = False) -> Figure:
    episodes = [
        td.Episode(states=[2, 3, 2, 3, 4], rewards=[0, 0, 0, 0, 1], n_states=5),
        td.Episode(states=[2, 1, 2, 3, 4], rewards=[0, 0, 0, 0, 1], n_states=5),
        td.Episode(states=[2, 1, 0], rewards=[0, 0, 0], n_states=5),
    ]
    rule = td.TDLambda(alpha=0.3, gamma=0.95, lam=0.7)
    neuron = td.simulate(rule, episodes, td.PhasicNeuron(), record=("x", "z", "delta", "V", "w"))
    table = td.simulate(rule, episodes, td.Tabular(), record=("td_error", "value", "step_weights"))
    check(td.testing.assert_matches_table(rule, episodes, td.PhasicNeuron()) < 1e-9, "neuron and table agree")
    figure = td.plot.signals(neuron, table, labels="ABCDE")[0].figure
    figure.suptitle("Three walks: the neuron (lines) and the table (circles)")
    return figure


if __name__ == "__main__":
    main(draw)
