"""Predicted dopamine."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from tdneuron.errors import InputError
from tdneuron.plot.style import band, mosaic, outline, plain

if TYPE_CHECKING:
    from tdneuron.lab import Prediction

MOST_EVENTS = 5
BEFORE, AFTER = 1.0, 5.0


def prediction(predicted: "Prediction") -> Figure:
    """Draw a result of `lab.predict`: δ and V over the whole log, and δ around each kind of event, early and late."""
    signals, experiment = predicted.signals, predicted.experiment
    if signals["td_error"].ndim > 1:
        raise InputError("This figure is for one unit. For a population, use curves(prediction.around(…)).")
    counts = experiment.events["event"].value_counts(ascending=True)
    others = [name for name in counts.index if counts[name] > 1]
    names = list(dict.fromkeys([*experiment.stimuli, *others]))[:MOST_EVENTS]
    rows = [name for name in ("td_error", "value") if name in signals]
    layout = [*([name] for name in rows), range(len(names))]
    figure, axes = mosaic(layout, (max(8, 2.6 * len(names)), 7), [*[1] * len(rows), 1.6])

    time = experiment.time if not experiment.day[-1] else np.arange(len(experiment)) * experiment.step
    for name in rows:
        axes[name].plot(*outline(time, signals[name].values), linewidth=0.6)
        axes[name].set(ylabel=f"{signals[name].attrs['long_name']}\n(reward units)", xlabel="time (s)")
    for k, name in enumerate(names):
        around = predicted.around(name, BEFORE, AFTER)
        third = max(1, len(around) // 3)
        for label, part in {"first third": around[:third], "last third": around[-third:]}.items():
            band(axes[k], around["lag"].values, part.values, label=label)
        axes[k].set(title=plain(f"{name:.30}"), xlabel="time from the event (s)")
        axes[k].sharey(axes[0])
    axes[0].set_ylabel("mean TD error δ (reward units)")
    axes[0].legend(frameon=False, fontsize="small")
    return figure
