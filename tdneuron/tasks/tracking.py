"""An animal's path, and the stream that place cells make of it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from tdneuron import checks
from tdneuron.checks import Integers
from tdneuron.errors import InputError
from tdneuron.stream import Stream, checked_impulses, gaps_in, impulses_within, in_si, longest_interval
from tdneuron.tasks.place_cells import PlaceCells


def _by_sample(sample: Any, problem: str) -> InputError:
    return InputError(f"The path, sample {sample}: {problem}")


@dataclass(frozen=True, eq=False, repr=False)
class Tracking:
    """An animal's path: a `position` at each `time`, in seconds.

    Positions are shaped (sample,) on a track, or (sample, 2) in an arena. NaN marks lost tracking. `unit` is the
    unit of position, for a plot's axes. `read_tracking` makes one from a file.
    """

    time: Any
    position: Any
    _: KW_ONLY
    unit: str = ""  # of position, for a plot's axes
    error: Callable[[Any, str], InputError] = _by_sample  # a reader names the file's line instead

    def __post_init__(self) -> None:
        time = checks.finite_array("time", in_si("time", self.time), ndim=1)
        position = checks.array_with_gaps("position", self.position)
        if position.shape not in ((len(time),), (len(time), 1), (len(time), 2)) or len(time) < 2:
            raise InputError(
                f"position has shape {position.shape} and time has {len(time)} samples. A path needs "
                "at least two times, with x, or x and y, for each."
            )
        if (stalls := np.diff(time) <= 0).any():
            at = stalls.argmax() + 1
            raise self.error(
                at,
                f"time is {time[at]:.15g} s, after {time[at - 1]:.15g} s. Times must increase. "
                "Delete repeated samples, and give each session on its own.",
            )
        object.__setattr__(self, "time", time)
        object.__setattr__(self, "position", position.reshape(len(time), -1))
        if self.lost.all():
            raise self.error(0, "the position is missing, here and in every later sample.")

    def __repr__(self) -> str:
        return (
            f"<Tracking: {len(self.time):,} samples {('on a track', 'in an arena')[self.position.shape[1] - 1]}, "
            f"{self.time[0]:g} to {self.time[-1]:g} s, {self.lost.sum():,} lost>"
        )

    @property
    def lost(self) -> NDArray[np.bool_]:
        """Whether each sample's position is missing."""
        return np.isnan(self.position).any(axis=1)

    def cover(self, cells: PlaceCells) -> PlaceCells:
        """These cells, with this path's extent for any bounds that were left out."""
        if not isinstance(cells, PlaceCells):
            raise InputError(f"cells must be tasks.PlaceCells(n, width), not {cells!r:.80}.")
        seen = self.position[~self.lost]
        cells = cells.within(seen.min(axis=0), seen.max(axis=0))
        beyond = np.maximum(cells.low - self.position, self.position - cells.high).max(axis=1) > cells.width
        if beyond.any() and not cells.circular:
            raise self.error(
                beyond.argmax(),
                f"the position {self.position[beyond.argmax()].tolist()} is more than a field's width outside the "
                f"cells, which run from {list(cells.low)} to {list(cells.high)}. Check their unit, or widen them.",
            )
        return cells

    def stream(
        self,
        cells: PlaceCells,
        *,
        reward_rate: Any = None,
        reward_times: Any = None,
        rewards: Any = None,
        max_gap: Any = None,
        split: bool = False,
    ) -> Any:
        """A `Stream` of these cells' rates or, with `split`, a list of one for each stretch between gaps.

        `reward_rate` is a number, one for each sample, a function of the arrays x (and y), or place cells, whose
        rates become its columns. `reward_times` and `rewards` are impulses, as in `Stream`.

        Lost tracking is a gap, and so is an interval that `Stream` would refuse. With `max_gap`, those of up to
        that many seconds are bridged instead.
        """
        cells, stretches = self.cover(cells), self._stretches(max_gap, split)
        paid, sizes = checked_impulses(reward_times, rewards, self.time)
        inside, unseen = impulses_within(paid, [self.time[rows] for rows in stretches])
        if len(unseen):
            raise self.error(
                np.searchsorted(self.time, unseen[0]),
                f"the reward at {unseen[0]:g} s falls where the position is not known. "
                "Leave it out, or bridge the gap with max_gap.",
            )
        if isinstance(reward_rate, PlaceCells):
            reward_rate = self.cover(reward_rate)
        stretches = self._with_rewarded_rows(stretches, reward_rate)
        streams = []
        for rows, here in zip(stretches, inside, strict=True):
            seen = rows[~self.lost[rows]]
            features = cells.rates(self.position[seen])
            if len(seen) < len(rows):
                features = make_interp_spline(self.time[seen], features, k=1)(self.time[rows])
            successors = isinstance(reward_rate, PlaceCells) and reward_rate == cells
            streams.append(
                Stream(
                    time=self.time[rows],
                    features=features,
                    reward_rate=features if successors else self._rate(reward_rate, rows),
                    reward_times=paid[here],
                    rewards=sizes[here],
                    max_gap=np.inf,  # any gap that is left was allowed
                )
            )
        return streams if split else streams[0]

    def _stretches(self, max_gap: Any, split: bool) -> list[Integers]:
        """The tracked samples from each gap to the next. One alone spans no time, and is left out."""
        rows = np.flatnonzero(~self.lost)
        time = self.time[rows]
        gaps = gaps_in(time, longest_interval(self.time, max_gap))
        if max_gap is None:
            gaps = np.union1d(gaps, np.flatnonzero(np.diff(rows) > 1) + 1)
        if len(gaps) and not split:
            k, lengths = gaps[0], time[gaps] - time[gaps - 1]
            raise self.error(
                rows[k - 1] + 1,
                f"{'tracking is lost' if self.lost[rows[k - 1] + 1] else 'there are no samples'} between "
                f"{time[k - 1]:.15g} s and {time[k]:.15g} s. The path has {len(gaps)} gap(s), the longest of "
                f"{lengths.max():g} s. Pass split=True for a stream of each stretch, or max_gap=… to bridge "
                "gaps of up to that many seconds.",
            )
        stretches = [each for each in np.split(rows, gaps) if len(each) > 1]
        if not stretches:
            raise InputError("The path has no two tracked samples without a gap between them. Raise max_gap.")
        return stretches

    def _with_rewarded_rows(self, stretches: list[Integers], reward_rate: Any) -> list[Integers]:
        """A reward given for each sample is known even where the position is not, and must not be lost with it."""
        if isinstance(reward_rate, PlaceCells) or callable(reward_rate):
            return stretches
        rate = self._rate(reward_rate, np.arange(len(self.time)))
        if not np.ndim(rate):
            return stretches
        rate = checks.floats("reward_rate", rate).reshape(len(rate), -1)
        is_known, dropped = np.isfinite(rate).min(axis=1), (np.nan_to_num(rate) != 0).max(axis=1)
        spans = [np.arange(rows[0], rows[-1] + 1) for rows in stretches]
        dropped[np.concatenate(spans)] = False
        if dropped.any():
            raise self.error(
                dropped.argmax(),
                "reward_rate is not 0 here, where the position is not known. Set it to 0 or NaN, or bridge the "
                "gap with max_gap.",
            )
        return [rows[is_known[rows] | ~self.lost[rows]] for rows in spans]

    def _rate(self, given: Any, rows: Integers) -> Any:
        if isinstance(given, PlaceCells):
            return given.rates(self.position[rows])
        if callable(given):
            return given(*self.position[rows].T)
        rate = in_si("reward_rate", given, "hertz")
        if not np.ndim(rate):
            return rate
        if len(rate) != len(self.time):
            raise InputError(
                f"reward_rate has {len(rate)} samples; give one for each of the path's {len(self.time)}."
            )
        return np.asarray(rate)[rows]
