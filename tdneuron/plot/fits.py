"""What a fit shows, for one animal or a cohort."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tdneuron import lab
from tdneuron.errors import InputError
from tdneuron.lab.fitting.observed import are_neighbours
from tdneuron.plot.style import PALETTE, band, label_logs, label_of, mosaic, plain
from tdneuron.plot.theories import comparison

if TYPE_CHECKING:
    from tdneuron.lab import CohortFit, Comparison, Fit

MOST_EVENTS, MOST_PARAMETERS, MOST_NAMED = 3, 6, 6
BINS, BEFORE, AFTER = 12, 1.0, 4.0
RUNG_COLORS = ("0.75", PALETTE[1], PALETTE[2], PALETTE[0])
LOOKS: dict[str, dict[str, Any]] = {
    "recorded": {"label": "recording", "color": "0.3"},
    "no_learning_held_out": {"label": "no learning, held out", "color": PALETTE[1], "linestyle": "--"},
    "held_out": {"label": "model, held out", "color": PALETTE[0]},
}
IN_SECONDS = {"gamma": "horizon of γ (s)", "lam": "trace of λ (s)"}


def fit(fitted: "Fit | CohortFit | Comparison") -> Figure:
    """Draw a result of `lab.fit`, `lab.fit_cohort` or `lab.compare_theories`.

    For a fit, it shows the held-out R² of the model beside simpler ones, the recording against the model across
    learning, and how well each parameter is determined. For a comparison, it shows each theory's gain over no
    learning, and how far each lies behind the best.
    """
    if isinstance(fitted, lab.Comparison):
        return comparison(fitted)
    if isinstance(fitted, lab.CohortFit):
        return _cohort(fitted) if len(fitted.fits) > 1 else _animal(*fitted.fits.values())
    if not isinstance(fitted, lab.Fit):
        raise InputError(f"Give the result of lab.fit, fit_cohort or compare_theories, not {fitted!r:.80}.")
    return _animal(fitted)


def _animal(fitted: "Fit") -> Figure:
    names, parameters = _stimuli([fitted]), list(fitted.ranges)[:MOST_PARAMETERS]
    layout = [
        ["ladder", "trace"],
        [(kind, name) for name in names for kind in ("around", "course")],
        [("profile", name) for name in parameters],
    ]
    figure, axes = mosaic([row for row in layout if row], (max(11, 4.8 * len(names)), 8.5))

    bars = axes["ladder"].barh(list(fitted.ladder), list(fitted.ladder.values()), color=RUNG_COLORS)
    axes["ladder"].bar_label(bars, fmt="%.3f", fontsize="small", padding=2)
    verdict = "helps" if fitted.learning_helps else "is not shown"
    axes["ladder"].set(xlabel="held-out R²", title=f"Learning {verdict} (t = {fitted.learning_t:.1f})")
    axes["ladder"].margins(x=0.15)
    axes["ladder"].locator_params(axis="x", nbins=5)
    axes["ladder"].invert_yaxis()

    traces = fitted.traces
    middle = traces.iloc[len(traces) // 2]
    shown = traces[(traces["day"] == middle["day"]) & (abs(traces["time"] - middle["time"]) < 30)]
    gaps: Any = np.flatnonzero(~are_neighbours(shown["step"].to_numpy())) + 1 if len(shown) > 1 else []
    for column in LOOKS:
        line = np.insert(shown[["time", column]].to_numpy(), gaps, np.nan, axis=0)
        axes["trace"].plot(*line.T, linewidth=0.8, **LOOKS[column])
    axes["trace"].legend(frameon=False, fontsize="small", loc="upper center", ncols=3, columnspacing=1)
    axes["trace"].margins(y=0.15)
    axes["trace"].set(xlabel="time (s)", ylabel="signal (as recorded)", title="The middle minute")

    for name in names:
        _draw_around(axes["around", name], fitted, name)
        _draw_course(axes["course", name], [fitted], name)
    if names:
        axes["around", names[0]].legend(frameon=False, fontsize="small")
    for name in parameters:
        _draw_profile(axes["profile", name], fitted, name)
    if parameters:
        axes["profile", parameters[0]].set_ylabel("worse than the best fit\n(standard errors)")
        axes["profile", parameters[0]].legend(frameon=False, fontsize="small")
    return figure


def _cohort(cohort: "CohortFit") -> Figure:
    fits = list(cohort.fits.values())
    names, parameters = _stimuli(fits), list(cohort.ranges)[:MOST_PARAMETERS]
    layout = [
        ["ladder", "gains"],
        [("course", name) for name in names],
        [("value", name) for name in parameters],
    ]
    figure, axes = mosaic([row for row in layout if row], (11, 8.5))
    is_named = len(fits) <= MOST_NAMED
    colors, places = (
        PALETTE[: len(fits)] if is_named else ["0.6"] * len(fits),
        np.linspace(-0.25, 0.05, len(fits)),
    )

    for (subject, each), color, place in zip(cohort.fits.items(), colors, places, strict=True):
        axes["ladder"].plot(
            list(each.ladder), list(each.ladder.values()), ".-", color=color, label=plain(f"{subject:.20}")
        )
        gains = [each.held_out_r2 - each.ladder[rung] for rung in cohort.tests]
        axes["gains"].plot(np.arange(len(gains)) + place, gains, "o", color=color)
    axes["ladder"].set(ylabel="held-out R²", title="Each animal, from the simplest model up")
    if is_named:
        axes["ladder"].legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    for k, test in enumerate(cohort.tests.values()):
        _draw_mean(axes["gains"], k, test.gain, test.low, test.high)
    axes["gains"].axhline(0, color="0.6", linewidth=0.8)
    axes["gains"].set_xticks(
        [0, 1], [f"over {rung}\np = {test.p:.2g}" for rung, test in cohort.tests.items()]
    )
    axes["gains"].set(
        ylabel="gain in held-out R²", title="The model's gain: mean and 95% interval", xlim=(-0.6, 1.6)
    )

    for name in names:
        _draw_course(axes["course", name], fits, name)
    if names:
        first = axes["course", names[0]]
        low, high = first.get_ylim()
        first.set_ylim(low, high + 0.3 * (high - low))  # room for the legend, above the data
        first.legend(frameon=False, fontsize="small", loc="upper center", ncols=2, columnspacing=1)
    for name in parameters:
        ax, estimate = axes["value", name], cohort.parameters[name]
        label, scale, shown = _axis_of(fits[0], name)
        faces = [color if each.learning_helps else "none" for color, each in zip(colors, fits, strict=True)]
        ax.scatter(places, shown(cohort.values[name]), facecolors=faces, edgecolors=colors)
        if cohort.learning_helps and len(cohort.learners) > 1:
            _draw_mean(ax, 0, *shown(estimate[:3]))
        ax.set(yscale=scale, ylabel=label, xticks=[], xlim=(-0.5, 0.5))
        label_logs(ax.yaxis)
        ax.set_title(_determined(estimate), fontsize="medium")
    if parameters and len(cohort.learners) < len(fits):
        axes["value", parameters[0]].set_xlabel("hollow: learning is not shown", fontsize="small")
    return figure


def _stimuli(fits: list["Fit"]) -> list[str]:
    """The cues and rewards that every animal met while it was recorded."""
    seen = [set(each.events.dropna(subset="response")["event"]) for each in fits]
    return [name for name in fits[0].prediction.experiment.stimuli if name in set.intersection(*seen)][
        -MOST_EVENTS:
    ]


def _recorded(fitted: "Fit", name: str) -> pd.DataFrame:
    """The events of this name that the animal sensed, and that have a response."""
    sensed = fitted.prediction.experiment.perceived(name)
    return fitted.events.loc[sensed.index].assign(step=sensed["step"]).dropna(subset="response")


def _draw_around(ax: Any, fitted: "Fit", name: str) -> None:
    experiment, traces = fitted.prediction.experiment, fitted.traces.set_index("step")
    lags = np.arange(-round(BEFORE / experiment.step), round(AFTER / experiment.step) + 1)
    onsets = _recorded(fitted, name)["step"].to_numpy()
    third = max(1, len(onsets) // 3)
    for label, part, color in (
        ("first third", onsets[:third], PALETTE[4]),
        ("last third", onsets[-third:], PALETTE[6]),
    ):
        rows = traces.reindex((part[:, None] + lags).ravel())
        for column, background, style in (
            ("recorded", "background", "-"),
            ("held_out", "held_out_background", ":"),
        ):
            mean = (rows[column] - rows[background]).groupby(np.tile(lags, len(part))).mean()
            text = label if column == "recorded" else "model" if color == PALETTE[6] else None
            ax.plot(lags * experiment.step, mean, style, color=color, label=text, linewidth=1.2)
    ax.set(title=plain(f"{name:.30}"), xlabel="time from the event (s)", ylabel="mean signal (as recorded)")


def _draw_course(ax: Any, fits: list["Fit"], name: str) -> None:
    """Means in equal parts of the recorded events. The error is across animals, if there are several."""
    tables = [_recorded(each, name).rename(columns={"response": "recorded"})[list(LOOKS)] for each in fits]
    n_bins = min(BINS, *map(len, tables))
    grouped = [table.groupby(np.arange(len(table)) * n_bins // len(table)) for table in tables]
    x = (np.arange(n_bins) + 0.5) / n_bins * (len(tables[0]) if len(fits) == 1 else 100)
    for column, look in LOOKS.items():
        means = np.array([each[column].mean() for each in grouped])
        if column != "recorded":
            ax.plot(x, means.mean(axis=0), **look)
        elif len(fits) == 1:
            ax.errorbar(x, means[0], grouped[0][column].sem(), fmt="o", markersize=3, **look)
        else:
            band(
                ax,
                x,
                means,
                marker="o",
                markersize=3,
                linestyle="",
                **look | {"label": "recording ± s.e."},
            )
    ax.margins(y=0.15)
    xlabel = "recorded events, in order" if len(fits) == 1 else "through each animal's recorded events (%)"
    ax.set(title=plain(f"{name:.20}, across learning"), xlabel=xlabel, ylabel="signal in the first second")


def _draw_profile(ax: Any, fitted: "Fit", name: str) -> None:
    label, scale, shown = _axis_of(fitted, name)
    for candidate, rows in fitted.profiles[fitted.profiles["parameter"] == name].groupby(
        "representation", sort=False
    ):
        ax.plot(
            shown(rows["value"]),
            rows["standard_errors"].clip(upper=20),
            ".-",
            label=plain(f"{candidate:.24}"),
        )
    estimate = fitted.parameters[name]
    if fitted.learning_helps:
        ax.axvspan(*shown(estimate[1:3]), color="0.92", zorder=0)
    ax.axhline(2, color="0.6", linewidth=0.8)
    ax.set(xscale=scale, xlabel=label, ylim=(-0.1, 5))
    label_logs(ax.xaxis)
    ax.set_title(_determined(estimate), fontsize="medium")


def _draw_mean(ax: Any, place: float, mean: float, low: float, high: float) -> None:
    ax.plot([place + 0.25] * 2, [low, high], color="black")
    ax.plot(place + 0.25, mean, "s", color="black")


def _axis_of(fitted: "Fit", name: str) -> tuple[str, str, Any]:
    """A parameter's label and scale, and the function that places its values. A rule's γ and λ go in seconds."""
    step = fitted.prediction.experiment.step
    if fitted.rule and name in IN_SECONDS:
        return (
            IN_SECONDS[name],
            "log",
            lambda values: lab.time_constant(np.clip(values, 1e-4, 1 - 1e-9), step),
        )
    return (
        label_of(name),
        "log" if fitted.ranges[name].scale == "log" else "linear",
        np.asarray,
    )


def _determined(estimate: Any) -> str:
    return "determined" if estimate.determined else "not determined"
