"""Fitting a part's equations, which may be a user's, into the circuit."""

from typing import Any, NamedTuple

from brian2 import Equations, StateUpdateMethod

from tdneuron.backends.brian_internals import (
    DIFFERENTIAL_EQUATION,
    PARAMETER,
    SUBEXPRESSION,
    SingleEquation,
    str_to_sympy,
    sympy_to_str,
)
from tdneuron.circuit.blueprint import Blueprint
from tdneuron.errors import InputError


class Cell(NamedTuple):
    equations: Equations
    set_output: dict[str, str]  # the statement that brings each output up to date
    changes_by_itself: bool  # between transitions, and so needs updating at every time step


def cell(text: str, *outputs: str) -> Cell:
    """Turn each output that is a subexpression into a variable, which holds its value until it is set again."""
    given = Equations(text)
    kept, set_output = [], dict.fromkeys(outputs, "")
    for equation in given.values():
        if equation.varname in outputs and equation.type == SUBEXPRESSION:
            set_output[equation.varname] = f"{equation.varname} = {equation.expr.code}\n"
            equation = SingleEquation(PARAMETER, equation.varname, equation.dim)
        kept.append(equation)
    return Cell(Equations(kept), set_output, bool(given.diff_eq_names) or "t" in given.identifiers)


def clock_driven(text: str) -> Equations:
    return Equations(
        [
            SingleEquation(
                equation.type, equation.varname, equation.dim, expr=equation.expr, flags=["clock-driven"]
            )
            if equation.type == DIFFERENTIAL_EQUATION
            else equation
            for equation in Equations(text).values()
        ]
    )


def synapse_method(blueprint: Blueprint, x: str) -> Any:
    """How Brian2 is to integrate a synapse that keeps its own w and z, and calls its feature `x`."""
    if not blueprint.linear_synapse:
        return blueprint.method
    return ExactStep(Pair("z", "w", x if blueprint.continuous else None))


def at_transition(blueprint: Blueprint) -> str:
    """What a transition does to a synapse that keeps its own w and z, once its trace has been cut."""
    if blueprint.continuous:
        return response_to_impulse(blueprint.synapse)
    correction = blueprint.local_correction
    return f"z += {blueprint.trace_rise()}\n" + (f"w -= {correction}\n" if correction else "")


def response_to_impulse(text: str) -> str:
    """Statements that move each variable as far as its equation does when δ has an impulse."""
    delta = str_to_sympy("delta")
    jumps = {}
    for name, expression in Equations(text).get_substituted_expressions():
        slope = str_to_sympy(expression.code).diff(delta)
        if slope.has(delta):
            raise InputError(
                f"In ContinuousNeuron δ has impulses, so d{name}/dt must be linear in delta. "
                "Use PhasicNeuron for a rule that is not."
            )
        if slope != 0:
            jumps[name] = sympy_to_str(slope)
    worked_out = "".join(f"{name}_jump = ({slope})*impulse\n" for name, slope in jumps.items())
    return worked_out + "".join(f"{name} += {name}_jump\n" for name in jumps)


class Pair(NamedTuple):
    """The names of a trace and a weight, and of what flows into the trace, if anything does."""

    z: str
    w: str
    x: str | None = None

    def step(self) -> str:
        z, w, x = self
        if x is None:
            return f"{w} += gain*delta*{z}\n{z} *= decay\n"
        return f"{w} += delta*(gain*{z} + rise_gain*{x})\n{z} = decay*{z} + rise*{x}\n"


class ExactStep(StateUpdateMethod):
    """A Brian2 state updater that solves a linear synapse exactly, for δ and x held over a time step.

    Brian2's own `method="exact"` refuses these equations, RK4 is good to only 1e-8 at eight steps a state, and neither
    can take the infinite decay rate of λ = 0. `forms.py` reads the coefficients from the equations, and
    `calibration.py` turns them into `decay`, `gain`, `rise` and `rise_gain`.
    """

    def __init__(self, *pairs: Pair) -> None:
        self.pairs = pairs

    def __call__(self, equations: Any, variables: Any = None, method_options: Any = None) -> str:
        return "".join(pair.step() for pair in self.pairs)
