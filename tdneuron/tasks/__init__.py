"""Worlds that produce episodes, and their true values."""

import importlib
from typing import Any

from tdneuron.tasks.random_walk import RandomWalk

# These need Numba or pandas, which are slow to import, so they load on first use.
_MODULE_OF = {
    "FiniteMDP": "mdp",
    "Gridworld": "gridworld",
    "read_map": "gridworld",
    "read_transitions": "transition_log",
    "RightWrongChain": "chain",
    "TileCoding": "features",
    "RadialBasis": "features",
}

__all__ = ["RandomWalk"]
__all__ += _MODULE_OF


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
