"""Public names that load on first use, so that a script pays only for the libraries it needs."""

import importlib
from collections.abc import Callable
from typing import Any


def exports(
    package: str, names: dict[str, tuple[str, ...]], submodules: tuple[str, ...] = ()
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`, given the names in each of its modules."""
    module_of = {name: module for module, within in names.items() for name in within}
    public = [*module_of, *submodules]

    def load(name: str) -> Any:
        if name in submodules:
            return importlib.import_module(f"{package}.{name}")
        if name in module_of:
            return getattr(importlib.import_module(f"{package}.{module_of[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return public, load, lambda: public
