"""The constants that make a circuit, holding each state for a time T, equal TD(λ). Times are in seconds.

With ρ = γλ, a trace decays at the rate k = -ln(ρ)/T. The formulas are written so that they hold at ρ = 1.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import exprel

from tdneuron.checks import Floats
from tdneuron.circuit import actor, dopamine
from tdneuron.circuit.biology import Given
from tdneuron.circuit.blueprint import Blueprint
from tdneuron.rules.greedy import tie_share
from tdneuron.rules.trace_rule import TraceRule

INSTANT = 1e18  # kT at ρ = 0, where it is infinite


def phasic(alpha: Floats, rho: Floats, dwell: float) -> dict[str, Floats]:
    """η = α k/(1 - ρ), so that an error held for one dwell moves w by α δ z."""
    k = _decay_rate(rho, dwell)
    return {"k": k, "eta": alpha * np.where(k == 0, 1 / dwell, k / -np.expm1(-k * dwell))}


def continuous(alpha: Floats, gamma: Floats, rho: Floats, dwell: float) -> dict[str, Floats]:
    """The usual L = -ln(γ)/T, G = 1, η = α is biased when features are held for a whole dwell. This is not.

    c = k/(1 - ρ)                       A = T/(1 - ρ) - 1/k, called `lead`
    L = (1 - γ)/(T - (1 - γ) A)         G = 1 + A L             η = α/G
    """
    k = _decay_rate(rho, dwell)
    c = 1 / (dwell * exprel(-k * dwell))
    lead = c * dwell**2 * _exprel2(-k * dwell)
    leak = (1 - gamma) / (dwell - (1 - gamma) * lead)
    reward_gain = 1 + lead * leak
    return {"k": k, "eta": alpha / reward_gain, "c": c, "L": leak, "G": reward_gain, "lead": lead}


def exact_step(rate: Floats, inflow: Floats, learning: Floats, dt: float) -> dict[str, Floats]:
    """For dz/dt = -rate z + inflow x and dw/dt = learning δ z, with δ and x held for a time step:

    z ← decay z + rise x          w ← w + δ (gain z + rise_gain x)
    """
    return {
        "decay": np.exp(-rate * dt),
        # In this order it is exactly α at λ = 0 for α = 1 or 1/2, where values can cancel to an exact tie.
        "gain": np.where(rate == 0, learning * dt, learning * -np.expm1(-rate * dt) / rate),
        "rise": inflow * dt * exprel(-rate * dt),
        "rise_gain": learning * inflow * dt**2 * _exprel2(-rate * dt),
    }


def tuned_units(blueprint: Blueprint) -> dict[str, str]:
    """The constants that depend on λ, with their Brian2 units."""
    units, step = {"k": "Hz", "eta": "Hz"}, {"decay": "1", "gain": "1"}
    if blueprint.continuous:
        units |= {"eta": "1", "c": "Hz", "L": "Hz", "G": "1", "lead": "second"}
        step |= {"gain": "second", "rise": "1", "rise_gain": "second"}
    own = {"rule_lam": "1"} if "lam" in blueprint.formulas.names else {}
    return units | own | (step if blueprint.linear_synapse else {})


def units(blueprint: Blueprint) -> dict[str, str]:
    """All that a learner's error cell is given before it starts."""
    formulas = blueprint.formulas
    names = ["alpha", "gamma", *(f"rule_{name}" for name in (*formulas.constants, *formulas.state))]
    names += ["rule__alpha"] if formulas.has_own_rate else []
    names += ["rule__tie_share", *["rule__randomness"] * formulas.surveys_actions]
    names += actor.SHARES if formulas.has_actor else []
    names += [*dopamine.SHARES, "bio_silent_from"] if blueprint.additions.dopamine else []
    return dict.fromkeys(names, "1") | tuned_units(blueprint)


def constants(
    blueprint: Blueprint,
    rule: TraceRule,
    settings: Mapping[str, Any],
    given: Given,
    time_grid: tuple[int, float],
    lam: Floats | None = None,
) -> dict[str, Floats]:
    """The value of each of `units`, at each setting. A column of `lam` takes the place of the rule's."""
    numbers, dwell, dt = rule.numbers(settings), math.prod(time_grid), time_grid[1]
    alpha, gamma, lam = numbers["alpha"], numbers["gamma"], numbers["lam"] if lam is None else lam
    # A rule's own rate, or an actor's, is a multiple of this, so it must not be 0.
    has_multiples = blueprint.formulas.has_own_rate or blueprint.formulas.has_actor
    unit_rate = np.where(alpha == 0, 1.0, alpha) if has_multiples else alpha
    values = {f"rule_{name}": each for name, each in numbers.items()} | {
        "alpha": alpha,
        "gamma": gamma,
        "rule_lam": lam + 0 * alpha,
        "rule__alpha": unit_rate,
        "rule__tie_share": tie_share(numbers),
        "rule__randomness": rule.target_randomness(settings),
    }
    if blueprint.formulas.has_actor:
        values |= dict(
            zip(actor.SHARES, (numbers["actor_alpha"] / unit_rate, alpha / unit_rate), strict=True)
        )
    with np.errstate(all="ignore"):
        rho = gamma * lam
        values |= (
            continuous(unit_rate, gamma, rho, dwell)
            if blueprint.continuous
            else phasic(unit_rate, rho, dwell)
        )
        trace_rate = values["k"]
        if form := blueprint.linear_synapse:
            own = {name: np.float64(value) for name, value in given.parameters.items()}
            trace_rate, inflow, learning = form.coefficients(own | values)
            values |= exact_step(trace_rate, inflow, learning, dt)
        if blueprint.additions.dopamine:
            delay, tau, silent_from = given.pathway
            shares = dopamine.shares(delay, tau, np.ravel(trace_rate), dt, blueprint.continuous)
            values |= shares | {"bio_silent_from": np.full(np.size(trace_rate), silent_from - dt / 2)}
    return {name: values[name] for name in units(blueprint)}


def _decay_rate(rho: Floats, dwell: float) -> Floats:
    return np.minimum(-np.log(rho), INSTANT) / dwell


def _exprel2(u: Floats) -> Floats:
    """(eᵘ - 1 - u)/u². Near 0, where the terms cancel, its series."""
    near = np.abs(u) < 0.1
    small, large = np.where(near, u, 0), np.where(near, 1, u)
    series = sum(small**n / math.factorial(n + 2) for n in range(10))
    return np.where(near, series, (exprel(large) - 1) / large)
