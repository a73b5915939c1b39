"""Masset and others (2025): units with different discounts tell, together, when a reward will come.

Each responds to a cue with exp(-delay/τ). So the population holds the Laplace transform of the reward's timing.
"""

from typing import Any

import numpy as np
from scipy.optimize import nnls

import tdneuron as td

STEP = 0.2
DELAYS = {"A": 0.6, "B": 1.6, "C": 3.8, "D": 9.4}
HORIZONS = np.geomspace(0.5, 20, 8)  # τ, in seconds


def run(model: Any = td.PhasicNeuron()) -> dict[str, Any]:
    """For each cue, every unit's δ at its onset after learning."""
    line = "40 " + " ".join(f"{cue}+@{delay}" for cue, delay in DELAYS.items())
    experiment = td.lab.design(line, cue_at=0, trial_length=10, step=STEP)
    rule = td.TDLambda(alpha=0.3, gamma=td.lab.per_step(HORIZONS, STEP), lam=1)
    prediction = td.lab.predict(experiment, rule, td.lab.CSC(stimuli=list(DELAYS)), model)
    return {cue: prediction.around(cue).isel(occurrence=-1).values for cue in DELAYS}


def decode(responses: Any, delays: Any) -> Any:
    """The reward expected at each of `delays`, from the population's responses to one cue."""
    return nnls(np.exp(-delays / HORIZONS[:, None]), responses)[0]
