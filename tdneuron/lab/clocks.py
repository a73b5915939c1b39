"""Checks on a table's clock, for logs and recordings. If it starts again, sorting would shuffle days together."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.tables import Sheet
from tdneuron.io.times import unit_of
from tdneuron.lab.headings import RATE, STAMPS, words

ANIMALS = {"subject", "animal", "mouse", "rat", "participant", "subj"}
DAYS = {"session", "day", "date", "ses", "observation", "box", "chamber", "cage"}
TRIALS = {"trial", "block", "run"}
NUMBERING = {"id", "number", "num", "no", "nr", "n", "#", "index", "idx", "name"}
FEWEST_ROWS = 4  # in a stretch of rising times that is no accident of order
SAME_RATE = 1e-5  # two rates that differ by this share drift apart by 36 ms in an hour


def check_one_clock(table: Sheet, times: Floats, names: Any = None, ignored: Collection[str] = ()) -> None:
    """`times` may have gaps. `names` are the rows' events, if it is a log."""
    is_timed = ~np.isnan(times)
    is_sorted = bool((np.diff(times[is_timed]) >= 0).all())
    for heading in table.headings:
        kind = set(words(heading)) - NUMBERING - {"start", "onset"}
        if (
            len(kind) == 1
            and kind <= ANIMALS | DAYS | (set() if is_sorted else TRIALS)
            and heading not in ignored
        ):
            _check_groups(table, heading, kind, times, is_log=names is not None)
    if not is_sorted and not any(set(words(heading)) & (ANIMALS | DAYS | TRIALS) for heading in ignored):
        _check_order(table.rows(is_timed), times[is_timed], None if names is None else names[is_timed])


def _check_groups(table: Sheet, heading: str, kind: set[str], times: Floats, is_log: bool) -> None:
    labels = table.text(heading)
    spans = (
        pd.Series(times).groupby(labels, sort=False).agg(["min", "max"]).drop("", errors="ignore").dropna()
    )
    if len(spans) < 2:
        return
    numbers = pd.to_numeric(spans.index, errors="coerce")
    spans = spans.iloc[
        np.argsort(spans["min"].to_numpy() if numbers.isna().any() else numbers, kind="stable")
    ]
    restarts = spans["min"].to_numpy()[1:] <= spans.mean(axis=1).to_numpy()[:-1]
    choose = (
        f"Choose one with where={{{heading!r}: {spans.index[0]!r}}} or --{'recording-' * (not is_log)}where."
    )
    keep = f" If its rows do share one clock, pass ignore={heading!r} or --ignore." * is_log
    if kind <= ANIMALS:
        raise InputError(
            f"{table.source} holds {len(spans)} animals, in the column {heading!r}. {choose}{keep}"
        )
    if kind <= DAYS and restarts.any():
        days = " In Python, read_days gives them all." * is_log
        raise InputError(
            f"{table.source} goes over the same times for each {heading!r}. {choose}{days}{keep}"
        )
    if kind <= TRIALS and restarts.mean() > 0.25:
        origin = ", or the column with each trial's start with origin=… or --origin" * is_log
        raise InputError(
            f"{table.source} starts its clock again for each {heading!r}. Name a column that runs through the "
            f"session with time=… or --{'recording-' * (not is_log)}time{origin}.{keep}"
        )


def _check_order(table: Sheet, times: Floats, names: Any) -> None:
    """Rows may be in any order. But long stretches that each go over the same times and events are sessions."""
    falls = np.flatnonzero(np.diff(times) < -np.ptp(times) / 4) + 1
    lengths = np.diff([0, *falls, len(times)])
    is_orderly = np.count_nonzero(np.diff(times) < 0) <= len(times) / FEWEST_ROWS
    if not (len(falls) and is_orderly and np.median(lengths) >= FEWEST_ROWS <= lengths[:2].min()):
        return
    first, second = np.split(np.zeros(len(times)) if names is None else names, falls)[:2]
    # Stretches with events of their own are one session, sorted by event or joined from several devices.
    if len(set(first) & set(second)) > len(set(first) | set(second)) / 2:
        raise table.error(
            falls[0],
            f"the time falls back from {times[falls[0] - 1]:g} to {times[falls[0]]:g} s, as if the clock started "
            f"again. Choose one session's rows with where=… or --{'recording-' * (names is None)}where. If they are "
            "all on one clock, sort them by time.",
        )


def check_against_others(
    table: Sheet, clock: str, times: Floats, others: Collection[str], is_log: bool = False
) -> None:
    """A rig with several clocks may keep one of them in milliseconds, and not say so."""
    span, flag = pd.Series(times).max() - pd.Series(times).min(), "--" if is_log else "--recording-"
    for other in others:
        if (
            set(words(other)) & set(STAMPS)
            and unit_of(other)[1] in ("", "s")
            and table.headings.count(other) == 1
        ):
            values = pd.to_numeric(table.cells[other].astype(object), errors="coerce")
            if 900 * (theirs := values.max() - values.min()) < span < 1100 * theirs:
                raise InputError(
                    f"In {table.source}, {clock!r} runs a thousand times as fast as {other!r}. Choose the clock "
                    f'with time={other!r} or {flag}time, or pass unit="ms" or {flag}unit ms.'
                )


def check_rate(table: Sheet, rate: float, ignored: Collection[str] = (), is_log: bool = False) -> None:
    """A `rate` that the user gives must be the one that the table states, if it states one."""
    heading, unit = table.find_with_unit(*RATE)
    if heading is None or heading in ignored or unit not in ("", "hz"):
        return
    stated = pd.to_numeric(table.cells[heading].astype(object), errors="coerce").dropna().unique()
    if len(stated) == 1 and abs(stated[0] - rate) > SAME_RATE * rate:
        flag, remedy = (
            ("--", f"pass ignore={heading!r} or --ignore") if is_log else ("--recording-", "delete it")
        )
        raise InputError(
            f"The rate is given as {rate:.8g} Hz, but {heading!r} in {table.source} is {stated[0]:.8g}. Change "
            f"rate=… or {flag}rate. If the column is wrong, {remedy}."
        )


def animals_in(table: Sheet, ignored: Collection[str]) -> set[str]:
    named = (each for each in table.headings if table.headings.count(each) == 1 and each not in ignored)
    columns = [each for each in named if (kind := set(words(each)) - NUMBERING) and kind <= ANIMALS]
    return {label for each in columns[:1] for label in pd.unique(table.text(each))} - {""}


def times_of_samples(table: Sheet, rate: float) -> Floats:
    """For a table with no time column, whose first row is at 0."""
    rows = table.cells.index.to_numpy()
    if table.unit != "line":
        return rows / rate
    if (skips := np.diff(rows, prepend=int(table.has_header)) > 1).any():
        raise table.error(
            skips.argmax(),
            "above it is a line with no number, which may or may not be a lost sample. With no time column, that "
            "would shift every later time. Keep only the header and the samples, or add a time column.",
        )
    return (rows - rows[0]) / rate


def seconds_from(first: datetime, second: datetime) -> float:
    if (first.tzinfo is None) != (second.tzinfo is None):
        raise InputError(
            "One clock's dates have a time zone, and the other's do not. Give both one, or neither."
        )
    return (second - first).total_seconds()
