"""A Brian2 state updater that solves the synapse's equations exactly, for δ and x held over a time step.

Brian2's own `method="exact"` refuses them, RK4 is good to only 1e-8 at eight steps a state, and neither
can take the infinite decay rate of λ = 0. The coefficients come from `calibration.py`.
"""

from typing import Any, NamedTuple

from brian2 import Equations, StateUpdateMethod
from brian2.stateupdaters.base import UnsupportedEquationsException


class Pair(NamedTuple):
    """Variables that obey dz/dt = -k z + c x and dw/dt = η δ z. `x` is None where nothing drives z."""

    z: str
    w: str
    x: str | None = None

    def equations(self) -> str:
        drive = f" + c*{self.x}" if self.x else ""
        return f"d{self.z}/dt = -k*{self.z}{drive} : 1\nd{self.w}/dt = eta*delta*{self.z} : 1\n"

    def step(self) -> str:
        z, w, x = self
        if x is None:
            return f"{w} += gain*delta*{z}\n{z} *= decay\n"
        return f"{w} += delta*(gain*{z} + rise_gain*{x})\n{z} = decay*{z} + rise*{x}\n"


class ExactStep(StateUpdateMethod):
    def __init__(self, *pairs: Pair) -> None:
        self.pairs = pairs

    def __call__(self, equations: Equations, variables: Any = None, method_options: Any = None) -> str:
        solved = Equations("".join(pair.equations() for pair in self.pairs))
        if dict(equations.diff_eq_expressions) != dict(solved.diff_eq_expressions):
            raise UnsupportedEquationsException("These are not the equations that the exact step solves.")
        return "".join(pair.step() for pair in self.pairs)
