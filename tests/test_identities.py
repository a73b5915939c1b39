"""The table against the definitions, and the identities between its forward and backward views."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdneuron as td
from tests import textbook
from tests.strategies import (
    BINARY_KINDS,
    Case,
    alphas,
    any_lams,
    cases,
    feature_rows,
    gammas,
    kinds_for,
    lams,
)

TRACES = ("accumulating", "replacing", "dutch")
UPDATES = ("step", "episode")
RECORDS = td.Model.records

DRAWN = object()  # a field that each example fills in
RULES = [
    *[(td.MonteCarlo, {"visits": visits}) for visits in ("every", "first")],
    *[(td.NStepTD, {"n": DRAWN, "update": update}) for update in UPDATES],
    *[(td.CompoundBackup, {"weights": DRAWN, "update": update}) for update in UPDATES],
    *[(td.LambdaReturn, {"lam": DRAWN, "update": update}) for update in UPDATES],
    *[
        (td.TDLambda, {"lam": DRAWN, "trace": trace, "update": update})
        for trace in TRACES
        for update in UPDATES
    ],
    *[(kind, {"lam": DRAWN}) for kind in (td.InterimLambdaReturn, td.TrueOnlineTD, td.TrueOnlineSarsa)],
    *[
        (kind, {"lam": DRAWN, "trace": trace})
        for kind in (td.SarsaLambda, td.WatkinsQLambda)
        for trace in TRACES
    ],
    (td.SarsaLambda, {"lam": DRAWN, "trace": "replacing", "clear_other_actions": True}),
    (td.Sarsa, {}),
    (td.QLearning, {}),
]
every_rule = pytest.mark.parametrize(
    ("kind", "fields"),
    RULES,
    ids=[
        "-".join([kind.__name__, *(str(v) for v in fields.values() if v is not DRAWN)])
        for kind, fields in RULES
    ],
)

shares = st.lists(st.integers(0, 3), min_size=1, max_size=15).filter(any).map(lambda s: np.divide(s, sum(s)))
steps = st.fixed_dictionaries({"alpha": alphas, "gamma": gammas})


def draw_rule(data, kind, fields, case):
    choices = {"lam": any_lams(case), "n": st.sampled_from([3, 2, 5, 1, 11, 2**31]), "weights": shares}
    drawn = {name: data.draw(choices[name]) for name, value in fields.items() if value is DRAWN}
    return kind(**data.draw(steps), **fields | drawn)


def run(rule, case):
    return td.simulate(rule, case.episodes, td.Tabular(), case.weights, record=RECORDS)


def assert_same(result, expected):
    """At every step, not only at the end."""
    for name in ("weights", *RECORDS):
        np.testing.assert_allclose(result[name], expected[name], rtol=0, atol=1e-10, err_msg=name)


@every_rule
@given(data=st.data())
def test_table_follows_the_definition(kind, fields, data):
    case = data.draw(cases(kinds_for(fields.get("trace")), actions=kind.control))
    rule = draw_rule(data, kind, fields, case)
    assert_same(run(rule, case), textbook.learn(rule, *case))


@every_rule
@given(data=st.data())
def test_one_hot_features_give_the_tabular_result(kind, fields, data):
    case = data.draw(cases(["states"], actions=kind.control))
    episodes = [replace(episode, states=None, features=feature_rows(episode)) for episode in case.episodes]
    as_features = Case(episodes, case.weights)
    rule = draw_rule(data, kind, fields, as_features)
    assert_same(run(rule, as_features), run(rule, case))


@given(cases(max_length=80), steps, st.data())
def test_offline_td_lambda_is_the_offline_lambda_return(case, step, data):
    settings = step | {"alpha": step["alpha"] / 10, "lam": data.draw(any_lams(case)), "update": "episode"}
    assert_same(run(td.TDLambda(**settings), case), run(td.LambdaReturn(**settings), case))


@given(cases(max_length=80), steps, st.data())
def test_true_online_td_is_the_interim_lambda_return(case, step, data):
    settings = step | {"lam": data.draw(any_lams(case))}
    assert_same(run(td.TrueOnlineTD(**settings), case), run(td.InterimLambdaReturn(**settings), case))


@pytest.mark.parametrize("update", UPDATES)
@given(case=cases(), gamma=gammas, lam=lams)
def test_online_td_lambda_approaches_the_lambda_return_as_alpha_shrinks(update, case, gamma, lam):
    """The weights move by O(α) and differ by O(α²), so the gap over α falls as α does."""
    settings = {"alpha": [1e-3, 1e-4, 1e-5, 1e-7], "gamma": gamma, "lam": lam}
    gap = (
        run(td.TDLambda(**settings), case).weights
        - run(td.LambdaReturn(**settings, update=update), case).weights
    )
    gap = abs(gap).max("feature").values
    assert gap[1] < gap[0] / 70 + 1e-14
    assert gap[2] < gap[1] / 70 + 1e-14
    assert gap[3] < 1e-10


@pytest.mark.parametrize("update", UPDATES)
@given(case=cases(BINARY_KINDS) | cases(), step=steps)
def test_lambda_0_and_n_1_are_one_step_td(update, case, step):
    rules = [
        td.LambdaReturn(**step, lam=0, update=update),
        td.CompoundBackup(**step, weights=[1], update=update),
        td.TDLambda(**step, lam=0, update=update),
        td.TDLambda(**step, lam=0, update=update, trace="dutch"),
    ]
    if np.isin(np.concatenate([feature_rows(episode) for episode in case.episodes]), (0, 1)).all():
        rules.append(td.TDLambda(**step, lam=0, update=update, trace="replacing"))
    if update == "step":
        rules += [td.TrueOnlineTD(**step, lam=0), td.InterimLambdaReturn(**step, lam=0)]
    one_step = run(td.NStepTD(**step, n=1, update=update), case)
    for rule in rules:
        assert_same(run(rule, case), one_step)


@given(cases(actions=True), steps)
def test_lambda_0_is_one_step_control(case, step):
    sarsa = run(td.Sarsa(**step), case)
    assert_same(run(td.SarsaLambda(**step, lam=0), case), sarsa)
    assert_same(run(td.TrueOnlineSarsa(**step, lam=0), case), sarsa)
    assert_same(run(td.WatkinsQLambda(**step, lam=0), case), run(td.QLearning(**step), case))


@given(cases(truncated=False), steps)
def test_offline_large_n_and_lambda_1_are_every_visit_monte_carlo(case, step):
    monte_carlo = run(td.MonteCarlo(**step), case)
    longest = max(map(len, case.episodes))
    assert_same(run(td.NStepTD(**step, n=longest, update="episode"), case), monte_carlo)
    assert_same(run(td.LambdaReturn(**step, lam=1, update="episode"), case), monte_carlo)
    assert_same(run(td.TDLambda(**step, lam=1, update="episode"), case), monte_carlo)


@given(cases(BINARY_KINDS), alphas)
def test_offline_replacing_td_1_is_first_visit_monte_carlo(case, alpha):
    replacing = td.TDLambda(alpha=alpha, gamma=1, lam=1, trace="replacing", update="episode")
    assert_same(run(replacing, case), run(td.MonteCarlo(alpha=alpha, gamma=1, visits="first"), case))


def test_with_discounting_replacing_td_1_is_not_first_visit_monte_carlo():
    """The return from the first visit is γ; the second visit's trace of 1 takes the reward undiscounted."""
    case = Case([td.Episode(states=[0, 0], rewards=[0, 1])], 0.0)
    replacing = td.TDLambda(alpha=1, gamma=0.5, lam=1, trace="replacing", update="episode")
    assert run(replacing, case).weights == 1
    assert run(td.MonteCarlo(alpha=1, gamma=0.5, visits="first"), case).weights == 0.5


