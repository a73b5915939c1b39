"""Checking that a rule, a model and some episodes suit one another, and making a job of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from tdneuron import checks
from tdneuron.acting_job import COLUMNS, TALLIES
from tdneuron.batch import Batch, as_runs, pack
from tdneuron.checks import Floats
from tdneuron.episode import Episode
from tdneuron.errors import InputError
from tdneuron.job import DIMENSIONS, OUTPUTS, Job
from tdneuron.model import Model
from tdneuron.rules.continuous import ContinuousTD
from tdneuron.rules.formulas import ZERO
from tdneuron.rules.rule import Rule
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.grid import Grid
from tdneuron.running.stock import MODELS
from tdneuron.scoring import Scoring

Episodes = Episode | Sequence[Episode] | Sequence[Sequence[Episode]]

RESULT_NAMES = {
    *OUTPUTS,
    *DIMENSIONS,
    *TALLIES,
    "first_row",
    "preferences",
    "samples",
    "reward_chances",
    "arm",
    *COLUMNS,
}


def make_job(
    rule: Rule, episodes: Episodes, model: Model, initial_weights: Any, record: str | Iterable[str]
) -> tuple[Job, Grid, bool]:
    """Check the arguments of `simulate`. Also returns their grid, and whether the episodes came as runs."""
    check_rule(rule)
    runs, has_runs = as_runs(episodes)
    batch = pack(runs, rule.control, given_shape(rule, initial_weights))
    check_model(model, rule, bool(batch.interventions))
    if isinstance(rule, TraceRule):
        check_episodes(rule, batch)
    batch.variable_lambda(rule)  # refuses one that does not fit the episodes, before any work starts

    recordable, names = model.recordable(rule), checks.names(record)
    for name in names:
        checks.choice(f"Each name in record, for {type(model).__name__},", name, recordable)
    grid = Grid(rule.parameters())
    start = first_weights(rule, initial_weights, weights_shape(batch, rule.control))
    return (
        Job(rule, grid.settings(), batch, start, {name: recordable[name] for name in names}),
        grid,
        has_runs,
    )


def check_rule(rule: Any) -> None:
    if isinstance(rule, ContinuousTD):
        raise InputError("ContinuousTD runs only in simulate, on a Stream. Use a rule such as TDLambda here.")
    if not isinstance(rule, Rule) or type(rule) is Rule:
        raise InputError(
            f"rule must be a rule such as TDLambda(alpha=0.1, gamma=1, lam=0.8), not {rule!r:.80}."
        )
    if isinstance(rule, TraceRule) and "formulas" not in vars(rule):
        raise InputError(
            f"{type(rule).__name__}.__post_init__ must call super().__post_init__(), which checks it."
        )
    own = [*getattr(rule, "state", ()), *Grid(rule.parameters()).axes]
    if taken := [name for name in own if name in RESULT_NAMES or name.startswith(("input_", "log_"))]:
        raise InputError(
            f"{type(rule).__name__} has {taken[0]}, which a result uses for something else. Rename it."
        )


def control_rule(function: str, rule: Any) -> TraceRule:
    """The rule, checked for a function that needs it to learn from actions."""
    check_rule(rule)
    if not (isinstance(rule, TraceRule) and rule.control):
        raise InputError(
            f"{function} needs a control rule such as SarsaLambda, but {type(rule).__name__} only predicts."
        )
    return rule


def check_model(model: Any, rule: Rule, intervened: bool = False) -> None:
    if not isinstance(model, Model):
        raise InputError(f"model must be a model such as Tabular() or PhasicNeuron(), not {model!r:.80}.")
    if reason := model.refusal(rule, intervened):
        able = [name for name, kind in MODELS.items() if not kind().refusal(rule, intervened)]
        remedy = f" Use {' or '.join(able)}." if able else ""
        raise InputError(f"{type(model).__name__} cannot run this {type(rule).__name__}: {reason}.{remedy}")


def check_features(rule: TraceRule, shape: tuple[int, int], one_hot: bool, binary: bool) -> None:
    if rule.formulas.trace in ("replacing", "clearing") and not binary:
        raise InputError('Replacing traces need features that are 0 or 1. Use trace="dutch" instead.')
    if rule.formulas.target == "table":
        if not one_hot:
            raise InputError(
                "A table of target chances needs states. With features, use target=EpsilonGreedy(…)."
            )
        rule.target_table(*shape)


def check_episodes(rule: TraceRule, batch: Batch) -> None:
    name, formulas = type(rule).__name__, rule.formulas
    if formulas.target and getattr(rule, "target", None) is None:
        raise InputError(
            f"To replay episodes, {name} needs its target policy. Give it target=EpsilonGreedy(…), Softmax(…), "
            "or the chance of each action in each state."
        )
    if "behaviour_chance" in formulas.names and not len(batch.behaviour_chance):
        raise InputError(
            f"{name} needs the chance with which each action was chosen. Give every Episode its "
            "behaviour_chances, or the log a column called behaviour_chance."
        )
    if formulas.correction != ZERO and batch.interventions:
        raise InputError("True online rules are not defined under interventions on δ. Use TDLambda.")
    # Only replacing traces need this pass over every entry.
    graded = formulas.trace in ("replacing", "clearing") and ((batch.level != 0) & (batch.level != 1)).any()
    check_features(rule, (batch.n_features, batch.n_actions), batch.one_hot, binary=not graded)


def weights_shape(batch: Batch, control: bool) -> tuple[int, ...]:
    """Of one learner's weights, as users see them."""
    return (batch.n_features, batch.n_actions) if control else (batch.n_features, *batch.cumulants)


