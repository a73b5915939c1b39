"""Partial pooling: subjects' parameters are drawn from a group distribution, which is learned with them.

A parameter's position in its range is Φ(z), where z is normal across subjects. The group's mean of z has a standard
normal prior, and its standard deviation a half-normal one. Each subject's z is integrated out by importance sampling:
the likelihood is worked out once at fixed draws, which are then weighed under any group distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from tdneuron.checks import Floats, Integers
from tdneuron.choices.likelihood import Likelihood
from tdneuron.choices.newton import derivatives, maximise
from tdneuron.choices.profiles import CRITICAL
from tdneuron.choices.separate import Climbs, Estimates
from tdneuron.errors import InputError
from tdneuron.ranges import evenly_spread

LARGEST_Z = 5.0
DRAWS_FOR_EACH = 64  # parameter, in each round; the last has four times as many
MOST_ROUNDS = 12
# Draws come from these in equal shares: normals around a subject's mode, this many times as wide as its curvature
# says, and the group's distribution. The wide ones catch what is skewed, or has another mode.
WIDENINGS = (1.0, 1.3, 2.0)
GROUP_WIDENING = 1.5
GROUP_DRAWS = 64


@dataclass(frozen=True)
class Draws:
    z: Floats  # (subject, draw, parameter)
    log_weights: Floats  # (subject, draw): the likelihood, over the density that they were drawn from
    by_fold: Floats  # (subject, draw, fold): the log likelihood

    def without(self, fold: int) -> "Draws":
        scores = self.by_fold[:, :, fold]
        return Draws(self.z, self.log_weights - np.where(np.isfinite(scores), scores, 0), self.by_fold)

    def weighed(self, group: Floats) -> tuple[Floats, Floats, Floats]:
        """For means and then log standard deviations: the draws' shares, each subject's evidence, and their scores."""
        mean, log_sd = np.split(group, 2)
        scores = (self.z - mean) / np.exp(log_sd)
        logs = self.log_weights - np.einsum("sdp,sdp->sd", scores, scores) / 2 - log_sd.sum()
        highest = logs.max(axis=1, keepdims=True)
        shares = np.exp(logs - highest)
        total = shares.sum(axis=1, keepdims=True)
        return shares / total, (highest + np.log(total))[:, 0], scores

    def cost(self, group: Floats) -> tuple[float, Floats]:
        """Minus the log posterior of the group's distribution, and its gradient."""
        (mean, log_sd), (shares, evidence, scores) = np.split(group, 2), self.weighed(group)
        scores, sd = scores.reshape(shares.size, -1), np.exp(log_sd)
        first, second = shares.ravel() @ scores, shares.ravel() @ scores**2
        return -evidence.sum() - _log_prior(group), np.r_[mean - first / sd, sd**2 - 1 + len(shares) - second]

    def best_group(self, start: Floats) -> Floats:
        """The draws say little about distributions far from their own, so the search stays near that."""
        reach = np.r_[2 * np.exp(np.split(start, 2)[1]), np.ones(len(start) // 2)]
        bounds = optimize.Bounds(start - reach, start + reach)
        return optimize.minimize(self.cost, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x

    def shares(self, group: Floats, covariance: Floats) -> Floats:
        """The draws' shares, averaged over the posterior of the group's distribution, which is uncertain too."""
        total, level = np.zeros(self.log_weights.shape), self.cost(group)[0]
        for normal in _normals(GROUP_DRAWS, len(group)):
            other = group + np.linalg.cholesky(covariance) @ normal
            shares, evidence, _ = self.weighed(other)
            # Weighed by the posterior over its normal approximation, but so that no one draw can take over.
            log_weight = evidence.sum() + _log_prior(other) + level + normal @ normal / 2
            total += shares * np.exp(min(log_weight, np.log(GROUP_DRAWS) / 2))
        return total / total.sum(axis=1, keepdims=True)

    def covariance(self, group: Floats) -> Floats:
        gradient = self.cost(group)[1]
        curvature = (
            np.array([self.cost(group + 1e-5 * each)[1] - gradient for each in np.eye(len(group))]) / 1e-5
        )
        return _inverse(curvature, 1.0)


def pooled(likelihood: Likelihood, starts: Floats, intervals: bool) -> Estimates:
    count, d = len(likelihood.subjects), len(likelihood.parameters)
    if count < 2:
        raise InputError('Pooling needs at least two subjects with choices. Use pooling="none".')
    alone = special.ndtri(Climbs(likelihood, count, starts).peaks.best.points).clip(-2.5, 2.5)
    group, modes = np.r_[np.median(alone, axis=0), np.log(alone.std(axis=0).clip(0.1, 1))], alone
    for _ in range(MOST_ROUNDS):
        modes, spreads = _modes(likelihood, group, [modes, alone, np.tile(group[:d], (count, 1))])
        draws = _draw(likelihood, group, modes, spreads, DRAWS_FOR_EACH * d)
        last, group = group, draws.best_group(group)
        if (abs(group - last) < 0.3 * np.sqrt(draws.covariance(group).diagonal())).all():
            break
    draws = _draw(likelihood, group, *_modes(likelihood, group, [modes]), 4 * DRAWS_FOR_EACH * d)
    group = draws.best_group(group)
    covariance = draws.covariance(group)

    shares = draws.shares(group, covariance)
    positions = special.ndtr(draws.z)
    low, high = (_quantile(positions, shares, each) if intervals else None for each in (0.025, 0.975))
    held_out = None
    if (n_folds := likelihood.subjects.n_folds) > 1:
        held_out = np.sum([_predictive(draws, fold, group) for fold in range(n_folds)], axis=0)

    mean, sd = group[:d], np.exp(group[d:])
    # As with Student's t, since the spread was estimated from these same subjects.
    reach = special.stdtrit(count - 1, special.ndtr(CRITICAL)) * np.sqrt(covariance.diagonal()[:d])
    of_group = {"": mean, "_q1": mean + special.ndtri(0.25) * sd, "_q3": mean + special.ndtri(0.75) * sd}
    of_group |= {"_low": mean - reach, "_high": mean + reach} if intervals else {}
    points = np.einsum("sd,sdp->sp", shares, positions)
    return Estimates(points, low, high, held_out, {key: special.ndtr(z) for key, z in of_group.items()})


def _modes(likelihood: Likelihood, group: Floats, starts: list[Floats]) -> tuple[Floats, Floats]:
    """Each subject's likeliest z under this group, and the covariance that the curvature there gives."""
    (mean, log_sd), (count, d) = np.split(group, 2), starts[0].shape

    def posterior(subjects: Integers, points: Floats) -> Floats:
        z = LARGEST_Z * (2 * points - 1)
        return (
            likelihood(subjects, special.ndtr(z)).sum(axis=1)
            - (((z - mean) / np.exp(log_sd)) ** 2).sum(axis=1) / 2
        )

    first = (np.stack(starts, axis=1).reshape(-1, d) / LARGEST_Z + 1).clip(0, 2) / 2
    found = maximise(lambda k, points: posterior(k // len(starts), points), first, 0.02, n_rivals=len(starts))
    found = found.by_problem(count).best
    _, curvature = derivatives(posterior, np.arange(count), *found, np.tile(np.arange(d), (count, 1)))
    # In units of the group's spread, which no subject's should much exceed.
    units = np.outer(*[np.exp(log_sd)] * 2)
    return LARGEST_Z * (2 * found.points - 1), units * _inverse(units * curvature / (2 * LARGEST_Z) ** 2, 0.5)


def _draw(likelihood: Likelihood, group: Floats, modes: Floats, spreads: Floats, n_draws: int) -> Draws:
    (mean, log_sd), (count, d) = np.split(group, 2), modes.shape
    roots = np.linalg.cholesky(spreads)
    of_group = np.tile(mean, (count, 1)), np.tile(np.diag(GROUP_WIDENING * np.exp(log_sd)), (count, 1, 1))
    sources = [*((modes, widening * roots) for widening in WIDENINGS), of_group]
    # Each subject has other draws, so that their errors cancel in the group.
    normals = _normals(count * n_draws, d).reshape(len(sources), count, -1, d)
    z = np.concatenate(
        [centre[:, None] + each @ root.mT for (centre, root), each in zip(sources, normals, strict=True)],
        axis=1,
    )
    densities = [
        -np.sum(((z - centre[:, None]) @ np.linalg.inv(root).mT) ** 2, axis=2) / 2
        - np.linalg.slogdet(root)[1][:, None]
        for centre, root in sources
    ]
    by_fold = likelihood(np.arange(count).repeat(n_draws), special.ndtr(z).reshape(-1, d)).reshape(
        count, n_draws, -1
    )
    return Draws(z, by_fold.sum(axis=2) - np.logaddexp.reduce(densities), by_fold)


def _predictive(draws: Draws, fold: int, start: Floats) -> Floats:
    """Each subject's log likelihood in this fold, averaged over what the other folds of all subjects allow."""
    others = draws.without(fold)
    group = others.best_group(start)
    return draws.weighed(group)[1] - others.weighed(group)[1]


def _log_prior(group: Floats) -> float:
    mean, log_sd = np.split(group, 2)
    return np.sum(log_sd - np.exp(2 * log_sd) / 2 - mean**2 / 2)


def _normals(count: int, d: int) -> Floats:
    return special.ndtri(evenly_spread(count, d).clip(1e-9, 1 - 1e-9))


def _inverse(curvature: Floats, least: float) -> Floats:
    sizes, turns = np.linalg.eigh((curvature + curvature.mT) / 2)
    return turns / np.maximum(sizes, least)[..., None, :] @ turns.mT


def _quantile(positions: Floats, shares: Floats, share: float) -> Floats:
    weights = np.broadcast_to(shares[:, :, None], positions.shape)
    return np.quantile(positions, share, axis=1, weights=weights, method="inverted_cdf")
