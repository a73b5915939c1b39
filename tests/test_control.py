"""Acting in closed loop."""

import gymnasium
import numpy as np
import pytest

import tdneuron as td

WORLD = td.tasks.Gridworld(["S..", ".#.", "..G"], step_reward=-0.1, slip=0.2)
SETTINGS = {"alpha": 0.3, "gamma": 0.9, "lam": 0.8}
MODELS = pytest.mark.parametrize(
    "model", [td.Tabular(), pytest.param(td.PhasicNeuron(), marks=pytest.mark.slow)], ids=["table", "neuron"]
)


@pytest.mark.parametrize(
    "rule",
    [
        td.SarsaLambda(**SETTINGS, trace="replacing"),
        td.WatkinsQLambda(**SETTINGS),
        td.TrueOnlineSarsa(**SETTINGS),
        td.QLearning(alpha=0.3, gamma=0.9),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_the_neuron_plays_as_the_table_does_and_its_episodes_replay(rule):
    options = {"runs": 3, "seed": 1, "max_steps": 12, "record": "episodes", "policy": td.EpsilonGreedy(0.3)}
    neuron, table = (td.act(rule, WORLD, model, 6, **options) for model in (td.PhasicNeuron(), td.Tabular()))
    assert 0 < neuron.terminated.mean() < 1
    np.testing.assert_array_equal(neuron.steps, table.steps)
    replayed = td.simulate(rule, [td.played(neuron.sel(run=run)) for run in range(3)], td.Tabular())
    for other in (table, replayed):
        np.testing.assert_allclose(neuron.weights, other.weights, atol=1e-9)


@pytest.mark.parametrize("features", [td.tasks.TileCoding(tilings=4, tiles=4), td.tasks.RadialBasis()])
def test_continuous_observations(features):
    rule = td.SarsaLambda(alpha=0.02, gamma=1, lam=0.9, trace="dutch")
    options = {
        "seed": 0,
        "features": features,
        "max_steps": 15,
        "record": "episodes",
        "policy": td.Softmax(0.5),
    }
    neuron = td.act(rule, "MountainCar-v0", td.PhasicNeuron(), 2, **options)
    assert neuron.returns.values.tolist() == [-15, -15]
    np.testing.assert_allclose(
        neuron.weights, td.simulate(rule, td.played(neuron), td.Tabular()).weights, atol=1e-9
    )


def test_q_learning_chooses_after_its_update_and_sarsa_before():
    """Staying put costs 1. Only a rule that has already learned from it can avoid doing it twice running."""
    stay_or_leave = td.tasks.FiniteMDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[-1, 0], [0, 0]], terminal=[1])
    options = {"policy": td.EpsilonGreedy(0), "initial_weights": [[0.1, 0], [0, 0]], "seed": 0}
    for rule, steps in ((td.QLearning(alpha=1, gamma=1), 2), (td.Sarsa(alpha=1, gamma=1), 3)):
        assert td.act(rule, stay_or_leave, td.Tabular(), 1, **options).steps.item() == steps


def test_q_learning_finds_the_optimal_values():
    world = td.tasks.Gridworld(["S..", "..G"])
    learned = td.act(
        td.QLearning(alpha=1, gamma=0.9), world, td.Tabular(), 300, policy=td.EpsilonGreedy(1), seed=0
    )
    np.testing.assert_allclose(learned.weights, world.optimal_action_values(0.9), atol=1e-12)
    np.testing.assert_allclose(learned.weights.max("action"), [0.81, 0.9, 1, 0.9, 1, 0])


def test_policies():
    np.testing.assert_allclose(td.EpsilonGreedy(0.3).probabilities([1, 0, 1]), [0.45, 0.1, 0.45])
    np.testing.assert_allclose(td.Softmax(2).probabilities([1000, 1000 + 2 * np.log(3)]), [0.25, 0.75])


def test_runs_do_not_depend_on_their_number_or_on_the_workers():
    rule = td.SarsaLambda(alpha=[0.1, 0.3], gamma=0.9, lam=0.8)
    few, many = (
        td.act(rule, WORLD, td.Tabular(), 200, runs=n, seed=3, workers=k) for n, k in ((2, 1), (60, 2))
    )
    np.testing.assert_array_equal(few.weights, many.weights[:2])
    assert not np.array_equal(few.weights[0], few.weights[1])


@MODELS
def test_watkins_finds_the_cliffs_edge(model):
    rule = td.WatkinsQLambda(alpha=0.5, gamma=1, lam=0.9, trace="replacing")
    result = td.act(
        rule, "CliffWalking-v1", model, 500, runs=10, seed=0, policy=td.EpsilonGreedy(0.5), workers=1
    )
    for weights in result.weights.values:
        cliff = gymnasium.make("CliffWalking-v1")
        state, ends = cliff.reset()[0], []
        for _ in range(13):
            state, _, ended, _, _ = cliff.step(weights[state].argmax())
            ends.append(ended)
        assert ends == [False] * 12 + [True]


@MODELS
@pytest.mark.slow
def test_sarsa_climbs_the_mountain(model):
    rule = td.SarsaLambda(alpha=0.5 / 8, gamma=1, lam=0.9, trace="replacing")
    options = {
        "features": td.tasks.TileCoding(tilings=8, tiles=8),
        "policy": td.EpsilonGreedy(0),
        "workers": 1,
    }
    assert td.act(rule, "MountainCar-v0", model, 200, runs=10, seed=0, **options).steps[:, 150:].mean() < 125


def test_a_gymnasium_time_limit_bootstraps():
    def one_step():
        return gymnasium.make("CliffWalking-v1", max_episode_steps=1)

    result = td.act(td.Sarsa(alpha=1, gamma=0.5), one_step, td.Tabular(), 1, initial_weights=8, seed=0)
    assert not result.terminated.item()
    assert result.weights.min() == result.returns.item() + 0.5 * 8
