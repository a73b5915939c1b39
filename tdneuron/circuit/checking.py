"""Checking a user's equations before they enter the circuit, so that errors speak of what the user wrote."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import brian2
import numpy as np

from tdneuron import checks
from tdneuron.backends import devices
from tdneuron.backends.brian_internals import (
    DEFAULT_CONSTANTS,
    DEFAULT_FUNCTIONS,
    DEFAULT_UNITS,
    DIFFERENTIAL_EQUATION,
    EquationError,
    UnsupportedEquationsException,
    check_integrable,
    method_names,
    variable_names,
)
from tdneuron.backends.schedule import declare, never_to_run
from tdneuron.checks import Floats
from tdneuron.circuit import noise, parts, timing
from tdneuron.circuit.biology import Additions
from tdneuron.circuit.blueprint import Blueprint, OwnVariable
from tdneuron.circuit.fast.layout import Layout
from tdneuron.circuit.fast.wiring import wire
from tdneuron.errors import InputError
from tdneuron.job import DIMENSIONS, OUTPUTS

# Besides the batched circuit's variables, the names that statements use in passing, and those of the plain circuit.
TEMPORARIES = {"best", "largest", "kept", "is_new", "early", "y", "e", "i", "j", "N", "terminal", "lam"}
TEMPORARIES |= {"due", "drive_left", "drive_next", "power", "overlap_now", "chosen", "bio_resting"}


def check_equations(
    blueprint: Blueprint, stock: Blueprint, changed_parts: list[str], parameters: list[str]
) -> None:
    """Refuse what the circuit cannot use. `stock` is the same neuron with its own equations."""
    # In lower case, as Brian2 reads it.
    method = blueprint.method.lower() if isinstance(blueprint.method, str) else blueprint.method
    checks.choice("method", method, method_names())
    with devices.runtime("numpy"):
        taken = dict.fromkeys(_reserved(stock), "the circuit reserves")
        if blueprint.additions != Additions():
            own = (
                name
                for part in changed_parts
                for name in re.findall(r"^\s*d?(\w+)", getattr(blueprint, part), re.M)
            )
            taken |= {
                name: "options and noise reserve" for name in (*parameters, *own) if name.startswith("bio_")
            }
        if blueprint.additions.dopamine:
            taken["dopamine"] = "dopamine_delay, dopamine_tau and a lesion of dopamine reserve"
        for name in parameters:
            _claim(taken, name, "parameters")
        for part in changed_parts:
            _check_part(blueprint, part, getattr(stock, part), taken)


@cache
def own_variables(part: str, text: str) -> list[OwnVariable]:
    """Those that can be recorded under their own names."""
    return [
        OwnVariable(name, part, timing.unit_of(brian2.Quantity(1, dim=equation.dim)))
        for name, equation in brian2.Equations(text).items()
        if name not in (*OUTPUTS, *DIMENSIONS, "impulse")
    ]


def error_at_rest(
    blueprint: Blueprint, parameters: Mapping[str, Any], dwell: float, reward: Floats
) -> Floats:
    """What the error cell makes of each reward while every value, and each variable of its own, is 0."""
    inputs = "".join(
        declare(unit, name) for name, unit in _interface("error_cell", blueprint.continuous)[1].items()
    )
    inputs += noise.equations(blueprint.additions.draws, "error_cell")
    with devices.runtime("numpy"):
        cell = brian2.NeuronGroup(
            reward.size, f"{blueprint.error_cell}\n{inputs}", namespace=dict(parameters)
        )
        never_to_run(cell)
        cell.reward, cell.gamma, cell.dwell = reward.ravel(), 1, dwell * brian2.second
        if blueprint.continuous:
            cell.G = 1
        return np.array(cell.state("impulse" if blueprint.continuous else "delta")[:]).reshape(reward.shape)


def _interface(part: str, continuous: bool) -> tuple[dict[str, str], dict[str, str]]:
    """What a part must define, and what it may use, each with its unit."""
    rate = "Hz" if continuous else "1"
    if part == "value_unit":
        return {"V": "1"}, {"drive": "1"}
    if part == "synapse":
        uses = {"x": "1", "delta": rate, "V": "1", "alpha": "1", "gamma": "1", "k": "Hz"}
        return {"w": "1", "z": "1"}, uses | ({"eta": "1", "c": "Hz"} if continuous else {"eta": "Hz"})
    uses = dict.fromkeys(("reward", "gamma", "V_next", "V_last"), "1") | {"dwell": "second"}
    if continuous:
        return {"delta": "Hz", "impulse": "1"}, uses | {"V": "1", "L": "Hz", "G": "1"}
    return {"delta": "1"}, uses


def _check_part(blueprint: Blueprint, part: str, stock_text: str, taken: dict[str, str]) -> None:
    defines, uses = _interface(part, blueprint.continuous)
    text, given = getattr(blueprint, part), dict(blueprint.parameters)
    try:
        equations = brian2.Equations(text)
    except (EquationError, SyntaxError, ValueError) as error:
        hint = " The eligibility trace is called z." if "'e'" in str(error) else ""
        raise InputError(f"Brian2 cannot read {part}: {error}{hint}") from None

    for name, unit in defines.items():
        if name not in equations.names:
            raise InputError(f"{part} must define {name}, as in {stock_text.strip()!r}.")
        if equations[name].dim is not brian2.get_dimensions(DEFAULT_UNITS.get(unit, 1)):
            raise InputError(f"In {part}, the unit of {name} must be {unit}.")
        if part == "synapse" and equations[name].type != DIFFERENTIAL_EQUATION:
            raise InputError(f"In synapse, {name} needs a differential equation, d{name}/dt = ….")
        if part != "synapse" and equations[name].type == DIFFERENTIAL_EQUATION:
            raise InputError(
                f"{name} is read at the instant of a transition, before d{name}/dt could answer. In {part}, "
                f"write it as an expression, {name} = …, which may use slow variables of your own."
            )
    for name in sorted(equations.names - defines.keys()):
        _claim(taken, name, part)
    for equation in equations.values():
        if flags := set(equation.flags) - {"clock-driven"} if part == "synapse" else equation.flags:
            raise InputError(f"In {part}, take the flag ({min(flags)}) off {equation.varname}.")
        if equation.expr is None:
            raise InputError(f"In {part}, {equation.varname} has no equation. Give its value in parameters.")

    if "e" in equations.identifiers:
        raise InputError(
            f"{part} uses e, which Brian2 reserves for 2.718. The trace is z, and the number exp(1)."
        )
    if unseeded := equations.identifiers & {"poisson", "rand", "randn"}:
        raise InputError(f"{part} uses {min(unseeded)}. Its noise must be rand(), randn() or xi.")
    arrays, draws = dict(blueprint.additions.arrays), blueprint.additions.draws
    if part == "synapse":
        given |= arrays
    elif misplaced := equations.identifiers & arrays.keys():
        raise InputError(
            f"{part} uses {min(misplaced)}, but only the synapse may use a parameter that is an array."
        )
    given |= {draw.name: "1" for draw in draws if draw.part == part}
    white = {draw.name for draw in draws if draw.kind == "xi"}
    for equation in equations.values():
        if equation.type != DIFFERENTIAL_EQUATION and equation.identifiers & white:
            raise InputError(
                f"In {part}, xi belongs in a differential equation. Give {equation.varname} randn()."
            )
    known = {
        *equations.names,
        *uses,
        *given,
        "t",
        "dt",
        *DEFAULT_UNITS,
        *DEFAULT_FUNCTIONS,
        *DEFAULT_CONSTANTS,
    }
    if unknown := sorted(equations.identifiers - known):
        raise InputError(
            f"{part} uses {unknown[0]}, which it does not define. It may use {', '.join(uses)} and t; "
            f"give any other constant as parameters={{{unknown[0]!r}: …}}."
        )
    if part == "synapse" and blueprint.continuous:
        parts.response_to_impulse(text)
    _check_units(part, text, uses | given, blueprint.method)


def _check_units(part: str, text: str, inputs: dict[str, str], method: str) -> None:
    declared = "".join(declare(f"{unit} (constant)", name) for name, unit in inputs.items())
    equations = brian2.Equations(text.replace("(clock-driven)", "") + "\n" + declared)
    try:
        check_integrable(equations, method)
    except brian2.DimensionMismatchError as error:
        raise InputError(f"The units in {part} do not agree. {' '.join(str(error).split())}") from None
    except (UnsupportedEquationsException, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Brian2 cannot integrate {part} with method={method!r}: {error}") from None


def _claim(taken: dict[str, str], name: Any, part: str) -> None:
    try:
        brian2.Equations.check_identifier(name)
    except (SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{part} cannot have the name {name!r}: {error}") from None
    if (
        name in taken
        or name.startswith("rule_")
        or name.endswith(("_jump", "_slot", "_entry", "_pre", "_post"))
    ):
        raise InputError(
            f"{part} defines {name}, which {taken.get(name, 'the circuit reserves')}. Rename it."
        )
    taken[name] = f"{part} defines too"


@cache
def _reserved(stock: Blueprint) -> set[str]:
    """Every name in the circuit with the most parts."""
    if not stock.continuous:
        formulas = replace(stock.formulas, offline=True, variable_lambda=True)
        stock = replace(stock, formulas=formulas, intervened=True, n_units=2)
    circuit = wire(Layout(stock, record=("episode_weights",)), defaultdict(lambda: 1), "td")
    never_to_run(*circuit.network.objects)
    return TEMPORARIES.union(*(variable_names(circuit[group]) for group in ("synapses", "units", "error")))
