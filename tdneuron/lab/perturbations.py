"""What an experimenter does to dopamine."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tdneuron import checks
from tdneuron.errors import InputError
from tdneuron.lab import units
from tdneuron.lab.showing import short_repr


@dataclass(frozen=True)
class Perturbation:
    """A change that an experimenter makes to dopamine, as by optogenetic stimulation or inhibition.

    In a window after each event named `at`, δ becomes `scale * δ + add` at every step, or else is held at `clamp`.
    `at` may also be a list of times in the last day's log. The window opens `delay` seconds after the event and
    lasts for `duration`: by default the event's own, or else one step. With `learning=False`, nothing is learned in
    the window, as in a probe trial.
    """

    at: Any
    _: KW_ONLY
    delay: float = 0.0
    duration: float | None = None
    add: float = 0.0
    scale: float = 1.0
    clamp: float | None = None
    learning: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.at, str):
            object.__setattr__(self, "at", tuple(units.times("at", self.at).ravel().tolist()))
        object.__setattr__(self, "delay", units.seconds("delay", self.delay))
        for name in ("add", "scale"):
            checks.number(name, getattr(self, name))
        if self.duration is not None:
            object.__setattr__(self, "duration", units.duration("duration", self.duration))
        if self.clamp is not None:
            checks.number("clamp", self.clamp)
            if (self.add, self.scale) != (0, 1):
                raise InputError("Give a Perturbation either clamp, or add and scale.")

    def __repr__(self) -> str:
        return short_repr(self)

    def applied(self, gain: Any, offset: Any, plasticity: Any) -> tuple[Any, Any, Any]:
        """The gain on δ, its offset and the plasticity, once this perturbation acts on top of the given ones."""
        scale, add = (self.scale, self.add) if self.clamp is None else (0.0, self.clamp)
        return scale * gain, scale * offset + add, plasticity * bool(self.learning)


def listed(perturbations: Any) -> list[Perturbation]:
    each = list(perturbations) if isinstance(perturbations, Iterable) else [perturbations]
    if not all(isinstance(one, Perturbation) for one in each):
        raise InputError(f"perturbations must be made by Perturbation(…), not {perturbations!r:.80}.")
    return each
