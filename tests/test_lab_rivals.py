"""The rival theories, against closed forms, plain loops and published figures; and comparing them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tdneuron as td
from benchmarks import theory_recovery
from models import photometry, rival_designs
from tdneuron import lab
from tdneuron.cli import main
from tdneuron.lab.fitting.comparison import procedures_for
from tdneuron.lab.rivals import THEORIES
from tdneuron.lab.rivals.named import theory_of

DATA = Path(__file__).parent.parent / "docs/data"
CSC = {"csc": lab.CSC()}
QUICKLY = {"confirm_on": None, "workers": 1}


def test_anccr_gives_the_authors_figures():
    """From calculateANCCR.m in namboodirilab/ANCCR, run in GNU Octave on this log."""
    times = 0.003 + np.array([10, 11, 21, 22, 32, 33, 43, 44, 54, 55])
    experiment = lab.Experiment(lab.Events(times, ["cue", "reward"] * 5), reward="reward", cues="cue")
    dopamine = lab.predict(experiment, lab.ANCCR(alpha=0.5, k=0.02, T=13.2)).table()["dopamine"]
    expected = [0, 0.25, 0.03703759988308652, 0.6920103160264377, 0.12311208941878019, 0.7420689434645499]
    expected += [0.21284322225681832, 0.7351946355225094, 0.28525598150847753, 0.7110251691434932]
    np.testing.assert_allclose(dopamine, expected, atol=1e-12)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(0.01, 0.5), st.floats(0.01, 1), st.floats(2, 50))
def test_anccr_with_one_kind_is_its_memory_above_a_baseline_that_ticks(seed, alpha, k, memory):
    """With one kind, both contingencies are M - B. Here the baseline is sampled one tick at a time."""
    times = 1.05 + np.cumsum(np.random.default_rng(seed).integers(3, 100, 30)) / 10
    expected, M, B = [], 0.0, 0.0
    for n, time in enumerate(times):
        for tick in np.arange(0, time, 0.2):
            if n and tick >= times[n - 1]:
                B += k * alpha * (np.exp((times[:n] - tick) / memory).sum() - B)
        M += alpha * (np.exp((times[: n + 1] - time) / memory).sum() - M)
        expected.append((M - B) * (1 if B / memory >= 0.001 else 0.5))
    experiment = lab.Experiment(lab.Events(times, ["reward"] * 30), reward="reward")
    np.testing.assert_allclose(lab.ANCCR(alpha=alpha, k=k, T=memory).signal(experiment), expected, atol=1e-9)


def test_under_anccr_the_response_to_random_rewards_rises_to_one():
    response = lab.predict(rival_designs.random_rewards(0, 5000), lab.ANCCR(k=0.01)).around("reward")
    assert response[:10].mean() < 0.4
    assert response[1000:].mean() == pytest.approx(1, abs=0.1)


def test_under_anccr_an_omission_counts_only_once_the_reward_has_a_cause():
    experiment = lab.design("3 A-; 150 A+; 3 A-", trial_length=30)
    omissions = lab.predict(experiment, lab.ANCCR(alpha=0.1, k=0.01, theta=0.3)).around("omission").values
    assert not omissions[:3].any()
    assert omissions[-1] < 0


def test_a_perturbation_replaces_anccrs_dopamine_or_is_refused():
    clamped = lab.design("5 A+", perturbations=lab.Perturbation("reward", clamp=-0.6))
    assert lab.predict(clamped, lab.ANCCR()).around("reward").values.tolist() == [-0.6] * 5
    with pytest.raises(td.InputError, match="no error during the perturbation"):
        lab.predict(
            lab.design("5 A+", perturbations=lab.Perturbation("A", delay=0.5, duration=0.1, add=1)),
            lab.ANCCR(),
        )


@settings(max_examples=10)
@given(st.floats(0.01, 0.5), st.integers(1, 20), st.integers(1, 20))
def test_rescorla_wagner_blocks_by_the_closed_form(alpha, n, m):
    probe = lab.predict(lab.design(f"{n} A+; {m} AX+; 2 X?"), lab.RescorlaWagner(alpha=alpha)).around("X")[-1]
    assert probe.item() == pytest.approx((1 - alpha) ** n * (1 - (1 - 2 * alpha) ** m) / 2)


def test_rescorla_wagner_finds_the_trials_of_a_plain_log():
    """The last cue's reward is omitted, and a free reward follows it."""
    cues = 10 + np.cumsum(np.random.default_rng(0).integers(20, 40, 21))
    events = lab.Events([*cues, *cues[:20] + 2, cues[-1] + 15], ["cue"] * 21 + ["reward"] * 21)
    predicted = lab.predict(
        lab.Experiment(events, reward="reward", cues="cue"), lab.RescorlaWagner(alpha=0.1)
    )
    np.testing.assert_allclose(predicted.around("cue"), 1 - 0.9 ** np.arange(21))
    np.testing.assert_allclose(predicted.around("reward"), [*0.9 ** np.arange(20), 1])
    assert predicted.at(cues[-1] + 2).item() == pytest.approx(0.9**20 - 1)