def given_shape(rule: Rule, initial_weights: Any) -> tuple[int, ...]:
    return max((each.shape for each in _given(rule, initial_weights)), key=len)


def first_weights(rule: Rule, initial_weights: Any, shape: tuple[int, ...]) -> Floats:
    """As a model takes them: with two dimensions, and with a critic's after its actor's."""
    weights, *preferences = _given(rule, initial_weights)
    if not rule.has_actor:
        return _spread_weights(weights, shape)
    if weights.ndim > 1:
        raise InputError(
            f"initial_weights has shape {weights.shape}, and a critic has one weight a feature. To start the "
            'actor too, give {"weights": …, "preferences": …}, or one learner of an earlier result.'
        )
    actor = _spread_weights(preferences[0], shape, 'initial_weights["preferences"]')
    return np.hstack([actor, _spread_weights(weights, shape[:1])])


def _given(rule: Rule, initial_weights: Any) -> list[Floats]:
    """The weights and an actor's preferences, from an array of the first, or from a dict or result with either."""
    names, given = ["weights", *["preferences"] * rule.has_actor], initial_weights
    if not isinstance(given, Mapping):
        given = {"weights": 0.0 if given is None else given}
    elif not set(names) & set(given) or (not isinstance(given, xr.Dataset) and set(given) - set(names)):
        raise InputError(
            f"initial_weights has {list(given)!r:.80}. For this rule, give {' or '.join(names)}."
        )
    return [checks.finite_array("initial_weights", _in_order(given.get(name, 0.0))) for name in names]


def _in_order(weights: Any) -> Any:
    """Part of a result, with `feature` first."""
    if not isinstance(weights, xr.DataArray) or "feature" not in weights.dims:
        return weights
    checks.one_learner("initial_weights", weights, ("feature", "action", "cumulant"))
    return weights.transpose("feature", ...)


def _spread_weights(weights: Floats, shape: tuple[int, ...], name: str = "initial_weights") -> Floats:
    """Initial weights with two dimensions, from one number or an array."""
    if weights.shape not in ((), shape):
        raise InputError(f"{name} has shape {weights.shape}; give one number, or shape {shape}.")
    return np.full(shape, weights).reshape(shape[0], -1)


def scoring_for(true_values: Any, job: Job, model: Model) -> Scoring:
    if not job.batch.one_hot:
        raise InputError('true_values needs episodes of states. With features, record "episode_weights".')
    has_actor = job.rule.has_actor
    shape = weights_shape(job.batch, job.rule.control and not has_actor)
    truths = {}
    for gamma in np.unique(job.settings["gamma"]).tolist():
        given = true_values(gamma) if callable(true_values) else true_values
        truth = checks.array_with_gaps("true_values", given)
        if truth.shape != shape:
            raise InputError(f"true_values has shape {truth.shape}; give shape {shape}.")
        if (vacant := getattr(given, "vacant", None)) is not None:
            truth[vacant] = np.nan
        if np.isnan(truth).all(axis=0 if job.batch.cumulants else None).any():
            raise InputError("true_values is NaN for every state, which leaves nothing to score.")
        unscored = np.full((len(truth), job.batch.n_actions * has_actor), np.nan)  # the preferences
        truths[gamma] = np.hstack([unscored, truth.reshape(len(truth), -1)])
    size = job.size
    few_are_visited = size.episodes * size.features * size.actions > 16 * (
        size.rows + size.features * size.actions
    )
    may_skip = few_are_visited and "episode_weights" not in job.record and not has_actor
    by_visits = model.untouched_value if may_skip else None
    return Scoring(truths, by_visits or "episode_weights")
