"""What the subcommands share."""

import functools
import json
import math
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import tdneuron as td
from tdneuron.cli import folders, inputs
from tdneuron.errors import WriteError
from tdneuron.io.files import replacing, writing

MODELS = {
    "tabular": "Tabular",
    "phasic": "PhasicNeuron",
    "continuous": "ContinuousNeuron",
    "spiking": "SpikingNeuron",
}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

sheet = click.option("--sheet", metavar="NAME", help="The sheet that holds the LOG, if it is an Excel file.")
workers = click.option("--workers", type=int, help="Local cores to use.  [default: all]")
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


def out_folder(default: str) -> Callable[[Any], Any]:
    """Give a command --out, a folder of its inputs' own without it, and a last line that names those inputs."""
    option = click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default=default,
        help="The folder for results and figures. The default gains a number if other inputs have used it.",
    )

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def run(out: Path, **arguments: Any) -> None:
            digest = inputs.digest()
            is_default = click.get_current_context().get_parameter_source("out") == ParameterSource.DEFAULT
            with folders.claimed(out, digest) if is_default else nullcontext(out) as folder:
                command(out=folder, **arguments)
            if not arguments.get("as_json"):
                click.echo(f"Inputs: {inputs.described()['command']}")

        return option(run)

    return decorate


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A folder to write in. Its files replace those in `out` only once all are whole."""
    import matplotlib

    matplotlib.use("Agg")
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(dir=out, prefix=".unfinished-")
    with staging as folder:
        try:
            yield Path(folder)
        except WriteError as error:
            if (draft := Path(error.filename)).parent.name == Path(folder).name:
                error.filename = str(out / draft.name)
            raise
        folders.release_from_others(out, inputs.digest())
        for path in Path(folder).iterdir():
            with writing(out / path.name):
                path.replace(out / path.name)


def cluster(address: str | None) -> Any:
    """A context that gives a Dask client, or None without an address."""
    from tdneuron.checks import import_extra

    return import_extra("distributed", "cluster").Client(address) if address else nullcontext()


def save(result: Any, path: Path) -> None:
    """Save a result, with the command's inputs as JSON in its attribute `inputs`."""
    from tdneuron.saving import as_dataset

    td.save(as_dataset(result).assign_attrs(inputs=json.dumps(inputs.described(), ensure_ascii=False)), path)


def save_figure(figure: Any, path: Path, dpi: int) -> None:
    """Save a figure, with the command that made it written underneath."""
    command = inputs.described()["command"]
    caption = textwrap.fill(command, int(13 * figure.get_figwidth()), break_on_hyphens=False)
    figure.text(0.01, 0, caption, va="top", fontsize=8, color="0.35", parse_math=False, usetex=False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=dpi, bbox_inches="tight", metadata={"Description": command})


def save_json(summary: dict[str, Any], path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(to_json(summary), "utf-8")


def to_json(summary: dict[str, Any]) -> str:
    """The summary and the command's inputs as strict JSON, in which a number that is not finite is null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(summary | {"inputs": inputs.described()}), indent=2)
