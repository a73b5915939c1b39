"""TD(λ) as a neuron in Brian2, shown equal to the tabular algorithm.

Names load on first use, so that a script pays only for the libraries it needs.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("lab", "plot", "tasks", "testing")
_NAMES = {
    "episode": ("Episode",),
    "rules": (
        "TDLambda",
        "TrueOnlineTD",
        "AsymmetricTD",
        "NStepTD",
        "LambdaReturn",
        "InterimLambdaReturn",
        "MonteCarlo",
        "CompoundBackup",
        "Sarsa",
        "QLearning",
        "SarsaLambda",
        "WatkinsQLambda",
        "TrueOnlineSarsa",
        "LambdaByState",
        "LambdaByTime",
    ),
    "simulation": ("simulate", "repeat"),
    "sweeping": ("sweep",),
    "acting": ("act", "played", "EpsilonGreedy", "Softmax"),
    "circuit.embedding": ("build",),
    "results": ("save", "load"),
    "tabular": ("Tabular",),
    "circuit.neurons": ("PhasicNeuron", "ContinuousNeuron"),
    "circuit.spiking": ("SpikingNeuron",),
    "circuit.three_factor": ("ThreeFactorSynapses",),
    "circuit.three_factor_signals": ("STDP", "DopaminePool"),
    "errors": ("TDNeuronError", "InputError", "DivergenceError", "DivergenceWarning"),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [*_MODULE_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
