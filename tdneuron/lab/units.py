"""Seconds and steps."""

import math
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Integers
from tdneuron.errors import InputError

LONGEST = 48 * 3600  # in one log or recording; a few minutes in milliseconds exceed it


def per_step(seconds: Any, step: float) -> Any:
    """The γ or λ for a time constant: exp(-step/seconds). A sequence gives an array, which a rule sweeps."""
    times = np.asarray(seconds, float)
    if not (times >= 0).all():
        raise InputError(f"A time constant must be at least 0 seconds, but it is {seconds!r}.")
    with np.errstate(divide="ignore"):
        return np.exp(-positive("step", step) / times)[()]


def time_constant(factor: Any, step: float) -> Any:
    """The seconds in which a γ or λ, applied at each step, shrinks something to 1/e."""
    factors = checks.finite_array("factor", factor)
    if ((factors < 0) | (factors > 1)).any():
        raise InputError(f"A gamma or lam must be from 0 to 1, but it is {factor!r}.")
    with np.errstate(divide="ignore"):
        return (positive("step", step) / np.abs(np.log(factors)))[()]


def positive(name: str, value: Any) -> float:
    if checks.number(name, value) <= 0:
        raise InputError(f"{name} must be above 0, but it is {value!r}.")
    return float(value)


def step_at(seconds: Any, step: float) -> Integers:
    """The step that holds each time. The margin keeps 0.3/0.1, which is 2.999…, in step 3."""
    return np.floor(np.asarray(seconds) / step + 1e-4).astype(np.int64)


def steps_in(seconds: float, step: float) -> int:
    """The steps that it takes to cover a duration: at least one."""
    return max(1, math.ceil(seconds / step - 1e-4))
