"""Python's garbage collector visits every object of every imported library, which can take longer than a small job."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

RARELY = 2_000_000  # new objects between collections, which is more than all our imports make


@contextmanager
def left_by_brian2() -> Iterator[None]:
    """Brian2 collects all garbage before each run, only to warn of objects that were left out of the network."""
    from brian2.core import network

    theirs, network.gc = network.gc, SimpleNamespace(collect=lambda: 0)
    try:
        yield
    finally:
        network.gc = theirs


@contextmanager
def collected_rarely() -> Iterator[None]:
    """For a command, which must close its own files: what is left as the process exits is not collected at all."""
    thresholds = gc.get_threshold()
    gc.set_threshold(RARELY)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.freeze()  # with the next line, this makes every object old, or a collection would be due at once
        gc.unfreeze()
        gc.set_threshold(*thresholds)
