"""The diagram in `equations.py`, as ordinary Brian2 objects. `build` returns this, and `fast/` equals it."""

import itertools
from dataclasses import dataclass
from typing import Any

import brian2 as b2

from tdneuron.backends.brian_internals import word_substitute
from tdneuron.backends.schedule import declare, flush_left
from tdneuron.checks import Floats
from tdneuron.circuit import actor, calibration, dopamine, noise, parts
from tdneuron.circuit.blueprint import Blueprint
from tdneuron.circuit.error_cell import ErrorCell

# What a value unit sums over its synapses at a transition, for the features just left and just reached.
AT_TRANSITION = {"drive_left": "{w}*x_left_pre", "drive_next": "{w}*x_pre", "overlap_left": "z*x_left_pre"}
# And at every time step. The last two tell a free-running error cell how fast learning changes V.
AT_STEP = {"drive": "{w}*x_pre", "overlap_now": "z*x_pre", "power": "x_pre**2"}
PRESYNAPTIC = {"x": "x_pre", "x_left": "x_left_pre"}


@dataclass(frozen=True)
class BuiltNeuron:
    """Add your own objects to `network`, or `network.objects` to yours, and run for `duration`.

    `features` has `x`, `synapses` have `w` and `z`, `value_units` have `V`, and `error_cell` has `broadcast`,
    the δ that it sends them. If that is delayed or slow to clear, it also has `dopamine`, which arrives.
    `clock` ticks at every time step.
    """

    network: Any
    features: Any
    synapses: Any
    value_units: Any
    error_cell: Any
    clock: Any
    duration: Any


def wire(
    blueprint: Blueprint,
    x: Floats,
    tape: dict[str, Floats],
    constants: dict[str, Any],
    by_member: dict[str, dict[str, Floats]],
    delay_steps: int,
    time_grid: tuple[int, float],
    name: str,
) -> BuiltNeuron:
    """`x` has the features, or the state, in each dwell. `tape` has the reward and all else that arrives with them.

    `by_member` has the first values of each part's own variables, among them the synapse's (feature, action) `w`.
    """
    dt, dwell = time_grid[1] * b2.second, time_grid[0] * time_grid[1] * b2.second
    steps, transitions = b2.Clock(dt, name=f"{name}_steps"), b2.Clock(dwell, name=f"{name}_transitions")
    inputs = {
        f"{key}_at": b2.TimedArray(each, dwell, f"{name}_{key}_at") for key, each in (tape | {"x": x}).items()
    }
    inputs |= noise.namespace(blueprint.additions.draws)
    cell, options = ErrorCell(blueprint), {"clock": steps, "method": blueprint.method, "namespace": inputs}

    features = b2.NeuronGroup(
        len(by_member["synapse"]["w"]), "x : 1\nx_left : 1", name=f"{name}_features", **options
    )
    value_units = _value_units(blueprint, name=f"{name}_value_units", **options)
    error_cell = _error_cell(cell, value_units, name=f"{name}_error_cell", **options)
    synapses = _synapses(
        cell, features, value_units, error_cell, clock=steps, namespace=inputs, name=f"{name}_synapses"
    )

    for part, group in zip(noise.PARTS, (synapses, value_units, error_cell), strict=True):
        group.set_states({key: each.ravel() for key, each in by_member[part].items()}, units=False)
    error_cell.set_states(constants | {"dwell": float(dwell)}, units=False)
    value_units.set_states({key: constants[key] for key, _ in blueprint.parameters}, units=False)
    network = b2.Network(features, synapses, value_units, error_cell, name=f"{name}_circuit")
    if blueprint.additions.dopamine:
        ring = b2.NeuronGroup(delay_steps, dopamine.RING, clock=steps, name=f"{name}_pathway")
        error_cell.bio_ring_size = delay_steps
        dopamine.connect(error_cell, ring)
        network.add(ring)
    neuron = BuiltNeuron(network, features, synapses, value_units, error_cell, steps, (len(x) - 1) * dwell)
    _schedule(neuron, cell, "x_at(t, i)" if x.ndim == 2 else "int(x_at(t) == i)", list(tape), transitions)
    return neuron


def _value_units(blueprint: Blueprint, **options: Any) -> Any:
    """One for each action, and then any critic. `chosen` is 1 on the unit of the action just taken."""
    own = declare("1", "V_left", "chosen", *AT_TRANSITION, *AT_STEP) + "action_left : integer (linked)\n"
    own += "".join(declare(f"{unit} (shared, constant)", key) for key, unit in blueprint.parameters)
    own += declare("1 (linked)", *_of_actor(blueprint))
    own += noise.equations(blueprint.additions.draws, "value_unit")
    equations = parts.cell(blueprint.value_unit, "V").equations + b2.Equations(own)
    return b2.NeuronGroup(blueprint.n_units, equations, **options)


def _error_cell(cell: ErrorCell, value_units: Any, **options: Any) -> Any:
    """It hears the value units. `due` is true from a transition until the rule has been applied to it."""
    heard = {f"{each}_{action}": (each, action) for each in ("V", "V_left") for action in cell.units}
    heard |= {each: (each, 0) for each in ("overlap_now", "power")}
    own = "".join(declare(unit, key) for key, unit in cell.blueprint.tape.items()) + declare(
        "1 (linked)", *heard
    )
    equations = cell.equations() + b2.Equations(own + "action_left : integer\ndue : boolean\ndwell : second")
    events = {"transition": "due and not starting", "dwell": cell.is_heard}
    error_cell = b2.NeuronGroup(1, equations, events=events, **options)
    for key, (variable, action) in heard.items():
        setattr(error_cell, key, b2.linked_var(value_units, variable, index=[action]))
    for key in ("action_left", *_of_actor(cell.blueprint)):
        setattr(value_units, key, b2.linked_var(error_cell, key))
    return error_cell


