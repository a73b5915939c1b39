"""Timing one side of a comparison, in a process of its own, on one core."""

import importlib
import importlib.util
import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def median_seconds(call: Callable[[], Any], repeats: int = 5, warm_up: bool = True) -> tuple[float, Any]:
    """The median time of warm calls, and the last result."""
    result, times = call() if warm_up else None, []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def apart(function: str, *arguments: Any) -> tuple[Any, float]:
    """The result of "module.function" within this package, and the peak megabytes of its largest process."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_pinned, function, arguments).result()


def _pinned(function: str, arguments: tuple[Any, ...]) -> tuple[Any, float]:
    if hasattr(os, "sched_setaffinity"):  # before the libraries count the cores
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a rival's banner must not spoil the JSON
    module, _, name = function.rpartition(".")
    result = getattr(importlib.import_module(f"benchmarks.{module}"), name)(*arguments)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, peak / (1e6 if sys.platform == "darwin" else 1e3)


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def side_by_side(
    ours: tuple[Any, ...], rival: tuple[Any, ...], tolerance: float | None = 1e-9
) -> dict[str, Any]:
    """Each side is the arguments of `apart`, for a function that returns its seconds and an array."""
    (our_seconds, our_result), our_peak = apart(*ours)
    (their_seconds, their_result), their_peak = apart(*rival)
    report = {
        "speedup": their_seconds / our_seconds,
        "seconds": our_seconds,
        "rival_seconds": their_seconds,
        "peak_mb": our_peak,
        "rival_peak_mb": their_peak,
    }
    if tolerance is None:
        return report
    gap = float(abs(our_result - their_result).max())
    return report | {"max_abs_diff": gap, "agree": gap <= tolerance * max(1, float(abs(their_result).max()))}
