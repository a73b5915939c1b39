"""The containers of events in an NWB file, as plain tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.tables import Sheet
from tdneuron.lab import sampling, switches
from tdneuron.lab.nwb.containers import endings, is_a, marks_events, opened, plain, sample_times
from tdneuron.lab.units import SAME_EVENT

TABLES = ("TimeIntervals", "EventsTable", "ActionsTable", "AnnotatedEventsTable")
TYPE_COLUMNS = ("state_type", "action_type", "ttl_type")  # of ndx-structured-behavior and ndx-events 0.3
CLOCKS = {"time", "onset", "timestamp", "timestamps"}
STATES = {"on": "on", "in": "on", "off": "off", "out": "off"}
GENERAL_NAME = re.compile(r"(.*[\W_])?(event|log|annotation|marker)s?(.?(table|series|log))?", re.IGNORECASE)
SIZE_UNIT = re.compile(
    r"[uµμmn]?[lg]|(micro|milli|nano)?(lit(er|re)|gram)s?|(drop|pellet|point|token|cent|dollar|euro)s?",
    re.IGNORECASE,
)
TRODES_LINE = "-1"  # the unit that trodes_to_nwb gives a digital line


def event_tables(source: Any) -> list[Sheet]:
    """A table for each container that holds events."""
    with opened(source) as (file, contents):
        tables = {}
        for path, container in contents.items():
            place = f"{file} ({path})"
            cells = None if path == "intervals/invalid_times" else _cells(container, place)
            if cells is not None and len(cells):
                tables[path] = Sheet(
                    _with_optional_annotation(cells, container.name), place, "row", container.name
                )
        _keep_labels_apart([each for path, each in tables.items() if is_a(contents[path], "LabeledEvents")])
    if not tables:
        raise InputError(
            f"{file} has no events. Put them in an EventsTable, TimeIntervals, BehavioralEvents, IntervalSeries, "
            "AnnotationSeries or a container of ndx-events."
        )
    return list(_named_apart(tables))


def _cells(container: Any, place: str) -> pd.DataFrame | None:
    if is_a(container, "AnnotatedEventsTable"):
        return _row_for_each_event(_table(container))
    if is_a(container, *TABLES):
        return _table(container)
    if is_a(container, "LabeledEvents"):
        return _labelled(container)
    if is_a(container, "Events"):
        return pd.DataFrame({"time": np.asarray(container.timestamps[:], float)})
    if is_a(container, "IntervalSeries"):
        return _intervals(sample_times(container, place), container)
    if marks_events(container):
        return _series(sample_times(container, place), container)
    return None


def _table(table: Any) -> pd.DataFrame:
    columns = {heading: _column(table[heading]) for heading in table.colnames} if len(table) else {}
    cells = pd.DataFrame({heading: column for heading, column in columns.items() if column is not None})
    if "event_type" not in cells:
        cells = cells.rename(columns=dict.fromkeys(TYPE_COLUMNS, "event_type"))
    # A column of the lab's own must not be taken for the standard's clock.
    rivals = CLOCKS - {"timestamp"} if "start_time" not in cells else CLOCKS
    cells = cells.rename(columns=lambda each: f"{each} column" if each.lower() in rivals else each)
    if {"timestamp", "event_type", "value"} <= set(
        cells
    ) and "status" not in cells:  # as Bpod's ports are saved
        status = cells["value"].astype(str).str.lower().map(STATES)
        if (status == "off").any():
            cells = cells.drop(columns="value").assign(status=status.fillna("point"))
    return cells


def _column(column: Any) -> list[Any] | None:
    """None for a column that only points to samples or to other events, or that holds images."""
    if is_a(column, "VectorIndex"):
        target = column.target
        if is_a(target, "DynamicTableRegion") and is_a(target.table, *TABLES):
            return None
        if (values := _column(target)) is None:
            return None
        cells = [values[start:stop] for start, stop in pairwise([0, *map(int, column.data[:])])]
        # Tags are joined, so that they can name an event or choose rows.
        return [", ".join(cell) for cell in cells] if values and isinstance(values[0], str) else cells
    if is_a(column, "DynamicTableRegion"):
        names = _row_names(column.table)
        return [names[row] for row in column.data[:]]
    if is_a(column, "TimeSeriesReferenceVectorData") or len(getattr(column.data, "shape", ())) > 2:
        return None
    return [plain(cell) for cell in column[:]]


def _row_names(table: Any) -> list[Any]:
    """From a column such as event_name, or else the first column of text, or else the rows' ids."""
    for heading in sorted(table.colnames, key=lambda each: not each.endswith(("name", "label"))):
        if not is_a(table[heading], "VectorIndex", "DynamicTableRegion"):
            cells = _column(table[heading])
            if cells and isinstance(cells[0], str):
                return cells
    return list(table.id[:])


