"""How much looking ahead a forward view needs. For some rules it grows as the square of an episode's length."""

import math

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.job import Job
from tdneuron.rules.forward import CompoundBackup, InterimLambdaReturn, LambdaReturn
from tdneuron.tabular.forward import is_offline, n_step_shares
from tdneuron.tabular.forward_returns import NEGLIGIBLE

MAX_READS = 100_000_000_000  # of a weight, by one learner: several minutes


def values_per_step(job: Job) -> float:
    """The mean number of values that a step reads, at the job's dearest setting. Refuses too many."""
    rule, batch = job.rule, job.batch
    if isinstance(rule, CompoundBackup):
        n, _ = n_step_shares(rule, {})
        per_row = np.minimum(np.searchsorted(n, _steps_left(job)) + 1, len(n))
        remedy = "Use fewer non-zero weights, or LambdaReturn"
    elif isinstance(rule, InterimLambdaReturn):
        per_row = _reach(job, job.settings.get("lam", np.zeros(1)))
        remedy = "Use TrueOnlineTD, which gives the same weights"
    elif isinstance(rule, LambdaReturn) and not is_offline(rule):
        lams = job.settings.get("lam", np.zeros(1))
        per_row = _reach(job, lams[lams < 1])  # at λ = 1 only the full return counts
        remedy = 'Use update="episode" or TrueOnlineTD'
    else:
        return 1.0

    values = np.add.reduceat(per_row, batch.first_row_of_run[:-1], dtype=float)
    active = np.diff(batch.row_start[batch.first_row_of_run]) / (batch.rows_per_run - batch.episodes_per_run)
    reads = (values * np.maximum(active, 1)).max()
    if reads > MAX_READS:
        raise InputError(
            f"On these episodes {type(rule).__name__} would look ahead at {reads:.1e} weights, and the limit "
            f"for one learner is {MAX_READS:.0e}. {remedy}; or use shorter episodes."
        )
    return float(values.sum() / len(per_row))


def _steps_left(job: Job) -> np.ndarray:
    starts = job.batch.episode_start
    return (starts[1:] - 1).repeat(np.diff(starts)) - np.arange(starts[-1])


def _reach(job: Job, lams: Floats) -> np.ndarray:
    """For each row, the steps ahead that its λ-return weighs, at the largest γ and the largest of `lams`."""
    of_row, horizon = job.batch.variable_lambda(job.rule), -math.log(NEGLIGIBLE)
    decay = job.settings["gamma"].max() * (of_row if len(of_row) else lams.max(initial=0))
    fading = -np.log(np.maximum(decay, NEGLIGIBLE))
    if len(of_row):
        faded = fading.cumsum()
        steps = np.searchsorted(faded, faded + horizon) - np.arange(len(faded))
    else:
        steps = horizon / fading if fading > 0 else math.inf
    return np.minimum(steps, _steps_left(job))
