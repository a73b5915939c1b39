"""Telling samples from events, by the gaps between their times."""

import numpy as np

from tdneuron.checks import Floats

SLOWEST_LINE = 0.5  # seconds between a digital line's samples; rows further apart may be trials


def could_be_a_line(gaps: Floats) -> bool:
    """Whether the rows come quickly and seldom pause. This allows for a computer's clock, which jitters."""
    return len(gaps) > 0 and bool(np.quantile(gaps, 0.9) <= min(SLOWEST_LINE, 3 * np.median(gaps)))


def even_share(gaps: Floats) -> float:
    """The share within a quarter of the median. This stricter test also tells samples from trials and licks."""
    return float(np.mean(np.abs(gaps - np.median(gaps)) < np.median(gaps) / 4))
