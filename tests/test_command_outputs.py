"""Where the commands save, how their outputs name their inputs, and what they print."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import tdneuron as td
from tdneuron.cli import folders, main

ROOT = Path(__file__).parent.parent
LOG = "episode,state,reward,next_state,terminated\n0,a,{},end,True\n"
SETTING = ("--alpha", "0.5", "--lam", "0")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(LOG.format(1))


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def sweep(*arguments):
    return Path(json.loads(run("sweep", *arguments, "--json").stdout)["out"]).name


def weight(folder):
    return td.load(f"results/{folder}/sweep.nc").weights.values[0]


def in_a_process(*arguments, preexec_fn=None, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    command = [sys.executable, "-m", "tdneuron", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, preexec_fn=preexec_fn)


def test_each_set_of_inputs_keeps_its_own_folder():
    Path("b.csv").write_text(LOG.format(2))
    assert sweep("a.csv", *SETTING) == "sweep"
    assert sweep("b.csv", *SETTING) == "sweep-2"
    assert sweep("a.csv", "--alpha", "0.25", "--lam", "0") == "sweep-3"
    assert (
        sweep("--lam", "0", "--rule", "tdlambda", "--workers", "1", "--alpha", "0.5", "./b.csv") == "sweep-2"
    )
    Path("a.csv").write_text(LOG.format(8))
    assert sweep("a.csv", *SETTING) == "sweep-4"
    assert [weight(name) for name in ("sweep", "sweep-2", "sweep-3", "sweep-4")] == [0.5, 1, 0.25, 4]  # α r


def test_results_saved_with_out_are_not_overwritten_without_it():
    assert sweep("a.csv", *SETTING) == "sweep"
    assert sweep("a.csv", "--alpha", "1", "--lam", "0", "--out", "results/sweep") == "sweep"
    assert sweep("a.csv", *SETTING) == "sweep-2"
    assert (weight("sweep"), weight("sweep-2")) == (1, 0.5)


def test_a_refused_command_claims_no_folder():
    assert run("sweep", "--alpha", "-1").exit_code == 1
    assert os.listdir("results") == []


def test_commands_that_run_together_get_different_folders():
    Path("out").mkdir()  # an empty folder is free
    with folders.claimed(Path("out"), "one") as first, folders.claimed(Path("out"), "other") as second:
        assert (first.name, second.name) == ("out", "out-2")


@pytest.mark.parametrize("out", [(), ("--out", "results/sweep")])
def test_a_stopped_sweep_resumes_after_another_has_finished(out, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(td, "save", stop)
        assert run("sweep", "a.csv", *SETTING, *out).exit_code == 1
    sweep("a.csv", "--alpha", "1", *out)
    monkeypatch.setattr(td.Tabular, "run", stop)
    assert sweep("a.csv", *SETTING, *out) == "sweep"
    assert weight("sweep") == 0.5
    assert not list(Path("results").rglob(".chunks"))


@pytest.mark.parametrize(("command", "saved"), [("sweep", "sweep.nc"), ("compare", "phasic.nc")])
@pytest.mark.slow
def test_outputs_name_their_inputs(command, saved):
    name = "rat_$x^$.csv"  # as mathematics, it could not be drawn
    Path(name).write_bytes(content := LOG.format(1).encode())
    typed = f"tdneuron {command} '{name}' --alpha 0.5"
    assert run(command, name, "--alpha", "0.5").stdout.splitlines()[-1] == f"Inputs: {typed}"
    assert typed in [text.get_text() for text in pyplot.gcf().texts]
    inputs = json.loads(run(command, name, "--alpha", "0.5", "--json").stdout)["inputs"]
    assert (inputs["command"], inputs["files"]) == (typed, {name: hashlib.sha256(content).hexdigest()})
    assert json.loads(td.load(f"results/{command}/{saved}").inputs) == inputs


def test_predictions_from_other_options_are_kept():
    Path("events.csv").write_text("time,event\n1,tone\n2,juice\n")
    command = (
        "predict",
        "events.csv",
        "--reward",
        "juice",
        "--cue",
        "tone",
        "--representation",
        "presence",
        "--json",
    )
    summaries = [json.loads(run(*command, "--alpha", alpha).stdout) for alpha in ("0.01", "0.02")]
    assert [Path(each["out"]).name for each in summaries] == ["predict", "predict-2"]
    assert [each["inputs"]["options"]["alpha"] for each in summaries] == [0.01, 0.02]


def test_output_survives_an_encoding_without_greek():
    assert b"TD(lambda) as a neuron" in in_a_process("--help", PYTHONIOENCODING="cp1252").stdout
    refused = in_a_process("compare", "δ-é-鼠.csv", PYTHONIOENCODING="cp1252")
    assert r"'delta-é-\u9f20.csv' does not exist" in refused.stderr.decode("cp1252")


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.slow
def test_a_full_disk_gives_one_line_and_leaves_the_earlier_results():
    import resource

    sweep("a.csv", *SETTING)
    limit = 8192, 8192  # room for a chunk, but not for the result
    done = in_a_process(
        "sweep", "a.csv", *SETTING, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert done.returncode == 1
    assert b"Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(b"Error: results/sweep/sweep.nc could not be written")
    assert weight("sweep") == 0.5
