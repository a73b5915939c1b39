"""Recordings of dopamine."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from datetime import datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.io.tables import Sheet, read_table
from tdneuron.lab import nwb, units, wavelengths
from tdneuron.lab import recording_columns as columns
from tdneuron.lab.clocks import check_against_others, check_one_clock, check_rate, seconds_from
from tdneuron.lab.events import Events
from tdneuron.lab.reading import Reading

GAP = 1.9  # times the usual interval: a lost sample exceeds it, and jitter does not


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """A recorded `signal` at each `time`, in seconds. The times may be uneven, and NaN in the signal marks a gap.

    `control` is a channel that does not sense dopamine, such as that at 415 nm, at the same times. `read_recording`
    fills in `readings`, which says how the file was read.
    """

    time: Any
    signal: Any
    name: str = "signal"
    control: Any = None
    _: KW_ONLY
    readings: tuple[Reading, ...] = ()

    def __post_init__(self) -> None:
        time = units.times("time", self.time, ndim=1)
        fields = {"time": time, "signal": checks.array_with_gaps("signal", self.signal)}
        if self.control is not None:
            fields["control"] = checks.array_with_gaps("control", self.control)
        for field, values in fields.items():
            if values.shape != time.shape:
                raise InputError(
                    f"{field} has shape {values.shape}; give one value for each of {len(time)} times."
                )
        if (gaps := np.isnan(fields["signal"])).all():
            raise InputError(f"The recording's {self.name} holds no numbers.")
        # A reader has checked the times whose unit it could not know.
        longest = units.LONGEST_KNOWN if self.readings else units.LONGEST
        units.check_span("The recording", np.ptp(time), longest, is_log=False)
        for field, values in fields.items():
            object.__setattr__(self, field, values[~gaps] if gaps.any() else values)

    def __repr__(self) -> str:
        return f"<Recording: {len(self.time)} samples of {self.name}, {self.time.min():g} to {self.time.max():g} s>"

    def gaps(self) -> NDArray[np.bool_]:
        """For each interval between samples, in order of time, whether samples are missing from it."""
        intervals = np.diff(np.sort(self.time))
        return intervals > GAP * _usual(intervals)

    def on_clock_of(self, log: Events) -> "Recording":
        """This recording with its times counted from the start of `log`, if both were read from dates. Otherwise
        itself.
        """
        ours, theirs = (each.readings[0].start if each.readings else None for each in (self, log))
        if ours is None or theirs is None:
            return self
        readings = tuple(replace(each, start=theirs) for each in self.readings)
        return replace(self, time=self.time + seconds_from(theirs, ours), readings=readings)


def read_recording(
    source: Any,
    signal: str | None = None,
    *,
    time: str | None = None,
    unit: str | None = None,
    rate: float | None = None,
    channel: int | str | None = None,
    control: str | Literal[False] | None = None,
    where: Mapping[str, Any] | None = None,
    sheet: str | None = None,
) -> Recording:
    """Read a `Recording` from a table, an NWB file or a data frame. `describe` shows how it was read.

    - `signal`, `time` and `control` name columns, where the file leaves a choice. `control=False` keeps no control.
    - `unit` is that of the times, such as "ms".
    - `rate` is in Hz, for times that count samples, or for rows that are samples and have no times.
    - `channel` is a wavelength in nm, or a fibre of an NWB series.
    - `where` keeps only some rows, as in `{"day": 2}`.
    - `sheet` names a sheet of an Excel workbook.
    """
    given = [name for name, value in locals().items() if name != "source" and value is not None]
    if isinstance(source, Recording):
        _refuse(given, "This recording is read already")
        return source
    if rate is not None:
        rate = units.positive("rate", rate)
        _refuse([name for name in given if name == "unit"], "With a rate, times count samples")
    if control is True:
        raise InputError("control must name a column, or be False for none.")
    if is_nwb := nwb.is_nwb(source):
        unused = [name for name in given if name not in ("signal", "channel", "control")]
        _refuse(unused, "An NWB series has its own times, and no rows or sheets")
        table, notes = nwb.recording_table(source, signal)
        signal, unit = None, "s"
    else:
        is_table = isinstance(source, Sheet)
        table, notes = source if is_table else table_of(source, signal, time, control, where, sheet), ()
    reader = _Reader(table, where, None if time is None else table.column(str(time)), unit, rate, notes)
    return reader.recording(signal, channel, control, is_nwb)


def table_of(source: Any, signal: Any, time: Any, control: Any, where: Any, sheet: str | None) -> Sheet:
    """The table that `read_recording` reads under these options, and would also take in the file's place."""
    labels = list(map(str, where)) if isinstance(where, Mapping) else []
    named = [str(each) for each in (signal, time, control) if each]
    return read_table(source, {}, labels, (*named, *labels, *columns.KNOWN), sheet)