def test_rescorla_wagner_credits_a_cue_only_with_what_follows_it():
    starts = 30.0 * np.arange(1, 21)
    events = lab.Events([*starts, *starts + 2, *starts + 7], np.repeat(["trial", "reward", "B"], 20))
    experiment = lab.Experiment(events, reward="reward", cues="B", trial_start="trial")
    predicted = lab.predict(experiment, lab.RescorlaWagner())
    assert (predicted.around("B") == 0).all()
    assert (predicted.around("reward") == 1).all()


def test_rescorla_wagner_dips_when_an_omission_is_logged():
    dip = lab.predict(lab.design("20 A+@2; A-@5", trial_length=8), lab.RescorlaWagner(alpha=0.2)).around(
        "omission"
    )
    assert dip.item() == pytest.approx(0.8**20 - 1)


def test_anccr_does_not_depend_on_where_each_days_clock_starts():
    times = np.cumsum(np.random.default_rng(0).integers(10, 300, 50)) / 10 + 0.03
    signals = [
        lab.ANCCR(k=0.01).signal(
            lab.Experiment([lab.Events(times + offset, ["reward"] * 50)] * 3, reward="reward")
        )
        for offset in (0, 3000, 4000)
    ]
    np.testing.assert_allclose(signals[1:], [signals[0]] * 2, atol=1e-9)


def test_anccr_learns_nothing_from_probes():
    response = lab.predict(lab.design("100 A+; 30 A?", trial_length=60), lab.ANCCR(k=0.01)).around("A")
    assert np.ptp(response[-25:].values) < 0.01 * response[-25]


def test_uncoupled_kalman_td_bursts_at_a_cue_by_the_discounted_reward():
    theory = lab.KalmanTD(coupling=0, representation=lab.CSC(1, stimuli=["A"]))
    assert lab.predict(lab.design("300 A+"), theory).around("A")[-1].item() == pytest.approx(
        0.98**10, abs=1e-3
    )


def kalman_weights(trials, then=(0, 0)):
    """A blank step follows each trial's features and reward. Nothing is learned on the way into the first."""
    features = np.vstack([[row for x, _ in trials for row in (x, [0, 0])], then])
    rewards = [each for _, reward in trials for each in (reward, 0)]
    events = lab.Events(np.arange(len(rewards)) + 1.5, ["reward"] * len(rewards), rewards)
    still = lab.Perturbation([0.5], learning=False)
    experiment = lab.Experiment(events, reward="reward", step=1, tail=0, perturbations=still)
    return lab.KalmanTD(representation=lab.FeatureArray(features)).weights(experiment)


def test_kalman_td_blocks_backwards_as_gershmans_code_does():
    """From kalmanTD.m in sjgershm/KTD, run in GNU Octave on these trials."""
    both, alone = [([1, 1], 1)] * 10, [([1, 0], 1)] * 10
    assert kalman_weights(both, then=[1, 0])[1] == pytest.approx(0.363590, abs=1e-6)
    assert kalman_weights(both + alone)[1] == pytest.approx(0.106189, abs=1e-6)


def test_exposure_slows_kalman_td():
    paired = [([1, 0], 1)]
    assert kalman_weights(paired, then=[1, 0])[0] == pytest.approx(0.336744, abs=1e-6)
    assert kalman_weights([([1, 0], 0)] * 10 + paired, then=[1, 0])[0] == pytest.approx(0.089320, abs=1e-6)


