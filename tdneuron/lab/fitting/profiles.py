"""How well a recording determines each parameter.

A parameter's profile is how much worse the fit gets as it is moved and all else is fitted again. That is measured in
standard errors, against the noise that lies along the change in the fit. The 95% interval ends at about two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tdneuron.checks import Floats
from tdneuron.lab.fitting.observed import CHANCE
from tdneuron.lab.fitting.search import Search, Trial
from tdneuron.lab.rules import time_constants

# A profile that only just reaches the 95% limit often does so by chance, so each is traced half as far again.
CLEARLY = 1.5
MOST_POINTS, MOST_STEPS = 10, 8  # on each side, and in fitting each


class Estimate(NamedTuple):
    """A fitted value, and its 95% interval."""

    value: float
    low: float
    high: float
    determined: bool


class Profiler:
    """Measures fits, and traces profiles, against the `best`."""

    def __init__(self, search: Search, best: Trial) -> None:
        self.search, self.best, self.observed = search, best.solution, search.regression.observed
        self.critical = self.observed.critical
        self.better: Trial | None = None  # than the best, if the profiles come upon one

    def distance(self, found: Trial) -> float:
        """In standard errors."""
        noise = self.observed.noise_along(found.solution.residual - self.best.residual, self.best.residual)
        excess = (found.solution.cost - self.best.cost) / max(
            noise, self.search.regression.priors.least_noise
        )
        if excess < -0.5 and (not self.better or found.solution.cost < self.better.solution.cost):
            self.better = found
        return float(np.sqrt(max(excess, 0)))

    def profiles(self, centre: Trial, others: Sequence[Trial]) -> list[Floats]:
        """For each coordinate, rows of a position and its distance. `others` may lie in other valleys."""
        changes = self.search.changes(centre, range(len(centre.point)))
        curvature, _ = self.search.regression.slopes(centre.solution, list(changes.values()))
        noise = self.search.regression.priors.noise
        # As if the cube were a prior, so that a flat direction has a finite spread.
        curvature[np.diag_indices(len(changes))] += 10 * noise
        spread = noise * np.linalg.pinv(curvature, hermitian=True)
        distance = self.distance(centre)
        near = [(each.point, away) for each in others if (away := self.distance(each)) < self.critical]

        found = []
        for k in range(len(centre.point)):
            ridge, first = np.zeros(len(centre.point) + centre.solution.gain_terms.size), 0.03
            if k in changes:
                column = list(changes).index(k)
                ridge[[*changes, *range(len(centre.point), len(ridge))]] = (
                    spread[column] / spread[column, column]
                )
                first = np.sqrt(spread[column, column])
            ridge[k] = 1
            walked = [each for side in (-1, 1) for each in self._walk(centre, k, side * ridge, 1.7 * first)]
            rows = np.array([(centre.point[k], distance), *walked])
            ends = interval(rows, self.critical)
            beyond = [(point[k], away) for point, away in near if not ends[0] <= point[k] <= ends[1]]
            found.append(np.array(sorted([*map(tuple, rows), *beyond])))
        return found

    def _walk(self, centre: Trial, k: int, ridge: Floats, reach: float) -> list[tuple[float, float]]:
        """Outwards until the fit is clearly worse, and back if that overshoots."""
        origin, clear = centre.point[k], CLEARLY * self.critical
        room = 1 - origin if ridge[k] > 0 else origin
        inner, inner_reach, inner_distance, outer_reach = centre, 0.0, 0.0, np.inf
        walked: list[tuple[float, float]] = []
        while inner_reach < room and len(walked) < MOST_POINTS:
            reach = min(reach, room)
            position = (
                float(np.clip(origin + ridge[k] * reach, 0, 1)) if reach < room else float(ridge[k] > 0)
            )
            found = self._fitted(inner, k, position, (reach - inner_reach) * ridge)
            distance = self.distance(found) if found else np.inf
            walked.append((position, distance))
            if found and distance < clear:
                moved = np.r_[
                    found.point - inner.point, (found.solution.gain_terms - inner.solution.gain_terms).flat
                ]
                ridge = moved / abs(moved[k]) if moved[k] else ridge
                inner, inner_reach, inner_distance = found, reach, distance
                reach = min(
                    reach * np.clip(1.2 * clear / (distance + 1e-9), 1.3, 3), (reach + outer_reach) / 2
                )
            elif distance < 1.6 * clear or reach - inner_reach < 0.15 * reach:
                break
            else:
                share = np.clip((1.1 * clear - inner_distance) / (distance - inner_distance), 0.25, 0.6)
                reach, outer_reach = inner_reach + share * (reach - inner_reach), reach
        return walked

    def _fitted(self, near: Trial, k: int, position: float, move: Floats) -> Trial | None:
        """The best fit with one coordinate at this position, starting along the valley if that is stable."""
        n, terms = len(near.point), near.solution.gain_terms
        for share in (1, 0):
            point = (near.point + share * move[:n]).clip(0, 1)
            point[k] = position
            if start := self.search.at(point, terms + share * move[n:].reshape(terms.shape).clip(-1, 1)):
                return self.search.best_from(start, k, MOST_STEPS)
        return None


def widened(profile: Floats, centre: float, of_folds: Floats, critical: float) -> Floats:
    """No steeper than the jackknife over the folds' positions allows.

    Thresholds break a theory's fit into many small valleys, and a profile sees only the walls of one.
    """
    reach = (
        special.stdtrit(len(of_folds) - 1, 1 - CHANCE / 2) * np.sqrt((len(of_folds) - 1) * of_folds.var())
        + 1e-9
    )
    ends = np.clip(centre + 1.1 * CLEARLY * reach * np.array([-1, 1]), 0, 1)
    beyond = ends[(ends < profile[:, 0].min()) | (ends > profile[:, 0].max())]
    position, distance = np.array(sorted([*map(tuple, profile), *((each, np.inf) for each in beyond)])).T
    return np.column_stack([position, np.minimum(distance, critical * abs(position - centre) / reach)])


def interval(profile: Floats, critical: float) -> tuple[float, float]:
    """The outermost positions within the critical distance. Without a point beyond, it runs to the edge."""
    position, distance = profile[profile[:, 0].argsort()].T
    within = np.flatnonzero(distance < critical)

    def end(inner: int, outer: int, edge: float) -> float:
        if not 0 <= outer < len(position):
            return edge
        if np.isinf(distance[outer]):
            return float(position[outer])
        return float(np.interp(critical, distance[[inner, outer]], position[[inner, outer]]))

    return end(within[0], within[0] - 1, 0.0), end(within[-1], within[-1] + 1, 1.0)


def with_seconds(estimates: dict[str, Estimate], fixed: dict[str, float], step: float) -> dict[str, Estimate]:
    """A rule's estimates, and its γ and λ as time constants. The interval of `tau_z` joins the ends of both."""
    known = {name: Estimate(value, value, value, True) for name, value in fixed.items()} | estimates
    if "lam" not in known:
        return estimates
    sources = {"horizon": ["gamma"], "trace": ["lam"], "tau_z": ["gamma", "lam"]}
    return estimates | {
        name: Estimate._make([*seconds, all(known[each].determined for each in sources[name])])
        for name, seconds in time_constants(known["gamma"][:3], known["lam"][:3], step).items()
        if estimates.keys() & sources[name]
    }
