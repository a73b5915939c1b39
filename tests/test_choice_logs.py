"""Logs of choices as labs keep them, and `tdneuron choices`."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import tdneuron as td
from models.two_step_subjects import RULE, as_table, simulated
from tdneuron.cli import main


@pytest.fixture(scope="module")
def table():
    return as_table(simulated(3, seed=0, trials=24)[0])


def scored(source, rule=RULE, **options):
    return td.fit_choices(rule, td.read_choices(source, **options), [], confirm_on=None)


def likelihoods(source, **options):
    return scored(source, **options).log_likelihood.to_series().sort_index().to_numpy()


def bandit(**columns):
    return pd.DataFrame({"subject": "a", "trial": range(len(columns["choice"])), "reward": 1} | columns)


def test_a_log_gives_what_its_episodes_do(table):
    expected = td.fit_choices(RULE, simulated(3, seed=0, trials=24)[0], [], confirm_on=None)
    np.testing.assert_allclose(likelihoods(table), expected.log_likelihood)


SHAPES = {
    "other headings": lambda t: t.rename(
        columns={"subject": "Participant", "action": "CHOICE", "reward": "outcome"}
    ),
    "a transition log": lambda t: t.assign(next_state=t.state.shift(-1), terminated=t.state != "start"),
    "subjects interleaved": lambda t: t.sort_values("trial", kind="stable"),
    "sorted as text": lambda t: t.astype({"trial": str}).sort_values(["subject", "trial"], kind="stable"),
    "named trials": lambda t: t.assign(trial="t" + t.trial.astype(str)),
    "days": lambda t: t.assign(day=9 + t.trial // 10, trial=t.trial % 10),
    "sessions in days": lambda t: t.assign(session=t.trial // 5 % 2, day=t.trial // 10, trial=t.trial % 5),
    "blocks in sessions": lambda t: t.assign(
        session=t.trial // 12, block=80 - t.trial // 3 % 2, trial=t.trial % 12
    ),
    "blocks that start anew": lambda t: t.assign(
        block=np.where(t.trial // 5 % 2, "l", "r"), trial=t.trial % 5
    ),
    "named sessions": lambda t: t.assign(
        session=np.where(t.trial < 13, "pre", "post"), trial=(t.trial - 1) % 12
    ),
    "blocks that recur": lambda t: t.assign(block=np.where(t.trial // 5 % 2, "easy", "hard")),
    "signed actions": lambda t: t.assign(action=np.where(t.action == "left", -1, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_log_gives_the_same(table, shape, tmp_path):
    SHAPES[shape](table).to_csv(tmp_path / "log.csv", sep=";", index=False)
    np.testing.assert_allclose(likelihoods(tmp_path / "log.csv"), likelihoods(table))


@given(st.sets(st.integers(0, 143), min_size=1, max_size=8), st.sampled_from([None, "", "NA", "-1", "miss"]))
def test_a_trial_with_a_missed_choice_is_left_out_whole(table, rows, code):
    is_missed = table.index.isin(rows)
    marked = table.assign(action=table.action.mask(is_missed, code), reward=table.reward.mask(is_missed))
    found = scored(marked, missed=code if code in ("-1", "miss") else None)
    kept = table[~(table.index // 2).isin([row // 2 for row in rows])]
    np.testing.assert_allclose(found.log_likelihood, likelihoods(kept))
    assert found.n_missed.sum() == len(rows)
    assert list(td.regressors(found)["row"]) == list(kept.index)
    assert list(td.regressors(found)["episode"]) == list(kept.trial)


def test_a_session_outlives_a_missed_choice():
    session = bandit(choice=[*list("lrl"), None, *list("rrl")], state="here").assign(trial=1)
    np.testing.assert_allclose(likelihoods(session), likelihoods(session.dropna()))
    assert scored(session).n_choices.item() == 6


def test_a_session_that_a_miss_moves_on_is_cut_there():
    walk = bandit(choice=[*list("lrl"), None, *list("rrl")], state=range(7), next_state=range(1, 8)).assign(
        trial=1
    )
    assert [len(each) for each in td.read_choices(walk).subjects["a"]] == [3, 3]


def test_a_code_that_may_mean_a_miss_is_not_guessed():
    log = bandit(choice=[1, 2, -1, 1])
    with pytest.raises(td.InputError, match=r"row 2.*missed='-1'"):
        td.read_choices(log)
    assert td.read_choices(log, missed=-1).actions == ["1", "2"]
    assert td.read_choices(log, missed="").actions == ["-1", "1", "2"]
    with pytest.raises(td.InputError, match="missed='-1'"):
        td.read_choices(log, missed=9)
    assert td.read_choices(log.iloc[:2], missed=-1).actions == ["1", "2"]


@pytest.mark.parametrize(("left", "right", "code"), [(1, 2, 0), (0, 1, 2), (-1, 1, 0), ("L", "R", "slow")])
def test_an_action_that_alone_is_never_rewarded_may_be_a_miss(left, right, code):
    log = bandit(choice=[left, right, right, left] * 10 + [code], reward=[1] * 40 + [0])
    with pytest.raises(td.InputError, match=f"never rewarded.*missed='{code}'"):
        td.read_choices(log)
    assert len(td.read_choices(log.assign(reward=1).replace({-1: 3})).actions) == 3


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda t: t.sort_values("trial", kind="stable"),
        lambda t: t.sort_values("day", kind="stable", key=lambda day: day.astype(str)),
        lambda t: t.sort_values(["day", "trial"], kind="stable", ascending=[True, False]),
        lambda t: t.rename(columns={"day": "block"}).sort_values("trial", kind="stable"),
    ],
)
def test_trials_that_start_anew_must_be_in_order_of_time(table, shuffled):
    with pytest.raises(td.InputError, match="in order of time"):
        td.read_choices(shuffled(SHAPES["days"](table)))


def test_regressors_name_each_choices_day(table):
    log = SHAPES["days"](table)
    assert list(td.regressors(scored(log))["day"]) == list(log.day.astype(str))


def test_a_miss_at_the_end_of_a_long_episode_does_not_end_it_early():
    walks = bandit(choice=list("lrlrlrl" * 2), state=[*range(7)] * 2, reward=([0] * 6 + [1]) * 2)
    walks = walks.assign(trial=walks.index // 7, choice=walks.choice.mask(walks.index == 13))
    found = td.regressors(scored(walks, td.QLearning(alpha=1, gamma=1)))
    assert found["td_error"].iloc[-1] == pytest.approx(1)  # the last state's value, where an end would give 0


def test_a_subject_who_misses_every_choice_stays_in_the_table(table):
    log = table.assign(action=table.action.mask(table.subject == "s2"))
    found = td.subject_table(td.fit_choices(RULE, log, confirm_on=None)).set_index("subject")
    assert found.loc["s2", ["n_choices", "n_missed"]].tolist() == [0, 48]
    assert found["alpha"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    "column",
    [
        {"forced": [1, 0]},
        {"Forced trial": [1, 0]},
        {"trial_type": ["Forced left", "free"]},
        {"free_choice": ["no", "yes"]},
        {"available": ["l", ""]},
    ],
)
def test_a_forced_choice_is_learned_from_but_not_scored(column):
    found = scored(bandit(choice=list("lr"), **column))
    assert found.n_choices.item() == 1
    assert found.log_likelihood.item() == pytest.approx(-math.log(1 + math.exp(RULE.alpha)))
    assert td.regressors(found)["scored"].tolist() == [False, True]


def test_a_choice_is_among_the_actions_on_offer():
    log = bandit(choice=list("ABC"), available=["A|B|C", "B|C", "A | C"])
    expected = -math.log(3) - math.log(2) - math.log(1 + math.exp(RULE.alpha))
    assert scored(log).log_likelihood.item() == pytest.approx(expected)
    with pytest.raises(td.InputError, match="change from one visit"):
        scored(log, td.ActorCritic(alpha=0.1, actor_alpha=0.1, gamma=1, lam=0))
    with pytest.raises(td.InputError, match="row 1 of the log, subject a takes action 'B', which was not"):
        scored(log.assign(available="A|C"))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (bandit(choice=list("lr")).drop(columns="subject"), "no column 'subject'"),
        (bandit(choice=list("lrl")).assign(trial=[1, 2, 1]), "row 2.*column called session"),
        (bandit(choice=list("lr")).assign(trial=1), "no column called state"),
        (bandit(choice=list("lr"), reward=[1, None]), "row 1: reward is empty"),
        (bandit(choice=list("lrL")), "row 2.*letter case"),
        (bandit(choice=[None, None]), "only missed choices"),
        (bandit(choice=list("lr"), available="l r"), "available names 'l r'"),
    ],
)
def test_a_bad_log_is_named(log, message):
    with pytest.raises(td.InputError, match=message):
        td.read_choices(log)


def test_the_command_writes_what_the_function_gives(table, tmp_path):
    table = table.replace({"s1": "=1+1", "s2": "$\\frac$"})
    table.to_csv(tmp_path / "log.csv", index=False)
    options = [
        "--rule",
        "q-learning",
        "--free",
        "stickiness",
        "--fix",
        "gamma=0.9",
        "--bound",
        "alpha=0.2:0.6",
    ]
    done = CliRunner().invoke(
        main, ["choices", f"{tmp_path}/log.csv", *options, "--out", f"{tmp_path}/out", "--json"]
    )
    assert done.exit_code == 0, done.output
    expected = td.fit_choices(
        td.QLearning(alpha=0.3, gamma=0.9),
        table,
        ["alpha", "temperature", "stickiness"],
        bounds={"alpha": (0.2, 0.6)},
        confirm_on=None,
    )
    summary = json.loads(done.stdout)
    assert summary["log_likelihood"] == pytest.approx(expected.log_likelihood.sum().item())
    assert summary["neuron_gap"] < 1e-9
    subjects, regressors = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("subjects", "regressors")
    )
    assert subjects["subject"][0] == "'=1+1"
    assert subjects["alpha"].between(0.2, 0.6).all()
    np.testing.assert_allclose(regressors["td_error"], expected.td_error.values.ravel(), atol=1e-9)
    assert list(regressors["row"]) == list(table.index + 2)
    assert regressors[["state", "choice"]].values.tolist() == table[["state", "action"]].values.tolist()
