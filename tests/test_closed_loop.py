"""The neuron plays the library's tasks inside Brian2, and must play and learn just as the table does."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr
from brian2 import ms
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tdneuron as td
from tdneuron import chunks
from tdneuron.backends import devices, standalone
from tdneuron.backends.uniform import stream_uniform
from tdneuron.cli import main
from tests.marks import needs_compiler
from tests.own_rules import ImportanceSampled
from tests.strategies import runs_of

tasks = td.tasks
SETTINGS = {"alpha": 0.3, "gamma": 0.9, "lam": 0.8}
ACTOR = td.ActorCritic(**SETTINGS, actor_alpha=0.5)
TABLE, NEURON = td.Tabular(), td.PhasicNeuron(backend="numpy", dt=50 * ms)
GRID = tasks.Gridworld(["S.S", ".#.", "..G"], step_reward=-0.1, slip=0.2)
CORRIDOR = tasks.Gridworld(["S..G"])
POOL = tasks.WaterMaze(step=0.45, platform_radius=0.5, cells=4, width=0.5, step_reward=-0.05)
EVERYTHING = ["episodes", "paths", "td_error", "value"]


@dataclass(frozen=True, kw_only=True)
class MeanRewardActor(td.ActorCritic):
    state = {"mean_reward": 0.1}
    error = "reward - mean_reward + gamma*V_next - V_last"
    keep = "cos(delta)"
    rise = "1 + first"
    after = "mean_reward += 0.1*delta"


@dataclass(frozen=True, kw_only=True)
class Offline(td.SarsaLambda):
    update: str = "step"


def assert_same(neuron, table):
    """Every variable and log, but for the features of terminal states, which mean nothing."""
    for name in table.variables.keys() - {"log_feature", "log_level"}:
        xr.testing.assert_allclose(neuron[name].variable, table[name].variable, rtol=0, atol=1e-9)
    first = dict.fromkeys(table.diverged.dims, -1)
    for ours, theirs in zip(*(td.played(each.isel(first)) for each in (neuron, table)), strict=True):
        seen = (each.features if each.states is None else each.states for each in (ours, theirs))
        assert_allclose(*(each.toarray() if hasattr(each, "toarray") else each for each in seen), atol=1e-12)


def both(rule, task, neuron=NEURON, n_episodes=4, **options):
    options = {
        "runs": 2,
        "seed": 3,
        "max_steps": 7,
        "record": [*EVERYTHING, *rule.state],
        "workers": 1,
    } | options
    return (td.act(rule, task, model, n_episodes, **options) for model in (neuron, TABLE))


CASES = {
    "actor": (replace(ACTOR, actor_alpha=[0.2, 2], alpha=[0, 0.3]), GRID, {"initial_weights": 0.2}),
    "own actor": (MeanRewardActor(**SETTINGS, actor_alpha=0.5), GRID, {}),
    "water maze": (
        replace(ACTOR, alpha=0.1),
        tasks.Changing(POOL, {2: replace(POOL, platform=(-0.3, 0))}),
        {},
    ),
    "two-step": (ACTOR, tasks.TwoStep(tasks.Drifting(4, sd=0.2)), {"n_episodes": 12}),
    "new wall": (
        td.SarsaLambda(**SETTINGS | {"lam": td.LambdaByTime([0.2, 1, 0, 0.5])}),
        tasks.Changing(GRID, {2: tasks.Gridworld(["S#.", "...", "G.."])}),
        {"policy": td.Softmax([0, 0.3])},
    ),
    "target table": (
        ImportanceSampled(**SETTINGS | {"lam": td.LambdaByState(np.linspace(0, 1, 9))}, target=[1, 2, 3] * 3),
        GRID,
        {"policy": td.EpsilonGreedy(0.9)},
    ),
    "gymnasium": (ACTOR, "FrozenLake-v1", {}),
    "features": (
        replace(ACTOR, alpha=0.05),
        "CartPole-v1",
        {"features": tasks.TileCoding(tiles=2, low=[-2] * 4, high=[2] * 4)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_neuron_plays_and_learns_as_the_table_does(name):
    rule, task, options = CASES[name]
    neuron, table = both(rule, task, **options)
    assert table.weights.any() or table.returns.sum() == 0
    assert_same(neuron, table)


@needs_compiler
@pytest.mark.parametrize(
    ("backend", "name"),
    [
        ("standalone", "actor"),
        *(
            pytest.param("standalone", name, marks=pytest.mark.slow)
            for name in ("water maze", "target table")
        ),
        pytest.param("cython", "two-step", marks=pytest.mark.slow),
    ],
)
def test_so_does_each_compiled_back_end(backend, name):
    rule, task, options = CASES[name]
    assert_same(*both(rule, task, replace(NEURON, backend=backend), **options | {"n_episodes": 60}))


@needs_compiler
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.5, 1]), st.integers(1, 30))
def test_random_processes(seed, lam, max_steps):
    """They have the actions and outcomes of the gridworld above, and so share its binary."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(4), (4, 4))
    task = tasks.FiniteMDP(chances, rng.normal(size=chances.shape), [0.2, 0.3, 0.5, 0], terminal=[3])
    start = {"weights": rng.normal(size=4), "preferences": rng.normal(size=(4, 4))}
    options = {"seed": seed, "max_steps": max_steps, "initial_weights": start}
    assert_same(
        *both(replace(ACTOR, alpha=0.1, lam=lam), task, replace(NEURON, backend="standalone"), 20, **options)
    )


