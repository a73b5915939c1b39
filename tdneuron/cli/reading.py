"""The options that say how to read logs and recordings, which several commands share."""

import csv
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import click

import tdneuron as td

FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
RATE = click.FloatRange(0, min_open=True)
ROWS = "COLUMN=VALUE[,VALUE]"


class InSection(click.Option):
    def __init__(self, *arguments: Any, section: str, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.section = section


class WithSections(click.Command):
    """A command whose help lists its own options first, and then each section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        options.sort(key=lambda each: isinstance(each, InSection))
        for title, group in groupby(options, lambda each: getattr(each, "section", "Options")):
            with formatter.section(title):
                formatter.write_dl([record for each in group if (record := each.get_help_record(ctx))], 24)


@dataclass(frozen=True)
class Reader:
    """Reads files of one kind, with the options that were typed."""

    read: Callable[..., Any]
    options: dict[str, Any]

    def __call__(self, path: Path, **changes: Any) -> Any:
        return self.read(path, **self.options | changes)


def _read_log(path: Path, first: Sequence[tuple[str, str, str]] = (), **options: Any) -> Any:
    events = td.lab.read_events(path, **options)
    for name, event, after in first:
        events = events.first(event, after=after, name=name)
    return events


def _read_recording(path: Path, no_control: bool = False, **options: Any) -> Any:
    if no_control and options.setdefault("control", False):
        raise click.UsageError("Give --control or --no-control, not both.")
    return td.lab.read_recording(path, **options)


def pairs(given: Sequence[str], form: str) -> list[tuple[str, str]]:
    parts = [each.partition("=") for each in given]
    for each, (left, _, right) in zip(given, parts, strict=True):
        if not left.strip() or not right.strip():
            raise click.UsageError(f"Write {each!r} as {form}.")
    return [(left.strip(), right.strip()) for left, _, right in parts]


def _rows(given: Sequence[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for column, values in pairs(given, ROWS):
        wanted.setdefault(column, []).extend(next(csv.reader([values], skipinitialspace=True)))
    return wanted


def _new_names(given: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for old, new in pairs(given, "OLD=NEW"):
        if names.setdefault(old, new) != new:
            raise click.UsageError(f"--rename gives {old!r} two new names.")
    return names


def _options(kind: str, read: Callable[..., Any], declared: dict[str, tuple[Any, ...]]) -> Any:
    """Give a command the `declared` options, which reach it as one argument: read_log or read_recording."""
    parsers: dict[str, Any] = {"where": _rows, "rename": _new_names, "lines": list, "ignore": list}

    def decorate(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: arguments.pop(f"{kind}_{name}") for name in declared}
            typed = {
                name: parsers[name](value) if name in parsers else value
                for name, value in given.items()
                if value not in (None, (), False)
            }
            command(**arguments, **{f"read_{kind}": Reader(read, typed)})

        for name, (flag, metavar, text, *more) in reversed(declared.items()):
            look = {"cls": InSection, "section": f"Reading a {kind}", "metavar": metavar, "help": text}
            run = click.option(flag, f"{kind}_{name}", **look, **dict(*more))(run)
        return run

    return decorate


MANY = {"multiple": True}
log_options = _options(
    "log",
    _read_log,
    {
        "time": ("--time", "COLUMN", "The column of times."),
        "event": ("--event", "COLUMN", "The column that names the events."),
        "magnitude": ("--magnitude", "COLUMN", "The column of rewards' sizes."),
        "duration": ("--duration", "COLUMN", "The column of durations."),
        "status": ("--status", "COLUMN", "The column that says if a row starts or stops its event."),
        "lines": ("--line", "COLUMN", "A digital line, whose rises are events. Repeat it for each.", MANY),
        "origin": ("--origin", "COLUMN", "The column of times that each row's other times count from."),
        "unit": ("--unit", "UNIT", "The unit of times, such as ms."),
        "rate": ("--rate", "HZ", "Samples a second, if times count samples or are absent.", {"type": RATE}),
        "where": ("--where", ROWS, "Keep only these rows. Repeat it for each column.", MANY),
        "ignore": ("--ignore", "COLUMN", "A column to leave out. Repeat it for each.", MANY),
        "rename": ("--rename", "OLD=NEW", "Give an event another name. Repeat it for each.", MANY),
        "sheet": ("--sheet", "NAME", "The sheet of a workbook."),
        "first": (
            "--first",
            "NAME EVENT AFTER",
            "Add the event NAME at the first EVENT after each AFTER.",
            MANY | {"nargs": 3},
        ),
    },
)
recording_options = _options(
    "recording",
    _read_recording,
    {
        "signal": ("--signal", "NAME", "The column or time series, if there are several."),
        "channel": ("--channel", "CHANNEL", "A wavelength in nm, or a fibre of an NWB series."),
        "control": ("--control", "COLUMN", "The column of the control channel."),
        "no_control": ("--no-control", None, "Keep no control channel.", {"is_flag": True}),
        "time": ("--recording-time", "COLUMN", "As --time."),
        "unit": ("--recording-unit", "UNIT", "As --unit."),
        "rate": ("--recording-rate", "HZ", "As --rate.", {"type": RATE}),
        "where": ("--recording-where", ROWS, "As --where.", MANY),
        "sheet": ("--recording-sheet", "NAME", "As --sheet."),
    },
)
