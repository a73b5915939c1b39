import importlib

import pytest

from simulations.__main__ import script_names
from simulations.common import FIGURES, save

SLOW = ("spiking_", "rules_", "biology_", "dopamine_cohort")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * name.startswith(SLOW)) for name in script_names()]
)
def test_script_checks_its_claim_and_draws(name, tmp_path):
    script = importlib.import_module(f"simulations.{name}")
    path = save(script.draw, tmp_path, small=True)
    assert path.read_bytes().startswith(b"\x89PNG")
    assert script.__doc__, "a script states its claim"
    assert (FIGURES / path.name).exists(), "its figure is committed"
