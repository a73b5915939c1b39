"""Hollerman and Schultz (1998): after an early reward, dopamine cells do not pause at the usual time.

The model is that of `ludvig2008`. Unchecked: the early reward comes at 0.5 s.
"""

from typing import Any

import tdneuron as td
from models import ludvig2008


def run(representation: str, model: Any = td.PhasicNeuron(), trials: int = 1000) -> Any:
    """δ against time, when a reward that has always come at 1 s comes at 0.5 s."""
    return ludvig2008.probe("A+@0.5?", representation, model, trials)
