"""A wait to compile says so, once, and a cache hit says nothing."""

import os
import subprocess
import sys

import pytest

from tdneuron.backends import notice
from tests.marks import needs_compiler

WALK = "td.simulate(td.TDLambda(alpha=0.1, gamma=1, lam=0.5), td.Episode(states=[0], rewards=[1]), {})"
KERNELS = "td.Softmax().probabilities([0, 1]); td.tasks.RandomWalk(3).sample(1)"
OF_BRIAN2 = """
import brian2
from tdneuron.backends import devices
with devices.runtime("cython"):
    brian2.Network(brian2.NeuronGroup(1, "dv/dt = -v/second : 1", method="euler")).run(brian2.ms)
"""
SLOW = [pytest.mark.slow, needs_compiler]


@pytest.mark.parametrize(
    ("script", "compiler"),
    [
        pytest.param(KERNELS, "Numba", id="numba"),
        pytest.param(
            WALK.format("td.PhasicNeuron(backend='standalone')"), "C++", id="standalone", marks=SLOW
        ),
        pytest.param(OF_BRIAN2, "Cython", id="cython", marks=SLOW),
    ],
)
@pytest.mark.slow
def test_only_the_process_that_compiles_says_so(script, compiler, tmp_path):
    command = [sys.executable, "-c", f"import tdneuron as td\n{script}"]
    environment = os.environ | {"TDNEURON_CACHE": str(tmp_path)}
    cold, warm = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert (cold.returncode, cold.stdout, warm.returncode, warm.stderr) == (0, "", 0, "")
    (line,) = cold.stderr.splitlines()
    assert "compiling" in line
    assert compiler in line


def test_a_later_wait_says_so_again(monkeypatch, capsys):
    for seconds, lines in ((0, 1), (10, 0), (25, 0), (600, 1)):
        monkeypatch.setattr(notice.time, "monotonic", lambda seconds=seconds: seconds)
        notice.compiling("a test's code")
        assert len(capsys.readouterr().err.splitlines()) == lines
