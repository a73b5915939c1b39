"""`tdneuron fit`"""

import shutil
from pathlib import Path
from typing import Any

import click

import tdneuron as td
from tdneuron.cli import common, lab, reading
from tdneuron.lab.rivals import THEORIES


@click.command(cls=reading.WithSections)
@click.argument("events", type=reading.FILE_OR_FOLDER, required=False)
@click.argument("recording", type=common.FILE, required=False)
@click.option(
    "--sessions", type=common.FILE, help="A table of subject, day, events and recording, for a cohort."
)
@lab.experiment_options
@click.option(
    "--theory",
    "theories",
    multiple=True,
    type=click.Choice([*THEORIES, "all"], case_sensitive=False),
    help="One to fit. Repeat it to compare several.  [default: td]",
)
@click.option(
    "--representation",
    "representations",
    multiple=True,
    help=f"One to compare: {lab.REPRESENTATIONS}. Repeat it for each.  [default: the usual six]",
)
@click.option(
    "--fix", multiple=True, metavar=lab.VALUE, help="Hold a parameter, as in horizon=5. Repeat it for each."
)
@click.option(
    "--bound",
    multiple=True,
    metavar=lab.BOUNDS,
    help="Search for a parameter between these. Repeat it for each.",
)
@click.option(
    "--covariate",
    "covariates",
    multiple=True,
    metavar="COLUMN",
    help="A column of the recording's file, such as speed, for every rung to use. Repeat it for each.",
)
@click.option("--kernel", default=2.0, help="Seconds over which the theory's kernel may take any shape.")
@click.option(
    "--clock",
    type=click.Choice(["check", "correct", "trust"]),
    default="check",
    help="Refuse a recording whose clock is offset or drifts, or move it, or do not look.",
)
@common.workers
@common.scheduler
@common.out_folder("results/fit")
@common.as_json
@reading.log_options
@reading.recording_options
def fit(
    sessions: Path | None,
    theories: tuple[str, ...],
    representations: tuple[str, ...],
    reach: float | None,
    fix: tuple[str, ...],
    bound: tuple[str, ...],
    kernel: float,
    clock: str,
    **arguments: Any,
) -> None:
    """Ask whether a theory explains recorded dopamine better than fixed responses do, and fit its parameters.

    EVENTS is as for predict. RECORDING is a table or an NWB file with a signal, on the same clock. For several
    days or animals, give --sessions in place of both. A cohort that was stopped resumes where it was.
    """
    from tdneuron.lab.representations import usual_names

    names = representations or usual_names(bool(arguments["cue"])) * bool(reach)
    chosen = tuple(THEORIES) if "all" in theories else tuple(dict.fromkeys(theories or ["td"]))
    options = {
        "representations": lab.named_representations(names, reach),
        "fixed": lab.values_of(fix),
        "bounds": lab.numbers(bound, lab.BOUNDS),
        "kernel": kernel,
        "clock": clock,
        "progress": True,
    } | ({"theories": chosen} if len(chosen) > 1 else {"theory": chosen[0]})
    if sessions:
        _refuse(arguments, ["events", "recording", "before"], "With --sessions, the table names every file")
        _cohort(sessions, options, **arguments)
    elif not arguments["recording"]:
        raise click.UsageError("Give EVENTS and RECORDING, or --sessions.")
    else:
        _one_animal(options, **arguments)


def _one_animal(
    options: dict[str, Any],
    recording: Path,
    read_recording: reading.Reader,
    covariates: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    out: Path,
    as_json: bool,
    **arguments: Any,
) -> None:
    from tdneuron.io.tables import write_table
    from tdneuron.lab.fitting.covariates import read_covariate

    if "theory" in options:
        why = "Only several animals or theories run in parallel"
        _refuse({"workers": workers, "scheduler": scheduler}, ["workers", "scheduler"], why)
    experiment, earlier = lab.experiment_of(**arguments), [None] * len(arguments["before"])
    recordings = [*earlier, read_recording(recording)]
    series = {name: [*earlier, read_covariate(read_recording, recording, name)] for name in covariates}
    read = lab.summaries([*experiment.logs, recordings[-1]], as_json)
    if "theories" in options:
        animals = {recording.name: td.lab.Animal(experiment, recordings, series)}
        _many(animals, options, workers, scheduler, out, as_json, read)
        return
    with common.staged(out) as folder:
        fitted = td.lab.fit(experiment, recordings, covariates=series, **options)
        table = fitted.events.assign(dopamine=fitted.prediction.table()["dopamine"])
        events = lab.save_signals(fitted.prediction, table, folder, ["td_error", "value", "dopamine"])
        write_table(fitted.traces, folder / "traces.csv")
        _save(fitted, folder, "fit")

    if as_json:
        click.echo(
            common.to_json(fitted.summary() | read | {"out": str(out), "events": events.to_dict("records")})
        )
        return
    lab.report_waits(experiment)
    click.echo(fitted)
    click.echo(
        f"Saved fit.json, fit.nc, fit.png, traces.csv, event_table.csv, signals.csv and signals.nc in {out}"
    )


def _cohort(
    sessions: Path,
    options: dict[str, Any],
    cue: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    out: Path,
    as_json: bool,
    **arguments: Any,
) -> None:
    animals = td.lab.read_sessions(sessions, cues=cue, **arguments)
    for name, animal in animals.items() if not as_json else ():
        days = animal.experiment.days
        recorded = [each for each in animal.recording if each]
        click.echo(
            f"{name}: days {', '.join(map(str, days))}. {len(recorded)} recorded, of {recorded[0].name}, and "
            f"{sum(each.control is not None for each in recorded)} with a control."
        )
    _many(animals, options, workers, scheduler, out, as_json, {})


def _many(
    animals: dict[str, Any],
    options: dict[str, Any],
    workers: int | None,
    scheduler: str | None,
    out: Path,
    as_json: bool,
    read: dict[str, Any],
) -> None:
    """Several animals, several theories, or both. `read` joins the JSON."""
    from tdneuron.io.tables import write_table

    finished, name = out / ".animals", "comparison" if "theories" in options else "cohort"
    run: Any = td.lab.compare_theories if "theories" in options else td.lab.fit_cohort
    with common.staged(out) as folder, common.cluster(scheduler) as client:
        result = run(animals, workers=workers, client=client, checkpoint=finished, **options)
        write_table(result.animals, folder / "animals.csv")
        write_table(result.events, folder / "event_table.csv")
        _save(result, folder, name)
    shutil.rmtree(finished, ignore_errors=True)

    if as_json:
        click.echo(common.to_json(result.summary() | read | {"out": str(out)}))
        return
    click.echo(result)
    click.echo(f"Saved {name}.json, {name}.nc, {name}.png, animals.csv and event_table.csv in {out}")


def _save(fitted: Any, folder: Path, name: str) -> None:
    common.save(fitted, folder / f"{name}.nc")
    common.save_json(fitted.summary(), folder / f"{name}.json")
    common.save_figure(td.plot.fit(fitted), folder / f"{name}.png", dpi=110)


def _refuse(arguments: dict[str, Any], names: list[str], why: str) -> None:
    for name in names:
        if arguments.pop(name) not in (None, ()):
            typed = name.upper() if name in ("events", "recording") else f"--{name}"
            raise click.UsageError(f"{why}. Leave {typed} out.")
