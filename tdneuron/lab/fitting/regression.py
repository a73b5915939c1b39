"""The linear part of every rung, solved exactly for a given gain and a given signal:

recording = trend in each block + control + gain × (Σ kernel ∗ event + kernel ∗ signal)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from tdneuron.checks import Floats, Integers
from tdneuron.lab.fitting import products
from tdneuron.lab.fitting.lagged import Lagged
from tdneuron.lab.fitting.observed import TREND_TERMS, Observed
from tdneuron.lab.fitting.predictors import Predictors

# Each day's log gain is a Legendre series. These priors keep it slow, unless the recording is clean enough to say more.
GAIN_SPREADS = np.array([2.0, 0.5, 0.15, 0.05, 0.02])


class Priors(NamedTuple):
    kernel: float = 0.01  # the noise's variance, over that expected of a kernel's values
    noise: float = 1.0  # its variance along the response, by which the gain is judged
    colour: float = 1.0  # how many times its variance in one step that is
    least_noise: float = 0.0  # below which rounding would count as evidence

    @property
    def gain(self) -> Floats:
        return self.noise / GAIN_SPREADS**2

    def with_ridge(self, own: Floats) -> Floats:
        # The second part outweighs rounding, where two events always go together and there is no noise.
        return own + np.diag(self.kernel + 1e-10 * own.diagonal())


class Sums(NamedTuple):
    """Under a `gain`, the detrended predictors' products with one another, and with detrended `targets`."""

    gain: Floats
    targets: Floats
    own: Floats
    of_targets: Floats
    of_trends: Floats  # which detrending took away


@dataclass(frozen=True, eq=False)
class Solution:
    gain_terms: Floats  # (day, term)
    signal: Lagged | None
    coefficients: Floats  # of the predictors, and then of the signal's lags
    response: Floats  # all that the gain scales
    residual: Floats
    cost: float  # the squared residual, and the priors' penalties
    factor: Any  # Cholesky's, of the normal equations

    @property
    def variance(self) -> float:
        return float(np.mean(self.residual**2))

    @property
    def kernel(self) -> Floats:
        return self.coefficients[-self.signal.width :] if self.signal else np.empty(0)


