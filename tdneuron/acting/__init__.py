"""Acting in closed loop: a learner's own values choose its actions."""

from tdneuron.acting.games import act, played
from tdneuron.acting.policies import EpsilonGreedy, Softmax

__all__ = ["EpsilonGreedy", "Softmax", "act", "played"]
