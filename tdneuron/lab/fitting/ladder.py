"""The ladder of nested models, each scored on stretches of time that its fit has not seen.

    recording = slow baseline + control + slow gain × (Σ kernel ∗ event + kernel ∗ the theory's signal)

The events rung has the kernels of events and covariates. The no-learning rung adds the gain, and what
`latency.py` and `sensor.py` allow for. To that, the history rung adds a plain description of recent rewards, and the
model's rung adds the theory's signal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import DivergenceError
from tdneuron.lab.fitting import predictors
from tdneuron.lab.fitting.lagged import layout
from tdneuron.lab.fitting.observed import N_FOLDS
from tdneuron.lab.fitting.profiles import CLEARLY, Profiler, widened
from tdneuron.lab.fitting.regression import Regression
from tdneuron.lab.fitting.search import CLOSELY, ROUGHLY, Search, Trial, cost_of, scan
from tdneuron.lab.fitting.space import Signals
from tdneuron.lab.fitting.study import Study
from tdneuron.lab.fitting.training import Training

RESAMPLINGS = 2000

Place = tuple[Floats, Floats]  # a point, and the gain's terms


@dataclass(frozen=True, eq=False)
class Climbed:
    """`held_out` has each rung's prediction, and `held_out_of` each candidate's. The rest is fitted to all folds."""

    held_out: dict[str, Floats]
    held_out_of: dict[str, Floats]
    background: Floats  # the baseline and the control's part, within those predictions
    support: dict[str, float]
    best: str
    found: dict[str, Trial]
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
        *predictors.covariate_terms(study.covariates, experiment, observed, lags),
    ]
    columns = predictors.predictors_of(
        predictors.columns_of(terms, experiment, observed), study.control, observed
    )
    events = Regression(observed, columns, layout(experiment, observed.steps, lags)[observed.steps])
    every = list(range(N_FOLDS))
    *folds, final = trainings = [
        Training(events, [k for k in every if k != out], experiment) for out in (*every, None)
    ]

    advance()
    signals = {name: Signals(space, observed.steps, lags) for name, space in study.candidates.items()}
    starts = {}
    for name in signals:
        starts[name] = _best_starts(events, trainings, name, signals[name])
        advance()

    history = predictors.columns_of(list(predictors.history_terms(experiment, lags)), experiment, observed)
    rungs = {
        f"{rung}held_out": np.zeros(len(observed)) for rung in ("baseline_", "no_learning_", "history_", "")
    }
    held_out_of, background = {name: np.zeros(len(observed)) for name in signals}, np.zeros(len(observed))
    of_folds: dict[str, list[Place]] = {name: [] for name in signals}

    def fit_each(k: int) -> tuple[dict[str, Search], dict[str, Trial]]:
        """The last training set is the whole recording, which may also start from the fits to the others."""
        training, found = trainings[k], {}
        searches = {name: Search(training.seen, signals[name], ROUGHLY) for name in signals}
        for name, search in searches.items():
            first, *others = ((each, training.no_learning.gain_terms) for each in starts[name][k])
            start = min(
                filter(None, starmap(search.at, [first, *of_folds[name] * (training is final)])), key=cost_of
            )
            found[name] = search.best_of([start, *filter(None, starmap(search.at, others))])
            advance()
        best = min(found, key=lambda name: cost_of(found[name]))
        return (
            _again(searches, found, has_tail=True)
            if searches[best].needs_tail(found[best])
            else (searches, found)
        )

    for k, training in enumerate(folds):
        (_, found), unseen = fit_each(k), ~training.rows
        for (name, each), share in zip(found.items(), _support(training.seen, found), strict=True):
            held_out_of[name][unseen] = training.predicted(each.solution)[unseen]
            rungs["held_out"][unseen] += share * held_out_of[name][unseen]
            of_folds[name].append((each.point, each.solution.gain_terms))
        rungs["baseline_held_out"][unseen] = training.of_events[unseen]
        rungs["no_learning_held_out"][unseen] = training.of_no_learning[unseen]
        rungs["history_held_out"][unseen] = training.of_history(history)[unseen]
        background[unseen] = training.background[unseen]
        training.release()

    searches, found = fit_each(N_FOLDS)
    # What the theory explains is no noise, so the priors are weighed again without it.
    regression = final.seen.with_priors_from(min(found.values(), key=cost_of).solution)
    found, profiles = _profiled(*_again(searches, found, regression=regression, tolerance=CLOSELY), of_folds)
    advance()
    best = min(found, key=lambda name: cost_of(found[name]))
    support = dict(zip(found, _support(regression, found).tolist(), strict=True))
    return Climbed(
        rungs, held_out_of, background, support, best, found, profiles, terms, final, signals[best]
    )


def _best_starts(events: Regression, trainings: list[Training], name: str, signals: Signals) -> Floats:
    """For each training set, the points to descend from, the best first."""
    targets, folds = np.column_stack([each.unexplained for each in trainings]), events.observed.fold
    explained = scan(
        signals,
        [(events.rows(folds == k), targets[folds == k]) for k in range(N_FOLDS)],
        [(each.folds, each.priors) for each in trainings],
    )
    if np.isinf(explained).all():
        raise DivergenceError(
            f"With {name}, the theory's signal blows up or is not a number at all {explained.shape[1]} starting "
            "points. It must give 0, not NaN, where nothing happens. If it is unstable, fix or bound its parameters."
        )
    return signals.space.starts()[np.argsort(-explained, kind="stable")[:, : signals.space.theory.n_descents]]


def _again(
    searches: dict[str, Search], found: dict[str, Trial], **changes: Any
) -> tuple[dict[str, Search], dict[str, Trial]]:
    """Each search with these changes, and its fit from where the last one ended."""
    changed = {name: replace(each, **changes) for name, each in searches.items()}
    starts = {
        name: changed[name].at(each.point, each.solution.gain_terms) or each for name, each in found.items()
    }
    return changed, {name: changed[name].best_from(each) for name, each in starts.items()}


def _profiled(
    searches: dict[str, Search], best: dict[str, Trial], of_folds: dict[str, list[Place]]
) -> tuple[dict[str, Trial], dict[str, list[Floats]]]:
    """Each candidate's best fit, and the profiles. These may come upon a better fit, and then start again from it."""
    for attempts_left in reversed(range(3)):
        profiles, better = {}, {}
        for name in sorted(best, key=lambda name: cost_of(best[name])):
            # In slow noise the best of several is often a wrong one, with the right one two or three errors behind.
            behind = Profiler(searches[name], min(best.values(), key=cost_of)).distance(best[name])
            profiler = Profiler(searches[name], best[name])
            if behind > CLEARLY * profiler.critical:
                continue
            others = list(filter(None, starmap(searches[name].at, of_folds[name])))
            profiles[name] = profiler.profiles(best[name], others)
            if not searches[name].is_smooth:
                points = np.array([point for point, _ in of_folds[name]]).T
                profiles[name] = list(
                    map(
                        partial(widened, critical=profiler.critical), profiles[name], best[name].point, points
                    )
                )
            elif profiler.better and attempts_left:
                better[name] = searches[name].best_from(profiler.better)
                break
        if not better:
            break
        best |= better
    return best, profiles


def _support(regression: Regression, found: dict[str, Trial]) -> Floats:
    """Each one's chance of fitting best, from its squared error in each stretch: a Bayesian bootstrap."""
    errors = np.array([regression.observed.by_stretch(each.solution.residual**2) for each in found.values()])
    emphasis = np.random.default_rng(0).exponential(size=(errors.shape[1], RESAMPLINGS))
    return np.bincount((errors @ emphasis).argmin(axis=0), minlength=len(errors)) / RESAMPLINGS
