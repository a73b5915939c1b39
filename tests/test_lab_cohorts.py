"""Tables of sessions, and fits across days and animals."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import tdneuron as td
from models import photometry
from tdneuron import lab
from tdneuron.cli import main
from tdneuron.lab.fitting import cohort as cohorts
from tdneuron.lab.fitting.sessions import listed_sessions

FOLDER = Path(__file__).parent.parent / "docs/data/cohort"
ALPHAS = {"a": 0.03, "b": 0.05, "c": 0.04, "d": 0.06}
FIXED = {name: value for name, value in photometry.TRUTH.items() if name != "alpha"}
QUICKLY = {"representations": {"csc": lab.CSC()}, "fixed": FIXED, "confirm_on": None, "workers": 1}


def animal(seed, alpha):
    """The first of three days has no recording, and each of the others has its own gain and baseline."""
    rng = np.random.default_rng(seed)
    experiment = photometry.experiment_of([photometry.session(rng, 30, licks=False) for _ in range(3)])
    _, second, third = photometry.recordings(experiment, rng, ["fixed responses", "bleaching"], alpha, 0.03)
    return lab.Animal(experiment, [None, second, replace(third, signal=3 * third.signal + 50)])


@pytest.fixture(scope="module")
def animals():
    return {name: animal(seed, alpha) for seed, (name, alpha) in enumerate(ALPHAS.items())}


@pytest.fixture(scope="module")
def cohort(animals):
    return lab.fit_cohort(animals, **QUICKLY)


def test_weights_carry_through_an_unrecorded_day(cohort):
    for name, alpha in ALPHAS.items():
        fit = cohort.fits[name]
        assert fit.parameters["alpha"].value == pytest.approx(alpha, rel=0.1)
        assert fit.events.query("day == 0")["response"].isna().all()
        gains = fit.traces.groupby("day")["gain"].mean()
        assert gains[2] / gains[1] == pytest.approx(3, rel=0.05)


def test_r2_is_about_each_days_mean(cohort):
    traces = cohort.fits["a"].traces
    spread = traces["recorded"] - traces.groupby("day")["recorded"].transform("mean")
    expected = 1 - np.sum((traces["recorded"] - traces["held_out"]) ** 2) / np.sum(spread**2)
    assert cohort.fits["a"].held_out_r2 == pytest.approx(expected)


def test_the_group_statistics_are_students(cohort):
    table = cohort.animals
    paired = stats.ttest_rel(table["held_out_r2"], table["no_learning_held_out_r2"])
    test = cohort.tests["no learning"]
    assert (test.p, test.low, test.high) == pytest.approx((paired.pvalue, *paired.confidence_interval()))
    assert (cohort.learning_helps, test.higher) == (True, 4)
    expected = np.exp(stats.ttest_1samp(np.log(table["alpha"]), 0).confidence_interval())
    assert cohort.parameters["alpha"] == pytest.approx((stats.gmean(table["alpha"]), *expected, True))


@pytest.mark.slow
def test_a_cohort_that_does_not_learn_is_not_said_to():
    found = lab.fit_cohort({name: animal(seed, None) for seed, name in enumerate("abc")}, **QUICKLY)
    assert not found.learning_helps
    assert not found.parameters["alpha"].determined
    assert "do not show learning" in repr(found)


def test_an_animal_that_does_not_learn_is_tested_but_not_averaged(cohort):
    mixed = lab.CohortFit(cohort.fits | lab.fit_cohort({"e": animal(5, None)}, **QUICKLY).fits)
    assert mixed.tests["no learning"].gain < cohort.tests["no learning"].gain
    assert mixed.parameters == cohort.parameters


def test_covariates_may_be_tables_for_some_days(animals):
    experiment, recordings = animals["a"].experiment, animals["a"].recording
    speed = pd.DataFrame({"time": recordings[1].time, "speed": np.sin(recordings[1].time ** 1.2)})
    recordings = [None, replace(recordings[1], signal=recordings[1].signal + speed["speed"]), recordings[2]]
    found = lab.fit_cohort(
        {"a": lab.Animal(experiment, recordings, {"speed": [None, speed, None]})}, **QUICKLY
    )
    assert found.fits["a"].held_out_r2 > 0.97


def test_one_animal_has_no_test(cohort):
    alone = lab.CohortFit({"a": cohort.fits["a"]})
    assert not alone.learning_helps
    assert "only animal" in repr(alone)


@pytest.mark.slow
def test_only_what_changed_is_fitted_again(animals, cohort, tmp_path, monkeypatch):
    fitted, fit_as_bytes = [], cohorts._fit_as_bytes
    monkeypatch.setattr(
        cohorts, "_fit_as_bytes", lambda name, *rest: fitted.append(name) or fit_as_bytes(name, *rest)
    )
    lab.fit_cohort({name: animals[name] for name in "ab"}, checkpoint=tmp_path, **QUICKLY)
    changed = animals | {"b": animal(9, 0.05)}
    resumed = lab.fit_cohort({name: changed[name] for name in "abc"}, checkpoint=tmp_path, **QUICKLY)
    assert sorted(fitted) == list("abbc")
    assert resumed.fits["a"].summary() == cohort.fits["a"].summary()
    lab.fit_cohort({"a": animals["a"]}, checkpoint=tmp_path, bounds={"alpha": (0.01, 1)}, **QUICKLY)
    assert fitted[4:] == ["a"]


@pytest.mark.slow
def test_processes_and_dask_give_the_same_fits(animals, cohort):
    from distributed import Client

    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        for where in ({"workers": 2}, {"client": client}):
            assert lab.fit_cohort(animals, **QUICKLY | where).summary() == cohort.summary()


def test_a_saved_cohort_opens_whole(cohort, tmp_path):
    renamed = lab.CohortFit(dict(zip(["$m/1$", "_é", "=1+1", "4"], cohort.fits.values(), strict=True)))
    td.save(renamed, tmp_path / "cohort.nc")
    opened = td.load(tmp_path / "cohort.nc")
    assert opened.summary() == renamed.summary()
    pd.testing.assert_frame_equal(opened.events, renamed.events)
    td.plot.fit(opened).savefig(tmp_path / "cohort.png", dpi=30)


def test_an_error_names_its_animal_and_day(animals):
    _, second, third = animals["b"].recording
    late = replace(animals["b"], recording=[None, second, replace(third, time=third.time + 5)])
    with pytest.raises(td.InputError, match=r"Subject b: Day 2: The clocks"):
        lab.fit_cohort(animals | {"b": late}, **QUICKLY)


@pytest.fixture
def sessions(tmp_path):
    for name in ("1.csv", "2.csv", "r1.csv", "r2.csv"):
        (tmp_path / "m").mkdir(exist_ok=True)
        (tmp_path / "m" / name).touch()

    def read(text):
        (tmp_path / "sessions.csv").write_text(text)
        found = listed_sessions(tmp_path / "sessions.csv")
        return {
            name: [(each.day, each.events.name, each.recording and each.recording.name) for each in own]
            for name, own in found.items()
        }

    return read


HEADER = "subject,day,events,recording\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,2,m/1.csv,\n007,10,m/2.csv,m/r2.csv\n",
        HEADER + "007,10,m/2.csv,m/r2.csv\n,,,\n007,2,m/1.csv,n/a\n",
        "Our cohort\n\nMouse;Day;Events;Recording\n007;Day 10;m\\2.csv;m\\r2.csv\n007 ;day2;m\\1.csv;\n",
    ],
)
def test_a_table_as_people_type_it(sessions, text):
    assert sessions(text) == {"007": [(2, "1.csv", None), (10, "2.csv", "r2.csv")]}


def test_days_may_be_dates(sessions):
    found = sessions(HEADER + "a,2024-11-02,m/2.csv,m/r2.csv\na,2024-10-30,m/1.csv,\n")
    assert [day for day, *_ in found["a"]] == ["2024-10-30", "2024-11-02"]
    found = sessions(HEADER + "a,2024-11-02 14:00,m/2.csv,m/r2.csv\na,2024-11-02 9:00,m/1.csv,\n")
    assert [log for _, log, _ in found["a"]] == ["1.csv", "2.csv"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,m/1.csv,m/r1.csv\na,1,m/2.csv,m/r2.csv", "line 3: a has day 1 twice"),
        ("a,1,m/1.csv,m/r1.csv\nA,2,m/2.csv,m/r2.csv", "differ only in case"),
        ("a,1,m/1.csv,m/r1.csv\nb,1,m/2.csv,m/r1.csv", "also the recording of an earlier row"),
        ("a,1,m/1.csv,m/r1.csv\n,2,m/2.csv,m/r2.csv", "line 3: subject is empty"),
        ("a,1,m/1.csv,m/r1.csv\nb,1,m/2.csv,", "b has no recording"),
        ("a,1,m/3.csv,m/r1.csv", "there is no file"),
        ("a,03/04/2024,m/1.csv,m/r1.csv", "as a date such as"),
        ("a,310324,m/1.csv,m/r1.csv", "as a date such as"),
        ("a,3.9,m/1.csv,m/r1.csv\na,3.11,m/2.csv,m/r2.csv", "Write 3.09"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(sessions, rows, message):
    with pytest.raises(td.InputError, match=message):
        sessions(HEADER + rows)


@pytest.mark.slow
def test_the_command(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "data")
    table = pd.read_csv(FOLDER / "sessions.csv").query("subject < 'm3'")
    table.assign(day=table["day"] + 10).to_csv(tmp_path / "data/sessions.csv", index=False)
    arguments = ["fit", "--sessions", str(tmp_path / "data/sessions.csv"), "--out", str(tmp_path / "out")]
    arguments += ["--reward", "reward", "--cue", "cue", "--representation", "csc", "--workers", "1", "--json"]
    summary = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert list(summary["animals"]) == ["m1", "m2"]
    assert len(summary["inputs"]["files"]) == 1 + table[["events", "recording"]].count().sum()
    assert set(pd.read_csv(tmp_path / "out/event_table.csv")["day"]) == set(table["day"] + 10)
    assert td.load(tmp_path / "out/cohort.nc").representation == "csc"
    assert not (tmp_path / "out/.animals").exists()

    refused = CliRunner().invoke(main, [*arguments, "--before", str(FOLDER / "sessions.csv")])
    assert "Leave --before out" in refused.output
