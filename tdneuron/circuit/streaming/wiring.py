"""The circuit's groups, and the order in which things happen in a time step.

Brian2's clock only counts the steps. Their lengths are data, which the one-cell group `pacer` reads out.
"""

from collections.abc import Mapping

from brian2 import Synapses

from tdneuron.backends.schedule import Circuit, declare, link, link_for_writing
from tdneuron.circuit.streaming.bundles import WIDTH, each_fibre, fibre_names
from tdneuron.circuit.streaming.integration import CONSTANTS, SHARES, StepCode
from tdneuron.circuit.streaming.steps import PIECE, RECORDED_PIECE

ONLY = "0"  # the index of a group's only member
CURSORS = declare("integer", "member", "at_before", "at_after", "at_beyond", "at_slot")
AIM = "at_before = member + N*before\nat_after = member + N*after\n"
WEIGHT = "(w_# + area_post*eligibility_#_pre)"  # with the change that is still to reach it
CARRIED = ("eligibility", "signal", "x_now", "x_slope")  # by each fibre, from its feature


def wire(
    step: StepCode, record: tuple[str, ...], reward_tape: str, sizes: Mapping[str, int], name: str
) -> Circuit:
    circuit = Circuit(sizes, name)
    clock, piece = circuit.clock("steps"), PIECE | (RECORDED_PIECE if record else {})
    _create(circuit, piece, reward_tape, logs_weights="w" in record)
    pacer, features, bundles, units = (circuit[each] for each in ("pacer", "features", "bundles", "units"))

    read = "".join(f"{column} = next_{column}\n" for column in piece)
    advance = """
    fraction = begin + done*stride
    is_last = int(done + 1 == steps)
    done = (done + 1)*(1 - is_last)
    piece = piece + is_last
    discount = keep*exp(-h/tau)
    gain = 0
    """
    circuit.then("pace", pacer, read + advance + step.prepare, clock)

    circuit.then("find_features", features, AIM, clock)
    sample = "x = x_before + fraction*(x_after - x_before)\nx_change = stride*(x_after - x_before)\n"
    circuit.then("sense", features, sample + step.sense, clock)
    gather = """
    last_eligibility_# = eligibility_#
    eligibility_# = used_#*tapped_eligibility_#
    signal_# = tapped_signal_#
    """
    circuit.then("gather", bundles, each_fibre(gather), clock)
    circuit.then("overlap", bundles, f"gain += {each_fibre('eligibility_#*signal_#', ' + ')}", clock)
    circuit.then("feed_back", pacer, "feedback = exprel(gain)", clock)

    circuit.then("find_rewards", units, AIM + "at_impulse = member + N*impulse\ndrive = 0", clock)
    # The last step's change of weight waits until now, so that one pass both learns and transmits.
    learn = each_fibre("w_# += area_post*last_eligibility_#_pre")
    transmit = f"drive_post += {each_fibre('w_#*signal_#_pre', ' + ')}"
    circuit.then("transmit", circuit["synapses"], f"{learn}\n{transmit}", clock)
    pay = "reward = h*(reward_before + (fraction + 0.5*stride)*(reward_after - reward_before)) + payment\n"
    watch = """
    recent_error = discount*recent_error + area
    largest_error = clip(abs(recent_error), largest_error, inf)
    """
    circuit.then("broadcast", units, pay + step.broadcast + watch, clock)
    circuit.outputs += [*fibre_names("synapses.w"), "units.largest_error"]
    _record(circuit, step, record)
    return circuit


