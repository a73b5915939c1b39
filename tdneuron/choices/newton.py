"""Newton's method for thousands of small problems at once, each within the unit cube.

SciPy's optimisers take one problem at a time, and spend longer on a step than a likelihood takes.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from tdneuron.checks import Floats, Integers

# From problems' numbers and a point for each, to their heights.
Objective = Callable[[Integers, Floats], Floats]

NUDGE = 2e-5
FIRST_RADIUS = 0.15  # of the region in which a step is trusted
SAME_SLOPE = 0.05  # climbers this near each other are taken to be on one hill
MOST_STEPS = 60


class Peaks(NamedTuple):
    points: Floats
    heights: Floats

    def by_problem(self, count: int) -> "Peaks":
        """Shaped (problem, peak, …), where all of one problem's lie together."""
        return Peaks(self.points.reshape(count, -1, self.points.shape[1]), self.heights.reshape(count, -1))

    @property
    def best(self) -> "Peaks":
        """The highest of each problem's."""
        return Peaks._make(each[np.arange(len(each)), self.heights.argmax(axis=1)] for each in self)


def maximise(
    objective: Objective, starts: Floats, tolerance: float, held: Integers | None = None, n_rivals: int = 1
) -> Peaks:
    """Climb from each start until a step gains less than `tolerance`. Each keeps its `held` coordinate as it is.

    Every `n_rivals` starts in turn climb the same function, and one that comes up behind another stops.
    """
    (n, d), points = starts.shape, starts.copy()
    heights = objective(np.arange(n), points)
    axes = np.broadcast_to(np.arange(d), (n, d))
    axes = axes if held is None else axes[axes != held[:, None]].reshape(n, d - 1)
    slope, curvature = np.zeros(axes.shape), np.zeros((*axes.shape, axes.shape[1]))
    radius, has_moved = np.full(n, FIRST_RADIUS), np.ones(n, bool)
    going = np.flatnonzero(np.isfinite(heights) & (axes.size > 0))
    for _ in range(MOST_STEPS):
        if len(new := going[has_moved[going]]):
            slope[new], curvature[new] = derivatives(objective, new, points[new], heights[new], axes[new])
        here = np.take_along_axis(points[going], axes[going], axis=1)
        step, promised = _step(slope[going], curvature[going], here, radius[going])
        goes_on = (promised > tolerance / 10) & (radius[going] > NUDGE)
        going, here, step, promised = going[goes_on], here[goes_on], step[goes_on], promised[goes_on]
        if not len(going):
            break
        tried = points[going]
        np.put_along_axis(tried, axes[going], (here + step).clip(0, 1), axis=1)
        gained = objective(going, tried) - heights[going]
        has_moved[going] = is_better = gained > 0
        points[going[is_better]] = tried[is_better]
        heights[going[is_better]] += gained[is_better]
        length = np.linalg.norm(step, axis=1)
        # After a full step that went as foreseen, next to nothing is left.
        is_as_foreseen = (length < 0.5 * radius[going]) & (abs(gained - promised) < 0.07 * promised)
        grown = np.where(gained > 0.6 * promised, np.maximum(radius[going], 2.5 * length), radius[going])
        radius[going] = np.where(gained > 0.2 * promised, grown, length / 4)
        going = going[~is_better | (gained > np.where(is_as_foreseen, 200, 1) * tolerance)]
        going = going[~_is_following(Peaks(points, heights), going, n_rivals)]
    return Peaks(points, heights)


def _is_following(now: Peaks, going: Integers, n_rivals: int) -> Any:
    rivals = (going - going % n_rivals)[:, None] + np.arange(n_rivals)
    is_near = (abs(now.points[rivals] - now.points[going, None]) < SAME_SLOPE).all(axis=2)
    return (is_near & (now.heights[rivals] > now.heights[going, None])).any(axis=1)


def derivatives(
    objective: Objective, problems: Integers, points: Floats, heights: Floats, axes: Any
) -> tuple[Floats, Floats]:
    """The slope along these axes, and minus the second derivatives. Nudges go inwards, so they stay in the cube."""
    (n, d), k = points.shape, axes.shape[1]
    first, second = np.array([*combinations(range(k), 2), *((i, i) for i in range(k))]).T
    nudge = np.where(np.take_along_axis(points, axes, axis=1) < 0.5, NUDGE, -NUDGE)
    moves = nudge[:, :, None] * (axes[:, :, None] == np.arange(d))
    moves = np.concatenate([moves, moves[:, first] + moves[:, second]], axis=1)
    rises = objective(problems.repeat(moves.shape[1]), (points[:, None] + moves).reshape(-1, d))
    rises = rises.reshape(n, -1) - heights[:, None]
    rises[~np.isfinite(rises).all(axis=1)] = 0  # on the brink of divergence, the climb ends
    curvature = np.empty((n, k, k))
    curvature[:, first, second] = curvature[:, second, first] = (
        rises[:, first] + rises[:, second] - rises[:, k:]
    ) / (nudge[:, first] * nudge[:, second])
    return rises[:, :k] / nudge + nudge / 2 * curvature.diagonal(axis1=1, axis2=2), curvature


def _step(slope: Floats, curvature: Floats, here: Floats, radius: Floats) -> tuple[Floats, Floats]:
    """A step of about the radius at most, and the gain that it promises.

    A coordinate that would leave the cube stops at its face, and the others are solved for again.
    """
    stopped, step = np.where(slope > 0, here >= 1, here <= 0), np.zeros_like(here)
    for _ in range(here.shape[1]):
        step *= stopped
        rest = (slope - np.einsum("nij,nj->ni", curvature, step)) * ~stopped
        sizes, turns = np.linalg.eigh(curvature * ~(stopped[:, :, None] | stopped[:, None]))
        along = np.einsum("nij,ni->nj", turns, rest)
        # A direction that curves upwards, or hardly at all, is followed uphill as far as the radius.
        along /= np.maximum(np.maximum(sizes, abs(along) / radius[:, None]), 1e-9)
        step += np.einsum("nij,nj->ni", turns, along) * ~stopped
        inside = step.clip(-here, 1 - here)
        if not (leaves := inside != step).any():
            break
        share = np.divide(inside, step, out=np.full_like(step, 2), where=leaves)
        stopped |= leaves & (share == share.min(axis=1, keepdims=True))
        step = inside
    return step, np.einsum("ni,ni->n", step, slope - np.einsum("nij,nj->ni", curvature, step) / 2)
