"""Rescorla and Wagner's (1972) rule, which learns once a trial: w += α (r - w·x) x."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.theories import Theory
from tdneuron.lab.waits import longest_wait
from tdneuron.ranges import Range
from tdneuron.rules.rule import parameter

USUAL_WAIT = 1.0  # seconds, where no cue is ever rewarded


@dataclass(frozen=True, kw_only=True)
class RescorlaWagner(Theory):
    """Rescorla and Wagner's (1972) rule, which learns once in each trial: `w += α (r - w·x) x`.

    x is 1 for each cue in the trial. `context` is the level of one more feature, which is on in every trial. The
    signal is each cue's weight at that cue's onset, and the error `r - w·x` at the outcome.

    A trial runs from a cue through its duration or its wait for reward, with any cues that start by then. A reward
    outside those is a trial of its own. An omission that is not logged comes when that cue's rewards usually do.
    """

    alpha: float = parameter(0.2, low=0, high=1)
    context: float = parameter(0.0, low=0, high=1)

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        return super().ranges(experiment) | {"alpha": Range(1e-4, 1.0, "log", usual=(0.002, 0.9))}

    def signal(self, experiment: Experiment) -> Floats:
        return self.prepared(experiment)()

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        trials = _trials_of(experiment)

        def signal(**values: float) -> Floats:
            theory, out = self.at(**values), np.zeros(len(experiment))
            _run(trials, float(theory.alpha), float(theory.context), np.zeros(len(experiment.cues) + 1), out)
            return out

        return signal


class _Trials(NamedTuple):
    onsets: Integers  # (trial, cue), and -1 for a cue that is absent
    outcome: Integers  # its step
    reward: Floats
    gain: Floats  # an experimenter's at the outcome, as are the next two
    offset: Floats
    plasticity: Floats


def _trials_of(experiment: Experiment) -> _Trials:
    onsets, rewards, logged = _grouped(experiment)
    last = onsets.max(axis=1, initial=-1)
    delays = pd.Series(logged - last).where(last >= 0)
    last_cue = onsets.argmax(axis=1) if experiment.cues else last
    usual = delays.groupby(last_cue).transform("median").fillna(delays.median())
    expected = last + usual.fillna(units.steps_in(USUAL_WAIT, experiment.step)).to_numpy()
    unlogged = np.minimum(expected, experiment.episode_end(last) - 1)
    steps = np.where(np.isnan(logged), unlogged, logged).astype(np.int64)
    return _Trials(onsets, steps, rewards, *experiment.interventions_at(steps, "RescorlaWagner"))


def _grouped(experiment: Experiment) -> tuple[Integers, Floats, Floats]:
    """Each trial's onsets, its reward, and the step of its first reward or logged omission, which may be NaN."""
    cues, step = experiment.cues, experiment.step
    waits = np.array([longest_wait(experiment, name) for name in cues])
    waits[waits == 0] = waits.max(initial=0) or USUAL_WAIT
    marks = [
        (first, k, first + units.steps_in(np.fmax(waits[k], lasts), step))
        for k, name in enumerate(cues)
        for first, lasts in experiment.perceived(name)[["step", "duration"]].itertuples(index=False)
    ]
    outcomes = np.union1d(
        np.flatnonzero(experiment.reward), experiment.events["step"][experiment.is_omission()]
    )
    marks += [(each, len(cues), each) for each in outcomes]

    trials: list[list[Any]] = []
    closes = -1
    for now, cue, until in sorted(marks):
        if now > closes:
            trials.append([np.full(len(cues), -1), 0.0, np.nan])
        onsets, reward, outcome = trials[-1]
        if cue == len(cues):
            trials[-1][1:] = reward + experiment.reward[now], np.fmin(outcome, now)
        elif onsets[cue] < 0:
            onsets[cue] = now
        else:
            continue  # a cue that repeats, such as a train of clicks, does not prolong its trial
        closes = min(max(closes, until), int(experiment.episode_end(now)) - 1)
    table = np.reshape([each[0] for each in trials], (len(trials), len(cues))).astype(np.int64)
    return table, np.array([each[1] for each in trials]), np.array([each[2] for each in trials], float)


@kernel
def _run(trials: _Trials, alpha: float, context: float, w: Floats, out: Floats) -> None:
    """The last weight is the context's."""
    for n in range(len(trials.outcome)):
        value = context * w[-1]
        for cue, step in enumerate(trials.onsets[n]):
            if step >= 0:
                value += w[cue]
                out[step] += w[cue]
        error = trials.gain[n] * (trials.reward[n] - value) + trials.offset[n]
        out[trials.outcome[n]] += error
        change = trials.plasticity[n] * alpha * error
        for cue, step in enumerate(trials.onsets[n]):
            w[cue] += change * (step >= 0)
        w[-1] += change * context
