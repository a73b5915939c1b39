"""`tdneuron predict`, and what `tdneuron fit` shares with it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import tdneuron as td
from tdneuron.cli import common, reading
from tdneuron.errors import InputError
from tdneuron.lab.rivals import THEORIES

REPRESENTATIONS = "csc, microstimuli, presence, belief or context, or several joined by +"
VALUE, BOUNDS = "NAME=VALUE", "NAME=LOW:HIGH"


def experiment_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--reward", multiple=True, required=True, metavar="NAME", help="An event that is a reward."
        ),
        click.option(
            "--cue", multiple=True, metavar="NAME", help="An event that is a cue. Repeat it for each."
        ),
        click.option("--step", default=0.1, help="Seconds in a time step."),
        click.option("--trial-start", metavar="NAME", help="An event at which traces and stimuli clear."),
        click.option(
            "--before",
            type=reading.FILE_OR_FOLDER,
            multiple=True,
            help="An earlier day's log, to learn from first.",
        ),
        click.option(
            "--unrewarded-day",
            "unrewarded_days",
            type=click.IntRange(0),
            multiple=True,
            metavar="N",
            help="A day that truly had no reward, counted from 0. Repeat it for each.",
        ),
        click.option(
            "--reach",
            type=click.FloatRange(0, min_open=True),
            metavar="SECONDS",
            help="How long a stimulus is represented for.  [default: from the log's waits for reward]",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def experiment_of(
    events: Path, before: tuple[Path, ...], read_log: reading.Reader, cue: tuple[str, ...], **options: Any
) -> Any:
    logs = [read_log(path) for path in (*before, events)]
    return td.lab.Experiment(logs, cues=cue, **options)


def summaries(read: Sequence[Any], as_json: bool) -> dict[str, Any]:
    """How the files were read, for the JSON. Without it, that is printed now, before the long work."""
    from tdneuron.lab.summary import in_brief, summary

    if not as_json:
        click.echo("\n".join(map(in_brief, read)))
    return {"read": [summary(each) for each in read]}


def named_representations(names: Sequence[str], reach: float | None) -> dict[str, Any]:
    from tdneuron.lab.representations import by_name

    chosen = {name: by_name(name, reach) for name in names}
    if reach and chosen == {name: by_name(name) for name in names}:
        raise InputError("A context follows no stimulus, so it has no reach. Leave --reach out.")
    return chosen


@click.command(cls=reading.WithSections)
@click.argument("events", type=reading.FILE_OR_FOLDER)
@experiment_options
@click.option("--theory", type=click.Choice(list(THEORIES), case_sensitive=False), default="td")
@click.option(
    "--set", "values", multiple=True, metavar=VALUE, help="A parameter of the theory. Repeat it for each."
)
@click.option("--representation", default="microstimuli", help=f"{REPRESENTATIONS}.")
@click.option("--alpha", type=float, help="The step size.  [default: 0.2, or as much as is safe]")
@click.option("--horizon", type=float, help="The discount's time constant in seconds.  [default: 5]")
@click.option("--trace", type=float, help="The time constant of λ in seconds.  [default: 1]")
@click.option(
    "--tau-z", type=float, help="The synaptic trace's time constant in seconds, in place of --trace."
)
@click.option("--gamma", type=float, help="The discount for each step, in place of --horizon.")
@click.option("--lam", type=float, help="λ for each step, in place of --trace.")
@click.option("--model", type=click.Choice(list(common.MODELS)), default="tabular")
@common.out_folder("results/predict")
@common.as_json
@reading.log_options
def predict(
    theory: str,
    values: tuple[str, ...],
    representation: str,
    reach: float | None,
    model: str,
    out: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Predict δ and V for a log of events.

    EVENTS is a table of times and events, an NWB file, or a folder with a file for each event. Check how it is
    read with tdneuron inspect. The options for reading a log apply to those of --before too.
    """
    from tdneuron.lab.rivals.named import OF_TD, stock_theory
    from tdneuron.lab.rules import time_constants

    typed = {name: options.pop(name) for name in OF_TD}
    given = {name: value for name, value in typed.items() if value is not None}
    for name, value in values_of(values).items():
        if given.setdefault(name, value) != value:
            raise click.UsageError(f"{name} is given twice.")
    experiment, chosen = (
        experiment_of(**options),
        named_representations([representation], reach)[representation],
    )
    read = summaries(experiment.logs, as_json)
    rule = stock_theory(theory, experiment, chosen, given)
    is_rule = isinstance(rule, td.Rule)
    has_features = is_rule or hasattr(rule, "representation")
    source = click.get_current_context().get_parameter_source
    for name in ["model"] * (not is_rule) + ["representation", "reach"] * (not has_features):
        if source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} has no effect on {theory}. Leave it out.")
    with common.staged(out) as folder:
        prediction = td.lab.predict(
            experiment, rule, *[chosen, getattr(td, common.MODELS[model])()] * is_rule
        )
        events = save_signals(prediction, prediction.table(), folder, ["td_error", "value"])
        common.save_figure(td.plot.prediction(prediction), folder / "prediction.png", dpi=110)

    seconds = time_constants(rule.gamma, rule.lam, experiment.step) if is_rule else {}
    if as_json:
        settings = rule.parameters() | seconds | {"step": experiment.step, "theory": theory}
        settings |= {"representation": representation} if has_features else {}
        click.echo(common.to_json(settings | read | {"out": str(out), "events": events.to_dict("records")}))
        return
    title = type(rule).__name__.replace("TDLambda", "TD(λ)") + f" on {representation}" * has_features
    click.echo(f"{title}: " + ", ".join(f"{k} = {v:.4g}" for k, v in rule.parameters().items()))
    if seconds:
        click.echo(
            "Time constants: " + ", ".join(f"{name} = {value:.4g} s" for name, value in seconds.items())
        )
    report_waits(experiment)
    heading = f"Mean {'δ' if is_rule else 'signal'} at each event"
    click.echo(f"{heading:<28}{'count':>8}{'first third':>13}{'last third':>13}")
    for name, errors in list(events.groupby("event")["td_error"])[:30]:
        third = max(1, len(errors) // 3)
        click.echo(
            f"  {name:<26}{len(errors):>8}{errors.iloc[:third].mean():>13.3f}{errors.iloc[-third:].mean():>13.3f}"
        )
    click.echo(f"Saved event_table.csv, signals.csv, signals.nc and prediction.png in {out}")


def save_signals(prediction: Any, table: Any, folder: Path, names: list[str]) -> Any:
    """Returns the last day's events, with their δ."""
    from tdneuron.io.tables import write_table

    signals = prediction.signals
    columns = ["day", "time", *(name for name in names if name in signals)]
    common.save(signals, folder / "signals.nc")
    write_table(
        signals.drop_dims("feature", errors="ignore").to_dataframe().reset_index()[columns],
        folder / "signals.csv",
    )
    first = [*columns[:2], "event", "magnitude", "duration", *columns[2:]]
    write_table(
        table[[*first, *table.columns.drop([*first, "dopamine"], errors="ignore")]],
        folder / "event_table.csv",
    )
    return table.loc[table["day"] == table["day"].max(), ["time", "event", "td_error"]]


def report_waits(experiment: Any) -> None:
    from tdneuron.lab.waits import longest_wait

    waits = {name: longest_wait(experiment, name) for name in experiment.stimuli}
    if paired := [f"{wait:g} s after {name}" for name, wait in waits.items() if wait]:
        click.echo(f"The log pairs rewards up to {', '.join(paired)}.")


def values_of(given: tuple[str, ...]) -> dict[str, float]:
    return {name: value for name, (value,) in numbers(given, VALUE).items()}


def numbers(given: tuple[str, ...], form: str) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, text in reading.pairs(given, form):
        if name in found:
            raise click.UsageError(f"{name} is given twice.")
        try:
            found[name] = [float(each) for each in text.split(":")]
        except ValueError:
            found[name] = []
        if len(found[name]) != 1 + form.count(":"):
            raise click.UsageError(f"Write '{name}={text}' as {form}, with numbers.")
    return found
