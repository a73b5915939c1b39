"""The equations are the model: what they say is what happens, however it is integrated."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from brian2 import ms
from numpy.testing import assert_allclose

import tdneuron as td
from tdneuron.circuit import forms
from tests.marks import needs_compiler
from tests.strategies import runs_of

RULE = td.TDLambda(alpha=0.1, gamma=0.9, lam=0.8)
CHAIN = td.Episode(states=[0, 1, 2], rewards=[0, 0, 1])
CREDIT = 0.1 * 0.72 ** np.array([2, 1, 0])
PHASIC, CONTINUOUS = td.PhasicNeuron(backend="numpy"), td.ContinuousNeuron(backend="numpy")

LEARNING = "dw/dt = eta*delta*z"
# One reward, at the end of a chain from weights of 0. The error lasts for the last dwell, of 100 ms.
EDITS = {
    "learning rate": (LEARNING, "dw/dt = -9*eta*delta*z", -9 * CREDIT),
    "trace": ("dz/dt = -k*z :", "dz/dt = -2*k*z :", 0.1 * 0.72 ** np.array([4, 2, 0]) * (1 + 0.72) / 2),
    "error": ("delta = reward +", "delta = 3*reward +", 3 * CREDIT),
    "value": (
        '"V = drive :',
        '"V = drive + 0.5 :',
        0.1 * np.array([-0.05 * 1.72 + 0.5 * 0.72**2, -0.05 + 0.36, 0.5]),
    ),
    "rise": ('"chosen*x_left*rise",', '"2*chosen*x_left*rise",', 2 * CREDIT),
    "a form that cannot be factored": (LEARNING, f"{LEARNING} + 1/second", None),
}
SCRIPT = """
import brian2, tdneuron as td
rule, chain = td.TDLambda(alpha=0.1, gamma=0.9, lam=0.8), td.Episode(states=[0, 1, 2], rewards=[0, 0, 1])
models = [td.PhasicNeuron(backend={backend!r}, factored=factored) for factored in {factored}]
weights = [td.simulate(rule, chain, model).weights.values.tolist() for model in models]
brian2.prefs.codegen.target = "numpy"
plain = td.build(rule, [chain], models[0])
plain.network.run(plain.duration)
print([*weights, plain.synapses.w[:].tolist()])
"""


@pytest.mark.parametrize(
    ("edit", "backend"),
    [
        *(pytest.param(edit, "numpy", marks=[pytest.mark.slow] * (edit != "trace")) for edit in EDITS),
        pytest.param("learning rate", "standalone", marks=[needs_compiler, pytest.mark.slow]),
        pytest.param("trace", "standalone", marks=[needs_compiler, pytest.mark.slow]),
        pytest.param("learning rate", "cython", marks=[needs_compiler, pytest.mark.slow]),
    ],
)
def test_editing_the_file_of_equations_changes_the_result(edit, backend, tmp_path):
    old, new, expected = EDITS[edit]
    if expected is None:  # weights drift up by 0.1 in each dwell, which the errors then see
        errors = [0.9 * 0.1 - 0.1, 0.9 * 0.2 - 0.2, 1 - 0.3]
        expected = [0.4 + 0.1 * sum(errors[t] * 0.72 ** (t - i) for t in range(i, 3)) for i in range(3)]
    package = shutil.copytree(Path(td.__file__).parent, tmp_path / "tdneuron")
    source = (package / "circuit" / "equations.py").read_text("utf-8")
    assert old in source
    (package / "circuit" / "equations.py").write_text(source.replace(old, new), "utf-8")
    script = SCRIPT.format(backend=backend, factored=[True, False] if backend == "numpy" else [True])
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    for weights in json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    ):
        assert_allclose(weights, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("synapse", "is_linear"),
    [
        ("dw/dt = z*delta*eta : 1 (clock-driven)\n  dz/dt = -(z*k) : 1  # reordered", True),
        ("dz/dt = (c*x - z/tau) : 1\ndw/dt = 2*eta*delta*z/alpha : 1", True),
        ("dz/dt = -k*z : 1\ndw/dt = eta*delta*z - w/tau : 1", False),
        ("dz/dt = -k*z*z : 1\ndw/dt = eta*delta*z : 1", False),
        ("dz/dt = -k*z : 1\ndw/dt = eta*delta*z*V : 1", False),
        ("dz/dt = -k*z*t/tau : 1\ndw/dt = eta*delta*z : 1", False),
        ("dz/dt = -k*z : 1\ndw/dt = eta*abs(delta)*z : 1", False),
        ("dz/dt = -k*z : 1\ndw/dt = eta*delta*z : 1\ndu/dt = -k*u : 1", False),
    ],
)
def test_only_a_linear_synapse_is_factored(synapse, is_linear):
    assert (forms.linear_synapse(synapse, {"alpha", "k", "eta", "c", "tau"}) is not None) == is_linear


@pytest.mark.parametrize("model", [PHASIC, CONTINUOUS], ids=["phasic", "continuous"])
@pytest.mark.parametrize("factored", [True, False])
def test_a_linear_synapse_of_ones_own_is_solved_exactly(model, factored):
    (episodes, _), start = runs_of("states")
    own = replace(
        model, synapse=model.synapse.replace("eta", "boost*eta"), parameters={"boost": 3}, factored=factored
    )
    rule = replace(RULE, lam=[0, 0.8])
    expected = td.simulate(replace(rule, alpha=0.3), episodes, model, start).weights
    assert_allclose(td.simulate(rule, episodes, own, start).weights, expected, atol=1e-12)


def test_a_free_running_synapse_of_another_form_hears_the_error_as_it_is():
    """Weights stay put, so δ is -V/(its time constant) and the synapse's own integral of it has a closed form."""
    model = replace(CONTINUOUS, synapse="dz/dt = -k*z + c*x : 1\ndw/dt = 0*Hz : 1\ndheard/dt = delta : 1")
    episode = td.Episode(states=[0, 0, 0], rewards=[0, 0, 0])
    result = td.simulate(replace(RULE, alpha=0.9), episode, model, 1.0, ["heard", "delta"])
    heard, delta = result.heard.values[:24, 0], result.delta.values[:23]
    assert delta[0] < 0
    assert_allclose(np.diff(heard), delta * 0.0125, rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "cell"),
    [
        (PHASIC, "dseen/dt = abs(delta)/second : 1"),
        (replace(PHASIC, value_unit="V = drive**2 + 1 : 1"), "dseen/dt = abs(delta)/second : 1"),
        (CONTINUOUS, "dseen/dt = abs(impulse)/second : 1"),
    ],
    ids=["phasic", "a value unit that is not 0 at rest", "continuous"],
)
def test_an_error_cell_sees_no_error_as_an_episode_starts(model, cell):
    episodes = [td.Episode(states=[0], rewards=[0]), td.Episode(states=[0], rewards=[0])]
    own = replace(model, error_cell=f"{model.error_cell}\n{cell}")
    seen = td.simulate(replace(RULE, alpha=0), episodes, own, 2.0, "seen").seen.values
    assert seen[8] == 0 < seen[16] == seen[24]


def test_each_parts_own_variables_can_be_recorded():
    model = td.PhasicNeuron(
        synapse=f"{PHASIC.synapse}\ndexposure/dt = x : second",
        value_unit="V = drive : 1\ndoubled = 2*drive : 1",
        error_cell=f"{PHASIC.error_cell}\ndslow/dt = (1 - slow)/tau : 1",
        parameters={"tau": 500 * ms},
        backend="numpy",
    )
    result = td.simulate(
        replace(RULE, alpha=[0, 0]), CHAIN, model, [1, 2, 3], ["exposure", "doubled", "slow"]
    )
    one, time = result.isel(alpha=1), result.time.values
    assert one.exposure.dims == ("time", "feature")
    assert one.exposure.units == "second"
    assert_allclose(one.exposure, np.clip(time[:, None] - [0, 0.1, 0.2], 0, 0.1), atol=1e-12)
    assert_allclose(one.doubled, np.repeat([2, 4, 6, 0], 8))
    assert_allclose(one.slow, 1 - np.exp(-time / 0.5), atol=1e-8)
    with pytest.raises(td.InputError, match=r"'exposure'.*but it is 'exposed'"):
        td.simulate(RULE, CHAIN, model, record="exposed")
