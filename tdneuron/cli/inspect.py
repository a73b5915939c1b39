"""`tdneuron inspect`"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

import tdneuron as td
from tdneuron.cli import common, reading
from tdneuron.errors import TDNeuronError


@dataclass
class Inspected:
    """What a file was read as, and why it was refused, by kind: "log" or "recording"."""

    path: Path
    read: dict[str, Any] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)

    def attempt(self, kind: str, reader: reading.Reader, table: Any = None) -> None:
        try:
            self.read[kind] = reader(self.path if table is None else table)
        except (TDNeuronError, OSError) as error:
            self.refused[kind] = str(error)


@click.command(cls=reading.WithSections)
@click.argument("files", type=reading.FILE_OR_FOLDER, nargs=-1, required=True, metavar="FILE...")
@common.out_folder("results/inspect")
@common.as_json
@reading.log_options
@reading.recording_options
def inspect(
    files: tuple[Path, ...],
    read_log: reading.Reader,
    read_recording: reading.Reader,
    out: Path,
    as_json: bool,
) -> None:
    """Show how logs and recordings are read, and draw them.

    Each FILE is a log, a recording, both, or a folder with a file for each event. A recording is drawn with
    the log named before it, or else with its own events. The exit status is 1 if a file cannot be read.
    """
    from tdneuron.lab.summary import summary

    readers = {"log": read_log, "recording": read_recording}
    inspected = [_inspected(path, readers) for path in files]
    for kind, reader in readers.items():
        # Options show that a file of their kind is meant, so its refusal matters.
        if reader.options and not any(kind in each.read or kind in each.refused for each in inspected):
            for each in inspected:
                each.attempt(kind, reader)
    if not as_json:
        click.echo("\n\n".join(paragraph for each in inspected for paragraph in _paragraphs(each)))
    figures = _draw(_sessions(inspected), out)
    if as_json:
        described = [
            {
                "file": click.format_filename(each.path),
                "read": [summary(read) for read in each.read.values()],
                "refused": each.refused,
            }
            for each in inspected
        ]
        click.echo(common.to_json({"files": described, "out": str(out), "figures": figures}))
    elif figures:
        click.echo(f"\nSaved {', '.join(figures)} in {out}")
    unused = [
        kind for kind in readers if readers[kind].options and not any(kind in e.read for e in inspected)
    ]
    if unused or not all(each.read for each in inspected):
        raise click.exceptions.Exit(1)


def _inspected(path: Path, readers: dict[str, reading.Reader]) -> Inspected:
    from tdneuron.lab.kinds import kinds_in

    found, options = Inspected(path), readers["recording"].options
    sheet = options.get("sheet") or readers["log"].options.get("sheet")
    kinds, table = kinds_in(path, **options | {"sheet": sheet})
    for kind in kinds:
        # A recording, which may be large, is read once. A log is read anew, so that its names stay as typed.
        is_read = kind == "recording" and sheet == options.get("sheet")
        found.attempt(kind, readers[kind], table if is_read else None)
    return found


def _paragraphs(file: Inspected) -> list[str]:
    name = click.format_filename(file.path)
    kinds = {
        why: [kind for kind in file.refused if file.refused[kind] == why] for why in file.refused.values()
    }
    refusals = [f"{name} is refused as a {' or a '.join(each)}:\n  {why}" for why, each in kinds.items()]
    return [*map(td.lab.describe, file.read.values()), *refusals]


def _sessions(inspected: list[Inspected]) -> list[tuple[Any, Any]]:
    """Each recording with its log, and then each log that has no recording."""
    logs = {k: each.read["log"] for k, each in enumerate(inspected) if "log" in each.read}
    alone = [k for k in logs if "recording" not in inspected[k].read]
    pairs = {
        k: max((j for j in alone if j < k), default=k if k in logs else min(alone, default=-1))
        for k, each in enumerate(inspected)
        if "recording" in each.read
    }
    sessions = [(logs.get(j), inspected[k].read["recording"]) for k, j in pairs.items()]
    return sessions + [(log, None) for k, log in logs.items() if k not in pairs.values()]


def _draw(sessions: list[tuple[Any, Any]], out: Path) -> list[str]:
    names = [f"session{f'-{k + 1}' if k else ''}.png" for k in range(len(sessions))]
    if not sessions:
        return names
    with common.staged(out) as folder:
        from matplotlib import pyplot

        for name, session in zip(names, sessions, strict=True):
            figure = td.plot.session(*session)
            sources = [each.readings[0].source for each in session if each is not None and each.readings]
            figure.suptitle("\n".join(dict.fromkeys(sources)), fontsize="medium", parse_math=False)
            common.save_figure(figure, folder / name, dpi=110)
            pyplot.close(figure)
    return names
