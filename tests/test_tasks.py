from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdneuron as td
from simulations import walk19


def test_random_walks_true_values():
    np.testing.assert_allclose(td.tasks.RandomWalk(5).true_values(), np.arange(1, 6) / 6)
    np.testing.assert_allclose(td.tasks.RandomWalk(19).true_values(), np.arange(-9, 10) / 10, atol=1e-14)


@pytest.mark.parametrize(
    "task",
    [
        td.tasks.RandomWalk(7, left_reward=-3, stride=2),
        td.tasks.RightWrongChain(3),
        td.tasks.Gridworld(
            ["S.G", "X.."], rewards={"G": 1, "X": -2}, restart="X", step_reward=-0.1, slip=0.3
        ),
    ],
    ids=lambda task: type(task).__name__,
)
def test_sampled_returns_average_to_the_true_value(task):
    episodes = task.sample(2000, seed=0)
    returns = [each.rewards @ 0.9 ** np.arange(len(each)) for each in episodes]
    assert (
        abs(np.mean(returns) - task.true_values(0.9)[episodes[0].states[0]]) < 4 * np.std(returns) / 2000**0.5
    )


@given(seed=st.integers(0, 999), gamma=st.sampled_from([0, 0.5, 0.95]))
def test_an_mdps_values_satisfy_bellmans_equations(seed, gamma):
    rng = np.random.default_rng(seed)
    transitions, rewards = rng.dirichlet(np.ones(4), (4, 3)), rng.normal(size=(4, 3))
    task, policy = td.tasks.FiniteMDP(transitions, rewards), rng.dirichlet(np.ones(3), 4)
    values, best = task.true_values(gamma, policy), task.optimal_action_values(gamma)
    np.testing.assert_allclose(
        values, (policy * (rewards + gamma * transitions @ values)).sum(axis=1), atol=1e-9
    )
    np.testing.assert_allclose(best, rewards + gamma * transitions @ best.max(axis=1), atol=1e-9)


@given(x=st.floats(-2, 2), y=st.floats(-2, 2))
def test_each_tiling_has_one_tile_on(x, y):
    features = td.tasks.TileCoding(tilings=8, tiles=4, low=[-1, -1], high=[1, 1])(
        [[x, y], [x + 0.01, y]]
    ).toarray()
    assert features.sum(axis=1).tolist() == [8, 8]
    assert features[0] @ features[1] >= 7


@pytest.mark.parametrize(
    ("layout", "message"), [("..G", "no start"), ("S.\n.", "Row 2"), ("S?G", "column 2")]
)
def test_bad_maps(layout, message):
    with pytest.raises(td.InputError, match=message):
        td.tasks.Gridworld(layout)


# The best scores in Shangtong Zhang's reproduction of Sutton and Barto, for each of walk19.LAMS or each n.
@pytest.mark.parametrize(
    ("kind", "swept", "reference"),
    [
        (td.TDLambda, {"lam": walk19.LAMS}, [0.348, 0.277, 0.270, 0.294, 0.334, 0.381, 0.433, 0.500]),
        (td.TrueOnlineTD, {"lam": walk19.LAMS}, [0.348, 0.277, 0.259, 0.281, 0.318, 0.367, 0.419, 0.491]),
        (td.LambdaReturn, {"lam": walk19.LAMS}, [0.348, 0.277, 0.262, 0.289, 0.331, 0.369, 0.424, 0.491]),
        (td.NStepTD, {"n": [1, 2, 4, 8, 16, 32]}, [0.348, 0.280, 0.268, 0.283, 0.324, 0.361]),
    ],
)
def test_the_textbooks_scores(kind, swept, reference):
    best = walk19.best(walk19.score(kind(alpha=walk19.ALPHAS[::2], gamma=1, **swept), small=False))
    np.testing.assert_allclose(best, reference, atol=0.025)
    assert 0 < best.values.argmin() < len(reference) - 1


def test_a_slip_goes_to_either_side():
    world = td.tasks.Gridworld([".U.", "LSR"], rewards={"L": 1, "R": 10, "U": 100}, terminal="LRU", slip=0.4)
    assert world.true_action_values()[4, 0] == pytest.approx(0.6 * 100 + 0.2 * 1 + 0.2 * 10)


@pytest.mark.parametrize(
    "features",
    [
        td.tasks.TileCoding(tilings=10_000, low=np.zeros(300_000), high=np.ones(300_000)),
        td.tasks.RadialBasis(low=np.zeros(300_000), high=np.ones(300_000)),
        td.tasks.RadialBasis(centres=[10_000, 10_001], low=[0, 0], high=[1, 1]),
    ],
)
def test_too_many_features_are_refused(features):
    with pytest.raises(td.InputError, match="more than 100,000,000 features"):
        features.encoder()


@pytest.mark.parametrize(
    "make",
    [
        lambda: td.tasks.FiniteMDP(np.full((400, 400), 1 / 400), np.zeros(400)),
        lambda: td.tasks.RandomWalk(1).sample(10**8),
        lambda: td.tasks.RandomWalk(np.int32(10**6), stride=np.int32(43)).true_values(),
    ],
)
def test_a_task_that_would_not_fit_in_memory_is_refused(make, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**7))
    with pytest.raises(td.InputError, match="GB of memory"):
        make()


def test_a_cell_pays_on_entry_and_not_again_for_bumping_a_wall():
    world = td.tasks.Gridworld("SF#G", rewards={"F": 5}, step_reward=-1)
    paid = world.true_action_values(gamma=0)  # for up, right, down and left
    np.testing.assert_allclose(paid[:2], [[-1, 5, -1, -1], [-1, -1, -1, -1]])
