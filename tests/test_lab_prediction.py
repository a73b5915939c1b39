import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tdneuron as td
from tdneuron import lab
from tdneuron.cli import main
from tdneuron.lab.representations import by_name

FROZEN = td.TDLambda(alpha=0, gamma=1, lam=0)
ONE_SHOT = td.TDLambda(alpha=1, gamma=1, lam=1)
PAIRING = lab.Events([1, 1.3], ["tone", "reward"], duration=[0.2, np.nan])


@given(
    times=st.lists(st.floats(-5, 20), min_size=1, max_size=20),
    step=st.sampled_from([0.1, 0.03, 1]),
    clock=st.sampled_from([0, 1.7e9]),
)
def test_no_event_is_lost(times, step, clock):
    experiment = lab.Experiment(
        lab.Events(np.add(times, clock), ["reward"] * len(times)), reward="reward", step=step, tail=0
    )
    prediction = lab.predict(experiment, FROZEN, lab.CSC(1))
    table = prediction.table()
    assert prediction.signals.td_error.sum() == len(table) == len(times)
    assert (table.td_error >= 1).all()
    early = table.time - experiment.time[experiment.events.step]
    assert ((early > -1e-3 * step) & (early < 1.001 * step)).all()


def test_seconds_and_steps():
    assert_allclose([lab.time_constant(0.98, step) for step in (0.05, 0.2)], [2.475, 9.9], atol=1e-3)
    assert_allclose(lab.per_step([0, 2.475, np.inf], 0.05), [0, 0.98, 1], atol=1e-5)


def test_representations():
    experiment = lab.Experiment(PAIRING, reward="reward", cues="tone", tail=0.3)

    def features(representation):
        return representation.features(experiment).toarray()[9:-1]

    assert features(lab.CSC(0.2)).T.tolist() == np.eye(7)[[1, 2, 4, 5]].tolist()
    assert features(lab.Presence() + lab.Context(2)).T.tolist() == [[0, 1, 1, 0, 0, 0, 0], [2] * 7]
    assert_allclose(
        features(lab.BeliefStates([0.1, 0.3], [1, 3], 0.5, 1))[:, -1],
        [1, 0.5, 0.9 / 1.65, 0.81 / 1.56, 1, 1, 1],
    )
    y = np.exp(-0.2 / 2)
    expected = y * np.exp(-((y - np.array([0.5, 1])) ** 2) / (2 * 0.3**2)) / np.sqrt(2 * np.pi)
    assert_allclose(features(lab.Microstimuli(2, memory=2, width=0.3, stimuli="tone"))[3], expected)
    assert features(lab.FeatureArray(experiment.time[:, None]))[0] == 0.9


def test_weights_carry_over_days_but_traces_do_not():
    lone_tone, lone_reward = lab.Events([1], ["tone"]), lab.Events([0], ["reward"])
    experiment = lab.Experiment(
        [PAIRING, lone_tone, lone_reward, lone_tone], reward="reward", cues="tone", tail=0
    )
    prediction = lab.predict(experiment, td.TDLambda(alpha=0.5, gamma=1, lam=1), lab.CSC(stimuli="tone"))
    assert_allclose(prediction.around("tone"), [0, 0.5, 0.5])
    assert_allclose(prediction.around("tone", signal="value"), [0, 0.5, 0.5])
    assert_allclose(prediction.at([-1, 1.04, 99], day=1), [np.nan, 0.5, np.nan])


def test_perturbations():
    def errors(*perturbations, rule=FROZEN):
        experiment = lab.Experiment(
            PAIRING, reward="reward", cues="tone", perturbations=perturbations, tail=0.2
        )
        return lab.predict(experiment, rule, lab.CSC()).signals

    assert_allclose(errors(lab.Perturbation("tone", add=2)).td_error[9:], [0, 2, 2, 0, 1, 0])
    assert_allclose(
        errors(lab.Perturbation("tone", delay=0.3, scale=3), lab.Perturbation([1.3], add=1)).td_error[12:],
        [0, 4, 0],
    )
    assert_allclose(errors(lab.Perturbation("reward", duration=0.2, clamp=-1)).td_error[12:], [0, -1, -1])
    assert errors(rule=ONE_SHOT).weights.any()
    assert not errors(lab.Perturbation("reward", learning=False), rule=ONE_SHOT).weights.any()


def test_the_readout():
    readout = lab.Readout(baseline=1, gain=2, negative_gain=0.25, kernel=[1, 0.5])
    assert_allclose(readout(np.array([1, 0, -2, 0]), 0.1), [3, 2, 0, 0.5])
    assert_allclose(lab.Readout(decay=0.5)(np.eye(4)[0], 0.1), np.exp(-np.arange(4) / 5))


def test_a_design():
    experiment = lab.design(
        "2 A+2 AB-; +@0.2 B?", cue_at={"A": 0.1, "B": 0.2}, reward_at=0.3, trial_length=0.5
    )
    assert experiment.reward.reshape(6, 5).tolist() == [[0, 0, 0, 2, 0], [0] * 5] * 2 + [
        [0, 0, 1, 0, 0],
        [0] * 5,
    ]
    assert experiment.steps_of("B").tolist() == [7, 17, 27]
    assert [episode.plasticity.sum() for episode in experiment.episodes(lab.CSC())] == [5] * 5 + [0]
    for line in ("3 a+", "A+150%", "A+@9", "5; A+", "9999999 A+"):
        with pytest.raises(td.InputError):
            lab.design(line)


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [(td.PhasicNeuron(), 1e-9), (td.ContinuousNeuron(), 1e-9), (td.SpikingNeuron(), 0.15)],
)
def test_every_model_runs_a_design(model, tolerance):
    experiment = lab.design("2 A+", cue_at=0, reward_at=0.1, trial_length=0.2)
    prediction = lab.predict(experiment, td.TDLambda(alpha=0.5, gamma=1, lam=0), lab.Presence(), model)
    assert_allclose(prediction.signals.td_error, [0, 1, 0.5, 0.5], atol=tolerance)


