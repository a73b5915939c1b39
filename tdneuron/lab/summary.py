"""What was read from a log or a recording, for a user to check."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from tdneuron.errors import InputError
from tdneuron.lab.events import Events
from tdneuron.lab.recordings import Recording

MOST_ROWS, MOST_IN_BRIEF, WIDTH = 60, 6, 110


def summary(read: Events | Recording) -> dict[str, Any]:
    """As plain data, with times in seconds. A typical value is a median, and NaN where there is none."""
    if not isinstance(read, Events | Recording):
        raise InputError(
            f"Give what read_events or read_recording returns, not a {type(read).__name__}, to describe."
        )
    return {
        "kind": "log" if isinstance(read, Events) else "recording",
        "tables": [asdict(each) | {"start": each.start and each.start.isoformat()} for each in read.readings],
        "span": [float(read.time.min()), float(read.time.max())],
    } | (_of_log(read) if isinstance(read, Events) else _of_recording(read))


def _of_log(log: Events) -> dict[str, Any]:
    rows = pd.DataFrame({"time": log.time, "size": log.magnitude, "duration": log.duration})
    events = [
        {
            "event": name,
            "count": len(each),
            "typical_gap": float(each["time"].diff().dropna().median()),
            "typical_duration": float(each["duration"].dropna().median()),
            "sizes": [float(each["size"].min()), float(each["size"].max())],
            "size_0": int((each["size"] == 0).sum()),
        }
        for name, each in rows.groupby(log.name)
    ]
    return {"events": events, "doubts": dict(log.doubts)}


def _of_recording(recording: Recording) -> dict[str, Any]:
    intervals, is_gap = np.diff(np.sort(recording.time)), recording.gaps()
    gaps, sampled = intervals[is_gap], float(intervals[~is_gap].sum())
    return {
        "signal": recording.name,
        "samples": len(recording.time),
        "rate": int((~is_gap).sum()) / sampled if sampled else np.nan,
        "gaps": {"count": len(gaps), "total": float(gaps.sum()), "longest": float(gaps.max(initial=0))},
        "control": recording.control is not None,
    }


def describe(read: Events | Recording) -> str:
    """Text to print, which says how `Events` or a `Recording` were read: the columns used, and what they hold."""
    facts = summary(read)
    lines = [_headline(facts)]
    for table in facts["tables"]:
        about = list(_about(table))
        if len(facts["tables"]) > 1:
            about = [f"{table['source']}: {' '.join(about)}"]
        lines += about
    lines += _doubts(facts) if facts["kind"] == "log" else [_gaps(facts), _control(facts)]
    rows = _event_table(facts["events"]) if facts["kind"] == "log" else []
    return "\n".join([_paragraphs(lines), *rows])


def in_brief(read: Events | Recording) -> str:
    """The same in a few lines."""
    facts = summary(read)
    lines = [_headline(facts)]
    if facts["kind"] == "log":
        counts = [f"{each['count']:,} {_shown(each['event'])}" for each in facts["events"]]
        lines += [f"Events: {_some(counts, 2 * MOST_IN_BRIEF)}."]
    else:
        lines += [f"{_gaps(facts)} {_control(facts)}"]
    about = list(dict.fromkeys(line for table in facts["tables"] for line in _about(table)))
    if len(about) > MOST_IN_BRIEF:
        about[MOST_IN_BRIEF:] = ["tdneuron inspect shows the rest."]
    return _paragraphs([*lines, " ".join(about), *_doubts(facts)])


def _headline(facts: dict[str, Any]) -> str:
    (first, last), sources = facts["span"], [table["source"] for table in facts["tables"]]
    if facts["kind"] == "log":
        held = _counted(sum(each["count"] for each in facts["events"]), "event")
    else:
        rate = "" if np.isnan(facts["rate"]) else f" at {facts['rate']:.4g} Hz"
        held = f"{_counted(facts['samples'], 'sample')} of {_shown(facts['signal'])}{rate}"
    span = f"from {round(first, 3):.13g} to {round(last, 3):.13g} s ({_length(last - first)})"
    return f"{_some(sources, 2) + ': a' if sources else 'A'} {facts['kind']} of {held}, {span}"


def _about(table: dict[str, Any]) -> Iterator[str]:
    if table["used"]:
        yield f"Used: {_some([f'{heading!r} ({role})' for heading, role in table['used'].items()])}."
    if table["ignored"]:
        yield f"Ignored: {_some(list(map(repr, table['ignored'])))}."
    if table["start"]:
        yield f"Times count from {table['start'].replace('T', ' ')}."
    yield from table["notes"]


def _doubts(facts: dict[str, Any]) -> list[str]:
    return [f"Doubt about {name!r} as a reward: {why}" for name, why in facts.get("doubts", {}).items()]


def _gaps(facts: dict[str, Any]) -> str:
    count, total, longest = facts["gaps"].values()
    if not count:
        return "No gaps."
    return f"Gaps: {count:,}, of {_length(total)} in all; the longest is {_length(longest)}."


def _control(facts: dict[str, Any]) -> str:
    return "A control channel is kept." if facts["control"] else "No control channel."


def _event_table(events: list[dict[str, Any]]) -> list[str]:
    rows = [("event", "count", "typical gap", "typical duration", "sizes")]
    for each in events[:MOST_ROWS]:
        low, high = each["sizes"]
        sizes = "-" if np.isnan(low) else f"{low:g}" if low == high else f"{low:g} to {high:g}"
        sizes += f" ({each['size_0']:,} of size 0)" if each["size_0"] and low != high else ""
        lengths = _length(each["typical_gap"]), _length(each["typical_duration"])
        rows.append((_shown(each["event"]), f"{each['count']:,}", *lengths, sizes))
    width = max(len(row[0]) for row in rows)
    lines = [f"  {name:<{width}}{n:>10}{gap:>13}{lasts:>18}  {sizes}" for name, n, gap, lasts, sizes in rows]
    return lines + [f"  and {len(events) - MOST_ROWS:,} more kinds of event"] * (len(events) > MOST_ROWS)


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _length(seconds: float) -> str:
    if np.isnan(seconds):
        return "-"
    unit, size = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 180 else ("s", 1)
    return f"{seconds / size:.3g} {unit}"


def _shown(name: str) -> str:
    """On one line, and with nothing that a terminal would act on."""
    return f"{name if name.isprintable() else repr(name):.60}"


def _some(items: list[str], most: int = MOST_ROWS) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _paragraphs(lines: list[str]) -> str:
    wrapper = textwrap.TextWrapper(WIDTH, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    return "\n".join([lines[0], *(wrapper.fill(line) for line in lines[1:] if line)])
