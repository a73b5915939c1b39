"""Worlds that produce episodes, and their true values."""

from tdneuron.lazy import exports

_NAMES = {
    "random_walk": ("RandomWalk",),
    "mdp": ("FiniteMDP",),
    "gridworld": ("Gridworld", "read_map"),
    "chain": ("RightWrongChain",),
    "transition_log": ("read_transitions",),
    "features": ("TileCoding", "RadialBasis"),
}
__all__, __getattr__, __dir__ = exports(__name__, _NAMES)
