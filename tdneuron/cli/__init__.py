"""The `tdneuron` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

from typing import Any

import click

import tdneuron
from tdneuron.cli.cache import cache
from tdneuron.cli.compare import compare
from tdneuron.cli.lab import fit, predict
from tdneuron.cli.sweep import sweep
from tdneuron.errors import TDNeuronError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (TDNeuronError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=Commands, commands=[compare, sweep, predict, fit, cache], context_settings={"show_default": True}
)
@click.version_option(tdneuron.__version__)
def main() -> None:
    """TD(λ) as a neuron in Brian2, shown equal to the tabular algorithm."""
