"""Waelti, Dickinson and Schultz (2001): blocking. Tobler, Dickinson and Schultz (2003): conditioned inhibition.

Unchecked: both designs' sizes, and the rule's parameters.
"""

from typing import Any

import tdneuron as td

BLOCKING = "60 A+ B-; 60 AX+ BY+; X? Y?"
INHIBITION = "100 A+ AX-; A? X?"


def run(line: str, model: Any = td.PhasicNeuron()) -> dict[str, float]:
    """δ at the onset of each probed cue."""
    experiment = td.lab.design(line, cue_at=0.5, reward_at=1.5, trial_length=2)
    prediction = td.lab.predict(experiment, td.TDLambda(alpha=0.1, gamma=1, lam=1), td.lab.CSC(), model)
    probes = [word for word in line.split() if word.endswith("?")]
    return {word[:-1]: prediction.around(word, after=1).sel(lag=0.5).item() for word in probes}
