"""`fit_cohort`: one fit for each animal, on the runner that sweeps use."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tdneuron import results
from tdneuron.errors import InputError, TDNeuronError
from tdneuron.lab.fitting import storage
from tdneuron.lab.fitting.group import CohortFit
from tdneuron.lab.fitting.result import Fit
from tdneuron.lab.fitting.single import fitted
from tdneuron.lab.fitting.study import Animal, Procedure, Study
from tdneuron.lab.prediction import check_parts
from tdneuron.lab.representations import Representation
from tdneuron.running.executor import Arrays, Executor, fingerprint


def fit_cohort(
    animals: Mapping[str, Animal],
    representations: Mapping[str, Representation] | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = False,
    **options: Any,
) -> CohortFit:
    """Fit a theory to each animal of a cohort, and test it across them. Returns a `CohortFit`.

    `animals` is the result of `read_sessions`, or a dict from names to `Animal` objects. `representations` and the
    other `options` are those of `fit`.

    The fits run on `workers` local cores (all, by default) or on a Dask `client`. With a `checkpoint` folder, an
    animal is fitted again only if its data or the options have changed.
    """
    animals, procedure = checked(animals, options), Procedure(representations=representations, **options)
    return fit_each(animals, {"": procedure}, Executor(workers, client, checkpoint, progress, "animal"))[""]


def checked(animals: Any, options: Mapping[str, Any]) -> dict[str, Animal]:
    if not (
        isinstance(animals, Mapping)
        and animals
        and all(isinstance(each, Animal) for each in animals.values())
    ):
        raise InputError(
            f"Give the result of read_sessions, or a dict of Animal(experiment, recording), not {animals!r:.80}."
        )
    for each in animals.values():
        check_parts(each.experiment, ())
    if len(steps := {each.experiment.step for each in animals.values()}) > 1:
        raise InputError(
            f"The animals have steps of {min(steps):g} and {max(steps):g} s. To compare them, use one."
        )
    if "covariates" in options:
        raise InputError("Each animal has its own covariates. Give them to read_sessions, or to each Animal.")
    return {str(name): each for name, each in animals.items()}


def fit_each(
    animals: Mapping[str, Animal], procedures: Mapping[str, Procedure], executor: Executor
) -> dict[str, CohortFit]:
    """Every animal by every procedure. All are checked before any is fitted."""
    studies: dict[tuple[str, str], Study] = {}
    for subject, animal in animals.items():
        with about(subject):
            studies |= {(name, subject): Study(animal, each) for name, each in procedures.items()}

    # The longest go first, so that no worker is left with one at the end.
    keys = sorted(studies, key=lambda key: -len(studies[key].experiment) * len(studies[key].candidates))
    has_own_bar = executor.progress and len(keys) == 1 and executor.client is None
    finished = replace(executor, progress=executor.progress and not has_own_bar).run(
        len(keys),
        lambda k: partial(_fit_as_bytes, keys[k][1], studies[keys[k]], has_own_bar),
        in_threads=False,
        name=lambda k: fingerprint(studies[keys[k]].identity()),
    )
    fits = {keys[k]: _fit_of_bytes(arrays) for k, arrays in finished}
    return {name: CohortFit({subject: fits[name, subject] for subject in animals}) for name in procedures}


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Name the animal in any error."""
    try:
        yield
    except TDNeuronError as error:
        if isinstance(error, OSError):
            raise
        raise type(error)(f"Subject {subject}: {error}") from None


def _fit_as_bytes(name: str, study: Study, progress: bool) -> Arrays:
    with about(name), tempfile.TemporaryDirectory() as folder:
        results.save(storage.fit_as_dataset(fitted(study, progress)), path := Path(folder, "fit.nc"))
        return {"netcdf": np.fromfile(path, np.uint8)}


def _fit_of_bytes(arrays: Arrays) -> Fit:
    with tempfile.TemporaryDirectory() as folder:
        arrays["netcdf"].tofile(path := Path(folder, "fit.nc"))
        return storage.fit_of(results.load(path))
