"""A rule's formulas as one machine-code function, which the table's step calls.

Numba takes seconds to compile the step, and LLVM takes milliseconds for these few expressions. So the step is
compiled once for all rules, and a new rule runs at once. No text is run as Python on the way.

The function takes the two values and returns the step along the traces, plasticity × rate × δ. All else lies in an
array of *registers*, each a number or one for each lane, in the order of `register_names`.
"""

import ast
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from tdneuron.rules.expressions import CONSTANTS, is_condition, parse
from tdneuron.rules.formulas import ONE, Formulas
from tdneuron.tabular.lanes import VECTOR, WIDTH, broadcast, of_llvm

READ = ("V_best", "V_expected", "greedy", "target_chance", "alpha", "gamma")
WRITTEN = ("V_last", "delta", "keep", "rise", "correction", ".largest_error")
V_BEST, V_EXPECTED, GREEDY, TARGET_CHANCE, ALPHA, GAMMA = range(len(READ))
V_LAST, DELTA, KEEP, RISE, CORRECTION, LARGEST_ERROR, STATE = range(len(READ), len(READ) + len(WRITTEN) + 1)
# What all lanes share is passed by value, in this order.
SHARED = ("reward", "first", "lam", "behaviour_chance", "error_gain", "error_offset", "plasticity")

DOUBLE = ir.DoubleType()
INSTRUCTIONS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
C_NAMES = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "int": "trunc"}

_libraries: list[Any] = []  # each owns the memory that its function lies in


def register_names(formulas: Formulas) -> tuple[str, ...]:
    return (*READ, *WRITTEN, *formulas.state, *formulas.constants)


@cache
def address_of(formulas: Formulas, intervened: bool, wide: bool) -> int:
    """Compile the formulas, and return where the function lies."""
    with global_compiler_lock:
        name = f"tdneuron_rule_{len(_libraries)}"
        # For the same processor as the step, so that the two agree on how vectors are passed.
        _libraries.append(library := cpu_target.target_context.codegen().create_library(name))
        module = library.create_ir_module(name)
        function = ir.Function(module, _signature(VECTOR if wide else DOUBLE), name)
        _Writer(function, register_names(formulas)).write(
            formulas.under_interventions(intervened), intervened
        )
        library.add_ir_module(module)
        return library.get_pointer_to_function(name)


def _signature(kind: Any) -> ir.FunctionType:
    return ir.FunctionType(kind, [DOUBLE.as_pointer(), kind, kind, *[DOUBLE] * len(SHARED)])


