"""What `act` asks of a model: the learners, their task, and the outputs to keep."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tdneuron.checks import Floats
from tdneuron.job import Output, Size
from tdneuron.model import Cost, Model
from tdneuron.rules.policies import Policy
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.tasks.gym import GymTask
from tdneuron.tasks.streams import Streams
from tdneuron.tasks.worlds import FiniteWorld, Pool, Task

# One number for each episode. `payoff` is the sum of |reward|.
TALLIES = ("steps", "returns", "terminated", "payoff", "largest_reward")

# A log has a row for each arrival in a state, from an episode's first to its last, terminal or not.
# These are the columns that each record needs:
#   feature, level (row, slot)   the features that are on; in a terminal state, anything
#   observation (row, axis)      the state's number (END if it is terminal), the place in a pool, or Gymnasium's
#   reward, td_error, value      of the transition that led here; in an episode's first row, 0
#   action, chance               chosen here, and with what chance; in a terminal state, 0 and 1
#   action_values (row, action)  on which that choice was made; in a terminal state, anything
COLUMNS = {
    "episodes": ("feature", "level", "reward", "action", "chance"),
    "paths": ("observation",),
    "td_error": ("td_error",),
    "value": ("value",),
    "action_values": ("action_values",),
}


@dataclass(frozen=True, eq=False)
class ActingJob:
    """One agent for each pair of a run, which has its `streams`, and a setting."""

    rule: TraceRule
    policy: Policy
    task: Task | GymTask
    settings: dict[str, Any]
    streams: Streams
    initial_weights: Floats  # (feature, unit): a unit for each action, and then any critic
    n_episodes: int
    max_steps: int
    record: tuple[str, ...]  # of COLUMNS, and of the rule's state
    signals: dict[str, Output]  # those of the model's `signals_in_action` to keep

    @property
    def size(self) -> Size:
        runs, settings = len(self.streams), len(self.settings["alpha"])
        rows, (features, units) = self.n_episodes * self.typical_rows, self.initial_weights.shape
        return Size(runs, settings, rows, rows, self.n_episodes, features, units, self.task.encoder.n_active)

    @property
    def typical_rows(self) -> int:
        return min(self.task.typical_steps, self.max_steps) + 1

    @cached_property
    def world(self) -> FiniteWorld | Pool | None:
        """None for a Gymnasium environment, which Python must step."""
        return self.task.world(self.n_episodes, self.streams) if isinstance(self.task, Task) else None

    @property
    def state_recorded(self) -> list[str]:
        return [name for name in self.record if name in self.rule.state]

    @property
    def in_time(self) -> list[str]:
        """The signals that have a sample at every time step, which spikes do not."""
        return [name for name, output in self.signals.items() if "time" in output.dimensions]

    @property
    def columns(self) -> set[str]:
        """Of the log. In a pool, the place stands for all the place cells."""
        columns = {column for name in self.record for column in COLUMNS.get(name, ())}
        if "feature" in columns and isinstance(self.world, Pool):
            return columns - {"feature", "level"} | {"observation"}
        return columns

    def part(self, runs: slice, settings: slice) -> "ActingJob":
        chosen = {name: values[settings] for name, values in self.settings.items()}
        return replace(self, settings=chosen, streams=self.streams[runs])

    def blank_outputs(self) -> dict[str, Floats]:
        """Those shaped (run, setting, …). Episodes that a diverged learner never plays stay NaN."""
        learners = self.size[:2]
        outputs = {"weights": np.tile(self.initial_weights, (*learners, 1, 1))}
        outputs |= {name: np.zeros(learners) for name in ("largest_error", *["samples"] * bool(self.signals))}
        for name in self.signals.keys() - self.in_time:  # these grow as they are filled
            outputs[name] = np.empty(learners + (0,) * len(self.signals[name].dimensions))
        of_episode = (*TALLIES, *self.state_recorded)
        return outputs | {name: np.full((*learners, self.n_episodes), np.nan) for name in of_episode}


@dataclass(frozen=True, kw_only=True)
class ActingModel(Model):
    """A model that can also choose its own actions."""

    @abstractmethod
    def act(self, job: ActingJob) -> dict[str, Floats]:
        """`job.blank_outputs()`, filled in, and the logs, in which the learners are laid end to end.

        Those are "log_NAME" for each of `job.columns`, and "signal_NAME" for each of `job.in_time`, of which each
        learner has `samples` rows.
        """

    @abstractmethod
    def acting_cost(self, job: ActingJob, size: Size) -> Cost:
        """Of a part of the job that has this size."""

    def ready_to_act(self, job: ActingJob) -> "ActingModel":
        """As `ready_for`."""
        return self

    def signals_in_action(self, rule: TraceRule) -> dict[str, Output]:
        """What `act` may record against time, besides what every model can."""
        return {}
