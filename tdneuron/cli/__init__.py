"""The `tdneuron` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import codecs
import io
import sys
import unicodedata
from typing import Any

import click

import tdneuron
from tdneuron.backends import garbage
from tdneuron.cli.cache import cache
from tdneuron.cli.choices import choices
from tdneuron.cli.compare import compare
from tdneuron.cli.fit import fit
from tdneuron.cli.inspect import inspect
from tdneuron.cli.lab import predict
from tdneuron.cli.sweep import sweep
from tdneuron.errors import TDNeuronError


def _spelled_out(error: Any) -> tuple[str, int]:
    """What to print for a character that the output's encoding lacks: "lambda" for λ, or else an escape."""
    character = error.object[error.start]
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split()
    is_greek = len(name) == 4 and name[0] == "GREEK" and name[2] == "LETTER"
    return name[3].lower() if is_greek else ascii(character)[1:-1], error.start + 1


class Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, output to a pipe or a file has an encoding such as cp1252.
        codecs.register_error("tdneuron.spell", _spelled_out)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="tdneuron.spell")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with garbage.collected_rarely():
                return super().invoke(ctx)
        except (TDNeuronError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=Commands,
    commands=[compare, sweep, inspect, predict, fit, choices, cache],
    context_settings={"show_default": True},
)
@click.version_option(tdneuron.__version__)
def main() -> None:
    """TD(λ) as a neuron in Brian2, shown equal to the tabular algorithm."""
