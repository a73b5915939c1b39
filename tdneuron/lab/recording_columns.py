"""What each column of a recording stands for: a clock, a signal, a control, or none of them."""

from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.sheet import Sheet, key
from tdneuron.io.times import NO_FIXED_LENGTH, UNITS, Times, is_clock, read_times, unit_of
from tdneuron.lab import headings
from tdneuron.lab.clocks import times_of_samples
from tdneuron.lab.wavelengths import LED_COLUMN, WAVELENGTH, controls_among, wavelength_of, without_light

TIME = tuple(map(key, headings.TIME))
KNOWN = (*headings.TIME, *headings.SAMPLE, *LED_COLUMN)
FEWEST_ROWS = 4  # from which a column's values show what it is


def signals_in(table: Sheet) -> list[str]:
    """The columns that could be a signal or its control."""
    # A data frame's index is saved under no heading, or comes back as "Unnamed: 0".
    named = [each for each in table.headings if each and "Unnamed: " not in each and not _names_a_clock(each)]
    named = [
        table.column(each)
        for each in named
        if key(unit_of(each)[0]) not in map(key, (*headings.RATE, *KNOWN))
    ]
    numeric = [each for each in named if table.has_numbers(each)]
    return [each for each in numeric if _varies(table, each)] if numeric else named


def is_line(values: Floats) -> bool:
    """Whether they have two whole levels, or one."""
    return bool((values % 1 == 0).all() and np.isin(values, [values.min(), values.max()]).all())


def numbers_in(table: Sheet, heading: str) -> Floats:
    """Those of a column that are finite, or none if it also has text."""
    try:
        values = table.floats(heading)
    except InputError:
        return np.empty(0)
    return values[np.isfinite(values)]


def _varies(table: Sheet, heading: str) -> bool:
    """Unlike a constant, a digital line or a counter. A column with a fault is kept, so that it is reported."""
    values = numbers_in(table, heading)
    if len(values) < FEWEST_ROWS:
        return len(values) != 1 or len(table) < FEWEST_ROWS  # a lone number is a setting
    steps = np.diff(values)
    counts = (values % 1 == 0).all() and ((steps >= 0).all() or np.mean(steps == 1) > 0.9)
    return bool(steps.any()) and not (counts or is_line(values))


def choose_signal(table: Sheet, offered: list[str], channel: Any, option: str) -> str:
    """The one column that is no control, or that is of this channel. `option` is what would name it."""
    if channel is None:
        controls = controls_among(offered)
        chosen = list(controls) or offered
        # A control that belongs to no signal may be one itself, as in "control" beside "treated" and "sham".
        chosen += [
            each for each in offered if each not in chosen and not any(each in c for c in controls.values())
        ]
    else:
        chosen = [each for each in offered if key(each) == key(str(channel))]
        nm = key(str(channel)).removesuffix("nm")
        chosen = chosen or [each for each in offered if str(wavelength_of(each)) == nm]
        fibre = [each for each in offered if wavelength_of(each) and without_light(each) == key(str(channel))]
        chosen = chosen or list(controls_among(fibre)) or fibre
    if len(chosen) == 1:
        return chosen[0]
    if chosen:
        problem = f"has several columns that could be the signal: {_listed(chosen)}"
    elif channel is not None and offered:
        raise InputError(
            f"{table.source} has no channel {channel!r} in {_listed(offered)}. Change channel=… or --channel, "
            "or leave it out."
        )
    else:
        problem = f"has no signal, since clocks, counters and digital lines are none: it has {_listed(table.headings)}"
    raise InputError(f"{table.source} {problem}. Name the signal with {option}=… or --{option}.")


def controls_of(offered: list[str], signal: str) -> list[str]:
    return controls_among(list(dict.fromkeys([*offered, signal]))).get(signal, [])


def choose_control(table: Sheet, offered: list[str], signal: str) -> str | None:
    found = controls_of(offered, signal)
    if len(found) > 1:
        raise InputError(
            f"{table.source} has several controls for {signal!r}: {_listed(found)}. Name one with control=… or "
            "--control, or pass control=False or --no-control."
        )
    return found[0] if found else None


