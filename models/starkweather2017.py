"""Starkweather, Babayan, Uchida and Gershman (2017): TD over beliefs about a hidden state.

If the reward is certain, a later one is more expected. If it is not, waiting suggests that none is coming.
The longest delay is rare, so its δ takes many thousands of trials to settle.
"""

from typing import Any

import numpy as np
import pandas as pd

import tdneuron as td

STEP, GAMMA, MEAN_GAP = 0.2, 0.98, 65  # the gap is in steps
TRIALS = 5000  # a day
DELAYS = np.linspace(1.2, 2.8, 9)
CHANCES = np.exp(-0.5 * ((DELAYS - 2) / 0.5) ** 2)


def run(reward_chance: float, model: Any = td.PhasicNeuron(), days: int = 8, seed: int = 0) -> pd.DataFrame:
    """The `delay` and `td_error` of each reward in the second half of training."""
    rng = np.random.default_rng(seed)
    paid = rng.random((days, TRIALS)) < reward_chance
    delay = rng.choice(DELAYS, paid.shape, p=CHANCES / CHANCES.sum()) * paid
    cue = np.cumsum(STEP * rng.geometric(1 / MEAN_GAP, paid.shape) + delay, axis=1) - delay
    logs = [
        td.lab.Events(np.append(cues, rewards[kept]), ["odour"] * TRIALS + ["reward"] * kept.sum())
        for cues, rewards, kept in zip(cue, cue + delay, paid, strict=True)
    ]

    experiment = td.lab.Experiment(logs, reward="reward", cues="odour", step=STEP)
    beliefs = td.lab.BeliefStates(DELAYS, CHANCES, reward_chance, MEAN_GAP * STEP)
    prediction = td.lab.predict(experiment, td.TDLambda(alpha=0.1, gamma=GAMMA, lam=0), beliefs, model)
    rewards = pd.DataFrame({"delay": delay[paid], "td_error": prediction.around("reward")})
    return rewards[len(rewards) // 2 :]


def ideal_errors(reward_chance: float) -> np.ndarray:
    """δ at a reward after each delay, for an observer who knows the task. It comes from Bayes's rule."""
    steps, chances, ends = np.rint(DELAYS / STEP), reward_chance * CHANCES / CHANCES.sum(), 1 / MEAN_GAP
    # The gap is worth `wait` times the cue, and the cue is worth its reward and the next gap.
    wait, worth = GAMMA * ends / (1 - GAMMA * (1 - ends)), chances @ GAMMA ** (steps - 1)
    gap = wait * worth / (1 - wait * (GAMMA * worth + 1 - reward_chance))
    paid, errors = 1 + GAMMA * gap, []
    for step in steps:
        later, omitted = chances * (steps >= step), (1 - reward_chance) * (1 - ends) ** (step - 1)
        value = (later @ GAMMA ** (steps - step) * paid + omitted * gap) / (later.sum() + omitted)
        errors.append(paid - value)
    return np.array(errors)
