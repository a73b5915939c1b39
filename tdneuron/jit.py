"""Numba, set up once for every discrete kernel.

Compiled code neither allocates nor returns arrays to Python: callers pass in room for it to work in.
That lets reference counting stay off, which would cost more than a step of learning does.
"""

from collections.abc import Callable
from typing import Any

import numba

from tdneuron import cache

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    config: Any = numba.config
    # Numba notices a change in a kernel's own file, but not in the steps that it calls.
    folder = cache.directory() / "numba" / cache.source_digest("tabular", "tasks", "acting", "greedy.py")
    if not folder.exists():
        cache.trim()
    users_directory, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = users_directory


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a step that only other compiled code calls."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
