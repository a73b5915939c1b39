"""`tdneuron choices`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import tdneuron as td
from tdneuron.cli import common, lab

# Each rule, and what it needs besides alpha and gamma.
RULES: dict[str, tuple[str, dict[str, float]]] = {
    "sarsa-lambda": ("SarsaLambda", {"lam": 0.5}),
    "sarsa": ("Sarsa", {}),
    "q-learning": ("QLearning", {}),
    "watkins": ("WatkinsQLambda", {"lam": 0.5}),
    "true-online-sarsa": ("TrueOnlineSarsa", {"lam": 0.5}),
    "expected-sarsa": ("ExpectedSarsaLambda", {"lam": 0.5}),
    "tree-backup": ("TreeBackup", {"lam": 0.5}),
    "retrace": ("Retrace", {"lam": 0.5}),
    "actor-critic": ("ActorCritic", {"lam": 0.5, "actor_alpha": 1.0}),
}
POOLINGS = {
    "none": "to each subject alone",
    "partial": "under a group prior",
    "complete": "with one set of parameters for all",
}


@click.command()
@click.argument("log", type=common.FILE)
@common.sheet
@click.option("--rule", type=click.Choice(list(RULES), case_sensitive=False), default="sarsa-lambda")
@click.option(
    "--pooling",
    type=click.Choice(list(POOLINGS), case_sensitive=False),
    default="none",
    help="Fit each subject alone, or under a group prior, or all with one set of parameters.",
)
@click.option(
    "--free",
    multiple=True,
    metavar="NAME",
    help="Fit this too: gamma (otherwise 1), stickiness or initial_weight (otherwise 0). Repeat it for each.",
)
@click.option(
    "--fix", multiple=True, metavar=lab.VALUE, help="Hold a parameter, as in lam=1. Repeat it for each."
)
@click.option("--bound", multiple=True, metavar=lab.BOUNDS, help="Search for a parameter between these.")
@click.option(
    "--missed", multiple=True, metavar="ACTION", help="An action that marks a missed choice, as blanks do."
)
@click.option(
    "--available",
    type=click.Choice(["all", "seen"], case_sensitive=False),
    help="Whether each state offers all the actions, or only those that are seen in it.",
)
@click.option("--starts", default=10, help="Starting points for each search.")
@click.option("--folds", default=5, help="Folds for the held-out likelihood, or 0 for none.")
@common.workers
@common.out_folder("results/choices")
@common.as_json
def choices(
    log: Path,
    sheet: str | None,
    rule: str,
    free: tuple[str, ...],
    fix: tuple[str, ...],
    bound: tuple[str, ...],
    missed: tuple[str, ...],
    out: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a learning rule to each subject's choices, and export δ and the values as regressors.

    LOG is a table with a row for each choice, and the columns subject, episode (or trial), action and reward. A task
    with several states also needs state. The rule's step sizes, lam and the softmax's temperature are fitted.
    """
    from tdneuron.io.tables import write_table

    read, (kind, numbers) = td.read_choices(log, missed=missed or None, sheet=sheet), RULES[rule]
    with common.staged(out) as folder:
        result = td.fit_choices(
            getattr(td, kind)(alpha=0.3, gamma=1, **numbers),
            read,
            [..., *free],
            fixed=lab.values_of(fix),
            bounds=lab.numbers(bound, lab.BOUNDS),  # type: ignore[arg-type]
            **options,
        )
        summary = _summary(result)
        common.save(result, folder / "choices.nc")
        write_table(td.subject_table(result), folder / "subjects.csv")
        write_table(td.regressors(result), folder / "regressors.csv")
        common.save_json(summary, folder / "choices.json")
        common.save_figure(td.plot.choices(result), folder / "choices.png", dpi=110)

    if as_json:
        click.echo(common.to_json(summary | {"out": str(out)}))
        return
    click.echo(f"States: {', '.join(read.states):.200}. Actions: {', '.join(read.actions):.200}.")
    click.echo(f"{kind}, fitted {POOLINGS[options['pooling']]}.")
    click.echo("\n".join(_lines(result, summary)))
    click.echo(f"Saved subjects.csv, regressors.csv, choices.json, choices.nc and choices.png in {out}")


def _summary(result: Any) -> dict[str, Any]:
    from tdneuron.choices.results import COUNTS, SCORES

    table = td.subject_table(result)
    return {name: table[name].sum().item() for name in (*COUNTS, *SCORES) if name in table} | {
        "neuron_gap": table["neuron_gap"].max().item(),
        "group": {name[6:]: each.item() for name, each in result.items() if name.startswith("group_")},
        "subjects": table.to_dict("records"),
    }


def _lines(result: Any, summary: dict[str, Any]) -> Iterator[str]:
    from tdneuron.choices.results import free_parameters

    table, group = td.subject_table(result), summary["group"]
    yield f"Subjects: {len(table):,}. Free choices: {summary['n_choices']:,}. Missed: {summary['n_missed']:,}."
    if len(idle := table["subject"][table["n_choices"] == 0]):
        yield f"These subjects made no free choice, and have no estimates: {', '.join(idle):.200}."
    if free := free_parameters(result):
        titles = ("group", "its 95% interval") if group else ("median subject", "median 95% interval")
        yield f"  {'':<16}{titles[0]:>14}   {titles[1]}"
    for name in free:
        value, low, high = (
            group[key] if group else table[key].median() for key in (name, f"{name}_low", f"{name}_high")
        )
        yield f"  {name:<16}{value:>14.3g}   {low:.3g} to {high:.3g}"
    names = {
        "log_likelihood": "fitted",
        "held_out_log_likelihood": "held out",
        "chance_log_likelihood": "by chance",
    }
    scores = (f"{summary[key]:,.1f} {name}" for key, name in names.items() if key in summary)
    yield f"Log likelihood: {', '.join(scores)}."
    if "held_out_log_likelihood" in table:
        beaten = (table["held_out_log_likelihood"] > table["chance_log_likelihood"]).sum()
        yield f"Held-out choices are predicted better than by chance in {beaten} of {len(table) - len(idle)} subjects."
    yield f"The neuron repeats these fits to within {summary['neuron_gap']:.1e}."
