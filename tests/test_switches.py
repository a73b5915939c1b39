"""One binary serves every `record`, since data switches its monitors on and off."""

import numpy as np
import pytest
from brian2 import ms

import tdneuron as td
from tdneuron.backends import standalone
from tests.marks import needs_compiler

pytestmark = needs_compiler

NUMBERS = {"alpha": [0.1, 0.4], "gamma": 0.9, "lam": 0.7}
WALKS = [
    td.Episode(states=[0, 1, 0, 2], rewards=[0, 1, 0, 2]),
    td.Episode(states=[2, 1, 0], rewards=[1, -1], terminated=False),
]
CHOICES = [td.Episode(states=[0, 0, 1], actions=[0, 1, 1], rewards=[1, 2, -1])] * 2
TIME = np.linspace(0, 1, 21)
STREAM = td.Stream(time=TIME, features=np.c_[np.cos(TIME), TIME], reward_rate=np.sin(TIME))
STOCK = ["td_error", "value", "episode_weights", "step_weights", "x", "z", "delta", "V", "w"]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("rule", "episodes", "neuron", "options", "names"),
    [
        (td.TDLambda(**NUMBERS), WALKS, td.PhasicNeuron, {}, STOCK),
        (td.TDLambda(**NUMBERS), WALKS, td.ContinuousNeuron, {}, STOCK),
        slow(td.WatkinsQLambda(**NUMBERS), CHOICES, td.PhasicNeuron, {}, [*STOCK, "action_values"]),
        slow(td.TDLambda(**NUMBERS), WALKS, td.PhasicNeuron, {"factored": False}, STOCK),
        slow(td.TDLambda(**NUMBERS), WALKS, td.PhasicNeuron, {"dopamine_tau": 20 * ms}, [*STOCK, "dopamine"]),
        slow(td.ContinuousTD(rate=0.5, tau=1, tau_z=0.3), STREAM, td.ContinuousNeuron, {}, STOCK[5:]),
    ],
    ids=["phasic", "continuous", "control", "clock-driven", "dopamine", "stream"],
)
def test_one_binary_serves_every_record(rule, episodes, neuron, options, names, monkeypatch):
    compiled = neuron(backend="standalone", **options)
    unrecorded = td.simulate(rule, episodes, compiled)
    expected = td.simulate(rule, episodes, neuron(backend="numpy", **options), record=names)

    # Binaries that earlier tests left in the cache must not hide a second one.
    needed, builds, paths = set(), [], standalone._paths
    monkeypatch.setattr(standalone, "_paths", lambda each: needed.add(paths(each)) or paths(each))
    monkeypatch.setattr(standalone, "build", builds.append)
    for record in [[], *([name] for name in names), names]:
        found = td.simulate(rule, episodes, compiled, record=record)
        np.testing.assert_array_equal(found.weights, unrecorded.weights)
        for name in record:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-12, err_msg=name)
    assert (len(needed), builds) == (1, [])