@pytest.mark.parametrize("update", UPDATES)
@given(case=cases(), step=steps, lam=lams)
def test_the_lambda_return_is_a_compound_backup(update, case, step, lam):
    longest = max(map(len, case.episodes))
    weights = [*((1 - lam) * lam ** np.arange(longest - 1)), lam ** (longest - 1)]
    assert_same(
        run(td.CompoundBackup(**step, weights=weights, update=update), case),
        run(td.LambdaReturn(**step, lam=lam, update=update), case),
    )


@given(st.integers(0, 2**32), st.sampled_from([0.9, 0.5, 0.99]), st.integers(1, 3))
def test_the_expected_n_step_return_shrinks_the_worst_error(seed, gamma, n):
    """Exact expectations, over every path of a random Markov chain."""
    rng, n_states = np.random.default_rng(seed), 3
    chance, reward = rng.dirichlet(np.ones(n_states), n_states), rng.normal(size=(n_states, n_states))
    true = np.linalg.solve(np.eye(n_states) - gamma * chance, (chance * reward).sum(axis=1))
    paths = np.array(list(itertools.product(range(n_states), repeat=n + 2)))
    moves = paths[:, :-1], paths[:, 1:]
    runs = [
        [td.Episode(states=path, rewards=rewards, terminated=False)]
        for path, rewards in zip(paths, reward[moves], strict=True)
    ]

    def error_ratio(values):
        # With α = 1, the first update sets the first state's value to its n-step return.
        result = td.simulate(
            td.NStepTD(alpha=1, gamma=gamma, n=n), runs, td.Tabular(), values, "step_weights"
        )
        returns = result.step_weights.values[np.arange(len(paths)), 0, paths[:, 0]]
        expected = np.bincount(paths[:, 0], chance[moves].prod(axis=1) * returns)
        return abs(expected - true).max() / abs(values - true).max()

    assert error_ratio(true + rng.normal(size=n_states)) <= gamma**n + 1e-10
    assert error_ratio(true + 1) == pytest.approx(gamma**n, rel=0, abs=1e-10)  # so the bound is tight


def played_greedily(rule, case):
    """The case with each action replaced by the best one, as judged before the update that precedes it."""
    episodes, w = [], case.weights
    for episode in case.episodes:
        actions = episode.actions.copy()
        for t, x in enumerate(feature_rows(episode)):
            held = [w, w, *textbook.traces(rule, replace(episode, actions=actions), w)][t]
            actions[t] = np.argmax(x @ held)
        episodes.append(replace(episode, actions=actions))
        *_, w = textbook.traces(rule, episodes[-1], w)
    return Case(episodes, case.weights)


@pytest.mark.parametrize("trace", TRACES)
@given(data=st.data(), step=steps, lam=lams)
def test_watkins_q_is_sarsa_when_every_action_is_greedy(trace, data, step, lam):
    sarsa = td.SarsaLambda(**step, lam=lam, trace=trace)
    case = played_greedily(sarsa, data.draw(cases(kinds_for(trace), actions=True, max_length=6)))
    assert_same(run(td.WatkinsQLambda(**step, lam=lam, trace=trace), case), run(sarsa, case))
