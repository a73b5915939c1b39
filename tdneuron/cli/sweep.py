"""`tdneuron sweep`"""

import re
import shutil
import warnings
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import tdneuron as td
from tdneuron.cli import common, inputs
from tdneuron.errors import DivergenceWarning, InputError

DEFAULTS = {
    "alpha": "0.05:0.5:10",
    "gamma": "1",
    "lam": "0,0.4,0.8,0.9",
    "n": "1,2,4,8",
    "actor_alpha": "0.5",
}
MAX_RANGE = 100_000


class RuleName(click.ParamType):
    """A choice among the stock rules, which are imported only once the command runs."""

    name = "name"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        from tdneuron.running.stock import RULES

        # A command line would take CompoundBackup's list of weights for a sweep.
        names = [name for name in RULES if name != "CompoundBackup"]
        return click.Choice(names, case_sensitive=False).convert(value, param, ctx)


@click.command()
@click.argument("log", type=common.FILE, required=False)
@common.sheet
@click.option("--rule", "rule_name", type=RuleName(), default="TDLambda", help="Any rule in the manual.")
@click.option("--model", "model_name", type=click.Choice(list(common.MODELS)), default="tabular")
@click.option("--alpha", metavar="VALUES", help=f"Step sizes.  [default: {DEFAULTS['alpha']}]")
@click.option("--gamma", metavar="VALUES", help=f"Discounts.  [default: {DEFAULTS['gamma']}]")
@click.option("--lam", metavar="VALUES", help=f"Trace decays.  [default: {DEFAULTS['lam']}]")
@click.option("--n", metavar="VALUES", help=f"Steps ahead, for NStepTD.  [default: {DEFAULTS['n']}]")
@click.option("--epsilon", metavar="VALUES", default="0.1", help="Exploration, for control rules.")
@click.option(
    "--set",
    "others",
    metavar="NAME=VALUES",
    multiple=True,
    help="Any other field of the rule or the model, such as trace=accumulating,dutch, actor_alpha=0.2 or dt=5ms.",
)
@click.option("--states", default=19, help="The length of the random walk.")
@click.option("--stride", default=1, help="The walk's longest step.")
@click.option("--map", "layout", type=common.FILE, help="A gridworld's text map, in place of the walk.")
@click.option("--step-reward", default=-0.01, help="What each step in the gridworld pays.")
@click.option(
    "--cell", "cells", metavar="X=REWARD", multiple=True, help="What entering a cell pays. G pays 1."
)
@click.option("--terminal", default="G", help="The cells that end an episode.")
@click.option("--episodes", "n_episodes", default=10, help="Episodes in each run.")
@click.option("--runs", default=100, help="Independent runs.")
@click.option("--seed", default=0)
@common.workers
@common.scheduler
@common.out_folder("results/sweep")
@common.as_json
def sweep(
    log: Path | None,
    sheet: str | None,
    rule_name: str,
    model_name: str,
    epsilon: str,
    others: tuple[str, ...],
    states: int,
    stride: int,
    layout: Path | None,
    step_reward: float,
    cells: tuple[str, ...],
    terminal: str,
    n_episodes: int,
    runs: int,
    seed: int,
    workers: int | None,
    scheduler: str | None,
    out: Path,
    as_json: bool,
    **typed: str | None,
) -> None:
    """Run a grid of settings, and save sweep.nc and sweep.png.

    VALUES is a number, a list such as 0,0.4,0.8, or START:STOP:COUNT. Prediction rules are scored by their
    RMS error from the true values; for a LOG of transitions, from those of its own Markov chain. Control
    rules act in the gridworld of --map, and are scored by their return.

    After an interruption, the same command resumes.
    """

    rule, model, over = _describe(
        getattr(td, rule_name), getattr(td, common.MODELS[model_name]), typed, others
    )
    if rule.control and not layout:
        raise InputError(f"{rule_name} acts in a gridworld. Give its map with --map FILE.")
    _refuse_unused("a LOG", log, "layout", "n_episodes", "runs", "seed", "states", "stride")
    _refuse_unused("no LOG", not log, "sheet")
    _refuse_unused("a gridworld", layout, "states", "stride")
    _refuse_unused("no --map", not layout, "step_reward", "cells", "terminal")
    _refuse_unused("a rule that only predicts", not rule.control, "epsilon")
    _refuse_unused("an actor, which has its own policy", rule.has_actor, "epsilon")
    source: Any
    options: dict[str, Any]
    if log:
        read = td.tasks.read_transitions(log, sheet=sheet)
        source, options = read.episodes, {"true_values": read.true_values}
    else:
        rewards = {cell.rpartition("=")[0]: _value(cell.rpartition("=")[2]) for cell in cells}
        world = {"rewards": rewards, "step_reward": step_reward, "terminal": terminal}
        task = td.tasks.read_map(layout, **world) if layout else td.tasks.RandomWalk(states, stride=stride)
        if rule.control:
            epsilons = _values("epsilon", epsilon)
            policy = td.EpsilonGreedy(epsilons if len(epsilons) > 1 else epsilons[0])
            source, options = task, {"call": td.act, "n_episodes": n_episodes, "runs": runs, "seed": seed}
            options |= {} if rule.has_actor else {"policy": policy}
        else:
            source, options = task.sample(n_episodes, seed=seed, runs=runs), {"true_values": task.true_values}

    cluster = common.cluster(scheduler)
    chunks = out / ".chunks" / inputs.digest()
    with common.staged(out) as folder, cluster as client, warnings.catch_warnings():
        warnings.simplefilter("ignore", DivergenceWarning)  # counted below
        options |= {"workers": workers, "client": client, "checkpoint": chunks}
        result = td.sweep(rule, source, model, over, **options)
        common.save(result, folder / "sweep.nc")
        common.save_figure(td.plot.sweep(result).figure, folder / "sweep.png", dpi=120)
    shutil.rmtree(chunks, ignore_errors=True)
    with suppress(OSError):  # it may hold the chunks of other sweeps
        chunks.parent.rmdir()
    _report(result, out, as_json)


