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
    """Constant-α Monte Carlo: when an episode ends, each state's value moves toward the return that followed it.

    `visits` is `"every"` to learn from every visit to a state, or `"first"` for only the first in each episode.
    """

    visits: str = "every"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("visits", self.visits, ("every", "first"))

    def _equations(self) -> list[str]:
        return ["G = R[t+1] + gamma * R[t+2] + …, to the end of the episode", TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class NStepTD(Rule):
    """n-step TD: each value moves toward the next `n` rewards plus the value of the state then reached.

    `update` is `"step"` to change the weights at each step, or `"episode"` to wait until the episode ends.
    """

    n: int | Sequence[int] = parameter(low=1, high=2**31, whole=True)
    update: str = "step"

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, "G = G(n)", TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class CompoundBackup(Rule):
    """Each value moves toward a weighted mean of n-step returns.

    `weights[k]` is the weight on the (k + 1)-step return, and they must sum to 1. `update` is as for `NStepTD`.
    """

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
    """The forward view of TD(λ): each value moves toward the λ-return, a mean of all the n-step returns.

    With `update="step"`, each return uses the values as updated so far. With `update="episode"`, the changes wait
    until the episode ends, and the weights are those of `TDLambda(update="episode")`.
    """

    lam: Swept | VariableLambda
    update: str = "step"

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, LAMBDA_RETURN, TOWARD_RETURN]


@dataclass(frozen=True, kw_only=True)
class InterimLambdaReturn(Rule):
    """At each step, redo the episode's updates with λ-returns that look no further than the present step.

    `TrueOnlineTD` gives the same weights with far less work.
    """

    lam: Swept | VariableLambda

    def _equations(self) -> list[str]:
        return [N_STEP_RETURN, f"{LAMBDA_RETURN}, with no G(n) reaching past the present step", TOWARD_RETURN]


FORWARD_VIEWS = (MonteCarlo, NStepTD, CompoundBackup, LambdaReturn, InterimLambdaReturn)