def _row_for_each_event(kinds: pd.DataFrame) -> pd.DataFrame:
    """An AnnotatedEventsTable has a row for each kind of event, with lists of its times and their details."""
    if kinds.empty:
        return kinds
    counts = kinds["event_times"].map(len)
    lists = [
        heading
        for heading, column in kinds.items()
        if all(isinstance(cell, list) and len(cell) == n for cell, n in zip(column, counts, strict=True))
    ]
    events = kinds[counts > 0].explode(lists, ignore_index=True).infer_objects()
    return events.rename(columns={"event_times": "time", "label": "event"})


def _labelled(events: Any) -> pd.DataFrame:
    # Without its package, the class has the field that HDMF names after the dataset and its attribute.
    labels = dict(enumerate(plain(list(events.fields.get("labels", events.fields.get("data__labels"))))))
    names = pd.Series(
        [labels.get(code) or f"{events.name} {code}" for code in map(int, events.data[:])], dtype=str
    )
    time = np.asarray(events.timestamps[:], float)
    if set(names.str.lower()) == {"on", "off"}:
        return pd.DataFrame({"time": time, "status": names.str.lower()})
    return pd.DataFrame({"time": time, "event": names})


def _intervals(time: Floats, series: Any) -> pd.DataFrame:
    """A positive number starts an interval, and its negative ends it. Each number is a kind of interval."""
    data = np.asarray(series.data[:], int)
    cells = pd.DataFrame({"time": time, "status": np.where(data > 0, "on", "off")})
    cells = cells[np.cumsum(data > 0) > 0]  # an end before the first start only says how the session began
    if len(np.unique(data[data > 0])) > 1:
        cells["event"] = [f"{series.name} {abs(data[row])}" for row in cells.index]
    return cells


def _series(time: Floats, series: Any) -> pd.DataFrame:
    """The data may be annotations, sizes, a line's states, or numbers that say nothing."""
    cells, data = pd.DataFrame({"time": time}), np.asarray(series.data[:])
    if not data.size or data.size != len(time):
        return cells.assign(data=plain(data))
    if data.dtype.kind not in "fiub":
        return cells.assign(annotation=plain(data.ravel()))
    data, unit = np.ravel(series.get_data_in_units()), series.unit.strip()
    if SIZE_UNIT.fullmatch(unit):
        return cells.assign(magnitude=data)
    if _is_line(time, data, unit):
        rises, lasting = switches.edges(time, data > 0, counts_first=True)
        return pd.DataFrame({"time": rises, "duration": lasting})
    steps = np.diff(data)  # trial numbers and times only rise, which a few sizes may do by chance
    counts_up = (steps > 0).all() and (len(data) > 5 or (len(data) > 2 and (steps == 1).all()))
    return cells.assign(**{"data" if len(np.unique(data)) == 1 or counts_up else "value": data})


def _is_line(time: Floats, data: Floats, unit: str) -> bool:
    """Whether the data are two levels that take turns, or that are sampled quickly and evenly."""
    levels, gaps = np.unique(data), np.diff(time)
    if unit == TRODES_LINE and set(levels) <= {0, 1}:  # each of a day's epochs begins by repeating the state
        return True
    if len(levels) != 2 or not levels[0] <= 0 < levels[1]:
        return False
    return bool(np.diff(data).all()) or (sampling.could_be_a_line(gaps) and sampling.even_share(gaps) > 0.9)


def _with_optional_annotation(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """Annotations name the rows if every row has one, or if the container's own name is no event's."""
    if "annotation" not in cells:
        return cells
    given = cells["annotation"].fillna("").astype(str).str.strip() != ""
    if given.all() or (given.any() and GENERAL_NAME.fullmatch(name)):
        return cells
    return cells.rename(columns={"annotation": "optional annotation"})


def _keep_labels_apart(tables: list[Sheet]) -> None:
    """Licks and rewards may each be labelled "left" and "right". Their container's name then comes first."""
    labelled = [table for table in tables if "event" in table.cells]
    clashing = [
        table
        for table in labelled
        if any(
            other.name != table.name and table.cells["event"].isin(other.cells["event"]).any()
            for other in labelled
        )
    ]
    for table in clashing:
        table.cells["event"] = f"{table.name} " + table.cells["event"]


def _named_apart(tables: dict[str, Sheet]) -> Iterator[Sheet]:
    """Containers of one name that differ in their times take as much of their paths as tells them apart."""
    namesakes = defaultdict(list)
    for path, table in tables.items():
        namesakes[table.name].append(path)
    for path, table in tables.items():
        others = [each for each in namesakes[table.name] if each != path]
        if all(_are_twins(table, tables[each]) for each in others):
            yield table
        else:
            taken = {ending for each in others for ending in endings(each)}
            yield replace(table, name=next((each for each in endings(path) if each not in taken), path))


def _are_twins(one: Sheet, other: Sheet) -> bool:
    ours, theirs = _onsets(one), _onsets(other)
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=SAME_EVENT, equal_nan=True)


def _onsets(table: Sheet) -> Floats:
    cells = table.cells[table.cells["status"] != "off"] if "status" in table.cells else table.cells
    return np.sort(cells[table.column("start_time", "timestamp", "time")].to_numpy(float))
