"""What the figure scripts share.

A script states its claim in its docstring, and has `draw(small=False) -> Figure`, which checks that claim.
`small=True` is the quick size that the tests run.
"""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path

from matplotlib import pyplot
from matplotlib.figure import Figure

FIGURES = Path(__file__).parent.parent / "figures"


def check(holds: object, claim: str) -> None:
    """Stop if the figure would not show what it claims to. Unlike `assert`, `python -O` keeps it."""
    if not holds:
        raise AssertionError(f"This claim does not hold: {claim}")


def save(draw: Callable[..., Figure], folder: Path = FIGURES, small: bool = False) -> Path:
    path = folder / f"{Path(inspect.getfile(draw)).stem}.png"
    figure = draw(small=small)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    pyplot.close(figure)
    return path


def main(draw: Callable[..., Figure]) -> None:
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(draw)))
    parser.add_argument("--out", type=Path, default=FIGURES, help="the folder to draw in (default: figures/)")
    print(save(draw, parser.parse_args().out))
