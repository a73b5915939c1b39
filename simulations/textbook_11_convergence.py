"""The free-running neuron's gap to the table shrinks as α², and its gap to a SciPy solution as dt²."""

import numpy as np
from brian2 import second
from matplotlib.figure import Figure

import tdneuron as td
from models import doya2000_scipy
from simulations.common import check, main

GAMMA, LAM, DWELL = 0.9, 0.8, 0.1


def draw(small: bool = False) -> Figure:
    episodes, start = td.tasks.RandomWalk(5).sample(5, seed=0), np.linspace(-0.5, 1, 5)
    alphas, steps = np.geomspace(1e-4, 0.1, 7), 2 ** np.arange(4 if small else 7)
    rule = td.TDLambda(alpha=alphas, gamma=GAMMA, lam=LAM)
    neuron, table = (
        td.simulate(rule, episodes, model, start) for model in (td.ContinuousNeuron(), td.Tabular())
    )

    rule = td.TDLambda(alpha=0.3, gamma=GAMMA, lam=LAM)
    exact = doya2000_scipy.solve(episodes, 0.3, GAMMA, LAM, DWELL, start).weights
    circuits = (td.simulate(rule, episodes, td.ContinuousNeuron(dt=DWELL / n * second), start) for n in steps)
    panels = {
        ("step size α", "the table"): (alphas, abs(neuron.weights - table.weights).max("feature").values),
        ("time step dt (s)", "SciPy"): (
            DWELL / steps,
            np.array([abs(c.weights - exact).max() for c in circuits]),
        ),
    }
    figure, axes = td.plot.new_figure(1, 2, size=(10, 4))
    for ax, ((label, reference), (x, gap)) in zip(axes, panels.items(), strict=True):
        order = np.polyfit(np.log(x), np.log(gap), 1)[0]
        check(order > 1.8, f"the gap to {reference} is of second order")
        ax.loglog(x, gap, "o-", label=f"neuron: slope {order:.2f}")
        ax.loglog(x, 3 * gap.min() * (x / x.min()) ** 2, "k:", label="slope 2")
        ax.set(xlabel=label, ylabel="largest gap in a weight (reward units)", title=f"Against {reference}")
        ax.legend(frameon=False)
    return figure


if __name__ == "__main__":
    main(draw)
