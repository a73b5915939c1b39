"""95% intervals by profile likelihood, for every end of every parameter of every subject at once.

An interval ends where the best fit with the parameter held there has a log likelihood 1.92 below the best of all.
"""

from typing import Any

import numpy as np

from tdneuron.checks import Floats, Integers
from tdneuron.choices.newton import Objective, Peaks, derivatives, maximise

CRITICAL = 1.959964  # standard errors
MOST_PROBES = 15  # for each end
MOST_HILLS, SAME_HILL = 3, 0.15  # to walk down for each subject, and how near two peaks are if they share one


def intervals(objective: Objective, peaks: Peaks) -> tuple[Floats, Peaks]:
    """From each subject's peaks: the ends, shaped (2, subject, parameter), and the best fit that it met on the way.

    An interval spans those around every peak that the choices do not rule out.
    """
    best, d = peaks.best, peaks.points.shape[2]
    is_likely = _distance(peaks.heights, best.heights[:, None]) < CRITICAL
    subject, peak = np.nonzero(_hilltops(peaks) & is_likely)
    hill, axis, edge = np.indices((len(subject), d, 2)).reshape(3, -1)
    owner, starts = subject[hill], Peaks._make(each[subject[hill], peak[hill]] for each in peaks)
    ends, met = _walk(lambda k, points: objective(owner[k], points), starts, best.heights[owner], axis, edge)

    low, high = (
        np.where(is_likely[:, :, None], sign * peaks.points, 1).min(axis=1) * sign for sign in (1, -1)
    )
    np.minimum.at(low, (owner, axis), ends)
    np.maximum.at(high, (owner, axis), ends)
    highest = np.lexsort([met.heights, owner])[np.cumsum(np.bincount(owner, minlength=len(low))) - 1]
    return np.array([low, high]), Peaks._make(each[highest] for each in met)


def _hilltops(peaks: Peaks) -> Any:
    """Whether each is among the highest few that have no higher one near."""
    rank = np.argsort(np.argsort(-peaks.heights, kind="stable"))
    is_near = (abs(peaks.points[:, :, None] - peaks.points[:, None]) < SAME_HILL).all(axis=3)
    is_top: Any = ~(is_near & (rank[:, None] < rank[:, :, None])).any(axis=2)
    return is_top & ((is_top[:, None] & (rank[:, None] < rank[:, :, None])).sum(axis=2) < MOST_HILLS)


def _walk(
    objective: Objective, starts: Peaks, best: Floats, axis: Integers, edge: Integers
) -> tuple[Floats, Peaks]:
    """Move each start's `axis` towards its `edge` until the fit is too poor, and then close in on the crossing."""
    every, side, met = np.arange(len(axis)), 2.0 * edge - 1, Peaks._make(each.copy() for each in starts)
    inner, inner_distance = starts.points.copy(), _distance(starts.heights, best)
    outer, outer_distance = edge.astype(float), np.full(len(axis), np.nan)
    ridge, reach = _ridges(objective, starts, axis)
    ends, going = inner[every, axis], np.flatnonzero(inner[every, axis] != edge)

    for _ in range(MOST_PROBES):
        if not len(going):
            break
        origin = inner[going, axis[going]]
        share = (CRITICAL - inner_distance[going]) / (outer_distance[going] - inner_distance[going])
        between = origin + share.clip(0.15, 0.85) * (outer[going] - origin)
        ends[going] = np.where(np.isnan(share), (origin + side[going] * reach[going]).clip(0, 1), between)
        tried = (inner[going] + ridge[going] * (ends[going] - origin)[:, None]).clip(0, 1)
        tried[np.arange(len(going)), axis[going]] = ends[going]
        found = maximise(lambda k, points, own=going: objective(own[k], points), tried, 1e-3, axis[going])  # type: ignore[misc]
        is_higher, far = found.heights > met.heights[going], _distance(found.heights, best[going])
        met.points[going[is_higher]], met.heights[going[is_higher]] = (each[is_higher] for each in found)

        # A profile may level off just short of the critical distance, so being near that is not enough.
        is_inside = far < CRITICAL
        is_found = (abs(far - CRITICAL) < 0.02) & (abs(far - inner_distance[going]) > 0.05)
        inside, outside = going[is_inside], going[~is_inside]
        ridge[inside] = (found.points[is_inside] - inner[inside]) / (ends[inside] - origin[is_inside])[
            :, None
        ]
        inner[inside], inner_distance[inside] = found.points[is_inside], far[is_inside]
        reach[inside] *= 1.5
        outer[outside], outer_distance[outside] = ends[outside], far[~is_inside]
        is_found &= ~np.isnan(outer_distance[going])
        is_found |= outer_distance[going] - inner_distance[going] < 0.02
        going = going[~is_found & (abs(outer - inner[every, axis])[going] > 1e-5)]
    ends[going] = outer[going]  # rather too wide than too narrow
    return ends, met


def _distance(heights: Floats, best: Floats) -> Floats:
    """In standard errors."""
    return np.sqrt(2 * np.fmax(best - heights, 0))


def _ridges(objective: Objective, peaks: Peaks, axis: Integers) -> tuple[Floats, Floats]:
    """How the other coordinates follow this one at first, and how far it can go, judged by the curvature."""
    every, axes = np.arange(len(axis)), np.broadcast_to(np.arange(peaks.points.shape[1]), peaks.points.shape)
    sizes, turns = np.linalg.eigh(derivatives(objective, every, *peaks, axes)[1])
    spread = np.einsum("nj,nj,nij->ni", turns[every, axis], 1 / np.maximum(sizes, 30), turns)
    return spread / spread[every, axis, None], CRITICAL * np.sqrt(spread[every, axis])
