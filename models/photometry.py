"""Simulated photometry, with and without learning, and with the faults of real recordings.

A cue comes every 8 to 14 s, and three in four are rewarded 1.5 s later. The mouse licks after rewards, and in bouts
at other times. With learning, dopamine is the δ of TD(λ) on a serial compound, at the parameters in `TRUTH`.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tdneuron as td

TRUTH = {"alpha": 0.05, "horizon": 5.0, "trace": 1.0, "negative_gain": 0.5, "initial_weight": 0.0}
FAULTS = ("fixed responses", "bleaching", "fading gain", "licks", "early clock", "slow noise")
STEP, NOISE = 0.1, 0.1
SENSOR = {"rise": 0.1, "decay": 0.4}


def session(rng: np.random.Generator, trials: int = 100, licks: bool = True) -> td.lab.Events:
    cues = 5 + np.cumsum(rng.uniform(8, 14, trials))
    times = {"cue": cues, "reward": (cues + 1.5)[rng.random(trials) < 0.75]}
    if licks:
        bouts = np.append(times["reward"], rng.uniform(0, cues[-1], trials // 2)) + 0.3
        times["lick"] = np.concatenate(
            [t + np.cumsum(rng.uniform(0.1, 0.2, rng.integers(3, 15))) for t in bouts]
        )
    names = np.repeat(list(times), [len(each) for each in times.values()])
    return td.lab.Events(np.concatenate(list(times.values())).round(3), names)


def experiment_of(logs: Any) -> td.lab.Experiment:
    return td.lab.Experiment(logs, reward="reward", cues="cue", step=STEP)


def recordings(
    experiment: td.lab.Experiment,
    rng: np.random.Generator,
    faults: Collection[str] = (),
    alpha: float | None = TRUTH["alpha"],
    noise: float = NOISE,
) -> list[td.lab.Recording]:
    """One for each day. `alpha=None` leaves learning out, so that only the faults and white noise remain."""
    sensor = td.lab.Readout(**SENSOR)

    def response(event: str) -> Any:
        return sensor(np.bincount(experiment.steps_of(event), minlength=len(experiment)).astype(float), STEP)

    dopamine = np.zeros(len(experiment))
    if alpha is not None:
        rule = td.lab.rule_in_seconds(STEP, alpha, TRUTH["horizon"], TRUTH["trace"])
        readout = td.lab.Readout(negative_gain=TRUTH["negative_gain"], **SENSOR)
        dopamine += td.lab.predict(experiment, rule, td.lab.CSC(), readout=readout).signals["dopamine"].values
    if "fixed responses" in faults:
        dopamine += response("reward") + 0.6 * response("cue")
    if "licks" in faults:
        dopamine += 0.15 * response("lick")

    days = []
    for time, signal in zip(
        *(np.split(each, experiment.day_start[1:-1]) for each in (experiment.time, dopamine)), strict=True
    ):
        if "fading gain" in faults:
            signal = signal * (1 - 0.35 * time / time[-1])
        if "bleaching" in faults:
            signal = signal + 2 * np.exp(-time / 400) + 0.5 * np.exp(-time / 60)
        if "slow noise" in faults:  # twice as large as the white noise, with a memory of 5 s
            memory = td.lab.per_step(5, STEP)
            signal = signal + lfilter(
                [2 * noise * np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=len(time))
            )
        time = time + STEP / 2 - 0.3 * ("early clock" in faults)
        days.append(td.lab.Recording(time, signal + noise * rng.normal(size=len(time))))
    return days


def write_cohort(folder: Path, seed: int = 0) -> None:
    """Five mice that learn at their own rates for three days, with every fault. The first mouse's day 2 is lost."""
    rng, rows = np.random.default_rng(seed), []
    for subject in ("m1", "m2", "m3", "m4", "m5"):
        (folder / subject).mkdir(parents=True, exist_ok=True)
        logs = [session(rng, 25) for _ in range(3)]
        days = recordings(experiment_of(logs), rng, FAULTS, TRUTH["alpha"] * rng.lognormal(0, 0.3), NOISE / 2)
        for day, (log, recording) in enumerate(zip(logs, days, strict=True), 1):
            events, photometry = f"{subject}/day{day}_events.csv", f"{subject}/day{day}_dff.csv"
            pd.DataFrame({"time": log.time, "event": log.name}).to_csv(folder / events, index=False)
            if (subject, day) == ("m1", 2):
                photometry = ""
            else:
                table = pd.DataFrame({"time": recording.time, "dff": recording.signal})
                table.to_csv(folder / photometry, index=False, float_format="%.2f")
            rows.append({"subject": subject, "day": day, "events": events, "recording": photometry})
    pd.DataFrame(rows).to_csv(folder / "sessions.csv", index=False)


if __name__ == "__main__":
    write_cohort(Path("docs/data/cohort"))
