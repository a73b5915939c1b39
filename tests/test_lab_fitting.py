"""One animal's fit: its verdicts where the effect is absent and present, its intervals, and its options."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter

import tdneuron as td
from benchmarks import fit_validity
from models import photometry
from tdneuron import lab
from tdneuron.cli import main

STEP = 0.2
TRUTH = {"alpha": 0.12, "horizon": 4.0, "trace": 0.8, "negative_gain": 0.5, "initial_weight": 0}
KERNEL = [0.3, 1, 0.6, 0.2]
CANDIDATES = {"csc": lab.CSC(), "microstimuli": lab.Microstimuli(), "presence": lab.Presence()}
CSC = {"csc": lab.CSC()}
ALPHA_ALONE = {name: value for name, value in TRUTH.items() if name != "alpha"}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    cues = np.cumsum(5 + rng.exponential(4, 100)).round(1)
    kind = rng.integers(2, size=100)
    paid = rng.random(100) < 0.75
    times = np.append(cues, (cues + 1 + kind)[paid])
    return pd.DataFrame(
        {"time": times, "event": [*np.array(["tone", "light"])[kind], *["reward"] * paid.sum()]}
    )


@pytest.fixture(scope="module")
def experiment(log):
    return lab.Experiment(log, reward="reward", cues=["tone", "light"], step=STEP)


def recorded(experiment, representation, noise=0.1, rule=None, seed=1):
    """Unevenly sampled, with a gap, and starting after the log."""
    rng = np.random.default_rng(seed)
    rule = rule or lab.rule_in_seconds(STEP, TRUTH["alpha"], TRUTH["horizon"], TRUTH["trace"])
    readout = lab.Readout(baseline=3, gain=2, negative_gain=TRUTH["negative_gain"], kernel=KERNEL)
    times = np.sort(rng.uniform(10, experiment.time[-1], 30_000))
    signal = lab.predict(experiment, rule, representation, readout=readout).at(times, "dopamine").values
    return lab.Recording(
        times, np.where(abs(times - 300) < 20, np.nan, signal + noise * rng.normal(size=len(times)))
    )


def fit(experiment, recording, representations=CSC, **options):
    return lab.fit(experiment, recording, representations, confirm_on=None, **options)


def on_steps(experiment, signal, noise=0.05, seed=0, **more):
    noisy = signal + noise * np.random.default_rng(seed).normal(size=len(signal))
    return lab.Recording(experiment.time + experiment.step / 2, noisy, **more)


def blurred(experiment, event, heights=None):
    train = np.bincount(experiment.steps_of(event), heights, len(experiment))
    return np.convolve(train, KERNEL)[: len(experiment)]


@pytest.fixture(scope="module")
def fitted(experiment):
    return fit(experiment, recorded(experiment, lab.CSC()), CANDIDATES)


def test_it_recovers_what_made_the_recording(fitted):
    assert (fitted.representation, fitted.support["csc"]) == ("csc", 1)
    for parameter, truth in (TRUTH | {"tau_z": 1 / (1 / 4.0 + 1 / 0.8)}).items():
        _, low, high, determined = fitted.parameters[parameter]
        assert determined
        assert low <= truth <= high, parameter
        assert high - low < (0.3 * truth or 0.05), parameter
    np.testing.assert_allclose(
        [fitted.readout.baseline, *fitted.readout.kernel[:5]], [3, 0.6, 2, 1.2, 0.4, 0], rtol=0.05, atol=0.05
    )
    assert fitted.learning_helps
    assert fitted.beats_history
    assert "It also beats a plain description" in repr(fitted)


def test_it_finds_another_representation(experiment):
    assert fit(experiment, recorded(experiment, lab.Microstimuli()), CANDIDATES).support["microstimuli"] == 1


@pytest.mark.slow
def test_intervals_are_as_wide_as_the_spread_of_estimates_under_slow_noise(experiment):
    """Over 20 seeds, the spread is known to 16%, and a 95% interval misses over three times with a chance of 2%."""
    rule = lab.rule_in_seconds(STEP, TRUTH["alpha"], TRUTH["horizon"], TRUTH["trace"])
    readout = lab.Readout(negative_gain=TRUTH["negative_gain"], decay=1)
    signal = lab.predict(experiment, rule, lab.CSC(), readout=readout).signals["dopamine"].values
    noises = lfilter([0.03], [1, -0.9], np.random.default_rng(0).normal(size=(20, len(signal))))
    estimates = [
        fit(experiment, on_steps(experiment, signal + each, 0), fixed=ALPHA_ALONE, kernel=4).parameters[
            "alpha"
        ]
        for each in noises
    ]
    value, low, high, _ = np.transpose(estimates)
    assert np.sum((low <= TRUTH["alpha"]) & (TRUTH["alpha"] <= high)) >= 17
    assert 0.6 < np.mean(high - low) / (2 * 1.96 * value.std(ddof=1)) < 1.8


@pytest.mark.parametrize("learns", [False, True])
def test_the_verdict_survives_every_fault_together(learns):
    assert fit_validity.trial("all together", learns, 0, representations=CSC)["helps"] == learns


@pytest.mark.slow
@pytest.mark.parametrize("learns", [False, True])
def test_the_defaults_on_a_seed_of_each_case(learns):
    trials = pd.DataFrame([fit_validity.trial(case, learns, 0) for case in fit_validity.CASES])
    assert (trials["helps"] == learns).sum() >= 7
    holds = trials[list(photometry.TRUTH)].stack().dropna()
    assert holds.mean() >= 0.85 if learns else len(holds) <= 5


def test_without_learning_no_parameter_is_determined(experiment):
    found = fit(experiment, on_steps(experiment, blurred(experiment, "reward") + blurred(experiment, "tone")))
    assert not found.learning_helps
    assert not any(each.determined for each in found.parameters.values())
    assert "do not show learning" in repr(found)


def test_a_parameter_at_the_edge_of_its_search_is_not_determined(experiment):
    found = fit(experiment, recorded(experiment, lab.CSC()), fixed=ALPHA_ALONE, bounds={"alpha": (0.01, 0.1)})
    assert found.learning_helps
    assert found.parameters["alpha"].value == 0.1
    assert not found.parameters["alpha"].determined
    assert "edge of the search" in repr(found)


def test_fixed_parameters_reach_the_rule_and_are_not_estimated(experiment):
    found = fit(
        experiment,
        recorded(experiment, lab.CSC()),
        fixed={"horizon": 4, "lam": 0.5},
        bounds={"alpha": (0, 1)},
    )
    assert (found.rule.gamma, found.rule.lam) == pytest.approx((np.exp(-STEP / 4), 0.5))
    assert list(found.parameters) == ["alpha", "initial_weight", "negative_gain"]


def test_every_parameter_may_be_fixed(experiment):
    found = fit(experiment, recorded(experiment, lab.CSC()), fixed=TRUTH)
    assert found.learning_helps
    assert not found.parameters
    td.plot.fit(found)


@dataclass(frozen=True, kw_only=True)
class Unbounded(td.TraceRule):
    cost: float = 0.1

    error = "reward - cost + gamma*V_next - V_last"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"alfa": 1}}, "must be one of 'alpha'"),
        ({"fixed": {"gamma": 0.9}, "bounds": {"horizon": (1, 5)}}, "twice"),
        ({"fixed": {"lam": 2}}, "lam must be"),
        ({"fixed": {"lam": (0, 1)}}, "lam must be"),
        ({"bounds": {"alpha": (1, 0.1)}}, "lower first"),
        ({"bounds": {"alpha": 0.1}}, r"\(low, high\)"),
        ({"bounds": {"gamma": (0.5, 1.5)}}, "gamma"),
        ({"bounds": [0, 1]}, "must be a dict"),
        ({"clock": "fix"}, "clock must be"),
        ({"theory": td.SarsaLambda(alpha=0.1, gamma=1, lam=0)}, "values of states"),
        ({"theory": td.TDLambda(alpha=[0.1, 0.2], gamma=1, lam=0)}, "several values"),
        ({"theory": Unbounded(alpha=0.1, gamma=1, lam=0)}, "cost has no bounds"),
        ({"covariates": {"speed": np.ones(5)}}, "speed has shape"),
        ({"covariates": {"speed": lab.Recording([1e5, 1e5 + 1], [1, 2])}}, "same clock"),
    ],
)
def test_bad_options_are_named(experiment, options, message):
    with pytest.raises(td.InputError, match=message):
        fit(experiment, on_steps(experiment, blurred(experiment, "reward")), **options)


@pytest.mark.slow
def test_nothing_fitted_sees_the_held_out_stretches(experiment):
    recording, candidates = recorded(experiment, lab.CSC(), 2), {"csc": lab.CSC(), "short": lab.CSC(3)}
    in_fold = (recording.time // 60) % 5 == 2
    spoilt = lab.Recording(recording.time, np.where(in_fold, 5 - 9 * recording.signal, recording.signal))
    before, after = (fit(experiment, each, candidates).traces for each in (recording, spoilt))
    for column in ("held_out", "baseline_held_out", "no_learning_held_out", "history_held_out"):
        change = abs(before[column] - after[column])
        assert change[before.fold == 2].max() < 1e-9 < 1e-3 < change[before.fold != 2].mean()


def test_the_recordings_units_change_nothing(experiment):
    recording = recorded(experiment, lab.CSC(), 0.5)
    plain, raw = (
        fit(experiment, lab.Recording(recording.time, scale * recording.signal + offset), fixed=ALPHA_ALONE)
        for scale, offset in ((1e-4, 0), (300, 20_000))
    )
    assert raw.ladder == pytest.approx(plain.ladder, abs=1e-4)
    assert raw.parameters["alpha"] == pytest.approx(plain.parameters["alpha"], rel=1e-2)


def test_the_history_rung_finds_what_the_last_interval_explains(experiment):
    intervals = np.diff(experiment.steps_of("reward"), prepend=-50)
    found = fit(experiment, on_steps(experiment, blurred(experiment, "reward", np.log(intervals / 10)), 0.02))
    assert found.history_held_out_r2 > 0.98 > found.no_learning_held_out_r2
    assert not found.beats_history


def test_responses_that_saturate_with_size_are_not_learning():
    rng = np.random.default_rng(0)
    sizes = rng.choice([0, 1, 2, 8], 120)
    events = lab.Events(5 + np.cumsum(2 + rng.exponential(5, 120)), ["reward"] * 120, sizes)
    experiment = lab.Experiment(events, reward="reward", step=STEP)
    found = fit(
        experiment, on_steps(experiment, blurred(experiment, "reward", np.sqrt(sizes))), {"c": lab.Context()}
    )
    assert not found.learning_helps
    peaks = found.kernels.groupby("kernel")["value"].max()
    assert found.baseline_held_out_r2 > 0.97
    assert {"reward of 1", "reward of 8"} < set(peaks.index)


def test_an_inverted_signal_is_named(experiment):
    recording = recorded(experiment, lab.CSC())
    found = fit(experiment, lab.Recording(recording.time, -recording.signal), fixed=ALPHA_ALONE)
    assert "kernel is negative" in found.notes[0]


@pytest.mark.parametrize("given_as", ["control", "array", "slower recording"])
@pytest.mark.slow
def test_a_control_or_a_covariate_takes_its_part_from_every_rung(experiment, given_as):
    """The artefact is that of a learner, so without the further channel it passes for learning."""
    movement = lab.predict(
        experiment, lab.rule_in_seconds(STEP, 0.1), lab.CSC(), readout=lab.Readout(decay=2)
    )
    artefact = 0.3 * movement.signals["dopamine"].values
    artefact = np.interp(experiment.time, experiment.time[::2], artefact[::2])
    signal, times = blurred(experiment, "reward") + artefact, experiment.time + STEP / 2
    assert fit(experiment, on_steps(experiment, signal, 0.02), fixed=ALPHA_ALONE).learning_helps

    more = {"control": 7 + 3 * artefact} if given_as == "control" else {}
    speed = {"array": artefact, "slower recording": lab.Recording(times[::2], artefact[::2])}.get(given_as)
    covariates = None if more else {"speed": speed}
    found = fit(
        experiment, on_steps(experiment, signal, 0.02, **more), fixed=ALPHA_ALONE, covariates=covariates
    )
    assert not found.learning_helps
    assert min(found.ladder.values()) > 1 - 1.15 * 0.02**2 / signal.var()


def test_each_event_has_its_response(experiment, fitted):
    """The mean over five steps of δ ∗ kernel, worked out from the truth."""
    rule = lab.rule_in_seconds(STEP, TRUTH["alpha"], TRUTH["horizon"], TRUTH["trace"])
    truth = lab.predict(
        experiment, rule, lab.CSC(), readout=lab.Readout(gain=2, negative_gain=0.5, kernel=KERNEL)
    )
    rewards = fitted.events.query("event == 'reward'")
    is_in_gap = abs(rewards["time"] - 300) < 19
    assert rewards["response"][is_in_gap].isna().all()
    expected = truth.around("reward", 0, 1, "dopamine").mean("lag").values
    assert np.nanmax(abs(rewards["response"] - expected)[abs(rewards["time"] - 300) > 22]) < 0.1
    np.testing.assert_allclose(rewards["td_error"], truth.around("reward"), atol=0.02)
    assert "value" in rewards


@dataclass(frozen=True, kw_only=True)
class Forgetful(td.TraceRule):
    doubt: float = td.parameter(0.5, low=0, high=1)

    error = "reward + trust*gamma*V_next - V_last"
    trust = property(lambda self: 1 - self.doubt / 2)


def test_a_users_own_rule_is_fitted_by_its_own_parameters(experiment):
    truth = Forgetful(alpha=0.2, gamma=0.95, lam=0.8, doubt=0.1)
    start = Forgetful(alpha=0.01, gamma=0.5, lam=0.8)
    found = fit(experiment, recorded(experiment, lab.CSC(), rule=truth), theory=start, fixed={"gamma": 0.95})
    assert isinstance(found.rule, Forgetful)
    assert found.parameters["doubt"].determined
    assert found.parameters["doubt"].value == pytest.approx(0.1, abs=0.005)
    assert found.rule.alpha == pytest.approx(0.2, rel=0.05)


@dataclass(frozen=True, kw_only=True)
class Depletion(lab.Theory):
    """A reward uses up a share of a store, which refills. Rewards sooner than `refractory` give nothing."""

    share: float = td.parameter(0.2, low=0, high=1)
    refill: float = td.parameter(100, low=1, high=1000)
    refractory: float = td.parameter(0, low=0, high=20)

    def signal(self, experiment):
        released, store, last = [], 1.0, -100.0
        for time, event in zip(experiment.events["time"], experiment.events["event"], strict=True):
            released.append(0.0)
            if event == "reward":
                store = 1 - (1 - store) * np.exp((last - time) / self.refill)
                released[-1] = store * (time - last > self.refractory)
                store, last = store * (1 - self.share), time
        return released


def test_a_theory_with_a_threshold_and_no_rule_is_fitted(experiment):
    truth = Depletion(share=0.7, refill=15, refractory=7)
    predicted = lab.predict(experiment, truth, readout=lab.Readout(kernel=KERNEL))
    assert predicted.table()["td_error"].tolist() == truth.signal(experiment)
    found = lab.fit(
        experiment, on_steps(experiment, predicted.signals["dopamine"].values, 0.02), theory=Depletion()
    )
    assert (found.learning_helps, found.rule, found.neuron_gap) == (True, None, None)
    for name, value in truth.parameters().items():
        assert found.parameters[name].value == pytest.approx(value, rel=0.15)
    assert not found.parameters["negative_gain"].determined  # its signal is never negative


def test_a_theory_that_gives_the_wrong_thing_is_named(experiment):
    class Short(lab.Theory):
        def signal(self, experiment):
            return [1, 2]

    class Broken(lab.Theory):
        def signal(self, experiment):
            return np.full(len(experiment), np.nan)

    recording = on_steps(experiment, blurred(experiment, "reward"))
    with pytest.raises(td.InputError, match=r"Short.signal has shape \(2,\)"):
        lab.fit(experiment, recording, theory=Short())
    with pytest.raises(td.DivergenceError, match="not a number"):
        lab.fit(experiment, recording, theory=Broken())
    with pytest.raises(td.InputError, match="no representation"):
        lab.predict(experiment, Depletion(), lab.CSC())


def test_a_saved_fit_opens_whole(fitted, tmp_path):
    td.save(fitted, tmp_path / "fit.nc")
    opened = td.load(tmp_path / "fit.nc")
    for name, value in vars(fitted).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(opened, name), value)
        elif name != "prediction":
            assert getattr(opened, name) == value, name
    assert opened.prediction.signals.identical(fitted.prediction.signals)
    pd.testing.assert_frame_equal(opened.prediction.table(), fitted.prediction.table())
    assert len(td.plot.fit(opened).axes) == 2 + 2 * 3 + 5


def test_a_fit_to_a_design_with_probes_is_saved(tmp_path):
    experiment = lab.design("30 A+ B-; 10 A? B+", perturbations=lab.Perturbation([20.0], add=1))
    signal = lab.predict(experiment, representation=lab.CSC()).signals["dopamine"].values
    found = fit(experiment, on_steps(experiment, signal), fixed=ALPHA_ALONE)
    td.save(found, tmp_path / "fit.nc")
    again = lab.predict(td.load(tmp_path / "fit.nc").prediction.experiment, representation=lab.CSC())
    np.testing.assert_array_equal(again.signals["dopamine"], signal)


def test_the_command(log, experiment, tmp_path):
    recording = recorded(experiment, lab.Presence())
    speed = np.sin(recording.time / 2)
    log.to_csv(tmp_path / "log.csv", index=False)
    columns = {"time": recording.time, "dff": recording.signal + speed, "speed": speed}
    pd.DataFrame(columns).to_csv(tmp_path / "dff.csv", index=False)
    options = f"--reward reward --cue tone --cue light --step {STEP} --representation presence --json"
    options += " --signal dff --covariate speed --fix horizon=4 --bound alpha=0.01:0.5"
    files = [str(tmp_path / name) for name in ("log.csv", "dff.csv")]
    result = CliRunner().invoke(main, ["fit", *files, *options.split(), "--out", str(tmp_path)])
    summary = json.loads(result.stdout)
    assert summary["held_out_r2"] > max(0.99, summary["baseline_held_out_r2"])
    assert summary["fixed"] == {"gamma": pytest.approx(np.exp(-STEP / 4))}
    assert summary["neuron_gap"] < 1e-9
    assert td.load(tmp_path / "fit.nc").ranges["alpha"].high == 0.5
    assert {"td_error", "value", "response"} < set(pd.read_csv(tmp_path / "event_table.csv"))
    assert (tmp_path / "fit.png").exists()


def test_a_theory_that_says_nothing_beats_no_rung(experiment):
    class Silent(lab.Theory):
        def signal(self, experiment):
            return np.zeros(len(experiment))

    found = lab.fit(experiment, on_steps(experiment, blurred(experiment, "reward")), theory=Silent())
    assert found.held_out_r2 > found.history_held_out_r2  # which only overfits
    assert not found.learning_helps
    assert not found.beats_history


def test_a_theory_that_wins_only_upside_down_does_not_help(experiment):
    dopamine = recorded(experiment, lab.CSC())
    fixed = 6 * (blurred(experiment, "reward") + blurred(experiment, "tone") + blurred(experiment, "light"))
    signal = fixed[experiment.step_at(dopamine.time)] - dopamine.signal
    found = fit(experiment, lab.Recording(dopamine.time, signal), fixed=ALPHA_ALONE)
    assert found.learning_t > 4
    assert (found.is_contrary, found.learning_helps) == (True, False)
    assert "upside down" in found.notes[0]


@pytest.mark.slow
def test_a_response_to_the_first_lick_is_not_learning_when_that_comes_sooner():
    rng = np.random.default_rng(0)
    drops = 5 + np.cumsum(rng.uniform(6, 12, 80))
    firsts = drops + (0.2 + np.exp(-drops / 250)) * rng.lognormal(0, 0.3, 80)
    licks = np.concatenate([first + 0.15 * np.arange(rng.integers(5, 15)) for first in firsts])
    events = lab.Events(np.append(drops, licks), ["reward"] * 80 + ["lick"] * len(licks))
    experiment = lab.Experiment(events, reward="reward", step=STEP)
    signal = np.convolve(np.bincount(experiment.step_at(firsts), minlength=len(experiment)), KERNEL, "same")
    found = fit(experiment, on_steps(experiment, signal))
    assert not found.learning_helps
    assert found.baseline_held_out_r2 > 1 - 1.15 * 0.05**2 / signal.var()


@pytest.mark.slow
def test_a_sensor_that_slows_from_day_to_day_is_not_learning():
    rng = np.random.default_rng(0)
    experiment = photometry.experiment_of([photometry.session(rng, 40, licks=False) for _ in range(3)])
    train, recordings = np.bincount(experiment.events["step"], minlength=len(experiment)), []
    for day, decay in enumerate((0.4, 0.5, 0.6)):
        signal = lab.Readout(rise=0.1, decay=decay)(train[experiment.day == day], 0.1)
        times = experiment.time[experiment.day == day] + 0.05
        recordings.append(lab.Recording(times, signal + 0.1 * rng.normal(size=len(times))))
    assert not fit(experiment, recordings).learning_helps


def test_a_sensor_that_outlasts_the_kernel_is_recovered(experiment):
    rule = lab.rule_in_seconds(STEP, TRUTH["alpha"], TRUTH["horizon"], TRUTH["trace"])
    readout = lab.Readout(negative_gain=TRUTH["negative_gain"], rise=0.2, decay=2)
    signal = lab.predict(experiment, rule, lab.CSC(), readout=readout).signals["dopamine"].values
    found = fit(experiment, on_steps(experiment, signal, 0.02))
    assert found.parameters["negative_gain"].value == pytest.approx(0.5, abs=0.04)
    np.testing.assert_allclose(found.readout.kernel[:50], readout.weights(STEP)[:50], atol=0.05)


def test_a_rule_whose_parameter_is_only_positive_needs_no_bounds(experiment):
    rule = td.AsymmetricTD(alpha=TRUTH["alpha"], gamma=0.95, lam=0.8, negative_rate=0.3)
    fixed = {"gamma": 0.95, "lam": 0.8, "initial_weight": 0}
    start = td.AsymmetricTD(alpha=0.5, gamma=1, lam=0)
    found = fit(experiment, recorded(experiment, lab.CSC(), rule=rule), theory=start, fixed=fixed)
    assert found.rule.negative_rate == pytest.approx(0.3, rel=0.15)
