"""A grid over any of a rule's or a model's parameters."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import xarray as xr
from tqdm import tqdm

from tdneuron.checks import settled
from tdneuron.errors import InputError
from tdneuron.model import Model
from tdneuron.rules.rule import Rule
from tdneuron.running import divergence
from tdneuron.running.descriptions import is_own, to_json
from tdneuron.running.grid import Grid
from tdneuron.running.simulation import simulate
from tdneuron.running.streaming import check_pair

MAX_VARIANTS = 10_000  # combinations that each need a call of their own


def sweep(
    rule: Rule,
    episodes: Any,
    model: Model,
    over: Mapping[str, Iterable[Any]],
    *,
    call: Callable[..., xr.Dataset] = simulate,
    progress: bool = True,
    **options: Any,
) -> xr.Dataset:
    """Run every combination of the values in `over`, which each become a dimension of the result.

    Its keys are fields of the rule, such as "alpha" or "trace"; fields of the model, such as "dt"; or names
    in the model's `parameters`. `options` go to `simulate`. With `call=act`, an environment takes the place
    of `episodes`, and the options go to `act`.
    """
    check_pair(rule, model)
    if not isinstance(over, Mapping):
        raise InputError(f"over must be a dict such as {{'alpha': [0.1, 0.2]}}, not {over!r:.80}.")
    over = {name: _values(name, values) for name, values in over.items()}
    batched = {
        name: values
        for name, values in over.items()
        if name in rule.numeric_fields() or name == "lam" in rule.arguments()
    }
    rule = replace(rule, **batched)
    looped = Grid({name: values for name, values in over.items() if name not in batched})
    if len(looped) > MAX_VARIANTS:
        raise InputError(
            f"{', '.join(looped.axes)} make {len(looped):,} variants; the limit is {MAX_VARIANTS:,}."
        )
    # All are made first, so that a bad value is refused before any work is done.
    variants = [
        _variant(rule, model, dict(zip(looped.axes, values, strict=True)))
        for values in itertools.product(*looped.axes.values())
    ]
    if not looped.axes:
        return call(rule, episodes, model, progress=progress, **options)

    return run_variants(variants, looped, episodes, call, progress, options)


def run_variants(
    variants: list[tuple[Rule, Model]],
    looped: Grid,
    episodes: Any,
    call: Callable[..., xr.Dataset],
    progress: bool,
    options: dict[str, Any],
) -> xr.Dataset:
    """One call for each of the grid's combinations, in order, joined into one result."""
    if call is not simulate:  # so that every variant meets the same chances
        options["seed"] = settled(options.get("seed"))
    parts = []
    for (each_rule, each_model), values in zip(
        tqdm(variants, unit="variant", disable=not progress),
        itertools.product(*looped.axes.values()),
        strict=True,
    ):
        with divergence.naming(
            ", ".join(f"{name}={_label(each):.60}" for name, each in zip(looped.axes, values, strict=True))
        ):
            parts.append(call(each_rule, episodes, each_model, is_sweep=True, **options))
    parts = _lengthened(_with_one_log(parts))
    # A field may have the name of an output, as CompoundBackup's weights do.
    dimension_of = {name: f"rule_{name}" if name in parts[0] else name for name in looped.axes}
    for name, values in reversed(looped.axes.items()):
        groups = [parts[start : start + len(values)] for start in range(0, len(parts), len(values))]
        joining: dict[str, Any] = {
            "data_vars": "all",
            "coords": "minimal",
            "compat": "override",
            "join": "exact",
        }
        parts = [xr.concat(group, _coordinate(dimension_of[name], values), **joining) for group in groups]
    rules = [rule for rule, _ in variants]
    result = parts[0].transpose(
        "run", *Grid(rules[0].parameters()).axes, *dimension_of.values(), ..., missing_dims="ignore"
    )
    if is_own(rules[0]):  # without its class, nothing could make these from the values in `over`
        result.attrs["variants"] = to_json(variants)
    return result.assign_attrs(over=to_json(looped.axes))


def _with_one_log(parts: list[xr.Dataset]) -> list[xr.Dataset]:
    """Results of `act`, which all hold the log of them all."""
    if "first_row" not in parts[0]:
        return parts
    columns = [name for name, column in parts[0].coords.items() if "log_row" in column.dims]
    log = {name: xr.Variable.concat([part[name].variable for part in parts], "log_row") for name in columns}
    before = np.cumsum([0, *(part.sizes["log_row"] for part in parts[:-1])])
    moved = [part.assign(first_row=part.first_row + rows) for part, rows in zip(parts, before, strict=True)]
    return [part.drop_vars(columns).assign_coords(log) for part in moved]


def _lengthened(parts: list[xr.Dataset]) -> list[xr.Dataset]:
    """Variants may play for different times, or have more cells and spikes. The shorter end in NaN."""
    for name in {"transition", "time", "spike", "cell"} & parts[0].sizes.keys():
        longest = max((part[name] for part in parts), key=len)
        timings = {(part.attrs.get("dwell"), part.attrs.get("rest_rows")) for part in parts}
        is_aligned = all(np.array_equal(part[name], longest[: part.sizes[name]]) for part in parts)
        if name == "time" and not (is_aligned and len(timings) == 1):
            raise InputError(
                "Signals cannot be recorded in a sweep over dt, dwell or what sets the rest. "
                "Simulate each on its own, or give them all one rest."
            )
        parts = [
            part if part.sizes[name] == len(longest) else part.reindex({name: longest}) for part in parts
        ]
    return parts


def _values(name: str, values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"over[{name!r}] must be a list of values, but it is {values!r}.")
    listed = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    if not listed:
        raise InputError(f"over[{name!r}] is empty; give at least one value.")
    return listed


def _variant(rule: Rule, model: Model, setting: dict[str, Any]) -> tuple[Rule, Model]:
    constants = dict(getattr(model, "parameters", {}))
    of_rule, of_model = list(rule.arguments()), [each.name for each in fields(model)]
    of_model = [name for name in of_model if name not in constants]  # a user's own constant comes first
    if unknown := [name for name in setting if name not in (*of_rule, *of_model, *constants)]:
        raise InputError(
            f"{type(rule).__name__} and {type(model).__name__} have no parameter {unknown[0]!r}. "
            f"They have {', '.join([*of_rule, *of_model, *constants])}. "
            "A policy sweeps its own: EpsilonGreedy([0.1, 0.2])."
        )

    def among(names: Iterable[str]) -> dict[str, Any]:
        return {name: setting[name] for name in names if name in setting}

    changes = among(of_model) | ({"parameters": constants | among(constants)} if among(constants) else {})
    rule, model = replace(rule, **among(of_rule)), replace(model, **changes) if changes else model
    check_pair(rule, model)
    return rule, model


def _label(value: Any) -> str:
    """The same for an array as for the list that it is saved as."""
    if isinstance(value, np.ndarray) and value.ndim:
        value = np.asarray(value).tolist()
    return str(tuple(value) if isinstance(value, list) else value)


def _coordinate(name: str, values: tuple[Any, ...]) -> xr.DataArray:
    """Numbers and quantities as numbers in SI units, and anything else as text."""
    if not all(
        isinstance(value, int | float) or (hasattr(value, "dim") and not value.ndim) for value in values
    ):
        return xr.DataArray(
            [_label(value) for value in values],
            dims=name,
            name=name,
        )
    units = {"units": str(values[0].dim)} if hasattr(values[0], "dim") else {}
    return xr.DataArray([np.asarray(value).item() for value in values], dims=name, name=name, attrs=units)
