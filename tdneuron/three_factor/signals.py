"""What makes a three-factor synapse eligible, and what modulates it."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import brian2 as b2
import numpy as np

from tdneuron import checks, stream
from tdneuron.backends import brian_internals as internals
from tdneuron.backends.brian_internals import (
    DIMENSIONLESS,
    LinkedVariable,
    first_index,
    get_identifiers,
    get_unit,
    whole_group,
)
from tdneuron.errors import InputError


def quantity(name: str, value: Any, unit: Any = None, low: float = -math.inf, finite: bool = True) -> float:
    """One number in SI units, of at least `low`, with the dimensions of `unit` if that is given."""
    if unit is not None and not b2.have_same_dimensions(value, unit):
        raise InputError(f"{name} must be {describe(b2.get_dimensions(unit))}, but it is {value!r}.")
    plain = np.asarray(value).tolist()
    if not finite and plain in (math.inf, -math.inf) and plain >= low:
        return plain
    return checks.number(name, plain, low=low)


def duration(name: str, value: Any, finite: bool = True) -> float:
    """As a stream's, but it must have its unit, like everything else in a Brian2 network."""
    is_endless = quantity(name, value, b2.second, finite=finite) == math.inf
    return math.inf if is_endless else stream.duration(name, value)


def describe(dimensions: Any) -> str:
    return "a plain number" if dimensions is DIMENSIONLESS else f"in units of {get_unit(dimensions)!r}"


@dataclass(frozen=True, kw_only=True)
class STDP:
    """Spike-timing-dependent eligibility, for `ThreeFactorSynapses`: each pair of spikes changes the trace.

    A presynaptic spike that arrives Δ before a postsynaptic one adds `potentiation * exp(-Δ/tau_pre)`, and one that
    arrives Δ after subtracts `depression * exp(-Δ/tau_post)`. A tie counts as before. All pairs count, or with
    `nearest` only the latest spike on the other side. Both time constants are 20 ms by default.
    """

    potentiation: float = 1.0
    depression: float = 1.0
    tau_pre: Any = field(default_factory=lambda: 20 * b2.ms)
    tau_post: Any = field(default_factory=lambda: 20 * b2.ms)
    nearest: bool = False

    def __post_init__(self) -> None:
        for name in ("potentiation", "depression"):
            object.__setattr__(self, name, quantity(name, getattr(self, name), 1))
        duration("tau_pre", self.tau_pre)
        duration("tau_post", self.tau_post)


@dataclass(frozen=True)
class DopaminePool:
    """A group of spiking `cells` as the modulator of `ThreeFactorSynapses`.

    The modulator is their mean firing rate, filtered with the time constant `tau` (200 ms by default), less
    `baseline`. The filter starts at the baseline, so the modulator starts at 0 Hz.
    """

    cells: Any
    baseline: Any = field(kw_only=True)
    tau: Any = field(kw_only=True, default_factory=lambda: 200 * b2.ms)

    def __post_init__(self) -> None:
        if not internals.emits(self.cells, "spike"):
            raise InputError(f"A DopaminePool needs a Brian2 group that spikes, but got {self.cells!r}.")
        quantity("baseline", self.baseline, b2.Hz, low=0)
        duration("tau", self.tau)

    def __repr__(self) -> str:
        return (
            f"DopaminePool(cells=<{len(self.cells):,} cells>, baseline={self.baseline!r}, tau={self.tau!r})"
        )


@dataclass(frozen=True)
class Signal:
    """A modulator as Brian2 sees it: `expression` - `baseline`, with `links` to other groups' variables."""

    expression: str
    links: dict[str, LinkedVariable]
    objects: tuple[Any, ...] = ()
    baseline: float = 0.0
    decay_rate: float = 0.0  # within a time step, in 1/s


def signal_of(modulator: Any, target: Any, clock: Any, name: str) -> Signal:
    if isinstance(modulator, DopaminePool):
        return _pool_signal(modulator, clock, name)
    if isinstance(modulator, LinkedVariable):
        return Signal("seen", {"seen": _for_each_cell(modulator, target)})
    if isinstance(modulator, str):
        return _expression_signal(modulator, target)
    raise InputError(
        "modulator must be a DopaminePool(cells, baseline=...), a linked_var(group, 'name'), or an "
        f"expression of the target's variables such as 'dopamine - 0.5', but it is {modulator!r}."
    )


def _pool_signal(pool: DopaminePool, clock: Any, name: str) -> Signal:
    level = b2.NeuronGroup(1, "pool_rate : Hz", clock=clock, name=f"{name}_dopamine", dtype=np.float64)
    level.pool_rate = pool.baseline
    constants = {"reuptake_time": pool.tau, "release_quantum": 1 / (len(pool.cells) * pool.tau)}
    level.namespace = constants
    # After the synapses have integrated this step, from the rate at its start.
    level.run_regularly(
        "pool_rate *= exp(-dt/reuptake_time)", when="after_groups", order=2, name=f"{name}_reuptake"
    )
    release = b2.Synapses(
        pool.cells,
        level,
        on_pre="pool_rate_post += release_quantum",
        namespace=constants,
        clock=clock,
        name=f"{name}_release",
    )
    release.connect(j="0")
    links = {"seen": b2.linked_var(level, "pool_rate")}
    return Signal("seen", links, (level, release), float(pool.baseline), 1 / float(pool.tau))


def _expression_signal(expression: str, target: Any) -> Signal:
    links, names = {}, {}
    for used in sorted(get_identifiers(expression) - {"t", "dt", "t_in_timesteps"}):
        variable = used.removesuffix("_post")
        if used in ("i", "j"):
            names[used] = f"(i - {first_index(target)})"
        elif used in ("N", "N_post"):
            names[used] = str(len(target))
        elif variable in internals.variable_names(target):
            names[used] = f"seen_{variable}"
            links[names[used]] = b2.linked_var(whole_group(target), variable)
        elif used.endswith(("_pre", "_post")):
            raise InputError(
                f"The modulator uses {used}, which is not a variable of the target. If it differs between "
                "the synapses on one cell, write dw/dt in `model`."
            )
    # In one pass, since the replacement for j holds an i.
    expression = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), expression)
    return Signal(expression, links)


def _for_each_cell(link: LinkedVariable, target: Any) -> LinkedVariable:
    """The same link, indexed by the cells of the target's whole group."""
    if internals.links_to_shared(link):
        return link
    size = len(link.group)
    if link.index is None and size not in (1, len(target)):
        raise InputError(
            f"The modulator {link.name} has {size} values, and the target has {len(target)} cells; "
            "say which one each cell sees, with linked_var(..., index=...)."
        )
    given = np.arange(len(target)) % size if link.index is None else checks.index_array("index", link.index)
    if len(given) != len(target) or given.max() >= size:
        raise InputError(
            f"The modulator's index needs a number below {size} for each of {len(target)} cells."
        )
    index = np.zeros(len(whole_group(target)), dtype=int)
    index[first_index(target) :][: len(target)] = given + first_index(link.group)
    return b2.linked_var(whole_group(link.group), link.name, index=index)
