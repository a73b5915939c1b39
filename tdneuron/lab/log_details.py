"""How long a log's events last, and how large they are. `events` has a `row` of the table for each."""

from typing import Any

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.times import is_clock, unit_of
from tdneuron.lab import headings, switches, units
from tdneuron.lab.log_columns import LogColumns

STATUS_OF_WORD = dict.fromkeys(headings.ON, 1.0) | dict.fromkeys(headings.OFF, 0.0)
STATUS_OF_FLAG = dict.fromkeys(("1", "on", "true", "high"), 1.0) | dict.fromkeys(
    ("0", "-1", "off", "false", "low"), 0.0
)
# The share of rows that may repeat the last 1 or 0, in pairs that lost a row here and there.
MOST_REPEATS = 0.34
FEWEST_ROWS = 10  # that make a column of any name look like on and off


def known_columns(columns: LogColumns) -> list[str]:
    """The free ones that this module may read."""
    texts = [each for each in columns.free if columns.table.cells[each].dtype.kind not in "fiub"]
    worded = [
        each for each in texts if columns.cells(each) <= {*STATUS_OF_WORD, "on", "off", *headings.INSTANT}
    ]
    return [*columns.called("duration", *headings.STOP, *headings.MAGNITUDE), *worded]


def with_durations(columns: LogColumns, events: pd.DataFrame) -> pd.DataFrame:
    """With a `duration`, and without the rows that only mark an event's end."""
    duration, status = _stated_durations(columns, events), _status(columns, events)
    if status is None:
        return events.assign(duration=duration)
    if n_ends := np.count_nonzero(status == 0):
        columns.notes.append(f"Rows that mark an end give durations, and are no events: {n_ends:,} of them.")
    paired = switches.paired(events["time"].to_numpy(), events["event"].to_numpy(), status)
    return events.assign(duration=np.where(np.isnan(duration), paired, duration))[status != 0]


def _stated_durations(columns: LogColumns, events: pd.DataFrame) -> Floats:
    """From a column of durations, or else of ends. One that names its unit is preferred."""
    given, row = columns.options.duration, events["row"].to_numpy()
    table = columns.table.rows(np.isin(np.arange(len(columns.table)), row))
    offered = [*columns.called("duration"), *columns.called(*headings.STOP)]
    usable = [each for each in offered if table.has_numbers(each) or is_clock(table, each)]
    for heading in [given] if given else sorted(usable, key=lambda each: not unit_of(each)[1]):
        is_end = bool(set(headings.words(heading)) & set(headings.OFF))
        stated = columns.seconds(heading, table=table, is_length=True)
        if is_end:
            counts_from_origin = columns.used.get(columns.options.origin or "") != "time"
            stated = (
                stated - events["time"].to_numpy() + (columns.origins()[row] if counts_from_origin else 0)
            )
            if not given and (stated < 0).sum() > (stated >= 0).sum():  # such as a clock's offset
                continue
        if (is_negative := stated < 0).any():
            problem = (
                f"{heading!r} makes a negative duration. Correct it, or pass ignore={heading!r} or --ignore."
            )
            raise table.error(is_negative.argmax(), problem)
        columns.take("end" if is_end else "duration", heading)
        return stated
    for heading in set(columns.called("duration")[:1]) - set(usable):
        columns.seconds(heading, table=table)  # it is blank, or else refused
    return np.full(len(row), np.nan)


def _status(columns: LogColumns, events: pd.DataFrame) -> Floats | None:
    """1 for a row that starts an event, 0 for one that ends it, and NaN for an instant."""
    row, names = events["row"].to_numpy(), events["event"].to_numpy()
    if heading := columns.options.status:
        return _checked(
            columns, heading, row, _meanings(columns, heading, STATUS_OF_WORD | STATUS_OF_FLAG)[row], True
        )
    sizes, usual = columns.called(*headings.MAGNITUDE), columns.called(*headings.STATUS)
    for heading in (
        []
        if columns.is_bids
        else dict.fromkeys(each for each in [*usual, *columns.free] if each not in sizes)
    ):
        if columns.table.cells[heading].dtype.kind in "fiub":
            levels = columns.table.cells[heading].to_numpy(float, na_value=np.nan)[row]
        else:
            worded = _meanings(columns, heading, STATUS_OF_WORD)[row]
            if (is_paired := _has_both(names, worded)).any():
                return _checked(columns, heading, row, np.where(is_paired, worded, np.nan), is_paired)
            levels = _meanings(columns, heading, STATUS_OF_FLAG)[row]
        if (levels == 0).any() and (
            status := _switched(columns, heading, events, levels, heading in usual)
        ) is not None:
            columns.take("on or off", heading)
            return status
    return None


def _has_both(names: Any, status: Floats) -> Any:
    """For each row, whether its event has both starts and ends."""
    if not (status == 0).any():
        return np.zeros(len(names), bool)
    return pd.Series(status).groupby(names).transform("nunique").to_numpy() == 2


def _checked(columns: LogColumns, heading: str, row: Any, status: Floats, must_be_known: Any) -> Floats:
    columns.take("on or off", heading)
    cells, numbers = pd.Series(columns.table.text(heading)[row]).str.lower(), columns.numbers(heading)
    status = status if numbers is None else np.where(np.isnan(numbers[row]), np.nan, numbers[row] > 0)
    if (is_odd := np.isnan(status) & must_be_known & ~cells.isin(headings.INSTANT).to_numpy()).any():
        problem = f"{heading} is {cells[is_odd.argmax()]!r}. Write start or stop, on or off, or 1 or 0."
        raise columns.table.error(row[is_odd.argmax()], problem)
    return status


