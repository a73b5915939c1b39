"""Gymnasium environments, which Python steps for a circuit's agents at each transition."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from tdneuron.acting_job import ActingJob
from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.tasks.features import Encoder
from tdneuron.tasks.gym import UNUSABLE, GymTask, hear, unusable_step
from tdneuron.tasks.streams import WORLD


class Environments:
    """One for each agent. They are closed with `closing`."""

    def __init__(self, job: ActingJob, task: GymTask, closing: ExitStack) -> None:
        self.task = task
        # For the first reset.
        self.seeds: list[Any] = job.streams[:, WORLD].repeat(job.size.settings).tolist()
        self.observations = np.zeros((len(self.seeds), len(task.encoder.low)))
        self.writers = [task.writer(each) for each in self.observations]
        self.environments = []
        for _ in self.seeds:
            self.environments.append(task.fresh())
            closing.callback(self.environments[-1].close)
        self.seen: list[Floats] | None = [] if "observation" in job.columns else None

    def attach(self, circuit: Any) -> None:
        names = ("idle", "going", "action", "state", "paid", "is_terminal", "is_cut")
        self.agents = [circuit.array(f"agents.{name}") for name in names]
        self.stimuli = [
            circuit.array(f"stimuli.{name}").reshape(len(self.seeds), -1) for name in ("feature", "level")
        ]
        circuit.call("step_outside", self.step, circuit["transitions"], before="meet")

    def step(self) -> None:
        idle, going, action, state, paid, is_terminal, is_cut = self.agents
        for k in np.flatnonzero(~idle):
            if going[k]:
                taken = int(action[k]) + self.task.first_action
                observation, paid[k], is_terminal[k], is_cut[k], _ = self.environments[k].step(taken)
            else:
                observation, self.seeds[k] = self.environments[k].reset(seed=self.seeds[k])[0], None
                paid[k] = is_terminal[k] = is_cut[k] = 0
            self.writers[k](observation)
        _show(self.task.encoder, self.observations, paid, is_terminal | idle, state, *self.stimuli)
        for k in np.flatnonzero(state == UNUSABLE):
            raise unusable_step(self.observations[k], paid[k])
        if self.seen is not None:
            self.seen.append(self.observations.copy())


@kernel
def _show(
    encoder: Encoder, seen: Floats, paid: Floats, ended: Any, state: Integers, feature: Any, level: Floats
) -> None:
    """Each agent has features of its own in the circuit, and then a blank one."""
    for k in range(len(seen)):
        state[k] = hear(encoder, seen[k], paid[k], ended[k], feature[k], level[k])
        for slot in range(feature.shape[1]):
            if state[k] < 0:
                feature[k, slot], level[k, slot] = encoder.n_features, 0.0
            feature[k, slot] += k * (encoder.n_features + 1)
