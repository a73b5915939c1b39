"""The batched circuit's groups, and the order in which things happen.

Every learner of a sweep is in the one network. `loading.py` says how the members of each group are numbered.
"""

from collections.abc import Mapping

from brian2 import Equations

from tdneuron.backends.schedule import SAME, Circuit, declare, link
from tdneuron.circuit import actor, choice, noise, parts
from tdneuron.circuit.closed_loop.agents import Agents
from tdneuron.circuit.fast import inputs
from tdneuron.circuit.fast.error_cells import ErrorCells
from tdneuron.circuit.fast.layout import GROUP_OF_PART, Layout
from tdneuron.circuit.fast.monitors import Monitors, monitor_slots, variants
from tdneuron.circuit.fast.synapses import ClockDriven, Factored


def wire(layout: Layout, sizes: Mapping[str, int], name: str) -> Circuit:
    blueprint, formulas, circuit = layout.blueprint, layout.blueprint.formulas, Circuit(sizes, name)
    transitions, steps = circuit.clock("transitions"), circuit.clock("steps")
    plasticity = (Factored if layout.factored else ClockDriven)(layout, circuit)
    unit = parts.cell(blueprint.value_unit, "V")
    update, empty = unit.set_output["V"], "".join(f"{name} = 0\n" for name in plasticity.sums)

    inputs.create(circuit, layout.tape, monitor_slots(layout.monitors, "features"))
    _create_units(layout, circuit, unit.equations + Equations(plasticity.unit_equations))
    errors = ErrorCells(layout, circuit)
    plasticity.connect()
    _link_units(layout, circuit)
    monitors, units = Monitors(circuit, layout.monitors), circuit["units"]

    agents, policy = _agents(layout, circuit)
    additions = blueprint.additions

    def choose() -> None:
        for is_recorded in variants(circuit, layout.record, "action_values"):
            if formulas.acts_after_update and (agents or is_recorded):
                circuit.then("reconsider", units, update, transitions)
        monitors.write("action_values", "V", transitions)
        if agents:
            agents.choose(policy)

    def compare() -> None:
        if not formulas.acts_after_update:
            choose()
        errors.at_transition()
        if agents:
            agents.tally({f"rule_{each}": f"rule_{each}" for each in formulas.state})

    def redraw(name: str, clock: object) -> None:
        for part, group in GROUP_OF_PART.items():
            circuit[group].namespace.update(noise.namespace(additions.draws))
            code = noise.redraw(additions.draws, part, each_step=clock is steps)
            circuit.then(f"{name}_{group}", circuit[group], code, clock)

    def follow() -> None:
        plasticity.refresh_sums("now", steps)
        circuit.then("follow", units, update + "overlap_now = overlap" * blueprint.continuous, steps)

    # At each transition:
    plasticity.refresh_sums("left", transitions)
    monitors.write("step_weights", _weight_in_use(layout, "held_in == episode and not closing"), transitions)
    if formulas.acts_after_update:
        choose()
    if agents:
        agents.sense()
    inputs.read_row(circuit, layout.tape, blueprint.closing_features_learn)
    circuit.then("leave", units, update + _leave(layout) + empty, transitions)
    if formulas.has_actor:
        circuit.then("normalise", circuit["error"], actor.normalise(blueprint.n_actions), transitions)
        circuit.then("credit", units, actor.credit(blueprint.n_actions, "own_action"), transitions)
    redraw("draw", transitions)
    plasticity.select()
    if formulas.shapes_traces:  # the traces must wait for the rule, which must wait for the next value
        plasticity.onset("peek")
        circuit.then("foresee", units, update + empty, transitions)
        compare()
    plasticity.cut()
    plasticity.offset()
    plasticity.onset("onset")
    circuit.then("arrive", units, update, transitions)
    if not formulas.shapes_traces:
        compare()
    at_transitions = {
        "td_error": "td_error" if blueprint.continuous else "signal",
        "impulse": "broadcast_impulse",
    }
    at_transitions |= {"value": "V_last", "arrival_value": "V_0"} | {
        each: f"rule_{each}" for each in formulas.state
    }
    for record, expression in at_transitions.items():
        monitors.write(record, expression, transitions)
    if blueprint.continuous and not additions.dopamine:
        plasticity.take_impulse(transitions)
    circuit.then("after_transition", circuit["synapses"], additions.after_transition, transitions)

    # At each time step:
    redraw("jitter", steps)
    is_read = (
        any(each.part != "error_cell" for each in layout.own)
        or "V" in Equations(blueprint.synapse).identifiers
    )
    if blueprint.continuous or unit.changes_by_itself or errors.cell.own.changes_by_itself or is_read:
        follow()
    elif "V" in layout.record:
        with circuit.switched("V_log"):
            follow()
    errors.at_step()
    signals = {"x": "x", "z": "z", "V": "V", "w": _weight_in_use(layout, "held_in == episode")}
    signals |= {"delta": "signal*second" if blueprint.continuous else "signal"}
    for record, expression in (
        signals | {each.name: f"{each.name}/({each.unit})" for each in layout.own}
    ).items():
        monitors.write(record, expression, steps)
    if blueprint.continuous and additions.dopamine:
        plasticity.take_impulse(steps)
    circuit.then_integrate(units, circuit["error"])
    plasticity.integrate()
    return circuit


