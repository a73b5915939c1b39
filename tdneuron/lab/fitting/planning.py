"""`plan`: whether an experiment could tell theories apart, before any animal is run."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import DivergenceError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import cohort
from tdneuron.lab.fitting.comparison import Comparison, procedures_for
from tdneuron.lab.fitting.group import CohortFit
from tdneuron.lab.fitting.study import Animal
from tdneuron.lab.prediction import check_parts
from tdneuron.lab.readout import Readout
from tdneuron.lab.recordings import Recording
from tdneuron.lab.representations import Representation
from tdneuron.running.executor import Executor

UNDECIDED = "undecided"
MAX_RUNS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """The result of `plan`. Print it for a summary.

    `runs` has a row for each simulated animal, with the theory that made it (`truth`) and the `winner`. `estimates`
    has a row for each parameter that was fitted to such an animal under its true theory.
    """

    runs: pd.DataFrame
    estimates: pd.DataFrame

    @property
    def wins(self) -> pd.DataFrame:
        """For each true theory, the share of runs that each theory won, and that none did."""
        names = list(self.runs["truth"].unique())
        shares = pd.crosstab(self.runs["truth"], self.runs["winner"], normalize="index")
        return shares.reindex(index=names, columns=[*names, UNDECIDED], fill_value=0.0)

    @property
    def recovery(self) -> pd.DataFrame:
        """For each parameter: the true value, the median estimate, and the share of runs in which it was
        `determined`.

        `holds` is the share of those runs in which the 95% interval held the true value.
        """
        rows = self.estimates
        holds = rows["true_value"].between(rows["low"], rows["high"]).astype(float).where(rows["determined"])
        return (
            rows.assign(holds=holds)
            .groupby(["truth", "parameter"], sort=False)
            .agg({"true_value": "median", "value": "median", "determined": "mean", "holds": "mean"})
        )

    def __repr__(self) -> str:
        wins, recovery = self.wins.to_string(float_format="{:.0%}".format), self.recovery.round(4).to_string()
        return f"How often each theory wins:\n{wins}\n\nHow well the true theory's parameters come back:\n{recovery}"


def plan(
    experiment: Experiment | Callable[[int], Experiment],
    theories: Any = None,
    representations: Mapping[str, Representation] | None = None,
    *,
    noise: float,
    runs: int = 20,
    readout: Readout = Readout(rise=0.1, decay=0.4),  # noqa: B008 (it is frozen)
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> Plan:
    """Find out by simulation whether an experiment could tell theories apart. Returns a `Plan`.

    It simulates `runs` animals under each of `theories`, at the theory's given parameters, and compares all the
    theories on each animal. `experiment` may be a function from a seed to an `Experiment`, so that each animal meets
    its own schedule.

    A simulated recording is the `readout` of the theory's signal, plus white noise with a standard deviation of
    `noise` in each step. A rule is simulated on the first of `representations`. The other arguments are those of
    `compare_theories`.
    """
    noise, runs = units.positive("noise", noise), checks.whole_number("runs", runs, 1, MAX_RUNS)
    rng = np.random.default_rng(checks.settled(seed))
    experiments = [
        experiment(each) if callable(experiment) else experiment
        for each in rng.integers(2**31, size=runs).tolist()
    ]
    for each in experiments:
        check_parts(each, ())
    options = {"clock": "trust", "confirm_on": None, "representations": representations} | options
    procedures = procedures_for(theories, experiments[0], **options)

    animals, truths = {}, {}
    for truth, procedure in procedures.items():
        for run, laid_out in enumerate(experiments):
            theory = next(iter(procedure.candidates(laid_out).values())).theory
            signal = theory.prepared(laid_out)(**theory.parameters())
            if not np.isfinite(signal).all():
                raise DivergenceError(
                    f"{truth} blows up at the parameters that it was given. Lower its step size."
                )
            days = [
                Recording(
                    time + laid_out.step / 2, readout(own, laid_out.step) + noise * rng.normal(size=len(own))
                )
                for time, own in zip(
                    *(np.split(each, laid_out.day_start[1:-1]) for each in (laid_out.time, signal)),
                    strict=True,
                )
            ]
            animals[key := f"{truth} {run}"] = Animal(laid_out, days)
            truths[key] = truth, run, theory.parameters() | {"negative_gain": readout.negative_gain}

    executor = Executor(workers, client, checkpoint, progress, "fit")
    cohorts = cohort.fit_each(cohort.checked(animals, options), procedures, executor)
    winners, estimates = [], []
    for key, (truth, run, values) in truths.items():
        own = Comparison({name: CohortFit({key: each.fits[key]}) for name, each in cohorts.items()})
        winners.append((truth, run, own.winner or UNDECIDED))
        fitted = cohorts[truth].fits[key].parameters
        estimates += [(truth, run, name, values[name], *fitted[name]) for name in values if name in fitted]
    return Plan(
        pd.DataFrame(winners, columns=["truth", "run", "winner"]),
        pd.DataFrame(
            estimates,
            columns=["truth", "run", "parameter", "true_value", "value", "low", "high", "determined"],
        ),
    )
