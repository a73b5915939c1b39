"""Two ways to integrate the same synapses: every one at every time step, or only at their events."""

from abc import ABC, abstractmethod
from typing import Any

from brian2 import Equations, Synapses

from tdneuron.backends.brian_internals import word_substitute
from tdneuron.backends.schedule import POST, PRE, SAME, Circuit, declare, link, link_for_writing
from tdneuron.circuit import calibration, noise, parts
from tdneuron.circuit.fast.layout import FOLDS_REMEMBERED, Layout
from tdneuron.circuit.fast.monitors import monitor_slots, variants
from tdneuron.circuit.parts import ExactStep, Pair
from tdneuron.three_factor import factored


class Plasticity(ABC):
    """The synapses from `features` to `units`. The methods add their operations to the circuit's schedule."""

    sums: tuple[str, ...]  # the value unit's variables that `onset` adds to
    unit_equations: str  # what the synapses add to each value unit; defines `drive` and `overlap`
    weight, trace = "w", "z"  # as statements may write them during an event
    leaving = arriving = None  # the synapses that an event reaches; None for all
    catch_up = ""  # statements that bring a synapse up to date before an event

    def __init__(self, layout: Layout, circuit: Circuit) -> None:
        self.layout, self.blueprint, self.circuit = layout, layout.blueprint, circuit
        self.offline = layout.blueprint.formulas.offline
        self.constants = [
            "alpha",
            "gamma",
            *calibration.tuned_units(self.blueprint),
            *dict(self.blueprint.parameters),
        ]
        self.transitions, self.steps = circuit["transitions"], circuit["steps"]
        self.by_learner = "learner" if self.blueprint.n_units > 1 else POST

    def _create(self, equations: Equations, **options: Any) -> Any:
        layout, circuit = self.layout, self.circuit
        extra = declare("integer", "learner") if self.blueprint.n_units > 1 else ""
        if layout.holds_weights:
            extra += declare("1", "w_held") + declare("integer", "held_in", "afferent")
        if "episode_weights" in layout.record:
            extra += declare("integer", "home_slot")
            held = () if layout.needs_held_weights else ("w_held", "held_in", "afferent")
            circuit.switch([f"synapses.{name}" for name in ("home_slot", *held)], "episode_weights_log")
        additions = self.blueprint.additions
        extra += "".join(declare(f"{unit} (constant)", name) for name, unit in additions.arrays)
        extra += noise.equations(additions.draws, "synapse")
        synapses = Synapses(
            circuit["features"],
            circuit["units"],
            equations + Equations(extra + monitor_slots(layout.monitors, "synapses")),
            clock=self.steps,
            namespace={},
            name=f"{circuit.prefix}synapses",
            **options,
        )
        link(synapses, circuit["features"], PRE, "x", "x_left")
        of_rule = (
            ["rule_keep", "rule_rise", "rule_correction"] if self.blueprint.formulas.shapes_traces else []
        )
        link(synapses, circuit["error"], self.by_learner, "alpha", *of_rule)
        if layout.holds_weights:
            link(synapses, circuit["afferents"], "afferent", "episode", "closing")
        self.synapses = circuit.add(synapses)
        return synapses

    def _hold(self, is_logged: bool) -> str:
        """A synapse's first event in an episode comes before any change to it, so this is its starting weight."""
        if not (is_logged or self.layout.needs_held_weights):
            return ""
        code = f"""
        is_new = held_in != episode
        w_held = int(is_new)*({self.weight}) + int(not is_new)*w_held
        held_in = episode
        """
        if is_logged:
            code += "episode_weights_slot = home_slot + N*episode\nepisode_weights_entry = w_held\n"
        return code

    def onset(self, name: str) -> None:
        """Let the features just reached drive the value units, whose sums are at 0."""
        for is_logged in variants(self.circuit, self.layout.record, "episode_weights"):
            code = self.catch_up + self._hold(is_logged) + self._sum()
            self.circuit.then(
                name + "_logged" * is_logged, self.synapses, code, self.transitions, self.arriving
            )

    @abstractmethod
    def _sum(self) -> str:
        """Statements that add a synapse's part to each of `sums`."""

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
        """Clear the traces if an episode is starting, and otherwise scale them by the rule's `keep`."""

    @abstractmethod
    def offset(self) -> None:
        """Raise the traces of the features just left."""

    @abstractmethod
    def take_impulse(self, clock: Any) -> None: ...

    @abstractmethod
    def integrate(self) -> None:
        """Take one time step."""


