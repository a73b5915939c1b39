"""Finding a theory's best parameters and the best gain together. The kernels are solved for at each point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tdneuron.checks import Floats
from tdneuron.lab.fitting.lagged import Lagged
from tdneuron.lab.fitting.regression import Priors, Regression, Solution
from tdneuron.lab.fitting.space import Signals

NUDGE = 1e-5  # for slopes, in the unit cube
STRIDES = 0.5 ** np.arange(2, 8)  # for a parameter on which the signal has no slope
FIRST_RADIUS, GAIN_WEIGHT = 0.2, 0.1  # of the region in which a step is trusted, and of the log gain in it
# What is left to gain when a search stops, in variances of the noise. A standard error is worth 1.
CLOSELY, ROUGHLY = 0.05, 0.7
MOST_STEPS = 25
# For a theory with thresholds: the spans over which slopes are taken in turn, and the steps along each.
SPANS, STEPS_IN_A_SPAN = (0.1, 0.03, 0.01), 8
HOPS, DRAWS, KEPT, SCATTER = 2, 20, 2, 2.0  # the last is in standard errors
TAIL_WORTH = 11  # variances of the noise, which its three values gain by chance once in a hundred


class Trial(NamedTuple):
    point: Floats
    solution: Solution


@dataclass(frozen=True)
class Search:
    """Without `signals`, only the gain is sought."""

    regression: Regression
    signals: Signals | None = None
    tolerance: float = CLOSELY
    has_tail: bool = False
    span: float = 0.0  # if above 0, slopes are taken over this much on either side

    @property
    def is_smooth(self) -> bool:
        return not self.signals or self.signals.space.theory.is_smooth

    def at(self, point: Floats, gain_terms: Floats) -> Trial | None:
        signal = self._signal(point)
        return (
            None if self.signals and not signal else Trial(point, self.regression.solve(gain_terms, signal))
        )

    def best_from(self, start: Trial, held: int | None = None, most_steps: int = MOST_STEPS) -> Trial:
        """The nearest minimum, with the coordinate `held` left where it is."""
        free = [k for k in range(len(start.point)) if k != held]
        found, flat = self.descend(start, free, most_steps)
        strode = self._stride(found, flat)
        return found if strode is found else self.descend(strode, free, most_steps)[0]

    def best_of(self, starts: Sequence[Trial]) -> Trial:
        """Thresholds break a fit into many small valleys. Slopes over wide spans see past their walls."""
        if self.is_smooth:
            return min(map(self.best_from, starts), key=cost_of)
        found = self.best_from(min(map(self._coarsely, starts), key=cost_of))
        rng = np.random.default_rng(0)
        for _ in range(HOPS):
            found = self._hop(found, rng)
        return self.best_from(found)

    def changes(self, found: Trial, free: Sequence[int]) -> dict[int, Lagged]:
        """The signal's slope along each coordinate on which it has one."""
        slopes, point = {}, found.point
        for k in free:
            axis = np.arange(len(point)) == k
            if self.span:
                low, high = ((point + each * axis).clip(0, 1) for each in (-self.span, self.span))
                here, there, run = self._signal(low), self._signal(high), high[k] - low[k]
            else:
                run = NUDGE if point[k] < 0.5 else -NUDGE
                here, there = found.solution.signal, self._signal(point + run * axis)
            if here and there and abs(change := (there.padded - here.padded) / run).max() > 1e-7:
                slopes[k] = here._replace(padded=change)
        return slopes

    def needs_tail(self, found: Trial) -> bool:
        """Whether the response clearly outlasts the kernel. A tail that is not needed would fit slow noise."""
        longer = replace(self, has_tail=True).at(found.point, found.solution.gain_terms) or found
        residual = longer.solution.residual
        noise = self.regression.observed.noise_along(found.solution.residual - residual, residual)
        return cost_of(found) - cost_of(longer) > TAIL_WORTH * noise

    def descend(
        self, found: Trial, free: Sequence[int], most_steps: int = MOST_STEPS
    ) -> tuple[Trial, list[int]]:
        """Levenberg and Marquardt's method, within the cube. Also gives the coordinates with no slope."""
        radius, sloped, priors = FIRST_RADIUS, list(free), self.regression.priors
        for _ in range(most_steps):
            white = max(found.solution.variance, priors.least_noise)
            enough = self.tolerance * white * min(priors.colour, 10)
            changes = self.changes(found, free)
            sloped, (point, solution) = list(changes), found
            curvature, slope = self.regression.slopes(solution, list(changes.values()))
            while True:
                step = _step(curvature, slope, point[sloped], radius)
                if (promised := 2 * slope @ step - step @ curvature @ step) <= enough * min(
                    radius / FIRST_RADIUS, 1
                ):
                    return found, [k for k in free if k not in sloped]
                trial = self._moved(found, sloped, step)
                gained = solution.cost - trial.solution.cost if trial else -np.inf
                if gained < promised / 4:
                    radius = _length(step, len(sloped)) / 3
                elif gained > promised * 3 / 4:
                    radius = max(radius, 2 * _length(step, len(sloped)))
                if trial and gained > 0:
                    found = trial
                    break
                if radius < max(NUDGE, self.span / 4):
                    return found, [k for k in free if k not in sloped]
            if gained < enough and gained > promised / 4:
                break
        return found, [k for k in free if k not in sloped]

    def _signal(self, point: Floats) -> Lagged | None:
        signal = self.signals(point) if self.signals else None
        return signal and signal._replace(has_tail=self.has_tail)

    def _moved(self, found: Trial, sloped: list[int], step: Floats) -> Trial | None:
        """The `step` is in these coordinates, and then in the gain's terms."""
        point, terms = found.point.copy(), found.solution.gain_terms
        point[sloped] += step[: len(sloped)]
        return self.at(point.clip(0, 1), terms + step[len(sloped) :].reshape(terms.shape))

    def _coarsely(self, found: Trial) -> Trial:
        """Downhill over ever finer spans (implicit filtering)."""
        for span in SPANS:
            found, _ = replace(self, span=span).descend(found, range(len(found.point)), STEPS_IN_A_SPAN)
        return found

    def _hop(self, found: Trial, rng: np.random.Generator) -> Trial:
        """Try the valleys nearby, by scattering points over the region in which the coarse fit is about as good."""
        free = range(len(found.point))
        changes = replace(self, span=SPANS[0]).changes(found, free)
        curvature, _ = self.regression.slopes(found.solution, list(changes.values()))
        allowance = SCATTER**2 * found.solution.variance
        # So that a flat direction scatters by only one span.
        curvature[np.diag_indices(len(changes))] += allowance / SPANS[0] ** 2
        spread = allowance * np.linalg.pinv(curvature, hermitian=True)
        steps = rng.multivariate_normal(np.zeros(len(spread)), spread, DRAWS, check_valid="ignore")
        drawn = filter(None, (self._moved(found, list(changes), step) for step in steps))
        landed = [
            self.descend(each, free, STEPS_IN_A_SPAN // 2)[0] for each in nsmallest(KEPT, drawn, cost_of)
        ]
        return min([found, *landed], key=cost_of)

    def _stride(self, found: Trial, flat: Sequence[int]) -> Trial:
        """A compass search, for thresholds and whole numbers."""
        for stride in STRIDES if flat else ():
            for k, sign in ((k, sign) for k in flat for sign in (1, -1)):
                point = (found.point + sign * stride * (np.arange(len(found.point)) == k)).clip(0, 1)
                there, here = self._signal(point), found.solution.signal
                if there and here and not np.array_equal(there.padded, here.padded):
                    trial = Trial(point, self.regression.solve(found.solution.gain_terms, there))
                    found = min(found, trial, key=cost_of)
        return found


def cost_of(found: Trial) -> float:
    return found.solution.cost


def _length(step: Floats, n: int) -> float:
    return float(max(np.linalg.norm(step[:n]), GAIN_WEIGHT * abs(step[n:]).max()))


def _step(curvature: Floats, slope: Floats, point: Floats, radius: float) -> Floats:
    """The least damped step that stays within the radius. A coordinate that would leave the cube stops at its face."""
    n = len(point)
    weights = np.r_[np.ones(n), np.full(len(slope) - n, GAIN_WEIGHT**2)]
    damping = 1e-10 * curvature.diagonal().max()
    most = np.linalg.norm(slope / np.sqrt(weights)) / radius  # with which no step could be too long
    while True:
        damped, step, free = (
            curvature + np.diag(damping * weights),
            np.zeros(len(slope)),
            np.ones(len(slope), bool),
        )
        while True:
            rest = slope[free] - damped[free][:, ~free] @ step[~free]
            step[free] = np.linalg.solve(damped[free][:, free], rest)
            inside = step[:n].clip(-point, 1 - point)
            if _length(step, n) > 3 * radius + 1 or (inside == step[:n]).all():
                break
            # Only the first to reach a face stops, since the others may then turn back.
            k = np.argmin(np.divide(inside, step[:n], out=np.full(n, 2.0), where=inside != step[:n]))
            step[k], free[k] = inside[k], False
        if _length(step, n) <= radius and 2 * slope @ step >= step @ curvature @ step:
            return step
        damping = max(4 * damping, most * 1e-4, 1e-300)


def scan(
    signals: Signals,
    folds: Sequence[tuple[Regression, Floats]],
    trainings: Sequence[tuple[list[int], Priors]],
) -> Floats:
    """For each training set and each of the theory's starts, how much of its target that signal would explain.

    Each of the `folds` comes with a column of targets for each training set. With a steady gain, their sums simply add.
    """
    steady = [each.sums(np.ones(len(target)), target) for each, target in folds]
    factors, left = [], []
    for column, (chosen, priors) in enumerate(trainings):
        factors.append(
            linalg.cholesky(priors.with_ridge(np.sum([steady[k].own for k in chosen], axis=0)), lower=True)
        )
        of_target = np.sum([steady[k].of_targets[:, column] for k in chosen], axis=0)
        left.append(linalg.solve_triangular(factors[-1], of_target, lower=True))

    starts = signals.space.starts()
    explained = np.full((len(trainings), len(starts)), -np.inf)
    for start, point in enumerate(starts):
        if not (signal := signals(point)):
            continue
        sums = [each.signal_sums(known, signal) for (each, _), known in zip(folds, steady, strict=True)]
        for column, (chosen, priors) in enumerate(trainings):
            across, own, of_targets = (np.sum([sums[k][part] for k in chosen], axis=0) for part in range(3))
            shared = linalg.solve_triangular(factors[column], across, lower=True, check_finite=False)
            new = of_targets[:, column] - shared.T @ left[column]
            explained[column, start] = new @ np.linalg.solve(priors.with_ridge(own) - shared.T @ shared, new)
    return explained
