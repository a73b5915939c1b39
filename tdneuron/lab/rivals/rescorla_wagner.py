"""Rescorla and Wagner's (1972) rule, which learns once a trial: w += α (r - w·x) x."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.ranges import Range
from tdneuron.lab.theories import Theory
from tdneuron.lab.waits import longest_wait
from tdneuron.rules.rule import parameter

USUAL_WAIT = 1.0  # seconds, where no cue is ever rewarded


@dataclass(frozen=True, kw_only=True)
class RescorlaWagner(Theory):
    """Its signal is each cue's weight as it starts, and r - w·x at the outcome. `context` is one more feature's level.

    Without `trial_start`, a trial runs from a cue through its wait for reward, with any cues that start by then.
    A reward outside those is a trial of its own. An omission comes when that cue's rewards usually do.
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
    cues, paid = experiment.cues, np.flatnonzero(experiment.reward)
    waits = np.array([longest_wait(experiment, name) for name in cues])
    waits[waits == 0] = waits.max(initial=0) or USUAL_WAIT
    starts = [(step, k) for k, name in enumerate(cues) for step in experiment.onsets(name)]

    onsets, rewards, outcomes, closes = [], [], [], -1
    for step, cue in sorted([*starts, *((step, len(cues)) for step in paid)]):
        if step > closes:
            onsets.append(np.full(len(cues), -1))
            rewards.append(0.0)
            outcomes.append(np.nan)
            closes = step
        end = experiment.episode_end(step) - 1
        if cue == len(cues):
            rewards[-1], outcomes[-1] = rewards[-1] + experiment.reward[step], np.fmin(outcomes[-1], step)
        elif onsets[-1][cue] < 0:
            onsets[-1][cue] = step
            closes = min(max(closes, step + units.steps_in(waits[cue], experiment.step)), end)
        closes = end if experiment.has_trials else closes

    table = np.reshape(onsets, (len(rewards), len(cues))).astype(np.int64)
    last_cue, last = table.argmax(axis=1) if cues else 0, table.max(axis=1, initial=0)
    delays = pd.Series(outcomes - last).where(table.max(axis=1, initial=-1) >= 0)
    usual = delays.groupby(np.broadcast_to(last_cue, len(delays))).transform("median").fillna(delays.median())
    expected = last + usual.fillna(units.steps_in(USUAL_WAIT, experiment.step)).to_numpy()
    outcome = np.where(np.isnan(outcomes), np.minimum(expected, experiment.episode_end(last) - 1), outcomes)
    steps = outcome.astype(np.int64)
    return _Trials(table, steps, np.array(rewards), *experiment.interventions_at(steps, "RescorlaWagner"))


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
