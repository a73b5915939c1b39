"""Two ways to integrate the same synapses: every one at every time step, or only at their events."""

from abc import ABC, abstractmethod
from typing import Any

from brian2 import Equations, Synapses
from brian2.utils.stringtools import word_substitute

from tdneuron.circuit import factored, parts
from tdneuron.circuit.design import FOLDS_REMEMBERED, RateDesign
from tdneuron.circuit.equations import TRACE_RISE
from tdneuron.circuit.exact_step import ExactStep, Pair
from tdneuron.circuit.logs import log_slots
from tdneuron.circuit.schedule import Circuit, declare, flush_left, link, link_for_writing


class Plasticity(ABC):
    """The synapses from `features` to `units`. The methods add their operations to the circuit's schedule."""

    sums: tuple[str, ...]  # the value unit's variables that `onset` adds to
    unit_equations: str  # what the synapses add to each value unit; defines `drive` and `overlap`
    weight, trace = "w", "z"  # as statements may write them during an event
    leaving = arriving = None  # the synapses that an event reaches; None for all

    def __init__(self, design: RateDesign, circuit: Circuit) -> None:
        self.design, self.circuit = design, circuit
        self.transitions, self.steps = circuit["transitions"], circuit["steps"]
        self.by_learner = "learner" if design.n_actions > 1 else "_postsynaptic_idx"

    def _create(self, equations: Equations, **options: Any) -> Any:
        design, circuit = self.design, self.circuit
        extra = declare("integer", "learner") if design.n_actions > 1 else ""
        if design.holds_weights:
            extra += declare("1", "w_held") + declare("integer", "held_in", "sense")
        if "episode_weights" in design.record:
            extra += declare("integer", "position")
        synapses = Synapses(
            circuit["features"],
            circuit["units"],
            equations + Equations(extra + log_slots(design.logs, "synapses")),
            clock=self.steps,
            name=f"{circuit.prefix}synapses",
            **options,
        )
        link(synapses, circuit["features"], "_presynaptic_idx", "x", "x_left")
        link(synapses, circuit["error"], self.by_learner, "alpha")
        if design.holds_weights:
            link(synapses, circuit["senses"], "sense", "episode", "closing")
        self.synapses = circuit.add(synapses)
        return synapses

    def _rise(self) -> str:
        chosen = "chosen" if self.design.n_actions > 1 else "1"
        return word_substitute(TRACE_RISE[self.design.trace], {"z": f"({self.trace})", "chosen": chosen})

    def _kick(self) -> str:
        """The local part of a true online update, w -= α (V - V_old) x."""
        return "alpha*drift*x_left"

    def _hold(self) -> str:
        """A synapse's first event in an episode comes before any change to it, so this is its starting weight."""
        if not self.design.holds_weights:
            return ""
        code = f"""
        is_new = held_in != episode
        w_held = int(is_new)*({self.weight}) + int(not is_new)*w_held
        held_in = episode
        """
        if "episode_weights" in self.design.record:
            code += "episode_weights_slot = position + N*episode\nepisode_weights_entry = w_held\n"
        return code

    def peek(self) -> None:
        """Sum the value of the features just reached, before their weights are kicked."""
        self.circuit.then("peek", self.synapses, "V_arrival_post += x*w", self.transitions, self.arriving)

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def refresh_sums(self, name: str, clock: Any) -> None:
        """Bring `drive` and `overlap` up to date, while the features stay as they are."""

    @abstractmethod
    def select(self) -> None:
        """Find the synapses of the features just left and just reached."""

    @abstractmethod
    def cut(self) -> None:
        """Clear the traces if an episode is starting, or the last action was exploratory."""

    @abstractmethod
    def offset(self) -> None:
        """Raise the traces of the features just left."""

    @abstractmethod
    def onset(self) -> None:
        """Let the features just reached drive the value units, whose sums are at 0."""

    @abstractmethod
    def take_impulse(self) -> None: ...

    @abstractmethod
    def integrate(self) -> None:
        """Take one time step."""

    def _link_cutting(self, group: Any, by_learner: str) -> str:
        """The condition on which traces clear."""
        link(group, self.circuit["senses"], "sense", "starting")
        if not self.design.off_policy:
            return "starting"
        link(group, self.circuit["error"], by_learner, "explored")
        return "(starting or explored)"


