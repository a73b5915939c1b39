"""A job as data for the rate circuit: the size of each group, and the first value of each variable.

Members are numbered with the setting varying fastest, so that neighbours in memory do the same thing:

    error, integrals   (run, setting)                   features   (run, feature)
    units              (action, run, setting)           senses     (run, slot)
    synapses           (run, feature, action, setting)  axons      (run, slot, action, setting)

Each run has one feature more than the episodes do. It is blank, and idle senses rest on it.
"""

from typing import Any

import numpy as np

from tdneuron.batch import Batch
from tdneuron.circuit import calibration
from tdneuron.circuit.backends import Setup
from tdneuron.circuit.design import FOLDS_REMEMBERED, RateDesign
from tdneuron.errors import InputError
from tdneuron.model import SIGNALS, Job, Size
from tdneuron.rules import AsymmetricTD, VariableLambda

MAX_MEMBERS = 2**31 - 1  # Brian2 numbers the members of a group in 32 bits

Values = dict[str, Any]


def load(design: RateDesign, job: Job, steps_per_state: int, dt: float) -> Setup:
    size, dwell = job.size, steps_per_state * dt
    sizes = group_sizes(design, size, len(job.batch.reward), steps_per_state)
    values = {"steps.dt": dt, "transitions.dt": dwell} | _tape(design, job.batch)
    values |= _cells(design, job, dwell, dt) | _synapses(design, job)
    if design.variable_lambda:
        sizes["tunings"] = len(values["tunings.k"])
    if design.factored:
        values |= _factored(size, dwell, values)
    for name, writer in design.logs.items():
        values[f"{writer}.{name}_slot"] = _count(sizes[writer]) - sizes[writer]
    if "episode_weights" in design.record:
        values["synapses.position"] = _count(sizes["synapses"])
        values["episode_weights_log.entry"] = np.full(sizes["episode_weights_log"], np.nan)
    # One step into the blank row, on which the last changes are collected.
    return Setup(design, sizes, values, seconds=(size.rows * steps_per_state + 1) * dt)


def group_sizes(design: RateDesign, size: Size, total_rows: int, steps_per_state: int) -> dict[str, int]:
    units = size.learners * size.actions
    sizes = {
        "tape": total_rows + size.runs,
        "stimuli": (total_rows + size.runs) * size.active,
        "senses": size.runs * size.active,
        "features": size.runs * (size.features + 1),
        "synapses": units * (size.features + 1),
        "units": units,
        "error": size.learners,
    }
    if design.factored:
        sizes |= {"integrals": size.learners, "axons": units * size.active, "history": size.learners * _ring(size)}
    for name, writer in design.logs.items():
        samples = size.episodes if name == "episode_weights" else size.rows
        sizes[f"{name}_log"] = sizes[writer] * (samples * (steps_per_state if name in SIGNALS else 1) + 1)
    for name, members in sizes.items():
        if members > MAX_MEMBERS:
            raise InputError(
                f"The circuit's {name} would have {members:,} members, and the limit is {MAX_MEMBERS:,}. "
                "Record less, or use fewer episodes or features."
            )
    return sizes


def _tape(design: RateDesign, batch: Batch) -> Values:
    """The batch's rows, each dated on arrival, with a blank row after each run."""
    ends, n_slots = batch.first_row_of_run[1:], batch.most_active
    lengths = np.diff(batch.episode_start)
    episode = np.arange(len(lengths)) - batch.run_start[:-1].repeat(batch.episodes_per_run)
    arriving = {"reward": batch.reward, "starting": batch.closing, **batch.interventions}
    fields = {name: np.insert(np.roll(left, 1), ends, name == "starting") for name, left in arriving.items()}
    fields["closing"] = np.insert(batch.closing, ends, True)
    fields["action"] = np.insert(batch.action, ends, 0)
    fields["episode"] = np.insert(episode.repeat(lengths), ends, batch.episodes_per_run)

    first_feature = _count(batch.n_runs) * (batch.n_features + 1)
    n_active = np.insert(np.diff(batch.row_start), ends, 0)
    is_on = np.arange(n_slots) < n_active[:, None]
    feature, level = np.full(is_on.shape, batch.n_features, np.int32), np.zeros(is_on.shape)
    feature[is_on], level[is_on] = batch.feature, batch.level
    feature += first_feature.repeat(batch.rows_per_run + 1)[:, None]

    first_row = batch.first_row_of_run[:-1] + _count(batch.n_runs)
    blank = (first_feature + batch.n_features).repeat(n_slots)
    return {f"tape.{name}": column for name, column in fields.items() if name in design.tape} | {
        "stimuli.feature": feature,
        "stimuli.level": level,
        "senses.row": first_row.repeat(n_slots),
        "senses.last_row": (first_row + batch.rows_per_run).repeat(n_slots),
        "senses.entry": first_row[:, None] * n_slots + _count(n_slots),
        "senses.per_run": n_slots,
        "senses.feature": blank,
        "senses.feature_left": blank,
    }


