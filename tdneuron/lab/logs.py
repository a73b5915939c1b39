"""Reading event logs: from one file or several, through the one way of turning columns into events."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.io.foreign import refuse_foreign
from tdneuron.io.sheet import chosen_rows
from tdneuron.io.tables import Sheet, read_table
from tdneuron.lab import headings, nwb, units
from tdneuron.lab.clocks import animals_in, seconds_from
from tdneuron.lab.events import Events, spellings
from tdneuron.lab.log_columns import LogOptions
from tdneuron.lab.log_shapes import Found, events_in
from tdneuron.lab.reading import Reading

NEAR_EVENT = 2.0  # seconds between two tables' times for what may be one event


def read_events(
    source: Any,
    *,
    time: str | None = None,
    event: str | None = None,
    magnitude: str | None = None,
    duration: str | None = None,
    status: str | None = None,
    lines: str | Sequence[str] | None = None,
    origin: str | None = None,
    unit: str | None = None,
    rate: float | None = None,
    where: Mapping[str, Any] | None = None,
    ignore: str | Sequence[str] | None = None,
    rename: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> Events:
    """Read one session's `Events` from a table, an NWB file or a data frame, or from a folder or list of them.

    Columns with usual names are found without help, and `describe` shows how they were read. These options name any
    other columns:

    - `time` and `event` hold each event's time and name, and `magnitude` and `duration` its size and length.
    - `status` says whether a row starts or ends its event.
    - `lines` are digital lines, whose rising edges are events.
    - `origin` holds the time from which each row's other times count, such as the start of its trial.
    - `ignore` lists columns to leave unread.

    The other options are:

    - `unit` is that of the times, such as "ms".
    - `rate` is in Hz, for times that count samples, or for rows that are samples and have no times.
    - `where` keeps only some rows, as in `{"subject": "M3"}` or `{"block": [1, 2]}`.
    - `rename` changes the events' names, as in `{"7": "reward"}`.
    - `sheet` names a sheet of an Excel workbook.
    """
    given = {name: value for name, value in locals().items() if name != "source" and value is not None}
    if isinstance(source, Events):
        if other := given.keys() - {"rename"}:
            raise InputError(f"These events are read already, so {min(other)} has no effect. Leave it out.")
        return _renamed(source, rename) if rename else source
    options = _options(given)
    try:
        tables, notes = _kept(_tables(source, options, where, sheet), where, options)
        found = [events_in(table, options.within(table), is_named) for table, is_named in tables]
    except InputError as error:
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            raise InputError(
                f"{error} Every file in a folder is read, so move out any that is no log."
            ) from None
        raise
    if not nwb.is_nwb(source):
        _check_one_session(found)
    animals = set().union(*(animals_in(table, options.within(table).ignore) for table, _ in tables))
    if len(animals) > 1:
        raise InputError(
            f"These files hold the animals {sorted(animals)!r:.200}. Choose one with where=… or --where."
        )
    return _renamed(_joined(found, notes), rename)


def read_days(source: Any, by: str, **options: Any) -> list[Events]:
    """Split one table into a list of logs, one for each value in the column `by`, such as "session".

    Give the list to `Experiment`. The days are in order of that value if it is a number, and otherwise in the file's
    order. `options` are those of `read_events`.
    """
    options = {name: value for name, value in options.items() if value is not None}
    where = options.pop("where", {})
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        raise InputError(
            f"read_days takes one table, and {source} is a folder. Give an Experiment a list of its files."
        )
    table = read_table(
        source,
        {by: ()},
        _as_typed(_options(options), {by: None, **where}),
        _KNOWN,
        options.pop("sheet", None),
    )
    table = table.where(where)
    labels = table.text(table.column(by))
    if (labels == "").any():
        raise table.error((labels == "").argmax(), f"{by} is empty. Fill it in, or delete the row.")
    days = pd.unique(labels)
    numbers = pd.to_numeric(days, errors="coerce")
    return [
        read_events(table.rows(labels == day), **options)
        for day in (days if np.isnan(numbers).any() else days[np.argsort(numbers)])
    ]


_KNOWN = (*headings.TIME, *headings.NAME, *headings.STOP, "duration")


def _options(given: dict[str, Any]) -> LogOptions:
    own = {name: value for name, value in given.items() if name not in ("where", "rename", "sheet")}
    if unknown := own.keys() - vars(LogOptions()).keys():
        raise InputError(f"read_events has no option {min(unknown)}.")
    for name in own.keys() - {"unit", "rate"}:
        named = tuple(map(str, checks.names(own[name])))
        if name not in ("lines", "ignore") and len(named) != 1:
            raise InputError(f"{name} must name one column, not {own[name]!r:.80}.")
        own[name] = named if name in ("lines", "ignore") else named[0]
    roles = [
        name.casefold()
        for option, names in LogOptions(**own).named.items()
        if option != "origin"
        for name in names
    ]
    if len(set(roles)) < len(roles):
        raise InputError(f"Two options name the column {max(roles, key=roles.count)!r}. Give it one part.")
    if "rate" in own:
        own["rate"] = units.positive("rate", own["rate"])
        if "unit" in own:
            raise InputError("With a rate, times count samples. Give either unit or rate.")
    return LogOptions(**own)


def _as_typed(options: LogOptions, where: Any) -> list[str]:
    return [
        *headings.NAME,
        "content",
        *checks.names(options.event or ()),
        *(where if isinstance(where, Mapping) else ()),
    ]


def _tables(source: Any, options: LogOptions, where: Any, sheet: str | None) -> list[tuple[Sheet, bool]]:
    """Each with whether it names its rows. Every column that an option names must be in one of them."""
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        refuse_foreign(Path(source))
        folder, source = (
            source,
            sorted(each for each in Path(source).iterdir() if each.is_file() and each.name[0] not in ".~"),
        )
        if not source:
            raise InputError(f"The folder {folder} has no files.")
    named = [
        *(name for names in options.named.values() for name in names),
        *(where if isinstance(where, Mapping) else ()),
    ]
    tables = []
    for each in source if isinstance(source, list | tuple) else [source]:
        if nwb.is_nwb(each):
            if sheet is not None or options.unit or options.rate:
                raise InputError(
                    "An NWB file has no sheets, and its times are in seconds. Leave sheet, unit and rate out."
                )
            tables += [(table, True) for table in nwb.event_tables(each)]
        else:
            table = (
                each
                if isinstance(each, Sheet)
                else read_table(each, {}, _as_typed(options, where), (*named, *_KNOWN), sheet)
            )
            tables.append((table, False))
    if not tables:
        raise InputError("There are no events. Give at least one file that holds some.")
    for name in named:
        if not any(table.find(name) for table, _ in tables):
            tables[0][0].column(name)
    return tables


def _kept(
    tables: list[tuple[Sheet, bool]], where: Any, options: LogOptions
) -> tuple[list[tuple[Sheet, bool]], list[str]]:
    """Those with rows left, and notes. One list of events may serve days that lack some of them."""
    if where is None:
        return tables, []
    names = checks.names(options.event or headings.NAME)
    kept, notes = chosen_rows([table for table, _ in tables], where, may_lack=names)
    return [(table, is_named) for table, (_, is_named) in zip(kept, tables, strict=True) if len(table)], notes


def _check_one_session(found: list[Found]) -> None:
    """Files with the same several events, over the same stretch of the clock, are different days or animals."""
    logs = [(each, set(each.events["event"].unique())) for each in found]
    for (one, names), (other, theirs) in combinations([log for log in logs if len(log[1]) > 1], 2):
        ours, others = one.events["time"], other.events["time"]
        overlap = ours.min() < others.max() and others.min() < ours.max() and not one.reading.start
        if overlap and len(names & theirs) > len(names | theirs) / 2:
            raise InputError(
                f"{one.reading.source} and {other.reading.source} have the same events over the same times, so they "
                "are no parts of one session. Give an Experiment a list with one log for each day, or use --before."
            )


def _joined(found: list[Found], first_notes: list[str]) -> Events:
    """Several tables of one session. An event that two of them hold counts once."""
    starts = [each.reading.start for each in found]
    if any(starts) and not all(starts):
        dated, other = (
            found[k].reading.source for k in (np.argmax([bool(each) for each in starts]), starts.index(None))
        )
        raise InputError(f"{dated} has dates for times, and {other} does not. Put them on one clock.")
    doubts = {event: doubt for each in found for event, doubt in each.doubts.items()}
    dates = [each for each in starts if each]
    first = min(dates, key=lambda each: seconds_from(dates[0], each), default=None)
    events = pd.DataFrame()
    readings: list[Reading] = []
    for more, _, reading in found:
        more = more.assign(
            time=more["time"] + (seconds_from(first, reading.start) if reading.start and first else 0)
        )
        notes = [*reading.notes, *([] if readings else first_notes)]
        for event in sorted(
            set(more["event"].unique()) & set(events["event"].unique()) if len(events) else ()
        ):
            more, n_twice = _without_twins(events, more, event, doubts, reading.source)
            notes += [f"{n_twice:,} of its {event!r} are in another table too, and count once."] * bool(
                n_twice
            )
        events = pd.concat([events, more], ignore_index=True)
        readings.append(replace(reading, notes=tuple(notes), start=first))
    columns = (events[name].to_numpy() for name in ("time", "event", "magnitude", "duration"))
    return Events(*columns, readings=tuple(readings), doubts=doubts)


def _without_twins(
    events: Any, more: Any, event: str, doubts: dict[str, str], source: str
) -> tuple[Any, int]:
    """`more` without the rows that `events` has, which gain any size or duration that they lacked."""
    ours, theirs = (each[each["event"] == event].sort_values("time").reset_index() for each in (events, more))
    pairs = pd.merge_asof(
        theirs, ours.assign(at=ours["time"]), on="time", direction="nearest", suffixes=("", "_ours")
    )
    gaps = (pairs["time"] - pairs["at"]).abs()
    twins = pairs[gaps <= units.SAME_EVENT].drop_duplicates("index_ours")
    for name in ("magnitude", "duration"):
        # A 1 may only mark that the event happened.
        is_blank = twins[f"{name}_ours"].isna() | (name == "magnitude" and (twins[f"{name}_ours"] == 1).all())
        filled = twins[is_blank & twins[name].notna()]
        events.loc[filled["index_ours"], name] = filled[name].to_numpy()
    sizes = twins["magnitude"].dropna()
    differs = (sizes != 1).any() and not np.allclose(
        sizes, events.loc[twins["index_ours"][sizes.index], "magnitude"]
    )
    if differs or ((gaps > units.SAME_EVENT) & (gaps <= NEAR_EVENT)).mean() > 0.5:
        doubts[event] = (
            f"{source} and another table both hold {event!r}, with other {'sizes' if differs else 'times'}. "
            "If they are the same deliveries, leave one's column out with ignore=… or --ignore, or read one file."
        )
    return more.drop(twins["index"]), len(twins)


def _renamed(events: Events, rename: Any) -> Events:
    if rename is None:
        return events
    if not isinstance(rename, Mapping) or None in rename.values():
        raise InputError(f"rename must be a dict such as {{'7': 'reward'}}, not {rename!r:.80}.")
    wanted, present = {str(old): str(new) for old, new in rename.items()}, list(pd.unique(events.name))
    # One dict may serve days that lack some of its events, but not a log that has none of them.
    known = [old for old in wanted if old.casefold() in {each.casefold() for each in present}]
    numbers = {float(each): each for each in present if each.isdecimal()}
    if alike := [old for old in wanted if old not in known and old.isdecimal() and float(old) in numbers]:
        raise InputError(
            f"rename has {alike[0]!r}, and the log has {numbers[float(alike[0])]!r}. Write it as the log does."
        )
    if not known and set(wanted.values()) & set(present):
        return events
    new = {spelt: wanted[old] for spelt, old in spellings(known or list(wanted), present).items()}
    unused = [f"rename has {old!r}, which this log does not." for old in wanted if old not in known]
    readings = [replace(each, notes=(*each.notes, *unused)) for each in events.readings[:1]]
    return replace(
        events,
        name=pd.Series(events.name).replace(new).to_numpy(),
        readings=(*readings, *events.readings[1:]),
        doubts={new.get(name, name): doubt for name, doubt in events.doubts.items()},
    )
