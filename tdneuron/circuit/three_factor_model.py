"""The equations of a three-factor synapse, joined to a user's own."""

from collections.abc import Iterable
from typing import Any

import brian2 as b2
from brian2.equations.codestrings import Expression
from brian2.equations.equations import DIFFERENTIAL_EQUATION, PARAMETER, EquationError, SingleEquation
from brian2.units.fundamentalunits import DIMENSIONLESS
from brian2.utils.stringtools import get_identifiers, word_substitute

from tdneuron.circuit.three_factor_chain import LTP_TRACE, RISE, TRACE, WEIGHT, Chain, statements, stored
from tdneuron.circuit.three_factor_signals import describe
from tdneuron.errors import InputError

# The definition. An equation for one of these in a user's model takes its place.
DERIVATIVES = {
    RISE: "-z_rise/tau_rise",
    TRACE: "-z/tau_z",
    WEIGHT: "learning_rate*modulator*z",
}
RISING_TRACE = "z_rise/tau_rise - z/tau_z"


def parse_model(model: Any) -> b2.Equations:
    if isinstance(model, b2.Equations):
        return model
    try:
        return b2.Equations(model)
    except (EquationError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"model is not a set of Brian2 equations: {error}") from None


def replaced_stages(model: b2.Equations) -> set[str]:
    return model.diff_eq_names & set(DERIVATIVES)


def check_names(model: b2.Equations, codes: Iterable[str], reserved: set[str]) -> None:
    written = {name for code in codes for name, _, _ in statements(code)}
    used = written | model.identifiers
    used |= {name for code in codes for _, _, value in statements(code) for name in get_identifiers(value)}
    if "e" in used:
        raise InputError("Brian2 reserves e for 2.718. The eligibility trace is z, and the number is exp(1).")
    clashes = (model.names - replaced_stages(model)) & reserved
    if clashes:
        raise InputError(
            f"model defines {', '.join(sorted(clashes))}, which ThreeFactorSynapses reserves; choose another "
            "name. Only dw/dt, dz/dt and dz_rise/dt may be replaced."
        )
    fixed = (written & reserved) - set(DERIVATIVES)
    if fixed:
        raise InputError(
            f"A statement writes to {', '.join(sorted(fixed))}, which ThreeFactorSynapses reserves. "
            "Statements may write to w, z, z_rise and variables of your own."
        )


def joined_equations(model: b2.Equations, chain: Chain, weight_dimensions: Any) -> b2.Equations:
    """The user's equations, and one for each stage, in terms of what is stored."""
    values = {stage: f"({chain.value(stage)})" for stage in chain.stages}
    defaults = DERIVATIVES | ({TRACE: RISING_TRACE} if RISE in chain.stages else {})

    def rewritten(code: str) -> Expression:
        return Expression(word_substitute(code, values))

    equations = []
    for stage in chain.stages:
        dimensions = weight_dimensions if stage == WEIGHT else DIMENSIONLESS
        if stage in model.names and model[stage].dim is not dimensions:
            remedy = "; pass weight_unit to change that" if stage == WEIGHT else ""
            raise InputError(f"In model, {stage} must be {describe(dimensions)}{remedy}.")
        if stage == LTP_TRACE and type(chain) is Chain:
            code, flag = f"-{LTP_TRACE}/tau_ltp", "event-driven"
        elif replaced_stages(model):
            code, flag = model[stage].expr.code if stage in model.names else defaults[stage], "clock-driven"
        else:
            equations.append(SingleEquation(PARAMETER, stored(stage), dimensions))
            continue
        equations.append(
            SingleEquation(
                DIFFERENTIAL_EQUATION, stored(stage), dimensions, expr=rewritten(code), flags=[flag]
            )
        )
    for own in model.values():
        if own.varname in chain.stages:
            continue
        if "event-driven" in own.flags and _depends_on(own, model, {*chain.stages, "modulator"}):
            raise InputError(
                f"d{own.varname}/dt depends on a variable that changes between events, "
                "so it must be (clock-driven), not (event-driven)."
            )
        expression = None if own.expr is None else rewritten(own.expr.code)
        equations.append(SingleEquation(own.type, own.varname, own.dim, own.var_type, expression, own.flags))
    return b2.Equations(equations)


def _depends_on(equation: SingleEquation, model: b2.Equations, names: set[str]) -> bool:
    inner = equation.identifiers & model.subexpr_names
    return bool(equation.identifiers & names) or any(_depends_on(model[name], model, names) for name in inner)


def parameters(declared: Iterable[tuple[str, Any, list[str]]]) -> b2.Equations:
    """Equations that only declare variables, from their names, dimensions and flags."""
    return b2.Equations([SingleEquation(PARAMETER, name, dim, flags=flags) for name, dim, flags in declared])
