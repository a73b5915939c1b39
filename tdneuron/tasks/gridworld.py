"""A gridworld from a text map."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable, arguments_shown, as_call
from tdneuron.tasks.finite import FiniteTask
from tdneuron.tasks.outcomes import END, Outcomes, tabulate
from tdneuron.tasks.random_walk import MAX_STATES

FLOOR, WALL, START, GOAL = ".#SG"


@dataclass(frozen=True)
class Gridworld(Printable, FiniteTask):
    """A map of one character a cell: `.` is floor, `#` a wall, `S` a start and `G` a goal.

    Entering a cell pays what `rewards` gives for its character (1 for a goal, unless it says otherwise).
    Any other step pays `step_reward`.
    The characters in `terminal` end the episode, and those in `restart` lead back to the start, as a cliff
    does. With chance `slip`, a move goes to one side or the other of the way intended.

    The state is `row * columns + column`, walls included, so values reshape to `shape`.
    """

    layout: str | Sequence[str]
    _: KW_ONLY
    rewards: Mapping[str, float] = field(default_factory=dict, hash=False)
    step_reward: float = 0.0
    terminal: str = GOAL
    restart: str = ""
    slip: float = 0.0

    # The (row, column) step of each action: up, right, down, left.
    MOVES: ClassVar[tuple[tuple[int, int], ...]] = ((-1, 0), (0, 1), (1, 0), (0, -1))

    def __post_init__(self) -> None:
        checks.number("step_reward", self.step_reward)
        checks.number("slip", self.slip, 0, 1)
        if not isinstance(self.rewards, Mapping):
            raise InputError(
                f'rewards must map characters to numbers, such as {{"G": 1}}, not {self.rewards!r}.'
            )
        object.__setattr__(self, "rewards", {GOAL: 1.0} | dict(self.rewards))
        for character, reward in self.rewards.items():
            if not isinstance(character, str) or len(character) != 1 or character == WALL:
                raise InputError(f"rewards names {character!r}; name single characters other than the wall.")
            checks.number(f"rewards[{character!r}]", reward)
        for name in ("terminal", "restart"):
            characters = getattr(self, name)
            if not isinstance(characters, str) or {WALL, START} & set(characters):
                raise InputError(
                    f"{name} must be a string of characters other than # and S, not {characters!r}."
                )
        if both := set(self.terminal) & set(self.restart):
            raise InputError(f"{min(both)!r} is in both terminal and restart; take it out of one.")
        object.__setattr__(self, "layout", _rows(self.layout))
        self._check_cells()
        object.__setattr__(self, "outcomes", self._tabulate())

    def __repr__(self) -> str:
        shown = arguments_shown(self) | {"layout": "<{:,} × {:,} map>".format(*self.shape)}
        if self.rewards == {GOAL: 1}:
            del shown["rewards"]
        return as_call(self, shown)

    @property
    def shape(self) -> tuple[int, int]:
        """The map's rows and columns."""
        return len(self.layout), len(self.layout[0])

    @property
    def cells(self) -> Any:
        """The map as a (row, column) array of characters."""
        return np.array([list(row) for row in self.layout])

    def _check_cells(self) -> None:
        known = {FLOOR, WALL, START, GOAL, *self.rewards, *self.terminal, *self.restart}
        for number, row in enumerate(self.layout, 1):
            if unknown := set(row) - known:
                column = min(map(row.index, unknown))
                raise InputError(
                    f"Row {number} of the map has {row[column]!r} in column {column + 1}. Use '.' for floor, with "
                    "nothing between cells, and name your own characters in rewards (--cell), terminal or restart."
                )
            if len(row) != self.shape[1]:
                raise InputError(
                    f"Row {number} of the map has {len(row)} cells, but row 1 has {self.shape[1]}. "
                    "Fill out the shorter with '#' or '.'."
                )
        if absent := set(self.rewards) - {GOAL} - set("".join(self.layout)):
            raise InputError(f"rewards names {min(absent)!r}, which is not on the map.")
        if not any(START in row for row in self.layout):
            raise InputError("The map has no start; mark at least one cell 'S'.")

    def _tabulate(self) -> Outcomes:
        cells, n_actions = self.cells.ravel(), len(self.MOVES)
        state = np.arange(len(cells))[:, None, None]
        # Axes: state, action, and whether the move goes as intended, to its left or to its right.
        action = np.arange(n_actions)[:, None]
        move = np.array(self.MOVES)[(action + np.array([0, -1, 1])) % n_actions]
        row, column = np.divmod(state, self.shape[1])
        reached = np.ravel_multi_index((row + move[..., 0], column + move[..., 1]), self.shape, mode="clip")
        reached = np.where(cells[reached] == WALL, state, reached)

        pays = np.full(len(cells), float(self.step_reward))
        for character, amount in self.rewards.items():
            pays[cells == character] = amount
        reward = np.where(reached == state, self.step_reward, pays[reached])

        start, leads_to = 1.0 * (cells == START), np.arange(len(cells))
        if (restarts := np.isin(cells, list(self.restart))).any() and start.sum() > 1:
            raise InputError(f"restart needs a map with one start, but this one has {start.sum():.0f}.")
        leads_to[restarts] = start.argmax()
        leads_to[np.isin(cells, [WALL, *self.terminal])] = END
        vacant = leads_to[state] != state  # no one ever stands here, so it is worth 0
        chance = [1 - self.slip, self.slip / 2, self.slip / 2]
        following = np.where(vacant, END, leads_to[reached])
        return tabulate(n_actions, start, state * n_actions + action, chance, following, reward * ~vacant)


def read_map(path: str | os.PathLike[str], **options: Any) -> Gridworld:
    """A gridworld from a text file. `options` go to `Gridworld`."""
    if Path(path).stat().st_size > 10 * MAX_STATES:
        raise InputError(f"{path} is too large for a map, which may have {MAX_STATES:,} cells.")
    try:
        return Gridworld(Path(path).read_text("utf-8-sig"), **options)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _rows(layout: Any) -> tuple[str, ...]:
    lines = layout.strip().splitlines() if isinstance(layout, str) else layout
    if not isinstance(lines, Sequence) or not all(isinstance(line, str) for line in lines):
        raise InputError(f"The map must be text, or a list of rows of text, not {layout!r:.80}.")
    checks.whole_number(
        "The number of cells in the map", sum(len(line.strip()) for line in lines), 1, MAX_STATES
    )
    return tuple(line.strip() for line in lines if line.strip())