class _Reader:
    """Takes channels from a table, and keeps account of the columns that it uses."""

    def __init__(
        self, table: Sheet, where: Any, time: str | None, unit: str | None, rate: float | None, notes: Any
    ) -> None:
        self.whole, self.table = table, table if where is None else table.where(where)
        self.time, self.unit, self.rate, self.is_time_given = time, unit, rate, time is not None
        self.used = {table.column(name): "chooses rows" for name in where or ()}
        self.notes = [*notes, *[f"{len(self.table):,} of {len(table):,} rows are kept."] * bool(where)]
        self.leds = wavelengths.Leds.of(self.table)
        if rate:
            check_rate(self.table, rate)

    def recording(self, signal: Any, channel: Any, control: Any, is_nwb: bool) -> Recording:
        table, leds = self.table, self.leds
        control = table.column(str(control)) if control else control
        taken = (control, self.time, *self.used, *(() if self.time else columns.clocks_in(table)))
        offered = table.headings[1:] if is_nwb else columns.signals_in(table)
        offered = [each for each in offered if each not in taken]
        heading = columns.choose_signal(
            table,
            offered if signal is None else [table.column(str(signal))],
            None if leds else channel,
            "channel" if is_nwb else "signal",
        )
        self.time = self.time or columns.choose_clock(table, heading)
        light = leds.sensor(heading, channel) if leds else None
        times, values, start = self._channel(heading, light, "signal")

        by_rows = leds and leds.has_control and light != wavelengths.CONTROL
        if control is False:
            if not by_rows and not columns.controls_of(offered, heading):
                raise InputError(
                    f"{table.source} has no control for {heading!r}, so control=False or --no-control has no "
                    "effect. Leave it out."
                )
            kept = None
        elif control is None and by_rows:
            kept = self._control(heading, wavelengths.CONTROL, times, start)
        elif control == heading:
            raise InputError(f"{heading!r} is both the signal and the control. Name another column for one.")
        else:
            control = control or columns.choose_control(table, offered, heading)
            colour = (wavelengths.colour_of(control) or light) if control and leds else None
            kept = self._control(control, colour, times, start) if control else None
        ignored = tuple(each for each in table.headings if each and each not in self.used)
        reading = Reading(table.source, self.used, ignored, tuple(dict.fromkeys(self.notes)), start)
        return Recording(times, values, heading, kept, readings=(reading,))

    def _channel(self, heading: str, light: int | None, role: str) -> tuple[Floats, Floats, datetime | None]:
        """The times and values of a column, in the rows of one LED if they take turns, and the clock's start."""
        table = self.table
        own = self.time
        if role == "control" and wavelengths.wavelength_of(own or ""):
            own = next(iter(columns.own_clocks(table, heading)), own)
        if own == heading:
            raise InputError(f"{heading!r} is both the time and the {role}. Name another column for one.")
        times, start = self._times(own)
        values = table.numbers(heading, blank=np.nan)
        if (untimed := np.isnan(times) & ~np.isnan(values)).any():
            raise table.error(
                untimed.argmax(), f"{own} is empty or infinite. Give it a time, or delete the row."
            )
        rows = ~np.isnan(times)
        if self.leds and light:
            rows &= self.leds.rows(light)
            self.used[self.leds.heading] = "which LED is on"
            self.notes.append(f"The {role} is the {rows.sum():,} rows at {light} nm, of {len(table):,}.")
        self.used.setdefault(heading, role)
        if role == "signal":
            if np.isnan(values[rows]).all():
                raise InputError(f"In {table.source}, {heading!r} holds no numbers.")
            table = table.rows(rows)
            wavelengths.check_one_channel(table, heading, values[rows])
            check_one_clock(table, times[rows])
        return times[rows], values[rows], start

    def _times(self, heading: str | None) -> tuple[Floats, datetime | None]:
        # Rows count from the top of the file, whichever of them are kept.
        table = self.whole if heading is None else self.table
        times, stated = columns.times_in(table, heading, self.unit, self.rate)
        seconds = times.seconds
        if heading is None:
            seconds = seconds[table.cells.index.isin(self.table.cells.index)]
            self.notes.append(f"There is no time column, so times count the file's {stated}, from 0.")
        else:
            self.used[heading] = (
                f"time, {'as dates' if times.start else f'in {stated}' if stated else 'taken as s'}"
            )
        if not stated:
            span = 0 if np.isnan(seconds).all() else np.nanmax(seconds) - np.nanmin(seconds)
            units.check_span(f"The column {heading!r} of {table.source}", span, is_log=False)
            if not self.is_time_given:
                check_against_others(table, str(heading), seconds, table.headings)
        return seconds, times.start

    def _control(self, heading: str, light: int | None, times: Floats, start: datetime | None) -> Floats:
        """At the signal's times. It holds its first and last values for about a sample, and is NaN beyond."""
        own, values, own_start = self._channel(heading, light, "control")
        if start and own_start:
            own = own + seconds_from(start, own_start)
        if np.array_equal(own, times):
            return values
        if not len(own):
            return np.full(len(times), np.nan)
        order = np.argsort(own)
        own, values = own[order], values[order]
        reach = GAP * _usual(np.diff(own))
        is_near = (own[0] - reach <= times) & (times <= own[-1] + reach)
        return np.where(is_near, np.interp(times, own, values), np.nan)


def _usual(intervals: Floats) -> float:
    return float(np.median(intervals[intervals > 0])) if intervals.any() else 0.0


def _refuse(options: list[str], why: str) -> None:
    if options:
        name = options[0]
        flag = name if name in ("signal", "channel", "control") else f"recording-{name}"
        raise InputError(f"{why}, so {name}=… or --{flag} has no effect. Leave it out.")
