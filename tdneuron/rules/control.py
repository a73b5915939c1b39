"""Trace rules that learn to choose actions."""

from dataclasses import dataclass, field
from typing import Any

from tdneuron.errors import InputError
from tdneuron.rules.prediction import TrueOnlineTD
from tdneuron.rules.rule import Swept, parameter
from tdneuron.rules.trace_rule import TraceRule


@dataclass(frozen=True, kw_only=True)
class Sarsa(TraceRule):
    """One-step Sarsa, which learns the values of actions with δ = reward + γ Q(next state, next action) − Q."""

    lam: float = field(default=0.0, init=False)
    trace: str = field(default="accumulating", init=False)
    control = True


@dataclass(frozen=True, kw_only=True)
class QLearning(Sarsa):
    """One-step Q-learning, whose δ uses the value of the next state's best action.

    In `act`, it chooses its next action after each update.
    """

    error = "reward + gamma*V_best - V_last"
    acts_after_update = True


@dataclass(frozen=True, kw_only=True)
class SarsaLambda(TraceRule):
    """Sarsa(λ), which learns the values of actions with an eligibility trace for each state and action.

    `trace` is as for `TDLambda`. With replacing traces, `clear_other_actions` also sets to 0 the traces of the
    actions that were not taken in the state.
    """

    clear_other_actions: bool = False
    control = True

    def __post_init__(self) -> None:
        if not isinstance(self.clear_other_actions, bool):
            raise InputError(f"clear_other_actions must be True or False, not {self.clear_other_actions!r}.")
        if self.clear_other_actions and self.trace != "replacing":
            raise InputError(f'clear_other_actions needs trace="replacing", but trace is {self.trace!r}.')
        super().__post_init__()

    @property
    def trace_kind(self) -> str:
        return "clearing" if self.clear_other_actions else self.trace


@dataclass(frozen=True, kw_only=True)
class WatkinsQLambda(TraceRule):
    """Watkins's Q(λ): traces are cut after an action that was not greedy."""

    control = True
    error = "reward + gamma*V_best - V_last"
    keep = "greedy"


@dataclass(frozen=True, kw_only=True)
class TrueOnlineSarsa(TrueOnlineTD):
    """True online Sarsa(λ): the updates of `TrueOnlineTD`, on the values of actions."""

    control = True


@dataclass(frozen=True, kw_only=True)
class ExpectedSarsaLambda(TraceRule):
    """Expected Sarsa(λ), whose δ uses the next state's mean action value under the `target` policy.

    `target` is `EpsilonGreedy(…)` or `Softmax(…)` on the learner's own values, the action for each state, or a
    (state, action) array of probabilities. In `act`, None stands for the policy that chooses the actions.
    """

    target: Any = None

    control = True
    error = "reward + gamma*V_expected - V_last"


@dataclass(frozen=True, kw_only=True)
class TreeBackup(ExpectedSarsaLambda):
    """Tree-backup(λ) (Precup, Sutton and Singh, 2000), which needs no knowledge of the behaviour policy.

    It is `ExpectedSarsaLambda` with the traces also scaled by the target policy's probability of each action taken.
    """

    keep = "target_chance"


@dataclass(frozen=True, kw_only=True)
class Retrace(ExpectedSarsaLambda):
    """Retrace(λ) (Munos and others, 2016), which cuts traces only as far as the two policies differ.

    It is `ExpectedSarsaLambda` with the traces also scaled by the ratio of the target policy's probability of each
    action taken to the behaviour policy's, up to 1. Logged episodes need their `behaviour_chances`.
    """

    keep = "clip(target_chance/behaviour_chance, 0, 1)"


@dataclass(frozen=True, kw_only=True)
class ActorCritic(TraceRule):
    """An actor and a critic that learn from one δ.

    The critic learns the values of states, with weights w and traces z. The actor learns preferences θ for actions,
    with traces y and the step size `actor_alpha`::

        z ← γλ z + x                              w ← w + alpha δ z
        y_a ← γλ y_a + (1[a taken] - π_a) x       θ_a ← θ_a + actor_alpha δ y_a

    Each action is drawn from π = softmax(θ·x), after the last update. A subclass may change `error`, `keep`, `rise`,
    `state` and `after`, which then hold for both. `V_last` and `V_next` are the critic's.
    """

    actor_alpha: Swept = parameter(low=0)
    trace: str = field(default="accumulating", init=False)

    control = True
    acts_after_update = True
    has_actor = True
