"""The task on which Singh and Sutton's replacing traces beat accumulating ones."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tdneuron import checks
from tdneuron.tasks.finite import FiniteTask
from tdneuron.tasks.outcomes import END, tabulate
from tdneuron.tasks.random_walk import MAX_STATES


@dataclass(frozen=True)
class RightWrongChain(FiniteTask):
    """A row of states. `RIGHT` advances and `WRONG` stays put. Leaving the last state pays 1, and nothing else does."""

    length: int = 5

    WRONG: ClassVar[int] = 0
    RIGHT: ClassVar[int] = 1

    def __post_init__(self) -> None:
        length = checks.whole_number("length", self.length, low=1, high=MAX_STATES)
        choice = np.arange(2 * length)
        reached = choice // 2 + (choice % 2 == self.RIGHT)
        done, start = reached == length, 1.0 * (np.arange(length) == 0)
        object.__setattr__(
            self, "outcomes", tabulate(2, start, choice, 1.0, np.where(done, END, reached), done)
        )
