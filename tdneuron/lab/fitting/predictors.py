"""The columns of the regression that owe nothing to a theory: events, covariates, the control, and history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.observed import Observed, side_by_side
from tdneuron.lab.waits import following, longest_wait

LEAD, EVENT_SECONDS = 0.5, 4.0  # before and after each event
# After those, the seconds between which a stimulus's kernel is a straight line.
TAIL = (0, 1, 2, 3, 4, 6, 8, 12, 16)
MOST_SIZES, FEWEST_OF_A_SIZE = 8, 5
MAX_LAGS, MAX_COLUMNS = 1000, 3000


class Term(NamedTuple):
    """One kernel: `shapes` has a row for each lag from `first_lag`, and is added at each step, times its height."""

    name: str
    steps: Integers
    heights: Floats
    first_lag: int
    shapes: sparse.csr_array
    unit: float = 1.0  # what a height of 1 stands for


@dataclass(frozen=True, eq=False)
class Predictors:
    """A row for each observed step. The gain scales the first `n_gained` columns, and not the control's."""

    matrix: sparse.csr_array
    n_gained: int

    def rows(self, chosen: Any) -> "Predictors":
        return Predictors(self.matrix[np.flatnonzero(chosen)], self.n_gained)

    def moved(self, sources: Integers) -> "Predictors":
        """Each row takes the gained columns of its source. The control is on the recording's own clock."""
        gained, control = self.matrix[:, : self.n_gained], self.matrix[:, self.n_gained :]
        return Predictors(_joined([gained[sources], control]), self.n_gained)

    def with_gained(self, columns: sparse.csr_array) -> "Predictors":
        """These come first."""
        return Predictors(_joined([columns, self.matrix]), self.n_gained + columns.shape[1])


def kernel_lags(kernel: Any, step: float) -> range:
    """The lags of a theory's kernel, in steps."""
    after = max(1, int(units.step_at(units.duration("kernel", kernel), step)))
    longest = max(after, units.steps_in(EVENT_SECONDS, step))
    checks.whole_number("The number of steps in a kernel, which a longer step lowers,", longest, 1, MAX_LAGS)
    return range(-units.steps_in(LEAD, step), after)


def event_terms(experiment: Experiment, lags: range) -> Iterator[Term]:
    """A stimulus's kernel spans its wait for reward, so that no fixed response is left for a theory to explain."""
    step = experiment.step
    usual = max(lags.stop, units.steps_in(EVENT_SECONDS, step))
    for name, rows in experiment.events.groupby("event"):
        steps, durations = rows["step"].to_numpy(), rows["duration"].dropna()
        if name in experiment.stimuli:
            lasts = max(longest_wait(experiment, name), durations.median() if len(durations) else 0)
            after = min(max(usual, int(lasts / step) + lags.stop), MAX_LAGS)
            shapes = sparse.block_diag([sparse.eye_array(after - lags.start), _tail(step)], "csr")
            # Two drops at one lick are one of twice the size.
            sizes = rows["magnitude"].fillna(1).groupby(steps).sum()
            for label, heights in _by_size(name, sizes.to_numpy()):
                yield Term(label, sizes.index.to_numpy(), heights, lags.start, shapes)
        else:
            yield _plain(name, steps, 1.0, range(lags.start, usual))
            if len(firsts := first_after_reward(experiment, steps)):
                yield _plain(f"first {name} after a reward", firsts, 1.0, range(lags.start, usual))
        if len(durations) and np.ptp(durations) > LEAD:
            ends = steps[rows["duration"].notna()] + units.step_at(durations, step)
            yield _plain(f"end of {name}", ends.clip(max=len(experiment) - 1), 1.0, lags)
    for k, each in enumerate(experiment.perturbations):
        if not isinstance(each.at, str):
            opens = experiment.step_at(np.add(each.at, each.delay))
            yield _plain(f"perturbation {k + 1}", opens[opens >= 0], 1.0, range(lags.start, usual))


def covariate_terms(
    covariates: Mapping[str, Floats], experiment: Experiment, observed: Observed, lags: range
) -> Iterator[Term]:
    """Each has a value in each step, or NaN. In the gaps of a day that has some, a kernel for its absence stands in."""
    for name, values in covariates.items():
        means = pd.Series(values).groupby(experiment.day).transform("mean").to_numpy()
        present = np.flatnonzero(~np.isnan(values))
        yield _graded(name, present, (values - means)[present], lags)
        if len(absent := observed.steps[(np.isnan(values) & ~np.isnan(means))[observed.steps]]):
            yield _plain(f"{name} missing", absent, 1.0, lags)


def history_terms(experiment: Experiment, lags: range) -> Iterator[Term]:
    """Each reward, times the log of the time since the last, and times the last outcome.

    That is the reward of the trial before, where cues open trials, and otherwise the size of the reward before.
    """
    paid = np.flatnonzero(experiment.reward)
    same_day = pd.Series(experiment.day[paid]).diff() == 0
    intervals = np.log(pd.Series(paid).diff().where(same_day))
    events = experiment.events
    trials = np.unique(events["step"][events["event"].isin(experiment.cues or experiment.rewards)])
    outcomes = np.append([np.nan, np.nan], np.add.reduceat(experiment.reward, trials) if len(trials) else [])
    last = outcomes[np.searchsorted(trials, paid, side="right")]
    for name, values in {"log interval": intervals.to_numpy(), "last outcome": last}.items():
        if len(np.unique(values[~np.isnan(values)])) > 1:
            yield _graded(name, paid, values, lags)


