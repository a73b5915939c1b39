"""Fiorillo, Tobler and Schultz (2003); Niv, Duff and Dayan (2005): uncertain rewards make the mean signal ramp.

Errors average to 0 at each step of the delay, but a readout that weakens the negative ones does not.
Unchecked: α = 0.8, γ = 1, λ = 0, and negative errors shown at a sixth.
"""

from typing import Any

import tdneuron as td


def run(chance: float, model: Any = td.PhasicNeuron(), trials: int = 4000, seed: int = 0) -> Any:
    """The readout over (trial, time), once learning has settled. The cue is at 0.5 s and the reward at 2.5 s."""
    line = f"{100 + trials} A+{100 * chance:g}%"
    experiment = td.lab.design(line, cue_at=0.5, reward_at=2.5, trial_length=3, seed=seed)
    rule, readout = td.TDLambda(alpha=0.8, gamma=1, lam=0), td.lab.Readout(negative_gain=1 / 6)
    prediction = td.lab.predict(experiment, rule, td.lab.CSC(stimuli="A"), model, readout=readout)
    return prediction.around("trial", after=3, signal="dopamine")[100:]
