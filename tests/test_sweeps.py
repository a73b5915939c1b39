"""Chunks, workers, checkpoints, the cache, and saved results."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import xarray as xr

import tdneuron as td
from tdneuron import chunks
from tdneuron.backends import cache
from tests.marks import needs_compiler

WALK = td.tasks.RandomWalk(5)
RUNS = WALK.sample(3, seed=0, runs=4)
RULE = td.TDLambda(alpha=[0.1, 0.2, 0.3], gamma=[0.9, 1], lam=[0, 0.8])
OPTIONS = {"record": ("td_error", "episode_weights"), "true_values": WALK.true_values}
SAMPLE = Path(__file__).parent / "data" / "format_1.nc"


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 6000)


@pytest.fixture(scope="module")
def whole():
    return td.simulate(RULE, RUNS, td.Tabular(), **OPTIONS)


def test_each_cell_is_a_run_of_its_own(whole):
    assert whole.weights.dims == ("run", "alpha", "gamma", "lam", "feature")
    alone = td.simulate(td.TDLambda(alpha=0.2, gamma=0.9, lam=0.8), RUNS[2], td.Tabular())
    cell = whole.sel(run=2, alpha=0.2, gamma=0.9, lam=0.8)
    np.testing.assert_array_equal(cell.weights, alone.weights)
    assert cell.rms_error[-1] == pytest.approx(
        np.sqrt(np.mean((alone.weights.values - WALK.true_values(0.9)) ** 2))
    )


@pytest.mark.parametrize("workers", [1, 2])
def test_chunks_change_nothing(whole, tiny_chunks, workers):
    xr.testing.assert_identical(td.simulate(RULE, RUNS, td.Tabular(), workers=workers, **OPTIONS), whole)


@pytest.mark.slow
def test_neurons_in_other_processes(monkeypatch):
    model, rule = td.SpikingNeuron(backend="numpy"), td.TDLambda(alpha=0.1, gamma=1, lam=0.5)
    runs = [[td.Episode(states=[0], rewards=[1])]] * 2
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 1e9)
    together = td.simulate(rule, runs, model)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    xr.testing.assert_identical(td.simulate(rule, runs, model, workers=2), together)
    assert together.weights[0] != together.weights[1]


@pytest.mark.slow
def test_a_dask_cluster_changes_nothing(whole, tiny_chunks):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=1, dashboard_address=None, host="127.0.0.1") as cluster,
        Client(cluster) as client,
    ):
        xr.testing.assert_identical(td.simulate(RULE, RUNS, td.Tabular(), client=client, **OPTIONS), whole)


@pytest.mark.parametrize("where", [{"processes": False}, {"host": "127.0.0.1"}], ids=["here", "apart"])
@pytest.mark.slow
def test_neurons_in_a_dask_workers_threads(where, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    rule, runs = td.TDLambda(alpha=0.1, gamma=1, lam=0.5), [[td.Episode(states=[0], rewards=[1])]] * 2
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, **where) as client:
        for model in (td.PhasicNeuron(backend="numpy"), td.SpikingNeuron(seed=1, backend="numpy")):
            alone = td.simulate(rule, runs, model, workers=1)
            xr.testing.assert_identical(td.simulate(rule, runs, model, client=client), alone)


@dataclass(frozen=True)
class Interruptible(td.Tabular):
    calls: ClassVar[list] = []
    stop_after: ClassVar[list] = []

    def run(self, job):
        if [len(self.calls)] == self.stop_after:
            raise KeyboardInterrupt
        self.calls.append(job.size.learners)
        return super().run(job)


def test_a_stopped_sweep_resumes_and_never_mixes_with_another(whole, tiny_chunks, tmp_path):
    model, options = Interruptible(), OPTIONS | {"checkpoint": tmp_path, "workers": 1}
    model.stop_after[:] = [3]
    with pytest.raises(KeyboardInterrupt):
        td.simulate(RULE, RUNS, model, **options)
    model.stop_after.clear()
    xr.testing.assert_equal(td.simulate(RULE, RUNS, model, **options), whole)
    assert sum(model.calls) == 4 * 12  # every learner, once

    other = [[td.Episode(states=e.states, rewards=2 * e.rewards, n_states=5) for e in run] for run in RUNS]
    np.testing.assert_allclose(td.simulate(RULE, other, model, **options).weights, 2 * whole.weights)


def test_sweeping_fields_that_need_a_call_each():
    rule = td.TDLambda(alpha=0.1, gamma=1, lam=1)
    over = {"trace": ["accumulating", "replacing"], "alpha": [0.1, 0.5]}
    result = td.sweep(rule, td.Episode(states=[0, 0], rewards=[0, 1]), td.Tabular(), over, progress=False)
    np.testing.assert_allclose(
        result.weights.sel(feature=0).transpose("trace", "alpha"), [[0.2, 1], [0.1, 0.5]]
    )
    xr.testing.assert_equal(td.repeat(result), result)


def test_a_saved_result_opens_with_plain_xarray_and_repeats(whole, tmp_path):
    td.save(whole, tmp_path / "result.nc")
    opened = xr.load_dataset(tmp_path / "result.nc")
    xr.testing.assert_identical(opened, whole)
    xr.testing.assert_identical(td.repeat(opened), whole)


def test_the_first_format_still_opens():
    result = td.load(SAMPLE)
    assert result.attrs["format_version"] == 1
    expected = np.outer([0.1, 0.2], [0.72**2, 0.72, 1])  # one reward along a chain, with γ = 0.9 and λ = 0.8
    for each in (result, td.repeat(result)):
        np.testing.assert_allclose(each.weights, expected)
        np.testing.assert_allclose(each.td_error, [[0, 0, 1]] * 2, atol=1e-15)


def test_a_failed_save_leaves_the_earlier_file(whole, tmp_path):
    td.save(whole, tmp_path / "result.nc")
    with pytest.raises(TypeError):
        td.save(whole.assign_attrs(bad=object()), tmp_path / "result.nc")
    xr.testing.assert_identical(td.load(tmp_path / "result.nc"), whole)
    assert os.listdir(tmp_path) == ["result.nc"]


def test_the_cache_is_bounded_and_clears_only_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("TDNEURON_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    cache.directory().mkdir()
    for age in range(4):
        (cache.directory() / str(age)).write_bytes(bytes(100))
        os.utime(cache.directory() / str(age), (1000 - age, 1000 - age))
    (tmp_path / "mine").touch()
    cache.trim()
    assert sorted(os.listdir(cache.directory())) == ["0", "1"]
    cache.clear()
    assert os.listdir(tmp_path) == ["mine"]


@needs_compiler
@pytest.mark.slow
def test_processes_share_a_cold_cache_and_later_ones_compile_nothing(tmp_path):
    code = """if True:
        import sys, tdneuron as td
        n = int(sys.argv[1])
        rule = td.TDLambda(alpha=0.1 / n, gamma=1 - 0.01 * n, lam=1 / n)
        episodes = td.tasks.RandomWalk(5 + n).sample(3 * n, seed=n)
        td.testing.assert_matches_table(rule, episodes, td.PhasicNeuron(backend="standalone"))
    """

    def start(n):
        return subprocess.Popen(
            [sys.executable, "-c", code, str(n)], env=os.environ | {"TDNEURON_CACHE": str(tmp_path)}
        )

    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    assert [each.wait() for each in [start(1), start(2)]] == [0, 0]
    compiled = files()
    assert start(3).wait() == 0
    assert files() == compiled


def test_sweeping_a_field_that_shares_its_name_with_an_output():
    rule, chain = td.CompoundBackup(alpha=1, gamma=1, weights=[1]), td.Episode(states=[0, 1], rewards=[0, 1])
    result = td.sweep(rule, chain, td.Tabular(), {"weights": [[1], [0.5, 0.5]]}, progress=False)
    assert result.weights.sel(feature=0).values.tolist() == [0, 0.5]
    xr.testing.assert_equal(td.repeat(result), result)


@pytest.mark.parametrize(
    ("episode", "start", "expected"),
    [({}, 0.5, 0.75), ({"rewards": [3]}, 0, 1.5), ({"error_offset": 2}, 0, 1.5)],
    ids=["initial weights", "rewards", "interventions"],
)
def test_a_checkpoint_serves_only_its_own_inputs(tmp_path, episode, start, expected):
    def learned(start, **changes):
        episode = td.Episode(**{"states": [0], "rewards": [1], "error_offset": 0} | changes)
        rule = td.TDLambda(alpha=0.5, gamma=1, lam=0)
        return td.simulate(rule, episode, td.Tabular(), start, checkpoint=tmp_path).weights.item()

    assert learned(0) == pytest.approx(0.5)
    assert learned(start, **episode) == pytest.approx(expected)
