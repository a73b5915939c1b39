"""`fit_choices`, against likelihoods written out in plain Python and fits by SciPy."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import tdneuron as td
from benchmarks.rivals import scipy_choices
from models.two_step_subjects import RULE, simulated
from tests.own_rules import AverageReward, ImportanceSampled

QUICK = {"folds": 0, "intervals": False, "confirm_on": None}
NEURON = td.PhasicNeuron(backend="numpy")
NUMBERS = {"alpha": 0.4, "gamma": 0.9}
CORRIDOR = td.tasks.Gridworld("S..G", step_reward=-0.2)


@pytest.fixture(scope="module")
def cohort():
    return simulated(12, seed=3)


def as_trials(episodes):
    return [(int(e.actions[0]), int(e.states[1]), int(e.actions[1]), float(e.rewards[1])) for e in episodes]


def plain(episodes, alpha, lam, temperature):
    return scipy_choices.textbook(alpha, lam, 1 / temperature, as_trials(episodes))


def pulls(actions, rewards, n_actions=2):
    return [
        td.Episode(states=[0], actions=[a], rewards=[r], n_actions=n_actions)
        for a, r in zip(actions, rewards, strict=True)
    ]


def score(rule, subjects, **options):
    return td.fit_choices(rule, subjects, [], **QUICK | options)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.02, 10))
def test_the_likelihood_is_the_plain_loops(cohort, alpha, lam, temperature):
    subjects = {name: cohort[0][name][: 20 + name] for name in range(3)}
    found = score(replace(RULE, alpha=alpha, lam=lam), subjects, fixed={"temperature": temperature})
    expected = [plain(each, alpha, lam, temperature) for each in subjects.values()]
    np.testing.assert_allclose(found.log_likelihood, expected, atol=1e-9)


@pytest.mark.parametrize("rule", [td.SarsaLambda, td.TrueOnlineSarsa])
def test_settings_that_share_a_table_are_scored_as_they_are_alone(rule):
    """A fit scores many settings at once, with different decays, and a long episode lets their traces die out."""
    episodes = td.tasks.Gridworld("S.....G", step_reward=-0.1).sample(3, seed=0)
    found = td.fit_choices(rule(**NUMBERS, lam=0), episodes, ["alpha", "gamma", "lam"], **QUICK)
    best = rule(**{name: found[name].item() for name in ("alpha", "gamma", "lam")})

    def replayed(**changes):
        result = td.simulate(replace(best, **changes), episodes, td.Tabular(), record="action_values")
        taken = np.concatenate([each.actions for each in episodes])
        return special.log_softmax(result.action_values.values, axis=-1)[
            ..., np.arange(len(taken)), taken
        ].sum(-1)

    grid = {"alpha": [0.001, 0.01, 0.1], "gamma": [0, 0.5, 1], "lam": [0, 0.5, 1]}
    assert found.log_likelihood.item() == pytest.approx(replayed(), abs=1e-9)
    assert found.log_likelihood.item() > replayed(**grid).max() - 0.01


def test_each_subject_may_be_fixed_at_its_own_values(cohort):
    subjects, truths = cohort
    found = score(RULE, subjects, fixed=dict(truths[::-1].items()))
    expected = [plain(subjects[name], *row) for name, row in truths.iterrows()]
    np.testing.assert_allclose(found.log_likelihood, expected, atol=1e-9)
    np.testing.assert_array_equal(found.lam, truths["lam"])


def test_stickiness_and_the_initial_weight_by_hand():
    fixed = {"temperature": 0.5, "stickiness": 0.3, "initial_weight": 0.5}
    found = score(td.Sarsa(alpha=0.5, gamma=1), {"a": pulls([0, 1, 1], [1, 0, 0])}, fixed=fixed)
    leads = [0, (0.5 - 0.75) / 0.5 - 0.3, (0.25 - 0.75) / 0.5 + 0.3]
    np.testing.assert_allclose(found.chance[0], special.expit(leads))
    np.testing.assert_allclose(found.td_error[0], [0.5, -0.5, -0.25])
    assert found.log_likelihood.item() == pytest.approx(special.log_expit(leads).sum())


def test_a_nearly_impossible_choice_has_its_true_log_likelihood():
    episodes = pulls([0, 1, 2], [1, 0.999, 0], n_actions=3)
    found = score(td.Sarsa(alpha=1, gamma=1), episodes, fixed={"temperature": 1e-4})
    assert found.log_likelihood.item() == pytest.approx(
        -math.log(3) - 2e4 - math.log1p(math.exp(-10)), abs=1e-8
    )


@dataclass(frozen=True, kw_only=True)
class AverageSarsa(AverageReward):
    control = True


@pytest.mark.parametrize(
    "rule",
    [
        td.QLearning(**NUMBERS),
        td.SarsaLambda(**NUMBERS, lam=0.7, trace="replacing"),
        td.SarsaLambda(**NUMBERS, lam=td.LambdaByTime([0.9, 0.2])),
        td.WatkinsQLambda(**NUMBERS, lam=0.7),
        td.TrueOnlineSarsa(**NUMBERS, lam=0.7),
        td.ExpectedSarsaLambda(**NUMBERS, lam=0.7),
        td.Retrace(**NUMBERS, lam=0.7, target=td.EpsilonGreedy(0.2)),
        td.ActorCritic(**NUMBERS, lam=0.7, actor_alpha=0.8),
        AverageSarsa(**NUMBERS, lam=0.7),
        ImportanceSampled(**NUMBERS, lam=0.7),
    ],
    ids=lambda rule: type(rule).__name__,
)
def test_at_an_agents_own_parameters_each_choice_has_the_chance_that_it_had(rule):
    temperature = 1.0 if rule.has_actor else 0.4
    options = {"policy": td.Softmax(temperature), "runs": 2, "seed": 0, "max_steps": 8}
    acted = td.act(rule, CORRIDOR, td.Tabular(), 6, record=["episodes", "td_error"], **options)
    runs = [td.played(acted.isel(run=run)) for run in range(2)]
    expected = [sum(np.log(each.behaviour_chances[: len(each)]).sum() for each in run) for run in runs]
    runs = [[replace(each, behaviour_chances=None) for each in run] for run in runs]
    found = score(rule, runs, fixed={} if rule.has_actor else {"temperature": temperature})
    np.testing.assert_allclose(found.log_likelihood, expected, atol=1e-9)
    np.testing.assert_allclose(found.td_error, acted.td_error, atol=1e-9)
    assert set(rule.state) <= set(td.regressors(found))


def test_the_best_fit_is_no_worse_than_scipys(cohort):
    subjects, rng = dict(list(cohort[0].items())[:5]), np.random.default_rng(0)
    found = td.subject_table(td.fit_choices(RULE, subjects, **QUICK))
    for row, episodes in zip(found.itertuples(), subjects.values(), strict=True):
        assert row.log_likelihood == pytest.approx(plain(episodes, row.alpha, row.lam, row.temperature))
        assert (
            row.log_likelihood
            > scipy_choices.best(scipy_choices.unrolled, as_trials(episodes), 5, rng) - 0.005
        )


def test_an_interval_ends_where_the_profile_has_fallen_by_half_of_chi_squared(cohort):
    episodes = cohort[0][0] + cohort[0][0]
    found = td.fit_choices(RULE, episodes, ["alpha", "temperature"], folds=0, confirm_on=None).squeeze()
    for alpha in (found.alpha_low.item(), found.alpha_high.item()):
        best = optimize.minimize_scalar(lambda t, a=alpha: -plain(episodes, a, RULE.lam, t), bounds=(0.02, 5))
        assert found.log_likelihood + best.fun == pytest.approx(stats.chi2(1).ppf(0.95) / 2, abs=0.05)


def test_a_parameter_without_effect_has_the_whole_range_as_its_interval():
    episodes = td.played(
        td.act(
            RULE,
            td.tasks.Bandit([0.2, 0.8]),
            td.Tabular(),
            80,
            policy=td.Softmax(0.3),
            seed=0,
            record="episodes",
        )
    )
    assert "lam" not in td.fit_choices(RULE, episodes, **QUICK)
    found = td.fit_choices(RULE, episodes, [..., "lam"], folds=0, confirm_on=None)
    assert (found.lam_low.item(), found.lam_high.item()) == (0, 1)


def test_random_choices_are_not_predicted_out_of_sample():
    rng = np.random.default_rng(0)
    subjects = [pulls(*rng.integers(2, size=(2, 60))) for _ in range(30)]
    found = td.fit_choices(RULE, subjects, [..., "stickiness"], intervals=False, confirm_on=None).sum(
        "subject"
    )
    assert found.chance_log_likelihood == pytest.approx(-1800 * math.log(2))
    assert found.held_out_log_likelihood < found.chance_log_likelihood < found.log_likelihood


def test_held_out_choices_are_scored_by_a_fit_to_the_others():
    """With no learning, the best stickiness makes the chance of a repeat equal to the share of repeats."""
    actions = np.cumsum(np.random.default_rng(1).random(100) < 0.3) % 2
    found = td.fit_choices(replace(RULE, alpha=0), pulls(actions, [0] * 100), "stickiness", confirm_on=None)
    repeats, fold = actions[1:] == actions[:-1], (np.arange(2, 101) * (5**0.5 - 1) / 2 % 1 * 5).astype(int)
    share = np.array([repeats[fold != k].mean() for k in fold])
    assert found.stickiness.item() == pytest.approx(special.logit(repeats.mean()), abs=0.005)
    expected = np.log(np.where(repeats, share, 1 - share)).sum() + math.log(0.5)
    assert found.held_out_log_likelihood.item() == pytest.approx(expected, abs=0.1)


def test_complete_pooling_maximises_the_sum(cohort):
    subjects = dict(list(cohort[0].items())[:4])
    found = td.fit_choices(RULE, subjects, "lam", "complete", fixed={"temperature": 0.25}, confirm_on=None)
    best = optimize.minimize_scalar(
        lambda lam: -sum(plain(each, RULE.alpha, lam, 0.25) for each in subjects.values()), bounds=(0, 1)
    )
    np.testing.assert_allclose([found.group_lam, *found.lam], best.x, atol=0.003)
    assert found.group_lam_low < best.x < found.group_lam_high


def test_partial_pooling_agrees_with_integration_on_a_grid(cohort):
    subjects, truths = cohort
    others = {name: truths[name] for name in ("alpha", "temperature")}
    found = td.fit_choices(RULE, subjects, "lam", "partial", fixed=others, confirm_on=None)

    z = np.linspace(-9, 9, 181)
    logs = np.array(
        [[plain(subjects[k], a, lam, t) for lam in special.ndtr(z)] for k, (a, _, t) in truths.iterrows()]
    )
    likelihood = np.exp(logs - logs.max(axis=1, keepdims=True))
    mean, sd = (each.ravel() for each in np.meshgrid(np.linspace(-2, 2, 81), np.linspace(0.06, 2.5, 62)))
    prior = stats.norm.pdf(z, mean[:, None], sd[:, None])
    evidence = prior @ likelihood.T
    group = evidence.prod(axis=1) * stats.norm.pdf(mean) * stats.halfnorm.pdf(sd)
    group /= group.sum()
    np.testing.assert_allclose(
        found.lam, group @ ((prior * special.ndtr(z)) @ likelihood.T / evidence), atol=0.025
    )
    assert found.group_lam == pytest.approx(special.ndtr(group @ mean), abs=0.02)


def test_pooling_recovers_lambda_better_and_its_intervals_hold():
    subjects, truths = simulated(40, seed=1)
    alone, pooled = (
        td.fit_choices(RULE, subjects, pooling=each, confirm_on=None) for each in ("none", "partial")
    )
    errors = [np.mean((each.lam.values - truths["lam"]) ** 2) for each in (alone, pooled)]
    assert errors[1] < errors[0]
    assert pooled.held_out_log_likelihood.sum() > alone.held_out_log_likelihood.sum()
    assert pooled.held_out_log_likelihood.sum() < pooled.log_likelihood.sum()
    for found in (alone, pooled):
        held = [
            truths[name].between(found[f"{name}_low"].values, found[f"{name}_high"].values) for name in truths
        ]
        assert np.mean(held) > 0.88  # three standard errors below 0.95


@pytest.mark.parametrize(
    "rule", [RULE, td.ActorCritic(**NUMBERS, lam=0.5, actor_alpha=1)], ids=["sarsa", "actor"]
)
def test_the_neuron_confirms_each_subjects_own_fit(cohort, rule):
    subjects = {name: cohort[0][name][: 8 + name] for name in range(3)}
    fixed = {"alpha": {0: 0.2, 1: 0.5, 2: 0.9}, "initial_weight": {0: 0.5, 1: 0, 2: 0.5}}
    assert score(rule, subjects, fixed=fixed, confirm_on=NEURON).neuron_gap.max() < 1e-9


def test_a_neuron_that_learns_otherwise_shows_a_gap(cohort):
    bounded = replace(NEURON, weight_max=0.1)
    assert score(RULE, cohort[0][0][:20], confirm_on=bounded).neuron_gap.item() > 0.1


@dataclass(frozen=True, kw_only=True)
class Optimist(td.TraceRule):
    bias: float = td.parameter(0.5, low=0, high=1)

    control = True
    rate = "alpha*(bias*(delta > 0) + (1 - bias)*(delta <= 0))"


@dataclass(frozen=True, kw_only=True)
class OptimistByProperty(td.TraceRule):
    bias: float = td.parameter(0.5, low=0, high=1)

    control = True
    rate = "gains*(delta > 0) + alpha*(1 - bias)*(delta <= 0)"

    @property
    def gains(self):
        return self.alpha * self.bias


def test_a_rule_of_ones_own_has_its_parameter_recovered_however_it_is_written():
    bandit, options = td.tasks.Bandit(td.tasks.Drifting(2)), {"policy": td.Softmax(0.2), "seed": 0}
    acted = td.act(
        Optimist(**NUMBERS, lam=0, bias=0.8), bandit, td.Tabular(), 1500, record="episodes", **options
    )
    direct, indirect = (
        td.fit_choices(kind(**NUMBERS, lam=0), td.played(acted), starts=3, folds=0, confirm_on=None)
        for kind in (Optimist, OptimistByProperty)
    )
    assert 0.5 < direct.bias_low < 0.8 < direct.bias_high
    xr.testing.assert_allclose(direct, indirect, atol=1e-3)


def test_the_unit_of_reward_changes_only_the_temperature(cohort):
    episodes = cohort[0][0]
    small, large = (
        td.fit_choices(RULE, [replace(each, rewards=unit * each.rewards) for each in episodes], **QUICK)
        for unit in (1, 500)
    )
    np.testing.assert_allclose(
        [large.alpha, large.temperature / 500], [small.alpha, small.temperature], rtol=1e-3
    )


def test_features_give_what_states_do(cohort):
    episodes = cohort[0][0]
    as_features = [replace(each, states=None, features=5 * np.eye(3)[each.states]) for each in episodes]
    with_states, with_features = (td.fit_choices(RULE, each, **QUICK) for each in (episodes, as_features))
    assert 25 * with_features.alpha.item() == pytest.approx(with_states.alpha.item(), rel=0.01)
    assert with_features.log_likelihood.item() == pytest.approx(with_states.log_likelihood.item())


def test_threads_change_nothing(cohort):
    one, two = (td.fit_choices(RULE, cohort[0], workers=count, **QUICK) for count in (1, 2))
    xr.testing.assert_identical(one, two)


def relabelled(episodes):
    """Each state has two actions of its own, and every reward is a loss, so that 0 would be the best value."""
    return [
        replace(e, actions=2 * e.states + e.actions, rewards=e.rewards - 1, n_actions=6) for e in episodes
    ]


@pytest.mark.parametrize(
    "rule", [RULE, td.QLearning(**NUMBERS), td.ActorCritic(**NUMBERS, lam=0.5, actor_alpha=1)], ids=repr
)
def test_actions_that_a_state_does_not_offer_play_no_part(cohort, rule):
    episodes = cohort[0][0]
    expected = score(rule, [replace(each, rewards=each.rewards - 1) for each in episodes])
    for available in ("seen", np.eye(3).repeat(2, axis=1)):
        found = score(rule, relabelled(episodes), available=available)
        for name in ("log_likelihood", "chance_log_likelihood", "td_error"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-9)
        assert (found.action_values.count("action") == 2).all()


@pytest.mark.parametrize(("count", "trials"), [(1, 40), (1, 125), (5, 125)])
def test_states_with_actions_of_their_own_are_not_assumed_to_offer_all(cohort, count, trials):
    subjects = [relabelled(cohort[0][name][:trials]) for name in range(count)]
    with pytest.raises(td.InputError, match=r'No action is taken both in state 0 and.*available="seen"'):
        td.fit_choices(RULE, subjects, **QUICK)
    found = td.fit_choices(RULE, subjects, available="all", **QUICK)
    np.testing.assert_allclose(found.chance_log_likelihood, -2 * trials * math.log(6))


def test_a_maze_whose_walls_are_never_tried_is_not_assumed_to_offer_them():
    along = np.tile([0, 0.7, 0, 0.3], (4, 1))
    with pytest.raises(td.InputError, match=r'No subject ever takes action.*available="seen"'):
        td.fit_choices(RULE, CORRIDOR.sample(30, seed=0, runs=6, policy=along), **QUICK)


def test_a_learner_that_leaves_actions_untried_is_fitted():
    maze = td.tasks.Gridworld(["S...", "....", "...G"])
    rule = td.SarsaLambda(**NUMBERS, lam=0.8)
    acted = td.act(rule, maze, td.Tabular(), 80, policy=td.Softmax(0.03), seed=0, record="episodes")
    found = td.fit_choices(rule, td.played(acted), folds=0, confirm_on=None)
    assert found.temperature_low < 0.03 < found.temperature_high


def reversal_learner(trials, temperature, seed):
    bandit, policy = td.tasks.Bandit(([[0.8, 0.2]] * 20 + [[0.2, 0.8]] * 20) * 10), td.Softmax(temperature)
    return td.played(td.act(RULE, bandit, td.Tabular(), trials, policy=policy, seed=seed, record="episodes"))


def test_an_actor_that_is_the_wrong_model_is_still_fitted_as_well_as_a_grid_can():
    subjects = [reversal_learner(400, 0.2, seed) for seed in range(8)]
    rule = td.ActorCritic(
        alpha=np.geomspace(1e-3, 1, 13), actor_alpha=np.geomspace(0.05, 8, 20), gamma=1, lam=0
    )
    preferences = td.simulate(rule, subjects, td.Tabular(), record="action_values").action_values
    taken = xr.DataArray([[each.actions[0] for each in own] for own in subjects], dims=("run", "transition"))
    logs = preferences.copy(data=special.log_softmax(preferences.values, axis=-1)).isel(action=taken)
    found = td.fit_choices(replace(rule, alpha=0.3, actor_alpha=1), subjects, **QUICK)
    assert (
        found.log_likelihood.values > logs.sum("transition").max(["alpha", "actor_alpha"]).values - 0.01
    ).all()


def test_a_few_trials_that_can_be_fitted_perfectly_do_not_swamp_the_held_out_score():
    subjects = [reversal_learner(40, 0.15, seed) for seed in range(40)]
    found = td.fit_choices(RULE, subjects, intervals=False, confirm_on=None)
    assert (found.held_out_log_likelihood > 2 * found.chance_log_likelihood).all()
    assert found.held_out_log_likelihood.sum() > found.chance_log_likelihood.sum()


def test_a_step_size_that_the_rule_never_reads_is_not_fitted():
    @dataclass(frozen=True, kw_only=True)
    class Steady(td.TraceRule):
        control = True
        rate = "0.3"

    assert "alpha" not in td.fit_choices(Steady(**NUMBERS, lam=0), reversal_learner(40, 0.2, 0), **QUICK)


def test_one_subject_may_keep_to_a_side():
    assert score(RULE, pulls([0] * 100, [0] * 100)).log_likelihood.item() == pytest.approx(-100 * math.log(2))


@pytest.mark.parametrize("pooling", ["none", "partial", "complete"])
def test_a_subject_with_no_trials_has_no_estimates_and_changes_no_others(cohort, pooling, tmp_path):
    subjects = {"a": cohort[0][0], "absent": [], "b": cohort[0][1][:1]}
    found = td.fit_choices(RULE, subjects, pooling=pooling, confirm_on=None)
    assert list(found.n_choices) == [250, 0, 2]
    assert np.isnan(found.alpha.sel(subject="absent"))
    del subjects["absent"]
    xr.testing.assert_allclose(
        found.sel(subject=["a", "b"]), td.fit_choices(RULE, subjects, pooling=pooling, confirm_on=None)
    )
    td.save(found, tmp_path / "fit.nc")
    xr.testing.assert_equal(loaded := td.load(tmp_path / "fit.nc"), found)
    assert list(td.regressors(loaded)["subject"].value_counts()) == [250, 2]
    assert len(td.regressors(loaded.sel(subject="b"))) == 2
    assert len(td.plot.choices(loaded).axes) == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rule": td.TDLambda(**NUMBERS, lam=0)}, "only predicts"),
        ({"rule": replace(RULE, alpha=[0.1, 0.2])}, "several values of alpha"),
        ({"rule": td.Sarsa(**NUMBERS), "free": "lam"}, "but it is 'lam'"),
        ({"rule": td.ActorCritic(**NUMBERS, lam=0, actor_alpha=1), "free": "temperature"}, "no temperature"),
        ({"rule": AverageSarsa(**NUMBERS, lam=0), "free": "beta"}, "beta has no bounds"),
        ({"subjects": {"a": []}}, "No subject has any"),
        ({"subjects": [td.Episode(states=[0], rewards=[1])]}, "its actions"),
        ({"subjects": pulls([0], [1], n_actions=1)}, "Only one action"),
        ({"fixed": {"temperature": 0}}, "impossible"),
        ({"fixed": {"lam": 2}}, "lam must be"),
        ({"fixed": {"lam": {"other": 1}}}, "no lam for subject 0"),
        ({"fixed": {"lam": 1}, "free": "lam"}, "both free and fixed"),
        ({"bounds": {"lam": (0, 2)}, "free": "lam"}, "lam must be"),
        ({"bounds": {"lam": (0, 1)}, "free": "alpha"}, "is not free"),
        ({"available": [[True, False]]}, "episode 1, subject 0 takes action 1, which was not available"),
        ({"available": [True]}, "shaped"),
        ({"pooling": "partial"}, "at least two subjects"),
        ({"pooling": "partial", "free": []}, "nothing to pool"),
        ({"folds": 1}, "One fold"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(td.InputError, match=message):
        td.fit_choices(**{"rule": RULE, "subjects": pulls([0, 1], [1, 0]), "confirm_on": None} | changes)


def test_values_that_blow_up_are_named():
    episodes = [td.Episode(features=[[1e3]], actions=[k % 2], rewards=[1]) for k in range(400)]
    with pytest.raises(td.DivergenceError, match="blow up for subject 0"):
        td.fit_choices(RULE, episodes, bounds={"alpha": (0.1, 1)}, confirm_on=None)


def test_stickiness_does_not_carry_from_one_subject_to_the_next():
    subjects = {"a": pulls([0, 0], [0, 0]), "b": pulls([0, 1], [0, 0])}
    found = score(td.Sarsa(alpha=0.5, gamma=1), subjects, fixed={"stickiness": 2})
    np.testing.assert_allclose(found.chance, special.expit([[0, 2], [0, -2]]))
