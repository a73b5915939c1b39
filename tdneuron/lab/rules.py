"""TD(λ) with its parameters in seconds."""

from dataclasses import replace
from typing import Any

import numpy as np

from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Representation
from tdneuron.rules import TDLambda

USUAL_ALPHA = 0.2
STEPS_SAMPLED = 5000


def rule_in_seconds(step: float, alpha: Any, horizon: Any = 5.0, trace: Any = 1.0, **fields: Any) -> TDLambda:
    """TD(λ) whose γ and λ have the time constants `horizon` and `trace`. Other `fields` go to `TDLambda`."""
    factors = {"gamma": units.per_step(horizon, step), "lam": units.per_step(trace, step)}
    return TDLambda(alpha=alpha, **factors | fields)


def default_rule(experiment: Experiment, representation: Representation, **given: float) -> TDLambda:
    """Unless α is given, it is 0.2, or less where one error would move a value by over half of itself.

    A feature that stays on piles up its trace, the more so the shorter the step, so no one α is safe.
    """
    rule = rule_in_seconds(experiment.step, **{"alpha": USUAL_ALPHA} | given)
    if "alpha" in given:
        return rule
    features, decay = representation.features(experiment), np.multiply(rule.gamma, rule.lam)  # type: ignore[arg-type]
    trace, overlap = np.zeros(features.shape[1]), 0.5 / USUAL_ALPHA
    for step in np.flatnonzero(np.diff(features.indptr))[:STEPS_SAMPLED]:
        entries = slice(*features.indptr[step : step + 2])
        on, levels = features.indices[entries], features.data[entries]
        trace *= decay
        trace[on] += levels
        overlap = max(overlap, trace[on] @ levels)
    return replace(rule, alpha=float(f"{0.5 / overlap:.2g}"))
