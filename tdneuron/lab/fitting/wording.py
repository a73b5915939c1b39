"""What the data do and do not show, in plain words."""

import textwrap
from collections.abc import Mapping
from typing import Any

from tdneuron.lab.fitting.profiles import Estimate
from tdneuron.lab.ranges import Range

# Each rung, and its column in a fit's traces.
RUNGS = {
    "events": "baseline_held_out",
    "no learning": "no_learning_held_out",
    "history": "history_held_out",
    "model": "held_out",
}
MEANINGS = {
    "events": "a fixed response to each kind of event",
    "no learning": "those, under a slow gain",
    "history": "no learning, and the last interval and outcome",
}
IN_SECONDS = ("horizon", "trace", "tau_z")


def of_fit(fit: Any) -> str:
    lines = _ladder(fit.ladder, fit.theory, "Held-out R²")
    if len(fit.support) > 1:
        lines += [
            f"    {f'{name:.30} alone (support {fit.support[name]:.0%})':<58}{score:>8.4f}"
            for name, score in fit.held_out_r2_of.items()
        ]
    lines += _wrapped(
        *_verdicts(
            fit.theory,
            fit.learning_helps,
            fit.beats_history,
            f"t = {fit.learning_t:.1f}",
            f"t = {fit.history_t:.1f}",
        ),
        *fit.notes,
    )
    if fit.parameters:
        lines += [f"Best fit to the whole recording, with {fit.representation}, and 95% intervals:"]
    lines += _parameters(fit.parameters, fit.fixed, fit.ranges, fit.learning_helps)
    if fit.neuron_gap is not None:
        lines += [
            f"On the neuron, the best fit's δ differs from the table's by at most {fit.neuron_gap:.1e}."
        ]
    return "\n".join(lines)


def of_cohort(cohort: Any) -> str:
    table, n = cohort.animals, len(cohort.fits)
    name, first = next(iter(cohort.fits.items()))
    if n == 1:
        return f"{name} is the only animal, so nothing can be tested across animals.\n{of_fit(first)}"
    lines = [f"{'Held-out R²':<20}" + "".join(f"{rung:>13}" for rung in RUNGS) + "   learning helps"]
    for name, fit in cohort.fits.items():
        scores = "".join(f"{score:>13.4f}" for score in fit.ladder.values())
        lines += [f"  {name:<18.18}{scores}   {'yes' if fit.learning_helps else 'not shown'}"]
    lines += [
        f"  {'mean':<18}" + "".join(f"{table[f'{column}_r2'].mean():>13.4f}" for column in RUNGS.values())
    ]
    evidence = [
        f"a gain in R² of {each.gain:.4f}, 95% interval {each.low:.4f} to {each.high:.4f}, p = {each.p:.2g}, "
        f"and higher in {each.higher} of {n} animals"
        for each in cohort.tests.values()
    ]
    verdicts = _verdicts(first.theory, cohort.learning_helps, cohort.beats_history, *evidence)
    lines += _wrapped(f"Across animals, t{verdicts[0][1:]}", *verdicts[1:])
    if not cohort.learning_helps and (helped := int(table["learning_helps"].sum())):
        lines += _wrapped(
            f"On its own data, learning helps in {helped} of {n} animals. More animals would tell more."
        )
    lines += _wrapped(*(f"Subject {name}: {note}" for name, fit in cohort.fits.items() for note in fit.notes))
    if cohort.parameters:
        lines += [f"Group means, with {cohort.representation}, and 95% intervals across animals:"]
    return "\n".join(lines + _parameters(cohort.parameters, first.fixed, first.ranges, cohort.learning_helps))


def _ladder(scores: Mapping[str, float], theory: str, title: str) -> list[str]:
    meanings = MEANINGS | {"model": f"no learning, and the signal of {theory:.16}"}
    return [title, *(f"  {rung:<13}{meanings[rung]:<47}{score:>8.4f}" for rung, score in scores.items())]


def _verdicts(theory: str, helps: bool, beats_history: bool, of_learning: str, of_history: str) -> list[str]:
    if not helps:
        return [
            f"The data do not show learning. {theory} predicts held-out minutes no better than fixed responses under "
            f"a slow gain do, beyond chance ({of_learning}). Learning may be absent, or too weak to see here."
        ]
    history = (
        f"It also beats a plain description by the last interval and outcome ({of_history}). That does not rule out "
        "other theories."
        if beats_history
        else f"But it does not reliably beat a plain description by the last interval and outcome ({of_history}), "
        "so these data do not single it out."
    )
    return [
        f"The responses change in a way that {theory} predicts, and that a slow gain does not ({of_learning}).",
        history,
    ]


def _parameters(
    estimates: Mapping[str, Estimate], fixed: Mapping[str, float], ranges: Mapping[str, Range], helps: bool
) -> list[str]:
    lines = []
    for name, (value, low, high, determined) in estimates.items():
        is_at_edge = helps and name in ranges and (low <= ranges[name].low or high >= ranges[name].high)
        note = "" if determined else "not determined" + ": it reaches the edge of the search" * is_at_edge
        label = f"{name} (s)" if name in IN_SECONDS else name
        lines += [f"  {label:<15}{value:>10.4g}   {f'{low:.4g} to {high:.4g}':<24}{note}".rstrip()]
    return lines + [f"  {name:<15}{value:>10.4g}   fixed" for name, value in fixed.items()]


def _wrapped(*paragraphs: str) -> list[str]:
    return [textwrap.fill(each, 100) for each in paragraphs]