def _refuse_unused(situation: str, applies: object, *names: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if (
            applies
            and option.name in names
            and context.get_parameter_source(option.name) != ParameterSource.DEFAULT
        ):
            raise InputError(f"With {situation}, {option.opts[0]} has no effect. Leave it out.")


def _describe(
    rule_type: Any, model_type: Any, typed: dict[str, Any], others: tuple[str, ...]
) -> tuple[Any, ...]:
    """The rule, the model, and the parameters that take several values."""
    of_rule, of_model = (
        [each.name for each in fields(kind) if each.init] for kind in (rule_type, model_type)
    )
    texts = {name: text for name, text in DEFAULTS.items() if name in of_rule}
    texts |= {name: text for name, text in typed.items() if text is not None}
    for other in others:
        name, equals, text = other.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUES, such as trace=accumulating,dutch, not {other!r}.")
        if typed.get(name) is not None:
            raise InputError(f"Give either --{name} or --set {name}=…, and not both.")
        texts[name] = text
    if unknown := [name for name in texts if name not in of_rule + of_model]:
        raise InputError(
            f"{rule_type.__name__} and {model_type.__name__} have no parameter {unknown[0]!r}. "
            f"They have {', '.join(of_rule + of_model)}."
        )
    values = {name: _values(name, text) for name, text in texts.items()}
    rule = rule_type(**{name: values[name][0] for name in of_rule if name in values})
    model = model_type(**{name: values[name][0] for name in of_model if name in values})
    return rule, model, {name: each for name, each in values.items() if len(each) > 1}


def _values(name: str, text: str) -> list[Any]:
    if ":" not in text:
        return [_value(item.strip()) for item in text.split(",")]
    import numpy as np

    match [_value(item.strip()) for item in text.split(":")]:
        case [int() | float() as start, int() | float() as stop, int(count)] if 0 < count <= MAX_RANGE:
            return [_value(f"{value:.12g}") for value in np.linspace(start, stop, count)]
    raise InputError(
        f"{name} is {text!r}; a range is START:STOP:COUNT, with a COUNT from 1 to {MAX_RANGE:,}."
    )


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    number = re.fullmatch(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[ *]*(s|ms|us|Hz)?", text)
    if not (number and number[2]):
        return float(text) if number else text
    import brian2

    return float(number[1]) * getattr(brian2, "second" if number[2] == "s" else number[2])


def _report(result: Any, out: Path, as_json: bool) -> None:
    from tdneuron.results import score_of

    score = score_of(result)
    means = score.mean([dim for dim in ("run", "episode") if dim in score.dims], skipna=False)
    best = None
    if means.notnull().any():
        cost = means if score.name == "rms_error" else -means
        cell = means.isel(cost.argmin(...)) if means.dims else means
        best = {str(dim): cell[dim].item() for dim in means.dims} | {str(score.name): float(cell)}
    counts = {"learners": result.diverged.size, "diverged": int(result.diverged.sum())}
    if as_json:
        click.echo(common.to_json(counts | {"best": best, "out": str(out)}))
        return
    click.echo(f"Ran {counts['learners']:,} learners, of which {counts['diverged']:,} diverged.")
    if best:
        shown = (
            f"{name} = {value:{'.4g' if isinstance(value, float) else ''}}" for name, value in best.items()
        )
        click.echo(f"Best: {', '.join(shown)}")
    click.echo(f"Saved sweep.nc and sweep.png in {out}")