def test_a_stream_is_splitmix64():
    """The first numbers from the seed 1234567, as Vigna's reference code gives them."""
    published = np.array([6457827717110365317, 3203168211198807973, 9817491932198370423], np.uint64)
    assert_array_equal(
        stream_uniform(0.0, 1234567.0, np.arange(1.0, 4)), (published >> np.uint64(11)) / 2**53
    )


@pytest.mark.parametrize(
    ("rule", "model", "kind"),
    [
        (replace(ACTOR, alpha=[0, 0.1]), NEURON, "states"),
        (replace(ACTOR, lam=td.LambdaByTime([0.3, 1, 0])), replace(NEURON, factored=False), "dense"),
        (MeanRewardActor(alpha=0.1, gamma=0.9, lam=0.8, actor_alpha=0.2), NEURON, "sparse"),
    ],
)
def test_an_actor_and_critic_replay_as_on_the_table(rule, model, kind):
    runs, preferences = runs_of(kind, n_actions=3)
    start = {"weights": preferences[:, 0] / 2, "preferences": preferences}
    assert td.testing.assert_matches_table(rule, runs, model, start) < 1e-9


def test_a_fault_in_the_actor_alone_is_caught():
    bounded = replace(NEURON, weight_min=0)
    episode = td.Episode(states=[0], actions=[0], rewards=[1], n_actions=2)
    with pytest.raises(AssertionError, match="preference"):
        td.testing.assert_matches_table(ACTOR, [episode], bounded)


@pytest.mark.usefixtures("numpy_runtime")
def test_the_plain_circuit_has_an_actor_too():
    (episodes, _), _ = runs_of("states", n_actions=3)
    neuron, table = td.build(ACTOR, episodes[:2], NEURON), td.simulate(ACTOR, episodes[:2], TABLE)
    neuron.network.run(neuron.duration)
    assert_allclose(neuron.synapses.w[:].reshape(5, 4), np.c_[table.preferences, table.weights], atol=1e-12)


