"""The neuron passes through each of the table's steps, and ends with the table's values."""

from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main
from tdneuron.plot.style import blank_figure, styled


def draw(small: bool = False) -> Figure:
    rule, figure = td.TDLambda(alpha=0.4, gamma=1, lam=0.8), blank_figure((11, 4.6))
    left, right = figure.subfigures(1, 2)

    twice = [td.Episode(states=[0, 1, 2], rewards=[0, 0, 1])] * 2
    neuron = td.simulate(rule, twice, td.PhasicNeuron(), record=("z", "delta", "w"))
    table = td.simulate(rule, twice, td.Tabular(), record=("td_error", "step_weights"))
    td.plot.signals(neuron, table, "ABC", styled(left.subplots(3)))
    left.suptitle("A → B → C → reward, twice: the neuron (lines) and the table")

    episodes = td.tasks.RandomWalk(19).sample(10, seed=0)
    neuron, table = (td.simulate(rule, episodes, model) for model in (td.PhasicNeuron(), td.Tabular()))
    check(abs(neuron.weights - table.weights).max() < 1e-9, "they end with the same values")
    _, gaps = td.plot.weights(neuron, table, axes=styled(right.subplots(2, height_ratios=[3, 2])))
    gaps.set_ylabel("|neuron − table|")
    right.suptitle("Ten episodes of the 19-state walk")
    return figure


if __name__ == "__main__":
    main(draw)
