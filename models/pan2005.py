"""Pan, Schmidt, Wickens and Hyland (2005): with long traces, responses grow at the cues, and no bump travels.

A trial has 25 steps, with cues at steps 5 and 15 and the reward at 20. Unchecked: that these are the paper's
own parameters.
"""

from typing import Any

import tdneuron as td

STEP = 0.1


def run(model: Any = td.PhasicNeuron(), alpha: float = 0.005, lam: float = 0.9 / 0.98) -> Any:
    """δ over (trial, time). It is clipped, since cells can slow only a little below their baseline."""
    onsets = {"A": 5 * STEP, "B": 15 * STEP}
    experiment = td.lab.design(
        "400 AB+", cue_at=onsets, reward_at=20 * STEP, trial_length=25 * STEP, step=STEP
    )
    rule = td.AsymmetricTD(alpha=alpha, gamma=0.98, lam=lam, error_range=(-0.05, 1))
    return td.lab.predict(experiment, rule, td.lab.CSC(), model).around("trial", after=25 * STEP)
