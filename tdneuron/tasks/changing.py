"""A task that becomes another midway."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable, as_call, brief
from tdneuron.tasks.bandits import ArmedTask, chances_met
from tdneuron.tasks.features import Encoder
from tdneuron.tasks.finite import FiniteTask, sample_of
from tdneuron.tasks.streams import Streams
from tdneuron.tasks.water_maze import WaterMaze
from tdneuron.tasks.worlds import FiniteWorld, Pool, Task

# What a change cannot carry.
OF_MAZES = ("radius", "step", "headings", "starts", "cells", "width", "max_steps")
OF_FINITE_TASKS = ("shape", "n_states", "n_actions", "max_steps")  # only a gridworld has a shape


@dataclass(frozen=True)
class Changing(Printable, Task):
    """A task that becomes another midway, as in `Changing(maze, {40: moved})`.

    It is `task` at first. `changes` is a dict from an episode's number, counted from 0, to the task that takes over
    then. A finite task may become any other with as many states and actions. A water maze may change its platform
    and its rewards. Reward probabilities that drift, reverse or are listed still count episodes from the start of
    the run.
    """

    task: Any
    changes: Any

    def __post_init__(self) -> None:
        if not isinstance(self.task, FiniteTask | WaterMaze):
            raise InputError(
                f"Changing takes a finite task or a WaterMaze, and all its changes in one dict, not {self.task!r:.80}."
            )
        try:
            given = dict(self.changes)
        except (TypeError, ValueError):
            given = {}
        if not given:
            raise InputError(f"changes must be a dict such as {{40: moved}}, not {self.changes!r:.80}.")
        changes = {checks.whole_number("A change's episode", at, 1, 2**62): to for at, to in given.items()}
        for episode, task in changes.items():
            self._check(episode, task)
        object.__setattr__(self, "changes", tuple(sorted(changes.items())))
        object.__setattr__(self, "max_steps", self.task.max_steps)

    def __repr__(self) -> str:
        (episode, task), *later = self.changes
        more = f", … {len(later):,} more" if later else ""
        return as_call(self, {"task": brief(self.task), "changes": f"{{{episode}: {brief(task)}{more}}}"})

    def at(self, episode: int) -> Any:
        """The task in force in this episode."""
        made = bisect_right(self.changes, checks.whole_number("episode", episode), key=lambda pair: pair[0])
        return self.changes[made - 1][1] if made else self.task

    @property
    def n_actions(self) -> int:
        return self.task.n_actions

    @property
    def encoder(self) -> Encoder:
        return self.task.encoder

    @property
    def typical_steps(self) -> int:
        return self.task.typical_steps

    def world(self, n_episodes: int, streams: Streams) -> FiniteWorld | Pool:
        spans = self._spans(n_episodes)
        if isinstance(self.task, FiniteTask):
            return _joined(spans, n_episodes, streams)
        pool = self.task.world(n_episodes, streams)
        for task, episodes in spans:
            pool.goals[episodes] = task.goal
        return pool

    sample = sample_of

    def place_cells(self, positions: Any) -> Floats:
        """The water maze's place cells' rates at these positions. See `WaterMaze.place_cells`."""
        if not isinstance(self.task, WaterMaze):
            raise InputError(f"{type(self.task).__name__} has states, and no place cells.")
        return self.task.place_cells(positions)

    def reward_chances(self, n_episodes: int, seed: int, runs: int | None = None) -> Floats:
        """Each arm's probability of reward in each episode. See `Bandit.reward_chances`."""
        spans = self._spans(checks.whole_number("n_episodes", n_episodes, low=1))
        if others := [task for task, _ in spans if not isinstance(task, ArmedTask)]:
            raise InputError(f"{type(others[0]).__name__} has no arms, so it has no chances of reward.")
        return chances_met(spans, seed, runs)

    def true_values(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError("This task changes, and so do its values. Ask task.at(episode) for them.")

    true_action_values = optimal_action_values = true_values

    def _spans(self, n_episodes: int) -> list[tuple[Any, slice]]:
        """Each task that is reached, and its episodes."""
        reached = [(0, self.task), *(change for change in self.changes if change[0] < n_episodes)]
        stops = [start for start, _ in reached[1:]] + [n_episodes]
        return [(task, slice(start, stop)) for (start, task), stop in zip(reached, stops, strict=True)]

    def _check(self, episode: int, task: Any) -> None:
        is_maze = isinstance(self.task, WaterMaze)
        if not isinstance(task, WaterMaze if is_maze else FiniteTask):
            raise InputError(
                f"The change at episode {episode} must be to another {'WaterMaze' if is_maze else 'finite task'}, "
                f"not {task!r:.80}."
            )
        for name in OF_MAZES if is_maze else OF_FINITE_TASKS:
            was, now = (getattr(each, name, None) for each in (self.task, task))
            if None not in (was, now) and was != now:
                raise InputError(
                    f"{name} cannot change midway, but at episode {episode} it goes from {was!r:.80} to {now!r:.80}."
                )


def _joined(spans: list[tuple[Any, slice]], n_episodes: int, streams: Streams) -> FiniteWorld:
    """The tasks' worlds, laid end to end. A task that comes back is laid once."""
    first_choice, shift = np.empty(n_episodes, np.int64), np.empty((len(streams), n_episodes), np.int64)
    spans_of: dict[int, list[tuple[Any, slice]]] = {}
    for span in spans:
        spans_of.setdefault(id(span[0]), []).append(span)
    parts, firsts, n_choices, n_outcomes, n_cumulative = [], [], 0, 0, 0
    for its_spans in spans_of.values():
        task, last = its_spans[-1]
        outcomes, its_shift = task.scheduled(last.stop, streams)
        its_shift = np.broadcast_to(its_shift, (len(streams), last.stop))
        for _, episodes in its_spans:
            first_choice[episodes] = n_choices
            shift[:, episodes] = its_shift[:, episodes] + (n_cumulative - n_outcomes)
        parts.append(outcomes)
        firsts.append(outcomes.first[:-1] + n_outcomes)
        n_choices += len(firsts[-1])
        n_outcomes += len(outcomes.reward)
        n_cumulative += len(outcomes.cumulative)
        n_bytes = 8 * (n_choices + 3 * n_outcomes + n_cumulative)
        checks.fits_in_memory("This task", n_bytes, "Use fewer changes, episodes or runs.")
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("chance", "cumulative", "next_state", "reward")
    }
    return FiniteWorld(
        parts[0]._replace(first=np.concatenate([*firsts, [n_outcomes]]), **arrays), first_choice, shift
    )
