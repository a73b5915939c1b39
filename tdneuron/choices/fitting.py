"""`fit_choices`: a control rule and subjects' episodes give a Dataset."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import EllipsisType
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.choices import availability, results
from tdneuron.choices.likelihood import Likelihood, with_target
from tdneuron.choices.parameters import Parameters
from tdneuron.choices.pooled import pooled
from tdneuron.choices.replaying import replayed
from tdneuron.choices.separate import Estimates, alone, together
from tdneuron.choices.subjects import MAX_FOLDS, Subjects, packed
from tdneuron.circuit.neurons import PhasicNeuron
from tdneuron.errors import DivergenceError, InputError
from tdneuron.model import Model
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running import arguments, datasets
from tdneuron.tabular.model import Tabular

POOLINGS = {"none": alone, "partial": pooled, "complete": together}
MAX_STARTS = 1000


def fit_choices(
    rule: TraceRule,
    subjects: Any,
    free: str | Iterable[str | EllipsisType] | None = None,
    pooling: str = "none",
    *,
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    available: Any = None,
    initial_weights: Any = None,
    starts: int = 10,
    folds: int = 5,
    intervals: bool = True,
    confirm_on: Model | None = PhasicNeuron(),
    workers: int | None = None,
) -> xr.Dataset:
    """Find the parameters with which a control `rule` best predicts each subject's choices.

    `subjects` is a dict from names to lists of episodes, a `ChoiceLog`, or a file or data frame that `read_choices`
    can read. Each choice's probability is a softmax of the action values as they were when it was made.

    The parameters are the rule's numeric fields and three more: the softmax's `temperature` (1 unless fitted), a
    `stickiness` (0) that favours repeating the last action in a state, and an `initial_weight` (0) that is added to
    `initial_weights`.

    `free` names those to fit. By default they are the temperature and the rule's own, except for `gamma`.
    `[..., "stickiness"]` adds to those. The rest stay as given, or as the dict `fixed` says, with a number or a dict
    by subject for each. `bounds` is a dict that gives free parameters their (low, high).

    `pooling` is `"none"` to fit each subject alone, `"partial"` to learn a group distribution that all are drawn
    from, or `"complete"` for one set of parameters that all share. `available` says which actions each state offers:
    `"all"`, those `"seen"` in it, or a (state, action) array.

    The result is an xarray Dataset over `subject`. It has each free parameter, with `NAME_low` and `NAME_high` for
    its 95% interval unless `intervals` is False. It also has `log_likelihood`, and `held_out_log_likelihood` from
    cross-validation over `folds` folds (0 for none). `subject_table` and `regressors` turn it into data frames.

    Each search has `starts` starting points, and uses up to `workers` cores. The best fit is run again on the model
    `confirm_on` (None to skip this), and `neuron_gap` is its largest difference from the table.
    """
    checks.choice("pooling", pooling, POOLINGS)
    checks.whole_number("starts", starts, 1, MAX_STARTS)
    if checks.whole_number("folds", folds, 0, MAX_FOLDS) == 1:
        raise InputError("One fold would leave nothing to fit. Give at least 2, or 0 for no held-out score.")
    workers = checks.cores() if workers is None else checks.whole_number("workers", workers, low=1)
    _check_rule(rule)
    everyone, names, batch, log = packed(subjects, arguments.given_shape(rule, initial_weights))
    arguments.check_episodes(with_target(rule), replace(batch, behaviour_chance=np.ones(len(batch.reward))))
    if confirm_on is not None:
        arguments.check_model(confirm_on, rule, bool(batch.interventions))
    chosen = Subjects.of(names, batch, log, available, folds)
    is_guessed = available is None and batch.one_hot and not (log and log.available is not None)
    if is_guessed:
        availability.check_shared_actions(chosen)
    parameters = Parameters(rule, chosen, free, fixed, bounds)
    weights = arguments.first_weights(rule, initial_weights, arguments.weights_shape(batch, True))
    likelihood = Likelihood(chosen, parameters, weights, workers)

    points = parameters.starts(starts if len(parameters) else 1)
    _check_stable(likelihood, points)
    if len(parameters):
        found = POOLINGS[pooling](likelihood, points, intervals)
    elif pooling == "none":
        points = np.empty((len(chosen), 0))  # with nothing fitted, every choice is held out
        held_out = likelihood(np.arange(len(chosen)), points).sum(axis=1) if folds else None
        found = Estimates(points, None, None, held_out, {})
    else:
        raise InputError("No parameter is free, so there is nothing to pool. Leave pooling out.")
    variables = dict(results.of_estimates(parameters, found, chosen.total(1) > 0)) | _outcome(
        likelihood, found, confirm_on
    )
    if is_guessed and not chosen.seen.all():
        availability.check_untaken_actions(
            chosen, _chances(likelihood, found.points, variables["action_values"][1])
        )
    about = datasets.provenance(rule=rule, model=confirm_on, free=list(parameters.ranges))
    own = {name: ("subject", each) for name, each in parameters.fixed.items() if name in (fixed or {})}
    about |= {"pooling": pooling, "starts": starts, "folds": folds, "fixed": json.dumps(list(own))}
    return results.assemble(variables | own, chosen, everyone, about)


def _check_rule(rule: Any) -> None:
    rule = arguments.control_rule("fit_choices", rule)
    if taken := results.NAMES & {*rule.parameters(), *rule.state}:
        raise InputError(
            f"{type(rule).__name__} has {min(taken)}, which a fit uses for something else. Rename it."
        )


def _check_stable(likelihood: Likelihood, points: Floats) -> None:
    blown = np.arange(len(likelihood.subjects))
    for point in points:
        if not len(blown := blown[np.isinf(likelihood(blown, np.tile(point, (len(blown), 1)))[:, 0])]):
            return
    raise DivergenceError(
        f"The rule's values blow up for subject {likelihood.subjects.names[blown[0]]} at every setting that was "
        "tried. Lower alpha, or its bounds."
    )


def _outcome(likelihood: Likelihood, found: Estimates, confirm_on: Model | None) -> dict[str, Any]:
    """The scores and the signals at the fitted points."""
    subjects = likelihood.subjects
    by_fold, chances = likelihood.with_chances(np.arange(len(subjects)), found.points)
    chances[subjects.batch.closing] = 1
    scores = {
        "log_likelihood": by_fold.sum(axis=1),
        "held_out_log_likelihood": found.held_out,
        "chance_log_likelihood": subjects.total(-np.log(subjects.offered.sum(axis=1).clip(1))),
        "n_choices": subjects.total(1).astype(int),
    }
    signals = replayed(likelihood, found.points, chances, Tabular())
    if confirm_on is not None:
        confirmed = replayed(likelihood, found.points, chances, confirm_on)
        gaps = [abs(each - signals[name]).reshape(len(each), -1) for name, each in confirmed.items()]
        scores["neuron_gap"] = np.nanmax(np.hstack(gaps), axis=1)
    return (
        {name: ("subject", each) for name, each in scores.items() if each is not None}
        | dict(results.of_choices(subjects, chances))
        | {name: (("subject", "transition", "action")[: each.ndim], each) for name, each in signals.items()}
    )


def _chances(likelihood: Likelihood, points: Floats, action_values: Floats) -> Floats:
    """Of each (row, action), leaving stickiness aside."""
    subjects = likelihood.subjects
    temperature = likelihood.settings(np.arange(len(subjects)), points)["temperature"]
    chances = np.zeros(subjects.offered.shape)
    logits = (action_values / temperature[:, None, None])[~np.isnan(action_values).all(axis=2)]
    chances[~subjects.batch.closing] = special.softmax(logits, axis=1)
    return chances
