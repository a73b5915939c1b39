"""How often the true theory wins, between TD(λ) and ANCCR, on simulated contingency degradation."""

from typing import Any

import tdneuron as td
from models.rival_designs import contingency_degradation

NOISE = 0.1


def planned(runs: int, seed: int, **options: Any) -> td.lab.Plan:
    theories = {"td": td.lab.rule_in_seconds(0.1, alpha=0.05), "anccr": td.lab.ANCCR(alpha=0.05, k=0.01)}
    return td.lab.plan(
        lambda each: contingency_degradation(each, 60, 20),
        theories,
        noise=NOISE,
        runs=runs,
        seed=seed,
        **options,
    )


def run(runs: int, seed: int) -> dict[str, Any]:
    plan = planned(runs, seed)
    wins = {
        f"true {truth}: share for {winner}": share for (truth, winner), share in plan.wins.stack().items()
    }
    return wins | {
        f"{truth} {name}: true, median, determined, holds": " ".join(f"{each:.3g}" for each in row)
        for (truth, name), row in plan.recovery.iterrows()
    }
