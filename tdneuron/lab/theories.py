"""Theories of dopamine: anything with named, bounded parameters that gives a signal for an experiment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from tdneuron import checks
from tdneuron.checks import Floats, is_number
from tdneuron.errors import InputError
from tdneuron.lab.experiment import Experiment
from tdneuron.ranges import Range, declared_ranges
from tdneuron.rules.definition import check_decorated


@dataclass(frozen=True, kw_only=True)
class Theory(ABC):
    """The base of any theory of dopamine that is not a `TraceRule`.

    Extend it as a frozen dataclass, declare each parameter with `td.parameter(default, low, high)`, and write
    `signal`. The other methods are optional. These class attributes guide a fit:

    - `held` names parameters that are left as they are, unless the fit is given bounds for them.
    - `is_smooth` should be False if the signal jumps as a parameter changes, so that the search looks past jumps.
    - `n_descents` is the number of searches from different starting points, for each of the `variants`.
    - `takes_representations` says whether `variants` uses the fit's representations.
    """

    held: ClassVar[tuple[str, ...]] = ()
    is_smooth: ClassVar[bool] = True
    n_descents: ClassVar[int] = 4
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
        """The fields that are numbers, by name."""
        given = {each.name: getattr(self, each.name) for each in fields(self) if each.init}
        return {name: value for name, value in given.items() if is_number(value)}

    def settled(self, experiment: Experiment) -> Self:
        """A copy in which any parameter whose default depends on the experiment is filled in."""
        return self

    def variants(self, experiment: Experiment, given: Any) -> dict[str, Self]:
        """The forms that a fit compares, such as one for each of the `given` representations."""
        return {type(self).__name__: self}

    def ranges(self, experiment: Experiment) -> dict[str, Range]:
        """The range in which a fit searches for each parameter. By default, it comes from the declared bounds."""
        return declared_ranges(self)

    def aliases(self, experiment: Experiment) -> Mapping[str, tuple[str, Callable[[float], float]]]:
        """Other names by which a parameter may be fixed or bounded, each with its own name and the conversion."""
        return {}

    def at(self, **values: float) -> Self:
        """A copy with these parameters changed."""
        return replace(self, **values)  # type: ignore[arg-type]

    def prepared(self, experiment: Experiment) -> Callable[..., Floats]:
        """A function that takes parameters by name, and returns the signal in each step.

        A fit calls that function often. Override this to do once any work that does not depend on the parameters.
        """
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
