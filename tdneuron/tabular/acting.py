"""Agents on the table, one after another, each in an environment of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.acting_job import TALLIES, ActingJob
from tdneuron.checks import Floats
from tdneuron.rules.rule import LambdaByState, VariableLambda
from tdneuron.tabular import loop
from tdneuron.tabular.arrays import Active
from tdneuron.tabular.backward import Learner
from tdneuron.tabular.learners import LearnerMaker
from tdneuron.tabular.senses import NEW_RUN, Heard, new_senses
from tdneuron.tabular.table import new_table
from tdneuron.tasks.gym import UNUSABLE, GymTask, unusable_step
from tdneuron.tasks.streams import WORLD, Streams
from tdneuron.tasks.worlds import FiniteWorld, Pool

LOG_ENTRIES = 2**12  # in the widest column of the loop's log


def play(job: ActingJob) -> dict[str, Floats]:
    """See `ActingModel.act`."""
    task, shape, outputs = job.task, job.initial_weights.shape, job.blank_outputs()
    finite, pool = (job.world if isinstance(job.world, kind) else None for kind in (FiniteWorld, Pool))
    n_axes = 1 if finite else 2 if pool else len(task.encoder.low)
    senses = None if finite else new_senses(n_axes, task.encoder.n_active)
    (n_features, n_units), held = shape, None
    if job.rule.formulas.offline:
        held = Active(np.arange(n_features, dtype=np.int32), np.ones(n_features), 0, n_features)
    table, tally, keeper = (
        new_table(n_features, n_units, held is not None),
        _tally(job, outputs),
        _LogKeeper(job, n_axes),
    )
    learners = LearnerMaker(job.rule, job.settings, shape, intervened=False, wide=False)
    with ExitStack() as closing:
        kernel, heard = loop.play, None
        if isinstance(task, GymTask) and senses:
            outcome = np.zeros(3)
            ask = _stepper(task, job.streams, senses.observation, outcome, closing)
            kernel, heard = loop.play_with_gil, Heard(id(ask), task.encoder, outcome)
        for setting in range(job.size.settings):
            learner = learners[setting : setting + 1]
            agent = _agent(job, learner, setting, learners.lam[setting])
            kernel(finite, pool, heard, senses, agent, table, held, learner, tally, keeper.log, id(keeper))
    for name in job.state_recorded:
        outputs[name][:] = tally.state[..., job.rule.formulas.state.index(name)]
    return outputs | keeper.by_learner(tally.steps)


def _tally(job: ActingJob, outputs: dict[str, Floats]) -> loop.Tally:
    n_variables = len(job.rule.state) if job.state_recorded else 0
    return loop.Tally(
        **{name: outputs[name] for name in (*TALLIES, "largest_error")},
        weights=outputs["weights"].reshape(*job.size[:2], -1),
        state=np.full((*outputs["steps"].shape, n_variables), np.nan),
    )


def _agent(job: ActingJob, learner: Learner, setting: int, lam: float) -> loop.Agent:
    rule = job.rule
    return loop.Agent(
        setting=setting,
        softmax=job.policy.softmax,
        randomness=float(job.settings[job.policy.name][setting]),
        lam=np.array(rule.lam.values if isinstance(rule.lam, VariableLambda) else [lam], float),
        lam_by_state=isinstance(rule.lam, LambdaByState),
        max_steps=job.max_steps,
        streams=job.streams.copy(),
        chances=learner.actor.chances if learner.actor else np.zeros(job.task.n_actions),
    )


def _stepper(
    task: GymTask, streams: Streams, observation: Floats, outcome: Floats, closing: ExitStack
) -> Callable[[int], None]:
    """The function for `Heard.ask`. Each run gets a new environment, which `closing` closes if no later run has."""
    seeds, see, first = cycle(streams[:, WORLD].tolist()), task.writer(observation), task.first_action
    environment: Any = None

    def ask(request: int) -> None:
        nonlocal environment
        if request >= 0:
            seen, outcome[0], outcome[1], outcome[2], _ = environment.step(request + first)
        elif request == UNUSABLE:
            raise unusable_step(observation, outcome[0])
        else:
            outcome[:], seed = 0, None
            if request == NEW_RUN:
                closing.close()
                environment, seed = task.fresh(), next(seeds)
                closing.callback(environment.close)
            seen = environment.reset(seed=seed)[0]
        see(seen)

    return ask


class _LogKeeper:
    """Call it to keep a copy of so many rows of its `log`."""

    def __init__(self, job: ActingJob, n_axes: int) -> None:
        self.pages: dict[str, list[Floats]] = {name: [] for name in sorted(job.columns)}
        self.n_pages = 0
        slots = job.task.encoder.n_active if "feature" in self.pages else 0
        axes = n_axes if "observation" in self.pages else 0
        actions = job.task.n_actions if "action_values" in self.pages else 0
        rows = LOG_ENTRIES // max(slots, axes, actions, 1) + 1 if self.pages else 0
        self.log = loop.Log(
            feature=np.empty((rows, slots), np.int32),
            level=np.empty((rows, slots)),
            observation=np.empty((rows, axes)),
            action_values=np.empty((rows, actions)),
            action=np.empty(rows, np.int32),
            **{name: np.empty(rows) for name in ("reward", "td_error", "value", "chance")},
        )

    def __call__(self, rows: int) -> None:
        for name, pages in self.pages.items():
            pages.append(getattr(self.log, name)[:rows].copy())
        self.n_pages += 1
        if self.n_pages % 1000 == 0:
            checks.fits_in_memory("Recording more steps", 1e9, "Play fewer episodes, or record less.")

    def by_learner(self, steps: Floats) -> dict[str, Floats]:
        """The loop plays all the runs of a setting in turn, but a job's log has all the settings of a run in turn."""
        if not self.pages:
            return {}
        rows = np.nansum(steps + 1, axis=2).astype(np.int64)
        runs = np.tile(np.arange(len(rows)), rows.shape[1])
        order = np.argsort(runs.repeat(rows.T.ravel()), kind="stable") if rows.shape[1] > 1 else slice(None)
        return {f"log_{name}": np.concatenate(self.pages.pop(name))[order] for name in list(self.pages)}
