"""What the error cell does, as Brian2 statements. It hears the reward and the value units, and nothing else.

`delta` is what its equations give. `signal` is the rule's δ, which is built around that, after any intervention.
`broadcast` is what the synapses learn from: `signal`, times the rule's rate as a multiple of α.

The statements read the tape's columns, `action_left`, and each action's `V_0`, `V_1`, … and `V_left_0`, ….
"""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from brian2 import Equations

from tdneuron.backends.schedule import declare
from tdneuron.circuit import actor, calibration, choice, dopamine, noise, parts
from tdneuron.circuit.blueprint import Blueprint
from tdneuron.rules.expressions import names_in, parse, substituted
from tdneuron.rules.formulas import TD_ERROR

AS_THEY_ARE = ("alpha", "gamma", "reward", "V_last", "error_gain", "error_offset", "plasticity")
OF_SURVEY = ("V_best", "V_expected", "greedy", "target_chance")


class ErrorCell:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        self.formulas = blueprint.formulas.under_interventions(blueprint.intervened)
        self.own = parts.cell(blueprint.error_cell, "delta", *(["impulse"] if blueprint.continuous else []))
        # Whether the cell goes on broadcasting through a rest, and so when it is heard.
        self.lingers = blueprint.additions.rests and self.own.changes_by_itself
        self.is_heard = f"not {blueprint.begins if self.lingers else 'starting'}"
        self.units = range(blueprint.n_units)
        self.temporaries = (f"rule__{k}" for k in itertools.count())
        # A cell that changes during the dwell asks the rule again, with the state that the transition met.
        reread = (
            names_in(self.formulas.error) | names_in(self.formulas.rate) if self.own.changes_by_itself else ()
        )
        self.held = [name for name in (*self.formulas.state, "lam") if name in reread]

    def equations(self) -> Equations:
        blueprint, formulas = self.blueprint, self.formulas
        text = "".join(declare(unit, name) for name, unit in calibration.units(blueprint).items())
        text += "".join(declare(f"{unit} (shared, constant)", name) for name, unit in blueprint.parameters)
        text += declare("Hz" if blueprint.continuous else "1", "signal", "broadcast")
        names = [
            "V_last",
            "V_next",
            "largest_error",
            *(["V", "broadcast_impulse"] if blueprint.continuous else []),
        ]
        if not blueprint.formulas.is_td:
            names += [
                "rule_V_next",
                "rule_first",
                "rule__started",
                "rule_keep",
                "rule_rise",
                "rule_correction",
            ]
            names += [f"rule__held_{name}" for name in self.held]
        if formulas.surveys_actions:
            names += [*(f"rule_{name}" for name in OF_SURVEY), "rule__next_greedy", "rule__next_chance"]
        if formulas.has_actor:
            names += actor.NORMALISER
        text += dopamine.equations(blueprint.continuous) if blueprint.additions.dopamine else ""
        text += noise.equations(blueprint.additions.draws, "error_cell")
        return self.own.equations + Equations(text + declare("1", *names))

    @property
    def broadcasts(self) -> dict[str, tuple[str, str]]:
        """What synapses hear, each with this cell's variable for it and its unit."""
        heard = self.blueprint.heard
        if self.blueprint.continuous:
            return {"delta": (heard["delta"], "Hz"), "impulse": (heard["impulse"], "1")}
        of_rule = ("rule_keep", "rule_rise", "rule_correction") if self.formulas.shapes_traces else ()
        return {"delta": (heard["delta"], "1")} | {name: (name, "1") for name in of_rule}

    @property
    def needs_event(self) -> bool:
        """Whether `learn` must be skipped as an episode starts. A rule's formulas may not be finite there."""
        return not self.blueprint.formulas.is_td

    def compare(self) -> str:
        """At each transition, and as an episode starts, where there is nothing to compare and both values are 0."""
        blueprint, left = self.blueprint, self._of_action("V_left", "action_left")
        # A value unit of a user's may not give 0 for no features.
        present = "int(not starting)" if blueprint.linear_value else "int(not starting and not terminal)"
        code = f"V_last = int(not starting)*({left})\nV_next = {present}*({self._of_action('V', 'action')})\n"
        if blueprint.continuous:
            return f"""{code}
            V_next = V_next*(int(closing)*gamma*G + int(not closing))  # the last features stand for all that follows
            V = int(not closing)*V_0
            {self.own.set_output["impulse"]}
            broadcast_impulse = int(not starting)*impulse
            largest_error = clip(abs(broadcast_impulse/G), largest_error, inf)
            """
        if not self.needs_event:
            return code + self.own.set_output["delta"] + self.learn()
        code += "rule_V_next = V_next\nrule_first = rule__started\nrule__started = int(starting)\n"
        code += self._survey(present) if self.formulas.surveys_actions else ""
        code += (
            f"V_next = rule_{self.formulas.around_td_error[0] or 'V_next'}\n" + self.own.set_output["delta"]
        )
        keep = "int(bio_resting)" if blueprint.additions.rests else "0"
        return code + f"signal = 0\nbroadcast = 0\nrule_keep = {keep}\nrule_correction = 0\n"

    def learn(self) -> str:
        """The rule's formulas, in order."""
        formulas = self.formulas
        code = "".join(f"rule__held_{name} = rule_{name}\n" for name in self.held) + self._signal()
        for name in ("keep", "rise", "correction") if formulas.shapes_traces else ():
            code += self._assign(f"rule_{name}", "{}", getattr(formulas, name))
        code += self._broadcast() + "largest_error = clip(abs(signal), largest_error, inf)\n"
        for name, text in formulas.after:
            # By way of a temporary, or Brian2's NumPy code would update in place an array that `rise`, say, shares.
            new = next(self.temporaries)
            code += self._assign(new, "{}", text) + f"rule_{name} = {new}\n"
        return code

    def follow(self) -> str:
        """At each time step, if δ changes between transitions."""
        if self.blueprint.continuous:
            return "V = int(not closing)*V_0\n" + self.own.set_output["delta"] + self._leak()
        if not self.own.changes_by_itself:
            return ""
        return self.own.set_output["delta"] + ("" if self.needs_event else self._signal() + self._broadcast())

    def relearn(self) -> str:
        """After `follow`, except as an episode starts."""
        if not (self.needs_event and self.own.changes_by_itself):
            return ""
        code = self._signal()
        # The rule's own terms last for one dwell, so in a rest only what the cell adds is left.
        if self.lingers:
            error = substituted(self.formulas.around_td_error[1], {TD_ERROR: "_cell"})
            code += "rule__cell = int(not bio_resting)*delta\n"
            code += self._assign("signal", "signal - int(bio_resting)*({})", error, self.held)
        return code + self._broadcast()

    def _signal(self) -> str:
        gated = "{}" if self.needs_event else f"int({self.is_heard})*({{}})"
        return self._assign("signal", gated, self.formulas.around_td_error[1], self.held)

    def _broadcast(self) -> str:
        plasticity = "plasticity*" * self.blueprint.intervened
        if not self.formulas.has_own_rate:
            return f"broadcast = {plasticity}signal\n"
        step = plasticity + "(({})*signal + rule_correction)/rule__alpha"
        return self._assign("broadcast", step, self.formulas.rate, self.held)

    def _leak(self) -> str:
        blueprint = self.blueprint
        code = "signal = 1*delta\n" if self.lingers else "signal = int(not closing)*delta\n"
        is_linear = blueprint.linear_synapse and blueprint.linear_value and blueprint.computes_td_error
        if self.formulas.offline or blueprint.additions.dopamine or not is_linear:
            return code + "broadcast = signal\n"
        # Learning from -L V shrinks V by exp(-y) within the step. Broadcasting δ's mean over the step, in Padé's
        # form, makes the coupling second order in dt and stable at any α.
        return code + "y = L*(gain*overlap_now + rise_gain*power)\nbroadcast = signal/(1 + y/2 + y*y/12)\n"

    def _survey(self, present: str) -> str:
        """Weigh the actions of the state just reached. The verdicts on the one chosen are for the next transition."""
        code = "rule_greedy = rule__next_greedy\nrule_target_chance = rule__next_chance\n"
        code += choice.rank(len(self.units)) + f"rule_V_best = {present}*best\n"
        code += f"rule__taken = {self._of_action('V', 'action')}\n"
        code += "rule__next_greedy = int(best - rule__taken <= rule__tie)\n"
        if not self.formulas.target:
            return code
        expected = choice.total([f"rule__target_{a}*V_{a}" for a in self.units])
        if self.formulas.target != "table":
            code += choice.weigh(len(self.units), self.formulas.target, "rule__randomness", "rule__target")
        return f"""{code}
        rule_V_expected = {present}*({expected})
        rule__next_chance = {self._of_action("rule__target", "action")}
        """

    def _of_action(self, variable: str, action: str) -> str:
        if len(self.units) == 1 or self.formulas.has_actor:
            return f"{variable}_{self.units[-1]}"
        return choice.total([f"int({action} == {each})*{variable}_{each}" for each in self.units])

    def _assign(self, variable: str, template: str, expression: str, held: Any = ()) -> str:
        """Statements that set a variable to one of the rule's expressions, which `template` may wrap."""
        names = {name: f"rule_{name}" for name in names_in(expression) if name not in AS_THEY_ARE}
        names |= {name: f"rule__held_{name}" for name in held} | {"delta": "signal", TD_ERROR: "delta"}
        writer = _ForBrian(self.temporaries)
        text = ast.unparse(writer.visit(ast.parse(substituted(expression, names), mode="eval")))
        return f"{writer.preamble}{variable} = {template.format(text)}\n"


class _ForBrian(ast.NodeTransformer):
    def __init__(self, temporaries: Iterator[str]) -> None:
        self.temporaries, self.preamble = temporaries, ""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """In C++, `int` and `sign` give integers, which `clip` would keep as integers."""
        self.generic_visit(node)
        if (function := ast.unparse(node.func)) == "sign":
            return self._named(node)  # which Brian2 declares as a float
        return ast.BinOp(parse("1"), ast.Mult(), node) if function == "int" else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """Brian2 hands statements to SymPy, which will not compare what it cannot prove to be real."""
        self.generic_visit(node)
        return ast.Compare(self._named(node.left), node.ops, [self._named(node.comparators[0])])

    def _named(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Name | ast.Constant):
            return node
        name = next(self.temporaries)
        self.preamble += f"{name} = {ast.unparse(node)}\n"
        return ast.Name(name)