@dataclass(frozen=True, eq=False)
class Regression:
    observed: Observed
    predictors: Predictors
    places: Integers  # of each row in a `Lagged` signal
    priors: Priors = Priors()  # noqa: RUF009 (it is a tuple)

    def rows(self, chosen: Any) -> "Regression":
        return Regression(
            self.observed.rows(chosen), self.predictors.rows(chosen), self.places[chosen], self.priors
        )

    def moved(self, sources: Integers) -> "Regression":
        """With each row of the recording answering to the predictors of its source."""
        if np.array_equal(sources, np.arange(len(sources))):
            return self
        return replace(self, predictors=self.predictors.moved(sources), places=self.places[sources])

    def with_priors_from(self, solution: Solution) -> "Regression":
        """No kernel should far exceed the recording's own peaks. Cleaner recordings make both priors weaker."""
        peak = float(np.quantile(abs(self.target), 0.999)) or 1.0
        white = max(solution.variance, least := 1e-10 * peak**2)
        noise = max(
            self.observed.noise_along(self.observed.detrended(solution.response), solution.residual), white
        )
        return replace(self, priors=Priors(white / (2 * peak) ** 2, noise, noise / white, least))

    @property
    def steady_gain(self) -> Floats:
        return np.zeros((len(self.observed.days), len(GAIN_SPREADS)))

    @cached_property
    def target(self) -> Floats:
        return self.observed.detrended(self.observed.signal)

    @cached_property
    def _gain_shapes(self) -> Floats:
        return np.ascontiguousarray(
            np.polynomial.legendre.legvander(self.observed.through, len(GAIN_SPREADS) - 1)
        )

    @cached_property
    def _groups(self) -> tuple[Integers, Integers]:
        """Every row as one group, and each block as one."""
        return np.zeros(len(self.observed), np.int64), np.unique(self.observed.block, return_inverse=True)[1]

    def gain(self, terms: Floats) -> Floats:
        logs = [self._gain_shapes[rows] @ terms[self.observed.day[rows.start]] for rows in self.observed.days]
        return np.exp(np.concatenate(logs))

    def sums(self, gain: Floats, targets: Floats) -> Sums:
        columns = np.column_stack([self.observed.trend, targets])
        by_block = products.with_columns(self.predictors, gain, columns, self._groups[1])
        of_trends = by_block[..., :TREND_TERMS].transpose(0, 2, 1).reshape(-1, by_block.shape[1])
        own = products.with_themselves(self.predictors, gain) - of_trends.T @ of_trends
        return Sums(gain, targets, own, by_block[..., TREND_TERMS:].sum(axis=0), of_trends)

    def signal_sums(self, sums: Sums, signal: Lagged) -> tuple[Floats, Floats, Floats]:
        """The products of the signal's detrended lags with the predictors, with one another, and with the targets."""
        lagged = signal.rows(self.places)
        lagged *= sums.gain[:, None]
        across = products.with_columns(self.predictors, sums.gain, lagged, self._groups[0])[0]
        of_trends = self.observed.trends.T @ lagged
        return (
            across - sums.of_trends.T @ of_trends,
            lagged.T @ lagged - of_trends.T @ of_trends,
            lagged.T @ sums.targets,
        )

    def solve(self, gain_terms: Floats, signal: Lagged | None = None) -> Solution:
        sums = self.sums(self.gain(gain_terms), self.target[:, None])
        own, of_target = sums.own, sums.of_targets
        if signal:
            across, of_lags, of_lags_target = self.signal_sums(sums, signal)
            own, of_target = (
                np.block([[own, across], [across.T, of_lags]]),
                np.vstack([of_target, of_lags_target]),
            )
        factor = linalg.cho_factor(self.priors.with_ridge(own).T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, of_target[:, 0], check_finite=False)
        response, control = self.parts(gain_terms, signal, coefficients)
        residual = self.target - self.observed.detrended(response + control)
        penalty = self.priors.kernel * coefficients @ coefficients + np.sum(self.priors.gain * gain_terms**2)
        cost = float(residual @ residual + penalty)
        return Solution(gain_terms, signal, coefficients, response, residual, cost, factor)

    def parts(self, gain_terms: Floats, signal: Lagged | None, coefficients: Floats) -> tuple[Floats, Floats]:
        """The response, and the control's part. The coefficients may come from other rows."""
        matrix, n_gained = self.predictors.matrix, self.predictors.n_gained
        own, kernel = np.split(coefficients, [matrix.shape[1]])
        is_gained = np.arange(len(own)) < n_gained
        response = matrix @ (own * is_gained)
        if signal:
            response += signal.blurred(kernel, self.places)
        control = 0 * response if is_gained.all() else matrix @ (own * ~is_gained)
        return self.gain(gain_terms) * response, control

    def slopes(self, solution: Solution, changes: list[Lagged]) -> tuple[Floats, Floats]:
        """Gauss and Newton's curvature and downhill slope, for each change in the signal and then the gain's terms.

        The kernels are taken to follow each move (variable projection, in Kaufman's form).
        """
        observed, gain, n = self.observed, self.gain(solution.gain_terms), len(changes)
        moves = np.empty((len(observed), n + len(GAIN_SPREADS)))
        for k, change in enumerate(changes):
            moves[:, k] = gain * change.blurred(solution.kernel, self.places)
        moves[:, n:] = self._gain_shapes * solution.response[:, None]
        moves = observed.detrended(moves)

        size = n + solution.gain_terms.size
        curvature, slope = np.zeros((size, size)), np.zeros(size)
        across = np.zeros((len(solution.coefficients), size))
        by_day = products.with_columns(self.predictors, gain, moves, observed.day)
        for day, rows in enumerate(observed.days):
            own = np.r_[:n, n + day * len(GAIN_SPREADS) + np.arange(len(GAIN_SPREADS))]
            curvature[np.ix_(own, own)] += moves[rows].T @ moves[rows]
            slope[own] += moves[rows].T @ solution.residual[rows]
            across[: by_day.shape[1], own] += by_day[day]
            if solution.signal:
                lagged = solution.signal.rows(self.places[rows])
                across[by_day.shape[1] :, own] += lagged.T @ (moves[rows] * gain[rows, None])
        curvature -= across.T @ linalg.cho_solve(solution.factor, across, check_finite=False)
        curvature[n:, n:] += np.diag(np.tile(self.priors.gain, len(observed.days)))
        slope[n:] -= (self.priors.gain * solution.gain_terms).ravel()
        return curvature, slope
