"""How often `fit`, with its defaults, reports learning in simulated recordings, and its intervals are right."""

from typing import Any

import loky
import numpy as np
import pandas as pd
from tqdm import tqdm

import tdneuron as td
from models import photometry

CASES = {
    "white noise": (),
    **{name: tuple({"fixed responses", name}) for name in photometry.FAULTS},
    "all together": photometry.FAULTS,
}


def trial(case: str, learns: bool, seed: int, **options: Any) -> dict[str, Any]:
    rng = np.random.default_rng([seed, list(CASES).index(case), learns])
    experiment = photometry.experiment_of(photometry.session(rng, licks="licks" in CASES[case]))
    alpha = photometry.TRUTH["alpha"] if learns else None
    recordings = photometry.recordings(experiment, rng, CASES[case], alpha)
    fitted = td.lab.fit(experiment, recordings, confirm_on=None, **options)
    estimates = {name: fitted.parameters[name] for name in photometry.TRUTH}
    holds = {
        name: float(each.low <= photometry.TRUTH[name] <= each.high) if each.determined else np.nan
        for name, each in estimates.items()
    }
    return {"case": case, "learns": learns, "helps": fitted.learning_helps, "t": fitted.learning_t} | holds


def run(n_seeds: int, seed: int) -> dict[str, Any]:
    seeds = range(seed * n_seeds, (seed + 1) * n_seeds)
    trials = [(case, learns, each) for each in seeds for case in CASES for learns in (False, True)]
    with loky.ProcessPoolExecutor() as pool:
        table = pd.DataFrame(
            tqdm(pool.map(trial, *zip(*trials, strict=True)), total=len(trials), disable=None)
        )

    def share(flags: Any) -> str:
        return f"{np.nansum(flags):.0f}/{np.count_nonzero(~np.isnan(flags))}"

    report = {}
    for case, rows in table.groupby("case", sort=False):
        with_it, without = (rows[rows["learns"] == learns] for learns in (True, False))
        report[f"{case}: learning_helps without learning, and with it"] = ", ".join(
            share(each["helps"].to_numpy(float)) for each in (without, with_it)
        )
        report[f"{case}: determined intervals that hold the truth"] = share(
            with_it[list(photometry.TRUTH)].values
        )
    for name in photometry.TRUTH:
        report[f"{name}: determined intervals that hold the truth"] = share(
            table[name][table["learns"]].values
        )
    return report
