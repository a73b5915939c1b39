"""The verdict on a run: when it is given, and when it must not be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdneuron as td

TABLE, NEURON = td.Tabular(), td.PhasicNeuron(backend="numpy")
ONE_STEP = td.TDLambda(alpha=1, gamma=0, lam=0)


def flare_up(**options):
    """At α = 1, a feature of level 2 multiplies the error by -3, and a feature of level 1 then removes it."""
    return td.Episode(features=[[2]] * 8 + [[1]], rewards=np.ones(9), **options)


@pytest.mark.parametrize(
    ("rule", "model"),
    [
        (ONE_STEP, TABLE),
        (ONE_STEP, NEURON),
        (td.NStepTD(alpha=1, gamma=0, n=1), TABLE),
        (td.InterimLambdaReturn(alpha=1, gamma=0, lam=0), TABLE),
    ],
)
def test_a_run_that_blows_up_and_recovers_has_diverged(rule, model):
    with pytest.raises(td.DivergenceError):
        td.simulate(rule, flare_up(), model)


def test_so_has_a_free_running_one():
    episodes = [td.Episode(features=[[level]], rewards=[1]) for level in [2] * 8 + [1]]
    rule = td.TDLambda(alpha=1, gamma=1, lam=0.5, update="episode")
    with pytest.raises(td.DivergenceError):
        td.simulate(rule, episodes, td.ContinuousNeuron(backend="numpy"))


def test_only_the_learner_that_flared_up_is_marked():
    with pytest.warns(td.DivergenceWarning):
        result = td.simulate(td.TDLambda(alpha=[0.1, 1, 0.2], gamma=0, lam=0), [[flare_up()]] * 2, TABLE)
    assert result.diverged.values.tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize("gamma", [0.999, 1])
def test_a_long_continuing_task_hides_no_blow_up(gamma):
    """Rewards of ±1 sum to 100,000 in size, but no return is near the δ of 3¹¹ that the feature reaches."""
    rewards = np.random.default_rng(0).choice([-1.0, 1.0], 100_000)
    rewards[:24] = 1
    features = np.zeros((len(rewards) + 1, 1))
    features[:24:2], features[24] = 2, 1
    stream = td.Episode(features=features, rewards=rewards, terminated=False)
    with pytest.raises(td.DivergenceError):
        td.simulate(td.TDLambda(alpha=1, gamma=gamma, lam=0), stream, TABLE)


def test_one_short_trial_hides_no_blow_up():
    """One reward in 300 steps is worth about 1, and not the 50 that a reward in every step would be."""

    def trial(levels):
        features = np.zeros((301, 1))
        features[0 : 2 * len(levels) : 2, 0] = levels
        return td.Episode(features=features, rewards=np.eye(1, 300)[0], terminated=False)

    short = td.Episode(features=[[0], [0]], rewards=[0], terminated=False)
    with pytest.raises(td.DivergenceError):
        td.simulate(
            td.TDLambda(alpha=1, gamma=0.98, lam=0), [short, *[trial([2])] * 7, *[trial([1])] * 60], TABLE
        )


@pytest.mark.parametrize("model", [TABLE, NEURON])
def test_acting_is_judged_over_the_whole_run(model):
    """At α = 4 the error triples in each episode, and is 243 in the sixth."""
    bandit = td.tasks.FiniteMDP([[0, 1], [0, 1]], [1, 0], terminal=[1])
    with pytest.raises(td.DivergenceError):
        td.act(td.Sarsa(alpha=4, gamma=0), bandit, model, 6, seed=0)
    assert td.act(td.Sarsa(alpha=1, gamma=0), bandit, model, 6, seed=0).weights[0].item() == pytest.approx(1)


def loop(n, **options):
    return td.Episode(states=np.zeros(n + 1), rewards=np.ones(n), terminated=False, **options)


N = 5000
LARGE_AND_RIGHT = {
    "an undiscounted stream": (1, loop(N), 0, N),
    "a long horizon": (0.999, loop(N), 0, (1 - 0.999**N) / 0.001),
    "transitions replayed one by one": (0.999, [loop(1)] * N, 0, (1 - 0.999**N) / 0.001),
    "large initial weights": (0.5, loop(1), 1e9, 0.5e9 + 1),
    "a large gain": (0, td.Episode(states=[0], rewards=[1], error_gain=1e4), 0, 1e4),
    "stimulation in place of δ": (0, loop(N, error_gain=0, error_offset=1), 0, N),
}


@pytest.mark.parametrize("case", LARGE_AND_RIGHT)
def test_large_values_that_are_right_raise_no_alarm(case):
    gamma, episodes, start, expected = LARGE_AND_RIGHT[case]
    result = td.simulate(td.TDLambda(alpha=1, gamma=gamma, lam=0), episodes, TABLE, start)
    assert_allclose(result.weights, [expected])


def test_a_rare_loop_among_idle_transitions_raises_no_alarm():
    idle = td.Episode(states=np.ones(400), rewards=np.zeros(400), n_states=2)
    result = td.simulate(td.TDLambda(alpha=1, gamma=0.999, lam=0), [loop(1, n_states=2), idle] * 1000, TABLE)
    assert result.weights[0] == pytest.approx((1 - 0.999**1000) / 0.001)


def test_large_weights_on_faint_features_raise_no_alarm():
    episodes = [td.Episode(features=[[1e-4, 0]], rewards=[1]), td.Episode(features=[[0, 1]], rewards=[0])]
    assert_allclose(td.simulate(td.TDLambda(alpha=1e8, gamma=0, lam=0), episodes, TABLE).weights, [1e4, 0])


@pytest.mark.parametrize("felt", ["large*reward", "reward + large - 1"])
def test_an_error_cell_may_change_the_unit_of_reward(felt):
    model = td.PhasicNeuron(
        error_cell=f"delta = {felt} + gamma*V_next - V_last : 1", parameters={"large": 1e6}, backend="numpy"
    )
    assert_allclose(td.simulate(ONE_STEP, td.Episode(states=[0], rewards=[1]), model).weights, [1e6])
    with pytest.raises(td.DivergenceError):
        td.simulate(ONE_STEP, flare_up(), model)


def test_a_sweeps_warning_names_the_variant_that_diverged():
    rule, loop = td.TDLambda(alpha=0.9, gamma=1, lam=1), td.Episode(states=[0] * 100, rewards=[1] * 100)
    with pytest.warns(td.DivergenceWarning, match="trace=accumulating, alpha=0.9"):
        td.sweep(rule, [loop] * 4, td.Tabular(), {"trace": ["replacing", "accumulating"]})
