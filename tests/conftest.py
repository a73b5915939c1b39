import gc

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def numpy_runtime(monkeypatch):
    """For networks that a test builds itself."""
    import brian2

    monkeypatch.setitem(brian2.prefs, "codegen.target", "numpy")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(autouse=True)
def cheap_collections():
    """Brian2 collects garbage before every run, and would visit all that every earlier test has imported or kept."""
    gc.collect()
    gc.freeze()