def test_a_populations_table_has_a_row_for_each_unit():
    rule = td.TDLambda(alpha=1, gamma=[0.5, 1], lam=1)
    table = lab.predict(lab.design("2 A+", reward_at=1.2), rule, lab.CSC()).table()
    assert table[table.event == "A"][["gamma", "td_error"]].values.tolist() == [
        [0.5, 0],
        [1, 0],
        [0.5, 0.25],
        [1, 1],
    ]


def test_the_command_keeps_names_as_text(tmp_path):
    cue = r"=cmd|$\bad{$"
    pd.DataFrame({"time": [1, 2, 21, 22], "event": [cue, "juice"] * 2}).to_csv(
        tmp_path / "log.csv", index=False
    )
    options = [
        "--reward",
        "juice",
        "--cue",
        cue,
        "--representation",
        "csc",
        "--alpha",
        "0.5",
        "--horizon",
        "2",
        "--lam",
        "1",
    ]
    result = CliRunner().invoke(
        main, ["predict", str(tmp_path / "log.csv"), *options, "--out", str(tmp_path), "--json"]
    )
    events = json.loads(result.stdout)["events"]
    assert [(each["time"], each["event"]) for each in events] == [
        (1, cue),
        (2, "juice"),
        (21, cue),
        (22, "juice"),
    ]
    assert_allclose([each["td_error"] for each in events], [0, 1, 0.5 * np.exp(-1 / 2), 0.5], atol=1e-3)
    assert pd.read_csv(tmp_path / "event_table.csv").event[0] == f"'{cue}"
    assert (tmp_path / "prediction.png").exists()


def trials(**lags):
    starts = 20.0 * np.arange(60)
    return lab.Events(np.concatenate([starts + lag for lag in lags.values()]), np.repeat(list(lags), 60))


@pytest.mark.parametrize("step", [0.1, 0.02])
@pytest.mark.parametrize("name", ["csc", "presence", "belief", "microstimuli+context"])
def test_the_default_rule_is_stable_and_credits_the_first_cue(name, step):
    experiment = lab.Experiment(
        trials(light=1, tone=2, reward=3), reward="reward", cues=["light", "tone"], step=step
    )
    prediction = lab.predict(experiment, representation=by_name(name))
    assert abs(prediction.signals.td_error).max() < 1.2
    assert prediction.around("light")[-1] > 0.05


def test_what_is_always_on_gives_no_error_as_a_trial_starts():
    prediction = lab.predict(
        lab.design("3 A+"), FROZEN, lab.Context() + lab.BeliefStates(), initial_weights=1
    )
    assert_allclose(prediction.around("trial"), 0)


def test_a_reward_just_before_a_trial_belongs_to_the_last():
    experiment = lab.Experiment(
        trials(tone=1, reward=3, start=3.05), reward="reward", cues="tone", trial_start="start"
    )
    assert lab.predict(experiment, ONE_SHOT, lab.CSC()).around("tone")[1] == 1


def test_names_may_come_from_a_generator_but_may_not_be_missing():
    assert lab.Experiment(PAIRING, reward="reward", cues=(name for name in ["tone"])).cues == ("tone",)
    with pytest.raises(td.InputError, match="reward must be the name"):
        lab.Experiment(PAIRING, reward=None)


def test_public_objects_print_briefly():
    class Own(lab.Representation):
        def features(self, experiment):
            return lab.Context().features(experiment)

    experiment, many = lab.design("5 A+"), np.arange(1, 201) / 10
    swept = lab.predict(experiment, lab.rule_in_seconds(0.1, [0.1, 0.2]), lab.CSC())
    table = {"time": many, "dff": many}
    shown = {
        "<Prediction: td_error, value, dopamine in 200 steps of 0.1 s, for 2 values of alpha>": swept,
        "1 of 2 day(s) recorded, with speed>": lab.Animal(experiment, [None, table], {"speed": many}),
        "kernel=<200 values>": lab.Readout(kernel=many),
        "kernel=(1.0, 0.5)": lab.Readout(kernel=[1, 0.5]),
        "at=<200 values>": lab.Perturbation(many, add=1),
        "T=<200 values>": lab.ANCCR(T=many),
        "Own() + FeatureArray(<ndarray of shape (200, 200)>)": Own() + lab.FeatureArray(np.eye(200)),
        "200 samples of signal, 0.1 to 20 s": lab.Recording(many, many),
        "200 lick": lab.Events(many, ["lick"] * 200),
        "in 200 steps of 0.1 s": experiment,
        "representation=CSC(": lab.KalmanTD(representation=lab.CSC()),
    }
    for expected, each in shown.items():
        assert expected in repr(each)
        assert len(repr(each)) < 200


def test_a_prediction_records_the_whole_of_its_kernel():
    kernel = tuple(k / 8 for k in range(20))
    prediction = lab.predict(lab.design("2 A+"), lab.RescorlaWagner(), readout=lab.Readout(kernel=kernel))
    assert repr(kernel) in prediction.signals.attrs["readout"]


def test_a_sensors_response_does_not_last_into_the_next_day():
    experiment = lab.Experiment([lab.Events([0], ["reward"])] * 2, reward="reward", tail=0.3)
    prediction = lab.predict(experiment, FROZEN, lab.CSC(), readout=lab.Readout(decay=1))
    assert_allclose(prediction.signals["dopamine"], np.tile(np.exp(-np.arange(3) / 10), 2))
