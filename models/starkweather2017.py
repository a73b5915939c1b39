"""Starkweather, Babayan, Uchida and Gershman (2017): TD over beliefs about a hidden state.

If the reward is certain, a later one is more expected. If it is not, waiting suggests that none is coming.
The number of trials is ours. The longest delay is rare, so its δ goes on falling with more training.
"""

from typing import Any

import numpy as np
import pandas as pd

import tdneuron as td

STEP, MEAN_GAP = 0.2, 65  # the gap is in steps
DELAYS = np.linspace(1.2, 2.8, 9)
CHANCES = np.exp(-0.5 * ((DELAYS - 2) / 0.5) ** 2)


def run(
    reward_chance: float, model: Any = td.PhasicNeuron(), trials: int = 2000, seed: int = 0
) -> pd.DataFrame:
    """The `delay` and `td_error` of each reward in the second half of training."""
    rng = np.random.default_rng(seed)
    paid = rng.random(trials) < reward_chance
    delay = rng.choice(DELAYS, trials, p=CHANCES / CHANCES.sum()) * paid
    cue = np.cumsum(STEP * rng.geometric(1 / MEAN_GAP, trials) + np.append(0, delay[:-1]))
    log = td.lab.Events(np.append(cue, (cue + delay)[paid]), ["odour"] * trials + ["reward"] * paid.sum())

    experiment = td.lab.Experiment(log, reward="reward", cues="odour", step=STEP)
    beliefs = td.lab.BeliefStates(DELAYS, CHANCES, reward_chance, MEAN_GAP * STEP)
    prediction = td.lab.predict(experiment, td.TDLambda(alpha=0.1, gamma=0.98, lam=0), beliefs, model)
    rewards = pd.DataFrame({"delay": delay[paid], "td_error": prediction.around("reward")})
    return rewards[len(rewards) // 2 :]
