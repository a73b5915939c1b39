"""Conditioning experiments, written in a line."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.events import LongEvents
from tdneuron.lab.experiment import Experiment, check_steps
from tdneuron.lab.perturbations import Perturbation, listed

NUMBER = r"\d+\.?\d*|\.\d+"
TRIAL = re.compile(
    rf"(?P<cues>[A-Z]*)(?:(?P<paid>\+)(?:(?P<percent>{NUMBER})%|(?P<size>-?(?:{NUMBER})))?|-)?"
    rf"(?:@(?P<at>{NUMBER}))?(?P<probe>\?)?"
)
MAX_TRIALS = 1_000_000


def design(
    text: str,
    *,
    cue_at: float | Mapping[str, float] = 1.0,
    reward_at: float = 2.0,
    trial_length: float = 4.0,
    step: float = 0.1,
    seed: int | None = 0,
    perturbations: Perturbation | Iterable[Perturbation] = (),
) -> Experiment:
    """Make a conditioning experiment from a line of text, such as `"100 A+ B-; 100 AX+ BY+; X? Y?"`.

    Semicolons separate the phases. A phase is a count, followed by the trials that it repeats in turn. A trial is
    written as its cues, one capital letter each, and then these marks:

    - `+` gives a reward of 1, and `-` gives none.
    - `+2` gives a reward of 2, and `+50%` gives a reward of 1 on a random half of the trials.
    - `@1.5` moves the reward to 1.5 s into the trial, in place of `reward_at`.
    - `?` makes the trial a probe, in which nothing is learned.

    `cue_at` is the cues' time in the trial, or a dict with a time for each cue. Cues last until the reward is due.
    The log has the events "trial", each cue, "reward" or "omission", "probe", and the trial as written, such as
    "AX+".
    """
    step, reward_at = units.duration("step", step), units.seconds("reward_at", reward_at)
    steps, trials = units.steps_in(units.duration("trial_length", trial_length), step), _trials(text)
    check_steps("The design", len(trials) * steps, step)
    n_events = sum(map(len, trials)) + 3 * len(trials)  # at most
    checks.fits_in_memory("The design", 250 * n_events, "Use fewer trials or cues.")
    length, numbers = steps * step, pd.Series(trials).groupby(np.array(trials, object)).indices
    kinds = {str(word): _parsed(str(word)) for word in numbers}
    cues = sorted({cue for kind in kinds.values() for cue in kind["cues"]})
    onset = {cue: cue_at.get(cue) if isinstance(cue_at, Mapping) else cue_at for cue in cues}
    onsets = {cue: _within(f"cue_at, for {cue},", time, length) for cue, time in onset.items()}
    by_chance, draws = np.array(["%" in word for word in trials]), np.zeros(len(trials))
    draws[by_chance] = 100 * np.random.default_rng(checks.settled(seed)).random(by_chance.sum())

    rows: list[tuple[Any, str, float, float]] = []  # each with all the times of one kind of event
    for word, kind in kinds.items():
        start = numbers[word] * length
        due = _within(f"The reward's time in {word}", float(kind["at"] or reward_at), length)
        rows += [(start, "trial", np.nan, length)] + [(start, "probe", np.nan, length)] * bool(kind["probe"])
        rows += [(start, word, np.nan, np.nan)] * (word not in onsets)
        # A cue that comes no sooner than the reward lasts for a step, or what is left of the trial.
        lasts = {cue: max(due - onsets[cue], 0) or min(step, length - onsets[cue]) for cue in kind["cues"]}
        rows += [(start + onsets[cue], cue, np.nan, lasts[cue]) for cue in kind["cues"]]
        paid = draws[numbers[word]] < (float(kind["percent"] or 100) if kind["paid"] else 0)
        rows.append((start[paid] + due, "reward", float(kind["size"] or 1), np.nan))
        rows.append((start[~paid] + due, "omission", 0, np.nan))

    times, *labels = zip(*rows, strict=True)
    counts = [len(each) for each in times]
    events = LongEvents(np.concatenate(times), *(np.array(each, object).repeat(counts) for each in labels))
    probes = [Perturbation("probe", learning=False)] * ("probe" in events.name)
    return Experiment(
        events,
        reward=["reward"] * ("reward" in events.name),
        cues=cues,
        step=step,
        trial_start="trial",
        perturbations=[*probes, *listed(perturbations)],
        tail=0,
    )


def _parsed(word: str) -> re.Match[str]:
    kind = TRIAL.fullmatch(word)
    if kind is None or float(kind["percent"] or 0) > 100:
        raise InputError(f"{word!r} is not a trial. Write one such as A+, AB-, A+50%, A+2, A+@1.5 or A?.")
    return kind


def _trials(text: Any) -> list[str]:
    if not isinstance(text, str) or not re.search(r"[A-Z+-]", text):
        raise InputError(f'A design is text such as "100 A+; 20 A-", not {text!r:.80}.')
    trials: list[str] = []
    for phase in text.replace("−", "-").split(";"):
        count, words = re.fullmatch(r"\s*(\d*)(.*)", phase, re.DOTALL).groups()  # type: ignore[union-attr]
        repeated = words.replace(",", " ").split()
        if count and not repeated:
            raise InputError(f"The phase {phase.strip()!r} has a count but no trial.")
        if len(trials) + float(count or 1) * len(repeated) > MAX_TRIALS:
            raise InputError(f"A design may have at most {MAX_TRIALS:,} trials.")
        trials += int(count or 1) * repeated
    if not trials:
        raise InputError(f"The design {text!r} has no trials.")
    return trials


def _within(name: str, time: Any, length: float) -> float:
    time = units.seconds(name, time)
    if not 0 <= time < length:
        raise InputError(f"{name} is {time:g} s, outside a trial of {length:g} s. Raise trial_length.")
    return time
