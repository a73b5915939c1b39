"""Montague, Dayan and Sejnowski (1996); Schultz, Dayan and Montague (1997): δ moves from the reward to its cue.

A trial has 60 steps, with the cue at step 41 and the reward at 54. Unchecked: γ = 1 and λ = 0.
"""

from typing import Any

import tdneuron as td

STEP = 0.1


def run(model: Any = td.PhasicNeuron()) -> Any:
    """δ over (trial, time): 120 rewarded trials, then an omission."""
    experiment = td.lab.design(
        "120 A+; A?", cue_at=41 * STEP, reward_at=54 * STEP, trial_length=60 * STEP, step=STEP
    )
    rule = td.TDLambda(alpha=0.3, gamma=1, lam=0)
    return td.lab.predict(experiment, rule, td.lab.CSC(), model).around("trial", after=60 * STEP)
