"""Running a backward view over logged episodes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tdneuron.batch import Batch
from tdneuron.checks import Floats, Integers
from tdneuron.episode import INTERVENTIONS
from tdneuron.jit import inlined, kernel
from tdneuron.model import Job
from tdneuron.rules import BackwardView, VariableLambda
from tdneuron.tabular.backward import Learner, evaluate, forget, learn, new_learner
from tdneuron.tabular.table import Active, Table, decay_traces, lanes, new_table, release, set_weights, weight

MAX_LANES = 64


class Log(NamedTuple):
    """The arrays of a `Batch`, as Numba takes them. Interventions are empty if there are none."""

    run_start: Integers
    episode_start: Integers
    row_start: Integers
    feature: Any
    level: Floats
    reward: Floats
    action: Any
    error_gain: Floats
    error_offset: Floats
    plasticity: Floats


class Outputs(NamedTuple):
    """Arrays to fill, shaped (run, setting, when, entry). Those not asked for are empty."""

    weights: Floats
    td_error: Floats
    value: Floats
    episode_weights: Floats
    step_weights: Floats


def log_of(batch: Batch) -> Log:
    arrays = {name: batch.interventions.get(name, np.empty(0)) for name in INTERVENTIONS}
    return Log(**arrays, **{name: getattr(batch, name) for name in Log._fields if name not in arrays})


def outputs_of(arrays: dict[str, Floats]) -> Outputs:
    """Views of a model's outputs."""

    def view(name: str) -> Floats:
        if name not in arrays:
            return np.empty((0, 0, 0, 0))
        shape = arrays[name].shape
        return arrays[name].reshape(*shape[:2], 1 if name == "weights" else shape[2], -1)

    return Outputs(*map(view, Outputs._fields))


@inlined
def features_of(log: Log, row: int) -> Active:
    start, stop = log.row_start[row], log.row_start[row + 1]
    return log.feature[start:stop], log.level[start:stop]


def replay(job: Job, rule: BackwardView, arrays: dict[str, Floats]) -> None:
    """Fill `arrays`, the outputs of the job."""
    batch, log, outputs = job.batch, log_of(job.batch), outputs_of(arrays)
    lam_of_row = batch.lambda_per_row(rule.lam) if isinstance(rule.lam, VariableLambda) else np.empty(0)
    for block in _blocks(job.settings, 1 if rule.off_policy else MAX_LANES):
        settings = {name: values[block] for name, values in job.settings.items()}
        learner = new_learner(rule, settings)
        table = new_table(batch.n_features, batch.n_actions, len(learner.alpha), rule.update == "episode")
        lam = float(settings["lam"][0]) if "lam" in settings else 0.0
        _replay(table, learner, log, job.initial_weights.ravel(), lam, lam_of_row, outputs, block.start)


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
    log: Log,
    initial_weights: Floats,
    lam: float,
    lam_of_row: Floats,
    outputs: Outputs,
    first_setting: int,
) -> None:
    for run in range(len(log.run_start) - 1):
        set_weights(table, initial_weights)
        step = 0
        for episode in range(log.run_start[run], log.run_start[run + 1]):
            first, closing = log.episode_start[episode], log.episode_start[episode + 1] - 1
            for t in range(first, closing):
                x, action, next_x = features_of(log, t), log.action[t], features_of(log, t + 1)
                on_course = evaluate(table, learner, x, action, log.reward[t], next_x, log.action[t + 1])
                plasticity = _intervene(table, learner, log, t) if len(log.plasticity) else 1.0
                learn(table, learner, x, action, lam_of_row[t] if len(lam_of_row) else lam, plasticity)
                if not on_course:
                    decay_traces(table, 0.0)
                if t + 1 == closing:
                    forget(table, learner)
                    if table.offline:
                        release(table, log.feature[log.row_start[first] : log.row_start[closing]])
                if len(outputs.td_error):
                    for k in lanes(table):
                        outputs.td_error[run, first_setting + k, step, 0] = learner.delta[k]
                if len(outputs.value):
                    for k in lanes(table):
                        outputs.value[run, first_setting + k, step, 0] = learner.value[k]
                _keep_weights(table, outputs.step_weights, run, first_setting, step)
                step += 1
            _keep_weights(table, outputs.episode_weights, run, first_setting, episode - log.run_start[run])
        _keep_weights(table, outputs.weights, run, first_setting, np.int64(0))


@inlined
def _intervene(table: Table, learner: Learner, log: Log, t: int) -> float:
    for k in lanes(table):
        learner.delta[k] = log.error_gain[t] * learner.delta[k] + log.error_offset[t]
    return log.plasticity[t]


@inlined
def _keep_weights(table: Table, output: Floats, run: int, first_setting: int, when: int) -> None:
    for k in lanes(table):
        for i in range(output.shape[3]):
            output[run, first_setting + k, when, i] = weight(table, i, k)
