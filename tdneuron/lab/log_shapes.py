"""The one way in which a table's columns become events, whether it comes from a CSV or from an NWB file.

A row may be an event, which a column names. A column may hold the times of one event, as in a table of trials.
And a column may be a digital line, whose rising edges are events.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.tables import Sheet
from tdneuron.io.times import is_clock
from tdneuron.lab import headings, log_details, log_lines, log_stamps, log_times, units
from tdneuron.lab.clocks import check_one_clock, check_rate
from tdneuron.lab.log_columns import LogColumns, LogOptions
from tdneuron.lab.reading import Reading

UNNAMED = ("", "n/a", "N/A", "NA", "nan", "NaN", "#N/A")
OF_TRIALS = (["trial", "type"], ["start", "time"])  # a name or time column that marks a table of trials


class Found(NamedTuple):
    events: pd.DataFrame  # with time, event, magnitude and duration
    doubts: dict[str, str]
    reading: Reading


def events_in(table: Sheet, options: LogOptions, names_its_rows: bool = False) -> Found:
    """If `names_its_rows`, as in NWB, rows that no column names are always events called after the table."""
    if options.rate:
        check_rate(table, options.rate, options.ignore, is_log=True)
    columns = LogColumns(table, options)
    name = _name_column(columns)
    clock = log_times.clock_of(columns, has_names=bool(name))
    may_be_trials = not (name and clock) or any(
        headings.words(each or "") in OF_TRIALS for each in (name, clock)
    )
    stamped = log_stamps.stamped_columns(columns) if may_be_trials and not columns.is_bids else {}
    if options.lines or not (name or stamped or names_its_rows):
        parts = _unnamed(columns, name, clock)
    elif stamped:
        parts = _trials(columns, name, clock, stamped, table.name if names_its_rows else "trial")
    else:
        parts = [_rows(columns, name, clock, table.name)]

    events = pd.concat(parts, ignore_index=True).reindex(columns=["time", "event", "duration", "row"])
    if not len(events) and not names_its_rows:
        raise InputError(f"{table.source} holds no events. {' '.join(columns.notes)}".strip())
    events["magnitude"] = log_details.magnitudes(columns, events)
    doubts = log_details.doubts(columns, events)
    if len(events) and not columns.is_unit_stated:
        units.check_span(table.source, np.ptp(events["time"]))
    return Found(events.drop(columns="row"), doubts, columns.reading())


def _rows(
    columns: LogColumns, name: str | None, clock: str | None, default: str, may_lack_time: bool = False
) -> Any:
    """An event for each row."""
    table = columns.table
    names = table.text(name) if name else np.full(len(table), np.array(default, object))
    is_named = ~pd.Series(names).isin(UNNAMED).to_numpy()
    if name and not is_named.any():
        raise InputError(f"{table.source} names no event in its column {name!r}.")
    time = log_times.of_rows(columns, clock, needed=is_named & (not (may_lack_time or columns.is_bids)))
    check_one_clock(table, time, names, columns.options.ignore)
    kept = np.flatnonzero(is_named & ~np.isnan(time))
    if len(kept) < len(time):
        columns.notes.append(
            f"Rows with no event or no time are left out: {len(time) - len(kept):,} of them."
        )
    return log_details.with_durations(
        columns, pd.DataFrame({"time": time[kept], "event": names[kept], "row": kept})
    )


def _trials(
    columns: LogColumns, name: str | None, clock: str | None, stamped: dict[str, str], default: str
) -> Any:
    """The events in each column of times and, if the rows have times of their own, each row's start."""
    table, timed = columns.table, {event.casefold() for event in stamped.values()}
    if clock is None:
        if name:  # rows with no time are no events, so it names none
            del columns.used[name]
        stamped = stamped if name else log_stamps.rising_columns(columns) | stamped
        parts = [log_stamps.events_of(columns, *each, None) for each in stamped.items()]
        # The first event of each row stands for its time. If there are none, a restart may be why.
        first = pd.concat(parts).reindex(columns=["time", "row"]).groupby("row")["time"].min()
        by_row: Floats | None = first.reindex(range(len(table))).to_numpy(float)
        by_row = by_row if len(first) else columns.numbers(min(stamped))
        if by_row is not None:
            check_one_clock(table, by_row, np.zeros(len(table)), columns.options.ignore)
        return parts
    # The columns of times go first, to claim their own durations.
    starts = columns.seconds(clock)
    parts = [log_stamps.events_of(columns, *each, (clock, starts)) for each in stamped.items()]
    rows = _rows(columns, name, clock, default, may_lack_time=True)
    # A trial of the type "reward" starts no reward, where reward_time says when that came.
    renamed = {each: f"{each} trial" for each in rows["event"].unique() if each.casefold() in timed}
    return [*parts, rows.assign(event=rows["event"].replace(renamed)) if renamed else rows]


def _unnamed(columns: LogColumns, name: str | None, clock: str | None) -> Any:
    """A table in which nothing is called an event, or whose digital lines were named."""
    if clock is None and not (columns.options.rate or columns.options.lines):
        if not (rising := log_stamps.rising_columns(columns)):
            raise log_times.no_clock(columns)
        others = [each for each in _unknown(columns) if each not in rising and len(columns.cells(each)) > 1]
        if len(rising) == 1 and others:  # such as a clock beside codes
            raise InputError(
                f"In {columns.table.source}, only {min(rising)!r} rises, so it may be a clock for several events. "
                "Name the columns with time=… and event=…, or --time and --event. If it holds one event's times, "
                f"pass ignore={others!r:.200} or --ignore."
            )
        return _trials(columns, None, None, rising, "")
    if lines := log_lines.lines_in(columns):
        time = log_times.of_rows(columns, clock, needed=np.ones(len(columns.table), bool))
        check_one_clock(columns.table, time, np.zeros(len(time)), columns.options.ignore)
        parts = [log_lines.events_of(columns, line, time) for line in lines]
        return [*parts, _rows(columns, name, clock, "")] if name else parts
    others = _unknown(columns)
    if len(others) == 1 and columns.numbers(others[0]) is None and not is_clock(columns.table, others[0]):
        return [_rows(columns, columns.take("event", others[0]), clock, "")]
    if others or not columns.table.name:
        raise columns.missing(
            "event", "Name it with event=… or --event, or digital lines with lines=… or --line."
        )
    columns.notes.append(
        f"No column names the events, so all are called {columns.table.name!r}, after the file."
    )
    return [_rows(columns, None, clock, columns.table.name)]


def _unknown(columns: LogColumns) -> list[str]:
    """The columns that hold something, and will be given no part."""
    known = log_details.known_columns(columns)
    return [each for each in columns.free if each not in known and columns.cells(each) != {""}]


def _name_column(columns: LogColumns) -> str | None:
    table, given = columns.table, columns.options.event
    kind, subtype, content = (table.find(each) for each in ("type", "subtype", "content"))
    if kind and subtype and content and given in (None, content):  # pyControl's
        columns.used[kind], given = "which rows are events or states", content
        is_event = pd.Series(table.text(kind)).str.lower().isin(["event", "state"]).to_numpy()
        columns.table = replace(
            table, cells=table.cells.assign(**{content: table.cells[content].where(is_event)})
        )
    candidates = columns.called(
        *(("trial_type", *headings.NAME, "value") if columns.is_bids else headings.NAME)
    )
    filled = (each for each in candidates if not pd.Series(table.text(each)).isin(UNNAMED).all())
    return columns.take("event", given or next(filled, next(iter(candidates), None)))
