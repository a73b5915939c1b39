"""Redraw all of figures/, or only the figures named: `python -m simulations [NAME ...]`."""

import argparse
import importlib
import pkgutil
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from simulations.common import FIGURES, save


def script_names() -> list[str]:
    """Every module here that draws a figure."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    return [name for name in names if hasattr(importlib.import_module(f"simulations.{name}"), "draw")]


def redraw(name: str, folder: Path) -> str:
    started = time.perf_counter()
    path = save(importlib.import_module(f"simulations.{name}").draw, folder)
    return f"{path}  ({time.perf_counter() - started:.0f} s)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a script's name, or the start of several")
    parser.add_argument("--out", type=Path, default=FIGURES, help="the folder to draw in (default: figures/)")
    arguments = parser.parse_args()
    known = script_names()
    for wanted in arguments.names:
        if not any(name.startswith(wanted) for name in known):
            parser.error(f"there is no script {wanted!r}; choose from {', '.join(known)}")
    chosen = [name for name in known if name.startswith(tuple(arguments.names) or "")]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(redraw, folder=arguments.out), chosen):
            print(line, flush=True)
