"""On a task that never ends, average-reward TD(λ) learns the mean reward and the differential values.

A walker on a ring of n states advances with chance p, and earns 1 for each lap. So the mean reward is p/n, and
each state is worth 1/n more than the one before. Differential values are defined only up to a constant. A constant
step size leaves a small bias.
"""

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.both_models import NEURON_POINTS, table_and_neuron
from simulations.common import check, main

N, P = 5, 0.5


def draw(small: bool = False) -> Figure:
    rewards = np.zeros((N, N))
    rewards[-1, 0] = 1
    ring = td.tasks.FiniteMDP((1 - P) * np.eye(N) + P * np.roll(np.eye(N), 1, axis=1), rewards)
    steps = 2000 if small else 4000
    runs = ring.sample(1, seed=0, runs=20, max_steps=steps)
    rule = td.AverageRewardTD(alpha=0.02, beta=0.005 if small else 0.002, lam=0.5)
    table, neuron = table_and_neuron(rule, runs, record="mean_reward")
    learned, of_neuron = (each.weights - each.weights.mean("feature") for each in (table, neuron))
    values = (np.arange(N) - (N - 1) / 2) / N
    check(abs(table.mean_reward[:, -1].mean() - P / N) < 0.1 * P / N, "the mean reward is p/n")
    check(abs(learned.mean("run") - values).max() < 0.1 / N, "the values rise by 1/n a state")

    figure, (left, right) = td.plot.new_figure(1, 2, size=(10, 4))
    points = neuron.mean_reward.mean("run")[:: steps // 16]
    left.plot(points.transition, points, label="neuron", **NEURON_POINTS)
    left.axhline(P / N, color="k", linestyle=":", zorder=3, label="p/n")
    td.plot.curves(table.mean_reward, ax=left, label="table")
    left.set(ylabel="estimated mean reward per step", title=f"Mean reward, n = {N}, p = {P}, 20 runs")
    right.plot(of_neuron.mean("run"), label="neuron", **NEURON_POINTS)
    right.plot(values, "k:", zorder=3, label="(state − (n − 1)/2)/n")
    td.plot.curves(learned, ax=right, label="table")
    right.set(xlabel="state", xticks=range(N), ylabel="value less the mean value (reward units)")
    right.set_title("Differential values")
    return figure


if __name__ == "__main__":
    main(draw)
