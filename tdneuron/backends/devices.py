"""Running a circuit on one of Brian2's back ends, and leaving the caller's Brian2 and NumPy as they were."""

import importlib
import math
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tdneuron.backends import cache, cython_cache, garbage, standalone, toolchain
from tdneuron.backends.toolchain import has_compiler
from tdneuron.errors import CompileError, InputError

if TYPE_CHECKING:
    from tdneuron.backends.schedule import Circuit

BACKENDS = ("auto", "numpy", "cython", "standalone")
COMPILE_SECONDS = {"standalone": 4.0, "cython": 60.0}  # roughly, for one blueprint
PATIENCE = 2 * COMPILE_SECONDS["standalone"]
MAX_MEMBERS = 2**31 - 1  # Brian2 numbers the members of a group in 32 bits
FEW_MEMBERS = 100_000  # the arrays of a smaller circuit can wait for Python's own garbage collection

Values = dict[str, Any]

_seconds_in_numpy: Counter[Hashable] = Counter()
_failed_to_compile: set[str] = set()  # back ends that "auto" has given up on
_brian2_in_use = threading.RLock()  # its device, preferences and random state belong to the whole process


class Compilable(Protocol):
    """A frozen, picklable description. Its repr must cover all that the circuit's code depends on."""

    def wire(self, sizes: Mapping[str, int], name: str = "td") -> "Circuit": ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class Setup:
    """A blueprint, and its data. Only the blueprint is compiled.

    `sizes` gives each group whose size is data. `values` maps "owner.variable" to a number or array in SI
    units; other variables start at 0. Synapses named in `sizes` are connected by their "i" and "j".
    Code must not use `i` in a group whose size is data, since standalone leaves that at 0 too.

    Each of `spools` is a variable and a clock. The outputs have, under that pair, the variable's (tick, member)
    values at the end of each of the clock's time steps. They need no length beforehand, and no compiling.
    """

    blueprint: Compilable
    sizes: dict[str, int]
    values: Values
    seconds: float
    seed: int = 0
    spools: tuple[tuple[str, str], ...] = ()


def within_limit(sizes: dict[str, int]) -> dict[str, int]:
    for name, members in sizes.items():
        if members > MAX_MEMBERS:
            raise InputError(
                f"The circuit's {name} would have {members:,} members, and the limit is {MAX_MEMBERS:,}. "
                "Record less, or use fewer episodes or features."
            )
    return sizes


def aligned(dt: float, steps: int) -> float:
    """`dt`, less its last few bits, so that `steps * dt` is exact and clocks of the two never drift apart.

    Standalone takes clocks to agree only within 1e-14 s, which rounding exceeds within minutes.
    """
    fraction, exponent = math.frexp(dt)
    bits = 53 - (steps - 1).bit_length()
    return math.ldexp(round(fraction * 2**bits), exponent - bits)


def choose(backend: str, blueprint: Compilable, numpy_seconds: float, needs_python: bool = False) -> str:
    """Settle "auto", given how long NumPy would take. Python code in the loop rules out standalone."""
    if backend == "standalone" and needs_python:
        raise InputError(
            'backend="standalone" cannot act in a Gymnasium environment: it never calls Python during a run. '
            'Use backend="auto".'
        )
    if backend in ("auto", "standalone") and not needs_python and standalone.is_built(blueprint):
        return "standalone"
    if backend != "auto":
        if not _has_tools(backend):
            tools = "a C++ compiler and make" if backend == "standalone" else "a C++ compiler"
            raise InputError(f'backend="{backend}" needs {tools}. Install them, or use backend="auto".')
        return backend
    # Many small jobs justify compiling as well as one large one does.
    _seconds_in_numpy[blueprint] += numpy_seconds  # type: ignore[assignment]
    for compiled in ("cython",) if needs_python else ("standalone", "cython"):
        if _seconds_in_numpy[blueprint] > COMPILE_SECONDS[compiled] and _compiles(compiled, blueprint):
            return compiled
    return "numpy"


@contextmanager
def compiling(blueprints: Sequence[Compilable]) -> Iterator[None]:
    """Compile these in the meantime, if that can be done. "auto" then uses them."""
    missing = [each for each in blueprints if not standalone.is_built(each)]
    will_last = missing and cache.lasts()
    can_compile = will_last and may_compile("standalone")  # which imports Brian2, as only the main thread may
    with ThreadPoolExecutor() as threads:
        builds = [threads.submit(_compiles, "standalone", each) for each in missing if can_compile]
        yield
        for each in builds:
            each.result()


def may_compile(backend: str) -> bool:
    return backend not in _failed_to_compile and _has_tools(backend)


def _has_tools(backend: str) -> bool:
    return backend == "numpy" or (has_compiler() and (backend == "cython" or standalone.has_make()))


def _compiles(backend: str, blueprint: Compilable) -> bool:
    """Try it now, while another back end can still take the job."""
    if not may_compile(backend):
        return False
    try:
        if backend == "standalone":
            standalone.build(blueprint)
        else:
            with runtime(backend):
                cython_cache.check_compiler()
    except (CompileError, OSError) as error:
        if backend in _failed_to_compile:  # in another thread, which has said so
            return False
        _failed_to_compile.add(backend)
        message = f'The "{backend}" back end failed, so circuits run without it, and more slowly. {error}'
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return False
    return True


