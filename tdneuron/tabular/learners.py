"""A rule's settings, as the learners that the compiled step takes."""

from typing import Any

import numpy as np

from tdneuron.rules.expressions import names_in
from tdneuron.rules.formulas import ZERO
from tdneuron.rules.greedy import tie_share
from tdneuron.rules.trace_rule import TRACES, TraceRule
from tdneuron.tabular.backward import Actor, Learner, Survey
from tdneuron.tabular.compiled_rule import address_of, register_names
from tdneuron.tabular.lanes import zeros


def has_lanes(rule: TraceRule) -> bool:
    """Whether learners that share γ and λ also share their traces' decay, and so can be lanes of one table."""
    shared = {"reward", "first", "gamma", "lam", "behaviour_chance"}
    return names_in(rule.formulas.keep) <= shared and not (rule.formulas.surveys_actions or rule.has_actor)


def may_differ_in_decay(rule: TraceRule) -> bool:
    """Whether its lanes may also have their own γ, λ and chances of acting."""
    reads_shared = rule.formulas.names & {"lam", "behaviour_chance"} or "gamma" in names_in(
        rule.formulas.keep
    )
    return has_lanes(rule) and not reads_shared


class LearnerMaker:
    """Makes the `Learner` for any block of a rule's settings."""

    def __init__(
        self, rule: TraceRule, settings: dict[str, Any], shape: tuple[int, ...], intervened: bool, wide: bool
    ) -> None:
        formulas, numbers = rule.formulas, rule.numbers(settings)
        self.formulas, self.wide, self.n_actions = formulas, wide, shape[1]
        self.address, self.trace = address_of(formulas, intervened, wide), TRACES.index(formulas.trace)
        self.gamma, self.lam, self.tie_share = numbers["gamma"], numbers["lam"], tie_share(numbers)
        self.numbers = numbers
        first = numbers | {"keep": 1.0, "rise": 1.0}
        self.registers = np.array(
            np.broadcast_arrays(*(first.get(name, 0.0) for name in register_names(formulas)))
        )
        self.target, self.randomness = rule.target_table(*shape), rule.target_randomness(settings)

    def __getitem__(self, block: slice) -> Learner:
        formulas, k, lanes = self.formulas, block.start, self.registers[:, block]
        registers, first = zeros(len(lanes), self.wide), zeros(len(lanes), self.wide)
        # Spare lanes repeat the last, and so stay as finite as it.
        first.reshape(len(lanes), -1)[:] = lanes[:, -1:]
        first.reshape(len(lanes), -1)[:, : lanes.shape[1]] = lanes
        return Learner(
            n_lanes=lanes.shape[1],
            rule=self.address,
            registers=registers,
            first_registers=first,
            gamma=float(self.gamma[k]),
            trace=self.trace,
            corrects=formulas.correction != ZERO,
            acts_after_update=formulas.acts_after_update,
            survey=self._survey(k) if formulas.surveys_actions else None,
            actor=self._actor(k) if formulas.has_actor else None,
            tie_share=float(self.tie_share[k]),
        )

    def _actor(self, setting: int) -> Actor:
        return Actor(float(self.numbers["actor_alpha"][setting]), np.zeros(self.n_actions - 1))

    def _survey(self, setting: int) -> Survey:
        softmax, (values, chances) = self.formulas.target == "temperature", np.zeros((2, self.n_actions))
        has_target = self.formulas.target is not None
        return Survey(
            has_target, self.target, softmax, float(self.randomness[setting]), values, chances, np.zeros(2)
        )
