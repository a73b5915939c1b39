"""The exact time step of a three-factor synapse, and the folds that keep its factored form accurate."""

import math
import weakref
from dataclasses import dataclass
from typing import Any

import brian2 as b2
import numpy as np
from brian2.codegen.codeobject import create_runner_codeobj
from brian2.groups.group import CodeRunner
from scipy.linalg import expm

from tdneuron.circuit import factored
from tdneuron.circuit.three_factor_chain import (
    LTD_TRACE,
    RISE,
    TRACE,
    WEIGHT,
    Chain,
    FactoredChain,
    decay,
    stored,
    yielded,
)

# Brian2 rounds the end of a run to any tick within 1e-4 of a clock's period, so a slower one could cut it short.
MOST_STEPS_BETWEEN_FOLDS = 2**13


@dataclass(frozen=True)
class Rates:
    """How fast each trace, and the modulator's signal, decay: 1/τ, in 1/s."""

    traces: dict[str, float]
    signal: float = 0.0

    def step(self, dt: float) -> dict[str, float]:
        """The exact solution over one time step, as the values of the variables in `step_statements`.

        `kept` is what remains of a trace. `area` is the mean of z over the step, for each unit of a trace
        at its start, and `signal_area` is the same mean weighted by the signal as that decays.
        """
        numbers = {f"{name}_kept": math.exp(-rate * dt) for name, rate in self.traces.items()}
        rise, fall = self.traces.get(RISE, 0.0) * dt, self.traces[TRACE] * dt
        for kind, extra in (("signal_area", self.signal * dt), ("area", 0.0)):
            flow = expm([[-rise - extra, 0, 0], [rise, -fall - extra, 0], [0, 1, 0]])
            numbers |= {f"{RISE}_{kind}": flow[2, 0], f"{TRACE}_{kind}": flow[2, 1]}
        signal_mean = float(expm([[-self.signal * dt, 0], [1, 0]])[1, 0])
        return numbers | {f"{RISE}_passed": flow[1, 0], "signal_mean": signal_mean}

    def steps_between_folds(self, dt: float) -> int:
        """A power of two, so that the folds' clock keeps exact time with the synapses' clock."""
        fastest = max(rate for name, rate in self.traces.items() if name != LTD_TRACE) * dt
        steps = -math.log(factored.FOLD_BELOW) / fastest if fastest else math.inf
        return 2 ** int(math.log2(np.clip(steps, 1, MOST_STEPS_BETWEEN_FOLDS)))


def learned(stage: str) -> str:
    """What one unit of a stage adds to w over a step."""
    return f"learning_rate*dt*(modulator_signal*{stage}_signal_area - modulator_baseline*{stage}_area)"


def factored_step(chain: FactoredChain) -> tuple[str, str]:
    """One time step on the cells: the statements for what they share, and for each."""
    shared, each = [], []
    for stage in chain.stages[:-1]:
        shared += [f"{stage}_before = {decay(stage)}", f"{decay(stage)} *= {stage}_kept"]
    for stage in (TRACE, RISE):
        if stage in chain.stages:
            each.append(f"{yielded(stage, WEIGHT)} += {learned(stage)}*{stage}_before")
    if RISE in chain.stages:
        each.append(chain.feed(RISE, f"{RISE}_passed*{RISE}_before"))
    return "\n".join(shared), "\n".join(each)


def clock_driven_step(chain: Chain) -> str:
    """One time step on every synapse."""
    z, rise = stored(TRACE), stored(RISE)
    change = " + ".join(
        f"{learned(stage)}*{stored(stage)}" for stage in (TRACE, RISE) if stage in chain.stages
    )
    lines = [chain.add(WEIGHT, change), f"{z} *= {TRACE}_kept"]
    if RISE in chain.stages:
        lines += [f"{z} += {RISE}_passed*{rise}", f"{rise} *= {RISE}_kept"]
    return "\n".join(lines)


def on_spikes(cells: Any, spiking: Any, code: str, name: str) -> CodeRunner:
    """Run `code` in `cells`, for each cell that spiked in `spiking`, after the synapses' own pathways."""
    cells.variables.add_reference("_spikespace", spiking)
    return CodeRunner(
        cells,
        "reset",
        code=code,
        user_code="",
        clock=spiking.clock,
        when="synapses",
        order=2,
        name=name,
        needed_variables=["_spikespace"],
        template_kwds={"eventspace_variable": spiking.variables["_spikespace"]},
    )


class Folder(CodeRunner):
    """Moves the cells' numbers into the synapses, and starts them again.

    Both halves belong to one object, so that nothing can be scheduled between them. Together they change
    neither w nor z, so it does not matter when they run.
    """

    def __init__(self, synapses: Any, cells: Any, chain: FactoredChain, steps: int) -> None:
        clock = b2.Clock(synapses.clock.dt * steps, name=f"{synapses.name}_fold_clock")
        super().__init__(synapses, "stateupdate", chain.fold(), clock=clock, name=f"{synapses.name}_fold")
        self._cells = cells
        self._at_rest = dict.fromkeys(chain.decays(), 1) | dict.fromkeys(chain.yields(), 0)
        self._halves: list[Any] = []

    def create_code_objects(self, run_namespace: dict) -> None:
        self._halves = self._compile(self.codeobj_class)
        self.code_objects[:] = map(weakref.proxy, self._halves)

    def is_folded(self) -> bool:
        try:
            return all(
                (self._cells.variables[name].get_value() == rest).all()
                for name, rest in self._at_rest.items()
            )
        except NotImplementedError:  # standalone, before the results exist
            return False

    def fold_now(self) -> None:
        if self.is_folded():
            return
        device = b2.get_device()
        if isinstance(device, b2.devices.RuntimeDevice):
            # Afresh, since connect() and restore() move the arrays that earlier code objects point to.
            halves = self._compile(device.code_object_class(fallback_pref="codegen.string_expression_target"))
        else:
            halves = self._halves or self._compile(self.codeobj_class)
        for half in halves:
            half()

    def _compile(self, codeobj_class: Any) -> list[Any]:
        restart = "\n".join(f"{name} = {rest}" for name, rest in self._at_rest.items())
        return [
            create_runner_codeobj(
                group,
                code,
                "stateupdate",
                run_namespace={},
                user_code="",
                name=f"{self.name}_{half}_codeobject*",
                check_units=False,
                codeobj_class=codeobj_class,
            )
            for half, group, code in (
                ("move", self.group, self.abstract_code),
                ("restart", self._cells, restart),
            )
        ]
