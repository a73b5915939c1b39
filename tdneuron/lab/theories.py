"""Theories of dopamine: anything with named, bounded parameters that gives a signal for an experiment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.ranges import Range, declared_ranges, is_number
from tdneuron.rules.definition import check_decorated


@dataclass(frozen=True, kw_only=True)
class Theory(ABC):
    """Extend this as a frozen dataclass. Declare each parameter with `td.parameter(default, low, high)`."""

    held: ClassVar[tuple[str, ...]] = ()  # parameters that a fit leaves alone, unless they are given bounds
    is_smooth: ClassVar[bool] = True  # in its parameters; if not, a search also looks past its jumps
    n_descents: ClassVar[int] = 4  # searches from different starts, for each of its variants
    takes_representations: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_decorated(type(self))
        for each in fields(self):
            if check := each.metadata.get("check"):
                check(each.name, getattr(self, each.name))

    @abstractmethod
    def signal(self, experiment: Experiment) -> Any:
        """Dopamine before any sensor blurs it: a number for each step, or for each row of `experiment.events`."""

    def parameters(self) -> dict[str, float]:
        given = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return {name: value for name, value in given.items() if is_number(value)}

    def settled(self, experiment: Experiment) -> Self:
        """With any parameter whose default depends on the experiment filled in."""
        return self

    def variants(self, experiment: Experiment, given: Any) -> dict[str, Self]:
        """The forms that a fit compares, such as one for each of the `given` representations."""
        return {type(self).__name__: self}

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        """Of the parameters that are declared with bounds."""
        return declared_ranges(self)

    def aliases(self, experiment: Experiment) -> Mapping[str, tuple[str, Callable[[float], float]]]:
        """Other names by which a parameter may be fixed or bounded, each with its own name and the conversion."""
        return {}

    def at(self, **values: float) -> Self:
        return replace(self, **values)  # type: ignore[arg-type]

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        """A function from any parameters, by name, to the signal in each step. A search calls it often."""
        return lambda **values: on_steps(self.at(**values), experiment)


def names_of(theory: Theory, experiment: Experiment) -> dict[str, tuple[str, Callable[[Any], Any]]]:
    """For each name that a parameter answers to, its own name and the conversion of a value."""
    own = {name: (name, lambda value: value) for name in theory.parameters()}
    return own | {name: each for name, each in theory.aliases(experiment).items() if each[0] in own}


def on_steps(theory: Theory, experiment: Experiment) -> Floats:
    name, steps = f"{type(theory).__name__}.signal", experiment.events["step"].to_numpy()
    signal = checks.floats(name, theory.signal(experiment))
    if signal.shape == (len(experiment),):
        return signal
    if signal.shape == steps.shape:
        return np.bincount(steps, signal, len(experiment)).astype(float)
    raise InputError(
        f"{name} has shape {signal.shape}. It must give a number for each of {len(experiment):,} steps, "
        f"or for each of {len(steps):,} events."
    )
