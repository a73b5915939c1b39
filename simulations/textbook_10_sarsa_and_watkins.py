"""Traces speed up both Sarsa and Q-learning. Watkins's Q(λ) cuts them after each exploratory action."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import tdneuron as td
from simulations.common import check, main

WORLD = td.tasks.Gridworld(["S.......", "..#..#..", "..#..#..", ".....#..", "..#....G"])
SETTINGS: dict[str, Any] = {"alpha": 0.3, "gamma": 0.95, "lam": 0.9, "trace": "replacing"}
RULES = {
    "Sarsa(0.9)": td.SarsaLambda(**SETTINGS),
    "Watkins's Q(0.9)": td.WatkinsQLambda(**SETTINGS),
    "one-step Sarsa": td.Sarsa(alpha=0.3, gamma=0.95),
    "one-step Q-learning": td.QLearning(alpha=0.3, gamma=0.95),
}
STYLES = dict(zip(RULES, ("-", "--", "-", "--"), strict=True))


def draw(small: bool = False) -> Figure:
    figure, (learning, cutting) = td.plot.new_figure(1, 2, size=(11, 4))
    means = []
    for name, rule in RULES.items():
        steps = td.act(rule, WORLD, td.Tabular(), 40, runs=100, seed=0).steps
        td.plot.curves(
            steps.assign_coords(episode=steps.episode + 1), ax=learning, label=name, linestyle=STYLES[name]
        )
        means.append(steps.mean())
    check(max(means[:2]) < 0.6 * min(means[2:]), "traces speed up learning")
    learning.set(yscale="log", title="Learning a gridworld: mean of 100 runs, ε = 0.1")
    ticks = [10, 20, 50, 100, 200]
    learning.set_yticks(ticks, ticks)
    learning.minorticks_off()

    best = WORLD.optimal_action_values(0.95)
    (episode,) = WORLD.sample(1, seed=1, policy=td.EpsilonGreedy(0.35).probabilities(best))
    explored = np.flatnonzero(best[episode.states, episode.actions] < best[episode.states].max(axis=1) - 1e-9)
    for name, rule in list(RULES.items())[:2]:
        frozen = replace(rule, alpha=0)
        traces = td.simulate(frozen, episode, td.PhasicNeuron(), best, "z").z.sum(["feature", "action"])
        cutting.plot(traces.time, traces, STYLES[name], label=name)
    # As the exploratory state is left, its own pair's trace is the only one.
    check(
        np.allclose(traces.sel(time=0.1 * (explored + 1), method="nearest"), 1), "exploring cuts the traces"
    )
    cutting.plot(0.1 * (explored + 1), np.zeros(len(explored)), "k^", label="exploratory action")
    cutting.set(
        xlabel="time (s), at 0.1 s a state",
        ylabel="sum of the neuron's traces",
        title="Traces in one episode",
    )
    cutting.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
