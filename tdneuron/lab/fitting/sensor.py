"""Small ways in which a sensor's picture of fixed responses varies, which the no-learning rung allows for."""

import numpy as np
from scipy import sparse

from tdneuron.checks import Floats
from tdneuron.lab.fitting.observed import Observed, are_neighbours, side_by_side

SLOWER = (0.3, 1.0)  # seconds of further blur


def columns(response: Floats, observed: Observed, step: float) -> sparse.csr_array:
    """What these would add to the response, on each day: a delay of under a step, slower kinetics, and saturation."""
    joined = are_neighbours(observed.steps)
    (slope, bend), is_unbroken = np.zeros((2, len(response))), joined[1:] & joined[:-1]
    slope[1:-1] = (response[2:] - response[:-2]) * is_unbroken
    bend[1:-1] = np.diff(response, 2) * is_unbroken

    def blurred(seconds: float) -> Floats:
        rows = seconds / step / np.median(np.diff(observed.steps))
        weights = np.exp(-np.arange(int(4 * rows) + 2) / rows)
        return np.convolve(response, weights / weights.sum())[: len(response)] - response

    size = abs(response).max() or 1
    terms = [slope, slope * observed.through, bend, *map(blurred, SLOWER), response**2 / size]
    return side_by_side(np.column_stack(terms) / size, observed.day)
