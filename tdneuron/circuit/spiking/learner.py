"""One spiking learner as the circuit's data: its sizes, its connections and its calibration."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import exprel

from tdneuron.backends import devices
from tdneuron.backends.devices import Values
from tdneuron.checks import Floats
from tdneuron.circuit.spiking.blueprint import (
    DOPAMINE_BASELINE,
    FEATURE_RATE,
    SLOWEST_KEPT,
    VALUE_GAIN,
    Populations,
    SpikingBlueprint,
)
from tdneuron.circuit.spiking.cells import Counting, Tuning
from tdneuron.three_factor.integration import Rates


@dataclass(frozen=True)
class SpikingCircuit:
    """What a back end compiles."""

    blueprint: SpikingBlueprint

    def wire(self, sizes: Mapping[str, int], name: str = "td") -> Any:
        from tdneuron.circuit.spiking.network import wire

        return wire(self.blueprint, sizes, name)


@dataclass(frozen=True, eq=False)
class SpikingLearner:
    blueprint: SpikingBlueprint
    populations: Populations
    cells: Counting
    settings: dict[str, float]
    replacing: bool
    initial_weights: Floats  # (feature, action), with the critic last
    unit: float  # the reward that the circuit's value of 1 stands for
    largest_level: float
    seed: np.random.SeedSequence

    def setup(self, sizes: dict[str, int], values: Values, steps: int) -> devices.Setup:
        """With the sizes and values that give it its episodes, for a run of this many time steps."""
        cells, actions = self.populations.cells, self.populations.actions
        sizes = sizes | {name: size for name, size in cells.items() if size}
        sizes |= {"features": self.populations.features + 1, "means": self.initial_weights.size}
        sizes["synapses_cells"] = cells["values"]
        values = values | self._tuning.values | self._critic()
        values |= self.cells.start(self.populations, self._tuning, np.random.default_rng(self.seed))
        if actions:
            sizes |= {"preferences": actions, "actor_synapses_cells": actions}
            values |= self._actor()
        sizes |= {key.removesuffix(".i"): np.size(each) for key, each in values.items() if key.endswith(".i")}
        circuit, seed = SpikingCircuit(self.blueprint), int(self.seed.generate_state(1)[0])
        return devices.Setup(circuit, devices.within_limit(sizes), values, steps * self.blueprint.dt, seed)

    def weights(self, means: Floats) -> Floats:
        """From the circuit's `mean_w`, in units of reward, with the dimensions (…, feature, action)."""
        return means.reshape(*means.shape[:-1], *self.initial_weights.shape) * self.scale

    def final_weights(self, raw: Values) -> Floats:
        """NaN if the value has been beyond the range of the value cells."""
        return self.weights(raw["means.mean_w"]) * (1 if raw["values.strain"].max() < 1 else np.nan)

    def error(self, td_error: Floats) -> Floats:
        """From the circuit's `td_error`, in units of reward."""
        return self.unit * td_error / self._heard

    @property
    def scale(self) -> Floats:
        """What a weight of 1 stands for, on each unit. Preferences have no unit."""
        return np.append(np.ones(self.populations.actions), self.unit)

    @cached_property
    def _tuning(self) -> Tuning:
        return self.cells.tuning(self.blueprint.dt, self.blueprint.dopamine_gain)

    @property
    def _kept(self) -> float:
        return max(self.settings["gamma"] * self.settings["lam"], SLOWEST_KEPT)

    @property
    def _k(self) -> float:
        return -math.log(self._kept) / self.blueprint.dwell

    @property
    def _heard(self) -> float:
        """The share of δ that a decaying trace catches, once the pathways, the cells and reuptake have delayed it."""
        return (1 + self._k * self.blueprint.tau) ** -3 / (1 + self._k * self._tuning.dopamine_lag)

    @property
    def _rate(self) -> float:
        """Of a feature cell, at a level of 1."""
        return FEATURE_RATE / self.largest_level

    def _critic(self) -> Values:
        """The constants under which the circuit's mean update is the table's, to first order in α."""
        gamma, populations = self.settings["gamma"], self.populations
        third = self.blueprint.third * self.blueprint.dt
        window = third * exprel(-self._k * third)  # a third of a dwell, as a decaying trace weighs it
        values: Values = {
            "pathways.k": self._k,
            "pathways.L": (1 - gamma) / window,
            "pathways.reward_unit": self.unit,
            "pathways.released": DOPAMINE_BASELINE,
            "pathways.value_cells": populations.value_cells,
            "pathways.dopamine_cells": populations.dopamine_cells,
            "pools.feature": np.arange(populations.features).repeat(populations.feature_cells),
            "pools.rate": self._rate,
            "pools.largest_level": self.largest_level,
            "pools.mark": 1 / (self._rate * window),
            "pools.extra_decay": gamma * self.settings["lam"] / self._kept,
            "pools.replacing": float(self.replacing),
        }
        values |= _all_to_all("projection", populations.value_cells, 1)
        values |= _all_to_all("release", populations.dopamine_cells, 1)
        synapse, contacts = np.arange(populations.cells["pools"] * populations.contacts), populations.contacts
        values |= {"synapses.i": synapse // contacts, "synapses.j": synapse % populations.value_cells}
        gain = populations.value_cells * VALUE_GAIN / self._tuning.value_gain
        units = np.full(len(synapse), populations.actions)
        return values | self._plastic("synapses", synapse // contacts, units, gain, self.settings["alpha"])

    def _actor(self) -> Values:
        actions, cells, tau = self.populations.actions, self.populations.cells, self.blueprint.tau
        values: Values = {
            "actors.action": np.arange(actions).repeat(self.populations.actor_cells),
            "preferences.action": np.arange(actions),
        }
        if self.blueprint.loop:
            values |= _all_to_all("ballot", cells["actors"], actions)
        values |= _all_to_all("actor_synapses", cells["pools"], actions)
        ends = values["actor_synapses.i"], values["actor_synapses.j"]
        return values | self._plastic(
            "actor_synapses", *ends, 1 / tau, self.settings["actor_alpha"] * self.unit
        )

    def _plastic(self, name: str, sources: Any, units: Any, gain: float, alpha: float) -> Values:
        """Each synapse has a share in one feature's weight on one unit. `gain` is the input, in Hz, for a sum of 1."""
        mean = sources // self.populations.feature_cells * self.initial_weights.shape[1] + units
        share = 1 / np.count_nonzero(mean == mean[0])
        own = {"own_mean": mean, "w_stored": (self.initial_weights / self.scale).ravel()[mean]}
        own |= {"share": share, "efficacy": gain * share / self._rate}
        shared = Rates({"z": self._k}, 1 / self.blueprint.tau).step(self.blueprint.dt) | {
            "modulator_baseline": DOPAMINE_BASELINE,
            "learning_rate": alpha / (self.blueprint.dopamine_gain * self._heard),
        }
        values = {f"{name}.{key}": each for key, each in own.items()}
        return values | {f"{name}_cells.{key}": each for key, each in shared.items()}


def _all_to_all(name: str, n_sources: int, n_targets: int) -> Values:
    sources, targets = np.divmod(np.arange(n_sources * n_targets), n_targets)
    return {f"{name}.i": sources, f"{name}.j": targets}
