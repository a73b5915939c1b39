"""Experiments in which theories of dopamine part. The first two follow Jeong and others (2022), at our own sizes."""

import numpy as np

import tdneuron as td

WAIT = 1.5  # seconds from a cue to its reward


def random_rewards(seed: int = 0, count: int = 300) -> td.lab.Experiment:
    """Uncued rewards, 12 s apart on average."""
    times = np.cumsum(0.1 + np.random.default_rng(seed).exponential(12, count))
    return td.lab.Experiment(td.lab.Events(times, ["reward"] * count), reward="reward")


def contingency_degradation(seed: int = 0, trials: int = 100, mean_gap: float = 30) -> td.lab.Experiment:
    """A cue is always rewarded. For the second half of the trials, free rewards also come, three times as often."""
    rng = np.random.default_rng(seed)
    cues = np.cumsum(5 + rng.exponential(mean_gap - 5, trials))
    free = rng.uniform(cues[trials // 2], cues[-1], 3 * trials // 2)
    times = np.concatenate([cues, cues + WAIT, free])
    return td.lab.Experiment(
        td.lab.Events(times, ["cue"] * trials + ["reward"] * (len(times) - trials)),
        reward="reward",
        cues="cue",
    )


def backward_blocking(trials: int = 30) -> td.lab.Experiment:
    """A and B are rewarded together, and then A alone. A probe of B follows each trial, and teaches nothing."""
    return td.lab.design(f"{trials} AB+ B?; {trials} A+ B?", trial_length=8, step=0.5)
