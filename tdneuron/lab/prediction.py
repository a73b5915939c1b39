"""What TD learning predicts for an experiment."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from tdneuron import checks
from tdneuron.circuit.spiking.model import DEFAULT_DWELL, SpikingNeuron
from tdneuron.errors import DivergenceError, InputError
from tdneuron.lab import units
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.readout import Readout
from tdneuron.lab.representations import Microstimuli, Representation
from tdneuron.lab.rules import default_rule
from tdneuron.lab.showing import full_repr
from tdneuron.lab.stability import check_trials
from tdneuron.lab.theories import Theory, on_steps
from tdneuron.model import Model
from tdneuron.rules.rule import Rule
from tdneuron.running.datasets import provenance
from tdneuron.running.simulation import simulate
from tdneuron.tabular.model import Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The result of `predict`.

    `signals` is an xarray Dataset with `td_error`, `value` and `dopamine` over `time`, and the final `weights`. If
    the rule has several values of a parameter, the signals have a dimension for it, as if for a population of cells.
    A `Theory` gives only `td_error` and `dopamine`.
    """

    experiment: Experiment
    signals: xr.Dataset

    def __repr__(self) -> str:
        errors, experiment = self.signals["td_error"], self.experiment
        names = ", ".join(str(name) for name, each in self.signals.items() if "time" in each.dims)
        swept = "".join(
            f", for {size} values of {dim}" for dim, size in errors.sizes.items() if dim != "time"
        )
        return f"<Prediction: {names} in {len(experiment)} steps of {experiment.step:g} s{swept}>"

    def table(self) -> pd.DataFrame:
        """A data frame of the signals at each event, and at each swept value. Events in one step share its δ."""
        events = self.experiment.events
        at_events = (
            self.signals.drop_dims("feature", errors="ignore")
            .isel(time=events["step"].to_numpy())
            .drop_vars(["time", "day"])
        )
        numbers = at_events.to_dataframe(
            ["time", *(dim for dim in at_events.dims if dim != "time")]
        ).reset_index()
        rows = events.drop(columns="step").iloc[numbers.pop("time")].reset_index(drop=True)
        return rows.join(numbers)

    def at(self, times: Any, signal: str = "td_error", day: int = -1) -> xr.DataArray:
        """A signal at any `times` of one day, such as a recording's. Each takes its step's value, or NaN outside the
        day.
        """
        times = units.times("times", times)
        steps = np.ravel(self.experiment.step_at(times, day))
        picked = self._signal(signal).isel(time=steps).where(xr.DataArray(steps >= 0, dims="time"))
        return picked.assign_coords(time=np.ravel(times))

    def around(
        self, event: str, before: float = 0.0, after: float = 0.0, signal: str = "td_error"
    ) -> xr.DataArray:
        """A signal from `before` seconds before each event with this name until `after` seconds after it.

        The dimensions are `occurrence` and `lag`. With neither `before` nor `after`, it is the signal in each
        event's own step, and has no `lag`.
        """
        experiment, step = self.experiment, self.experiment.step
        before, after = (
            units.seconds(name, value, 0, units.LONGEST)
            for name, value in (("before", before), ("after", after))
        )
        window = range(-int(units.step_at(before, step)), units.steps_in(after, step))
        onsets, n_units = (
            experiment.steps_of(event)[:, None],
            self.signals["td_error"].size // len(experiment),
        )
        checks.fits_in_memory(
            f"A window around each {event!r}", (50 + 20 * n_units) * len(onsets) * len(window), "Shorten it."
        )
        lags = np.arange(window.start, window.stop)
        wanted = onsets + lags
        steps = wanted.clip(0, len(experiment) - 1)
        dims = ("occurrence", "lag")
        inside = xr.DataArray(
            (steps == wanted) & (experiment.day[steps] == experiment.day[onsets]), dims=dims
        )
        picked = self._signal(signal).isel(time=xr.DataArray(steps, dims=dims)).where(inside)
        picked = picked.assign_coords(
            occurrence=np.arange(len(onsets)) + 1, lag=("lag", (lags * step).round(9), {"units": "s"})
        )
        return picked if before or after else picked.isel(lag=0, drop=True)

    def _signal(self, name: str) -> xr.DataArray:
        checks.choice(
            "signal", name, [str(each) for each in self.signals if "time" in self.signals[each].dims]
        )
        return self.signals[name].drop_vars(["time", "day"])


