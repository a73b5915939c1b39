"""How often the true theory wins, between TD(λ) and ANCCR, on simulated contingency degradation."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import tdneuron as td
from models.rival_designs import contingency_degradation
from tdneuron.lab.fitting import ladder
from tdneuron.lab.fitting.search import Search, cost_of
from tdneuron.lab.fitting.study import Procedure, Study

NOISE = 0.1
THEORIES: dict[str, Any] = {
    "td": td.lab.rule_in_seconds(0.1, alpha=0.05),
    "anccr": td.lab.ANCCR(alpha=0.05, k=0.01),
}


def design(seed: int) -> td.lab.Experiment:
    return contingency_degradation(seed, 60, 20)


def planned(runs: int, seed: int, **options: Any) -> td.lab.Plan:
    return td.lab.plan(design, THEORIES, noise=NOISE, runs=runs, seed=seed, **options)


def shortfall(seed: int) -> float:
    """How much worse ANCCR's best fit is than its true parameters, in noise variances. The very best gives under 0."""
    experiment = design(seed)
    truth = THEORIES["anccr"].settled(experiment)
    signal = td.lab.Readout(rise=0.1, decay=0.4)(truth.prepared(experiment)(), experiment.step)
    signal += NOISE * np.random.default_rng([seed, 1]).normal(size=len(signal))
    animal = td.lab.Animal(experiment, td.lab.Recording(experiment.time + experiment.step / 2, signal))
    with threadpool_limits(1):
        climbed = ladder.climb(Study(animal, Procedure(theory="anccr", clock="trust")), lambda: None)

    found, values = climbed.found[climbed.best], truth.parameters() | {"negative_gain": 1}
    true = np.array([each.position(values[name]) for name, each in climbed.signals.space.ranges.items()])
    regression = climbed.training.seen.with_priors_from(found.solution)
    search = Search(regression, climbed.signals, has_tail=found.solution.signal.has_tail)  # type: ignore[union-attr]

    def cost(point: Any) -> float:
        """With the gain and the kernels fitted again, and no parameter."""
        start = search.at(point, found.solution.gain_terms)
        assert start
        return cost_of(search.descend(start, [])[0])

    return (cost(found.point) - cost(true)) / NOISE**2


def run(runs: int, seed: int) -> dict[str, Any]:
    plan = planned(runs, seed)
    report: dict[str, Any] = {
        f"true {truth}: share for {winner}": share for (truth, winner), share in plan.wins.stack().items()
    }
    for truth, rows in plan.estimates.query("determined").groupby("truth", sort=False):
        held = rows["true_value"].between(rows["low"], rows["high"]).sum()
        report[f"true {truth}: determined intervals that hold the truth"] = f"{held} of {len(rows)}"
    return report | {
        f"{truth} {name}: true, median, determined, holds": " ".join(f"{each:.3g}" for each in row)
        for (truth, name), row in plan.recovery.iterrows()
    }
