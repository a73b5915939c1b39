"""Clocks that disagree: by a lot, which is named, or by a little, which the no-learning rung allows for."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tdneuron as td
from models import photometry
from tdneuron import lab
from tdneuron.lab.fitting.alignment import misalignment
from tdneuron.lab.fitting.study import Procedure, Study

LAGS = range(-5, 20)
QUICKLY = {"representations": {"csc": lab.CSC()}, "confirm_on": None}


def session(seed, faults=("fixed responses",), alpha=None, days=1, trials=60):
    rng = np.random.default_rng(seed)
    experiment = photometry.experiment_of(
        [photometry.session(rng, trials, "licks" in faults) for _ in range(days)]
    )
    return experiment, photometry.recordings(experiment, rng, faults, alpha)


def retimed(recording, offset=0.0, drift=0.0):
    return lab.Recording(recording.time * (1 + drift) + offset, recording.signal)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(1.5, 200) | st.floats(-200, -0.8))
def test_an_offset_is_found(seed, offset):
    experiment, [recording] = session(seed)
    found = misalignment(experiment, 0, retimed(recording, offset), LAGS)
    assert (found.offset, found.drift) == (pytest.approx(offset, abs=0.11), 0)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(-10, 10), st.floats(0.002, 0.028), st.sampled_from([-1, 1]))
def test_a_drift_is_found_and_undone(seed, offset, drift, sign):
    experiment, [recording] = session(seed)
    moved = retimed(recording, offset, sign * drift)
    assert abs(misalignment(experiment, 0, moved, LAGS).corrected(moved).time - recording.time).max() < 0.25


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sets(st.sampled_from(photometry.FAULTS)), st.sampled_from([None, 0.05, 0.5]))
def test_clocks_that_agree_pass_with_or_without_responses(seed, faults, alpha):
    experiment, [recording] = session(seed, faults, alpha)
    assert misalignment(experiment, 0, recording, LAGS) is None


def test_trials_at_a_fixed_pace_pass():
    experiment = lab.design("60 A+")
    signal = lab.predict(experiment, representation=lab.CSC()).signals["dopamine"].values
    assert misalignment(experiment, 0, lab.Recording(experiment.time + 0.05, signal), LAGS) is None


def test_an_offset_is_refused_or_corrected_or_trusted():
    experiment, [recording] = session(0, alpha=0.05)
    late = retimed(recording, 6)
    with pytest.raises(td.InputError, match=r"responses start 6 s after their events.*--clock correct"):
        lab.fit(experiment, late, **QUICKLY)
    corrected, clean = (
        lab.fit(experiment, late, clock="correct", **QUICKLY),
        lab.fit(experiment, recording, **QUICKLY),
    )
    assert corrected.ladder == pytest.approx(clean.ladder)
    assert "moved onto the log's clock" in corrected.notes[0]
    assert (
        lab.fit(experiment, late, clock="trust", **QUICKLY).baseline_held_out_r2
        < 0.9 * clean.baseline_held_out_r2
    )


@pytest.mark.parametrize("offsets", [(0, 0.1, 0.2), (-0.3, 0, 0.3), (0.6, 0, 0)])
@pytest.mark.slow
def test_days_whose_clocks_differ_a_little_are_not_learning(offsets):
    experiment, recordings = session(0, days=3, trials=40)
    found = lab.fit(experiment, list(map(retimed, recordings, offsets)), **QUICKLY)
    assert not found.learning_helps
    np.testing.assert_allclose(
        np.diff(found.traces.groupby("day")["delay"].mean()), np.diff(offsets), atol=0.02
    )


@pytest.mark.slow
def test_a_response_that_moves_to_the_cue_is_no_delay():
    experiment, recordings = session(0, (), 0.05, days=3, trials=40)
    found = lab.fit(experiment, recordings, **QUICKLY)
    assert found.learning_helps
    assert not found.traces["delay"].any()


@pytest.mark.parametrize(
    "clock", [lambda t: t * 1000, lambda t: t / 1000, lambda t: t / 60, lambda t: t * 10, lambda t: t + 1.7e9]
)
def test_clocks_in_other_units_are_refused(clock):
    times = np.arange(0, 700, 0.1)
    with pytest.raises(td.InputError, match="in seconds"):
        lab.fit(session(0)[0], lab.Recording(clock(times), np.sin(times)))


def jumped(recording, size):
    return lab.Recording(recording.time + size * (recording.time > 400), recording.signal)


@pytest.mark.slow
def test_a_small_jump_is_not_learning_and_a_large_one_is_named():
    experiment, [recording] = session(0)
    found = lab.fit(experiment, jumped(recording, 0.3), **QUICKLY)
    assert not found.learning_helps
    assert np.ptp(found.traces["delay"]) == pytest.approx(0.3)
    for clock in ("check", "correct"):
        with pytest.raises(td.InputError, match="may have jumped"):
            lab.fit(experiment, jumped(recording, 2), clock=clock, **QUICKLY)


def test_samples_further_apart_than_steps_are_checked_too():
    experiment, [recording] = session(0)
    slower = lab.Recording(recording.time[::2], recording.signal[::2])
    assert misalignment(experiment, 0, slower, LAGS) is None
    assert misalignment(experiment, 0, retimed(slower, 7), LAGS).offset == pytest.approx(7, abs=0.11)


@pytest.mark.slow
def test_a_recording_from_another_day_is_pointed_out():
    experiment, (first, _) = session(0, days=2, trials=40)
    notes = lab.fit(experiment, [first, first], **QUICKLY).notes
    assert [note[:5] for note in notes if "no reliable response" in note] == ["Day 1"]


def test_a_covariate_on_the_recordings_clock_is_corrected_with_it():
    experiment, [recording] = session(0)
    late = retimed(recording, 6)
    animal = lab.Animal(experiment, late, {"true time": lab.Recording(late.time, recording.time)})
    study = Study(animal, Procedure(clock="correct", **QUICKLY))
    steps = study.observed.steps
    np.testing.assert_allclose(study.covariates["true time"][steps], experiment.time[steps], atol=0.25)
