"""`tdneuron compare`"""

from pathlib import Path
from typing import Any

import click

import tdneuron as td
from tdneuron.cli import common
from tdneuron.errors import InputError

STEPS_SHOWN = 16


@click.command()
@click.argument("log", type=common.FILE, required=False)
@common.sheet
@click.option("--alpha", default=0.1, help="The step size.")
@click.option("--gamma", default=1.0, help="The discount.")
@click.option("--lam", default=0.8, help="The trace decay, λ.")
@common.out_folder("results/compare")
@common.as_json
def compare(
    log: Path | None, sheet: str | None, alpha: float, gamma: float, lam: float, out: Path, as_json: bool
) -> None:
    """Run the table and both rate neurons on the same episodes.

    LOG is a table with the columns episode, state, reward, next_state and terminated, and optionally
    truncated and action. Without it, the episodes are ten of the 19-state random walk.
    """
    from tdneuron.backends import devices

    if sheet and not log:
        raise InputError("With no LOG, --sheet has no effect. Leave it out.")
    rule = td.TDLambda(alpha=alpha, gamma=gamma, lam=lam)
    if log:
        read = td.tasks.read_transitions(log, sheet=sheet)
        episodes, labels = read.episodes, read.states
    else:
        episodes, labels = td.tasks.RandomWalk(19).sample(10, seed=0), [str(state) for state in range(19)]
    models: dict[str, Any] = {
        "tabular": td.Tabular(),
        "phasic": td.PhasicNeuron(),
        "continuous": td.ContinuousNeuron(),
    }
    refused = {name: reason for name, model in models.items() if (reason := model.refusal(rule, False))}
    neurons = {name: model for name, model in models.items() if name not in ("tabular", *refused)}

    with common.staged(out) as folder:
        # Compiled neurons make every later run quick, and they compile side by side while the table does.
        with devices.compiling([each.circuit_for(rule) for each in neurons.values()]):
            results = {"tabular": td.simulate(rule, episodes, models["tabular"], record="td_error")}
        results |= {
            name: td.simulate(rule, episodes, each, record="td_error") for name, each in neurons.items()
        }
        for name, result in results.items():
            common.save(result.assign_coords(state=("feature", labels)), folder / f"{name}.nc")
        common.save_figure(_draw(rule, episodes, labels, results), folder / "compare.png", dpi=120)
    for name in refused:  # it would pass for this run's
        (out / f"{name}.nc").unlink(missing_ok=True)

    table = results["tabular"]
    gaps = {
        name: {output: float(abs(result[output] - table[output]).max()) for output in ("weights", "td_error")}
        for name, result in results.items()
        if result is not table
    }
    counts = {"episodes": len(episodes), "transitions": table.sizes["transition"], "states": len(labels)}
    if as_json:
        values = {
            name: dict(zip(labels, each.weights.values.tolist(), strict=True))
            for name, each in results.items()
        }
        summary = {"values": values, "largest_gap": gaps, "not_run": refused, "out": str(out)}
        click.echo(common.to_json(rule.parameters() | counts | summary))
        return
    click.echo(f"TD(λ) with α = {alpha:g}, γ = {gamma:g}, λ = {lam:g} on ", nl=False)
    click.echo(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    click.echo(f"{'Largest gap to the table':<28}{'in a value':>12}{'in a δ':>12}")
    for name, gap in gaps.items():
        click.echo(f"{f'  {name} neuron':<28}{gap['weights']:>12.1e}{gap['td_error']:>12.1e}")
    for name, reason in refused.items():
        click.echo(f"The {name} neuron was left out: {reason}.")
    if gamma < 1 and "continuous" in gaps:
        click.echo("At γ < 1 the continuous neuron's gap is expected, and shrinks with α.")
    click.echo(f"Saved the results and compare.png in {out}")


def _draw(rule: Any, episodes: list[Any], labels: list[str], results: dict[str, Any]) -> Any:
    """Recording every synapse through a whole log could fill the memory, so a short stretch is run again."""
    import numpy as np

    from tdneuron.job import SIGNALS
    from tdneuron.plot.style import blank_figure, styled

    episode = next((each for each in reversed(episodes) if each.rewards.any()), episodes[-1])
    end = int(np.flatnonzero(episode.rewards)[-1]) + 1 if episode.rewards.any() else len(episode)
    start = max(0, end - STEPS_SHOWN)
    seen, states = np.unique(episode.states[start : end + 1], return_inverse=True)
    stretch = td.Episode(
        states=states, rewards=episode.rewards[start:end], terminated=len(states) == end - start
    )
    learned = {name: result.weights.values[seen] for name, result in results.items()}
    neuron = td.simulate(rule, stretch, td.PhasicNeuron(), learned["phasic"], SIGNALS)
    table = td.simulate(
        rule, stretch, td.Tabular(), learned["tabular"], ("td_error", "value", "step_weights")
    )

    figure = blank_figure((13, 7))
    left, right = figure.subfigures(1, 2, width_ratios=[1.25, 1])
    td.plot.signals(neuron, table, [labels[state] for state in seen], styled(left.subplots(len(SIGNALS))))
    left.suptitle(
        "The phasic neuron (lines) and the table (circles):\nthe log's last reward again, after learning"
    )
    neurons = [result for name, result in results.items() if name != "tabular"]
    td.plot.weights(neurons, results["tabular"], labels, styled(right.subplots(2, height_ratios=[2.5, 1])))
    right.suptitle(
        f"Learned from {len(episodes):,} episodes\nα = {rule.alpha:g}, γ = {rule.gamma:g}, λ = {rule.lam:g}"
    )
    return figure
