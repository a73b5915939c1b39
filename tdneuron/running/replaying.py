"""Replaying episodes, as work for the runner."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tdneuron.batch import joined
from tdneuron.chunks import Chunk
from tdneuron.job import Job, Size
from tdneuron.model import Cost, Model, stacked
from tdneuron.running import datasets, divergence, runner
from tdneuron.running.executor import Arrays


class Replay(runner.Workload):
    def __init__(self, job: Job) -> None:
        self.job, self.unscored, self.size = job, job.unscored(), job.size

    def ready(self, model: Model) -> Model:
        return model.ready_for(self.unscored)

    def cost(self, model: Model, size: Size) -> Cost:
        seconds, n_bytes = model.cost(size)
        return Cost(seconds, n_bytes + 2 * output_bytes(self.unscored, model, size))

    def call(self, model: Model, chunk: Chunk | None) -> Callable[[], Arrays]:
        return partial(_run_and_score, model, self.job.part(*chunk) if chunk else self.job)

    def blank_outputs(self, model: Model) -> Arrays:
        return model.blank_outputs(self.job)

    def identity(self, model: Model) -> list[Any]:
        job, batch = self.job, self.job.batch
        about = datasets.provenance(rule=job.rule, model=model, outputs=list(job.outputs))
        inputs = (getattr(batch, name) for name in (*datasets.INPUTS, "behaviour_chance"))
        truths = job.scoring.true_values.values() if job.scoring else ()
        return [about, *inputs, *batch.interventions.values(), job.initial_weights, *truths]

    def has_diverged(self, model: Model, outputs: Arrays) -> divergence.Flags:
        return divergence.in_replay(
            self.job, outputs, divergence.at_rest(self.job.rule, self.job.settings, model)
        )


class CumulantReplay(Replay):
    """Rewards with columns. To the runner and the model, each column of each run is a run of its own."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        (self.cumulants,) = job.batch.cumulants
        self.size = job.size._replace(runs=job.size.runs * self.cumulants)
        # A job has one set of initial weights and true values, so columns that differ in those cannot share one.
        self.share_jobs = not (job.scoring or np.ptp(job.initial_weights, axis=1).any())

    def ready(self, model: Model) -> Model:
        return [model.ready_for(_column(self.unscored, k)) for k in range(self.cumulants)][-1]

    def cost(self, model: Model, size: Size) -> Cost:
        seconds, n_bytes = super().cost(model, size)
        repeated_episodes = size.runs * size.rows * (40 + 12 * size.active)
        return Cost(seconds, n_bytes + repeated_episodes)

    def call(self, model: Model, chunk: Chunk | None) -> Callable[[], Arrays]:
        runs, settings = chunk or Chunk(slice(0, self.size.runs), slice(None))
        places = (divmod(each, self.cumulants) for each in range(runs.start, runs.stop))
        jobs = [_column(self.job.part(slice(run, run + 1), settings), k) for run, k in places]
        jobs = [replace(job, first_run=first) for first, job in enumerate(jobs, runs.start)]
        if self.share_jobs:
            return partial(_run_and_score, model, replace(jobs[0], batch=joined([job.batch for job in jobs])))
        return partial(_run_each, model, jobs)

    def blank_outputs(self, model: Model) -> Arrays:
        return {
            name: blank.repeat(self.cumulants, axis=0) for name, blank in super().blank_outputs(model).items()
        }

    def has_diverged(self, model: Model, outputs: Arrays) -> divergence.Flags:
        diverged = np.zeros(self.size[:2], bool)
        for k in range(self.cumulants):
            own = {name: array[k :: self.cumulants] for name, array in outputs.items()}
            diverged[k :: self.cumulants] = Replay(_column(self.job, k)).has_diverged(model, own)
        return diverged


def _column(job: Job, k: int) -> Job:
    scoring = job.scoring
    if scoring:
        scoring = replace(
            scoring, true_values={gamma: each[:, [k]] for gamma, each in scoring.true_values.items()}
        )
    batch = replace(job.batch, reward=job.batch.reward[:, k].copy())
    return replace(job, batch=batch, initial_weights=job.initial_weights[:, [k]], scoring=scoring)


def _run_each(model: Model, jobs: list[Job]) -> Arrays:
    return stacked([_run_and_score(model, job) for job in jobs])


def _run_and_score(model: Model, job: Job) -> Arrays:
    """Scoring each chunk as it ends spares keeping every episode's weights."""
    outputs = model.run(job.unscored())
    if job.scoring:
        outputs["rms_error"] = job.scoring.rms_error(job.batch, job.settings["gamma"], outputs)
    outputs.setdefault("largest_error", np.zeros(job.size[:2]))
    return {name: outputs[name] for name in job.outputs}


def output_bytes(job: Job, model: Model, size: Size) -> int:
    return sum(8 * math.prod(model.output_shape(output, size)) for output in job.outputs.values())
