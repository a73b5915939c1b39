"""The one runner under `simulate`, `act` and `sweep`: cut the learners into chunks, run them, join and judge them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from tdneuron.chunks import Chunk, plan
from tdneuron.job import Size
from tdneuron.model import Cost, Model, placed
from tdneuron.running import divergence
from tdneuron.running.executor import Arrays, Executor, fingerprint
from tdneuron.running.grid import Grid


class Workload(ABC):
    """A learner for each pair of a run and a setting, whether it replays episodes or acts."""

    size: Size
    cumulants = 1  # how many of its runs are the columns of one run's rewards
    remedy = divergence.REMEDY

    @abstractmethod
    def ready(self, model: Model) -> Model:
        """The model with any open choice settled, so that every chunk runs alike."""

    @abstractmethod
    def cost(self, model: Model, size: Size) -> Cost:
        """Of a chunk of this size, with its outputs."""

    def runs_in_threads(self, model: Model) -> bool:
        return model.runs_in_threads

    @abstractmethod
    def call(self, model: Model, chunk: Chunk | None) -> Callable[[], Arrays]:
        """A picklable call that gives the outputs of a chunk, or of all the learners."""

    @abstractmethod
    def blank_outputs(self, model: Model) -> Arrays:
        """The outputs shaped (run, setting, …). Any others that chunks give are laid end to end."""

    @abstractmethod
    def identity(self, model: Model) -> list[Any]:
        """The text and arrays that set this work apart from any whose results could differ."""

    @abstractmethod
    def has_diverged(self, model: Model, outputs: Arrays) -> divergence.Flags: ...


def run(work: Workload, model: Model, executor: Executor, grid: Grid, is_sweep: bool) -> Arrays:
    """The outputs, with `diverged`. Unless `is_sweep`, a learner that diverges is an error."""
    ready = work.ready(model)
    # A stopped sweep may have compiled its circuit since, and must still be cut the same way when it resumes.
    chunks = plan(work.size, partial(work.cost, ready if executor.checkpoint is None else model))
    if len(chunks) == 1 and executor.is_plain:
        outputs = work.call(ready, None)()
    else:
        outputs, ragged = work.blank_outputs(model), {}
        identity = cache(lambda: fingerprint([chunks, *work.identity(model)]))
        finished = executor.run(
            len(chunks),
            lambda k: work.call(ready, chunks[k]),
            work.runs_in_threads(ready),
            lambda k: f"{identity()}/{k}",
        )
        for k, arrays in finished:
            for name, whole in outputs.items():
                outputs[name] = placed(arrays.pop(name), whole, chunks[k])
            ragged[k] = arrays
        outputs |= {name: np.concatenate([ragged[k][name] for k in sorted(ragged)]) for name in ragged[0]}

    diverged = outputs["diverged"] = work.has_diverged(model, outputs)
    by_run = diverged.reshape(-1, work.cumulants, diverged.shape[1]).max(axis=1)
    divergence.report(by_run, grid, is_sweep or bool(grid.axes), work.remedy)
    for name in {"weights", "rms_error"} & outputs.keys():
        outputs[name][diverged] = np.nan
    del outputs["largest_error"]
    return outputs
