"""`tdneuron inspect`, the summary that it prints, its figure, and the options that commands pass to readers."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tdneuron as td
from tdneuron.cli import main
from tdneuron.lab.kinds import kinds_in

RNG = np.random.default_rng(0)
TIME, NOISE, UNEVEN = np.arange(1200) / 20, RNG.normal(size=1200), RNG.exponential(9, 1200).cumsum()
LINE = (np.arange(1200) % 200 >= 190).astype(int)
LOG = """when,what,ul,rat,note
1000,7,2,A,x
1500,lick,,A,x
1700,lick,,A,x
11000,7,0,A,x
12000,lick,,A,x
21000,7,4,A,x
21250,lick,,A,x
2000,7,9,B,x
"""
OPTIONS = (
    "--time when --event what --magnitude ul --unit ms --where rat=A --rename 7=drop --first sip lick drop"
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text(LOG)
    Path("plain.csv").write_text("time,event\n5,reward\n15,reward\n")


@pytest.fixture
def undrawn(monkeypatch):
    """Saving a figure takes longer than the rest."""
    monkeypatch.setattr("tdneuron.cli.common.save_figure", lambda *_, **__: None)


def run(command, status=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


def saved(columns, name="table.csv"):
    pd.DataFrame(columns).to_csv(name, index=False)
    return Path(name)


def test_the_options_reach_the_reader_and_the_record_of_inputs(undrawn):
    summary = run(f"inspect log.csv {OPTIONS} --json")
    (log,) = summary["files"][0]["read"]
    events = {each["event"]: each for each in log["events"]}
    assert {name: each["count"] for name, each in events.items()} == {"drop": 3, "lick": 4, "sip": 3}
    assert [events["drop"][each] for each in ("typical_gap", "sizes", "size_0")] == [10, [0, 4], 1]
    assert (log["span"], log["tables"][0]["ignored"][-1]) == ([1, 21.25], "note")
    assert run(summary["inputs"]["command"].removeprefix("tdneuron ") + " --json") == summary


def test_a_file_may_be_both_and_a_refusal_stops_nothing(undrawn):
    kept = (TIME < 20) | (TIME >= 25)
    saved({"Time(s)": TIME[kept], "F 470": NOISE[kept], "F 405": -NOISE[kept], "DI/O-1": LINE[kept]})
    summary = run("inspect log.csv table.csv --json", status=1)
    refused, both = summary["files"]
    assert "--time" in refused["refused"]["log"]
    log, recording = both["read"]
    assert log["events"][0]["count"] == 6
    assert recording["rate"] == pytest.approx(20)
    assert recording["gaps"] == pytest.approx({"count": 1, "total": 5.05, "longest": 5.05})
    assert recording["control"]
    assert summary["figures"] == ["session.png"]


def test_a_value_with_a_comma_may_choose_rows(undrawn):
    Path("tags.csv").write_text('time,event,tags\n1,cue,"a, b"\n2,cue,a\n3,cue,b\n')
    (file,) = run("""inspect tags.csv --where 'tags="a, b"' --json""")["files"]
    assert file["read"][0]["events"][0]["count"] == 1


def test_an_option_that_no_file_takes_is_refused(undrawn):
    assert "refused as a recording" in run("inspect plain.csv --channel 470", status=1)
    assert "COLUMN=VALUE" in run("inspect plain.csv --where rat", status=2)


@pytest.mark.parametrize(
    ("columns", "kinds"),
    [
        ({"time": TIME, "dff": NOISE}, ["recording"]),
        ({"time": TIME, "dff": NOISE, "other": -NOISE, "label": "rat 1"}, ["recording"]),
        ({"dff": NOISE}, ["recording"]),
        ({"time": TIME, "dff": NOISE, "TTL": LINE}, ["log", "recording"]),
        ({"time": TIME, "dff": NOISE, "event": np.where(TIME % 10, "", "tone")}, ["log", "recording"]),
        ({"when": RNG.permutation(UNEVEN), "what": "tone"}, ["log"]),
        ({"time": TIME, "TTL": LINE}, ["log"]),
        ({"timestamps": UNEVEN}, ["log"]),
        ({"time": 100 * TIME, "event": "reward", "magnitude": NOISE}, ["log"]),
        ({"trial": range(1200), "reward_time": UNEVEN, "latency": NOISE}, ["log"]),
    ],
)
def test_logs_are_told_from_recordings(columns, kinds):
    assert list(kinds_in(saved(columns))[0]) == kinds


def test_the_text_says_what_was_read():
    log = td.lab.read_events(
        {"time": [0, 4, 8], "event": "tone\x1b[2J", "duration": [1, 2, 9], "weather": ["a", "b", "c"]}
    )
    text = td.lab.describe(log)
    assert "Ignored: 'weather'" in text
    assert text.splitlines()[-1].split() == [repr("tone\x1b[2J"), "3", "4", "s", "2", "s", "-"]
    assert "1,200 samples of signal at 20 Hz" in td.lab.describe(td.lab.Recording(TIME, NOISE))
    with pytest.raises(td.InputError, match="read_events or read_recording"):
        td.lab.describe("log.csv")


@pytest.mark.slow
def test_the_figure_stays_small_and_keeps_text_as_text():
    time = np.arange(400_000) / 20
    signal = np.where(time == 12_345, 9.0, 0.0)
    names = [r"$\oops$", *(f"kind {k}" for k in range(40))]
    events = td.lab.Events(np.linspace(0, 20_000, 5000), np.r_[[names[0]] * 900, np.resize(names, 4100)])
    figure = td.plot.session(events, td.lab.Recording(time, signal, r"$\oops$"))
    figure.draw_without_rendering()
    whole, rows, close, _ = figure.axes
    assert len(whole.lines[0].get_ydata()) < 5000
    assert np.nanmax(whole.lines[0].get_ydata()) == 9
    assert len(rows.get_yticklabels()) == 24
    assert np.ptp(close.get_xlim()) == pytest.approx(60, abs=1)


@pytest.mark.slow
def test_predict_reads_folders_and_earlier_days_with_the_same_options(undrawn):
    Path("day").mkdir()
    Path("day/7.csv").write_text("timestamps\n5000\n15000\n")
    Path("before.csv").write_text("time,event\n3000,7\n9000,7\n")
    command = "predict day --before before.csv --reward drop --rename 7=drop --unit ms --representation csc"
    summary = run(f"{command} --json")
    assert [each["span"] for each in summary["read"]] == [[3, 9], [5, 15]]
    assert list(summary["inputs"]["files"]) == [str(Path("day/7.csv")), "before.csv"]
    Path("day/7.csv").write_text("timestamps\n5000\n16000\n")
    text = run(command)
    assert "2 drop" in text
    assert "predict-2" in text


@pytest.mark.slow
def test_a_day_may_be_declared_to_have_no_reward(undrawn):
    Path("none.csv").write_text("time,event\n3,water\n9,water\n")
    command = "predict plain.csv --before none.csv --reward reward --representation csc"
    assert "--unrewarded-day" in run(command, status=1)
    assert "Saved" in run(f"{command} --unrewarded-day 0")


@pytest.mark.slow
def test_inspect_draws_without_the_simulators():
    saved({"time": TIME, "dff": NOISE})
    script = (
        "import sys; from tdneuron.cli import main;"
        "main(['inspect', 'plain.csv', 'table.csv', '--out', '.'], standalone_mode=False);"
        "sys.exit(bool({'brian2', 'numba'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("session.png").exists()


@pytest.mark.slow
def test_fit_passes_on_the_recordings_options(undrawn):
    rewards = np.arange(5, 355, 9.0) + RNG.uniform(0, 4, 39)
    time = np.arange(3600) / 10
    lags = time[:, None] - rewards
    signal = np.exp(-np.abs(lags)).sum(axis=1, where=lags >= 0) + 0.05 * RNG.normal(size=3600)
    saved({"time": rewards, "event": "reward"}, "rewards.csv")
    saved({"a": RNG.normal(size=3600), "b": signal})
    options = "--signal b --control a --recording-rate 10 --representation context"
    summary = run(f"fit rewards.csv table.csv --reward reward {options} --json")
    assert (summary["read"][1]["span"], summary["read"][1]["control"]) == ([0, 359.9], True)
    assert summary["held_out_r2"] > 0.8


def test_a_recording_is_read_once(undrawn, monkeypatch):
    saved({"day": np.repeat(["1.1", "1.10"], 600), "time": TIME, "dff": NOISE})
    reads, read_csv = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *given, **named: reads.append(1) or read_csv(*given, **named))
    (file,) = run("inspect table.csv --recording-where day=1.10 --json")["files"]
    assert (file["read"][0]["span"], len(reads)) == ([30, 59.95], 1)


@pytest.mark.parametrize("sources", ["log.csv table.csv", "--sessions sessions.csv"])
def test_a_covariate_needs_no_control_to_leave_out(sources, monkeypatch):
    fitted = {}
    monkeypatch.setattr(sys.modules["tdneuron.cli.fit"], "_many", lambda animals, *_: fitted.update(animals))
    saved({"time": [5, 15], "event": "reward"}, "log.csv")
    saved({"time": TIME, "F470": NOISE, "F405": -NOISE, "speed": NOISE**2})
    Path("sessions.csv").write_text("subject,day,events,recording\nA,1,log.csv,table.csv\n")
    run(f"fit {sources} --reward reward --theory all --signal F470 --no-control --covariate speed")
    (animal,) = fitted.values()
    assert animal.recording[0].control is None
    np.testing.assert_allclose(animal.covariates["speed"][0].signal, NOISE**2)
