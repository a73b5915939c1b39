"""Telling a log from a recording, by what its columns hold."""

from pathlib import Path
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import TDNeuronError
from tdneuron.io.sheet import Sheet, key
from tdneuron.lab import headings, nwb, sampling
from tdneuron.lab import recording_columns as columns
from tdneuron.lab.recordings import table_of

LOG, RECORDING = "log", "recording"
LABELS = ("name", "label")  # of events in a log, but of the animal or the region in a recording
FEWEST_LEVELS = 10  # in a signal; the sizes or codes of events have fewer


def kinds_in(path: Path, **options: Any) -> tuple[tuple[str, ...], Sheet | None]:
    """A recording that has digital lines or named events is both. So is a file that may be either.

    Also gives the file's table, if it has one, as `read_recording` would read it under these `options`.
    """
    if path.is_dir():
        return (LOG,), None
    if nwb.is_nwb(path):
        return (LOG, RECORDING), None
    try:
        table = table_of(path, *map(options.get, ("signal", "time", "control", "where", "sheet")))
        return _kinds_of(table), table
    except (TDNeuronError, OSError):
        return (LOG, RECORDING), None


def _kinds_of(table: Sheet) -> tuple[str, ...]:
    names, signals = table.find(*headings.NAME), columns.signals_in(table)
    numbers = {
        each: columns.numbers_in(table, each) for each in table.headings if table.headings.count(each) == 1
    }
    texts = {each: table.text(each) for each, values in numbers.items() if not len(values)}
    numbers = {each: values for each, values in numbers.items() if len(values) > 1}
    if not _is_sampled(table, numbers, signals, has_text=any((each != "").any() for each in texts.values())):
        return (LOG,)
    named = np.mean(table.text(names) != "") if names else 0
    if named > 0.5 and key(names or "") not in LABELS:
        return (LOG,)
    has_lines = any(np.ptp(each) and columns.is_line(each) and not each.min() for each in numbers.values())
    return (LOG, RECORDING) if 0 < named <= 0.5 or has_lines else (RECORDING,)


def _is_sampled(table: Sheet, numbers: dict[str, Floats], signals: list[str], has_text: bool) -> bool:
    """Whether a column takes many values, at even intervals if anything gives the intervals."""
    clocks = [each for each, values in numbers.items() if np.mean(np.diff(values) > 0) > 0.9]
    levels = [len(np.unique(numbers[each])) for each in signals if each in numbers and each not in clocks]
    if max(levels, default=0) < FEWEST_LEVELS:
        return False
    steps = [np.diff(numbers[each]) for each in clocks]
    # A count of rows is even in a log too, so it decides only where there is no other clock.
    steps = [each for each in steps if np.median(each) != 1] or steps
    dates = [each for each in columns.clocks_in(table) if each not in numbers]
    return any(sampling.even_share(each) > 0.75 for each in steps) if steps else bool(dates) or not has_text