def test_signals_are_those_of_a_replay():
    model = replace(NEURON, dopamine_delay=60 * ms, dopamine_tau=10 * ms)
    record = ["delta", "dopamine", "td_error", "value"]
    result = td.act(ACTOR, CORRIDOR, model, 3, runs=2, seed=1, max_steps=30, record=["episodes", *record])
    assert len(set(result.steps.sum("episode").values)) == 2
    replayed = td.simulate(ACTOR, [td.played(result.sel(run=run)) for run in range(2)], model, record=record)
    assert replayed.dopamine.max() > 0.5
    for name in (*record, "weights", "preferences"):
        xr.testing.assert_allclose(
            result[name].reset_coords(drop=True), replayed[name].reset_coords(drop=True)
        )


def test_the_plots_take_an_actor_and_a_result_of_act():
    neuron = td.act(ACTOR, CORRIDOR, NEURON, 2, seed=0, max_steps=30, record="delta")
    table = td.act(ACTOR, CORRIDOR, TABLE, 2, seed=0, max_steps=30, record="td_error")
    signal, _, gaps = td.plot.compare(neuron, table.assign(preferences=table.preferences + 0.5)).axes
    when, marked = signal.lines[-1].get_data()
    assert marked.any()
    assert_allclose(neuron.delta.sel(time=when, method="nearest"), marked, atol=1e-12)
    assert gaps.lines[0].get_ydata().max() == pytest.approx(0.5)


def test_the_sweep_command_takes_an_actor(tmp_path):
    (tmp_path / "map.txt").write_text("S..G")
    arguments = [
        "sweep",
        "--rule",
        "ActorCritic",
        "--map",
        str(tmp_path / "map.txt"),
        "--out",
        str(tmp_path / "out"),
    ]
    arguments += ["--alpha", "0.3", "--lam", "0.5", "--set", "actor_alpha=0,2", "--json"]
    assert json.loads(CliRunner().invoke(main, arguments).stdout)["best"]["actor_alpha"] == 2
    assert "--epsilon has no effect" in CliRunner().invoke(main, [*arguments, "--epsilon", "0.2"]).output


def test_a_sweep_keeps_each_variants_records():
    rule, delays = replace(ACTOR, actor_alpha=3), [10, 350] * ms
    options = {"seed": 0, "max_steps": 30, "record": ["paths", "td_error", "dopamine"]}
    model = replace(NEURON, rest=400 * ms)
    over = {"dopamine_delay": delays}
    swept = td.sweep(rule, CORRIDOR, model, over, call=td.act, n_episodes=4, progress=False, **options)
    assert len(set(swept.steps.sum("episode").values)) == 2
    for k, delay in enumerate(delays):
        alone, part = (
            td.act(rule, CORRIDOR, replace(model, dopamine_delay=delay), 4, **options),
            swept.isel(dopamine_delay=k),
        )
        assert_array_equal(part.dopamine.dropna("time"), alone.dopamine)
        assert_array_equal(part.td_error.dropna("transition"), alone.td_error)
        assert_array_equal(np.concatenate(td.paths(part)), np.concatenate(td.paths(alone)))


def test_acting_offline():
    neuron, table = both(Offline(**SETTINGS, update="episode"), GRID)
    assert_same(neuron, table)
    assert (
        abs(
            table.weights - td.act(Offline(**SETTINGS), GRID, TABLE, 4, runs=2, seed=3, max_steps=7).weights
        ).max()
        > 1e-3
    )


@pytest.mark.slow
def test_as_many_actions_as_the_limit_allows():
    assert_same(*both(ACTOR, tasks.Bandit(np.linspace(0, 1, 200))))


def test_chunks_change_nothing(monkeypatch):
    def result():
        rule, task, _ = CASES["two-step"]
        options = {"runs": 2, "seed": 0, "record": [*EVERYTHING, "delta"], "workers": 1}
        return td.act(replace(rule, alpha=[0.1, 0.5]), task, NEURON, 4, **options)

    whole = result()
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    xr.testing.assert_identical(result(), whole)