def test_kalman_td_without_drift_is_ridge_regression():
    experiment, theory = lab.design("10 A+ AB-"), lab.KalmanTD(drift=0, prior=3, noise=0.5)
    rows = [each.features.toarray() for each in experiment.episodes(lab.Microstimuli())]
    h = np.vstack([each[:-1] - theory.gamma * each[1:] for each in rows])
    expected = np.linalg.solve(h.T @ h + 0.5 / 3 * np.eye(h.shape[1]), h.T @ experiment.reward)
    np.testing.assert_allclose(theory.weights(experiment), expected, atol=1e-9)


def animal(seed, alpha):
    rng = np.random.default_rng(seed)
    experiment = photometry.experiment_of(photometry.session(rng, 50, licks=False))
    return lab.Animal(experiment, photometry.recordings(experiment, rng, ["fixed responses"], alpha, 0.03))


@pytest.fixture(scope="module")
def comparison():
    animals = {f"m{seed}": animal(seed, 0.1) for seed in range(3)}
    fixed = {"horizon": 5, "trace": 1, "initial_weight": 0, "context": 0}
    return lab.compare_theories(animals, ["rescorla-wagner", "td"], CSC, fixed=fixed, **QUICKLY)


def test_the_true_theory_wins_across_animals(comparison):
    assert comparison.winner == "td"
    paired = stats.ttest_rel(comparison.scores["td"], comparison.scores["rescorla-wagner"])
    assert comparison.differences.loc[0, ["low", "high"]].tolist() == pytest.approx(
        paired.confidence_interval()
    )
    assert comparison.cohorts["rescorla-wagner"].fits["m0"].fixed == {"context": 0}


def test_every_theory_meets_the_same_rungs(comparison):
    first, second = (each.fits["m0"].traces for each in comparison.cohorts.values())
    pd.testing.assert_frame_equal(*(each.filter(regex="fold|_held_out") for each in (first, second)))


def test_for_one_animal_the_difference_is_that_of_the_scores(comparison):
    alone = lab.Comparison(
        {name: lab.CohortFit({"m0": each.fits["m0"]}) for name, each in comparison.cohorts.items()}
    )
    gain, low, high = alone.differences.loc[0, ["gain", "low", "high"]]
    assert gain == pytest.approx(alone.scores["td"].item() - alone.scores["rescorla-wagner"].item())
    assert 0 < low < gain < high


def test_theories_that_agree_are_not_told_apart(comparison):
    twins = lab.Comparison({"one": comparison.cohorts["td"], "other": comparison.cohorts["td"]})
    assert twins.winner is None
    assert "cannot tell one from other" in repr(twins)


def words(comparison):
    return " ".join(repr(comparison).split())


def upside_down(cohort, gains, is_contrary=False):
    """The cohort, as if each animal fitted upside down with this gain over no learning."""
    changes = {"is_upside_down": True, "is_contrary": is_contrary, "learning_helps": False}
    return lab.CohortFit(
        {
            name: replace(fit, held_out_r2=fit.no_learning_held_out_r2 + gain, **changes)
            for (name, fit), gain in zip(cohort.fits.items(), gains, strict=True)
        }
    )


def test_a_contrary_theory_cannot_win_and_is_not_said_to_predict_worse(comparison):
    contrary = upside_down(comparison.cohorts["td"], [0.05] * 3, is_contrary=True)
    found = lab.Comparison(comparison.cohorts | {"mirror": contrary})
    assert found.scores.mean().idxmax() == "mirror"
    assert (found.contenders, found.winner) == (["td"], "td")
    assert "mirror fits upside down in at least half" in words(found)
    assert "better than every other theory that is left" in words(found)

    pair = lab.Comparison({"mirror": contrary, "td": comparison.cohorts["td"]})
    assert "Only td is left" in words(pair)
    assert "predicts" not in words(pair)


def test_if_every_theory_is_contrary_none_contends(comparison):
    contrary = upside_down(comparison.cohorts["td"], [0.05] * 3, is_contrary=True)
    found = lab.Comparison({"one": contrary, "other": contrary})
    assert (found.contenders, found.winner) == ([], None)
    assert "No theory is left" in words(found)
    td.plot.fit(found)


