"""The one entry point: a rule, some episodes and a model give a Dataset."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import xarray as xr

from tdneuron import checks
from tdneuron.model import Model
from tdneuron.rules.rule import Rule
from tdneuron.running import datasets, runner, streaming
from tdneuron.running.arguments import Episodes, make_job, scoring_for
from tdneuron.running.executor import Executor
from tdneuron.running.replaying import CumulantReplay, Replay, output_bytes


def simulate(
    rule: Rule,
    episodes: Episodes | streaming.Streams,
    model: Model,
    initial_weights: Any = None,
    record: str | Iterable[str] = (),
    *,
    true_values: Any = None,
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    is_sweep: bool = False,
) -> xr.Dataset:
    """Let `model` learn from `episodes` by `rule`, and return the result as an xarray Dataset.

    The result's `weights` are the final weights, over `feature` and, for a control rule, `action`. A list of episode
    lists adds the dimension `run`, and each sequence in the rule adds a dimension of its name. Rewards with columns
    add the dimension `cumulant`, last.

    `initial_weights` is one number, or an array shaped like one learner's `weights`. The default is 0.

    `record` names what else to keep:

    - `"td_error"`, `"value"` and `"step_weights"` at each transition, and `"episode_weights"` after each episode
    - a control rule's `"action_values"` as each choice was made, and any variable in the rule's `state`
    - a neuron's `"x"`, `"z"`, `"delta"`, `"V"` and `"w"` against time in seconds
    - any variable of a neuron's own equations, and a spiking neuron's `"spikes"`

    `true_values` adds `rms_error`, the root-mean-square distance from them after each episode. It is shaped like one
    learner's weights, or is a function of γ that gives them, such as a task's `true_values`. The error leaves out a
    task's walls and terminal states, and any true value that is NaN.

    With `ContinuousTD`, streams take the place of episodes, and `record` names signals to keep at each sample.

    A large sweep runs in chunks, on `workers` local cores (all, by default) or on a Dask `client`. `progress` shows
    a bar. With a `checkpoint` folder, the same call resumes where it was stopped.

    A single learner that diverges raises `DivergenceError`. In a sweep, or with `is_sweep`, it is marked in the
    result's `diverged` instead.
    """
    executor = Executor(workers, client, checkpoint, progress)
    if streaming.is_in_real_time(rule, episodes):
        return streaming.simulate_streams(
            rule, episodes, model, initial_weights, record, true_values, executor, is_sweep
        )
    job, grid, has_runs = make_job(rule, cast(Episodes, episodes), model, initial_weights, record)
    if true_values is not None:
        job = replace(job, scoring=scoring_for(true_values, job, model))
    work = (CumulantReplay if job.batch.cumulants else Replay)(job)
    checks.fits_in_memory(
        f"Recording {', '.join(name for name in job.outputs if name != 'largest_error')}",
        output_bytes(job, model, work.size) + work.cost(model, job.size._replace(runs=1, settings=1)).n_bytes,
        "Record less, or use fewer episodes, runs or settings.",
    )
    outputs = runner.run(work, model, executor, grid, is_sweep or has_runs)
    return datasets.assemble(job, model, grid, has_runs, outputs)
