"""Running a sweep's chunks or a cohort's animals on every core or on a cluster, and keeping those that finish."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tdneuron import checks
from tdneuron.backends import cache
from tdneuron.errors import InputError, TDNeuronError
from tdneuron.io.files import is_intact, keep_checksum, replacing

Arrays = dict[str, Any]
Work = Callable[[], Arrays]  # picklable


@dataclass(frozen=True)
class Executor:
    """Where chunks run, and what happens as each finishes. None of it changes a result."""

    workers: int | None = None
    client: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool = False
    unit: str = "chunk"

    def __post_init__(self) -> None:
        if self.workers is not None:
            checks.whole_number("workers", self.workers, low=1)
        if self.client is not None and not hasattr(self.client, "get_executor"):
            raise InputError(f"client must be a dask.distributed.Client, not {self.client!r:.80}.")

    @property
    def is_plain(self) -> bool:
        return self.client is None and self.checkpoint is None and not self.progress

    def run(
        self, count: int, work: Callable[[int], Work], in_threads: bool, name: Callable[[int], str]
    ) -> Iterator[tuple[int, Arrays]]:
        """Each chunk's number and arrays, in any order.

        `name` gives a chunk's path in the checkpoint. Chunks whose results could differ must have different paths.
        """
        from tqdm import tqdm

        folder = self.checkpoint
        files = [] if folder is None else [Path(folder, f"{name(k)}.npz") for k in range(count)]
        done = {k for k, file in enumerate(files) if is_intact(file)}
        waiting = [k for k in range(count) if k not in done]
        for k in done:
            with np.load(files[k]) as saved:
                yield k, dict(saved)
        bar = tqdm(total=count, initial=len(done), unit=self.unit, disable=not self.progress)
        with bar, closing(self._finished(waiting, work, in_threads)) as finished:  # type: ignore[type-var]
            for k, arrays in finished:
                if files:
                    with replacing(files[k]) as draft:
                        np.savez(draft, **arrays)
                    keep_checksum(files[k])
                bar.update()
                yield k, arrays

    def _finished(
        self, chunks: Sequence[int], work: Callable[[int], Work], in_threads: bool
    ) -> Iterator[tuple[int, Arrays]]:
        workers = min(self.workers or checks.cores(), len(chunks))
        if self.client is not None:
            from tdneuron.running import cluster

            sent = work if in_threads else lambda k: partial(cluster.one_at_a_time, work(k))
            # A cluster may grow after the call starts, so give it everything.
            yield from _on(cluster.executor(self.client), sent, chunks, len(chunks))
        elif workers <= 1:
            yield from ((k, work(k)()) for k in chunks)
        elif in_threads:
            yield from _on(ThreadPoolExecutor(workers), work, chunks, 2 * workers)
        else:
            import loky  # unlike multiprocessing, it does not run the user's script again in each worker

            yield from _on(loky.ProcessPoolExecutor(workers), work, chunks, workers)


def _on(
    executor: futures.Executor, work: Callable[[int], Work], chunks: Sequence[int], at_once: int
) -> Iterator[tuple[int, Arrays]]:
    queue = iter(chunks)
    running: dict[Future[Arrays], int] = {}
    try:
        while True:
            for k in islice(queue, at_once - len(running)):
                running[executor.submit(work(k))] = k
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


def fingerprint(parts: Iterable[Any]) -> str:
    """Of text and arrays, and of the source of tdneuron."""
    digest = hashlib.sha256(cache.source_digest().encode())
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:24]
