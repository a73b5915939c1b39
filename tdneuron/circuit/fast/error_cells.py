"""The batched circuit's error cells, one for each learner."""

from brian2 import Equations

from tdneuron.backends.schedule import SAME, Circuit, declare, link
from tdneuron.circuit import calibration, dopamine
from tdneuron.circuit.error_cell import ErrorCell
from tdneuron.circuit.fast.layout import Layout
from tdneuron.circuit.fast.monitors import monitor_slots, variants

# A free-running transition's td_error is (1/G) ∫δ from `lead` before it to `lead` before the next, so it is a row late.
OPEN_WINDOW = """
td_error = window/G
window = next_window + broadcast_impulse
next_window = 0
until_lead = dwell - lead
"""
FILL_WINDOW = """
early = clip(until_lead, 0*second, dt)
window += broadcast*early
next_window += broadcast*(dt - early)
until_lead -= dt
"""


class ErrorCells:
    def __init__(self, layout: Layout, circuit: Circuit) -> None:
        blueprint, self.circuit = layout.blueprint, circuit
        self.cell = cell = ErrorCell(blueprint)
        self.windowed = layout.record if blueprint.continuous else ()
        self.tuned = calibration.tuned_units(blueprint) if blueprint.formulas.variable_lambda else {}

        own = "afferent : integer\n" + monitor_slots(layout.monitors, "error")
        if blueprint.continuous:
            own += declare("1", "td_error", "window", "next_window") + "until_lead : second\n"
        if self.tuned:
            own += declare("integer", "setting", "tuning") + "n_settings : integer (shared)\n"
        if blueprint.n_units > 1:
            own += declare("integer", *(f"unit_{action}" for action in cell.units))
        used = {"transition": cell.needs_event, "dwell": cell.relearn()}
        holds = {"transition": "not starting", "dwell": cell.is_heard}
        self.group = group = circuit.group(
            "error",
            cell.equations() + Equations(own),
            circuit["steps"],
            method=blueprint.method,
            events={event: holds[event] for event, is_used in used.items() if is_used},
        )
        circuit.outputs.append("error.largest_error")

        link(group, circuit["afferents"], "afferent", *layout.tape, "action_left")
        link(group, circuit["transitions"], "0", dwell="dt")
        for action in cell.units:
            index = f"unit_{action}" if blueprint.n_units > 1 else SAME
            link(group, circuit["units"], index, **{f"{name}_{action}": name for name in ("V", "V_left")})
        if blueprint.continuous:
            link(group, circuit["units"], SAME, "overlap_now", "power")
        if blueprint.additions.dopamine:
            dopamine.connect(group, circuit.group("pathway", dopamine.RING, circuit["steps"]))
        if self.tuned:
            constants = "".join(declare(unit, name) for name, unit in self.tuned.items())
            tunings = circuit.group("tunings", constants, circuit["transitions"])
            link(group, tunings, "tuning", **{f"tuned_{name}": name for name in self.tuned})

    def at_transition(self) -> None:
        circuit, clock = self.circuit, self.circuit["transitions"]
        retune = "tuning = lambda_index*n_settings + setting\n" if self.tuned else ""
        for has_window in variants(circuit, self.windowed, "td_error"):
            code = self.cell.compare() + OPEN_WINDOW * has_window + retune
            circuit.then("compare" + "_in_window" * has_window, self.group, code, clock)
        if self.cell.needs_event:
            circuit.then_on("transition", self.group, self.cell.learn(), clock)
        circuit.then("tune", self.group, "\n".join(f"{name} = tuned_{name}" for name in self.tuned), clock)

    def at_step(self) -> None:
        circuit, clock = self.circuit, self.circuit["steps"]
        for has_window in variants(circuit, self.windowed, "td_error"):
            code = self.cell.follow() + FILL_WINDOW * has_window
            circuit.then("evolve" + "_in_window" * has_window, self.group, code, clock)
        if code := self.cell.relearn():
            circuit.then_on("dwell", self.group, code, clock)
        if (blueprint := self.cell.blueprint).additions.dopamine:
            circuit.then("send", self.group, dopamine.send(blueprint.continuous), clock)
            circuit.then("receive", self.group, dopamine.receive(blueprint.continuous), clock)