def _switched(
    columns: LogColumns, heading: str, events: pd.DataFrame, levels: Floats, is_usual: bool
) -> Floats | None:
    """1 and 0, or on and off, may also be sizes or a trial's condition. They are ends only if they take turns."""
    time, names = events["time"].to_numpy(), events["event"].to_numpy()
    found = switches.switched(time, names, levels)
    if is_usual and found.repeats == 0:
        return found.status
    if is_usual and found.n_rows >= FEWEST_ROWS and found.repeats > MOST_REPEATS and found.is_sampled:
        raise InputError(
            f"In {columns.table.source}, {heading!r} looks like a digital line, with a row for each sample. Choose one "
            f"line's rows with where=…, ignore the column of names, and pass lines={heading!r} or --line."
        )
    if is_usual and not found.n_rows:  # as a line in volts does
        found = switches.switched(time, names, np.sign(levels))
    if is_usual:
        is_suspect = found.n_rows >= 4 and found.repeats <= MOST_REPEATS
    else:  # a condition that alternates from trial to trial is on for as long as it is off
        is_suspect = found.n_rows >= FEWEST_ROWS and found.repeats == 0 and not 0.5 < found.duty < 2
    if is_suspect:
        raise InputError(
            f"In {columns.table.source}, {heading!r} takes turns between on and off, as if half the rows only marked "
            f"an end. If so, pass status={heading!r} or --status. If not, pass magnitude={heading!r} or "
            f"ignore={heading!r}."
        )
    return None


def _meanings(columns: LogColumns, heading: str, of_word: dict[str, float]) -> Floats:
    codes, cells = pd.factorize(columns.table.text(heading))
    return np.array([of_word.get(cell.lower(), np.nan) for cell in cells])[codes]


def magnitudes(columns: LogColumns, events: pd.DataFrame) -> Floats:
    """From a column such as water_volume, or else one for all events, or else one called after the event."""
    table, given, sizes = columns.table, columns.options.magnitude, np.full(len(events), np.nan)
    general = [each for each in headings.MAGNITUDE if not (columns.is_bids and each in ("volume", "size"))]
    candidates = [
        each for each in columns.called(*general) if each.lower() != "size" or table.has_numbers(each)
    ]
    shared = given or next(iter(candidates), None)
    words = {word for heading in columns.free for word in headings.words(heading)[:1]}
    chosen: dict[str, list[str]] = {}
    for event in events.loc[events["row"].notna(), "event"].unique():
        own = []
        if not given and (shared or "").lower() != "magnitude" and set(headings.words(event)[:1]) <= words:
            own = list(
                filter(table.has_numbers, columns.called(*(f"{event}_{size}" for size in headings.SIZES)))
            )
            own += [] if shared else _called_after(columns, event, events)
        if heading := next(iter(own), shared):
            chosen.setdefault(heading, []).append(event)
    for heading, names in chosen.items():
        is_chosen = (events["event"].isin(names) & events["row"].notna()).to_numpy()
        rows, place = np.unique(events["row"].to_numpy()[is_chosen].astype(int), return_inverse=True)
        theirs = table.rows(np.isin(np.arange(len(table)), rows))
        is_flag = not theirs.has_numbers(heading) and columns.cells(heading) <= {"true", "false", "yes", "no"}
        sizes[is_chosen] = (theirs.flags(heading) if is_flag else theirs.numbers(heading, np.nan))[place]
        columns.used[heading] = "magnitude" if heading == shared else f"magnitude of {', '.join(names)}"
    return sizes


def _called_after(columns: LogColumns, event: str, events: pd.DataFrame) -> list[str]:
    rows = np.isin(np.arange(len(columns.table)), events.loc[events["event"] == event, "row"])
    alike = sorted(
        (each for each in columns.free if each.casefold() == event.casefold()), key=lambda each: each != event
    )
    return [each for each in alike[:1] if columns.table.rows(rows).has_numbers(each)]


def doubts(columns: LogColumns, events: pd.DataFrame) -> dict[str, str]:
    """For each event that would always pay the same, any unread column that may say that it did not."""
    found: dict[str, str] = {}
    events = events[events["row"].notna()]
    sizes = events.groupby("event")["magnitude"].nunique()
    switching = [
        each
        for each, role in columns.used.items()
        if role == "on or off" and columns.numbers(each) is not None
    ]
    for heading in [] if columns.options.magnitude else [*columns.free, *switching]:
        words = set(headings.words(heading))
        if not words & headings.OF_OUTCOME or words & headings.OF_OTHER:
            continue
        if words <= set(headings.STATUS) and columns.numbers(heading) is None:  # such as a task's state
            continue
        cells = pd.Series(columns.table.text(heading)[events["row"].to_numpy(int)]).replace("", None)
        kinds = cells.groupby(events["event"].to_numpy()).nunique()
        for event in kinds.index[(kinds > 1) & (sizes <= 1)]:
            found.setdefault(
                event,
                f"In {columns.table.source}, {heading!r} differs from one {event!r} to the next, and was not read. If "
                f"it is the size, pass magnitude={heading!r} or --magnitude. "
                f"If not, pass ignore={heading!r} or --ignore.",
            )
    for heading, event in ((each, headings.stamped_event(each)) for each in columns.free):
        theirs = events[events["event"] == event]
        numbers = columns.numbers(heading) if len(theirs) else None
        if (
            numbers is not None
            and (numbers[theirs["row"].to_numpy(int)] > theirs["time"] + units.SAME_EVENT).all()
        ):
            found[str(event)] = (
                f"In {columns.table.source}, {heading!r} is later than the time of each {event!r}. If it is the "
                f"true time, pass time={heading!r} or --time. If not, pass ignore={heading!r} or --ignore."
            )
    return found
