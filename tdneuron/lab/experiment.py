"""Event logs on a grid of time steps, and from there as episodes."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.episode import INTERVENTIONS, Episode
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.events import Events, spellings
from tdneuron.lab.logs import read_events
from tdneuron.lab.perturbations import Perturbation, listed

MAX_STEPS = 20_000_000
REST = -1  # the row of a representation's features that is on between trials
LONGEST_WAIT = 3600  # a log whose first event is later than this does not count from the start of its day


class Experiment:
    """An animal's event logs on a grid of time steps, with the events that are its cues and rewards.

    - `log` is anything that `read_events` takes, or a list with one for each day. Weights carry over from day to day.
    - `reward` and `cues` are each the name of an event, or a list of names.
    - `step` is in seconds. Step k holds the events from k × `step` up to (k + 1) × `step`.
    - `trial_start` names an event at which traces and stimuli are cleared, as they are at the end of each day.
    - `perturbations` is a `Perturbation`, or a list of them.
    - `tail` is the number of seconds for which each day goes on after its last event.
    - `unrewarded_days` lists the days, counted from 0, that truly had no reward. Any other day without one is refused
      if it has events that no rewarded day has, since one of those may be the reward under another name.
    - `days` gives the days other labels than 0, 1, 2 and so on, for the tables of a fit.

    The arrays `time`, `day` and `reward` have a value for each step. `events` is a data frame with a row for each
    event, which includes its `step`. `logs` has each day's `Events`, as they were read.
    """

    def __init__(
        self,
        log: Any,
        *,
        reward: str | Sequence[str],
        cues: str | Sequence[str] = (),
        step: float = 0.1,
        trial_start: str | None = None,
        perturbations: Perturbation | Iterable[Perturbation] = (),
        tail: float = 5.0,
        unrewarded_days: Iterable[int] = (),
        days: Sequence[int | float | str] | None = None,
    ) -> None:
        self.step = units.duration("step", step)
        self.rewards = _names("reward", reward)
        self.cues = _names("cues", cues)
        self.perturbations = listed(perturbations)
        logs = [read_events(each) for each in (log if isinstance(log, list | tuple) else [log])]
        if not logs:
            raise InputError("An Experiment needs at least one log.")
        self.days = list(range(len(logs))) if days is None else np.ravel(checks.names(days)).tolist()
        if len(self.days) != len(logs):
            raise InputError(f"days must have a different label for each of the {len(logs)} log(s).")
        tail = units.seconds("tail", tail, 0, units.LONGEST)
        self._lay_out(logs, tail)
        unrewarded_days = checks.names(unrewarded_days)
        # With the logs and the perturbations, these make it again.
        self.arguments = {
            "reward": self.rewards,
            "cues": self.cues,
            "step": self.step,
            "trial_start": trial_start,
        }
        self.arguments |= {"tail": tail, "unrewarded_days": unrewarded_days, "days": self.days}

        marks = [
            *_names("trial_start", trial_start or ()),
            *(p.at for p in self.perturbations if isinstance(p.at, str)),
        ]
        self.logs = logs
        wanted = {name.casefold() for name in (*self.rewards, *self.cues, *marks)}
        hints = [
            why
            for log in logs
            for each in log.readings
            for name, why in each.missed.items()
            if name.casefold() in wanted
        ]
        try:
            spelt = spellings([*self.rewards, *self.cues, *marks], list(self.events["event"].unique()))
        except InputError as error:
            raise InputError(" ".join([str(error), *hints[:1]])) from None
        if doubts := [
            why for log in logs for name, why in log.doubts.items() if spelt.get(name) in self.rewards
        ]:
            raise InputError(doubts[0])
        self.events["event"] = self.events["event"].replace(spelt)
        self._check_unrewarded(unrewarded_days, [*self.cues, *marks])
        trials = self._start_trials(trial_start) if trial_start else []
        self.has_trials = bool(trials)
        # Each episode's first step, then the number of steps.
        self.episode_start = np.unique([*self.day_start, *trials])
        self.reward = self._reward_in_each_step()
        self.largest_reward = float(np.abs(self.reward).max()) or 1.0

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"<Experiment: {len(self.events)} events in {len(self)} steps of {self.step:g} s>"

    @property
    def stimuli(self) -> tuple[str, ...]:
        """The names of the cues and the rewards."""
        return checks.names((*self.cues, *self.rewards))

    def on_day(self, day: int) -> str:
        """The start of a message about one day, if there are several."""
        return f"Day {self.days[day]}: " if len(self.days) > 1 else ""

    def named(self, name: str) -> pd.DataFrame:
        """The rows of `events` with this name."""
        chosen = self.events["event"] == name
        if not chosen.any():
            (spelt,) = spellings([name], list(self.events["event"].unique()))
            chosen = self.events["event"] == spelt
        return self.events[chosen]

    def steps_of(self, name: str) -> Integers:
        """The step of each event with this name."""
        return self.named(name)["step"].to_numpy()

    def perceived(self, name: str) -> pd.DataFrame:
        """As `named`, but without rewards of size 0, which give nothing to sense unless the event is also a cue."""
        rows = self.named(name)
        is_only_reward = rows["event"].iloc[0] in set(self.rewards) - set(self.cues)
        return rows[rows["magnitude"] != 0] if is_only_reward else rows

    def onsets(self, name: str) -> Integers:
        """The steps at which this stimulus starts."""
        return self.perceived(name)["step"].to_numpy()

    def is_omission(self) -> pd.Series:
        """For each event, whether it is a reward of 0, or is called "omission" and plays no other part."""
        names, sizes = self.events["event"], self.events["magnitude"]
        is_named = (names.str.casefold() == "omission") & ~names.isin(self.stimuli)
        return is_named | (names.isin(self.rewards) & (sizes == 0))

    def episode_end(self, steps: Any) -> Integers:
        """For each of these steps, the first step after its trial, or after its day if there are no trials."""
        return self.episode_start[np.searchsorted(self.episode_start, steps, side="right")]

    def step_at(self, times: Any, day: int = -1) -> Integers:
        """The step that holds each time on a day's clock, or -1 where the experiment does not reach."""
        days = range(len(self.day_start) - 1)
        day = days[checks.whole_number("day", day, -len(days), len(days) - 1)]
        first, end = self.day_start[day : day + 2]
        steps = first + units.step_at(units.times("times", times) - self.time[first], self.step)
        return np.where((first <= steps) & (steps < end), steps, -1)

    def episodes(self, representation: Any) -> list[Episode]:
        """The experiment as episodes for `simulate`: one for each trial, or for each day if there are no trials.

        Each step is one transition, whose δ is that of arriving in the step. In a trial's last step, only the
        features that are on between trials are on. That step is never left, so no error would correct a value of its
        own, and all the values that bootstrap from it could drift without limit.
        """
        features, interventions = representation.features(self), self._interventions()

        def episode(first: int, end: int) -> Episode:
            last = REST if self.has_trials else end - 1
            return Episode(
                features=features[np.r_[REST, first : end - 1, last]],
                rewards=self.reward[first:end],
                terminated=False,
                **{name: values[first:end] for name, values in interventions.items()},
            )

        return [episode(*edges) for edges in pairwise(self.episode_start)]

    def interventions_at(self, steps: Integers, theory: str) -> Floats:
        """The perturbations' gain, offset and plasticity in these steps, as three rows.

        It is for a `theory` that has an error only in these steps. A change to δ that misses them all is refused.
        """
        for each in self.perturbations:
            if each.applied(1, 0, 1)[:2] != (1, 0) and not self._window(each)[steps].any():
                raise InputError(
                    f"{theory} has no error during the perturbation at {each.at!r:.80}. Move or widen it."
                )
        changes = self._interventions() or {
            name: np.full(len(self), each) for name, each in INTERVENTIONS.items()
        }
        return np.array([each[steps] for each in changes.values()], float)

    def _lay_out(self, logs: list[Events], tail: float) -> None:
        tables, times, n_steps = [], [], 0
        for day, log in enumerate(logs):
            first = 0 if 0 <= log.time[0] <= LONGEST_WAIT else np.floor((log.time[0] - 1) / self.step)
            end = np.nanmax([log.time, log.time + log.duration]) + tail - first * self.step
            check_steps("The log", n_steps + units.steps_in(end, self.step), self.step)
            steps = units.step_at(log.time - first * self.step, self.step)
            length = max(steps[-1] + 1, units.steps_in(end, self.step))
            columns = {
                "time": log.time,
                "event": log.name,
                "magnitude": log.magnitude,
                "duration": log.duration,
            }
            tables.append(pd.DataFrame({"day": day} | columns | {"step": n_steps + steps}))
            times.append(((first + np.arange(length)) * self.step).round(9))
            n_steps += length
        lengths = [len(each) for each in times]
        self.events, self.time = pd.concat(tables, ignore_index=True), np.concatenate(times)
        self.day, self.day_start = np.arange(len(logs)).repeat(lengths), np.cumsum([0, *lengths])

    def _check_unrewarded(self, given: Iterable[int], known: list[str]) -> None:
        names = self.events.groupby("day")["event"].unique().map(set)
        is_rewarded = names.map(lambda each: bool(each & set(self.rewards)))
        allowed = {
            checks.whole_number("Each of unrewarded_days", day, 0, len(names) - 1)
            for day in checks.names(given)
        }
        if paid := [day for day in allowed if is_rewarded[day]]:
            raise InputError(f"Day {paid[0]} is among unrewarded_days, but has a reward. Days count from 0.")
        familiar = set(known).union(*names[is_rewarded])
        for day in names.index[~is_rewarded].difference(list(allowed)) if self.rewards else ():
            if new := sorted(names[day] - familiar):
                raise InputError(
                    f"Day {self.days[day]} has no {' or '.join(map(repr, self.rewards))}, but it has "
                    f"{', '.join(map(repr, new)):.200}, which no rewarded day has. If that is its reward, pass "
                    f"rename={{{new[0]!r}: {self.rewards[0]!r}}} to read_events, or --rename. If the day really has "
                    f"none, pass unrewarded_days=[{day}] or --unrewarded-day {day}; in a table of sessions, "
                    "give it True in a column called unrewarded."
                )

    def _start_trials(self, name: str) -> list[int]:
        """Their first steps. A reward that comes earlier in such a step moves back, into its own trial."""
        events, starts = self.events, self.named(name).groupby("step")["time"].min()
        early = events["event"].isin(self.rewards) & (events["time"] < events["step"].map(starts))
        events.loc[early & ~events["step"].isin(self.day_start), "step"] -= 1
        return starts.index.tolist()

    def _reward_in_each_step(self) -> Floats:
        total = np.zeros(len(self))
        for name in self.rewards:
            rewards = self.named(name)
            blank = rewards["magnitude"].isna()
            if (unsure := blank & ~blank.groupby(rewards["day"]).transform("all")).any():
                raise InputError(
                    f"The {name!r} at {rewards['time'][unsure].iloc[0]:g} s has no magnitude, but others do. "
                    "Give it one: 0 if nothing was delivered."
                )
            np.add.at(total, rewards["step"].to_numpy(), rewards["magnitude"].fillna(1).to_numpy())
        return total

    def _interventions(self) -> dict[str, Any]:
        if not self.perturbations:
            return {}
        values = np.array(list(INTERVENTIONS.values()))[:, None].repeat(len(self), axis=1)
        for perturbation in self.perturbations:
            within = self._window(perturbation)
            values[:, within] = perturbation.applied(*values[:, within])
        return dict(zip(INTERVENTIONS, values, strict=True))

    def _window(self, perturbation: Perturbation) -> Any:
        if isinstance(perturbation.at, str):
            marks = self.named(perturbation.at)
        else:
            marks = pd.DataFrame({"day": self.day[-1], "time": perturbation.at, "duration": np.nan})
            if (outside := self.step_at(perturbation.at) < 0).any():
                raise InputError(
                    f"The perturbation at {perturbation.at[outside.argmax()]:g} s lies outside the log."
                )
        within = np.zeros(len(self), bool)
        for day, time, own in marks[["day", "time", "duration"]].fillna(0).itertuples(index=False):
            first, end = self.day_start[day : day + 2]
            opens = first + units.step_at(time + perturbation.delay - self.time[first], self.step)
            closes = opens + units.steps_in(perturbation.duration or own, self.step)
            within[slice(*np.clip([opens, closes], first, end))] = True
        return within


def check_steps(what: str, n_steps: int, step: float) -> None:
    if n_steps > MAX_STEPS:
        raise InputError(
            f"{what} takes {n_steps:,} steps of {step:g} s, and the limit is {MAX_STEPS:,}. Use a longer step, "
            "and check that its times and durations are in seconds."
        )


def _names(field: str, names: Any) -> tuple[str, ...]:
    given = checks.names(names)
    if names is None or not all(isinstance(name, str) for name in given):
        raise InputError(f"{field} must be the name of an event, or a list of names, not {names!r:.80}.")
    return checks.names(name.strip() for name in given)