def predict(
    experiment: Experiment,
    rule: Rule | Theory | None = None,
    representation: Representation = Microstimuli(),  # noqa: B008 (it is frozen)
    model: Model = Tabular(),  # noqa: B008
    *,
    readout: Readout = Readout(),  # noqa: B008
    initial_weights: Any = None,
    record: str | Iterable[str] = (),
) -> Prediction:
    """Let a rule learn through an experiment, and return its δ, value and dopamine as a `Prediction`.

    δ at step t is `r(t) + γ V(t) - V(t - 1)`, with both values read from the present weights.

    - `rule` is TD(λ) by default, with a horizon of 5 s, a trace of 1 s, and α = 0.2 or as much as is safe for the
      representation.
    - `representation` turns the stimuli into features.
    - `model` carries out the rule. A neuron's dwell is the experiment's step, unless you gave it a `dwell`.
    - `readout` turns δ into what a sensor would show.
    - `initial_weights` is as for `simulate`.
    - `record` names any of the rule's state variables, to keep as further signals.

    A `Theory` may take the rule's place. Its signal is then stored as `td_error`, and only `readout` applies.
    """
    check_parts(experiment, [representation])
    if isinstance(rule, Theory):
        if (representation, model, checks.names(record)) != (
            Microstimuli(),
            Tabular(),
            (),
        ) or initial_weights is not None:
            raise InputError(
                f"{type(rule).__name__} gives its own signal, so it takes no representation, model, "
                "initial_weights or record."
            )
        if not np.isfinite(values := on_steps(rule, experiment)).all():
            raise DivergenceError(f"The signal of {rule!r:.200} blows up, or is not a number.")
        signal = xr.DataArray(values, dims="transition", attrs={"long_name": "signal"})
        return _prediction(experiment, {"td_error": signal}, readout, theory=full_repr(rule))
    rule = rule or default_rule(experiment, representation)
    episodes, model = experiment.episodes(representation), paced(model, experiment.step)
    has_value = "value" in getattr(model, "records", ())
    state = checks.names(record)
    for name in state:
        if name not in getattr(rule, "state", ()):
            raise InputError(
                f"record may name only the rule's state, and {type(rule).__name__} has no {name!r}."
            )
        if name in ("dopamine", "day"):
            raise InputError(
                f"{type(rule).__name__} has {name}, which a prediction uses for something else. Rename it."
            )
    needed = ["td_error", *(["value", "episode_weights"] if has_value else [])]
    try:
        result = simulate(rule, episodes, model, initial_weights, [*needed, *state])
    except DivergenceError:
        check_trials(experiment, representation, rule)  # which names the cause, if α is not it
        raise

    errors = result["td_error"].where(~result["diverged"]).transpose(..., "transition")
    signals = {"td_error": errors} | {name: result[name].where(~result["diverged"]) for name in state}
    if has_value:
        # A step's value is read as it is left. An episode's last step never is, so its weights give that.
        last = sparse.vstack([episode.features[-1:] for episode in episodes], "coo")
        weights = result["episode_weights"].transpose("episode", "feature", ...).values
        ends = np.zeros((len(episodes), *weights.shape[2:]))
        np.add.at(ends, last.row, (weights[last.row, last.col].T * last.data).T)
        value = result["value"].roll(transition=-1)
        value.values[..., experiment.episode_start[1:] - 1] = np.moveaxis(ends, 0, -1)
        signals["value"] = value.where(~result["diverged"]).assign_attrs(long_name="value V")
    signals["weights"] = result["weights"]
    return _prediction(
        experiment, signals, readout, rule=rule, model=model, representation=repr(representation)
    )


def _prediction(
    experiment: Experiment, signals: dict[str, xr.DataArray], readout: Readout, **about: Any
) -> Prediction:
    errors = signals["td_error"]
    days = np.split(errors.values, experiment.day_start[1:-1], axis=-1)
    dopamine = np.concatenate([readout(day, experiment.step) for day in days], axis=-1)
    signals["dopamine"] = errors.copy(data=dopamine).assign_attrs(long_name="predicted dopamine")

    dataset = xr.Dataset(signals).rename(transition="time")
    dataset = dataset.assign_coords(
        time=("time", experiment.time, {"units": "s"}), day=("time", experiment.day)
    )
    about = provenance(**about, readout=full_repr(readout))
    return Prediction(experiment, dataset.assign_attrs(about, step=experiment.step))


def paced(model: Any, step: float) -> Any:
    """A neuron on the experiment's clock, so that the time constants in its equations are real seconds.

    Spiking cells cannot follow a step much shorter than their usual dwell, so for them it runs in slow motion.
    """
    if getattr(model, "dwell", step) is not None:
        return model
    from brian2 import second

    shortest = DEFAULT_DWELL if isinstance(model, SpikingNeuron) else 0
    return replace(model, dwell=max(step, shortest) * second)


def check_parts(experiment: Any, representations: Any) -> None:
    if not isinstance(experiment, Experiment):
        raise InputError(f"Give an Experiment(log, reward=…, cues=…) or a design(…), not {experiment!r:.80}.")
    if not all(isinstance(each, Representation) for each in representations):
        raise InputError(
            "A representation must be one such as CSC() or Microstimuli(). Wrap an array in FeatureArray."
        )
