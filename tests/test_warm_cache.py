"""What one process compiles must serve, and never break, the next."""

import os
import subprocess
import sys

import pytest

CALLS = {
    "plain": "td.act(rule, corridor, td.Tabular(), 2, seed=0)",
    "recording": "td.act(rule, corridor, td.Tabular(), 2, seed=0, record='episodes')",
    "neuron": "td.act(rule, corridor, td.PhasicNeuron(backend='numpy'), 2, seed=0)",
}
SCRIPT = """
import tdneuron as td
rule, corridor = td.SarsaLambda(alpha=0.1, gamma=1, lam=0.5), td.tasks.Gridworld("S.G")
print({}.returns.sum().item())
"""


@pytest.mark.parametrize(
    "order",
    [
        ("recording", "plain", "recording"),
        pytest.param(("plain", "recording", "neuron", "plain"), marks=pytest.mark.slow),
        pytest.param(("neuron", "recording", "plain", "neuron"), marks=pytest.mark.slow),
    ],
    ids="-".join,
)
@pytest.mark.slow
def test_processes_share_a_cache_in_any_order(order, tmp_path):
    for name in order:
        command = [sys.executable, "-c", SCRIPT.format(CALLS[name])]
        done = subprocess.run(
            command, env=os.environ | {"TDNEURON_CACHE": str(tmp_path)}, capture_output=True
        )
        assert done.stdout.strip() == b"2.0", done.stderr.decode()
