"""Dabney and others (2020): units that weigh good and bad news differently learn the expectiles of reward."""

from typing import Any

import numpy as np

import tdneuron as td

SIZES, CHANCES = np.array([0.1, 0.3, 1.2, 2.5, 5, 10, 20]), np.array([2, 2, 3, 3, 4, 3, 1]) / 18  # our own
OPTIMISM = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # α₊/(α₊ + α₋)


def run(model: Any = td.PhasicNeuron(), trials: int = 20_000, seed: int = 0) -> Any:
    """Each unit's value of the cue, over (`negative_rate`, trial)."""
    sizes = np.random.default_rng(seed).choice(SIZES, trials, p=CHANCES)
    line = " ".join(f"A+{size:g}" for size in sizes)
    experiment = td.lab.design(line, cue_at=0, reward_at=0.1, trial_length=0.2)
    rule = td.AsymmetricTD(alpha=0.002, gamma=1, lam=0, negative_rate=1 / OPTIMISM - 1)
    return td.lab.predict(experiment, rule, td.lab.Presence(), model).around("A", signal="value")
