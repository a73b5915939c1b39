"""δ for an hour's log with a serial compound, against the NumPy loop that a lab would write."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import median_seconds, side_by_side

STEP, LAGS, ALPHA, GAMMA, LAM = 0.1, 100, 0.1, 0.98, 0.9
NAMES = ("tone", "light", "reward")


def sample_log(hours: float, seed: int) -> pd.DataFrame:
    """Two cues, rewarded after 2 and 3 s on most and on few trials, and many licks."""
    rng, trials = np.random.default_rng(seed), int(hours * 180)
    cues, is_tone = np.cumsum(5 + rng.exponential(15, trials)), rng.random(trials) < 0.5
    rewards = (cues + 3 - is_tone)[rng.random(trials) < np.where(is_tone, 0.8, 0.3)]
    times = dict(zip(NAMES, (cues[is_tone], cues[~is_tone], rewards), strict=True))
    times["lick"] = rng.uniform(0, cues[-1], 15 * trials)
    return pd.concat([pd.DataFrame({"time": each.round(3), "event": name}) for name, each in times.items()])


def ours(log: pd.DataFrame) -> tuple[float, Any]:
    import tdneuron as td

    def predict() -> Any:
        experiment = td.lab.Experiment(log, reward="reward", cues=NAMES[:2], step=STEP, tail=0)
        return td.lab.predict(
            experiment, td.TDLambda(alpha=ALPHA, gamma=GAMMA, lam=LAM), td.lab.CSC(LAGS * STEP)
        )

    seconds, prediction = median_seconds(predict)
    return seconds, prediction.signals.td_error.values


def theirs(log: pd.DataFrame) -> tuple[float, Any]:
    def predict() -> Any:
        steps = (log.time / STEP + 1e-4).astype(int)
        x, reward = np.zeros((steps.max() + 1 + LAGS, 3 * LAGS)), np.bincount(steps, log.event == "reward")
        for k, name in enumerate(NAMES):
            for onset in steps[log.event == name]:
                x[onset + np.arange(LAGS), k * LAGS + np.arange(LAGS)] += 1
        (w, z, before), errors = np.zeros((3, 3 * LAGS)), np.empty(len(reward))
        for t in range(len(reward)):
            errors[t] = reward[t] + GAMMA * (w @ x[t]) - w @ before
            z = GAMMA * LAM * z + before
            w += ALPHA * errors[t] * z
            before = x[t]
        return errors

    return median_seconds(predict)


def run(seed: int) -> dict[str, Any]:
    log = sample_log(1, seed)
    return side_by_side(("lab.ours", log), ("lab.theirs", log))