def clocks_in(table: Sheet) -> list[str]:
    """The columns that may time the rows, with the most usual names first."""
    if not table.has_header:
        first = table.headings[0]
        rises = is_clock(table, first) or np.mean(np.diff(table.numbers(first, blank=np.nan)) > 0) > 0.9
        return [first] if len(table.headings) > 1 and len(table) > 1 and rises else []
    usual = [each for each in table.headings if key(_stem(each)) in TIME]
    usual.sort(key=lambda each: (unit_of(each)[1] not in ("", "s"), TIME.index(key(_stem(each)))))
    others = [each for each in table.headings if _names_a_clock(each)]
    return usual or others or [each for each in table.headings if key(each) in headings.SAMPLE]


def own_clocks(table: Sheet, signal: str) -> list[str]:
    """Those of the same wavelength as this column."""
    return [each for each in clocks_in(table) if wavelength_of(each) == wavelength_of(signal)]


def choose_clock(table: Sheet, signal: str) -> str | None:
    clocks = clocks_in(table)
    usable = own_clocks(table, signal) or [each for each in clocks if not wavelength_of(each)]
    if len(usable) == 1 or (usable and key(_stem(usable[0])) in TIME):
        return table.column(usable[0])
    if clocks:
        problem = "several clocks" if usable else f"no clock for {signal!r}, but only"
        raise InputError(
            f"{table.source} has {problem}: {_listed(clocks)}. Name the one to use with time=… or --recording-time."
        )
    return None


def times_in(table: Sheet, heading: str | None, unit: str | None, rate: float | None) -> tuple[Times, str]:
    """With NaN for empty cells. Also gives the unit if the file or the user stated it, and otherwise ""."""
    if heading is None:
        return Times(_row_numbers(table, rate), "s"), f"rows at {rate:g} Hz"
    stated = unit_of(WAVELENGTH.sub("", heading).strip("_ "))[1]
    if rate is not None:
        counts = None if is_clock(table, heading) or stated in UNITS else table.numbers(heading, blank=np.nan)
        if counts is None or (counts % 1 > 0).any():
            raise InputError(
                f"In {table.source}, {heading!r} holds times and not counts of samples, so a rate has no effect. "
                "Leave rate=… or --recording-rate out."
            )
        return Times(counts / rate, "s"), f"samples at {rate:g} Hz"
    counted = key(heading) in headings.SAMPLE or stated in NO_FIXED_LENGTH
    if unit is None and (counted or (not table.has_header and _counts_by_one(table, heading))):
        raise InputError(
            f"In {table.source}, the column {heading!r} counts samples. Give their rate with rate=… or "
            "--recording-rate."
        )
    times = read_times(table, heading, unit or (stated if stated in UNITS else None), blank=True)
    return times, times.unit if unit or stated or times.unit not in UNITS else ""


def _row_numbers(table: Sheet, rate: float | None) -> Floats:
    if rate is None:
        raise InputError(
            f"{table.source} has no column 'time'; it has {_listed(table.headings)}. Name one with time=… or "
            "--recording-time, or give the rows' rate with rate=… or --recording-rate."
        )
    return times_of_samples(table, rate)


def _counts_by_one(table: Sheet, heading: str) -> bool:
    return not is_clock(table, heading) and np.mean(np.diff(table.numbers(heading, blank=np.nan)) == 1) > 0.9


def _stem(heading: str) -> str:
    return unit_of(WAVELENGTH.sub("", heading).strip("_ "))[0]


def _names_a_clock(heading: str) -> bool:
    *before, last = headings.words(_stem(heading)) or [""]
    return key(_stem(heading)) in TIME or (last in headings.STAMPS and set(before) <= headings.CLOCKS)


def _listed(names: list[str]) -> str:
    return f"{', '.join(repr(each) for each in names if each):.300}"
