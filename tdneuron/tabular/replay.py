"""Running a trace rule over logged episodes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tdneuron.backends.jit import inlined, kernel
from tdneuron.checks import Floats
from tdneuron.job import Job, PairedJob
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tabular.arrays import Active, Outputs, Rows, features_between, features_of, outputs_of, rows_of
from tdneuron.tabular.backward import (
    UNDISTURBED,
    Learner,
    Transition,
    end_episode,
    learn,
    start_run,
    weigh_preferences,
)
from tdneuron.tabular.compiled_rule import DELTA, LARGEST_ERROR, STATE, V_LAST
from tdneuron.tabular.lanes import WIDTH, get, lane
from tdneuron.tabular.learners import LearnerMaker, has_lanes
from tdneuron.tabular.table import Number, Table, new_table, read_value, release, set_weights, weight

MAX_WIDE_ENTRIES = 500_000


def replay(job: Job, rule: TraceRule, arrays: dict[str, Floats]) -> None:
    """Fill `arrays`, the outputs of the job."""
    batch, start, state = job.batch, job.initial_weights, rule.formulas.state
    rows, outputs = rows_of(batch), outputs_of(arrays)
    if arrays.keys() & state:
        outputs = outputs._replace(state=np.full((*job.size[:2], job.size.transitions, len(state)), np.nan))
    lam_of_row = batch.variable_lambda(rule)
    wide = job.size.settings > 1 and start.size <= MAX_WIDE_ENTRIES and has_lanes(rule)
    if wide and not batch.one_hot:  # with many features on, idle lanes are no longer free
        wide = next(_blocks(job.settings, WIDTH)).stop > 2
    table = new_table(job.size.features, job.size.actions, rule.formulas.offline, wide)
    learners = LearnerMaker(rule, job.settings, start.shape, bool(batch.interventions), wide)
    for block in _blocks(job.settings, WIDTH if wide else 1):
        lam, own_rows, own_outputs, place = float(learners.lam[block.start]), rows, outputs, block.start
        if isinstance(job, PairedJob):
            own_rows = rows._replace(run_start=rows.run_start[place : place + 2])
            own_outputs, place = Outputs(*(each[block] for each in outputs)), 0
        _replay(table, learners[block], own_rows, start.ravel(), lam, lam_of_row, own_outputs, place)
    for name in arrays.keys() & state:
        arrays[name][:] = outputs.state[..., state.index(name)]


def _blocks(settings: dict[str, Any], most: int) -> Iterator[slice]:
    """Neighbouring settings that share γ and λ, and so can be lanes of one table."""
    gamma = settings["gamma"]
    changes = (np.diff(gamma) != 0) | (np.diff(settings.get("lam", gamma)) != 0)
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(gamma)]
    for first, end in pairwise(edges):
        for start in range(first, end, most):
            yield slice(start, min(start + most, end))


@kernel
def _replay(
    table: Table,
    learner: Learner,
    rows: Rows,
    initial_weights: Floats,
    lam: float,
    lam_of_row: Floats,
    outputs: Outputs,
    first_setting: int,
) -> None:
    records_steps = (
        len(outputs.td_error) + len(outputs.value) + len(outputs.step_weights) + len(outputs.state) > 0
    )
    for run in range(len(rows.run_start) - 1):
        set_weights(table, initial_weights)
        start_run(learner)
        step, whose = 0, (run, first_setting, learner.n_lanes)
        for episode in range(rows.run_start[run], rows.run_start[run + 1]):
            first, closing = rows.episode_start[episode], rows.episode_start[episode + 1] - 1
            x = features_of(rows, np.uint64(first))
            for row in range(first, closing):
                chance = rows.behaviour_chance[np.uint64(row)] if len(rows.behaviour_chance) else 1.0
                now = transition_at(rows, row, first, x, chance, lam, lam_of_row)
                if len(outputs.action_values):
                    for chosen in choices_due(learner, row, first, closing):
                        for action in range(table.n_actions):
                            value = read_value(table, features_of(rows, chosen), action)
                            _keep(value, outputs.action_values, whose, step + chosen - row, action)
                weigh_preferences(table, learner.actor, x)
                learn(table, learner, now)
                if records_steps:
                    if len(outputs.td_error):
                        _keep(get(learner.registers, DELTA), outputs.td_error, whose, step, 0)
                    if len(outputs.value):
                        _keep(get(learner.registers, V_LAST), outputs.value, whose, step, 0)
                    _keep_weights(table, outputs.step_weights, whose, step)
                    for k in range(outputs.state.shape[3]):
                        _keep(get(learner.registers, STATE + k), outputs.state, whose, step, k)
                x, step = now.next_x, step + 1
            end_episode(table)
            if table.offline:
                release(table, features_between(rows, first, closing))
                _keep_weights(table, outputs.step_weights, whose, step - 1)
            _keep_weights(table, outputs.episode_weights, whose, episode - rows.run_start[run])
        _keep_weights(table, outputs.weights, whose, 0)
        _keep(get(learner.registers, LARGEST_ERROR), outputs.largest_error, whose, 0, 0)


@inlined
def transition_at(
    rows: Rows, row: int, first: int, x: Active, chance: float, lam: Number, lam_of_row: Floats
) -> Transition:
    """The one that leaves this row, whose features are `x`, in an episode that began in row `first`."""
    t, arrival = np.uint64(row), np.uint64(row + 1)
    intervention = UNDISTURBED
    if len(rows.plasticity):
        intervention = (rows.error_gain[t], rows.error_offset[t], rows.plasticity[t])
    lam_now = 0.0 * lam + lam_of_row[t] if len(lam_of_row) else lam  # in as many lanes as lam has
    next_x = features_of(rows, arrival)
    return Transition(
        x,
        rows.action[t],
        chance,
        lam_now,
        row == first,
        rows.reward[t],
        next_x,
        rows.action[arrival],
        intervention,
    )


@inlined
def choices_due(learner: Learner, row: int, first: int, closing: int) -> range:
    """The rows whose actions were chosen on the values as they stand just before learning from this one."""
    if learner.acts_after_update:
        return range(row, row + 1)
    return range(row + (row > first), min(row + 2, closing))


@inlined
def _keep(number: Number, output: Floats, whose: tuple[int, int, int], when: int, i: int) -> None:
    run, first_setting, n_lanes = whose
    for k in range(n_lanes):
        output[run, first_setting + k, when, i] = lane(number, k)


@inlined
def _keep_weights(table: Table, output: Floats, whose: tuple[int, int, int], when: int) -> None:
    for i in range(output.shape[3]):
        _keep(weight(table, i), output, whose, when, i)