def _create(circuit: Circuit, piece: dict[str, str], reward_tape: str, logs_weights: bool) -> None:
    clock, columns = circuit["steps"], "".join(declare(unit, name) for name, unit in piece.items())
    pieces = circuit.group("pieces", columns, clock)
    for tape in dict.fromkeys(["x", reward_tape, "impulses"]):
        circuit.group(tape, "entry : 1", clock)
    paced = (*CONSTANTS, *SHARES, "fraction", "discount", "feedback")
    of_pacer = declare("1", *paced, "gain") + declare("integer", "piece", "done")
    pacer = circuit.group("pacer", columns + of_pacer, clock)
    features = circuit.group("features", CURSORS + declare("1", "z", *CARRIED), clock)
    of_fibre = declare("1", *(f"{name}_#" for name in (*CARRIED, "last_eligibility", "used")))
    bundles = circuit.group("bundles", each_fibre(of_fibre + "tap_# : integer") + "\npool : integer", clock)
    of_unit = declare("1", "drive", "area", "recent_error", "largest_error", "V", "slope", "paid")
    units = circuit.group("units", CURSORS + of_unit + "at_impulse : integer", clock)
    model = declare("1", *fibre_names("w")) + declare("integer", *["position", "at_weight"] * logs_weights)
    synapses = circuit.add(Synapses(bundles, units, model, clock=clock, name=f"{circuit.prefix}synapses"))

    # After the synapses exist, since Brian2 would copy these links into them.
    link(pacer, pieces, "piece", **{f"next_{name}": name for name in piece})
    for group in (features, units):
        link(group, pacer, ONLY, *piece, *paced)
    link(bundles, pacer, "pool", "gain")
    for k in range(WIDTH):
        link(bundles, features, f"tap_{k}", **{f"tapped_{name}_{k}": name for name in CARRIED})
    for row in ("before", "after", "beyond"):
        link(features, circuit["x"], f"at_{row}", **{f"x_{row}": "entry"})
        link(units, circuit[reward_tape], f"at_{row}", **{f"reward_{row}": "entry"})
    link(units, circuit["impulses"], "at_impulse", payment="entry")
    if logs_weights:
        link(synapses, pacer, ONLY, "slot")
        circuit.switch(["synapses.position", "synapses.at_weight"], "w_log")


def _record(circuit: Circuit, step: StepCode, record: tuple[str, ...]) -> None:
    """Every step writes to the slot of the coming sample, so what stays is from the step that reaches it."""
    features, synapses, units, clock = (circuit[each] for each in ("features", "synapses", "units", "steps"))
    if {"V", "delta"} & set(record):
        with circuit.switched("V_log", "delta_log"):
            _sum_at_sample(circuit)
    aim = "at_slot = member + N*slot\n"
    codes = {
        "z": (features, "at_slot", aim + "z_entry = z"),
        "V": (units, "at_slot", aim + "V_entry = V"),
        "delta": (
            units,
            "at_slot",
            aim + f"reward_rate = reward_after + spread*paid\ndelta_entry = {step.delta}",
        ),
        "w": (synapses, "at_weight", "at_weight = position + N*slot\n" + each_fibre(f"w_entry_# = {WEIGHT}")),
    }
    for name in record:
        (group, cursor, code), entries = codes[name], fibre_names("entry") if name == "w" else ["entry"]
        log = circuit.group(f"{name}_log", declare("1", *entries), clock)
        link_for_writing(group, log, cursor, **{f"{name}_{entry}": entry for entry in entries})
        with circuit.switched(f"{name}_log"):
            circuit.then(f"log_{name}", group, code, clock)
        circuit.outputs += [f"{name}_log.{entry}" for entry in entries]


def _sum_at_sample(circuit: Circuit) -> None:
    """V and its slope at the coming sample."""
    features, synapses, units, clock = (circuit[each] for each in ("features", "synapses", "units", "steps"))
    circuit.then("find_beyond", features, "at_beyond = member + N*beyond", clock)
    look = "x_now = x_after\nx_slope = backward*(x_after - x_before) + forward*(x_beyond - x_after)"
    circuit.then("look", features, look, clock)
    show = each_fibre("x_now_# = tapped_x_now_#\nx_slope_# = tapped_x_slope_#")
    circuit.then("show", circuit["bundles"], show, clock)
    circuit.then("empty", units, "V = 0\nslope = 0\npaid = follows*paid + payment", clock)
    value, slope = (each_fibre(f"{WEIGHT}*{name}_#_pre", " + ") for name in ("x_now", "x_slope"))
    circuit.then("sum", synapses, f"V_post += {value}\nslope_post += {slope}", clock)
