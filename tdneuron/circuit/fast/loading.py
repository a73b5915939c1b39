"""A job as data for the rate circuit: the size of each group, and the first value of each variable.

Members are numbered with the setting varying fastest, so that neighbours in memory do the same thing:

    error, integrals   (run, setting)                   features   (run, feature)
    units              (action, run, setting)           afferents     (run, slot)
    synapses           (run, feature, action, setting)  axons      (run, slot, action, setting)

Each run has one feature more than the episodes do. It is blank, and idle afferents rest on it.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tdneuron.backends.devices import Values, within_limit
from tdneuron.batch import Batch
from tdneuron.checks import Floats, Integers
from tdneuron.circuit import calibration, dopamine, noise, tape
from tdneuron.circuit.biology import Given
from tdneuron.circuit.fast.layout import FOLDS_REMEMBERED, GROUP_OF_PART, Layout
from tdneuron.job import Job, Size
from tdneuron.rules.rule import VariableLambda
from tdneuron.rules.trace_rule import TraceRule


class Cohort(NamedTuple):
    """The learners in one network."""

    size: Size
    rule: TraceRule
    settings: dict[str, Any]  # one value for each setting or, if runs do not share them, for each learner
    initial_weights: Floats
    given: Given
    run_ids: Sequence[int]  # which tell each run's noise from that of any other in the whole job


def rested(size: Size, rest_rows: int) -> Size:
    return size._replace(rows=size.rows + rest_rows * size.episodes)


def load(
    layout: Layout, job: Job, given: Given, time_grid: tuple[int, float]
) -> tuple[dict[str, int], Values, float]:
    """The circuit's sizes, values and duration, with the job's episodes on its tape."""
    batch, rule = job.batch, job.rule
    assert isinstance(rule, TraceRule)
    size, run_ids = rested(job.size, given.rest_rows), range(job.first_run, job.first_run + batch.n_runs)
    cohort = Cohort(size, rule, job.settings, job.initial_weights, given, run_ids)
    rows_per_run = batch.rows_per_run + given.rest_rows * batch.episodes_per_run
    sizes, values, seconds = load_cohort(layout, cohort, rows_per_run, time_grid)
    values |= episodes(layout.tape, batch, rule.target_table(*job.initial_weights.shape))
    if isinstance(rule.lam, VariableLambda):
        index = np.searchsorted(rule.lam.distinct, batch.lambda_per_row(rule.lam))
        values["tape.lambda_index"] = np.insert(index, batch.first_row_of_run[1:], 0)
    if given.rest_rows:
        values |= _with_rests(layout, values, tape.Rests(batch, given.rest_rows), size.features)
    return sizes, values, seconds


def _with_rests(layout: Layout, loaded: Values, rests: tape.Rests, n_features: int) -> Values:
    feature = rests.column("feature", loaded["stimuli.feature"])
    feature[rests.resting] += n_features - feature[rests.resting] % (n_features + 1)  # the run's blank one
    values = {f"tape.{name}": rests.column(name, loaded[f"tape.{name}"]) for name in layout.tape}
    return values | {"stimuli.feature": feature, "stimuli.level": rests.filled(loaded["stimuli.level"], 0)}


def load_cohort(
    layout: Layout, cohort: Cohort, rows_per_run: Integers, time_grid: tuple[int, float]
) -> tuple[dict[str, int], Values, float]:
    """The same with an empty tape, which has one more row for each run than `rows_per_run`."""
    size, (steps_per_state, dt), dwell = cohort.size, time_grid, math.prod(time_grid)
    sizes = group_sizes(layout, size, int(rows_per_run.sum()), steps_per_state)
    values = {"steps.dt": dt, "transitions.dt": dwell} | afferents(size, rows_per_run)
    values |= _cells(layout, cohort, time_grid) | _synapses(layout, cohort)
    if layout.blueprint.formulas.variable_lambda:
        sizes["tunings"] = np.size(values["tunings.k"])
    if layout.blueprint.additions.dopamine:
        delay = cohort.given.pathway.delay
        sizes |= within_limit({"pathway": size.learners * dopamine.ring_length(delay, dt)})
        values |= {
            f"error.{name}": each for name, each in dopamine.ring_values(delay, dt, size.learners).items()
        }
    values |= _by_member(layout, cohort)
    if layout.factored:
        values |= _factored(size, dwell, values)
    for name, writer in layout.monitors.items():
        values[f"{writer}.{name}_slot"] = _count(sizes[writer]) - sizes[writer]
    if "episode_weights" in layout.record:
        values["synapses.home_slot"] = _count(sizes["synapses"])
        values["episode_weights_log.entry"] = np.full(sizes["episode_weights_log"], np.nan)
    # One step into the blank row, on which the last changes are collected.
    return sizes, values, (size.rows * steps_per_state + 1) * dt


def group_sizes(layout: Layout, size: Size, total_rows: int, steps_per_state: int) -> dict[str, int]:
    units = size.learners * size.actions
    sizes = {
        "tape": total_rows + size.runs,
        "stimuli": (total_rows + size.runs) * size.active,
        "afferents": size.runs * size.active,
        "features": size.runs * (size.features + 1),
        "synapses": units * (size.features + 1),
        "units": units,
        "error": size.learners,
    }
    if layout.factored:
        sizes |= {
            "integrals": size.learners,
            "axons": units * size.active,
            "history": size.learners * _ring(size),
        }
    sizes |= {f"{name}_log": 0 for name in replace(layout, record=layout.recordable).monitors}
    for name, writer in layout.monitors.items():
        samples = size.episodes if name == "episode_weights" else size.rows
        sizes[f"{name}_log"] = sizes[writer] * (
            samples * (steps_per_state if layout.is_signal(name) else 1) + 1
        )
    return within_limit(sizes)


def episodes(columns: Collection[str], batch: Batch, target: Floats | None = None) -> Values:
    """The tape, and the features that are on in each of its rows."""
    ends, n_slots = batch.first_row_of_run[1:], batch.most_active
    first_feature = _count(batch.n_runs) * (batch.n_features + 1)
    n_active = np.insert(np.diff(batch.row_start), ends, 0)
    is_on = np.arange(n_slots) < n_active[:, None]
    feature, level = np.full(is_on.shape, batch.n_features, np.int32), np.zeros(is_on.shape)
    feature[is_on], level[is_on] = batch.feature, batch.level
    feature += first_feature.repeat(batch.rows_per_run + 1)[:, None]

    wanted = {f"tape.{name}": column for name, column in tape.columns(columns, batch, target).items()}
    return wanted | {"stimuli.feature": feature, "stimuli.level": level}


def afferents(size: Size, rows_per_run: Integers) -> Values:
    last_row = np.cumsum(rows_per_run + 1) - 1
    first_row = last_row - rows_per_run
    blank = (_count(size.runs) * (size.features + 1) + size.features).repeat(size.active)
    return {
        "afferents.row": first_row.repeat(size.active),
        "afferents.last_row": last_row.repeat(size.active),
        "afferents.entry": first_row[:, None] * size.active + _count(size.active),
        "afferents.per_run": size.active,
        "afferents.feature": blank,
        "afferents.feature_left": blank,
    }


def _cells(layout: Layout, cohort: Cohort, time_grid: tuple[int, float]) -> Values:
    size, rule, settings, _, given, _ = cohort
    per_setting: Values = calibration.constants(layout.blueprint, rule, settings, given, time_grid)
    values: Values = {f"error.{name}": float(value) for name, value in given.parameters.items()}
    if isinstance(rule.lam, VariableLambda):
        lams = rule.lam.distinct[:, None]
        tunings = calibration.constants(layout.blueprint, rule, settings, given, time_grid, lams)
        values |= {f"tunings.{name}": tunings[name] for name in calibration.tuned_units(layout.blueprint)}
        values["error.n_settings"] = len(settings["alpha"])
        per_setting["setting"] = _count(len(settings["alpha"]))
    values |= {f"error.{name}": np.resize(column, size.learners) for name, column in per_setting.items()}
    values["error.afferent"] = (_count(size.runs) * size.active).repeat(size.settings)
    if size.actions > 1:
        values |= {f"error.unit_{a}": a * size.learners + _count(size.learners) for a in range(size.actions)}
        values["units.own_learner"] = np.tile(_count(size.learners), size.actions)
        values["units.own_afferent"] = np.tile(values["error.afferent"], size.actions)
        values["units.own_action"] = _count(size.actions).repeat(size.learners)
    return values


def _synapses(layout: Layout, cohort: Cohort) -> Values:
    size = cohort.size
    shape = (size.runs, size.features + 1, size.actions, size.settings)
    run, feature, action, setting = np.ix_(*map(_count, shape))
    learner = run * size.settings + setting
    weights = np.pad(cohort.initial_weights, ((0, 1), (0, 0)))[:, :, None]
    values: Values = {"i": run * shape[1] + feature, "j": action * size.learners + learner}
    if weights.any():
        values["a" if layout.factored else "w"] = weights
    if layout.factored:
        values["epoch"] = learner
    if size.actions > 1:
        values["learner"] = learner
    if layout.holds_weights:
        values |= {"afferent": run * size.active, "held_in": np.int32(-1)}
    return {f"synapses.{name}": np.broadcast_to(array, shape) for name, array in values.items()}


def _by_member(layout: Layout, cohort: Cohort) -> Values:
    """The parameters that differ by synapse, and the keys for noise."""
    size, given = cohort.size, cohort.given

    def of_synapses(array: Floats) -> Floats:
        padded = np.concatenate([array, array[..., -1:, :]], axis=-2)  # for the blank feature
        return np.broadcast_to(padded[..., None], (size.runs, size.features + 1, size.actions, size.settings))

    values = {f"synapses.{name}": of_synapses(array) for name, array in given.arrays.items()}
    for part in {draw.part for draw in layout.blueprint.additions.draws}:
        keys = noise.keys(given.seed, cohort.run_ids, part, size.features, size.actions)
        values[f"{GROUP_OF_PART[part]}.{noise.key_of(part)}"] = (
            of_synapses(keys) if part == "synapse" else keys[:, 0].T.repeat(size.settings)
        )
    return values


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
        "integrals.afferent": loaded["error.afferent"],
        "integrals.ring_size": ring_size,
        "history.fade": np.ones(ring_size),
        "axons.afferent": _count(size.runs * size.active).repeat(stride),
        "axons.first": first,
        "axons.stride": stride,
        "axons.arriving": first + loaded["afferents.feature"].repeat(stride) * stride,
    }


def _round(size: Size) -> int:
    """Transitions between the rounds in which all synapses catch up. A power of two keeps the clocks in step."""
    return max(32, 1 << (size.features * size.actions // 4).bit_length())


def _ring(size: Size) -> int:
    """Epochs that the history holds. There is at most one fold a transition."""
    return min(_round(size), size.rows) + FOLDS_REMEMBERED + 2


def _count(n: int) -> Any:
    return np.arange(n, dtype=np.int32)