class ClockDriven(Plasticity):
    """The equations as they stand, which may be a user's."""

    sums = ("drive", "overlap", "power")
    unit_equations = declare("1", *sums)

    def connect(self) -> None:
        blueprint, circuit = self.blueprint, self.circuit
        synapses = self._create(
            parts.clock_driven(blueprint.synapse), method=parts.synapse_method(blueprint, "x")
        )
        link(synapses, circuit["error"], self.by_learner, *self.constants[1:], delta=blueprint.heard["delta"])
        link(synapses, circuit["afferents"], "afferent", *blueprint.flags)
        if blueprint.continuous:
            link(synapses, circuit["error"], self.by_learner, impulse=blueprint.heard["impulse"])
        # Latched as each run ends: a user's equations may go on moving w while longer runs finish.
        circuit.outputs.append("synapses.w_held")

    def _sum(self) -> str:
        weight = "w_held" if self.offline else "w"
        return f"drive_post += x*{weight}\noverlap_post += x*z\npower_post += x*x"

    def refresh_sums(self, name: str, clock: Any) -> None:
        self.circuit.then(
            f"zero_{name}", self.circuit["units"], "\n".join(f"{s} = 0" for s in self.sums), clock
        )
        self.circuit.then(f"sum_{name}", self.synapses, self._sum(), clock)

    def select(self) -> None:
        """Every synapse takes part in every event."""

    def cut(self) -> None:
        self.circuit.then("cut", self.synapses, f"z *= {self.blueprint.keep}", self.transitions)

    def offset(self) -> None:
        if not self.blueprint.continuous:
            self.circuit.then("offset", self.synapses, parts.at_transition(self.blueprint), self.transitions)

    def take_impulse(self, clock: Any) -> None:
        self.circuit.then("take_impulse", self.synapses, parts.at_transition(self.blueprint), clock)

    def integrate(self) -> None:
        self.circuit.then("before_step", self.synapses, self.blueprint.additions.before_step, self.steps)
        self.circuit.then_integrate(self.synapses)
        self.circuit.then("after_step", self.synapses, self.blueprint.additions.after_step, self.steps)


