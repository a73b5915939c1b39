"""Event logs."""

import difflib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """One session's log: the `time` in seconds and the `name` of each event. They are sorted by time.

    `magnitude` is the size of a reward, and `duration` is how long a cue or a perturbation lasts. Either may be left
    out, or be NaN where it does not apply. A duration of 0, which BIDS gives to an instant, counts as NaN.

    `read_events` fills in two more fields. `readings` says how each table was read, and `doubts` says why an event
    cannot safely be used as a reward, for any event of which that is so.
    """

    time: Any
    name: Any
    magnitude: Any = None
    duration: Any = None
    _: KW_ONLY
    readings: tuple[Reading, ...] = ()
    doubts: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        time = units.times("time", self.time, ndim=1)
        if not len(time):
            raise InputError("There are no events. Give at least one.")
        self._check_span(np.ptp(time))
        fields = {"time": time, "name": _as_text(self.name)}
        optionals = {"magnitude": self.magnitude, "duration": units.in_seconds("duration", self.duration)}
        for optional, given in optionals.items():
            blank = np.full(len(time), np.nan)
            fields[optional] = blank if given is None else checks.array_with_gaps(optional, given)
        for name, values in fields.items():
            if values.shape != time.shape:
                raise InputError(f"{name} has shape {values.shape}; give one for each of {len(time)} times.")
        if (negative := fields["duration"] < 0).any():
            raise InputError(f"The event at {time[negative.argmax()]:g} s has a negative duration.")
        fields["duration"][fields["duration"] == 0] = np.nan
        self._check_span(np.nanmax(time + fields["duration"], initial=time.max()) - time.min())
        # Then by name, so that the order of a file's rows never matters.
        order = np.lexsort((pd.factorize(fields["name"], sort=True)[0], time))
        for name, values in fields.items():
            object.__setattr__(self, name, values[order])

    def _check_span(self, span: float) -> None:
        # A reader has checked the times whose unit it could not know.
        units.check_span("The log", span, units.LONGEST_KNOWN if self.readings else units.LONGEST)

    def first(self, event: str, *, after: str, name: str) -> "Events":
        """Return a copy with a new event, `name`, at the first `event` that follows each `after`.

        For example, `first("lick", after="drop", name="consumed")` marks the first lick after each drop. The new
        event takes the drop's magnitude. A lick that follows two drops gives two events at one time.
        """
        present = list(pd.unique(self.name))
        if (
            not isinstance(name, str)
            or not name.strip()
            or name.casefold() in {each.casefold() for each in present}
        ):
            raise InputError(f"name must be one that the log does not have yet, not {name!r:.80}.")
        (lick,), (drop,) = (spellings([str(each)], present) for each in (event, after))
        if lick == drop:
            raise InputError(f"event and after are both {lick!r}. Name two different events.")
        licks, is_drop = self.time[self.name == lick], self.name == drop
        following = np.searchsorted(licks, self.time[is_drop])
        sizes = self.magnitude[is_drop][following < len(licks)]
        return replace(
            self,
            time=np.append(self.time, licks[following[: len(sizes)]]),
            name=np.append(self.name, [name] * len(sizes)),
            magnitude=np.append(self.magnitude, sizes),
            duration=np.append(self.duration, np.full(len(sizes), np.nan)),
            doubts={**self.doubts, **({name: self.doubts[drop]} if drop in self.doubts else {})},
        )

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in pd.Series(self.name).value_counts().items())
        return f"<Events from {self.time[0]:g} to {self.time[-1]:g} s: {counts:.300}>"


class LongEvents(Events):
    """Events that may span more than one day's log can: a design, or a saved log that was checked before."""

    def _check_span(self, span: float) -> None:
        pass


def _as_text(names: Any) -> Any:
    """Each distinct name is kept once. NumPy's own strings would all take the room of the longest."""
    given = np.asarray(names, object)
    codes, distinct = pd.factorize(given.ravel(), use_na_sentinel=False)
    return np.array(
        [unicodedata.normalize("NFC", np.asarray(name, str).item()) for name in distinct], object
    )[codes].reshape(given.shape)


def spellings(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """For each name as the log spells it, the wanted name that it stands for. Letter case may differ."""
    found = {}
    for name in wanted:
        alike = [each for each in present if each.casefold() == unicodedata.normalize("NFC", name).casefold()]
        unclaimed = [each for each in alike if each == name or each not in wanted]
        if len(unclaimed) > 1:
            raise InputError(
                f"The log has events called {' and '.join(map(repr, unclaimed))}. If they are the same event, "
                "spell them alike; if not, rename one."
            )
        if not unclaimed:
            near = difflib.get_close_matches(name, present, 1)
            raise InputError(
                f"The log has no event {name!r}. {f'Did you mean {near[0]!r}? ' if near else ''}"
                f"It has {', '.join(map(repr, sorted(present))):.1000}."
            )
        found[unclaimed[0]] = name
    return found