def _cells(design: RateDesign, job: Job, dwell: float, dt: float) -> Values:
    size, settings = job.size, job.settings
    alpha, gamma = settings["alpha"], settings["gamma"]
    values: Values = {}
    lam = getattr(job.rule, "lam", 0.0)
    if isinstance(lam, VariableLambda):
        distinct = np.unique([0.0, *lam.values])
        index = np.searchsorted(distinct, job.batch.lambda_per_row(lam))
        values["tape.lambda_index"] = np.insert(index, job.batch.first_row_of_run[1:], 0)
        tunings = calibration.phasic(alpha, gamma * distinct[:, None], dwell, dt)
        values |= {f"tunings.{name}": table for name, table in tunings.items()}
        values["error.n_settings"] = size.settings
        per_setting = {"setting": _count(size.settings)}
    elif design.continuous:
        per_setting = calibration.continuous(alpha, gamma, gamma * settings["lam"], dwell, dt)  # type: ignore[assignment]
    else:
        per_setting = calibration.phasic(alpha, gamma * settings.get("lam", 0.0), dwell, dt)  # type: ignore[assignment]
    per_setting |= {name: column for name, column in settings.items() if name != "lam"}
    values |= {f"error.{name}": np.tile(column, size.runs) for name, column in per_setting.items()}
    values["error.sense"] = (_count(size.runs) * size.active).repeat(size.settings)
    if isinstance(job.rule, AsymmetricTD):
        values["error.lowest_error"], values["error.highest_error"] = job.rule.error_range
    if size.actions > 1:
        values |= {f"error.unit_{a}": a * size.learners + _count(size.learners) for a in range(size.actions)}
        values["units.own_learner"] = np.tile(_count(size.learners), size.actions)
        values["units.own_sense"] = np.tile(values["error.sense"], size.actions)
        values["units.own_action"] = _count(size.actions).repeat(size.learners)
    return values


def _synapses(design: RateDesign, job: Job) -> Values:
    size = job.size
    shape = (size.runs, size.features + 1, size.actions, size.settings)
    run, feature, action, setting = np.ix_(*map(_count, shape))
    learner = run * size.settings + setting
    weights = np.pad(job.initial_weights, ((0, 1), (0, 0)))[:, :, None]
    values: Values = {"i": run * shape[1] + feature, "j": action * size.learners + learner}
    if weights.any():
        values["a" if design.factored else "w"] = weights
    if design.factored:
        values["epoch"] = learner
    if size.actions > 1:
        values["learner"] = learner
    if design.holds_weights:
        values |= {"sense": run * size.active, "held_in": np.int32(-1)}
    return {f"synapses.{name}": np.broadcast_to(array, shape) for name, array in values.items()}


def _factored(size: Size, dwell: float, loaded: Values) -> Values:
    ring_size, stride = size.learners * _ring(size), size.actions * size.settings
    first = np.tile(_count(stride), size.runs * size.active)
    slots = {
        f"integrals.slot_{age}": (_count(size.learners) + (1 - age) * size.learners) % ring_size
        for age in range(FOLDS_REMEMBERED + 1)
    }
    return slots | {
        "rounds.dt": dwell * _round(size),
        "integrals.g": np.ones(size.learners),
        "integrals.sense": loaded["error.sense"],
        "integrals.ring_size": ring_size,
        "history.fade": np.ones(ring_size),
        "axons.sense": _count(size.runs * size.active).repeat(stride),
        "axons.first": first,
        "axons.stride": stride,
        "axons.arriving": first + loaded["senses.feature"].repeat(stride) * stride,
    }


def _round(size: Size) -> int:
    """Transitions between the rounds in which all synapses catch up. A power of two keeps the clocks in step."""
    return max(32, 1 << (size.features * size.actions // 4).bit_length())


def _ring(size: Size) -> int:
    """Epochs that the history holds. There is at most one fold a transition."""
    return min(_round(size), size.rows) + FOLDS_REMEMBERED + 2


def _count(n: int) -> Any:
    return np.arange(n, dtype=np.int32)
