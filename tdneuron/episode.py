"""One stretch of experience."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tdneuron import checks
from tdneuron.errors import InputError

# What an experimenter may do to each transition, and the value that leaves it alone.
INTERVENTIONS = {"error_gain": 1.0, "error_offset": 0.0, "plasticity": 1.0}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Episode:
    """One episode of experience: the states (or features) that were visited, and the rewards between them.

    `states` holds whole numbers from 0, and `rewards[k]` is received on leaving `states[k]`. For linear values, give
    `features` in place of `states`: a (time, feature) array, dense or SciPy sparse. `n_states` and `n_actions` fix
    the shape of a result, in case some states or actions never occur.

    An episode that terminated has one state for each reward. One that was cut short (`terminated=False`) has one
    more state and action, whose value stands for the rest of the episode.

    A control rule also needs `actions`, one for each state. `behaviour_chances[k]` is the probability with which
    `actions[k]` was chosen, which off-policy rules such as `Retrace` need.

    `rewards` may have columns, called *cumulants*. Each is then predicted by a value of its own, with its own δ.
    With the features as the rewards, the weights are successor features.

    Three arguments model an experimenter's interventions. Each is one number, or one for each reward. δ becomes
    `error_gain * δ + error_offset`, and learning from it is scaled by `plasticity` (0 for a probe trial).
    """

    rewards: Any
    states: Any = None
    features: Any = None
    actions: Any = None
    behaviour_chances: Any = None
    terminated: bool = True
    n_states: int | None = None
    n_actions: int | None = None
    error_gain: Any = None
    error_offset: Any = None
    plasticity: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.terminated, bool | np.bool_):
            raise InputError(f"terminated must be True or False, but it is {self.terminated!r}.")
        if (self.states is None) == (self.features is None):
            raise InputError("Give an Episode either states or features, and not both.")
        self._keep("rewards", _reward_array(self.rewards))
        if not len(self):
            raise InputError("rewards is empty; an Episode needs at least one transition.")
        for name in ("states", "actions"):
            self._check_indices(name)
        if self.features is not None:
            self._keep("features", _feature_array(self.features))
            self._check_length("features", self.features.shape[0])
            if self.n_states not in (None, self.features.shape[1]):
                raise InputError(
                    f"n_states is {self.n_states}, but features has {self.features.shape[1]} columns; "
                    "leave n_states out."
                )
        if self.behaviour_chances is not None:
            self._check_chances()
        for name in INTERVENTIONS:
            self._check_intervention(name)

    def __len__(self) -> int:
        """The number of transitions."""
        return len(self.rewards)

    def __repr__(self) -> str:
        ending = "terminated" if self.terminated else "truncated"
        return f"<Episode: {len(self)} transitions, total reward {self.rewards.sum():g}, {ending}>"

    def _keep(self, name: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            value.flags.writeable = False  # checked once, so it must not change
        object.__setattr__(self, name, value)

    def _check_indices(self, name: str) -> None:
        count = getattr(self, f"n_{name}")
        if count is not None:
            self._keep(f"n_{name}", checks.whole_number(f"n_{name}", count, low=1))
        if getattr(self, name) is None:
            return
        indices = checks.index_array(name, getattr(self, name))
        self._check_length(name, len(indices))
        if count is not None and indices.max() >= count:
            raise InputError(
                f"{name}[{indices.argmax()}] is {indices.max()}, but n_{name} is {count}; "
                f"number the {name} from 0 to {count - 1}, or raise n_{name}."
            )
        self._keep(name, indices)

    def _check_length(self, name: str, length: int) -> None:
        expected = len(self) + (not self.terminated)
        if length != expected:
            raise InputError(
                f"{name} has length {length}, but {len(self)} rewards need {expected}. A terminated episode "
                "has one for each reward; a truncated one (terminated=False) has one more, to bootstrap from."
            )

    def _check_chances(self) -> None:
        if self.actions is None:
            raise InputError("behaviour_chances are those of the actions, so give the actions too.")
        chances = checks.finite_array("behaviour_chances", self.behaviour_chances, ndim=1)
        self._check_length("behaviour_chances", len(chances))
        if (wrong := (chances <= 0) | (chances > 1)).any():
            raise InputError(
                f"behaviour_chances[{wrong.argmax()}] is {chances[wrong.argmax()]:g}; the chance of an action "
                "that was taken is above 0 and at most 1."
            )
        self._keep("behaviour_chances", chances)

    def _check_intervention(self, name: str) -> None:
        if getattr(self, name) is None:
            return
        values = checks.finite_array(name, getattr(self, name))
        if values.shape not in ((), (len(self),)):
            raise InputError(
                f"{name} has shape {values.shape}; give one number, or one for each of {len(self)} rewards."
            )
        self._keep(name, np.broadcast_to(values, len(self)))


def _reward_array(rewards: Any) -> Any:
    if sparse.issparse(rewards):
        checks.fits_in_memory("Making rewards dense", 16 * math.prod(rewards.shape), "Use fewer columns.")
        rewards = rewards.toarray()
    rewards = checks.finite_array("rewards", rewards)
    if rewards.ndim not in (1, 2) or 0 in rewards.shape[1:]:
        raise InputError(
            f"rewards must be shaped (time,) or (time, cumulant), but its shape is {rewards.shape}."
        )
    return rewards


def _feature_array(features: Any) -> Any:
    if not sparse.issparse(features):
        features = checks.finite_array("features", features, ndim=2)
    else:
        features = sparse.csr_array(features, dtype=float, copy=True)
        features.sum_duplicates()
        finite = np.isfinite(features.data)
        if not finite.all():
            row = np.searchsorted(features.indptr, finite.argmin(), side="right") - 1
            raise InputError(f"features is not finite in row {row}; replace that with a finite number.")
    if features.ndim != 2 or features.shape[1] == 0:
        raise InputError(f"features must be shaped (time, feature), but its shape is {features.shape}.")
    return features
