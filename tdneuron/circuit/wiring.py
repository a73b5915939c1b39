"""The rate circuit as a Brian2 network: its groups, and the order in which things happen.

Every learner of a sweep is in the one network. `loading.py` says how the members of each group are numbered.
"""

from collections.abc import Mapping

from brian2 import Equations

from tdneuron.circuit import error_cell, parts
from tdneuron.circuit.design import RateDesign
from tdneuron.circuit.schedule import Circuit, declare, link, link_for_writing
from tdneuron.circuit.synapses import ClockDriven, Factored, Plasticity


def wire(design: RateDesign, sizes: Mapping[str, int], name: str) -> Circuit:
    circuit = Circuit(sizes, name)
    transitions, steps = circuit.clock("transitions"), circuit.clock("steps")
    plasticity = (Factored if design.factored else ClockDriven)(design, circuit)
    unit = parts.cell(design.value_unit, "V")
    cell = parts.cell(design.error_cell, "delta", *(["impulse"] if design.continuous else []))

    _create_senses(design, circuit)
    _create_units(design, circuit, unit.equations + Equations(plasticity.unit_equations))
    error_cell.create(design, circuit, cell.equations + Equations(design.log_slots("error")))
    plasticity.connect()
    _link_units(design, circuit)
    logs = _Logs(design, circuit)

    # At each transition:
    plasticity.refresh_sums("left", transitions)
    logs.write("step_weights", _weight_in_use(design, "held_in == episode and not closing"), transitions)
    if design.acts_after_update and unit.set_output["V"]:
        circuit.then("reconsider", circuit["units"], unit.set_output["V"], transitions)
    _sense(design, circuit)
    circuit.then("leave", circuit["units"], unit.set_output["V"] + _leave(design, plasticity), transitions)
    plasticity.select()
    plasticity.cut()
    if design.true_online:
        plasticity.peek()
    plasticity.offset()
    plasticity.onset()
    if unit.set_output["V"]:
        circuit.then("arrive", circuit["units"], unit.set_output["V"], transitions)
    error_cell.at_transition(design, circuit, cell)
    logs.write("td_error", "td_error", transitions)
    logs.write("value", "V_last", transitions)
    logs.write("impulse", "broadcast_impulse", transitions)
    if design.continuous:
        plasticity.take_impulse()

    # At each time step:
    is_read = design.observed or "V" in design.record or "V" in Equations(design.synapse).identifiers
    if design.continuous or unit.changes_by_itself or cell.changes_by_itself or is_read:
        plasticity.refresh_sums("now", steps)
        follow = unit.set_output["V"] + ("overlap_now = overlap" if design.continuous else "")
        if follow:
            circuit.then("follow", circuit["units"], follow, steps)
    error_cell.at_step(design, circuit, cell)
    delta = "signal*second" if design.continuous else "signal"
    signals = {
        "x": "x",
        "z": "z",
        "delta": delta,
        "V": "V",
        "w": _weight_in_use(design, "held_in == episode"),
    }
    for signal, expression in signals.items():
        logs.write(signal, expression, steps)
    plasticity.integrate()
    circuit.place(circuit["units"].state_updater, circuit["error"].state_updater)
    return circuit


def _create_senses(design: RateDesign, circuit: Circuit) -> None:
    """`tape` and `stimuli` hold the episodes. A run has one sense for each feature that can be on at once."""
    clock = circuit["transitions"]
    fields = "".join(declare(unit, name) for name, unit in design.tape.items())
    stimulus = "feature : integer\nlevel : 1\n"
    tape, stimuli = circuit.group("tape", fields, clock), circuit.group("stimuli", stimulus, clock)
    features = circuit.group("features", declare("1", "x", "x_left") + design.log_slots("features"), clock)
    cursors = declare("integer", "feature_left", "action_left", "row", "last_row", "entry")
    senses = circuit.group("senses", fields + stimulus + cursors + "per_run : integer (shared)", clock)
    link(senses, tape, "row", **{f"next_{name}": name for name in design.tape})
    link(senses, stimuli, "entry", next_feature="feature", next_level="level")
    link_for_writing(senses, features, "feature", x="x")
    link_for_writing(senses, features, "feature_left", x_left="x_left")


def _sense(design: RateDesign, circuit: Circuit) -> None:
    """Read the next row of the tape. A run that has ended stays on its last row, which is blank."""
    circuit.then("switch_off", circuit["senses"], "x = 0\nx_left = 0", circuit["transitions"])
    read = "\n".join(f"{name} = next_{name}" for name in (*design.tape, "feature", "level"))
    code = f"""
    feature_left = feature
    action_left = action
    x_left = level*int(not closing)
    {read}
    x = level
    entry = entry + per_run*int(row < last_row)
    row = row + int(row < last_row)
    """
    circuit.then("switch_on", circuit["senses"], code, circuit["transitions"])


def _create_units(design: RateDesign, circuit: Circuit, equations: Equations) -> None:
    extra = declare("1", "V_left", "overlap_left", "overlap_now") + design.log_slots("units")
    if design.n_actions > 1:
        extra += declare("integer", "own_learner", "own_sense", "own_action") + "chosen : 1\n"
    if design.true_online:
        extra += declare("1", "V_arrival", "drift")
    circuit.group("units", equations + Equations(extra), circuit["steps"], method=design.method)


def _link_units(design: RateDesign, circuit: Circuit) -> None:
    """After the synapses exist, since Brian2 would copy these links into them."""
    control = design.n_actions > 1
    link(circuit["units"], circuit["error"], "own_learner" if control else "_idx", *dict(design.parameters))
    if control:
        link(circuit["units"], circuit["senses"], "own_sense", "action_left")


def _leave(design: RateDesign, plasticity: Plasticity) -> str:
    """A value unit keeps what it needs of the features just left, and empties its sums."""
    code = "V_left = V\n"
    if design.trace == "dutch":
        code += "overlap_left = overlap\n"
    if design.n_actions > 1:
        code += "chosen = int(action_left == own_action)\n"
    if design.true_online:
        code += f"drift = {'chosen*' if design.n_actions > 1 else ''}(V - V_arrival)\nV_arrival = 0\n"
    return code + "".join(f"{name} = 0\n" for name in plasticity.sums)


def _weight_in_use(design: RateDesign, is_held: str) -> str:
    return f"int({is_held})*w_held + int(not ({is_held}))*w" if design.offline else "w"


class _Logs:
    """Recordings, written into groups made to size. A StateMonitor's size would be compiled in."""

    def __init__(self, design: RateDesign, circuit: Circuit) -> None:
        self.circuit, self.writers = circuit, design.logs
        for name, writer in self.writers.items():
            log = circuit.group(f"{name}_log", "entry : 1", circuit["transitions"])
            link_for_writing(circuit[writer], log, f"{name}_slot", **{f"{name}_entry": "entry"})
            circuit.outputs.append(f"{name}_log.entry")

    def write(self, name: str, expression: str, clock: object) -> None:
        if name in self.writers:
            code = f"{name}_slot = {name}_slot + N\n{name}_entry = {expression}"
            self.circuit.then(f"log_{name}", self.circuit[self.writers[name]], code, clock)
