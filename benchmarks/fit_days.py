"""How the time and memory of one animal's fit grow with its days, each of 100 trials with every fault."""

import time
from typing import Any

import numpy as np

from benchmarks.measure import apart


def seconds_for(n_days: int, seed: int) -> float:
    import tdneuron as td
    from models import photometry

    rng = np.random.default_rng(seed)
    experiment = photometry.experiment_of([photometry.session(rng) for _ in range(n_days)])
    recordings = photometry.recordings(experiment, rng, photometry.FAULTS)
    started = time.perf_counter()
    td.lab.fit(experiment, recordings, {"csc": td.lab.CSC()}, confirm_on=None)
    return time.perf_counter() - started


def run(seed: int) -> dict[str, Any]:
    apart("fit_days.seconds_for", 1, seed)  # to compile
    measured = {n: apart("fit_days.seconds_for", n, seed) for n in (2, 8, 32, 64)}
    return {f"{n} days": f"{seconds:.1f} s, {peak:.0f} MB" for n, (seconds, peak) in measured.items()}