def test_a_learner_that_overflows_stops_and_the_others_go_on():
    loop = tasks.FiniteMDP(np.ones((1, 2, 1)), [[1.0, 2.0]])
    with pytest.warns(td.DivergenceWarning):
        neuron, table = both(td.Sarsa(alpha=[0.5, 1e120], gamma=0), loop, record=[], runs=None, max_steps=4)
    for result in (neuron, table):
        assert result.diverged.values.tolist() == [False, True]
        assert result.steps[0].values.tolist() == [4] * 4
        assert np.isnan(result.steps[1, -1])


def test_large_preferences_are_no_divergence():
    result = td.act(replace(ACTOR, actor_alpha=1e6), tasks.Bandit([1.0, 0.0]), TABLE, 20, seed=0)
    assert result.preferences.max() > 1e5
    assert result.weights.item() == pytest.approx(1, abs=0.1)


def test_learning_goes_on_from_an_earlier_result():
    (episodes, _), _ = runs_of("states", n_actions=3)
    earlier, whole = td.simulate(ACTOR, episodes[:2], TABLE), td.simulate(ACTOR, episodes, TABLE)
    later = td.simulate(ACTOR, episodes[2:], TABLE, initial_weights=earlier.transpose("action", ...))
    for name in ("weights", "preferences"):
        assert_allclose(later[name], whole[name], atol=1e-12)


def test_true_values_score_the_critic():
    (episodes, _), _ = runs_of("states", n_actions=3)
    result = td.simulate(ACTOR, episodes, TABLE, true_values=np.arange(5), record="episode_weights")
    assert_allclose(result.rms_error, np.sqrt(((result.episode_weights - np.arange(5)) ** 2).mean("feature")))


MISTAKES = {
    "leave policy out": lambda: td.act(ACTOR, GRID, TABLE, 1, policy=td.EpsilonGreedy(0.1)),
    "a critic has one weight a feature": lambda: td.act(
        ACTOR, GRID, TABLE, 1, initial_weights=np.ones((9, 4))
    ),
    "give weights or preferences": lambda: td.act(ACTOR, GRID, TABLE, 1, initial_weights={"theta": 1}),
    r"give weights\.": lambda: td.act(
        td.Sarsa(alpha=1, gamma=1), GRID, TABLE, 1, initial_weights={"preferences": 1}
    ),
    "its own place cells": lambda: td.act(ACTOR, POOL, TABLE, 1, features=tasks.RadialBasis()),
    "Each name in record": lambda: td.act(ACTOR, GRID, TABLE, 1, record="dopamine"),
    'record="paths"': lambda: td.paths(td.act(ACTOR, GRID, TABLE, 1)),
    "Choose episodes afterwards": lambda: td.paths(
        td.act(ACTOR, GRID, TABLE, 3, record="paths").isel(episode=[2])
    ),
    "change only error": lambda: type("Own", (td.ActorCritic,), {"rate": "2*alpha"}),
    "no actor": lambda: type("Own", (td.ActorCritic,), {"error": "reward + V_best"}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises(td.InputError, match=message):
        MISTAKES[message]()


@needs_compiler
@pytest.mark.slow
def test_auto_starts_again_compiled_if_agents_play_longer_than_forecast(monkeypatch):
    compiled, execute, is_built = [], standalone.execute, standalone.is_built
    monkeypatch.setattr(devices, "PATIENCE", 0.0)
    at_first = iter([False])  # even if another test has compiled this circuit
    monkeypatch.setattr(standalone, "is_built", lambda circuit: next(at_first, is_built(circuit)))
    monkeypatch.setattr(devices, "choose", lambda *_: "numpy")
    monkeypatch.setattr(standalone, "execute", lambda **setup: compiled.append(True) or execute(**setup))
    rule, maze = td.SarsaLambda(alpha=0.3, gamma=0.9, lam=0.8), td.tasks.Gridworld("S..G")
    neuron, table = (td.act(rule, maze, model, 5, seed=0) for model in (td.PhasicNeuron(), td.Tabular()))
    assert compiled
    np.testing.assert_allclose(neuron.weights, table.weights, atol=1e-9)
