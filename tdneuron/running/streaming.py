"""`simulate` for streams: check the arguments, give the learners to the runner, and label what they return."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.chunks import Chunk
from tdneuron.errors import InputError
from tdneuron.job import SIGNALS, Size
from tdneuron.model import Cost, Model
from tdneuron.rules.continuous import ContinuousTD
from tdneuron.running import arguments, datasets, divergence, runner, stream_divergence
from tdneuron.running.executor import Arrays, Executor
from tdneuron.running.grid import Grid
from tdneuron.running.stock import STREAM_LEARNERS
from tdneuron.running.stream_results import ARRAYS, stream_coordinates
from tdneuron.stream import Stream
from tdneuron.stream_job import STREAM_OUTPUTS, StreamJob, StreamLearner, end_to_end

Streams = Stream | Sequence[Stream] | Sequence[Sequence[Stream]]


def is_in_real_time(rule: Any, experience: Any) -> bool:
    """Whether either calls for `simulate_streams`, which refuses the other if it does not."""
    while isinstance(experience, list | tuple) and experience:
        experience = experience[0]
    return isinstance(rule, ContinuousTD) or isinstance(experience, Stream)


def check_pair(rule: Any, model: Any) -> None:
    """Refuse a rule, in steps or in real time, that the model cannot run."""
    if isinstance(rule, ContinuousTD):
        _learner_for(model)
    else:
        arguments.check_rule(rule)
        arguments.check_model(model, rule)


def simulate_streams(
    rule: Any,
    streams: Any,
    model: Model,
    initial_weights: Any,
    record: str | Iterable[str],
    true_values: Any,
    executor: Executor,
    is_sweep: bool,
) -> xr.Dataset:
    if not isinstance(rule, ContinuousTD):
        raise InputError(
            f"A Stream has no steps for {rule!r:.80} to count. Use ContinuousTD(rate=…, tau=…, tau_z=…), "
            "or make an Episode of the samples."
        )
    if true_values is not None:
        raise InputError('true_values scores episodes of states. With a Stream, record "V" or "w".')
    runs, has_runs = _as_runs(streams)
    names, grid, shape = checks.names(record), Grid(rule.parameters()), runs[0][0].weights_shape
    for name in names:
        checks.choice("Each name in record, for a Stream,", name, SIGNALS)
    clock = _clock(runs) if names else {}
    start = arguments.first_weights(rule, initial_weights, shape)
    work = Streaming(runs, grid.settings(), start, names, _learner_for(model))
    checks.fits_in_memory(
        f"Recording {', '.join(['weights', *names])}",
        work.size.learners * work.bytes_of_outputs
        + work.cost(model, work.size._replace(runs=1, settings=1))[1],
        "Record less, or use fewer samples, runs or settings.",
    )
    outputs = runner.run(work, model, executor, grid, is_sweep or has_runs)

    variables = {"diverged": datasets.labelled(outputs.pop("diverged"), (), grid, has_runs, False)}
    for name, array in outputs.items():
        dimensions = STREAM_OUTPUTS[name].dimensions
        if "cumulant" in dimensions and len(shape) == 1:
            array, dimensions = array[..., 0], dimensions[:-1]
        variables[name] = datasets.labelled(array, dimensions, grid, has_runs, False)
        variables[name].attrs = datasets.attributes_of(STREAM_OUTPUTS[name])
    coordinates = datasets.coordinates_of(variables, grid) | clock | stream_coordinates(runs)
    coordinates |= {name: (name, coordinates[name], {"units": "s"}) for name in grid.axes if name != "rate"}
    coordinates["input_weights"] = ("input_weight", work.initial_weights.ravel())
    about = datasets.provenance(rule=rule, model=model, record=list(names))
    return xr.Dataset(variables, coordinates, about | {"n_features": shape[0], "has_runs": int(has_runs)})


@dataclass
class Streaming(runner.Workload):
    runs: Sequence[Sequence[Stream]]
    settings: dict[str, Floats]
    initial_weights: Floats  # (feature, cumulant)
    record: tuple[str, ...]
    learner: StreamLearner

    remedy = (
        "Lower rate, or scale the features down. Tabular also needs samples that are close enough together."
    )

    def __post_init__(self) -> None:
        self.longest = self.job(int(np.argmax([sum(map(len, run)) for run in self.runs])), 0)
        self.shapes = {
            name: self.longest.shape_of(name) for name in ("weights", "largest_error", *self.record)
        }
        self.bytes_of_outputs = 8 * sum(map(math.prod, self.shapes.values()))
        rows, (features, cumulants) = self.longest.n_samples, self.initial_weights.shape
        learners = len(self.runs), len(self.settings["rate"])
        self.size = Size(*learners, rows, rows, len(self.longest.streams), features, cumulants, features)

    def job(self, run: int, setting: int) -> StreamJob:
        rate, tau, tau_z = (float(self.settings[name][setting]) for name in ("rate", "tau", "tau_z"))
        record = tuple(name for name in self.record if name != "x")
        return StreamJob(self.runs[run], rate, tau, tau_z, self.initial_weights, record)

    def ready(self, model: Model) -> Model:
        self.ready_learner = self.learner.ready_for(self.longest, self.size.learners)
        return model

    def runs_in_threads(self, model: Model) -> bool:
        return self.ready_learner.runs_in_threads

    def cost(self, model: Model, size: Size) -> Cost:
        seconds = size.learners * self.learner.seconds(self.longest)
        return Cost(seconds, (size.learners + 1) * self.bytes_of_outputs)

    def call(self, model: Model, chunk: Chunk | None) -> Callable[[], Arrays]:
        runs, settings = chunk or (slice(None), slice(None))
        chosen = {name: values[settings] for name, values in self.settings.items()}
        part = replace(self, runs=self.runs[runs], settings=chosen, learner=self.ready_learner)
        return partial(part.learn, model)

    def learn(self, model: Model) -> Arrays:
        outputs = self.blank_outputs(model)
        for run, setting in np.ndindex(self.size.runs, self.size.settings):
            for name, array in self.learner.learn(self.job(run, setting)).items():
                outputs[name][run, setting] = array
            if "x" in outputs:
                outputs["x"][run, setting] = end_to_end([stream.features for stream in self.runs[run]])
        return outputs

    def blank_outputs(self, model: Model) -> Arrays:
        return {name: np.empty((*self.size[:2], *shape)) for name, shape in self.shapes.items()}

    def identity(self, model: Model) -> list[Any]:
        about = datasets.provenance(model=model, record=self.record, turns=list(map(len, self.runs)))
        arrays = [getattr(stream, name) for run in self.runs for stream in run for name in ARRAYS]
        return [about, *self.settings.values(), self.initial_weights, *(each for each in arrays if each.size)]

    def has_diverged(self, model: Model, outputs: Arrays) -> divergence.Flags:
        flags = np.zeros(self.size[:2], bool)
        for each in np.ndindex(flags.shape):
            learned = outputs["weights"][each], outputs["largest_error"][each]
            flags[each] = stream_divergence.has_diverged(self.job(*each), *learned)
        return flags


def _learner_for(model: Any) -> StreamLearner:
    if type(model) not in STREAM_LEARNERS:
        name = type(model).__name__ if isinstance(model, Model) else f"{model!r:.80}"
        able = " or ".join(f"{kind.__name__}()" for kind in STREAM_LEARNERS)
        raise InputError(f"{name} cannot run ContinuousTD, which has no steps. Use {able}.")
    return STREAM_LEARNERS[type(model)](model)


def _as_runs(given: Any) -> tuple[list[list[Stream]], bool]:
    def listed(each: Any) -> list[Any]:
        return list(each) if isinstance(each, list | tuple) else [each]

    has_runs = any(isinstance(each, list | tuple) for each in listed(given))
    runs = [listed(run) for run in given] if has_runs else [listed(given)]
    if not all(runs) or (has_runs and any(isinstance(each, Stream) for each in given)):
        raise InputError("Give a Stream, a list of streams, or a list of such lists, none of them empty.")
    for k, run in enumerate(runs):
        for turn, stream in enumerate(run):
            if not isinstance(stream, Stream):
                raise InputError(
                    f"ContinuousTD learns from a Stream or a list of them, not from {type(stream).__name__}. "
                    "For episodes, use a rule in steps, such as TDLambda."
                )
            if stream.weights_shape != runs[0][0].weights_shape:
                raise InputError(
                    f"Stream {turn} of run {k} needs weights of shape {stream.weights_shape}, and the first "
                    f"{runs[0][0].weights_shape}. Give every stream the same features and columns of reward."
                )
    return runs, has_runs


def _clock(runs: list[list[Stream]]) -> dict[str, Any]:
    """The coordinates along `time`: each sample's own time and, if there are several, its stream."""
    first = runs[0]
    for k, run in enumerate(runs):
        if len(run) != len(first) or not all(
            map(np.array_equal, *([s.time for s in r] for r in (run, first)))
        ):
            raise InputError(
                f"Signals share one dimension `time`, but run {k} is not sampled when run 0 is. "
                "To record them, simulate each run on its own."
            )
    time = {"time": ("time", np.concatenate([stream.time for stream in first]), {"units": "s"})}
    turns = np.repeat(np.arange(len(first)), list(map(len, first)))
    return time | ({"stream": ("time", turns)} if len(first) > 1 else {})
