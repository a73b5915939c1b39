"""Behaviour of Brian2 that would give wrong results in silence. Drifting clocks are in test_phasic_neuron.py."""

import os
import subprocess
import sys

import brian2 as b2
import numpy as np
import pytest

import tdneuron as td
from tdneuron.backends import devices
from tests.marks import needs_compiler

RULE = td.TDLambda(alpha=0.1, gamma=0.9, lam=0.8)
CHAIN = td.Episode(states=[0, 1, 2], rewards=[0, 0, 1])
EXPECTED = [0.1 * 0.72**2, 0.1 * 0.72, 0.1]
NEURON = td.PhasicNeuron(backend="numpy")


@pytest.mark.parametrize("steps", [3, 10, 300, 999_983])
def test_a_dwell_is_an_exact_multiple_of_the_time_step(steps):
    dt, dwells = devices.aligned(0.1 / steps, steps), np.arange(0, 10**7, 9973)
    assert np.array_equal(dwells * steps * dt, dwells * (steps * dt))
    assert dt == pytest.approx(0.1 / steps, rel=1e-9)


def test_standalone_is_refused_where_python_must_run():
    with pytest.raises(td.InputError, match="never calls Python"):
        td.act(td.Sarsa(alpha=0.1, gamma=1), "FrozenLake-v1", td.PhasicNeuron(backend="standalone"), 1)


@pytest.mark.parametrize("factored", [True, False])
def test_recorded_signals_are_neither_stale_nor_late(factored):
    model = td.PhasicNeuron(backend="numpy", factored=factored)
    result = td.simulate(
        RULE, td.Episode(states=[0, 1, 0, 0], rewards=[1, 2, 3, 4]), model, 0.5, ("x", "w", "V", "z")
    )
    np.testing.assert_allclose(result.V, (result.w * result.x).sum("feature"), atol=1e-12)
    np.testing.assert_allclose(result.z[16:24, 1], 0.72 ** (np.arange(8) / 8))


def test_each_operation_has_a_place_of_its_own(numpy_runtime):
    network = td.build(RULE, [CHAIN], NEURON).network
    places = [
        (each.when, each.order)
        for each in network.sorted_objects
        if isinstance(each, b2.CodeRunner) and each.when == "start"
    ]
    assert len(set(places)) == len(places) > 10
    network.run(0 * b2.ms, namespace={})


def test_a_run_that_has_ended_does_not_repeat_its_last_row():
    long = td.Episode(states=[0, 1, 2] * 20, rewards=np.zeros(60))
    np.testing.assert_allclose(td.simulate(RULE, [[CHAIN], [long]], NEURON).weights[0], EXPECTED)


def test_names_are_not_taken_from_elsewhere():
    tau = 1 * b2.second  # noqa: F841 (Brian2 would find it here)
    with pytest.raises(td.InputError, match="uses tau, which it does not define"):
        td.PhasicNeuron(synapse="dz/dt = -z/tau : 1\ndw/dt = eta*delta*z : 1")
    with pytest.raises(td.InputError, match=r"2\.718"):
        td.PhasicNeuron(synapse="dz/dt = -k*z : 1\ndw/dt = eta*delta*e : 1")


def test_the_callers_state_neither_matters_nor_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(b2.get_device(), "defaultclock", b2.Clock(37 * b2.ms))
    monkeypatch.setitem(b2.prefs, "core.default_float_dtype", np.float32)
    np.random.seed(5)  # noqa: NPY002
    before = (dict(b2.prefs), b2.get_device(), np.random.get_state()[1].tolist(), np.geterr())  # noqa: NPY002

    np.testing.assert_allclose(td.simulate(RULE, CHAIN, NEURON).weights, EXPECTED, rtol=1e-12)
    td.simulate(RULE, CHAIN, td.SpikingNeuron(backend="numpy"))
    assert before == (dict(b2.prefs), b2.get_device(), np.random.get_state()[1].tolist(), np.geterr())  # noqa: NPY002
    assert (os.getcwd(), os.listdir(), b2.defaultclock.dt) == (str(tmp_path), [], 37 * b2.ms)


def test_a_callers_standalone_device_stays_theirs(tmp_path):
    b2.set_device("cpp_standalone", directory=str(tmp_path), build_on_run=False)
    try:
        device = b2.get_device()
        np.testing.assert_allclose(td.simulate(RULE, CHAIN, NEURON).weights, EXPECTED)
        assert b2.get_device() is device
        assert not device.code_objects
    finally:
        b2.device.reinit()
        b2.set_device("runtime")


def test_importing_loads_no_heavy_library():
    code = "import sys, tdneuron.cli; print([name for name in ('numpy', 'brian2') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_values_that_are_not_finite_are_noticed():
    episode = td.Episode(states=[0] * 400, rewards=np.ones(400))
    with pytest.raises(td.DivergenceError, match="alpha=1e\\+06"):
        td.simulate(td.TDLambda(alpha=1e6, gamma=0.5, lam=1), episode, NEURON)


@pytest.mark.parametrize("backend", ["numpy", pytest.param("standalone", marks=needs_compiler)])
def test_a_circuit_keeps_nothing_from_its_last_run(backend):
    """The two jobs have one shape, so stale arrays would fit. The second relies on its weights being 0."""
    model, other = td.PhasicNeuron(backend=backend), td.Episode(states=[2, 2, 1], rewards=[5, -3, 2])
    td.simulate(td.TDLambda(alpha=0.4, gamma=1, lam=1), other, model, initial_weights=7.0)
    np.testing.assert_allclose(td.simulate(RULE, CHAIN, model).weights, EXPECTED, atol=1e-12)
