"""Trace rules that learn the values of states."""

import math
from dataclasses import dataclass, field

from tdneuron.errors import InputError
from tdneuron.rules.rule import Swept, VariableLambda, parameter
from tdneuron.rules.trace_rule import TraceRule


@dataclass(frozen=True, kw_only=True)
class TDLambda(TraceRule):
    """TD(λ), which learns the value of each state from the TD error δ = reward + γ V(next state) − V(state).

    `alpha` is the step size, `gamma` the discount, and `lam` is λ: each eligibility trace decays by γλ at every
    step. A sequence in place of any of them sweeps it. `lam` may also be a `LambdaByState` or a `LambdaByTime`.

    `trace` says what a visit does to a state's trace: `"accumulating"` adds 1, `"replacing"` sets it to 1, and
    `"dutch"` scales it by 1 − α and adds 1. `update` is `"step"` to change the weights at each step (online), or
    `"episode"` to wait until the episode ends (offline).
    """

    update: str = "step"


@dataclass(frozen=True, kw_only=True)
class TrueOnlineTD(TraceRule):
    """True online TD(λ), whose weights equal those of `InterimLambdaReturn` after every step."""

    trace: str = field(default="dutch", init=False)

    state = {"V_old": 0.0}  # the present state's value, as it was on arrival
    correction = "alpha*(V_last - V_old)*int(not first)"
    after = "V_old = V_next"


@dataclass(frozen=True, kw_only=True)
class AsymmetricTD(TDLambda):
    """TD(λ) that treats good and bad surprises differently.

    δ is clipped to `error_range`, which is (lowest, highest). A negative δ is learned with the step size
    `negative_rate * alpha`.
    """

    negative_rate: Swept = parameter(1.0, low=0)
    error_range: tuple[float, float] = (-math.inf, math.inf)

    # It places an experimenter's gain and offset itself, so that they are clipped too.
    error = "clip(error_gain*(reward + gamma*V_next - V_last) + error_offset, lowest_error, highest_error)"
    rate = "alpha*(int(delta < 0)*negative_rate + int(delta >= 0))"

    lowest_error = property(lambda self: self.error_range[0])
    highest_error = property(lambda self: self.error_range[1])

    def __post_init__(self) -> None:
        try:
            low, high = map(float, self.error_range)
        except (TypeError, ValueError):
            low = high = math.nan
        if not low <= 0 <= high:
            raise InputError(
                f"error_range must be (low, high) with low ≤ 0 ≤ high, but it is {self.error_range!r}."
            )
        object.__setattr__(self, "error_range", (low, high))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class AverageRewardTD(TraceRule):
    """Average-reward TD(λ), for tasks that never end.

    δ subtracts `mean_reward`, a running estimate that changes by `beta` times δ at each step.
    """

    gamma: Swept = 1.0
    beta: Swept = parameter(0.01, low=0)

    state = {"mean_reward": 0.0}
    error = "reward - mean_reward + gamma*V_next - V_last"
    after = "mean_reward += plasticity*beta*delta"


@dataclass(frozen=True, kw_only=True)
class EmphaticTD(TraceRule):
    """On-policy emphatic TD(λ), with equal interest in all states (Sutton, Mahmood and White, 2016)."""

    state = {"followon": 0.0}
    rise = "lam + (1 - lam)*(1 + gamma*followon*int(not first))"
    after = "followon = 1 + gamma*followon*int(not first)"


@dataclass(frozen=True, kw_only=True)
class PearceHall(TraceRule):
    """TD(λ) whose step size is scaled by an `associability`, which tracks how surprising recent steps were.

    There is one associability for all states. It starts at 1, and moves toward `abs(δ)` at the rate `eta`. It is in
    units of reward, so keep `alpha` times the largest `abs(δ)` below 1.
    """

    lam: Swept | VariableLambda = 0.0
    eta: Swept = parameter(0.1, low=0, high=1)

    state = {"associability": 1.0}
    rate = "alpha*associability"
    after = "associability += plasticity*eta*(abs(delta) - associability)"