def _agents(layout: Layout, circuit: Circuit) -> tuple[Agents | None, str]:
    """In closed loop: the agents, and how they choose by the value units."""
    if not layout.loop:
        return None, ""
    actions = range(layout.blueprint.n_actions)
    equations = declare("integer", *(f"unit_{action}" for action in actions)) + "randomness : 1\n"
    equations += declare("1", *(f"seen_{action}" for action in actions))
    state = [f"rule_{each}" for each in layout.blueprint.formulas.state]
    agents = Agents(circuit, layout.loop, layout.tape, equations, state)
    link(agents.group, circuit["error"], SAME, "rule__tie_share", "largest_error", *state)
    for action in actions:
        link(agents.group, circuit["units"], f"unit_{action}", **{f"V_{action}": "V"})
    seen = "".join(f"seen_{action} = 1*V_{action}\n" for action in actions)
    return agents, seen + choice.draw(len(actions), layout.loop.policy)


def _create_units(layout: Layout, circuit: Circuit, equations: Equations) -> None:
    extra = declare("1", "V_left", "overlap_left", "overlap_now") + monitor_slots(layout.monitors, "units")
    extra += noise.equations(layout.blueprint.additions.draws, "value_unit")
    if layout.blueprint.n_units > 1:
        extra += declare("integer", "own_learner", "own_afferent", "own_action") + "chosen : 1\n"
    circuit.group("units", equations + Equations(extra), circuit["steps"], method=layout.blueprint.method)


def _link_units(layout: Layout, circuit: Circuit) -> None:
    """After the synapses exist, since Brian2 would copy these links into them."""
    control = layout.blueprint.n_units > 1
    link(
        circuit["units"],
        circuit["error"],
        "own_learner" if control else SAME,
        *dict(layout.blueprint.parameters),
        *(actor.NORMALISER + actor.SHARES) * layout.blueprint.formulas.has_actor,
    )
    if control:
        link(circuit["units"], circuit["afferents"], "own_afferent", "action_left")


def _leave(layout: Layout) -> str:
    """A value unit keeps what it needs of the features just left."""
    code = "V_left = V\n" + ("overlap_left = overlap\n" if layout.blueprint.formulas.trace == "dutch" else "")
    return code + ("chosen = int(action_left == own_action)\n" if layout.blueprint.n_units > 1 else "")


def _weight_in_use(layout: Layout, is_held: str) -> str:
    return f"int({is_held})*w_held + int(not ({is_held}))*w" if layout.blueprint.formulas.offline else "w"
