"""Running a circuit until its agents have played every episode, and reading what they did."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from tdneuron.acting_job import TALLIES, ActingJob
from tdneuron.backends import devices
from tdneuron.checks import Floats
from tdneuron.circuit.closed_loop import loading
from tdneuron.circuit.closed_loop.loop import Loop
from tdneuron.tasks.gym import GymTask

FOREVER = 2**39  # time steps, just short of where Brian2 warns; the run stops when the agents do

# The variables that hold each column of the log.
OF_AGENTS = {
    "feature": ["stimuli.feature"],
    "level": ["stimuli.level"],
    "reward": ["agents.paid"],
    "action": ["agents.action"],
    "chance": ["agents.chance"],
}
OBSERVATION = {"finite": ["agents.state"], "pool": ["agents.x", "agents.y"], "outside": []}


def play(
    job: ActingJob,
    loop: Loop,
    setup: devices.Setup,
    backend: str,
    variables: Mapping[str, str],
    rest_rows: int = 0,
) -> tuple[dict[str, Floats], dict[Any, Any]]:
    """The outputs of `act`, but for the weights and the largest error, and the circuit's own `outputs`.

    `variables` names the circuit's variable for "td_error", "value" and each signal that the job may record.
    """
    sources = OF_AGENTS | {"observation": OBSERVATION[loop.world]} | {k: [v] for k, v in variables.items()}
    sources["action_values"] = [f"agents.seen_{action}" for action in range(job.task.n_actions)]
    spools = {(key, "transitions") for column in job.columns for key in sources[column]}
    spools |= {(variables[name], "steps") for name in job.signals}
    if job.columns or job.signals:
        spools |= {("agents.idle", "transitions"), ("agents.finished", "transitions")}
    sizes, values = loading.load(job, loop.bisections > 0, rest_rows)
    setup = replace(setup, sizes=setup.sizes | sizes, values=setup.values | values, spools=tuple(spools))

    with ExitStack() as closing:
        outside = None
        if isinstance(job.task, GymTask):
            from tdneuron.circuit.closed_loop.outside import Environments

            outside = Environments(job, job.task, closing)
        raw = devices.execute(setup, backend, outside.attach if outside else None)

    n, outputs = job.size.learners, job.blank_outputs()
    is_played = raw["tally.steps"].reshape(n, -1)[:, :-1] > 0
    kept_as = {name: name for name in TALLIES} | {name: f"rule_{name}" for name in job.state_recorded}
    for name, kept in kept_as.items():
        outputs[name].reshape(n, -1)[is_played] = raw[f"tally.{kept}"].reshape(n, -1)[:, :-1][is_played]
    for column in job.columns:
        parts = [raw[key, "transitions"] for key in sources[column]]
        ticks = np.stack(parts, axis=-1) if parts else np.array(outside and outside.seen)
        outputs[f"log_{column}"] = _column(job, column, ticks, ~raw["agents.idle", "transitions"])
    for name, signal in job.signals.items():
        rows, lengths = _signal(raw[variables[name], "steps"], raw["agents.finished", "transitions"])
        outputs[f"signal_{name}"] = rows if len(signal.dimensions) > 1 else rows[:, 0]
        outputs["samples"].flat[:] = lengths
    return outputs, raw


def _signal(samples: Floats, is_finished: Any) -> tuple[Floats, Any]:
    """Each agent's samples until it finished, laid end to end, and their counts.

    The run stops one time step into its last dwell, in which every agent has finished.
    """
    steps_in_a_dwell = (len(samples) - 1) // (len(is_finished) - 1)
    is_at_work = ~is_finished[:-1].repeat(steps_in_a_dwell, axis=0)
    by_agent = samples[:-1].reshape(*is_at_work.shape, -1).swapaxes(0, 1)
    return by_agent[is_at_work.T], is_at_work.sum(axis=0)


def _column(job: ActingJob, name: str, ticks: Any, is_live: Any) -> Any:
    """From a row for each transition of the circuit, each agent's own rows, laid end to end."""
    by_agent = ticks.reshape(*is_live.shape, -1).swapaxes(0, 1)
    if job.rule.acts_after_update and name in ("action", "chance", "action_values"):
        by_agent = np.roll(by_agent, -1, axis=1)  # chosen as the next transition began
    rows = by_agent[is_live.T]
    if name == "feature":
        return np.where((own := rows % (job.size.features + 1)) < job.size.features, own, 0)
    return rows.astype(float) if name in ("level", "observation", "action_values") else rows[:, 0]
