"""A table of sessions, which names each animal's log and recording for each day."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.io.tables import NOT_AVAILABLE, Sheet, read_table
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.cohort import about
from tdneuron.lab.fitting.covariates import read_covariate
from tdneuron.lab.fitting.study import Animal
from tdneuron.lab.logs import read_events
from tdneuron.lab.recordings import read_recording

COLUMNS = {
    "subject": ("animal", "mouse", "rat"),
    "day": ("session", "date"),
    "events": ("log",),
    "recording": (),
}
UNREWARDED = "unrewarded"


class Session(NamedTuple):
    day: int | float | str
    events: Path
    recording: Path | None
    is_unrewarded: bool


def read_sessions(
    table: Any,
    *,
    covariates: str | Iterable[str] = (),
    read_log: Callable[[Path], Any] = read_events,
    read_recording: Callable[..., Any] = read_recording,
    **experiment: Any,
) -> dict[str, Animal]:
    """Read a cohort's files from a table of its sessions. Returns a dict of `Animal` objects, for `fit_cohort`.

    The table has a row for each session, and the columns `subject`, `day`, `events` and `recording`. The last two
    name files, by paths from the table's own folder. A day may lack its recording. `covariates` names further
    columns of the recordings' files, such as speed.

    For files that need options, give a `read_log` or `read_recording` such as
    `functools.partial(read_events, unit="ms")`. Other arguments, such as `reward` and `cues`, go to `Experiment`.
    """
    if experiment.pop("unrewarded_days", ()):
        raise InputError(f"Mark a day with no reward by True in the table's column {UNREWARDED!r}.")
    animals = {}
    for subject, sessions in listed_sessions(table).items():
        with about(subject):
            days = tuple(each.day for each in sessions)
            laid_out = Experiment(
                [read_log(each.events) for each in sessions],
                unrewarded_days=[k for k, each in enumerate(sessions) if each.is_unrewarded],
                days=days,
                **experiment,
            )
            files = [each.recording for each in sessions]
            series = {
                name: [path and read_covariate(read_recording, path, name) for path in files]
                for name in checks.names(covariates)
            }
            animals[subject] = Animal(laid_out, [path and read_recording(path) for path in files], series)
    return animals


def listed_sessions(source: Any) -> dict[str, list[Session]]:
    """Each subject's sessions, in order of day."""
    table = read_table(source, COLUMNS, [name for key, others in COLUMNS.items() for name in (key, *others)])
    folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    subjects, days, logs, recordings = (
        table.text(table.column(key, *others)) for key, others in COLUMNS.items()
    )
    for name, cells in {"subject": subjects, "day": days, "events": logs}.items():
        if (blank := cells == "").any():
            raise table.error(blank.argmax(), f"{name} is empty. Fill it in, or delete the row.")
    unrewarded = np.zeros(len(table), bool)
    if heading := table.find(UNREWARDED):
        marked = table.text(heading) != ""
        unrewarded[marked] = table.rows(marked).flags(heading) if marked.any() else []

    def file(row: int, cell: str) -> Path:
        if not (path := folder / PureWindowsPath(cell).as_posix()).exists():
            raise table.error(row, f"there is no file {path}. Paths start from the table's own folder.")
        return path

    found: dict[str, dict[Any, Session]] = {}
    spellings: dict[str, str] = {}
    used: set[Path] = set()
    for row, (subject, day) in enumerate(zip(subjects, _days(table, days), strict=True)):
        if (first := spellings.setdefault(subject.casefold(), subject)) != subject:
            raise table.error(
                row, f"the subjects {first!r} and {subject!r} differ only in case. Spell them alike."
            )
        if day in found.setdefault(subject, {}):
            raise table.error(
                row, f"{subject} has day {day} twice. Number the sessions of one day apart, as 3.1 and 3.2."
            )
        recording = None if recordings[row] in (*NOT_AVAILABLE, "none") else file(row, recordings[row])
        if recording and recording.resolve() in used:
            raise table.error(
                row, f"{recordings[row]} is also the recording of an earlier row. Give each its own."
            )
        used |= {recording.resolve()} if recording else set()
        found[subject][day] = Session(day, file(row, logs[row]), recording, bool(unrewarded[row]))
    if unrecorded := [
        name for name, own in found.items() if not any(each.recording for each in own.values())
    ]:
        raise InputError(
            f"In {table.source}, {unrecorded[0]} has no recording on any day. Add one, or delete its rows."
        )
    return {subject: [own[day] for day in sorted(own)] for subject, own in found.items()}


def _days(table: Sheet, cells: Any) -> list[Any]:
    """Numbers, as in 3 or "Day 3", or else dates in the one order that cannot be misread. Either sorts by time."""
    if re.match(r"\d{4}-|(19|20)\d{6}$", cells[0]):
        dates = pd.to_datetime(pd.Series(cells), format="ISO8601", errors="coerce", utc=True)
        is_bad, has_times = dates.isna().to_numpy(), (dates != dates.dt.normalize()).any()
        days = dates.dt.strftime("%Y-%m-%d %H:%M:%S" if has_times else "%Y-%m-%d").tolist()
    else:
        digits = pd.Series(cells).str.extract(
            r"(?i)^(?:(?:day|d|session|ses)[ _-]*)?(-?\d{1,3})(?:[.,](\d+))?$"
        )
        is_bad = digits[0].isna().to_numpy()
        if (decimals := digits[1].str.len()).nunique() > 1:
            raise table.error(
                decimals.argmax(),
                "it is unclear whether a day such as 3.10 comes before 3.9. Write 3.09 and 3.10.",
            )
        numbers = pd.to_numeric(digits[0] + "." + digits[1].fillna("0"))
        days = numbers.tolist() if (numbers % 1).any() or is_bad.any() else numbers.astype(int).tolist()
    if is_bad.any():
        raise table.error(
            is_bad.argmax(),
            f"the day is {cells[is_bad.argmax()]!r:.60}. Write every day as a number below 1000, or every day as a "
            "date such as 2024-03-31.",
        )
    return days
