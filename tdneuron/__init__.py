"""TD(λ) as a neuron in Brian2, shown equal to the tabular algorithm."""

from tdneuron.lazy import exports

__version__ = "0.1.0"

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
__all__, __getattr__, __dir__ = exports(__name__, _NAMES, submodules=("lab", "plot", "tasks", "testing"))
