"""Finding that a recording's clock is offset from its log's, or runs at another rate.

Responses add up, across the events of one kind, only where the clocks agree. So each offset and drift is scored by
the power in the event-triggered means of the signal, once that is whitened so that a response's onset stands out.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting.observed import FEWEST_STEPS, are_neighbours, binned
from tdneuron.lab.fitting.predictors import first_after_reward
from tdneuron.lab.recordings import Recording

FEWEST_EVENTS, MOST_EVENTS, MOST_KINDS = 5, 200, 6
# A recording may cover a small part of its log. One far longer than its log is more likely counted in samples.
SPAN_RATIOS = (1 / 20, 4)
RESPONSE = 1.0  # seconds over which power is summed
LARGEST_OFFSET, LARGEST_OFFSET_WITH_DRIFT = 1800.0, 30.0
LARGEST_DRIFT, MOST_DRIFTS = 0.03, 150  # on either side
LEAST_DRIFT = 0.5  # seconds in a day; the ladder itself allows for less
PARTS = 3  # of a day, which are also checked on their own
CLEAR = 10  # standard deviations of the power at other offsets
OFFSET_GAIN, DRIFT_GAIN = 2.0, 1.3  # how many times the power must grow


@dataclass(frozen=True)
class Misalignment:
    """What the log has at time t, the recording has at t + `offset` + `drift` (t - `start`)."""

    offset: float
    drift: float
    start: float

    def __str__(self) -> str:
        side = "after" if self.offset > 0 else "before"
        offset = f"responses start {abs(self.offset):.4g} s {side} their events"
        if not self.drift:
            return offset
        rate = f"the recording's clock runs {abs(self.drift):.2g} s a second {'fast' if self.drift > 0 else 'slow'}"
        return f"{rate}, and at first {offset}" if self.offset else rate

    def corrected(self, recording: Recording) -> Recording:
        return replace(
            recording, time=self.start + (recording.time - self.start - self.offset) / (1 + self.drift)
        )


def check_overlap(experiment: Experiment, day: int, recording: Recording) -> None:
    events = experiment.events[experiment.events["day"] == day]
    log, recorded = events["time"].agg(["min", "max"]).tolist(), [recording.time.min(), recording.time.max()]
    sensed = [row for name in experiment.stimuli for row in experiment.perceived(name).index]
    stimuli = events["time"][events.index.isin(sensed)]
    if not SPAN_RATIOS[0] * np.ptp(log) <= np.ptp(recorded) <= SPAN_RATIOS[1] * np.ptp(log):
        problem = "their lengths are far apart"
    elif len(stimuli) < FEWEST_EVENTS:
        raise InputError(
            f"{experiment.on_day(day)}The log has {len(stimuli)} cues and rewards, and a fit needs "
            f"{FEWEST_EVENTS}. Name more of its events as cues, or leave this recording out."
        )
    elif stimuli.between(*recorded).sum() < FEWEST_EVENTS:
        problem = f"fewer than {FEWEST_EVENTS} cues and rewards fall within the recording"
    else:
        return
    raise InputError(
        f"{experiment.on_day(day)}The clocks do not match: the log runs from {log[0]:.10g} to {log[1]:.10g} and the "
        f"recording from {recorded[0]:.10g} to {recorded[1]:.10g}, so {problem}. Both must be in seconds, not "
        "milliseconds or samples, and count from the same moment. If they do, cut the longer."
    )


def misalignment(
    experiment: Experiment, day: int, recording: Recording, lags: range, most_drifts: int = MOST_DRIFTS
) -> Misalignment | None:
    """None if responses start in the first half of a kernel with these `lags` all day, or if there are none to see."""
    step, (first, end) = experiment.step, experiment.day_start[day : day + 2]
    steps, signal = binned(experiment, day, recording.time, recording.signal)
    if len(steps) < FEWEST_STEPS:
        return None
    width, length = units.steps_in(RESPONSE, step), end - first
    whitened, trains = _whitened(steps - first, signal, length, step), _trains(experiment, day)
    far, near = (
        max(min(units.steps_in(each, step), length // 2), lags.stop + width)
        for each in (LARGEST_OFFSET, LARGEST_OFFSET_WITH_DRIFT)
    )
    padded = np.pad(whitened, far + int(LARGEST_DRIFT * length) + 1)
    origin = (len(padded) - length) // 2

    def power(drift: float, reach: int) -> Floats:
        """At each lag from -`reach`."""
        windows = sliding_window_view(padded, 2 * reach)
        starts = (origin - reach + (train * (1 + drift)).astype(int) for train in trains)
        return np.sum([windows[each].sum(axis=0) ** 2 / len(each) for each in starts], axis=0)

    def summed(values: Floats) -> Any:
        return np.convolve(values, np.ones(width), "valid")

    steady = summed(power(0, far))
    nearby = steady[far - near : far + near]
    usual = np.median(nearby)
    clear = CLEAR * max(1.48 * np.median(abs(nearby - usual)), np.sqrt(2 * usual))
    aligned = steady[far + lags.start : far + max(lags.stop // 2 - width, 0) + 1].max() - usual

    def best_of(drifts: Floats) -> tuple[float, float]:
        return max((summed(power(each, near)).max() - usual, each) for each in drifts)

    spacing = max(0.5 * width, 1) / length
    count = min(int(LARGEST_DRIFT / spacing), most_drifts)
    coarse = best_of(spacing * np.arange(-count, count + 1))[1]
    drifting, drift = best_of(
        np.clip(coarse + spacing * np.linspace(-1, 1, 21), -LARGEST_DRIFT, LARGEST_DRIFT)
    )
    is_far = count and abs(drift) * length >= max(LEAST_DRIFT / step, 3)
    if is_far and drifting > max(
        DRIFT_GAIN * (steady.max() - usual), steady.max() - usual + clear / 2, clear
    ):
        by_lag, reach = power(drift, near), near
    elif steady.max() - usual > max(OFFSET_GAIN * aligned, aligned + clear / 2, clear):
        by_lag, reach, drift = power(0, far), far, 0.0
    else:
        return None
    # On a regular schedule, a whole number of trials away fits nearly as well. The nearest is the likeliest.
    windows = summed(by_lag) - usual
    peaks = np.flatnonzero(
        (windows >= 0.9 * windows.max()) & (windows == ndimage.maximum_filter1d(windows, width))
    )
    opens = peaks[abs(peaks - reach).argmin()]
    within = by_lag[opens : opens + width]
    onset = opens + np.argmax(within > within.max() / 3) - reach
    return Misalignment(float(onset * step), float(drift), float(experiment.time[first]))


def check_throughout(experiment: Experiment, day: int, recording: Recording, lags: range) -> None:
    """A clock that jumps can be right for most of a day, and no one correction mends it."""
    edges = np.linspace(recording.time.min(), recording.time.max(), PARTS + 1)
    for start, stop in pairwise(edges):
        kept = (start <= recording.time) & (recording.time <= stop)
        if kept.sum() < FEWEST_STEPS:
            continue
        if found := misalignment(
            experiment, day, Recording(recording.time[kept], recording.signal[kept]), lags, 0
        ):
            raise InputError(
                f"{experiment.on_day(day)}The clocks seem not to match from {start:.0f} to {stop:.0f} s, where "
                f"{found}. One may have jumped, as when frames are dropped. Mend its times, or cut the recording. If "
                'the clocks are right, pass clock="trust" or --clock trust.'
            )


def _whitened(steps: Integers, signal: Floats, length: int, step: float) -> NDArray[np.float32]:
    """What the last step does not predict, in standard deviations. Gaps are 0, and artefacts are clipped."""
    quick = signal - ndimage.uniform_filter1d(signal, max(units.steps_in(10, step), 10), mode="nearest")
    memory = quick[1:] @ quick[:-1] / (quick @ quick or 1)
    news = (quick[1:] - memory * quick[:-1]) * are_neighbours(steps)
    whitened = np.zeros(length, np.float32)
    whitened[steps[1:]] = np.clip(news / (news.std() or 1), -5, 5)
    return whitened


def _trains(experiment: Experiment, day: int) -> list[Floats]:
    """The times of each kind of event, in steps from the day's start: cues and rewards, then the commonest."""
    events, start = (
        experiment.events[experiment.events["day"] == day],
        experiment.time[experiment.day_start[day]],
    )
    counts = events["event"].value_counts()
    names = sorted(counts.index, key=lambda name: name not in experiment.stimuli)[:MOST_KINDS]
    times = [events["time"][events["event"] == name].to_numpy() for name in names]
    for name in [name for name in names if name not in experiment.stimuli]:
        own = events[events["event"] == name].drop_duplicates("step").set_index("step")["time"]
        if len(firsts := first_after_reward(experiment, own.index.to_numpy(), day)):
            times.append(own[firsts].to_numpy())
    return [(each[:: -(-len(each) // MOST_EVENTS)] - start) / experiment.step + 1e-4 for each in times]