def columns_of(terms: Sequence[Term], experiment: Experiment, observed: Observed) -> sparse.csr_array:
    n_columns = sum(term.shapes.shape[1] for term in terms)
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The {len(terms):,} kernels have {n_columns:,} values in all, and the limit is {MAX_COLUMNS:,}. Use a "
            "longer step, or read fewer kinds of event: merge them with rename, or choose rows with where."
        )
    entries = sum(len(term.steps) * term.shapes.nnz for term in terms)
    checks.fits_in_memory("The regression", 100 * entries + 2000 * len(observed), "Use a longer step.")
    row_of = np.full(len(experiment), -1)
    row_of[observed.steps] = np.arange(len(observed))

    def columns(term: Term) -> sparse.csr_array:
        lags = np.arange(term.shapes.shape[0])
        day = experiment.day[term.steps, None]
        steps = term.steps[:, None] + term.first_lag + lags
        kept = (experiment.day_start[day] <= steps) & (steps < experiment.day_start[day + 1])
        kept &= (row_of[steps * kept] >= 0) & (term.heights[:, None] != 0)
        event, lag = np.nonzero(kept)
        where = (row_of[steps[kept]], lag)
        return sparse.csr_array((term.heights[event], where), (len(observed), len(lags))) @ term.shapes

    return _joined([sparse.csr_array((len(observed), 0)), *map(columns, terms)])


def predictors_of(gained: sparse.csr_array, control: Floats, observed: Observed) -> Predictors:
    """`control` has a value for each observed step, or NaN. Each day has its own slope on it."""
    if np.isnan(control).all():
        return Predictors(gained, gained.shape[1])
    levels, is_absent = np.zeros(len(observed)), np.isnan(control)
    for day in observed.days:
        if len(present := np.flatnonzero(~is_absent[day])):
            # Bridging its gaps keeps its own bleaching out of the slope.
            levels[day] = np.interp(np.arange(day.stop - day.start), present, control[day][present])
            levels[day] -= levels[day].mean()
    quick = abs(observed.detrended(levels))
    scales = np.array([quick[day].max() for day in observed.days])
    levels = np.divide(levels, scales[observed.day], out=0 * levels, where=scales[observed.day] > 0)
    return Predictors(_joined([gained, side_by_side(levels[:, None], observed.day)]), gained.shape[1])


def first_after_reward(experiment: Experiment, steps: Integers, day: int | None = None) -> Integers:
    """For a frequent action such as a lick, those that may mark consumption. Its delay shortens with practice."""
    paid = np.flatnonzero(experiment.reward * (day is None or experiment.day == day))
    firsts = following(steps, paid - 1, len(experiment))
    is_found = firsts < experiment.day_start[experiment.day[paid] + 1]
    is_its_own_event = len(steps) > 2 * len(paid) > 0 and np.mean(firsts <= paid) < 0.9
    return np.unique(firsts[is_found & is_its_own_event])


def _plain(name: str, steps: Integers, heights: Any, lags: range) -> Term:
    shapes = sparse.eye_array(len(lags), format="csr")
    return Term(name, steps, np.broadcast_to(heights, steps.shape), lags.start, shapes)


def _tail(step: float) -> sparse.csr_array:
    knots = np.unique(units.step_at(TAIL, step))
    return sparse.csr_array(_hats(np.arange(knots[-1]), knots)[:-1].T)


def _by_size(name: str, sizes: Floats) -> list[tuple[str, Floats]]:
    """A kernel for each size, since responses need not grow in proportion. Rare sizes share their neighbours'."""
    knots, counts = np.unique(sizes, return_counts=True)
    knots = knots[(counts >= FEWEST_OF_A_SIZE) | (knots == 0)]
    if len(knots) > MOST_SIZES or np.isin(sizes, knots).mean() < 0.9:
        knots = np.union1d(np.quantile(sizes, np.linspace(0, 1, 5)), knots[knots == 0])
    labels = [f"{name} of {size:.6g}" for size in knots] if len(knots) > 1 else [name]
    return list(zip(labels, _hats(sizes, knots), strict=True))


def _hats(values: Any, knots: Any) -> Floats:
    """For each knot, its share of each value under linear interpolation."""
    return np.array([np.interp(values, knots, each) for each in np.eye(len(knots))])


def _graded(name: str, steps: Integers, values: Floats, lags: range) -> Term:
    """Its heights are the values, centred and brought within ±1. NaN counts as the mean."""
    centred = np.nan_to_num(values - np.nanmean(values))
    unit = abs(centred).max() or 1.0
    return _plain(name, steps, centred / unit, lags)._replace(unit=unit)


def _joined(parts: Sequence[sparse.csr_array]) -> sparse.csr_array:
    joined = sparse.hstack(parts, "csr").sorted_indices()
    return sparse.csr_array(
        (joined.data, joined.indices.astype(np.int64), joined.indptr.astype(np.int64)), joined.shape
    )
