"""Cutting a sweep into chunks, and running them here, on every core, or on a cluster."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import TDNeuronError
from tdneuron.files import replacing
from tdneuron.model import Job, Model, Size

CHUNK_BYTES = 250e6
CHUNK_SECONDS = 0.05
MOST_CHUNKS = 2000  # unless memory calls for more

Arrays = dict[str, Floats]


class Chunk(NamedTuple):
    runs: slice
    settings: slice

    @property
    def filename(self) -> str:
        return f"{self.runs.start}-{self.runs.stop}_{self.settings.start}-{self.settings.stop}.npz"


@dataclass(frozen=True)
class Spread:
    """Where chunks run, and what happens as each finishes. None of it changes a result."""

    workers: int | None = None
    client: Any = None
    folder: Path | None = None  # keeps finished chunks; it must belong to this one job
    progress: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None:
            checks.whole_number("workers", self.workers, low=1)


def output_bytes(model: Model, record: tuple[str, ...], size: Size) -> int:
    return sum(8 * math.prod(model.output_shape(name, size)) for name in ("weights", *record))


def plan(model: Model, job: Job) -> list[Chunk]:
    """Halve the chunks while they are too large for memory, or while that wastes little time.

    The plan depends on the job alone, so that another machine can resume it.
    """
    whole = size = job.size
    long_enough = max(CHUNK_SECONDS, model.cost(whole).seconds / MOST_CHUNKS)
    while size.learners > 1:
        axis = "runs" if size.runs > 1 else "settings"
        half = size._replace(**{axis: math.ceil(getattr(size, axis) / 2)})
        cost = model.cost(size)
        too_large = cost.n_bytes + output_bytes(model, job.record, size) > CHUNK_BYTES
        efficient = model.cost(half).seconds / half.learners < 1.15 * cost.seconds / size.learners
        if not (too_large or (cost.seconds > long_enough and efficient)):
            break
        size = half

    def slices(total: int, step: int) -> list[slice]:
        return [slice(start, min(start + step, total)) for start in range(0, total, step)]

    pairs = product(slices(whole.runs, size.runs), slices(whole.settings, size.settings))
    return [Chunk(*pair) for pair in pairs]


def run_in_chunks(model: Model, job: Job, spread: Spread) -> Arrays:
    chunks = plan(model, job)
    if len(chunks) == 1 and spread == Spread(workers=spread.workers):
        return model.run(job)
    from tqdm import tqdm

    outputs = model.blank_outputs(job)
    with tqdm(total=len(chunks), unit="chunk", disable=not spread.progress) as bar:

        def paste(chunk: Chunk, arrays: Any) -> None:
            for name, whole in outputs.items():
                part = arrays[name]
                whole[chunk.runs, chunk.settings, : part.shape[2]] = part
            bar.update()

        waiting = []
        for chunk in chunks:
            if spread.folder and (spread.folder / chunk.filename).exists():
                with np.load(spread.folder / chunk.filename) as saved:
                    paste(chunk, saved)
            else:
                waiting.append(chunk)
        with closing(_finished(model, job, waiting, spread)) as finished:  # type: ignore[type-var]
            for chunk, arrays in finished:
                if spread.folder:
                    with replacing(spread.folder / chunk.filename) as draft:
                        np.savez(draft, allow_pickle=False, **arrays)
                paste(chunk, arrays)
    return outputs


def _finished(model: Model, job: Job, chunks: list[Chunk], spread: Spread) -> Iterator[tuple[Chunk, Arrays]]:
    workers = min(spread.workers or _cores(), len(chunks))
    if spread.client is not None:
        # A cluster may grow after the call starts, so give it everything.
        yield from _on(spread.client.get_executor(pure=False), model.run, job, chunks, len(chunks))
    elif workers <= 1:
        yield from ((chunk, model.run(job.part(*chunk))) for chunk in chunks)
    elif model.runs_in_threads:
        yield from _on(ThreadPoolExecutor(workers), model.run, job, chunks, 2 * workers)
    else:
        import loky  # unlike multiprocessing, it does not run the user's script again in each worker

        yield from _on(loky.ProcessPoolExecutor(workers), model.run, job, chunks, workers)


def _on(
    executor: Executor, run: Callable[[Job], Arrays], job: Job, chunks: list[Chunk], at_once: int
) -> Iterator[tuple[Chunk, Arrays]]:
    queue = iter(chunks)
    running: dict[Future[Arrays], Chunk] = {}
    try:
        while True:
            for chunk in islice(queue, at_once - len(running)):
                running[executor.submit(run, job.part(*chunk))] = chunk
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except BrokenExecutor as error:
        raise TDNeuronError("A worker process was killed, perhaps for want of memory.") from error
    finally:
        for future in running:
            future.cancel()
        executor.shutdown(wait=False)


def _cores() -> int:
    """Those that this process may use, which on a shared node are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
