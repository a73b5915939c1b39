"""Tasks that end with the pull of an arm, which pays 1 or nothing."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.rules.printing import Printable
from tdneuron.tasks.bellman import Bellman
from tdneuron.tasks.finite import FiniteTask
from tdneuron.tasks.outcomes import END, Outcomes, tabulate
from tdneuron.tasks.reward_schedules import Drifting, Listed, RewardSchedule, arm_chances
from tdneuron.tasks.streams import Streams, new_streams


class ArmedTask(FiniteTask):
    """Unless its `chances` are fixed, those in `outcomes` are placeholders, which `scheduled` fills in."""

    chances: Any

    def reward_chances(self, n_episodes: int, seed: int, runs: int | None = None) -> Floats:
        """Each arm's probability of reward in each episode, as `act` and `sample` meet it with this seed.

        It is shaped (episode, arm) or, given `runs`, (run, episode, arm).
        """
        n_episodes = checks.whole_number("n_episodes", n_episodes, low=1)
        return chances_met([(self, slice(0, n_episodes))], seed, runs)

    def scheduled(self, n_episodes: int, streams: Streams) -> tuple[Outcomes, Integers]:
        table, row = self.schedule.table(n_episodes, streams)
        n_outcomes = len(self.outcomes.reward)
        checks.fits_in_memory("This task", 8 * len(table) * n_outcomes, "Use fewer episodes or runs.")
        cumulative = np.tile(self.outcomes.cumulative, (len(table), 1))
        cumulative[:, self._paying] = table
        return self.outcomes._replace(cumulative=cumulative.ravel()), row * n_outcomes

    @property
    def schedule(self) -> RewardSchedule:
        return self.chances if isinstance(self.chances, RewardSchedule) else Listed(self.chances)

    @property
    def _is_fixed(self) -> bool:
        return np.ndim(self.chances) == 1

    @property
    def _paying(self) -> slice:
        """The arms' outcomes come last but for the start's, each as a reward and then none."""
        return slice(-1 - 2 * self.schedule.n_arms, -1, 2)

    def _keep_chances(self) -> None:
        if not isinstance(self.chances, RewardSchedule):
            object.__setattr__(self, "chances", arm_chances("chances", self.chances, by_episode=True))
            self.chances.flags.writeable = False

    def _keep_outcomes(self, outcomes: Outcomes) -> None:
        if self._is_fixed:
            outcomes.chance[self._paying] = outcomes.cumulative[self._paying] = self.chances
            outcomes.chance[self._paying.start + 1 :: 2] = 1 - self.chances
        object.__setattr__(self, "outcomes", outcomes)

    def _bellman(self, gamma: float) -> Bellman:
        if not self._is_fixed:
            name = type(self).__name__
            raise InputError(
                f"This {name}'s chances change, and so do its values. For those of one episode, ask a {name} "
                "whose chances are that row of reward_chances(…)."
            )
        return super()._bellman(gamma)


def chances_met(spans: list[tuple[ArmedTask, slice]], seed: int, runs: int | None) -> Floats:
    """`reward_chances`, for tasks that take turns from episode 0."""
    n_runs = 1 if runs is None else checks.whole_number("runs", runs, low=1)
    shape = (n_runs, spans[-1][1].stop, spans[0][0].schedule.n_arms)
    checks.fits_in_memory("Listing the chances", 24 * math.prod(shape), "Use fewer episodes or runs.")
    streams, met = new_streams(checks.whole_number("seed", seed, 0, 2**63 - 1), n_runs), np.empty(shape)
    for task, episodes in spans:
        table, row = task.schedule.table(episodes.stop, streams)
        met[:, episodes] = table[np.broadcast_to(row, (n_runs, episodes.stop))[:, episodes]]
    return met[0] if runs is None else met


@dataclass(frozen=True, eq=False)
class Bandit(Printable, ArmedTask):
    """A multi-armed bandit: one state, and an action for each arm. An episode is one pull, which pays 1 or 0.

    `chances` are the probabilities of reward: one for each arm, an (episode, arm) array, `Drifting(…)` or
    `Reversing(…)`.
    """

    chances: Any

    def __post_init__(self) -> None:
        self._keep_chances()
        arm = np.arange(self.schedule.n_arms)[:, None]
        self._keep_outcomes(tabulate(len(arm), np.ones(1), arm, 0.5, END, [1.0, 0.0]))


@dataclass(frozen=True, eq=False)
class TwoStep(Printable, ArmedTask):
    """The task of Daw and others (2011), with their numbers by default.

    In state 0, action a leads to state 1 + a with chance `common`, and otherwise to the other of states 1 and 2.
    Each of those has two arms. `chances` are as in `Bandit`, for four arms: state 1's, and then state 2's.
    """

    chances: Any = field(default=Drifting(4))
    _: KW_ONLY
    common: float = 0.7

    def __post_init__(self) -> None:
        self._keep_chances()
        common = checks.number("common", self.common, 0, 1)
        if (n_arms := self.schedule.n_arms) != 4:
            raise InputError(
                f"TwoStep has four arms, state 1's and then state 2's, but chances has {n_arms}."
            )
        chance = [[common, 1 - common]] * 2 + [[0.5, 0.5]] * 4
        reached = [[1, 2], [2, 1]] + [[END, END]] * 4
        reward = [[0.0, 0.0]] * 2 + [[1.0, 0.0]] * 4
        self._keep_outcomes(tabulate(2, np.eye(3)[0], np.arange(6)[:, None], chance, reached, reward))

    @property
    def typical_steps(self) -> int:
        return 2
