"""Several learners in step, as one Numba value with a *lane* for each.

`get` reads a float from a narrow array, and WIDTH lanes from a wide one. Arithmetic works on either, so the
textbook's formulas are written once and compile both ways. Loops over lanes would be several times slower,
since their numbers could not stay in registers.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from tdneuron.checks import Floats

WIDTH = 16
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


def zeros(length: int, wide: bool) -> Floats:
    if not wide:
        return np.zeros(length)
    room = np.zeros(length * WIDTH + 8)
    start = -room.ctypes.data % 64 // 8  # a vector that straddles two cache lines is slow
    return room[start : start + length * WIDTH].reshape(length, WIDTH)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = LanesType()


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def _kind_in(array: Any) -> Any:
    return LANES if array.ndim == 2 else types.float64


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if kind == LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    return broadcast(builder, number) if wanted == LANES else number


def broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = signature.args[:2]
    data = cgutils.create_struct_proxy(array)(context, builder, arguments[0]).data
    start = builder.bitcast(data, context.get_value_type(_kind_in(array)).as_pointer())
    return builder.gep(start, [context.cast(builder, arguments[1], index, types.intp)])


@intrinsic
def get(_: Any, array: Any, index: Any) -> Any:
    """array[index]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _kind_in(array)(array, index), generate


@intrinsic
def put(_: Any, array: Any, index: Any, value: Any) -> Any:
    """array[index] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = _convert(context, builder, arguments[2], value, _kind_in(array))
        builder.store(stored, _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


@intrinsic
def like(_: Any, array: Any, number: Any) -> Any:
    """`number`, in as many lanes as `array` has."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _convert(context, builder, arguments[1], number, _kind_in(array))

    return _kind_in(array)(array, number), generate


@intrinsic
def lane(_: Any, value: Any, k: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments) if value == LANES else arguments[0]

    return types.float64(value, k), generate


def _define(instruction: str, *operators: Any) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            pairs = zip(arguments, (a, b), strict=True)
            return getattr(builder, instruction)(
                *(_convert(context, builder, *pair, LANES) for pair in pairs)
            )

        return LANES(a, b), generate

    for each in operators:
        overload(each, inline="always")(lambda a, b: (lambda a, b: apply(a, b)) if LANES in (a, b) else None)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


def of_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    name = f"llvm.{name}.{f'v{WIDTH}' * (arguments[0].type == VECTOR)}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _across_lanes(comparison: str) -> Any:
    @intrinsic
    def extreme(_: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            sizes, width = of_llvm(builder, "fabs", arguments[0].type, *arguments), WIDTH * (value == LANES)
            while width := width // 2:
                halves = (
                    ir.Constant(ir.VectorType(ir.IntType(32), width), list(range(k, k + width)))
                    for k in (0, width)
                )
                low, high = (builder.shuffle_vector(sizes, sizes, each) for each in halves)
                # A lane that has diverged to NaN must not decide for the others.
                wins = builder.or_(
                    builder.fcmp_ordered(comparison, low, high), builder.fcmp_unordered("!=", high, high)
                )
                sizes = builder.select(wins, low, high)
            return builder.extract_element(sizes, ir.IntType(32)(0)) if value == LANES else sizes

        return types.float64(value), generate

    return extreme


largest, smallest = _across_lanes(">"), _across_lanes("<")  # in absolute value


@intrinsic
def at_least(_: Any, value: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        least = _convert(context, builder, arguments[1], floor, value)
        return builder.select(builder.fcmp_ordered("<", arguments[0], least), least, arguments[0])

    return value(value, floor), generate


@intrinsic
def exp(_: Any, value: Any) -> Any:
    """From -700 to 700. Lanes take it as 2^k e^r with |r| < 0.35, since LLVM would call the C library for each."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (x,), whole = arguments, ir.VectorType(ir.IntType(64), WIDTH)
        if value != LANES:
            return of_llvm(builder, "exp", x.type, x)

        def times_plus(*terms: Any) -> Any:
            vectors = (VECTOR([each] * WIDTH) if isinstance(each, float) else each for each in terms)
            return of_llvm(builder, "fmuladd", VECTOR, *vectors)

        rounder = 1.5 * 2**52 + 1023  # adding this leaves k, with a float's bias, in the lowest bits
        rounded = times_plus(x, 1 / math.log(2), rounder)
        r, series = times_plus(times_plus(rounded, 1.0, -rounder), -math.log(2), x), 1 / math.factorial(12)
        for n in reversed(range(12)):
            series = times_plus(series, r, 1 / math.factorial(n))
        return builder.fmul(
            series, builder.bitcast(builder.shl(builder.bitcast(rounded, whole), whole([52] * WIDTH)), VECTOR)
        )

    return value(value), generate