@pytest.mark.parametrize(
    ("gains", "is_contrary"), [([1e-3, -1e-3, 2e-3], False), ([1e-3, 1.1e-3, 0.9e-3], True)]
)
def test_upside_down_fits_that_are_weak_alone_count_only_if_they_add_up(comparison, gains, is_contrary):
    assert (stats.ttest_1samp(gains, 0).pvalue < 0.05) == is_contrary
    cohort = upside_down(comparison.cohorts["td"], gains)
    assert (cohort.is_contrary, cohort.learning_helps) == (is_contrary, False)


@dataclass(frozen=True, kw_only=True)
class Drawn(lab.Theory):
    """A random size for each reward."""

    def signal(self, experiment):
        is_reward = experiment.events["event"].isin(experiment.rewards)
        return is_reward * np.random.default_rng(0).uniform(size=len(is_reward))


@pytest.mark.parametrize("effect", [0, -0.5])
def test_a_theory_is_contrary_only_where_the_recording_runs_against_it(effect):
    experiment = rival_designs.random_rewards(0, 50)
    sizes = np.bincount(
        experiment.steps_of("reward"), 1 + effect * Drawn().signal(experiment), len(experiment)
    )
    signal = lab.Readout(decay=0.4)(sizes, experiment.step)
    fits = []
    for sign in (1, -1):  # what the theory fits of one noise, it fits upside down in its mirror image
        noise = sign * 0.05 * np.random.default_rng(1).normal(size=len(signal))
        recording = lab.Recording(experiment.time + experiment.step / 2, signal + noise)
        fits.append(lab.fit(experiment, recording, theory=Drawn(), fixed={"negative_gain": 1}))
    assert any(each.is_upside_down for each in fits)
    assert [each.is_contrary for each in fits] == [bool(effect)] * 2


def test_a_parameter_goes_to_the_theories_that_would_search_for_it():
    fixed = {"horizon": 2, "anccr.beta": 0.8, "alpha": 0.1, "td.alpha": 0.3}
    found = procedures_for(["td", "average-reward", "anccr"], animal(0, None).experiment, fixed=fixed)
    assert [each.fixed for each in found.values()] == [
        {"horizon": 2, "alpha": 0.3},
        {"alpha": 0.1},
        {"beta": 0.8, "alpha": 0.1},
    ]


def test_without_learning_no_theory_wins():
    found = lab.compare_theories(animal(0, None), ["td", lab.RescorlaWagner()], CSC, **QUICKLY)
    assert found.winner is None
    assert found.scores.iloc[0].is_monotonic_decreasing
    assert "upside down" not in words(found)


def test_a_saved_comparison_opens_whole(comparison, tmp_path):
    td.save(comparison, tmp_path / "comparison.nc")
    opened = td.load(tmp_path / "comparison.nc")
    assert opened.summary() == comparison.summary()
    pd.testing.assert_frame_equal(opened.events, comparison.events)


@pytest.mark.parametrize(
    ("theories", "options", "message"),
    [
        (["td"], {}, "at least two"),
        (["td", "ancr"], {}, "must be one of"),
        ([lab.ANCCR(), lab.ANCCR(k=0.01)], {}, "one name"),
        (["td", "anccr"], {"fixed": {"eta": 0.1}}, "use for 'eta'"),
        (["anccr", "rescorla-wagner"], {"representations": CSC}, "use for 'csc'"),
    ],
)
def test_bad_comparisons_are_named(theories, options, message):
    with pytest.raises(td.InputError, match=message):
        lab.compare_theories(animal(0, None), theories, **options)


@pytest.mark.slow
def test_a_plan_says_when_noise_hides_everything():
    theories = {"slow": lab.RescorlaWagner(alpha=0.05), "td": lab.rule_in_seconds(0.25, 0.1)}
    design, fixed = (
        lab.design("30 A+50% B+", step=0.25, trial_length=8),
        {"horizon": 5, "trace": 1, "context": 0},
    )
    clear, noisy = (
        lab.plan(design, theories, CSC, noise=each, runs=1, fixed=fixed, workers=1) for each in (0.01, 30)
    )
    assert clear.runs["winner"].tolist() == ["slow", "td"]
    assert clear.recovery.loc[("slow", "alpha"), "value"] == pytest.approx(0.05, rel=0.1)
    assert noisy.wins["undecided"].tolist() == [1, 1]


@pytest.mark.slow
def test_td_and_anccr_each_win_where_they_are_true():
    plan = theory_recovery.planned(2, 0, representations=CSC, workers=1)
    assert plan.runs["winner"].tolist() == ["td", "td", "anccr", "anccr"]