class ClockDriven(Plasticity):
    """The equations as they stand, which may be a user's."""

    sums = ("drive", "overlap", "power")
    unit_equations = declare("1", *sums)

    def connect(self) -> None:
        design, circuit = self.design, self.circuit
        exact = ExactStep(Pair("z", "w", "x" if design.continuous else None))
        synapses = self._create(
            parts.clock_driven(design.synapse), method=exact if design.standard_synapse else design.method
        )
        constants = [*design.constants, "gamma", *dict(design.parameters)]
        link(synapses, circuit["error"], self.by_learner, *constants, delta="broadcast")
        if design.continuous:
            link(synapses, circuit["error"], self.by_learner, impulse="broadcast_impulse")
        # Latched as each run ends: a user's equations may go on moving w while longer runs finish.
        circuit.outputs.append("synapses.w_held")

    def _sum(self) -> str:
        weight = "w_held" if self.design.offline else "w"
        return f"drive_post += x*{weight}\noverlap_post += x*z\npower_post += x*x"

    def refresh_sums(self, name: str, clock: Any) -> None:
        self.circuit.then(
            f"zero_{name}", self.circuit["units"], "\n".join(f"{s} = 0" for s in self.sums), clock
        )
        self.circuit.then(f"sum_{name}", self.synapses, self._sum(), clock)

    def select(self) -> None:
        """Every synapse takes part in every event."""

    def cut(self) -> None:
        clears = self._link_cutting(self.synapses, self.by_learner)
        self.circuit.then("cut", self.synapses, f"z = int(not {clears})*z", self.transitions)

    def offset(self) -> None:
        if not self.design.continuous:
            kick = f"\nw -= {self._kick()}" if self.design.true_online else ""
            self.circuit.then("offset", self.synapses, f"z += {self._rise()}{kick}", self.transitions)

    def onset(self) -> None:
        self.circuit.then("onset", self.synapses, self._hold() + self._sum(), self.transitions)

    def take_impulse(self) -> None:
        if code := parts.response_to_impulse(self.design.synapse):
            self.circuit.then("take_impulse", self.synapses, code, self.transitions)

    def integrate(self) -> None:
        self.circuit.place(self.synapses.state_updater)


