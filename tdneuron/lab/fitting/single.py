"""`fit`: from one animal's experiment and recordings to its `Fit`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tdneuron.checks import Floats
from tdneuron.circuit.neurons import PhasicNeuron
from tdneuron.lab.experiment import Experiment
from tdneuron.lab.fitting import ladder, tables
from tdneuron.lab.fitting.profiles import CLEARLY, Estimate, interval, with_seconds
from tdneuron.lab.fitting.result import Fit
from tdneuron.lab.fitting.space import GAIN
from tdneuron.lab.fitting.study import Animal, Procedure, Study
from tdneuron.lab.prediction import Prediction, predict
from tdneuron.lab.readout import Readout
from tdneuron.lab.representations import Representation
from tdneuron.lab.rule_theory import RuleTheory
from tdneuron.lab.theories import Theory
from tdneuron.model import Model
from tdneuron.rules.trace_rule import TraceRule
from tdneuron.running.simulation import simulate


def fit(
    experiment: Experiment,
    recording: Any,
    representations: Mapping[str, Representation] | None = None,
    *,
    theory: TraceRule | Theory | str | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    covariates: Mapping[str, Any] | None = None,
    kernel: float = 2.0,
    clock: str = "check",
    confirm_on: Model | None = PhasicNeuron(),
    progress: bool = False,
) -> Fit:
    """Ask whether a theory explains a recording better than fixed responses do, and fit its parameters. Returns a
    `Fit`.

    - `recording` is anything that `read_recording` takes. For several days it is a list, with None for a day that has
      no recording.
    - `representations` is a dict of those on which to try a rule, such as `{"csc": CSC()}`. By default, the usual
      ones are compared.
    - `theory` is TD(λ) by default. It may be any `TraceRule` or `Theory`, or a name such as "anccr".
    - `fixed` holds parameters at values, as in `{"lam": 0}`.
    - `bounds` sets the range in which to search for others, as in `{"alpha": (0.01, 1)}`.
    - `covariates` is a dict of further signals, such as speed, that all the compared models may use. Each is given as
      `recording` is, or as an array with a value for each step.
    - `kernel` is the number of seconds over which the sensor's response to the theory's signal may take any shape.
    - `clock` says what to do about a recording whose clock is offset or drifts: "check" refuses it, "correct" moves
      it, and "trust" does not look.
    - `confirm_on` is the model on which a rule's best fit is run again, as a check on the table. None skips that.
    - `progress` shows a progress bar.
    """
    procedure = Procedure(
        representations=representations,
        theory=theory,
        fixed=fixed,
        bounds=bounds,
        kernel=kernel,
        clock=clock,
        confirm_on=confirm_on,
    )
    return fitted(Study(Animal(experiment, recording, covariates), procedure), progress)


def fitted(study: Study, progress: bool = False) -> Fit:
    bar = tqdm(total=ladder.n_stages(study), unit="stage", disable=not progress)
    # These matrices are so narrow that BLAS's threads only get in each other's way.
    with bar, threadpool_limits(1):
        climbed = ladder.climb(study, bar.update)
    observed, rungs = study.observed, climbed.held_out
    scores = {f"{name}_r2": observed.r2(each) for name, each in rungs.items()}
    space, (point, solution) = study.candidates[climbed.best], climbed.found[climbed.best]
    assert solution.signal
    t, beats = {}, {}
    for name in ("no_learning", "history"):
        t[name] = observed.advantage(rungs["held_out"], rungs[f"{name}_held_out"])
        beats[name] = t[name] > observed.critical and scores["held_out_r2"] > scores[f"{name}_held_out_r2"]
    # The kernel is free to turn a theory upside down, with the events' kernels making up the difference.
    own_part = solution.signal.blurred(solution.kernel, climbed.training.whole.places)
    is_upside_down = bool(own_part @ climbed.training.whole.target < 0)
    helps, is_contrary = beats["no_learning"] and not is_upside_down, beats["no_learning"] and is_upside_down

    gain = climbed.training.whole.gain(solution.gain_terms)
    traces = tables.traces(study, climbed, gain)
    sensor = (
        solution.signal.by_lag(solution.kernel) * gain.mean() / (abs(climbed.signals.shown(point)).max() or 1)
    )
    values = space.values(point)
    readout = Readout(
        baseline=traces["background"].mean(),
        negative_gain=values.pop(GAIN),
        kernel=sensor[-study.lags.start :],
    )
    theory = space.theory.at(**values)
    prediction, gap = _predicted(study, theory, readout)

    rule = theory.rule if isinstance(theory, RuleTheory) else None
    return Fit(
        theory=type(rule or theory).__name__.replace("TDLambda", "TD(λ)"),
        representation=climbed.best,
        **scores,
        learning_helps=helps,
        beats_history=helps and beats["history"],
        is_upside_down=is_upside_down,
        is_contrary=is_contrary,
        learning_t=t["no_learning"],
        history_t=t["history"],
        parameters=_estimates(study, climbed, helps),
        fixed={name: float(value) for name, value in space.fixed.items()},
        ranges=space.ranges,
        held_out_r2_of={name: observed.r2(each) for name, each in climbed.held_out_of.items()},
        support=climbed.support,
        values_of={name: study.candidates[name].values(each.point) for name, each in climbed.found.items()},
        neuron_gap=gap,
        notes=[*study.notes, *_cautions(study, traces, sensor * helps, is_contrary)],
        rule=rule,
        readout=readout,
        prediction=prediction,
        traces=traces,
        events=tables.events(prediction, traces),
        kernels=tables.kernels(study, climbed, sensor, gain.mean()),
        profiles=tables.profiles(study, climbed),
    )


def _predicted(study: Study, theory: Theory, readout: Readout) -> tuple[Prediction, float | None]:
    """Also gives the largest difference in δ between the table and the confirming model."""
    experiment = study.experiment
    if not isinstance(theory, RuleTheory):
        return predict(experiment, theory, readout=readout), None
    rule, representation, start = theory.rule, theory.representation, theory.initial_weight
    prediction = predict(experiment, rule, representation, readout=readout, initial_weights=start)
    if study.confirm_on is None:
        return prediction, None
    confirmed = simulate(rule, experiment.episodes(representation), study.confirm_on, start, "td_error")
    return prediction, float(
        np.abs(confirmed["td_error"].values - prediction.signals["td_error"].values).max()
    )


def _estimates(study: Study, climbed: ladder.Climbed, learning_helps: bool) -> dict[str, Estimate]:
    """Each interval spans those under every representation that the recording does not rule out."""
    space, critical = study.candidates[climbed.best], study.observed.critical
    values, estimates = space.values(climbed.found[climbed.best].point), {}
    for k, (name, allowed) in enumerate(space.ranges.items()):
        ends = [interval(each[k], critical) for each in climbed.profiles.values()]
        if not learning_helps:  # then the optimum may be a ripple in the noise, however sharp it looks
            ends = [(0, 1)]
        low, high = allowed.value(np.min(ends)), allowed.value(np.max(ends))
        outer = [interval(each[k], CLEARLY * critical) for each in climbed.profiles.values()]
        is_closed = bool(np.min(outer) > 0 and np.max(outer) < 1)
        estimates[name] = Estimate(values[name], low, high, is_closed and allowed.determines(low, high))
    is_rule = isinstance(space.theory, RuleTheory)
    return with_seconds(estimates, space.fixed, study.experiment.step) if is_rule else estimates


def _cautions(study: Study, traces: pd.DataFrame, sensor: Floats, is_contrary: bool) -> Iterator[str]:
    experiment, observed = study.experiment, study.observed
    for rows in observed.days:
        day, own = observed.rows(rows), traces.iloc[rows]
        if day.advantage(own["no_learning_held_out"].to_numpy(), own["held_out_background"].to_numpy()) < 1:
            yield (
                f"{experiment.on_day(experiment.day[day.steps[0]])}The recording shows no reliable response to any "
                "event. Check that it belongs with this log, and is on the same clock."
            )
    if spread := np.ptp(traces["delay"]):
        yield (
            f"The responses' delay varies by {spread:.2g} s between days or within one, as it would if the "
            "clocks did. The rungs from no learning up allow for that."
        )
    if is_contrary:
        yield (
            "The model does predict better, but only with its signal upside down: responses grow where it says "
            "that they shrink. That is evidence against it."
        )
    elif -sensor.min() > sensor.max():
        yield "The fitted kernel is negative, as it would be if the sensor dims with dopamine."
