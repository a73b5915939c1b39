"""The forward views in sweeps, on long episodes and at their limits."""

import itertools

import numpy as np
import pytest

import tdneuron as td
from tests import textbook
from tests.strategies import random_episode

RECORDS = td.Model.records


@pytest.mark.parametrize(
    ("kind", "swept", "fixed"),
    [
        (td.MonteCarlo, {}, {"visits": "first"}),
        (td.NStepTD, {"n": [1, 3, 2**31]}, {}),
        (td.CompoundBackup, {}, {"weights": [0.5, 0, 0.5]}),
        (td.LambdaReturn, {"lam": [0, 1, 0.6]}, {}),
        (td.LambdaReturn, {"lam": [0, 1, 0.6]}, {"update": "episode"}),
        (td.InterimLambdaReturn, {"lam": [0, 1, 0.6]}, {}),
    ],
)
def test_each_cell_of_a_sweep_follows_the_definition(kind, swept, fixed):
    rng = np.random.default_rng(0)
    runs = [
        [random_episode(rng, length, 4, terminated=length > 3) for length in run] for run in ([5, 3, 6], [7])
    ]
    start, swept = rng.normal(size=4), swept | {"alpha": [0.1, 0.3], "gamma": [0.8, 1]}
    result = td.simulate(kind(**swept, **fixed), runs, td.Tabular(), start, RECORDS)
    for run, *values in itertools.product(range(2), *swept.values()):
        setting = dict(zip(swept, values, strict=True))
        expected = textbook.learn(kind(**setting, **fixed), runs[run], start)
        for name in ("weights", *RECORDS):
            filled, padding = np.split(result[name].sel(run=run, **setting).values, [len(expected[name])])
            np.testing.assert_allclose(filled, expected[name], rtol=0, atol=1e-10)
            assert np.isnan(padding).all()


def test_the_online_lambda_return_loses_nothing_by_stopping_where_its_weights_are_negligible():
    episode = random_episode(np.random.default_rng(0), 50, 4)
    rule = td.LambdaReturn(alpha=0.2, gamma=0.9, lam=0.3)
    weights = td.simulate(rule, episode, td.Tabular()).weights
    np.testing.assert_allclose(
        weights, textbook.learn(rule, [episode], np.zeros(4))["weights"], rtol=0, atol=1e-13
    )


@pytest.fixture(scope="module")
def long_episode():
    """So long that a cost quadratic in its length would take most of an hour."""
    return random_episode(np.random.default_rng(0), 1_000_000, 10, terminated=False)


@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (td.LambdaReturn(alpha=1e-6, gamma=1, lam=0.99999, update="episode"), {"lam": 0.99999}),
        (td.NStepTD(alpha=1e-6, gamma=1, n=2**31, update="episode"), {"lam": 1}),
        (td.MonteCarlo(alpha=1e-6, gamma=1), {"lam": 1}),
    ],
)
def test_offline_views_take_a_million_steps(long_episode, forward, backward):
    expected = td.simulate(
        td.TDLambda(alpha=1e-6, gamma=1, update="episode", **backward), long_episode, td.Tabular()
    )
    np.testing.assert_allclose(
        td.simulate(forward, long_episode, td.Tabular()).weights, expected.weights, rtol=1e-8
    )


def test_online_views_take_a_million_steps(long_episode):
    # Bootstrapping a full, undiscounted return from a state that is still learning would grow without bound.
    ended = td.Episode(states=long_episode.states[:-1], rewards=long_episode.rewards)

    def weights(kind, **fields):
        return td.simulate(kind(alpha=0.1, gamma=1, **fields), ended, td.Tabular()).weights

    np.testing.assert_allclose(weights(td.InterimLambdaReturn, lam=0.2), weights(td.TrueOnlineTD, lam=0.2))
    np.testing.assert_allclose(weights(td.LambdaReturn, lam=1), weights(td.NStepTD, n=len(long_episode)))


def test_a_window_of_half_a_million_rewards():
    """Every state is new and α = 1, so each weight becomes the number of rewards in its window."""
    episode = td.Episode(states=np.arange(1_000_000), rewards=np.ones(1_000_000))
    weights = td.simulate(td.NStepTD(alpha=1, gamma=1, n=500_000), episode, td.Tabular()).weights
    np.testing.assert_array_equal(weights, np.minimum(np.arange(1_000_000, 0, -1), 500_000))


def test_a_huge_reward_does_not_spoil_returns_that_leave_it_out():
    episode = td.Episode(states=range(7), rewards=[1, 2, 3, 1e30, 4, 5, 6])
    weights = td.simulate(td.NStepTD(alpha=1, gamma=1, n=2), episode, td.Tabular()).weights
    assert weights.values.tolist() == [3, 5, 1e30, 1e30, 9, 11, 6]


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        (td.InterimLambdaReturn(alpha=0.1, gamma=1, lam=[0.5, 1]), "TrueOnlineTD"),
        (td.LambdaReturn(alpha=0.1, gamma=1, lam=0.99999), 'update="episode"'),
        (td.LambdaReturn(alpha=0.1, gamma=1, lam=td.LambdaByTime([0.5, 1])), 'update="episode"'),
        (td.CompoundBackup(alpha=0.1, gamma=1, weights=np.full(200_000, 1 / 200_000)), "fewer non-zero"),
    ],
)
def test_endless_looking_ahead_is_refused(long_episode, rule, remedy):
    with pytest.raises(td.InputError, match=f"limit for one learner is 1e\\+11.*{remedy}"):
        td.simulate(rule, long_episode, td.Tabular())


def test_a_lambda_of_1_in_only_some_states_is_not_refused(long_episode):
    settings = {"alpha": 0.1, "gamma": 1, "lam": td.LambdaByState([1, 0] * 5)}
    interim = td.simulate(td.InterimLambdaReturn(**settings), long_episode, td.Tabular())
    true_online = td.simulate(td.TrueOnlineTD(**settings), long_episode, td.Tabular())
    np.testing.assert_allclose(interim.weights, true_online.weights)


def test_interventions_are_refused():
    episode = td.Episode(states=[0], rewards=[1], error_gain=0.5)
    with pytest.raises(td.InputError, match=r"intervene on δ.*TDLambda"):
        td.simulate(td.MonteCarlo(alpha=0.1, gamma=1), episode, td.Tabular())
