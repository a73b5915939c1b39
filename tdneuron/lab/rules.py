"""TD(λ) with its parameters in seconds."""

from dataclasses import replace
from typing import Any

import numpy as np

from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats, Integers
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Representation
from tdneuron.lab.stability import check_trials
from tdneuron.rules.prediction import TDLambda

USUAL_ALPHA, USUAL_HORIZON, USUAL_TRACE = 0.2, 5.0, 1.0


def rule_in_seconds(
    step: Any, alpha: Any, horizon: Any = None, trace: Any = None, *, tau_z: Any = None, **fields: Any
) -> TDLambda:
    """Make a `TDLambda` from time constants in seconds, for time steps of `step` seconds.

    `horizon` is the time constant of the discount γ, and `trace` is that of λ. They are 5 s and 1 s by default. A
    synapse's eligibility decays by γλ, so its time constant `tau_z` is shorter: `1/tau_z = 1/horizon + 1/trace`. You
    may give that in place of `trace`. Other `fields` go to `TDLambda`.
    """
    gamma, lam = fields.pop("gamma", None), fields.pop("lam", None)
    if any(sum(each is not None for each in alike) > 1 for alike in ((horizon, gamma), (trace, tau_z, lam))):
        raise InputError("Give only one of horizon and gamma, and only one of trace, tau_z and lam.")
    if gamma is None:
        gamma = units.per_step(
            USUAL_HORIZON if horizon is None else units.in_seconds("horizon", horizon), step
        )
    if tau_z is not None:
        lam = _lam_for(units.in_seconds("tau_z", tau_z), gamma, step)
    elif lam is None:
        lam = units.per_step(USUAL_TRACE if trace is None else units.in_seconds("trace", trace), step)
    return TDLambda(alpha=alpha, gamma=gamma, lam=lam, **fields)


def _lam_for(tau_z: Any, gamma: Any, step: Any) -> Any:
    if np.ndim(gamma):
        raise InputError(
            "With tau_z, each horizon needs its own lam. Give one horizon, or use trace instead."
        )
    decay, horizon = units.per_step(tau_z, step), units.time_constant(gamma, step)
    if np.max(decay) > gamma * (1 + 1e-12):
        raise InputError(
            f"tau_z is {np.max(tau_z):g} s, but a synaptic trace cannot outlast the horizon of {horizon:g} s. "
            "Shorten tau_z, or lengthen the horizon."
        )
    return np.minimum(decay / (gamma or 1), 1)


def time_constants(gamma: Any, lam: Any, step: float) -> dict[str, Any]:
    """A rule's γ and λ in seconds, by the names that `rule_in_seconds` takes."""
    factors = {"horizon": gamma, "trace": lam, "tau_z": np.multiply(gamma, lam)}
    return {name: units.time_constant(factor, step).tolist() for name, factor in factors.items()}


def default_rule(experiment: Experiment, representation: Representation, **given: float) -> TDLambda:
    """Unless α is given, it is 0.2, or less if anywhere in the log an error would move a value by over half of itself.

    A feature that stays on piles up its trace, the more so the shorter the step, so no one α is safe.
    Where the experiment's trials leave none that is, this raises `DivergenceError`.
    """
    rule = rule_in_seconds(experiment.step, **{"alpha": USUAL_ALPHA} | given)
    if "alpha" not in given:
        rule = replace(rule, alpha=_safe_alpha(experiment, representation, rule))
    check_trials(experiment, representation, rule)
    return rule


def _safe_alpha(experiment: Experiment, representation: Representation, rule: TDLambda) -> float:
    features, decay = representation.features(experiment), np.multiply(rule.gamma, rule.lam)  # type: ignore[arg-type]
    trace, raised = np.zeros(features.shape[1]), np.full(features.shape[1], -1)
    overlap = _largest_overlap(
        features.indptr, features.indices, features.data, experiment.episode_start, decay, trace, raised
    )
    return float(f"{0.5 / max(overlap, 0.5 / USUAL_ALPHA):.2g}")


@kernel
def _largest_overlap(
    row_start: Any,
    feature: Any,
    level: Floats,
    starts: Integers,
    decay: float,
    trace: Floats,
    raised: Integers,
) -> float:
    """The largest z·x, by which an error of 1 moves the present value at α = 1. Signs are dropped, for a bound.

    A trace is brought up to date only when its feature is on. `raised` holds the step at which it last was.
    """
    largest = 0.0
    for episode in range(len(starts) - 1):
        for step in range(starts[episode], starts[episode + 1]):
            overlap = 0.0
            for entry in range(row_start[step], row_start[step + 1]):
                i, x = feature[entry], abs(level[entry])
                kept = decay ** (step - raised[i]) if raised[i] >= starts[episode] else 0.0
                trace[i], raised[i] = kept * trace[i] + x, step
                overlap += trace[i] * x
            largest = max(largest, overlap)
    return largest
