"""The ladder of nested models, each scored on stretches of time that its fit has not seen.

    recording = slow baseline + control + slow gain × (Σ kernel ∗ event + kernel ∗ the theory's signal)

The events rung has the kernels of events and covariates. The no-learning rung adds the gain. On top of that, the
history rung adds a plain description of recent rewards, and the model's rung adds the theory's signal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import DivergenceError
from tdneuron.lab.fitting import predictors
from tdneuron.lab.fitting.baseline import Baseline
from tdneuron.lab.fitting.observed import N_FOLDS
from tdneuron.lab.fitting.profiles import Profiler
from tdneuron.lab.fitting.regression import Regression, Solution
from tdneuron.lab.fitting.search import ROUGHLY, Found, Search, cost_of, scan
from tdneuron.lab.fitting.space import Signals, Space, layout
from tdneuron.lab.fitting.study import Study

NO_POINT = np.empty(0)
RESAMPLINGS = 2000


class Training:
    """The rungs without a theory, fitted to some `folds`. Nothing here sees the recording in the others."""

    def __init__(self, events: Regression, folds: list[int]) -> None:
        self.folds, self.rows = folds, np.isin(events.observed.fold, folds)
        seen = events.rows(self.rows)
        seen = seen.with_priors_from(seen.solve(seen.steady_gain))
        steady = seen.solve(seen.steady_gain)

        response, control = events.parts(steady.gain_terms, None, steady.coefficients)
        latency = predictors.latency_columns(response, events.observed)
        self.whole = replace(events, predictors=events.predictors.with_gained(latency), priors=seen.priors)
        self.seen = self.whole.rows(self.rows)
        first = _best_gain(self.seen, steady.gain_terms)
        self.seen = self.seen.with_priors_from(first)
        self.no_learning = _best_gain(self.seen, first.gain_terms)

        signal = events.observed.signal
        self._quick = np.add(*self.parts(self.no_learning))
        self.baseline = Baseline(events.observed, self.rows, signal - self._quick)
        self.of_no_learning = self._quick + self.baseline(signal - self._quick)
        self.of_events = response + control + self.baseline(signal - response - control)

    def parts(self, solution: Solution, whole: Regression | None = None) -> tuple[Floats, Floats]:
        return (whole or self.whole).parts(solution.gain_terms, solution.signal, solution.coefficients)

    def predicted(self, solution: Solution, whole: Regression | None = None) -> Floats:
        """In every row, as a change from the no-learning rung.

        That leaves each block's trend alone, so no rung gains by its baseline. And it is never larger than the changes
        that were fitted, since a signal that fades from the start would otherwise explode in a held-out first minute.
        """
        detrended = self.whole.observed.detrended
        change = detrended(np.add(*self.parts(solution, whole)) - self._quick)
        largest = abs(change[self.rows]).max()
        return self.of_no_learning + detrended(change.clip(-largest, largest))

    def of_history(self, columns: Any) -> Floats:
        whole = replace(
            self.whole, predictors=self.whole.predictors.with_gained(columns), priors=self.seen.priors
        )
        return self.predicted(_best_gain(whole.rows(self.rows), self.no_learning.gain_terms), whole)

    def unexplained(self) -> Floats:
        """What a theory's signal could still explain under this gain, and 0 in the other folds."""
        left, terms, residual = (
            np.zeros(len(self.rows)),
            self.no_learning.gain_terms,
            self.no_learning.residual,
        )
        left[self.rows] = self.seen.observed.detrended(self.seen.gain(terms) * residual)
        return left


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
    every = list(range(N_FOLDS))
    *folds, final = trainings = [Training(events, [k for k in every if k != out]) for out in (*every, None)]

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


def _best_gain(regression: Regression, start: Floats) -> Solution:
    return Search(regression).best_from(Found(NO_POINT, regression.solve(start))).solution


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