class Factored(Plasticity):
    """The factored form of `factored.py`, at a cost that does not depend on the number of features.

    A fold touches no synapse. It starts a new *epoch*, and `history` keeps, for each past epoch, the D and g
    (`carry` and `fade`) that would take a synapse from there to the present one. A synapse catches up at its
    next event. Only the last few epochs still change, and all synapses catch up before the ring is reused.

    Where x drives the trace, a second pair (q, E) integrates x = 1 from the last transition.
    """

    weight, trace = factored.weight(), factored.trace()
    catch_up = factored.fold(g="fade", D="carry") + "epoch = present_epoch\n"

    def __init__(self, design: RateDesign, circuit: Circuit) -> None:
        super().__init__(design, circuit)
        self.sums = ("sum_a", "sum_b", *(["power"] if design.continuous else []))
        held_rise, held_gain = (" + power*q", " + power*E") if design.continuous else ("", "")
        drive = "sum_a" if design.offline else factored.weight("sum_a", "sum_b") + held_gain
        self.unit_equations = f"""
        {declare("1", *self.sums)}
        drive = {drive} : 1
        overlap = {factored.trace("sum_b")}{held_rise} : 1
        """

    def connect(self) -> None:
        design, circuit = self.design, self.circuit
        pairs = [Pair("g", "D"), *([Pair("q", "E", "1")] if design.continuous else [])]
        shared = [name for pair in pairs for name in pair[:2]]
        clears = "(starting or explored)" if design.off_policy else "starting"
        self.slots = [f"slot_{age}" for age in range(FOLDS_REMEMBERED + 1)]  # the next epoch, the present, …
        self.integrals = circuit.group(
            "integrals",
            "".join(pair.equations() for pair in pairs)
            + declare("integer", "sense", *self.slots)
            + "ring_size : integer (shared)",
            self.steps,
            events={"fold": f"g < {factored.FOLD_BELOW} or {clears}"},
            method=ExactStep(*pairs),
        )
        link(self.integrals, circuit["error"], "_idx", *design.constants, delta="broadcast")
        self.history = circuit.group("history", declare("1", "carry", "fade"), self.transitions)

        held_rise, held_gain = (" + x*q", " + x*E") if design.continuous else ("", "")
        synapses = self._create(
            Equations(f"""
            {declare("1", "a", "b")}
            epoch : integer
            z = {factored.trace(g="fade*g")}{held_rise} : 1
            w = {factored.weight(D="(carry + fade*D)")}{held_gain} : 1
            """)
        )
        link(synapses, self.history, "epoch", "carry", "fade")
        link(synapses, self.integrals, self.by_learner, *shared, present_epoch=self.slots[1])
        link(circuit["units"], self.integrals, "own_learner" if design.n_actions > 1 else "_idx", *shared)
        circuit.outputs.append("synapses.a")

    def refresh_sums(self, name: str, clock: Any) -> None:
        """They are subexpressions of g and D, and always current."""

    def select(self) -> None:
        axons = self.circuit.group(
            "axons",
            declare("integer", "leaving", "arriving", "sense", "first") + "stride : integer (shared)",
            self.transitions,
        )
        link(axons, self.circuit["senses"], "sense", "feature")
        self.circuit.then(
            "select", axons, "leaving = arriving\narriving = first + feature*stride", self.transitions
        )
        self.leaving, self.arriving = axons.variables["leaving"], axons.variables["arriving"]

    def cut(self) -> None:
        integrals, slots, circuit = self.integrals, self.slots, self.circuit
        code = f"kept = g*int(not {self._link_cutting(integrals, '_idx')})\ncarry_0 = 0\nfade_0 = 1\n"
        for age, slot in enumerate(slots):
            link_for_writing(
                integrals, self.history, slot, **{f"carry_{age}": "carry", f"fade_{age}": "fade"}
            )
            link(integrals, integrals, "_idx", **{f"new_{slot}": slot})  # so that the writes above stay put
            if age:
                code += factored.fold(f"carry_{age}", f"fade_{age}", "kept" if slot != slots[-1] else "0")
        for age, slot in reversed(list(enumerate(slots))):
            code += f"new_{slot} = {slots[age - 1] if age else f'({slot} + N) % ring_size'}\n"
        integrals.run_on_event("fold", flush_left(code + "g = 1\nD = 0"))
        fold = integrals.thresholder["fold"], integrals.resetter["fold"]
        for operation in fold:
            operation._clock = self.transitions
        circuit.place(*fold)
        circuit.finale.append(circuit.then("catch_up", self.synapses, self.catch_up, circuit.clock("rounds")))

    def offset(self) -> None:
        code = self.catch_up
        if self.design.continuous:
            code += "a += x_left*E" + factored.add_to_trace("x_left*q")
        else:
            code += factored.add_to_trace(self._rise())
        if self.design.true_online:
            code += f"a -= {self._kick()}"
        self.circuit.then("offset", self.synapses, code, self.transitions, self.leaving)
        if self.design.continuous:
            self.circuit.then("restart", self.integrals, "q = 0\nE = 0", self.transitions)

    def onset(self) -> None:
        code = self.catch_up + self._hold()
        code += f"sum_a_post += x*{'w_held' if self.design.offline else 'a'}\nsum_b_post += x*b\n"
        code += "power_post += x*x" if self.design.continuous else ""
        self.circuit.then("onset", self.synapses, code, self.transitions, self.arriving)

    def take_impulse(self) -> None:
        link(self.integrals, self.circuit["error"], "_idx", impulse="broadcast_impulse")
        code = parts.response_to_impulse(Pair("g", "D").equations())
        self.circuit.then("take_impulse", self.integrals, code, self.transitions)

    def integrate(self) -> None:
        self.circuit.place(self.integrals.state_updater)