@intrinsic
def apply_rule(_: Any, address: Any, registers: Any, value: Any, next_value: Any, shared: Any) -> Any:
    """Call the function at `address`. `shared` is a tuple of floats, in the order of SHARED."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = cgutils.create_struct_proxy(registers)(context, builder, arguments[1]).data
        function = builder.inttoptr(arguments[0], _signature(arguments[2].type).as_pointer())
        return builder.call(function, [data, *arguments[2:4], *cgutils.unpack_tuple(builder, arguments[4])])

    return value(address, registers, value, next_value, types.UniTuple(types.float64, len(SHARED))), generate


class _Writer:
    def __init__(self, function: ir.Function, registers: tuple[str, ...]) -> None:
        self.builder, self.registers = ir.IRBuilder(function.append_basic_block()), registers
        first_register, value, next_value, *shared = function.args
        self.kind, self.wide = value.type, value.type == VECTOR
        self.first_register = self.builder.bitcast(first_register, self.kind.as_pointer())
        self.known = {"V_next": next_value} | dict(zip(SHARED, map(self.spread, shared), strict=True))
        self.store("V_last", value)

    def write(self, formulas: Formulas, intervened: bool) -> None:
        build = self.builder
        self.store("delta", self.number(parse(formulas.error)))
        rate = ONE if formulas.has_actor else formulas.rate  # see `Actor`
        step = build.fmul(self.number(parse(rate)), self.load("delta"))
        for name in ("keep", "rise"):
            if getattr(formulas, name) != ONE:  # as their registers start
                self.store(name, self.number(parse(getattr(formulas, name))))
        if formulas.shapes_traces:
            self.store("correction", self.number(parse(formulas.correction)))
        # Without the second abs, LLVM makes this a masked store, which adds half to a step's time on AMD processors.
        size, largest = (self.call("abs", self.load(name)) for name in ("delta", ".largest_error"))
        self.store(".largest_error", self.if_less(largest, size, size, largest))
        for name, text in formulas.after:
            self.store(name, self.number(parse(text)))
        build.ret(build.fmul(self.load("plasticity"), step) if intervened else step)

    def place(self, name: str) -> Any:
        return self.builder.gep(self.first_register, [ir.IntType(64)(self.registers.index(name))])

    def load(self, name: str) -> Any:
        return self.known[name] if name in self.known else self.builder.load(self.place(name), align=8)

    def store(self, name: str, value: Any) -> None:
        self.known[name] = value
        self.builder.store(value, self.place(name), align=8)

    def spread(self, number: Any) -> Any:
        return broadcast(self.builder, number) if self.wide else number

    def constant(self, number: float) -> Any:
        return self.spread(DOUBLE(number))

    def if_less(self, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", a, b), then, otherwise)

    def number(self, node: ast.expr) -> Any:
        build = self.builder
        match node:
            case ast.Constant(float(number)):
                return self.constant(number)
            case ast.Name(name):
                return self.constant(CONSTANTS[name]) if name in CONSTANTS else self.load(name)
            case ast.UnaryOp(ast.USub(), operand):
                return build.fneg(self.number(operand))
            case ast.BinOp(left, ast.Pow(), right):
                return self.call("pow", self.number(left), self.number(right))
            case ast.BinOp(left, ast.Mod(), right):  # with the sign of the divisor, as in Brian2
                a, b = self.number(left), self.number(right)
                return build.fsub(a, build.fmul(b, self.call("floor", build.fdiv(a, b))))
            case ast.BinOp(left, operator, right):
                return getattr(build, INSTRUCTIONS[type(operator)])(self.number(left), self.number(right))
            case ast.Call(_, [argument]) if is_condition(argument):
                return build.select(self.condition(argument), self.constant(1), self.constant(0))
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, *map(self.number, arguments))

    def condition(self, node: ast.expr) -> Any:
        build = self.builder
        match node:
            case ast.Compare(left, [operator], [right]):
                return build.fcmp_ordered(COMPARISONS[type(operator)], self.number(left), self.number(right))
            case ast.BoolOp(join, parts):
                return reduce(
                    build.and_ if isinstance(join, ast.And) else build.or_, map(self.condition, parts)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return build.not_(self.condition(operand))

    def call(self, name: str, x: Any, *others: Any) -> Any:
        build, zero, one = self.builder, self.constant(0), self.constant(1)
        if name == "abs":
            return of_llvm(build, "fabs", self.kind, x)
        if name == "sign":
            return self.if_less(x, zero, build.fneg(one), self.if_less(zero, x, one, zero))
        if name == "clip":
            low, high = others
            raised = self.if_less(x, low, low, x)
            return self.if_less(high, raised, high, raised)
        if name == "exprel":
            return build.select(build.fcmp_ordered("==", x, zero), one, build.fdiv(self.call("expm1", x), x))
        of_c = self.function(C_NAMES.get(name, name), DOUBLE, 1 + len(others))
        return self.in_each_lane(lambda *numbers: build.call(of_c, numbers), x, *others)

    def function(self, name: str, kind: Any, n_arguments: int) -> Any:
        return cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind] * n_arguments), name
        )

    def in_each_lane(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not self.wide:
            return function(*arguments)
        result = self.kind(None)
        for lane in map(ir.IntType(32), range(WIDTH)):
            number = function(*(self.builder.extract_element(each, lane) for each in arguments))
            result = self.builder.insert_element(result, number, lane)
        return result
