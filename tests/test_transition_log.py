"""Logs of transitions as people save them, and `tdneuron compare`."""

import json
import os

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import tdneuron as td
from tdneuron.cli import main

CLEAN = """episode,state,reward,next_state,terminated,truncated
0,start,0,$hall$,False,False
0,$hall$,0.5,end,True,False
1,start,0,start,False,True
"""
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and Windows lines": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("next_state", "Next State")
    .replace("reward", "REWARD")
    .replace("False", "FALSE"),
    "title and blank rows": "Maze, day 1\n\n" + CLEAN.replace("\n1,", "\n,,,,,\n\n1,"),
    "spaces and numeric flags": CLEAN.replace("True", "1").replace("False", "0").replace(",", ", "),
}


def written(folder, text):
    (folder / "log.csv").write_bytes(text.encode())
    return folder / "log.csv"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("text", [CLEAN, *FORMS.values()], ids=["clean", *FORMS])
def test_every_form_reads_alike(text, tmp_path):
    log = td.tasks.read_transitions(written(tmp_path, text))
    assert [[log.states[k] for k in each.states] for each in log.episodes] == [
        ["start", "$hall$"],
        ["start"] * 2,
    ]
    assert [(each.rewards.tolist(), each.terminated) for each in log.episodes] == [
        ([0, 0.5], True),
        ([0], False),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("reward", "payoff"), "no column 'reward'"),
        (CLEAN.replace("0.5", "NaN"), "line 3: reward is empty or not a number"),
        (CLEAN.replace("0.5", "much"), "line 3: reward is 'much'"),
        (CLEAN.replace("True", "maybe"), "line 3: terminated is 'maybe'"),
        (CLEAN.replace("0,$hall$,0.5", "0,attic,0.5"), "line 3: state is 'attic'"),
        (CLEAN.replace("0.5", "0,5"), "more cells than the header"),
    ],
)
def test_a_bad_log_gets_a_message_and_leaves_earlier_results(text, message, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "tabular.nc").write_text("earlier")
    result = run("compare", written(tmp_path, text), "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert message in result.output
    assert (tmp_path / "out" / "tabular.nc").read_text() == "earlier"


def test_compare(tmp_path):
    options = ("--alpha", 0.1, "--gamma", 1, "--lam", 0.8, "--out", tmp_path / "out", "--json")
    values = json.loads(run("compare", written(tmp_path, CLEAN), *options).stdout)["values"]
    for model in ("tabular", "phasic", "continuous"):
        assert values[model] == pytest.approx({"start": 0.04, "$hall$": 0.05, "end": 0})
    assert sorted(os.listdir(tmp_path / "out")) == ["compare.png", "continuous.nc", "phasic.nc", "tabular.nc"]


def test_compare_names_a_setting_that_diverges(tmp_path):
    result = run("compare", "--alpha", 50, "--out", tmp_path)
    assert (result.exit_code, os.listdir(tmp_path)) == (1, [])
    assert "diverged with alpha=50" in result.output


def test_sweep(tmp_path):
    options = ("--alpha", "0:0.4:3", "--lam", 0.8, "--set", "trace=accumulating,dutch", "--runs", 3, "--json")
    summary = json.loads(run("sweep", *options, "--out", tmp_path).stdout)
    errors = xr.load_dataset(tmp_path / "sweep.nc").rms_error
    assert (summary["learners"], sorted(os.listdir(tmp_path))) == (18, ["sweep.nc", "sweep.png"])
    np.testing.assert_allclose(errors.sel(alpha=0), np.sqrt(0.3))  # the true values' own RMS
    assert summary["best"]["rms_error"] == pytest.approx(errors.mean(["run", "episode"]).min())


def test_sweep_in_a_gridworld(tmp_path):
    (tmp_path / "map.txt").write_text("S.\n.G\n")
    options = (
        "--rule",
        "sarsalambda",
        "--map",
        tmp_path / "map.txt",
        "--epsilon",
        "0.1,1",
        "--runs",
        2,
        "--json",
    )
    best = json.loads(run("sweep", *options, "--cell", "G=5", "--out", tmp_path).stdout)["best"]
    assert best["epsilon"] == 0.1
    assert 4.9 < best["returns"] <= 5 - 0.01
    assert "--states has no effect" in run("sweep", *options, "--states", 5).output


def test_a_state_saved_as_a_whole_number_and_with_a_point_is_one_state():
    log = {
        "episode": [0, 1],
        "state": [0.0, 1.0],
        "reward": 0,
        "next_state": ["end", "0"],
        "terminated": [True, False],
    }
    assert td.tasks.read_transitions(log).states == ["0", "1", "end"]
