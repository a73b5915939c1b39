"""Experience in real time: features and rewards, sampled at any times."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError

# Times the upper quartile of the intervals, which even Poisson samples exceed only once in a million.
GAP = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stream:
    """Experience in continuous time, for `ContinuousTD`: features and rewards, sampled at any times.

    `features` is a (sample, feature) array with a row for each `time`. Times are seconds or Brian2 quantities.
    Between samples, the features and the reward rate are taken to change linearly.

    Reward can come in two ways. `reward_rate` is a flow, in reward per second: one number, one for each sample, or a
    (sample, cumulant) array to give each column a value of its own. `rewards` are impulses, delivered at
    `reward_times`: one size for all (1 by default), one for each, or an (impulse, cumulant) array.

    An interval between samples that is longer than `max_gap` is refused. By default that is ten times the usual
    interval. `Stream.split_at_gaps` makes a stream of each unbroken stretch instead.
    """

    time: Any
    features: Any
    reward_rate: Any = None
    reward_times: Any = None
    rewards: Any = None
    max_gap: Any = None

    def __post_init__(self) -> None:
        time = _increasing(self.time)
        features = _by_sample("features", self.features, len(time))
        if features.ndim != 2 or not features.shape[1]:
            raise InputError(
                f"features must be (sample, feature), but its shape is {features.shape}. "
                "For a single feature x, pass x[:, None]."
            )
        times, rewards = checked_impulses(self.reward_times, self.rewards, time)
        rate = features if self.reward_rate is self.features else _rate(self.reward_rate, features)
        if not rate.ndim:
            rate = np.full((len(time), *rewards.shape[1:]), rate)
        if not len(times):
            rewards = np.zeros((0, *rate.shape[1:]))
        if rewards.shape[1:] != rate.shape[1:] or not rate.size:
            raise InputError(
                f"reward_rate has shape {rate.shape} and rewards {rewards.shape}. "
                "Give both the same columns, and at least one, or give neither any."
            )
        limit = longest_interval(time, self.max_gap)
        if len(gaps := gaps_in(time, limit)):
            k = gaps[0]
            raise InputError(
                f"There is a gap of {time[k] - time[k - 1]:g} s between sample {k - 1} (at {time[k - 1]:g} s) and "
                f"sample {k}, and max_gap is {limit:g} s. Use Stream.split_at_gaps(…) to learn from each stretch "
                f"in turn, or bridge every gap with straight lines by a max_gap above {np.diff(time).max():g}."
            )
        arrays = {"time": time, "features": features, "reward_rate": rate}
        for name, array in (arrays | {"reward_times": times, "rewards": rewards}).items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    @classmethod
    def split_at_gaps(cls, *, max_gap: Any = None, **arguments: Any) -> list["Stream"]:
        """A list of streams, one for each stretch between gaps. It takes the arguments of `Stream`.

        A lone sample between two gaps is left out.
        """
        time = _increasing(arguments.get("time"))
        whole, limit = cls(**arguments, max_gap=time[-1] - time[0]), longest_interval(time, max_gap)
        edges = pairwise([0, *gaps_in(time, limit), len(time)])
        stretches = [slice(start, stop) for start, stop in edges if stop - start > 1]
        if not stretches:
            raise InputError(f"Every interval is longer than max_gap, which is {limit:g} s. Raise it.")
        paid = whole.reward_times
        inside, lost = impulses_within(paid, [time[each] for each in stretches])
        if len(lost):
            raise InputError(
                f"The reward at {lost[0]:g} s falls in a gap, where the features are not known. "
                "Leave it out, or raise max_gap."
            )
        return [
            cls(
                time=time[each],
                features=whole.features[each],
                reward_rate=whole.reward_rate[each],
                reward_times=paid[here],
                rewards=whole.rewards[here],
                max_gap=limit,
            )
            for each, here in zip(stretches, inside, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = f"from {self.time[0]:g} s to {self.time[-1]:g} s"
        return f"<Stream of {len(self):,} samples of {self.features.shape[1]:,} features, {span}>"

    @property
    def weights_shape(self) -> tuple[int, ...]:
        """(feature,), or (feature, cumulant) if the reward has columns."""
        return (self.features.shape[1], *self.reward_rate.shape[1:])

    @property
    def reward_samples(self) -> checks.Integers:
        """For each impulse, the sample that ends its interval."""
        return np.searchsorted(self.time, self.reward_times).clip(1)

    def in_columns(self) -> tuple[Floats, Floats]:
        """`reward_rate` and `rewards`, with one column if they had none."""
        rate = self.reward_rate.reshape(len(self), -1)
        return rate, self.rewards.reshape(-1, rate.shape[1])


def in_si(name: str, value: Any, unit: str = "second") -> Any:
    """Numbers as they are, and Brian2 quantities, which must have this unit, as numbers."""
    if isinstance(value, list | tuple):
        return [in_si(name, each, unit) for each in value]
    if not hasattr(value, "dimensions"):
        return value
    import brian2

    if not brian2.have_same_dimensions(value, getattr(brian2, unit)):
        raise InputError(f"{name} must be plain numbers or in {unit}s, but its unit is {value.dimensions}.")
    return np.asarray(value)[()]


def duration(name: str, value: Any) -> float:
    seconds = checks.number(name, in_si(name, value))
    if seconds <= 0:
        raise InputError(f"{name} must be more than 0 seconds, but it is {value!r}.")
    return seconds


def _increasing(given: Any) -> Floats:
    time = _by_sample("time", in_si("time", given))
    if time.ndim != 1 or len(time) < 2:
        raise InputError(f"time must be a list of at least two times, but its shape is {time.shape}.")
    if (stalled := np.diff(time) <= 0).any():
        k = stalled.argmax() + 1
        raise InputError(
            f"time must increase, but sample {k} is at {time[k]} s and sample {k - 1} at {time[k - 1]} s. "
            "Drop repeated samples, and make a new Stream wherever the clock starts again."
        )
    return time


def _by_sample(name: str, given: Any, n_samples: int | None = None) -> Floats:
    array = checks.floats(name, given)
    if array.ndim and n_samples not in (None, len(array)):
        raise InputError(
            f"{name} has {len(array)} samples and time has {n_samples}, so sample "
            f"{min(len(array), n_samples or 0)} is in only one of them. Give {name} one row for each time."
        )
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(
            f"{name}{where} is {np.atleast_1d(array)[*where]}. Give sample {where[0]} finite numbers, or drop it."
        )
    return array


def _rate(given: Any, features: Floats) -> Floats:
    """If it equals the features it is that very array, so that it is held and saved once."""
    given = 0.0 if given is None else in_si("reward_rate", given, "hertz")
    rate = _by_sample("reward_rate", given, len(features))
    if rate.ndim > 2:
        raise InputError(f"reward_rate must be (sample,) or (sample, cumulant), but it is {rate.shape}.")
    return features if np.array_equal(rate, features) else rate


def checked_impulses(given_times: Any, sizes: Any, time: Floats) -> tuple[Floats, Floats]:
    """In order of time."""
    if given_times is None and sizes is not None:
        raise InputError(
            "rewards are impulses, and need reward_times. For a flow of reward, use reward_rate."
        )
    times = in_si("reward_times", () if given_times is None else given_times)
    times = checks.finite_array("reward_times", np.atleast_1d(times), ndim=1)
    rewards = checks.finite_array("rewards", 1.0 if sizes is None else sizes)
    if not rewards.ndim:
        rewards = np.full(len(times), rewards)
    if rewards.ndim > 2 or len(rewards) != len(times):
        raise InputError(
            f"rewards has shape {rewards.shape}; give one number, or a row for each of the {len(times)} reward_times."
        )
    if (outside := (times < time[0]) | (times > time[-1])).any():
        k = outside.argmax()
        raise InputError(
            f"reward_times[{k}] is {times[k]} s, outside the samples, which run from {time[0]} s to {time[-1]} s."
        )
    order = np.argsort(times, kind="stable")
    return times[order], rewards[order]


def impulses_within(paid: Floats, stretches: list[Floats]) -> tuple[list[Any], Floats]:
    """For each stretch of sample times, which of the times `paid` it spans. Also those that none spans."""
    inside = [(time[0] <= paid) & (paid <= time[-1]) for time in stretches]
    return inside, paid[~np.any(inside, axis=0)]


def longest_interval(time: Floats, max_gap: Any) -> float:
    if max_gap is None:
        median, quartile = np.quantile(np.diff(time), [0.5, 0.75], method="lower")
        return GAP * float(min(quartile, 5 * median))  # with many gaps, the quartile is itself one
    return np.inf if isinstance(max_gap, float) and max_gap == np.inf else duration("max_gap", max_gap)


def gaps_in(time: Floats, limit: float) -> checks.Integers:
    """The sample after each gap. An interval that exceeds the limit only by rounding is none."""
    return np.flatnonzero(np.diff(time) > limit + 4 * np.spacing(np.abs(time).max())) + 1
