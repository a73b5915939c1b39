"""Checks on what users pass in. Each message names the field, what it must be, and what it was."""

import importlib
import math
import os
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdneuron.errors import InputError, MissingExtraError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`, both included."""
    if not (is_number(value) and math.isfinite(value) and low <= value <= high):
        raise InputError(f"{name} must be a finite number{_range(low, high)}, but it is {value!r}.")
    return float(value)


def whole_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number{_range(low, high)}, but it is {value!r}.")
    return int(value)


def settled(seed: int | None) -> int:
    """The seed itself or, for None, a fresh one that a result can record."""
    return (
        int(np.random.default_rng().integers(2**63))
        if seed is None
        else whole_number("seed", seed, 0, 2**63 - 1)
    )


def choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, but it is {value!r}.")


def names(given: Any) -> tuple[Any, ...]:
    """One name or several, without repeats."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(dict.fromkeys(given if several else [] if given is None else [given]))


def floats(name: str, values: Any) -> Floats:
    if isinstance(values, np.ndarray) and values.size > 10**7:  # it may be a view that takes no memory yet
        fits_in_memory(f"Copying {name}", 9 * values.size, "Pass a smaller array.")
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cmM":
            raise TypeError(f"they are {given.dtype}")
        array = np.array(given, dtype=float, order="C")
        return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers ({error}).") from None


def array_with_gaps(name: str, values: Any) -> Floats:
    """A copy of `values` as floats that are finite or NaN."""
    array = floats(name, values)
    if np.isinf(array).any():
        where = np.argwhere(np.isinf(array))[0].tolist()
        raise InputError(f"{name}{where or ''} is infinite; replace it with a number or NaN.")
    return array


def finite_array(name: str, values: Any, ndim: int | None = None) -> Floats:
    """A copy of `values` as finite floats."""
    array = floats(name, values)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {ndim} dimension(s), but its shape is {array.shape}.")
    if not np.isfinite(array).all():
        where = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise InputError(f"{name}{list(where) or ''} is {array[where]}; replace it with a finite number.")
    return array


def index_array(name: str, values: Any) -> Integers:
    """A copy of `values` as whole numbers from 0."""
    array = finite_array(name, values, ndim=1)
    bad = (array < 0) | (array != np.floor(array)) | (array > 2**53)
    if bad.any():
        at = bad.argmax()
        raise InputError(f"{name}[{at}] is {array[at]:g}; number the {name} with whole numbers from 0.")
    return array.astype(np.int64)


def indices_below(name: str, values: Any, count: int, what: str) -> Integers:
    indices = finite_array(name, values).ravel()
    if (bad := (indices < 0) | (indices >= count) | (indices % 1 != 0)).any():
        raise InputError(f"{name} holds {indices[bad][0]:g}, but the {what} are numbered 0 to {count - 1}.")
    return indices.astype(np.int64)


def chances(name: str, chances: Floats, remedy: str = "") -> None:
    """Along the last axis they must sum to 1, as nearly as single precision allows."""
    if (chances < 0).any():
        where = np.argwhere(chances < 0)[0].tolist()
        raise InputError(f"{name}{where} is {chances[tuple(where)]:g}; a probability cannot be negative.")
    totals = chances.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        where = np.argwhere(wrong)[0].tolist()
        raise InputError(
            f"{name}{where[:-1] or ''} sums to {totals[tuple(where)]:.8g}; its probabilities must sum to 1.{remedy}"
        )


def one_learner(name: str, part: Any, own: Collection[str] = ()) -> None:
    """Refuse part of a result that has any dimension but those that one learner has as its `own`."""
    if others := [dim for dim in part.dims if dim not in own]:
        raise InputError(
            f"{name} holds several learners. Choose one learner first, as in result.isel({others[0]}=0)."
        )


def fits_in_memory(what: str, n_bytes: float, remedy: str) -> None:
    import psutil

    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise InputError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. {remedy}"
        )


def cores() -> int:
    """Those that this process may use, which on a shared node are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise MissingExtraError(
            f'This needs {module}. Install it with `pip install {module}`, or `pip install ".[{extra}]"` '
            "in a clone of tdneuron."
        ) from None


def _range(low: float, high: float) -> str:
    if math.isfinite(high):
        return f" from {low:,} to {high:,}" if math.isfinite(low) else f" of at most {high:,}"
    return f" of at least {low:,}" if math.isfinite(low) else ""
