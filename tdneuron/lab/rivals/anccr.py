"""ANCCR: dopamine as the adjusted net contingency for causal relations (Jeong and others, 2022)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.backends.jit import inlined, kernel
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.showing import short_repr
from tdneuron.lab.theories import Theory
from tdneuron.ranges import Range
from tdneuron.rules.rule import parameter

MAX_KINDS = 100
BETWEEN_DAYS = 5.0  # seconds from one day's last event to the next day's first


@dataclass(frozen=True, kw_only=True)
class ANCCR(Theory):
    """Dopamine as the adjusted net contingency for causal relations (Jeong and others, 2022).

    The animal learns what precedes each meaningful event, and dopamine reports how much an event causes those.

    - `alpha`, `extra_alpha` and `extra_decay` set the learning rate at event n, which is `alpha + extra_alpha
      exp(-extra_decay n)`.
    - `k` is how many times as fast the baseline rates are learned. They are updated every `dt` seconds.
    - `T` is the time constant of memory, in seconds. By default it is 1.2 mean intervals between rewards. A list has
      a value for each cue, reward and omission in the log.
    - `w` is the weight of the forward contingency, and 1 - `w` that of the backward one.
    - `theta` is the threshold above which an event counts as a cause.
    - `alpha_R` is the learning rate for the sizes of rewards.
    - `beta` is a reward's inborn importance.
    - `min_rate` is the baseline rate below which an event has no forward contingency.

    An omission is a reward of 0, or an event called "omission". One that is not logged has no effect.
    """

    alpha: float = parameter(0.02, low=0, high=1)
    k: float = parameter(1.0, low=0)
    T: float | Sequence[float] | None = None
    w: float = parameter(0.5, low=0, high=1)
    theta: float = parameter(0.6, low=0)
    alpha_R: float = parameter(0.2, low=0, high=1)
    beta: float = parameter(1.0, low=0)
    dt: float = parameter(0.2, low=1e-3)
    min_rate: float = parameter(0.001, low=1e-12)
    extra_alpha: float = parameter(0.0, low=0, high=1)
    extra_decay: float = parameter(0.1, low=0)

    held = ("alpha_R", "beta", "dt", "min_rate", "extra_alpha", "extra_decay")
    is_smooth = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.k, 1) * (self.alpha + self.extra_alpha) > 1:
            raise InputError("ANCCR's rates, alpha + extra_alpha and k times that, must be at most 1.")
        # A search makes thousands of these, and the full check of T takes longer than a short run.
        if self.T is not None and not (type(self.T) is float and 0 < self.T < math.inf):
            if ((memory := units.times("T", self.T)) <= 0).any() or memory.ndim > 1:
                raise InputError(f"T must be a time above 0, or a list of them, but it is {self.T!r:.80}.")
            object.__setattr__(self, "T", tuple(memory.tolist()) if memory.ndim else memory.item())

    def __repr__(self) -> str:
        return short_repr(self)

    def settled(self, experiment: Experiment) -> Self:
        n_rewards = sum(len(experiment.perceived(name)) for name in experiment.rewards)
        if not n_rewards:
            raise InputError("ANCCR learns what precedes rewards, and this experiment has none.")
        paid = experiment.events.loc[
            [row for name in experiment.rewards for row in experiment.perceived(name).index]
        ]
        interval = paid.sort_index().groupby("day")["time"].diff().mean()
        if not interval > 0:
            interval = len(experiment) * experiment.step / n_rewards
        return self if self.T is not None else replace(self, T=1.2 * interval)

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        memory = float(np.mean(self.T or 1))
        return super().ranges(experiment) | {
            "alpha": Range(1e-4, 1 - self.extra_alpha, "log", usual=(0.003, 0.5)),
            "k": Range(1e-5, 1.0, "log", usual=(0.001, 1)),
            "T": Range(memory / 100, memory * 100, "log", usual=(memory / 5, memory * 5)),
            "theta": replace(Range.between(0.05, 0.99), usual=(0.2, 0.9)),
        }

    def signal(self, experiment: Experiment) -> Floats:
        log = _log_of(experiment)
        at_events = np.zeros(len(experiment.events))
        at_events[log.row] = self.settled(experiment)._dopamine(log)
        return at_events

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        log = _log_of(experiment)
        steps = experiment.events["step"].to_numpy()[log.row]
        return lambda **values: np.bincount(steps, self.at(**values)._dopamine(log), len(experiment)).astype(
            float
        )

    def _dopamine(self, log: "_Log") -> Floats:
        count, kinds = len(log.time), len(log.is_reward)
        if np.ndim(self.T) and len(self.T) != count:  # type: ignore[arg-type]
            raise InputError(f"Give one T, or one for each of the {count:,} cues, rewards and omissions.")
        alphas = self.alpha + self.extra_alpha * np.exp(-self.extra_decay * np.arange(1, count + 1))
        numbers = (self.k, self.dt, self.w, self.theta, self.alpha_R, self.beta, self.min_rate)
        dopamine, state = np.zeros(count), (np.zeros((8, kinds)), np.zeros((4, kinds, kinds)))
        _run(log, alphas, np.full(count, self.T, float), tuple(map(float, numbers)), *state, dopamine)
        return dopamine


class _Log(NamedTuple):
    """The cues, rewards and omissions, with the days end to end. Kinds are numbered in that order."""

    row: Integers  # in the experiment's events
    time: Floats
    day: Integers
    kind: Integers
    size: Floats
    gain: Floats  # an experimenter's, as are the next two
    offset: Floats
    plasticity: Floats
    is_reward: Floats  # for each kind, as is the next
    omits: Integers  # the kind of reward, or -1


def _log_of(experiment: Experiment) -> _Log:
    events, rewards = experiment.events, list(experiment.rewards)
    names, sizes = events["event"], events["magnitude"].fillna(1) * events["event"].isin(rewards)
    cues = [name for name in names[names.isin(experiment.cues)].unique() if name not in rewards]
    kind = pd.Index([*cues, *rewards]).get_indexer(names)
    checks.whole_number("The number of cues and rewards, for ANCCR,", len(cues) + len(rewards), 1, MAX_KINDS)
    is_omission = experiment.is_omission().to_numpy()
    if len(rewards) > 1 and (is_omission & (kind < 0)).any():
        raise InputError(
            "ANCCR must know which reward was omitted. Log each omission as that reward, with a size of 0."
        )
    kind[is_omission & bool(rewards)] = np.maximum(kind, len(cues))[is_omission & bool(rewards)] + len(
        rewards
    )

    row = np.flatnonzero(kind >= 0)
    day, steps = (events[name].to_numpy()[row] for name in ("day", "step"))
    # The baseline fades in any pause, so that between two days must not depend on where their clocks start.
    time = events["time"].to_numpy()[row]
    time = time + np.append(0, np.where(np.diff(day), BETWEEN_DAYS - np.diff(time), 0).cumsum())
    is_reward = np.repeat([0.0, 1.0, 0.0], [len(cues), len(rewards), len(rewards)])
    omits = np.r_[[-1] * (len(cues) + len(rewards)), len(cues) + np.arange(len(rewards))].astype(np.int64)
    gain, offset, plasticity = experiment.interventions_at(steps, "ANCCR")
    return _Log(
        row,
        time,
        day,
        kind[row].astype(np.int64),
        sizes.to_numpy(float)[row],
        gain,
        offset,
        plasticity,
        is_reward,
        omits,
    )


@kernel
def _run(
    log: _Log, alphas: Floats, T: Floats, numbers: Any, vectors: Floats, pairs: Floats, out: Floats
) -> None:
    """E is each kind's eligibility, D its recency and B its baseline. Over pairs, M is how much i precedes l, C their
    net contingency, R the size that follows, and A the adjusted contingency."""
    k, dt, w, theta, alpha_R, beta, min_rate = numbers
    E, D, F, B, count, is_target, is_awake, shares = vectors
    M, C, R, A = pairs
    kinds, entered = range(len(E)), 0
    for i in kinds:
        is_target[i], is_awake[i] = beta * log.is_reward[i] > theta, log.omits[i] < 0

    for n in range(len(out)):
        j, size, learns = log.kind[n], log.size[n], log.plasticity[n]
        if n and log.day[n] != log.day[n - 1]:
            for i in kinds:
                E[i] = D[i] = F[i] = 0
        if not is_awake[j]:
            for i in kinds:
                for m in kinds:
                    A[i, m] = 0
        else:
            count[j] += learns or not count[j]
            fade = math.exp((log.time[max(n - 1, 0)] - log.time[n]) / T[n])
            for i in kinds:
                E[i], D[i] = fade * E[i] + (i == j), 1.0 if i == j else fade * D[i]
                M[i, j] += learns * is_target[j] * alphas[n] * (E[i] - M[i, j])
            for i in kinds:
                for m in kinds:
                    seen, backward = count[i] > 0 and count[m] > 0, M[i, m] - B[i]
                    forward = backward * B[m] / B[i] if B[i] / T[n] >= min_rate else 0.0
                    C[i, m], R[i, m] = seen * (w * forward + (1 - w) * backward), seen * R[i, m]
                A[j, i] = 0
            R[j, j] = size
            dopamine = log.gain[n] * _adjust(A, C, R, D, theta, j, is_target) + log.offset[n]
            out[n], total = dopamine, 0.0

            for i in kinds:
                shares[i] = D[i] / count[i] if i != j and C[i, j] > theta else 0.0
                total += shares[i]
                if i != j and C[i, j] > theta:
                    for m in kinds:
                        is_awake[m] = is_awake[m] or log.omits[m] == j
            if log.omits[j] >= 0:
                R[j, log.omits[j]], is_target[j] = R[log.omits[j], log.omits[j]], 1
            if learns and dopamine + beta * log.is_reward[j] > theta:
                is_target[j] = 1
            for i in kinds:
                if dopamine >= 0:
                    R[i, j] += learns * alpha_R * (size - R[i, j])
                elif total:
                    R[i, j] *= 1 - learns * alpha_R * shares[i] / total
        if n + 1 < len(out):
            entered = _tick(log, n, entered, T[n], dt, learns * k * alphas[n], F, B, is_awake)


@inlined
def _adjust(A: Floats, C: Floats, R: Floats, D: Floats, theta: float, j: int, is_target: Floats) -> float:
    """Each kind's contingencies, less those of its recent causes. Gives their sum from j to the targets."""
    dopamine = 0.0
    for i in range(len(D)):
        for m in range(len(D)):
            adjusted = C[i, m] * R[i, m]
            for cause in range(len(D)):
                if cause != i and C[cause, i] > theta:
                    adjusted -= D[cause] * A[cause, m]
            A[i, m] = adjusted
            dopamine += adjusted * is_target[m] * (i == j)
    return dopamine


@inlined
def _tick(
    log: _Log, n: int, entered: int, T: float, dt: float, rate: float, F: Floats, B: Floats, is_awake: Floats
) -> int:
    """Advance the baseline to the next event in one move. It samples the trace F, which holds `entered` events."""
    first = math.ceil(log.time[n] / dt - 1e-9)
    ticks = math.ceil(log.time[n + 1] / dt - 1e-9) - first
    fade, keep, length = math.exp(-dt / T), 1 - rate, float(max(ticks, 1))
    for i in range(len(F)):
        F[i] *= fade
    for m in range(entered, n + 1 if ticks else 0):
        F[log.kind[m]] += is_awake[log.kind[m]] * math.exp((log.time[m] - first * dt) / T)
    is_even = abs(fade - keep) < 1e-9
    summed = length * fade ** (length - 1) if is_even else (fade**length - keep**length) / (fade - keep)
    for i in range(len(F)):
        B[i], F[i] = keep**length * B[i] + rate * F[i] * summed, fade ** (length - 1) * F[i]
    return n + 1 if ticks else entered
