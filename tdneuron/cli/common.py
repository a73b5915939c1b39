"""What the subcommands share."""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

MODELS = {
    "tabular": "Tabular",
    "phasic": "PhasicNeuron",
    "continuous": "ContinuousNeuron",
    "spiking": "SpikingNeuron",
}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


def out_folder(default: str) -> Callable[[Any], Any]:
    folder = click.Path(file_okay=False, path_type=Path)
    return click.option("--out", type=folder, default=default, help="The folder for results and figures.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to write in. Its files replace those in `out` only once all are whole."""
    import matplotlib

    matplotlib.use("Agg")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".unfinished-") as folder:
        yield Path(folder)
        for path in Path(folder).iterdir():
            path.replace(out / path.name)


def to_json(summary: Any) -> str:
    """Strict JSON, in which a number that is not finite is null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(summary), indent=2)
