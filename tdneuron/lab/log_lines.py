"""Columns that are digital lines, whose rising edges are events."""

from typing import Any

import numpy as np
import pandas as pd

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.lab import headings, sampling, switches
from tdneuron.lab.log_columns import LogColumns

MOST_BETWEEN = 0.2  # of an analog line's samples that may lie between its two levels


def lines_in(columns: LogColumns) -> list[str]:
    """Those that were named, or else those that have no level but 0 and one other."""
    options = columns.options
    if options.lines or options.status or options.magnitude or options.duration:
        return list(options.lines)
    sizes = columns.called(*headings.MAGNITUDE, "duration")
    return [each for each in columns.free if each not in sizes and _is_binary(columns, each)]


def _is_binary(columns: LogColumns, heading: str) -> bool:
    cells = columns.table.cells[heading]
    if cells.dtype.kind not in "fiub":
        return columns.cells(heading) <= {"0", "1", "true", "false"}
    return bool(cells.isin([0, 1]).all() or (len(cells) > 10 and cells.nunique() == 2 and cells.min() == 0))


def events_of(columns: LogColumns, line: str, time: Floats) -> Any:
    table, is_given = columns.table, line in columns.options.lines
    numbers = columns.numbers(line)
    levels = table.flags(line).astype(float) if numbers is None else numbers
    order = np.flatnonzero(~np.isnan(levels + time))
    order = order[np.argsort(time[order], kind="stable")]
    time, levels, gaps = time[order], levels[order], np.diff(time[order])
    share = levels if np.isin(levels, [0, 1]).all() else (levels - levels.min()) / (np.ptp(levels) or 1)
    if np.mean(np.abs(share - 0.5) < 0.25) > MOST_BETWEEN:
        raise InputError(
            f"In {table.source}, {line!r} does not keep to two levels, as a digital line that rises does."
        )
    is_high = share > 0.5
    is_sampled = len(gaps) > 10 and sampling.could_be_a_line(gaps)
    if not (is_given or is_sampled) and (is_high[1:] & is_high[:-1]).any():
        raise InputError(
            f"In {table.source}, {line!r} is 1 in neighbouring rows that are not evenly sampled. If it is a digital "
            f"line that stays high, pass lines={line!r} or --line. If each row is an event of that size, pass "
            f"magnitude={line!r} or --magnitude."
        )
    event = table.name if table.name and columns.called(*headings.STATUS)[:1] == [line] else line
    columns.used[line] = f"a digital line, which rises at each {event}"
    if is_sampled and is_high[0]:
        columns.notes.append(f"{line!r} is already high in the first row, which counts as no event.")
    rises, lasting = switches.edges(time, is_high, counts_first=not is_sampled)
    columns.notes += [f"{line!r} never rises."] * (not len(rises))
    return pd.DataFrame({"time": rises, "event": event, "duration": lasting})
