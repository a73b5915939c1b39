"""The rate circuit's variables and logs, as the outputs of a model."""

import numpy as np

from tdneuron.checks import Floats
from tdneuron.circuit import tape
from tdneuron.circuit.fast.layout import Layout
from tdneuron.job import Job, Size


def read(
    layout: Layout, job: Job, raw: dict[str, Floats], steps_per_state: int, dt: float, rest_rows: int
) -> dict[str, Floats]:
    size, batch = job.size, job.batch
    rows = batch.rows_per_run + rest_rows * batch.episodes_per_run
    outputs = {"weights": final_weights(layout, size, raw)}
    outputs["largest_error"] = raw["error.largest_error"].reshape(size.runs, size.settings)
    logs = {
        name: _by_learner(raw[f"{name}_log.entry"], writer, size) for name, writer in layout.monitors.items()
    }
    if "impulse" in logs:  # spread over one time step, so that the signal's integral is right
        logs["delta"][:, :, ::steps_per_state] += logs.pop("impulse") / dt
    for name, log in logs.items():
        if layout.is_signal(name):
            outputs[name] = _padded(log[:, :, :-1], rows * steps_per_state)
        elif name == "episode_weights":
            outputs[name] = _padded(_after_each_episode(log, outputs["weights"]), batch.episodes_per_run)
        elif name == "arrival_value":
            outputs[name] = _for_each_transition(log, job, rest_rows, rows_late=0)
        elif name == "action_values":
            is_late = layout.blueprint.formulas.acts_after_update
            outputs[name] = _for_each_transition(log, job, rest_rows, rows_late=int(is_late))
        elif name == "step_weights":  # an episode's last are those after its rest
            outputs[name] = _for_each_transition(log, job, rest_rows, rows_late=2)
        else:
            is_late = name == "td_error" and layout.blueprint.continuous
            outputs[name] = _for_each_transition(log[:, :, int(is_late) :], job, rest_rows, rows_late=1)
    return outputs


def final_weights(layout: Layout, size: Size, raw: dict[str, Floats]) -> Floats:
    weights = raw["synapses.a" if layout.factored else "synapses.w_held"]
    return np.ascontiguousarray(_by_learner(weights, "synapses", size)[:, :, 0])


def _by_learner(log: Floats, writer: str, size: Size) -> Floats:
    """Samples of a group's members as (run, setting, sample, …), without the blank feature."""
    if writer == "error":
        return log.reshape(-1, size.runs, size.settings).transpose(1, 2, 0)
    if writer == "units":
        return log.reshape(-1, size.actions, size.runs, size.settings).transpose(2, 3, 0, 1)
    if writer == "features":
        by_run = log.reshape(-1, size.runs, 1, size.features + 1).transpose(1, 2, 0, 3)
        return by_run[..., :-1].repeat(size.settings, axis=1)
    by_synapse = log.reshape(-1, size.runs, size.features + 1, size.actions, size.settings)
    return by_synapse[:, :, :-1].transpose(1, 4, 0, 2, 3)


def _padded(samples: Floats, lengths: np.ndarray) -> Floats:
    for run, length in enumerate(lengths):
        samples[run, :, length:] = np.nan
    return samples


def _after_each_episode(starting_weights: Floats, final: Floats) -> Floats:
    """A synapse logs its starting weight only in the episodes that use it. In the others it does not change."""
    following = final
    for episode in range(starting_weights.shape[2] - 1, 0, -1):
        logged = starting_weights[:, :, episode]
        np.copyto(logged, following, where=np.isnan(logged))
        following = logged
    return starting_weights[:, :, 1:]


def _for_each_transition(log: Floats, job: Job, rest_rows: int, rows_late: int) -> Floats:
    batch = job.batch
    picked = np.full((*log.shape[:2], job.size.transitions, *log.shape[3:]), np.nan)
    for run, closing in enumerate(np.split(batch.closing, batch.first_row_of_run[1:-1])):
        left = np.flatnonzero(~closing)
        picked[run, :, : len(left)] = log[run][:, tape.first_rows(closing, rest_rows)[left + rows_late]]
    return picked