def execute(setup: Setup, backend: str, attach: Callable[["Circuit"], None] | None = None) -> dict[Any, Any]:
    """Run to the end, and return the circuit's `outputs`. On a runtime device, `attach` may first add Python to it.

    "auto" is for a run whose length only its agents decide. It starts on NumPy, and again compiled if it drags on.
    """
    if backend == "auto":
        is_built = standalone.is_built(setup.blueprint)  # by an earlier chunk
        if not is_built and (outputs := _on_runtime(setup, "numpy", attach, PATIENCE)):
            return outputs
        backend = "standalone" if _compiles("standalone", setup.blueprint) else "numpy"
    if backend == "standalone":
        return standalone.execute(**vars(setup))
    return _on_runtime(setup, backend, attach)


def _on_runtime(
    setup: Setup, backend: str, attach: Callable[["Circuit"], None] | None, patience: float = math.inf
) -> dict[Any, Any]:
    """The outputs, or none if the agents were still at work after `patience` seconds."""
    with runtime(backend, setup.seed):
        circuit = build(setup)
        if attach:
            attach(circuit)
        spools = {each: _spool(circuit, *each) for each in setup.spools}
        if circuit.until:
            done, clock = circuit.array(circuit.until), circuit[circuit.until.split(".")[0]].clock
            deadline = time.thread_time() + patience

            def stop() -> None:
                if done.all() or time.thread_time() > deadline:
                    circuit.network.stop()

            circuit.call("stop", stop, clock)
        is_small = backend == "numpy" and sum(setup.sizes.values()) < FEW_MEMBERS
        with garbage.left_by_brian2() if is_small else nullcontext():
            run(circuit, setup.seconds)
        if circuit.until and patience < math.inf and not done.all():
            return {}
        return collect(circuit) | {each: np.array(ticks) for each, ticks in spools.items()}


def _spool(circuit: "Circuit", key: str, clock: str) -> list[Any]:
    ticks, array = [], circuit.array(key)
    circuit.call(f"spool_{key.replace('.', '_')}_{clock}", lambda: ticks.append(array.copy()), circuit[clock])
    return ticks


@contextmanager
def runtime(backend: str, seed: int = 0) -> Iterator[None]:
    """Work on Brian2's runtime device with our own preferences, then put the caller's back."""
    with _brian2_in_use, ExitStack() as stack:
        ours = {"codegen.target": backend, "core.default_float_dtype": np.float64}
        if backend == "cython":
            ours |= toolchain.preferences(gcc_level="-O2")
            ours["codegen.runtime.cython.cache_dir"] = str(stack.enter_context(cython_cache.folder()))
        with _runtime_device(ours, seed):
            yield


@contextmanager
def _runtime_device(ours: dict[str, Any], seed: int) -> Iterator[None]:
    import brian2
    from brian2.devices.device import all_devices, get_device

    theirs = {name: brian2.prefs[name] for name in ours}
    their_device, their_random_state = get_device(), np.random.get_state()  # noqa: NPY002
    device = all_devices["runtime"]
    their_buffers = {name: np.copy(value) for name, value in vars(device).items() if "_buffer" in name}
    try:
        _activate(device)
        brian2.prefs.update(ours)
        device.seed(seed)
        with np.errstate(all="ignore"):  # divergence is reported once, from the result
            yield
    finally:
        brian2.prefs.update(theirs)
        _activate(their_device)
        np.random.set_state(their_random_state)  # noqa: NPY002
        for name, value in their_buffers.items():
            getattr(device, name)[:] = value


def _activate(device: Any) -> None:
    """As `set_device`, which would also reset the device's build options and its default clock."""
    importlib.import_module("brian2.devices.device").active_device = device  # type: ignore[attr-defined]


def build(setup: Setup, name: str = "td") -> "Circuit":
    """The Brian2 objects, with their first values, on the device that is active."""
    import brian2

    circuit, values = setup.blueprint.wire(setup.sizes, name), dict(setup.values)
    for group in setup.sizes:
        if f"{group}.i" in values:
            circuit[group].connect(i=np.ravel(values.pop(f"{group}.i")), j=np.ravel(values.pop(f"{group}.j")))
    for key, (groups, on) in circuit.switches.items():
        if key in circuit.objects:
            circuit[key].active = any(setup.sizes.get(each) for each in groups) == on
    for key, value in values.items():
        owner = circuit[key.split(".")[0]]
        if isinstance(owner, brian2.Clock):
            owner.dt = value * brian2.second
        else:
            circuit.variable(key).set_value(np.ravel(value))
    return circuit


def run(circuit: "Circuit", seconds: float) -> None:
    import brian2

    # An empty namespace: otherwise a name missing from the equations is taken from the caller's locals.
    circuit.network.run(seconds * brian2.second, namespace={})
    if brian2.Network._globally_stopped:  # how Brian2 answers Ctrl-C; the weights are not final
        raise KeyboardInterrupt


def collect(circuit: "Circuit") -> dict[Any, Any]:
    for operation in circuit.finale:
        operation.run()
    return {key: np.array(circuit.array(key)) for key in circuit.outputs}
