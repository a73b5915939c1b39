"""Which column is a log's clock, and the time of each row."""

from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.times import is_clock
from tdneuron.lab import clocks, headings, units
from tdneuron.lab.log_columns import LogColumns


def clock_of(columns: LogColumns, has_names: bool) -> str | None:
    table, options = columns.table, columns.options
    usual = columns.called(
        *(["onset"] if columns.is_bids else [*headings.TIME, *headings.SAMPLE * bool(options.rate)])
    )
    # One that never changes may be the time of day at which the session began.
    moving = (each for each in usual if table.cells[each].nunique() > 1)
    if heading := options.time or next(moving, next(iter(usual), None)):
        return columns.take("time", heading)
    found = [each for each in columns.free if is_clock(table, each) and not headings.stamped_event(each)]
    if not found and not table.has_header and not options.rate:
        found = [each for each in columns.free if columns.numbers(each) is not None]
    elif not found and has_names and not columns.called("trial_type"):
        found = [each for each in columns.free if set(headings.words(each)) & set(headings.STAMPS)]
    if len(found) > 1 or not (found or table.has_header or options.rate):
        if table.has_header and all(map(headings.stamped_event, found)):
            return None
        raise no_clock(columns)
    return columns.take("time", next(iter(found), None))


def no_clock(columns: LogColumns) -> InputError:
    remedy = "Name it with time=… or --time, and the events' with event=… or --event"
    return columns.missing("time", f"{remedy}, or give the rows' rate=… or --rate.")


def of_rows(columns: LogColumns, clock: str | None, needed: Any) -> Floats:
    """The rows that are `needed` must have one. If none are, any may be blank."""
    table, options = columns.table, columns.options
    if clock is None:
        if not options.rate:
            raise no_clock(columns)
        columns.notes.append(
            f"There is no time column, so each row is a sample, at {options.rate:g} Hz from 0 s."
        )
        return clocks.times_of_samples(table, options.rate)
    is_read, time = needed if needed.any() else ~needed, np.full(len(table), np.nan)
    time[is_read] = columns.seconds(clock, blank=not needed.any(), table=table.rows(is_read))
    if np.isnan(time).all():
        raise InputError(f"{table.source} has no time in its column {clock!r}.")
    if not columns.is_unit_stated:
        units.check_span(f"The column {clock!r} of {table.source}", np.nanmax(time) - np.nanmin(time))
        if not options.time:
            clocks.check_against_others(table, clock, time, columns.free, is_log=True)
    if options.origin != clock:
        time += columns.origins()
        if (is_lost := np.isnan(time) & needed).any():
            raise table.error(is_lost.argmax(), f"{options.origin} is empty. Fill it in.")
    return time
