"""Jeong and others (2022): where TD fails. With rewards at random, dopamine responses grow. TD's shrink.

That is with a context feature, whose value rises toward the mean rate of reward. Microstimuli alone give the
opposite trend, so the choice of representation decides the prediction.

The mean gap is the paper's 12 s. The number of rewards and the rule's parameters are ours.
"""

from typing import Any

import numpy as np
import pandas as pd

import tdneuron as td

STEP, MEAN_GAP = 0.1, 12.0
RULE = td.TDLambda(alpha=0.02, gamma=0.98, lam=0.95)


def run(
    representation: Any, model: Any = td.PhasicNeuron(), rewards: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Each reward's `number`, the `gap` before it, and its `td_error`."""
    gaps = STEP * np.random.default_rng(seed).geometric(STEP / MEAN_GAP, rewards)
    experiment = td.lab.Experiment(
        td.lab.Events(gaps.cumsum(), ["reward"] * rewards), reward="reward", step=STEP
    )
    errors = td.lab.predict(experiment, RULE, representation, model).around("reward")
    return pd.DataFrame({"number": errors.occurrence, "gap": gaps, "td_error": errors})
