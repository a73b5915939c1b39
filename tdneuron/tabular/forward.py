"""The forward views: each state's value moves toward a return, w += α (G_t - w·x_t) x_t.

They share no learning code with the backward views, so that the identities between the two are evidence.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdneuron.backends.jit import inlined, kernel
from tdneuron.checks import Floats, Integers
from tdneuron.job import Job
from tdneuron.rules.forward import CompoundBackup, InterimLambdaReturn, LambdaReturn, MonteCarlo
from tdneuron.rules.rule import Rule
from tdneuron.tabular.arrays import Outputs, Rows, features_of, outputs_of, rows_of, slots
from tdneuron.tabular.forward_returns import (
    Lambda,
    Mixture,
    earliest_affected,
    fill_lambda_returns,
    lambda_return,
    mixed_return,
    sum_rewards,
    value,
)

FOREVER = 2**62  # the n of a full return


class ForwardLearner(NamedTuple):
    gamma: float
    offline: bool
    first_visit: bool
    w: Floats
    settled: Floats  # interim: the weights after those updates whose returns can no longer change
    visited: NDArray[np.bool_]  # for each feature
    values: Floats  # for each row, as are `returns`
    returns: Floats


def look_ahead(job: Job, arrays: dict[str, Floats]) -> None:
    """Fill `arrays`, the outputs of a job whose rule is a forward view."""
    rule, batch = job.rule, job.batch
    rows, outputs = rows_of(batch), outputs_of(arrays)
    lam_of_row = batch.variable_lambda(rule)
    w, settled = np.zeros((2, batch.n_features))
    visited = np.zeros(batch.n_features, bool)
    values, returns, rewards, to_end = np.zeros((4, len(batch.reward)))
    first_visit = isinstance(rule, MonteCarlo) and rule.visits == "first"

    for start, stop in _same_but_for_alpha(job.settings):
        setting = {name: each[start] for name, each in job.settings.items()}
        gamma, lam = float(setting["gamma"]), Lambda(float(setting.get("lam", 0)), lam_of_row)
        mixture = whole = interim = None
        if isinstance(rule, InterimLambdaReturn):
            interim = lam
        elif isinstance(rule, LambdaReturn) and lam.constant < 1:
            whole = lam
        else:
            n, share = n_step_shares(rule, setting)
            mixture = Mixture(
                n, share, share[::-1].cumsum()[::-1].copy(), gamma ** n.astype(float), rewards, to_end
            )
        learner = ForwardLearner(gamma, is_offline(rule), first_visit, w, settled, visited, values, returns)
        alphas = np.array(job.settings["alpha"][start:stop], float)
        _learn(learner, alphas, mixture, whole, interim, rows, job.initial_weights.ravel(), outputs, start)


def is_offline(rule: Rule) -> bool:
    return isinstance(rule, MonteCarlo) or getattr(rule, "update", None) == "episode"


def n_step_shares(rule: Rule, setting: dict[str, Any]) -> tuple[Integers, Floats]:
    """The n-step returns that a rule mixes, and their weights. Monte Carlo and λ = 1 take the full return."""
    if isinstance(rule, CompoundBackup):
        used = np.flatnonzero(rule.weights)
        return used + 1, np.array(rule.weights)[used]
    return np.array([setting.get("n", FOREVER)], np.int64), np.ones(1)


def _same_but_for_alpha(settings: dict[str, Any]) -> list[tuple[int, int]]:
    changes = np.any([np.diff(each) != 0 for name, each in settings.items() if name != "alpha"], axis=0)
    return list(pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(settings["alpha"])]))


@kernel
def _learn(
    learner: ForwardLearner,
    alphas: Floats,
    mixture: Mixture | None,
    whole: Lambda | None,
    interim: Lambda | None,
    rows: Rows,
    initial_weights: Floats,
    outputs: Outputs,
    first_setting: int,
) -> None:
    """Aim at whichever of the three kinds of return is given. Numba compiles only the branches for that one."""
    w, gamma, values, returns = learner.w, learner.gamma, learner.values, learner.returns
    for run in range(len(rows.run_start) - 1):
        episodes = rows.episode_start[rows.run_start[run] : rows.run_start[run + 1] + 1]
        if mixture is not None:
            for episode in range(len(episodes) - 1):
                sum_rewards(mixture, rows, gamma, episodes[episode], episodes[episode + 1] - 1)

        for k in range(len(alphas)):
            alpha, setting, step, largest = alphas[k], first_setting + k, 0, 0.0
            for i in range(len(w)):
                w[i] = initial_weights[i]
                if interim is not None:
                    learner.settled[i] = initial_weights[i]

            for episode in range(len(episodes) - 1):
                first, closing = episodes[episode], episodes[episode + 1] - 1
                unsettled = first
                if learner.offline:
                    for t in range(first, closing + 1):
                        values[t] = value(w, rows, t)
                    if whole is not None:
                        fill_lambda_returns(returns, whole, values, rows, gamma, first, closing)

                for t in range(first, closing):
                    present = value(w, rows, t)
                    # A forward view learns from no δ, so its values are judged.
                    largest = max(largest, abs(present))
                    if len(outputs.value):
                        outputs.value[run, setting, step, 0] = present
                    if len(outputs.td_error):
                        delta = rows.reward[t] + gamma * value(w, rows, t + 1) - present
                        outputs.td_error[run, setting, step, 0] = delta
                    if interim is not None:
                        unsettled = _redo(learner, alpha, interim, rows, unsettled, t, closing)
                    else:
                        if mixture is not None:
                            returns[t] = mixed_return(mixture, w, rows, t, closing)
                        if whole is not None:  # noqa: SIM102 (Numba prunes only a test that stands alone)
                            if not learner.offline:
                                returns[t] = lambda_return(whole, w, rows, gamma, t, closing)
                        if not learner.offline:
                            _update(w, alpha, returns[t], rows, t)
                        elif t + 1 == closing:
                            _apply_increments(learner, alpha, rows, first, closing)
                    _keep(w, outputs.step_weights, run, setting, step)
                    step += 1
                _keep(w, outputs.episode_weights, run, setting, episode)
            _keep(w, outputs.weights, run, setting, 0)
            outputs.largest_error[run, setting, 0, 0] = largest


@inlined
def _update(w: Floats, alpha: float, target: float, rows: Rows, t: int) -> None:
    """w += α (target - w·x_t) x_t"""
    change = alpha * (target - value(w, rows, t))
    x = features_of(rows, t)
    for i in slots(x):
        w[x.feature[i]] += change * x.level[i]


@inlined
def _apply_increments(learner: ForwardLearner, alpha: float, rows: Rows, first: int, closing: int) -> None:
    """The offline update. By first visits, a feature learns only at the first step at which it is on."""
    for t in range(first, closing):
        change = alpha * (learner.returns[t] - learner.values[t])
        x = features_of(rows, t)
        for i in slots(x):
            if learner.first_visit:
                if learner.visited[x.feature[i]] or x.level[i] == 0:
                    continue
                learner.visited[x.feature[i]] = True
            learner.w[x.feature[i]] += change * x.level[i]
    if learner.first_visit:
        for n in range(rows.row_start[first], rows.row_start[closing]):
            learner.visited[rows.feature[n]] = False


@inlined
def _redo(
    learner: ForwardLearner, alpha: float, lam: Lambda, rows: Rows, unsettled: int, t: int, closing: int
) -> int:
    """Redo the updates of rows `unsettled` to t, with λ-returns cut at t + 1. Returns the new `unsettled`."""
    w, settled, returns = learner.w, learner.settled, learner.returns
    learner.values[t + 1] = value(w, rows, t + 1)  # as held just before that state is reached
    affected = earliest_affected(lam, learner.gamma, unsettled, t)
    fill_lambda_returns(returns, lam, learner.values, rows, learner.gamma, affected, t + 1)
    for row in range(unsettled, affected):
        _update(settled, alpha, returns[row], rows, row)
    _copy_used(settled, w, rows, unsettled, t)
    for row in range(affected, t + 1):
        _update(w, alpha, returns[row], rows, row)
    if t + 1 == closing:
        _copy_used(w, settled, rows, affected, closing)
    return affected


@inlined
def _copy_used(source: Floats, target: Floats, rows: Rows, first: int, stop: int) -> None:
    """Copy the weights of the features that are on in these rows."""
    for n in range(rows.row_start[first], rows.row_start[stop]):
        target[rows.feature[n]] = source[rows.feature[n]]


@inlined
def _keep(w: Floats, output: Floats, run: int, setting: int, when: int) -> None:
    for i in range(output.shape[3]):
        output[run, setting, when, i] = w[i]
