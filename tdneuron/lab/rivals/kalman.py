"""Kalman TD (Gershman, 2015), which also learns how uncertain its weights are, and how they covary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tdneuron import checks
from tdneuron.backends.jit import kernel
from tdneuron.checks import Floats
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.representations import Microstimuli, Representation, by_name
from tdneuron.lab.rule_theory import discount_aliases, discount_range
from tdneuron.lab.theories import Theory
from tdneuron.ranges import Range
from tdneuron.rules.rule import parameter

MAX_FEATURES = 2000  # a step costs their square


@dataclass(frozen=True, kw_only=True)
class KalmanTD(Theory):
    """TD learning that also tracks how uncertain its weights are, and how they covary (Gershman, 2015).

    At each step, with x the features just left and x′ those reached::

        δ = r + γ w·x′ - w·x,   h = x - coupling γ x′
        Σ += drift I,   K = Σh / (h·Σh + noise),   w += K δ,   Σ -= K (Σh)ᵀ

    The covariance Σ starts at `prior` times the identity I. Only the ratios of `drift`, `prior` and `noise` matter,
    so a fit holds `noise` fixed.

    With `coupling` at 1 this is the published model. That also trains a cue's features to cancel the surprise of its
    onset, so it has almost no burst at a cue. At 0, only the features just left learn, as in TD, and the burst
    returns. Without a `representation`, it predicts with microstimuli, and a fit compares several.
    """

    gamma: float = parameter(0.98, low=0, high=1)
    drift: float = parameter(0.01, low=0)
    prior: float = parameter(1.0, low=0)
    noise: float = parameter(1.0, low=1e-12)
    coupling: float = parameter(1.0, low=0, high=1)
    representation: Representation | None = None

    held = ("noise",)
    n_descents = 1  # since each representation gets a search

    @property
    def takes_representations(self) -> bool:  # type: ignore[override]
        return self.representation is None

    def variants(self, experiment: Experiment, given: Mapping[str, Representation] | None) -> dict[str, Self]:
        """One for each representation to compare. By default, these are the usual ones that have few features."""
        if self.representation is not None:
            return {repr(self.representation): self}
        names = ["microstimuli", "microstimuli+context", *["presence"] * bool(experiment.cues)]
        chosen = given or {name: by_name(name) for name in names}
        return {name: replace(self, representation=each) for name, each in chosen.items()}

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        return super().ranges(experiment) | {
            "gamma": discount_range(experiment.step),
            "drift": Range(1e-9, 10.0, "log", usual=(1e-7, 0.1)),
            "prior": Range(1e-5, 1e3, "log", usual=(0.003, 10)),
        }

    def aliases(self, experiment: Experiment) -> Mapping[str, tuple[str, Callable[[float], float]]]:
        return discount_aliases(experiment.step)

    def signal(self, experiment: Experiment) -> Floats:
        return self.prepared(experiment)()

    def weights(self, experiment: Experiment) -> Floats:
        """Each feature's weight at the end of the experiment."""
        return self._learned(self._transitions(experiment))[1]

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        transitions = self._transitions(experiment)
        return lambda **values: self.at(**values)._learned(transitions)[0]

    def _transitions(self, experiment: Experiment) -> tuple[Any, ...]:
        features = [each.features for each in experiment.episodes(self.representation or Microstimuli())]
        left, reached = (
            sparse.vstack([each[rows] for each in features], "csr") for rows in (slice(-1), slice(1, None))
        )
        checks.whole_number("The number of features, for KalmanTD,", left.shape[1], 1, MAX_FEATURES)
        arrays = [
            (each.indptr.astype(np.int64), each.indices.astype(np.int64), each.data)
            for each in (left, reached)
        ]
        changes = experiment.interventions_at(np.arange(len(experiment)), "KalmanTD")
        return left.shape[1], *arrays, experiment.reward, tuple(changes)

    def _learned(self, transitions: tuple[Any, ...]) -> tuple[Floats, Floats]:
        size, *arrays = transitions
        w, spread, errors = np.zeros(size), np.zeros(size), np.zeros(len(arrays[2]))
        numbers = (float(self.gamma), float(self.drift), float(self.noise), float(self.coupling))
        _run(*arrays, numbers, w, self.prior * np.eye(size), spread, errors)
        return errors, w


@kernel
def _run(
    left: Any,
    reached: Any,
    reward: Floats,
    changes: Any,
    numbers: Any,
    w: Floats,
    S: Floats,
    Sh: Floats,
    out: Floats,
) -> None:
    gamma, drift, noise, coupling = numbers
    gain, offset, plasticity = changes
    for t in range(len(reward)):
        error, variance = reward[t], noise
        for i in range(len(w)):
            S[i, i] += plasticity[t] * drift
            Sh[i] = 0
        sides = ((left, 1.0, 1.0), (reached, -gamma, -gamma * coupling))  # each with its sign in δ, and in h
        for (start, feature, level), in_error, in_h in sides:
            for n in range(start[t], start[t + 1]):
                h, row = in_h * level[n], S[feature[n]]
                error -= in_error * level[n] * w[feature[n]]
                for i in range(len(w)):
                    Sh[i] += h * row[i]
        for (start, feature, level), _, in_h in sides:
            for n in range(start[t], start[t + 1]):
                variance += in_h * level[n] * Sh[feature[n]]
        out[t] = gain[t] * error + offset[t]
        if plasticity[t] and variance != noise:
            for i in range(len(w)):
                K, row = Sh[i] / variance, S[i]
                w[i] += K * out[t]
                for m in range(len(w)):
                    row[m] -= K * Sh[m]
