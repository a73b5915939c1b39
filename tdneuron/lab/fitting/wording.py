"""What the data do and do not show, in plain words."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from tdneuron.lab.fitting.profiles import Estimate
from tdneuron.ranges import Range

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
    lines = _ladder(fit.ladder, fit.theory)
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
    title = f"Best fit to the whole recording, with {fit.representation}, and 95% intervals:"
    lines += _parameters(title, fit.parameters if fit.learning_helps else None, fit.fixed, fit.ranges)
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
    if cohort.learners and not cohort.learning_helps:
        verdicts = [
            f"The data do not establish learning ({evidence[0]}). On its own data, learning helps in "
            f"{len(cohort.learners)} of {n} animals."
        ]
    lines += _wrapped(f"Across animals, t{verdicts[0][1:]}", *verdicts[1:])
    lines += _wrapped(*(f"Subject {name}: {note}" for name, fit in cohort.fits.items() for note in fit.notes))
    title = f"Means and 95% intervals of the {len(cohort.learners)} that learn, with {cohort.representation}:"
    estimates = cohort.parameters if cohort.learning_helps and len(cohort.learners) > 1 else None
    return "\n".join(lines + _parameters(title, estimates, first.fixed, cohort.ranges))


def of_comparison(comparison: Any) -> str:
    scores, first = comparison.scores, comparison.scores.columns[0]
    behind = comparison.differences.set_index(["theory", "other"]).loc[first]
    lines = [f"{'':<20}{'held-out R²':>12}   learning helps   behind {first:.18}, and the 95% interval"]
    for name, score in scores.mean().items():
        gap = "" if name == first else "{gain:7.4f}   {low:.4f} to {high:.4f}".format(**behind.loc[name])
        helps = "yes" if comparison.learning_helps[name] else "not shown"
        helps = "upside down" if comparison.cohorts[name].is_contrary else helps
        lines += [f"  {name:<18.18}{score:>12.4f}   {helps:<17}{gap}".rstrip()]
    means = comparison.cohorts[first].summary()["mean_held_out_r2"]
    lines += [f"  {f'({rung})':<18}{means[rung]:>12.4f}" for rung in ("history", "no learning")]
    across = "animals" if len(scores) > 1 else "stretches of time"
    verdict = " ".join([*_standing(comparison), f"The intervals are across {across}."])
    notes = [
        (key, note)
        for each in comparison.cohorts.values()
        for key, fit in each.fits.items()
        for note in fit.notes
    ]
    shared = [each for each in dict.fromkeys(notes) if notes.count(each) == len(comparison.cohorts)]
    return "\n".join(lines + _wrapped(verdict, *(f"Subject {key}: {note}" for key, note in shared)))


def _standing(comparison: Any) -> Iterator[str]:
    """A contrary theory may have the best score of all, so each claim says which theories it covers."""
    contrary = [name for name in comparison.scores if comparison.cohorts[name].is_contrary]
    if contrary:
        where = " in at least half of the animals" * (len(comparison.scores) > 1)
        yield (
            f"The signal of {_listed(contrary, 'and')} fits upside down{where}, and gains on no learning that "
            "way. Such a theory runs against the recording, and cannot win."
        )
    if not comparison.contenders:
        yield "No theory is left, so none wins."
        return
    first, *close = comparison.contenders
    best = comparison.cohorts[first].verdicts
    if close:
        yield f"These data cannot tell {first} from {_listed(close, 'or')}."
    elif len(comparison.cohorts) - len(contrary) > 1:
        yield f"{first} predicts reliably better than every other theory {'that is left' if contrary else 'here'}."
    else:
        yield f"Only {first} is left."
    if not best.learning_helps:
        yield f"{first} is not shown to beat no learning, so no theory wins."
        return
    yield f"{first} reliably beats no learning{'' if close else ', so it wins'}."
    if not best.beats_history:
        yield "But it does not reliably beat a plain description by the last interval and outcome."


def _ladder(scores: Mapping[str, float], theory: str) -> list[str]:
    meanings = MEANINGS | {"model": f"no learning, and the signal of {theory:.16}"}
    return [
        "Held-out R²",
        *(f"  {rung:<13}{meanings[rung]:<47}{score:>8.4f}" for rung, score in scores.items()),
    ]


def _verdicts(theory: str, helps: bool, beats_history: bool, of_learning: str, of_history: str) -> list[str]:
    if not helps:
        return [
            f"The data do not show learning as {theory} describes it, over fixed responses under a slow gain "
            f"({of_learning}). Learning may be absent, or of another kind, or too weak to see here."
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
    title: str,
    estimates: Mapping[str, Estimate] | None,
    fixed: Mapping[str, float],
    ranges: Mapping[str, Range],
) -> list[str]:
    lines = ["These data determine no parameter."] if estimates is None else [title] * bool(estimates)
    for name, (value, low, high, determined) in (estimates or {}).items():
        is_at_edge = name in ranges and (low <= ranges[name].low or high >= ranges[name].high)
        note = "" if determined else "not determined" + ": it reaches the edge of the search" * is_at_edge
        label = f"{name} (s)" if name in IN_SECONDS else name
        lines += [
            f"  {label:<15}{_shown(value):>10}   {f'{_shown(low)} to {_shown(high)}':<24}{note}".rstrip()
        ]
    lines += [f"  {name:<15}{_shown(value):>10}   fixed" for name, value in fixed.items()]
    return lines + ["These intervals hold only if the theory and its representation are right."] * bool(
        estimates
    )


def _listed(names: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _shown(value: float) -> str:
    """Three digits, or enough to tell a decay factor from 1."""
    return f"{value:.5g}" if 0.9 < value < 1 or value > 999 else f"{value:.3g}"


def _wrapped(*paragraphs: str) -> list[str]:
    return [textwrap.fill(each, 100) for each in paragraphs]