@pytest.mark.slow
def test_the_search_gets_past_anccrs_thresholds():
    """Within what chance would leave between the best fit and a point that the recording does not rule out."""
    assert theory_recovery.shortfall(0) < stats.chi2.ppf(0.95, 6)


def test_a_theory_with_thresholds_may_have_nothing_left_to_search():
    subject, fixed = (
        animal(0, None),
        {"alpha": 0.1, "k": 1, "T": 10, "w": 0.5, "theta": 0.6, "negative_gain": 1},
    )
    assert not lab.fit(subject.experiment, subject.recording, theory="anccr", fixed=fixed).parameters


def run(tmp_path, line):
    files = {"EVENTS": str(DATA / "events.csv"), "RECORDING": str(DATA / "photometry.csv")}
    words = [files.get(word, word) for word in line.split()]
    return CliRunner().invoke(main, [*words, "--reward", "reward", "--out", str(tmp_path)])


@pytest.mark.parametrize("name", THEORIES)
def test_a_stock_theory_is_of_the_class_that_it_names(name):
    assert type(theory_of(name, 0.1)).__name__.lower().startswith(name.replace("-", ""))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--theory anccr --set k=0.01 --alpha 0.1", {"k": 0.01, "alpha": 0.1}),
        ("--theory kalman --horizon 2 --representation context", {"gamma": np.exp(-0.05)}),
        ("--theory average-reward --set beta=0.002", {"gamma": 1, "beta": 0.002}),
    ],
)
def test_predict_takes_a_theory(tmp_path, options, expected):
    summary = json.loads(run(tmp_path, f"predict EVENTS {options} --json").stdout)
    assert {name: summary[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("option", ["--trace 1", "--model phasic", "--representation csc", "--set eta=1"])
def test_predict_refuses_what_a_theory_cannot_use(tmp_path, option):
    result = run(tmp_path, f"predict EVENTS --theory anccr {option}")
    assert result.exit_code
    assert "no effect" in result.output or "must be one of" in result.output


def test_fit_compares_theories(tmp_path):
    options = "--theory rescorla-wagner --theory kalman --representation context --step 0.5 --workers 1"
    result = run(tmp_path, f"fit EVENTS RECORDING {options} --json")
    assert result.exit_code == 0, result.output
    assert [each["kind"] for each in json.loads(result.stdout)["read"]] == ["log", "recording"]
    assert set(pd.read_csv(tmp_path / "animals.csv")["theory"]) == {"rescorla-wagner", "kalman"}
    assert set(td.load(tmp_path / "comparison.nc").cohorts) == {"rescorla-wagner", "kalman"}


def test_rescorla_wagners_context_learns_by_the_square_of_its_level():
    experiment = lab.Experiment(lab.Events(10.0 * np.arange(8), ["reward"] * 8), reward="reward")
    errors = lab.predict(experiment, lab.RescorlaWagner(alpha=0.4, context=0.5)).around("reward")
    np.testing.assert_allclose(errors, (1 - 0.4 * 0.5**2) ** np.arange(8))


def test_under_anccr_a_cue_does_not_cause_the_next_days_reward():
    """No memory of the cue is left at any reward, so its contingency is minus its baseline."""
    experiment = lab.Experiment([lab.Events([1, 200], ["reward", "cue"])] * 30, reward="reward", cues="cue")
    assert (lab.predict(experiment, lab.ANCCR(alpha=0.2, k=0.01, T=20)).around("cue") <= 0).all()


@pytest.mark.parametrize(("gains", "is_clear"), [([0.03, -0.01, 0.01], False), ([0.011, 0.009, 0.01], True)])
def test_a_lead_wins_only_if_it_holds_across_animals(comparison, gains, is_clear):
    fit = next(iter(comparison.cohorts[comparison.winner].fits.values()))
    ahead, behind = (
        lab.CohortFit(
            {str(k): replace(fit, held_out_r2=fit.held_out_r2 + gain) for k, gain in enumerate(each)}
        )
        for each in (gains, [0, 0, 0])
    )
    assert (stats.ttest_1samp(gains, 0).pvalue < 0.05) == is_clear
    found = lab.Comparison({"ahead": ahead, "behind": behind})
    assert found.contenders == (["ahead"] if is_clear else ["ahead", "behind"])
