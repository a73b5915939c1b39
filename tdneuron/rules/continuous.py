"""TD(λ) in continuous time (Doya, 2000), for streams."""

from dataclasses import dataclass, field
from typing import Any

from tdneuron.rules.rule import Rule, Swept, parameter
from tdneuron.stream import duration, in_si


@dataclass(frozen=True, kw_only=True)
class ContinuousTD(Rule):
    """TD(λ) in continuous time (Doya, 2000), which learns from a `Stream`::

        δ = r + Σ w_i dx_i/dt − V/tau
        tau_z dz_i/dt = x_i − z_i
        dw_i/dt = rate δ z_i

    `tau` is the time constant with which future reward is discounted, and `tau_z` that of the traces. Give them in
    seconds or as Brian2 quantities. `rate` is the learning rate. It has no unit, and means the same at any sampling
    rate. A sequence in place of any of the three sweeps it.
    """

    rate: Swept = parameter(low=0)
    tau: Any = field(metadata={"check": duration})
    tau_z: Any = field(metadata={"check": duration})

    # It has no steps, so these are not among its arguments.
    alpha: Any = field(default=None, init=False, repr=False)
    gamma: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("tau", "tau_z"):
            object.__setattr__(self, name, in_si(name, getattr(self, name)))
        super().__post_init__()

    def _equations(self) -> list[str]:
        return [
            "delta = reward_rate + w·dx/dt - V / tau",
            "dz/dt = (x - z) / tau_z",
            "dw/dt = rate * delta * z",
        ]