def _of_actor(blueprint: Blueprint) -> tuple[str, ...]:
    return (actor.NORMALISER + actor.SHARES) * blueprint.formulas.has_actor


def _synapses(cell: ErrorCell, features: Any, value_units: Any, error_cell: Any, **options: Any) -> Any:
    """From every feature to every value unit. Each hears the error cell's δ, and the constants that it holds."""
    blueprint = cell.blueprint
    constants = (
        {"alpha": "1", "gamma": "1"}
        | dict.fromkeys(blueprint.flags, "boolean")
        | calibration.tuned_units(blueprint)
    )
    heard = {key: (key, unit) for key, unit in constants.items()} | cell.broadcasts
    # Offline, values use the weights as the episode began.
    w = "w_held" if blueprint.formulas.offline else "w"

    model = word_substitute(blueprint.synapse, PRESYNAPTIC) + "\n" + ("w_held : 1\n" if w == "w_held" else "")
    model += "".join(declare(f"{unit} (linked)", key) for key, (_, unit) in heard.items())
    model += "".join(declare(f"{unit} (constant)", key) for key, unit in blueprint.additions.arrays)
    model += noise.equations(blueprint.additions.draws, "synapse")
    for total, term in (AT_TRANSITION | AT_STEP).items():
        model += f"{total}_post = {term.format(w=w)} : 1 (summed)\n"
    method = parts.synapse_method(blueprint, "x_pre")
    synapses = b2.Synapses(features, value_units, parts.clock_driven(model), method=method, **options)
    for key, (variable, _) in heard.items():
        setattr(synapses, key, b2.linked_var(error_cell, variable))
    synapses.connect()
    return synapses


def _schedule(neuron: BuiltNeuron, cell: ErrorCell, next_x: str, tape: list[str], transitions: Any) -> None:
    """Brian2 would order the operations of one slot by their names, so each is given its place."""
    blueprint, synapses, error_cell = cell.blueprint, neuron.synapses, neuron.error_cell
    additions, begins, places = blueprint.additions, blueprint.begins, itertools.count()
    groups = dict(zip(noise.PARTS, (synapses, neuron.value_units, error_cell), strict=True))
    update_V = parts.cell(blueprint.value_unit, "V").set_output["V"]

    def then(group: Any, code: str, clock: Any = transitions, **place: Any) -> None:
        if code := flush_left(word_substitute(code, PRESYNAPTIC if group is synapses else {})):
            order = next(places)
            group.run_regularly(code, clock=clock, name=f"{group.name}_{order}", **{"order": order} | place)

    def then_sum(totals: dict[str, str]) -> None:
        for total in totals:
            summing = synapses.summed_updaters[f"{total}_post"]
            summing.when, summing.order = "start", next(places)

    def then_on(event: str, code: str) -> None:
        if code:
            error_cell.set_event_schedule(event, when="start", order=next(places))
            error_cell.run_on_event(event, flush_left(code), when="start", order=next(places))

    def redraw(clock: Any = transitions) -> None:
        for part, group in groups.items():
            then(group, noise.redraw(additions.draws, part, each_step=clock is neuron.clock), clock)

    def read(units: dict[str, str]) -> str:
        as_unit = {
            "boolean": "{}_at(t) > 0",
            "integer": "int({}_at(t))",
            "1": "{}_at(t)",
            "Hz": "{}_at(t)*Hz",
        }
        return "".join(f"{key} = {as_unit[unit].format(key)}\n" for key, unit in units.items() if key in tape)

    # At each transition: see the next state, compare its value with the last one's, and raise the traces.
    then(neuron.features, f"x_left = x*(1 - starting_at(t))\nx = {next_x}")
    then(error_cell, "action_left = action\ndue = True\n" + read(blueprint.tape))
    then(synapses, f"w_held = int({begins})*w + int(not {begins})*w_held" * blueprint.formulas.offline)
    then_sum(AT_TRANSITION)
    then(neuron.value_units, f"drive = drive_left\n{update_V}V_left = V")
    redraw()
    then(neuron.value_units, f"drive = drive_next\n{update_V}chosen = int(action_left == i)")
    if blueprint.formulas.has_actor:
        then(error_cell, actor.normalise(blueprint.n_actions))
        then(neuron.value_units, actor.credit(blueprint.n_actions, "i"))
    then(error_cell, cell.compare())
    then_on("transition", cell.learn() + "due = False" if cell.needs_event else "")
    then(error_cell, read(calibration.tuned_units(blueprint)))  # which are on the tape if λ varies
    impulses_wait = blueprint.continuous and additions.dopamine  # and so may arrive at any time step
    then(synapses, f"z *= {blueprint.keep}\n" + parts.at_transition(blueprint) * (not impulses_wait))
    then(synapses, additions.after_transition)

    # At every time step, before Brian2 integrates the equations.
    redraw(neuron.clock)
    then_sum(AT_STEP)
    then(neuron.value_units, update_V, neuron.clock)
    then(error_cell, cell.follow(), neuron.clock)
    then_on("dwell", cell.relearn())
    if additions.dopamine:
        then(error_cell, dopamine.send(blueprint.continuous), neuron.clock)
        then(error_cell, dopamine.receive(blueprint.continuous), neuron.clock)
    # These change w, so they wait until a monitor could have seen it as the step began.
    before_step = parts.at_transition(blueprint) * impulses_wait + additions.before_step
    then(synapses, before_step, neuron.clock, when="groups", order=-1)
    then(synapses, additions.after_step, neuron.clock, when="after_groups")
