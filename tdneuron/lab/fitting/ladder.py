"""The ladder of nested models, each scored on stretches of time that its fit has not seen.

    recording = slow baseline + control + slow gain × (Σ kernel ∗ event + kernel ∗ the theory's signal)

The events rung has the kernels of events and covariates. The no-learning rung adds the gain and `latency`.
To that, the history rung adds a plain description of recent rewards, and the model's rung adds the theory's signal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import DivergenceError
from tdneuron.lab.fitting import latency, predictors
from tdneuron.lab.fitting.observed import N_FOLDS
from tdneuron.lab.fitting.profiles import Profiler
from tdneuron.lab.fitting.regression import Regression
from tdneuron.lab.fitting.search import ROUGHLY, Found, Search, cost_of, scan
from tdneuron.lab.fitting.space import Signals, Space, layout
from tdneuron.lab.fitting.study import Study
from tdneuron.lab.fitting.training import Training

RESAMPLINGS = 2000


@dataclass(frozen=True, eq=False)
class Climbed:
    """`held_out` has each rung's prediction, and `held_out_of` each candidate's. The rest is fitted to all folds."""

    held_out: dict[str, Floats]
    held_out_of: dict[str, Floats]
    support: dict[str, float]
    best: str
    found: dict[str, Found]
    profiles: dict[str, list[Floats]]  # for each candidate that the recording does not rule out
    terms: list[predictors.Term]
    training: Training
    signals: Signals  # of the best


def n_stages(study: Study) -> int:
    return len(study.candidates) * (N_FOLDS + 2) + 2


def climb(study: Study, advance: Callable[[], Any]) -> Climbed:
    """`advance` is called at the end of each of `n_stages`."""
    experiment, observed, lags = study.experiment, study.observed, study.lags
    terms = [
        *predictors.event_terms(experiment, lags),
        *predictors.covariate_terms(study.covariates, observed, lags),
    ]
    columns = predictors.predictors_of(
        predictors.columns_of(terms, experiment, observed), study.control, observed
    )
    events = Regression(observed, columns, layout(experiment, observed.steps, lags)[observed.steps])
    every, longest = list(range(N_FOLDS)), latency.longest_delay(experiment)
    *folds, final = trainings = [
        Training(events, [k for k in every if k != out], longest) for out in (*every, None)
    ]

    def held_out(predicted: Any) -> Floats:
        """From each fold's prediction of all the rows."""
        return np.choose(observed.fold, list(predicted))

    history = predictors.columns_of(list(predictors.history_terms(experiment, lags)), experiment, observed)
    rungs = {
        "baseline_held_out": held_out(each.of_events for each in folds),
        "no_learning_held_out": held_out(each.of_no_learning for each in folds),
        "history_held_out": held_out(each.of_history(history) for each in folds),
    }
    advance()

    tried = {
        name: _fit_each(events, trainings, name, space, lags, advance)
        for name, space in study.candidates.items()
    }
    held_out_of = {
        name: held_out(each.predicted(one.solution) for each, one in zip(folds, found, strict=False))
        for name, (_, found) in tried.items()
    }
    shares = [_support(each.seen, [found[k] for _, found in tried.values()]) for k, each in enumerate(folds)]
    rungs["held_out"] = np.sum(np.array(shares)[observed.fold].T * list(held_out_of.values()), axis=0)

    # What the theory explains is no noise, so the priors are weighed again without it.
    regression = final.seen.with_priors_from(
        min((found[-1] for _, found in tried.values()), key=cost_of).solution
    )
    searches = {name: Search(regression, signals) for name, (signals, _) in tried.items()}
    best, profiles = _profiled(searches, {name: found for name, (_, found) in tried.items()})
    advance()
    winner = min(best, key=lambda name: cost_of(best[name]))
    support = dict(zip(best, _support(regression, list(best.values())).tolist(), strict=True))
    return Climbed(rungs, held_out_of, support, winner, best, profiles, terms, final, tried[winner][0])


def _fit_each(
    events: Regression,
    trainings: list[Training],
    name: str,
    space: Space,
    lags: range,
    advance: Callable[[], Any],
) -> tuple[Signals, list[Found]]:
    """One candidate on each training set. The last is the whole recording, which may start from the others' fits."""
    signals = Signals(space, events.observed.steps, lags)
    targets, folds = np.column_stack([each.unexplained() for each in trainings]), events.observed.fold
    explained = scan(
        signals,
        [(events.rows(folds == k), targets[folds == k]) for k in range(N_FOLDS)],
        [(each.folds, each.seen) for each in trainings],
    )
    if np.isinf(explained).all():
        raise DivergenceError(
            f"With {name}, the theory's signal blows up or is not a number at all {explained.shape[1]} starting "
            "points. Fix or bound its parameters where it is stable, or leave it out."
        )
    advance()
    found: list[Found] = []
    for training, scores in zip(trainings, explained, strict=True):
        search = Search(training.seen, signals, ROUGHLY)
        starts = [search.at(space.starts()[scores.argmax()], training.no_learning.gain_terms)]
        if training.rows.all():
            starts += [search.at(each.point, each.solution.gain_terms) for each in found]
        found.append(search.best_from(min(filter(None, starts), key=cost_of)))
        advance()
    return signals, found


def _profiled(
    searches: dict[str, Search], of_trainings: dict[str, list[Found]]
) -> tuple[dict[str, Found], dict[str, list[Floats]]]:
    """Each candidate's best fit, and the profiles. These may come upon a better fit, and then start again from it."""

    def again(name: str, found: Found) -> Found:
        return searches[name].at(found.point, found.solution.gain_terms) or found

    best = {name: searches[name].best_from(again(name, found[-1])) for name, found in of_trainings.items()}
    for attempts_left in reversed(range(3)):
        profiles, better = {}, {}
        for name in sorted(best, key=lambda name: cost_of(best[name])):
            profiler = Profiler(searches[name], min(best.values(), key=cost_of))
            if profiler.distance(best[name]) < profiler.critical:
                others = [again(name, each) for each in of_trainings[name][:-1]]
                profiles[name] = profiler.profiles(best[name], others)
            if profiler.better and attempts_left:
                better[name] = searches[name].best_from(profiler.better)
                break
        if not better:
            break
        best |= better
    return best, profiles


def _support(regression: Regression, found: list[Found]) -> Floats:
    """Each one's chance of fitting best, from its squared error in each stretch: a Bayesian bootstrap."""
    errors = np.array([regression.observed.by_stretch(each.solution.residual**2) for each in found])
    emphasis = np.random.default_rng(0).exponential(size=(errors.shape[1], RESAMPLINGS))
    return np.bincount((errors @ emphasis).argmin(axis=0), minlength=len(errors)) / RESAMPLINGS
