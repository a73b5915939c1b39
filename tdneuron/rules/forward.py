"""Rules that move each value toward a return. They look ahead, so only the table can run them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.rules.rule import Rule, Swept, VariableLambda, parameter

N_STEP_RETURN = "G(n) = R[t+1] + gamma * R[t+2] + … + gamma**(n-1) * R[t+n] + gamma**n * V[t+n]"
LAMBDA_RETURN = "G = (1 - lam) * Σ lam**(n-1) * G(n)"
TOWARD_RETURN = "w ← w + alpha * (G - V[t]) * x[t]"


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(Rule):
    """Constant-α Monte Carlo, on `"every"` visit or the `"first"`, applied at the end of each episode."""

    visits: str = "every"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("visits", self.visits, ("every", "first"))

    def _equations(self) -> list[str]:
        return ["G = R[t+1] + gamma * R[t+2] + …, to the end of the episode", TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class NStepTD(Rule):
    """n-step TD."""

    n: int | Sequence[int] = parameter(low=1, high=2**31, whole=True)
    update: str = "step"

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, "G = G(n)", TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class CompoundBackup(Rule):
    """A weighted mean of n-step returns: `weights[k]` is the weight on the (k + 1)-step return."""

    weights: Sequence[float]
    update: str = "step"

    def __post_init__(self) -> None:
        super().__post_init__()
        weights = checks.finite_array("weights", self.weights, ndim=1)
        if (weights < 0).any() or abs(weights.sum() - 1) > 1e-9:
            raise InputError(f"weights must be at least 0 and sum to 1, but they are {weights}.")
        object.__setattr__(self, "weights", tuple(weights.tolist()))

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, "G = Σ weights[n-1] * G(n)", TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class LambdaReturn(Rule):
    """The λ-return. Online, each target uses the values as updated so far."""

    lam: Swept | VariableLambda
    update: str = "step"

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, LAMBDA_RETURN, TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class InterimLambdaReturn(Rule):
    """At each step, redo the episode's updates with λ-returns cut at the present step."""

    lam: Swept | VariableLambda

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, f"{LAMBDA_RETURN}, with no G(n) reaching past the present step", TOWARD_RETURN]


FORWARD_VIEWS = (MonteCarlo, NStepTD, CompoundBackup, LambdaReturn, InterimLambdaReturn)
