"""The constants that make a circuit, holding each state for a time T, equal TD(λ). Times are in seconds.

With ρ = γλ, a trace decays at the rate k = -ln(ρ)/T. The formulas are written with
exprel(u) = (eᵘ - 1)/u, so that they hold as they stand at ρ = 1.
"""

import math

import numpy as np
from scipy.special import exprel

from tdneuron.checks import Floats

INSTANT = 1e18  # kT at ρ = 0, where it is infinite

# Each constant, with its Brian2 unit.
PHASIC_UNITS = {"k": "Hz", "eta": "Hz", "decay": "1", "gain": "1"}
CONTINUOUS_UNITS = PHASIC_UNITS | {
    "eta": "1",
    "gain": "second",
    "c": "Hz",
    "L": "Hz",
    "G": "1",
    "lead": "second",
    "rise": "1",
    "rise_gain": "second",
}


def phasic(alpha: Floats, rho: Floats, dwell: float, dt: float) -> dict[str, Floats]:
    """η = α k/(1 - ρ), so that an error held for one dwell moves w by α δ z."""
    k = _decay_rate(rho, dwell)
    eta = alpha / (dwell * exprel(-k * dwell))
    return {"k": k, "eta": eta} | _exact_step(k, eta, dt)


def continuous(alpha: Floats, gamma: Floats, rho: Floats, dwell: float, dt: float) -> dict[str, Floats]:
    """The usual L = -ln(γ)/T, G = 1, η = α is biased when features are held for a whole dwell. This is not.

    c = k/(1 - ρ)                       A = T/(1 - ρ) - 1/k, called `lead`
    L = (1 - γ)/(T - (1 - γ) A)         G = 1 + A L             η = α/G
    """
    k = _decay_rate(rho, dwell)
    c = 1 / (dwell * exprel(-k * dwell))
    lead = c * dwell**2 * _exprel2(-k * dwell)
    leak = (1 - gamma) / (dwell - (1 - gamma) * lead)
    reward_gain = 1 + lead * leak
    eta = alpha / reward_gain
    driven = {"rise": c * dt * exprel(-k * dt), "rise_gain": eta * c * dt**2 * _exprel2(-k * dt)}
    return (
        {"k": k, "eta": eta, "c": c, "L": leak, "G": reward_gain, "lead": lead}
        | _exact_step(k, eta, dt)
        | driven
    )


def _decay_rate(rho: Floats, dwell: float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.minimum(-np.log(rho), INSTANT) / dwell


def _exact_step(k: Floats, eta: Floats, dt: float) -> dict[str, Floats]:
    """Over one time step, z falls by the factor `decay`, and η ∫z dt is `gain` times z."""
    return {"decay": np.exp(-k * dt), "gain": eta * dt * exprel(-k * dt)}


def _exprel2(u: Floats) -> Floats:
    """(eᵘ - 1 - u)/u². Near 0, where the terms cancel, its series."""
    near = np.abs(u) < 0.1
    small, large = np.where(near, u, 0), np.where(near, 1, u)
    series = sum(small**n / math.factorial(n + 2) for n in range(10))
    return np.where(near, series, (exprel(large) - 1) / large)
