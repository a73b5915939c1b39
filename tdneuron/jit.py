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
    users_directory, config.CACHE_DIR = config.CACHE_DIR, str(cache.directory() / "numba")
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = users_directory


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a step that only other compiled code calls."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