class Factored(Plasticity):
    """The factored form of `factored.py`, at a cost that does not depend on the number of features.

    A fold touches no synapse. It starts a new *epoch*, and `history` keeps, for each past epoch, the D and g
    (`carry` and `fade`) that would take a synapse from there to the present one. A synapse catches up at its
    next event. Only the last few epochs still change, and all synapses catch up before the ring is reused.

    Where x drives the trace, a second pair (q, E) integrates x = 1 from the last transition.
    """

    weight, trace = factored.weight(), factored.trace()
    catch_up = factored.fold(g="fade", D="carry") + "epoch = present_epoch\n"

    def __init__(self, layout: Layout, circuit: Circuit) -> None:
        super().__init__(layout, circuit)
        self.driven = layout.blueprint.continuous
        self.sums = ("sum_a", "sum_b", *(["power"] if self.driven else []))
        held_rise, held_gain = (" + power*q", " + power*E") if self.driven else ("", "")
        drive = "sum_a" if self.offline else factored.weight("sum_a", "sum_b") + held_gain
        self.unit_equations = f"""
        {declare("1", *self.sums)}
        drive = {drive} : 1
        overlap = {factored.trace("sum_b")}{held_rise} : 1
        """

    def connect(self) -> None:
        circuit = self.circuit
        self.pairs = pairs = [Pair("g", "D"), *([Pair("q", "E", "1")] if self.driven else [])]
        shared = [name for pair in pairs for name in pair[:2]]
        self.slots = [f"slot_{age}" for age in range(FOLDS_REMEMBERED + 1)]  # the next epoch, the present, …
        self.integrals = circuit.group(
            "integrals",
            "".join(map(self._equations_of, pairs))
            + declare("integer", "afferent", *self.slots)
            + "ring_size : integer (shared)",
            self.steps,
            events={"fold": f"abs(g) < {factored.FOLD_BELOW} or {self.blueprint.begins}"},
            method=ExactStep(*pairs),
        )
        link(self.integrals, circuit["error"], SAME, *self.constants, delta=self.blueprint.heard["delta"])
        link(self.integrals, circuit["afferents"], "afferent", *self.blueprint.flags)
        self.history = circuit.group("history", declare("1", "carry", "fade"), self.transitions)

        held_rise, held_gain = (" + x*q", " + x*E") if self.driven else ("", "")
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
        link(circuit["units"], self.integrals, "own_learner" if self.blueprint.n_units > 1 else SAME, *shared)
        circuit.outputs.append("synapses.a")

    def _equations_of(self, pair: Pair) -> str:
        """The synapse's own equations, for a pair that all of a learner's synapses share."""
        text = self.blueprint.synapse.replace("(clock-driven)", "")
        names = {"z": pair.z, "dz": f"d{pair.z}", "dw": f"d{pair.w}", "x": pair.x or "0"}
        return word_substitute(text, names) + "\n"

    def refresh_sums(self, name: str, clock: Any) -> None:
        """They are subexpressions of g and D, and always current."""

    def select(self) -> None:
        axons = self.circuit.group(
            "axons",
            declare("integer", "leaving", "arriving", "afferent", "first") + "stride : integer (shared)",
            self.transitions,
        )
        link(axons, self.circuit["afferents"], "afferent", "feature")
        self.circuit.then(
            "select", axons, "leaving = arriving\narriving = first + feature*stride", self.transitions
        )
        self.leaving, self.arriving = map(self.circuit.variable, ("axons.leaving", "axons.arriving"))

    def cut(self) -> None:
        integrals, slots, circuit = self.integrals, self.slots, self.circuit
        if self.blueprint.formulas.shapes_traces:
            link(integrals, circuit["error"], SAME, "rule_keep")
            circuit.then("cut", integrals, "g *= rule_keep", self.transitions)
        code = f"kept = g*int(not {self.blueprint.begins})\ncarry_0 = 0\nfade_0 = 1\n"
        for age, slot in enumerate(slots):
            link_for_writing(
                integrals, self.history, slot, **{f"carry_{age}": "carry", f"fade_{age}": "fade"}
            )
            link(integrals, integrals, SAME, **{f"new_{slot}": slot})  # so that the writes above stay put
            if age:
                code += factored.fold(f"carry_{age}", f"fade_{age}", "kept" if slot != slots[-1] else "0")
        for age, slot in reversed(list(enumerate(slots))):
            code += f"new_{slot} = {slots[age - 1] if age else f'({slot} + N) % ring_size'}\n"
        if self.blueprint.closing_features_learn:
            code += f"q *= int(not {self.blueprint.begins})\n"
        circuit.then_on("fold", integrals, code + "g = 1\nD = 0", self.transitions)
        circuit.finale.append(circuit.then("catch_up", self.synapses, self.catch_up, circuit.clock("rounds")))

    def offset(self) -> None:
        code = self.catch_up
        if self.driven:
            code += "a += x_left*E" + factored.add_to_trace("x_left*q")
        else:
            code += factored.add_to_trace(self.blueprint.trace_rise(self.trace))
        if correction := self.blueprint.local_correction:
            code += f"a -= {correction}"
        self.circuit.then("offset", self.synapses, code, self.transitions, self.leaving)
        if self.driven:
            self.circuit.then("restart", self.integrals, "q = 0\nE = 0", self.transitions)

    def _sum(self) -> str:
        code = f"sum_a_post += x*{'w_held' if self.offline else 'a'}\nsum_b_post += x*b\n"
        return code + ("power_post += x*x" if self.driven else "")

    def take_impulse(self, clock: Any) -> None:
        link(self.integrals, self.circuit["error"], SAME, impulse=self.blueprint.heard["impulse"])
        pairs = self.pairs[:1] if clock is self.transitions else self.pairs  # at a transition, q is 0
        code = parts.response_to_impulse("".join(map(self._equations_of, pairs)))
        self.circuit.then("take_impulse", self.integrals, code, clock)

    def integrate(self) -> None:
        self.circuit.then_integrate(self.integrals)
