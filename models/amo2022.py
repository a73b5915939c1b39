"""Amo and others (2022): without traces, the peak of δ moves back from the reward gradually."""

from typing import Any

import tdneuron as td
from models import pan2005


def run(model: Any = td.PhasicNeuron()) -> Any:
    """δ over (trial, time), in the task of `pan2005`."""
    return pan2005.run(model, alpha=0.05, lam=0)
