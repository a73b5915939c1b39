"""What the figure scripts share.

A script states its claim in its docstring, and has `draw(small=False) -> Figure`, which checks that claim.
`small=True` is the quick size that the tests run.
"""

import argparse
import inspect
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

FIGURES = Path(__file__).parent.parent / "figures"
DATA = Path(__file__).parent.parent / "docs" / "data"


def check(holds: object, claim: str) -> None:
    """Stop if the figure would not show what it claims to. Unlike `assert`, `python -O` keeps it."""
    if not holds:
        raise AssertionError(f"This claim does not hold: {claim}")


def show_trials(ax: Any, errors: Any, limit: float = 1.0) -> Any:
    """δ over (trial, time) as an image."""
    image = ax.pcolormesh(errors.lag, errors.occurrence, errors, cmap="RdBu_r", vmin=-limit, vmax=limit)
    extend = "both" if limit < 1 else "neither"
    ax.figure.colorbar(image, ax=ax, label="TD error δ (reward units)", extend=extend)
    ax.figure.get_layout_engine().set(wspace=0.08)  # or that label would seem to belong to the next panel
    ax.set(xlabel="time in the trial (s)", ylabel="trial")
    return ax


def mark_events(ax: Any, times: dict[str, float], named: bool = True) -> None:
    """A thin line at each event, with its name along the top of the axes."""
    for time in times.values():
        ax.axvline(time, color="0.7", linewidth=0.8, zorder=0)
    if named:
        top = ax.secondary_xaxis("top")
        top.set_xticks(list(times.values()), list(times))
        top.spines["top"].set_visible(False)


@contextmanager
def brian_device(standalone: bool) -> Iterator[None]:
    """Run a network of a script's own on C++ standalone or on NumPy, and leave Brian2 as the next script needs it."""
    import brian2

    target, brian2.prefs.codegen.target = brian2.prefs.codegen.target, "numpy"
    with tempfile.TemporaryDirectory() as folder:
        if standalone:
            brian2.set_device("cpp_standalone", directory=folder, with_output=False)
        try:
            yield
        finally:
            if standalone:
                brian2.device.reinit()
                brian2.set_device("runtime")
            brian2.prefs.codegen.target = target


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
