"""Seconds and steps. A time may come as a Brian2 quantity, which becomes plain seconds on entry."""

import math
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError

LONGEST = 48 * 3600  # in one log or recording; a few minutes in milliseconds exceed it
LONGEST_KNOWN = 30 * 24 * 3600  # where the times are dates, or their unit is stated
SAME_EVENT = 0.05  # seconds between two tables' records of one event
COUNTLESS = 2**53  # steps: beyond every limit, and still an integer


def per_step(seconds: Any, step: Any) -> Any:
    """Convert a time constant to the γ or λ for one step: `exp(-step/seconds)`. A list gives an array, for a sweep."""
    given = np.asarray(in_seconds("A time constant", seconds), float)
    if not (given >= 0).all():
        raise InputError(f"A time constant must be at least 0 seconds, but it is {seconds!r}.")
    with np.errstate(divide="ignore"):
        return np.exp(-duration("step", step) / given)[()]


def time_constant(factor: Any, step: Any) -> Any:
    """Convert a γ or λ for one step to its time constant in seconds: `-step/ln(factor)`. This undoes `per_step`."""
    factors = checks.finite_array("factor", factor)
    if ((factors < 0) | (factors > 1)).any():
        raise InputError(f"A gamma or lam must be from 0 to 1, but it is {factor!r}.")
    with np.errstate(divide="ignore"):
        return (duration("step", step) / np.abs(np.log(factors)))[()]


def in_seconds(name: str, value: Any) -> Any:
    """Plain numbers for a Brian2 time, or for each in a list. Anything without a unit stays as it is."""
    if isinstance(value, list | tuple):
        return [in_seconds(name, each) for each in value]
    if not hasattr(value, "is_dimensionless"):
        return value
    from brian2 import have_same_dimensions, second

    if not have_same_dimensions(value, second):
        raise InputError(f"{name} must be a time, in seconds or as a Brian2 time, but it is {value!r:.80}.")
    return np.asarray(value)[()]


def seconds(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    return checks.number(name, in_seconds(name, value), low, high)


def duration(name: str, value: Any) -> float:
    return positive(name, in_seconds(name, value))


def times(name: str, values: Any, ndim: int | None = None) -> Floats:
    checks.fits_in_memory(f"Holding {name}", 100 * getattr(values, "size", 0), "Give fewer times.")
    return checks.finite_array(name, in_seconds(name, values), ndim)


def check_span(source: str, span: float, longest: float = LONGEST, is_log: bool = True) -> None:
    """Refuse times that can hardly be in seconds."""
    if span > longest:
        flag = "--" if is_log else "--recording-"
        raise InputError(
            f"{source} spans {span / 3600:,.1f} hours, and the limit is {longest // 3600:g}. Times must be in "
            f'seconds, unless a reader is given their unit, as with unit="ms" or {flag}unit ms. If they count samples, '
            f"give it rate=… or {flag}rate. If they cover several days, give each day on its own."
        )


def positive(name: str, value: Any) -> float:
    if checks.number(name, value) <= 0:
        raise InputError(f"{name} must be above 0, but it is {value!r}.")
    return float(value)


def step_at(seconds: Any, step: float) -> Integers:
    """The step that holds each time. The margin keeps 0.3/0.1, which is 2.999…, in step 3."""
    return np.floor(np.asarray(seconds) / step + 1e-4).astype(np.int64)


def steps_in(seconds: float, step: float) -> int:
    """The steps that it takes to cover a duration: at least one."""
    return max(1, math.ceil(min(float(seconds) / step - 1e-4, COUNTLESS)))
