"""A recording with its events, as they were read."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tdneuron import lab
from tdneuron.errors import InputError
from tdneuron.plot.style import MOST_POINTS, PALETTE, blank_figure, outline, plain, styled

if TYPE_CHECKING:
    from tdneuron.lab import Events, Recording

MOST_KINDS, CLOSE_UP = 24, 60.0


def session(events: Any = None, recording: Any = None) -> Figure:
    """Draw a recording above its events, whole and close up. Either may be left out, or be a file to read."""
    if events is None and recording is None:
        raise InputError("Give events, a recording, or both.")
    log = None if events is None else lab.read_events(events)
    trace = None if recording is None else lab.read_recording(recording)
    if log is not None and trace is not None:
        trace = trace.on_clock_of(log)
    kinds = [] if log is None else _kinds(log)
    times = np.concatenate([each.time for each in (log, trace) if each is not None])
    whole = times.min(), times.max()
    if log is not None:
        whole = whole[0], np.nanmax(log.time + log.duration, initial=whole[1])
    close = _close_up(kinds, trace, whole)

    heights = [] if trace is None else [1.5] if trace.control is None else [1.5, 0.7]
    heights += [0.2 + 0.17 * len(kinds)] if kinds else []
    figure = blank_figure((11, 2 * (sum(heights) + 0.9)))
    for panel, window in zip(figure.subfigures(2), (whole, close), strict=True):
        axes = styled(panel.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
        if trace is not None:
            _draw_recording(axes, trace, window)
        if kinds:
            _draw_events(axes[-1], kinds, window)
        margin = 0.005 * (window[1] - window[0]) or 1
        axes[-1].set(xlabel="time (s)", xlim=(window[0] - margin, window[1] + margin))
        axes[-1].ticklabel_format(axis="x", style="plain", useOffset=False)
        axes[0].set_title("The whole session" if window is whole else "Close up (shaded above)")
        for ax in axes if window is whole else ():
            ax.axvspan(*close, facecolor="0.9", edgecolor="0.75", zorder=0)
    return figure


def _kinds(log: "Events") -> list[tuple[str, pd.DataFrame]]:
    """The events under each label, rarest first. With too many kinds, the rarest share a row."""
    rows = pd.DataFrame({"time": log.time, "end": log.time + log.duration, "name": log.name})
    names = list(rows["name"].value_counts(ascending=True).index)
    own = names if len(names) <= MOST_KINDS else names[1 - MOST_KINDS :]
    groups = [
        (name if len(name) <= 30 else f"{name[:14]}…{name[-15:]}", rows["name"] == name) for name in own
    ]
    if len(own) < len(names):
        groups.append((f"{len(names) - len(own):,} rarer kinds", ~rows["name"].isin(own)))
    return [(plain(f"{' '.join(name.split())} ({chosen.sum():,})"), rows[chosen]) for name, chosen in groups]


def _close_up(kinds: Any, trace: "Recording | None", whole: tuple[float, float]) -> tuple[float, float]:
    """Around the middle one of a rare kind of event, such as a reward, that the recording covers."""
    first, last = whole if trace is None else (trace.time.min(), trace.time.max())
    covered = [rows["time"][rows["time"].between(first, last)].to_numpy() for _, rows in kinds]
    usable = [each for each in covered if len(each) >= 5] or [each for each in covered if len(each)]
    times = usable[0] if usable else np.array(whole) if trace is None else np.sort(trace.time)
    length = min(CLOSE_UP, (last - first) / 2)
    start = max(first, min(times[len(times) // 2] - length / 2, last - length))
    return start, start + length


def _draw_recording(axes: Any, trace: "Recording", window: tuple[float, float]) -> None:
    order = np.argsort(trace.time)
    time = trace.time[order]
    shown = (window[0] <= time) & (time <= window[1])
    # The line breaks at each gap that is wide enough to see.
    is_break = trace.gaps() & (np.diff(time) > (window[1] - window[0]) / MOST_POINTS)
    breaks = np.flatnonzero(is_break[shown[:-1] & shown[1:]]) + 1
    channels = [(plain(f"{trace.name:.22}"), trace.signal, "0.15"), ("control", trace.control, "0.55")]
    for ax, (label, values, color) in zip(axes, channels, strict=False):
        if values is not None:
            pieces = zip(np.split(time[shown], breaks), np.split(values[order][shown], breaks), strict=True)
            line = np.hstack([np.c_[np.array(outline(*piece)), [np.nan, np.nan]] for piece in pieces])
            ax.plot(*line, color=color, linewidth=0.6)
            ax.set_ylabel(label)


def _draw_events(ax: Any, kinds: Any, window: tuple[float, float]) -> None:
    sliver = (window[1] - window[0]) / MOST_POINTS or 1
    for row, (_, events) in enumerate(kinds):
        color = PALETTE[row % 6]
        shown = events[(events["time"] <= window[1]) & (np.fmax(events["time"], events["end"]) >= window[0])]
        # Of those that would be drawn on top of one another, one is enough.
        shown = shown.groupby(shown["time"].to_numpy() // sliver).agg({"time": "min", "end": "max"})
        lasting = shown.dropna()
        bars = np.c_[lasting["time"], lasting["end"] - lasting["time"]]
        ax.broken_barh(bars, (row - 0.25, 0.5), color=color, alpha=0.35, linewidth=0)
        ax.vlines(shown["time"], row - 0.4, row + 0.4, color=color, linewidth=0.8)
    ax.set_yticks(range(len(kinds)), [label for label, _ in kinds], fontsize="small")
    ax.set_ylim(len(kinds) - 0.4, -0.6)
