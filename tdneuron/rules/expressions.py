"""Expressions in Brian2's syntax, as checked syntax trees. Their text is parsed, and never run as Python.

In a checked tree every quantity is a float. A condition stands only inside `int(…)`, where it is 1 or 0.
"""

import ast
import copy
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from scipy.special import exprel

from tdneuron.errors import InputError

LONGEST = 20_000  # characters
CONSTANTS = {"pi": math.pi, "inf": math.inf}


_OF_ONE_NUMBER = (
    "exp log log10 expm1 log1p sqrt abs sign floor ceil sin cos tan sinh cosh tanh arcsin arccos arctan"
)
FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(np, name) for name in _OF_ONE_NUMBER.split()} | {
    "exprel": exprel,
    "clip": np.clip,
    "int": lambda x: np.trunc(1.0 * x),
}
ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
HINTS = {
    "min": "Write min(a, b) as clip(a, -inf, b).",
    "max": "Write max(a, b) as clip(a, b, inf).",
    **dict.fromkeys(("rand", "randn", "poisson"), "A rule has no seed, so put noise in the episodes."),
}

Monomial = tuple[tuple[str, int], ...]  # names, in order, each with its power
Polynomial = dict[Monomial, float]


@lru_cache(maxsize=1000)
def parse(text: str) -> ast.expr:
    """The checked tree, which callers share and must not change."""
    lines = " ".join(line.partition("#")[0] for line in text.splitlines())
    return _number(_syntax(lines.strip(), "eval").body)


def statements(text: str) -> tuple[tuple[str, str], ...]:
    """Assignments, on lines or between semicolons, as pairs of a name and its new value."""
    found = []
    for statement in _syntax("\n".join(line.strip() for line in text.splitlines()), "exec").body:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                pass
            case ast.AugAssign(target=ast.Name(name), op=operator, value=change):
                value = ast.BinOp(ast.Name(name), operator, change)
            case _:
                raise InputError(f"{ast.unparse(statement)!r} is not an assignment such as 'a += 1'.")
        found.append((name, ast.unparse(_number(value))))
    return tuple(found)


def _syntax(text: str, mode: str) -> Any:
    if len(text) > LONGEST:
        raise InputError(f"It has {len(text):,} characters, and the limit is {LONGEST:,}.")
    try:
        return ast.parse(text, mode=mode)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{text!r:.200} cannot be read: {getattr(error, 'msg', error)}.") from None


def _number(node: ast.expr) -> ast.expr:
    match node:
        case ast.Constant(bool() | int() | float() as value):
            return ast.Constant(float(value)) if abs(value) < 1e308 else ast.Name("inf")
        case ast.Name(name):
            return ast.Name(name)
        case ast.UnaryOp(ast.UAdd(), operand):
            return _number(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return ast.UnaryOp(ast.USub(), _number(operand))
        case ast.BinOp(left, ast.FloorDiv(), right):
            return _call("floor", ast.BinOp(_number(left), ast.Div(), _number(right)))
        case ast.BinOp(left, operator, right) if type(operator) in ARITHMETIC:
            return ast.BinOp(_number(left), operator, _number(right))
        case _ if is_condition(node):
            return _call("int", _condition(node))
        case ast.Call(ast.Name("int"), [argument], []) if is_condition(argument):
            return _number(argument)
        case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
            if len(arguments) != (needed := 3 if name == "clip" else 1):
                raise InputError(f"{name} takes {needed} argument(s), but it is given {len(arguments)}.")
            return _call(name, *map(_number, arguments))
        case ast.Call(ast.Name(name), _, []):
            raise InputError(
                f"There is no function {name}. {HINTS.get(name, 'There are ' + ', '.join(FUNCTIONS) + '.')}"
            )
        case ast.IfExp():
            raise InputError("There is no if. Write 'a if c else b' as int(c)*a + int(not c)*b.")
    raise InputError(f"{ast.unparse(node)!r:.200} is not arithmetic on numbers and names.")


def is_condition(node: ast.expr) -> bool:
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)


def _condition(node: ast.expr) -> ast.expr:
    match node:
        case ast.Compare(left, [operator], [right]) if type(operator) in COMPARISONS:
            return ast.Compare(_number(left), [operator], [_number(right)])
        case ast.Compare():
            raise InputError(
                f"In {ast.unparse(node)!r}, compare two numbers at a time, as in 'a < b and b < c'."
            )
        case ast.BoolOp(operator, values):
            return ast.BoolOp(operator, [_condition(value) for value in values])
        case ast.UnaryOp(ast.Not(), operand):
            return ast.UnaryOp(ast.Not(), _condition(operand))
    return ast.Compare(_number(node), [ast.NotEq()], [ast.Constant(0.0)])


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])


@lru_cache(maxsize=1000)
def names_in(text: str) -> frozenset[str]:
    """The variables that an expression reads."""
    nodes = list(ast.walk(parse(text)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    read = {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
    return frozenset(read - CONSTANTS.keys())


def rewritten(text: str, change: Callable[[ast.expr], ast.expr | None]) -> str:
    """The expression, with each outermost part for which `change` gives a tree replaced by that tree."""

    class Rewriter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return (change(node) if isinstance(node, ast.expr) else None) or self.generic_visit(node)

    return ast.unparse(Rewriter().visit(copy.deepcopy(parse(text))))


def substituted(text: str, replacements: Mapping[str, str]) -> str:
    """The expression, with other expressions in place of some of its names."""
    return rewritten(
        text,
        lambda node: (
            parse(replacements[node.id]) if isinstance(node, ast.Name) and node.id in replacements else None
        ),
    )


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """The expression's value, for numbers or arrays."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return CONSTANTS[name] if name in CONSTANTS else values[name]
            case ast.UnaryOp(operator, operand):
                return (np.logical_not if isinstance(operator, ast.Not) else np.negative)(value(operand))
            case ast.BinOp(left, operator, right):
                return ARITHMETIC[type(operator)](value(left), value(right))
            case ast.Compare(left, [comparison], [right]):
                return COMPARISONS[type(comparison)](value(left), value(right))
            case ast.BoolOp(join, parts):
                return reduce(
                    np.logical_and if isinstance(join, ast.And) else np.logical_or, map(value, parts)
                )
            case ast.Call(ast.Name(name), arguments):
                return FUNCTIONS[name](*map(value, arguments))

    with np.errstate(all="ignore"):
        return value(parse(text))


def expanded(node: ast.expr) -> Polynomial | None:
    """The expression as a sum of products of powers of its names, if it is one."""
    match node:
        case ast.Constant(float(number)):
            return {(): number} if number else {}
        case ast.Name(name):
            return {((name, 1),): 1.0}
        case ast.UnaryOp(ast.USub(), operand):
            return expanded(ast.BinOp(ast.Constant(0.0), ast.Sub(), operand))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            one, other = expanded(left), expanded(right)
            return None if one is None or other is None else _combined(one, operator, other)
    return None


def _combined(one: Polynomial, operator: ast.operator, other: Polynomial) -> Polynomial | None:
    total: Polynomial = defaultdict(float)
    if isinstance(operator, ast.Add | ast.Sub):
        total.update(one)
        for monomial, number in other.items():
            total[monomial] += number if isinstance(operator, ast.Add) else -number
    else:
        power = 1 if isinstance(operator, ast.Mult) else -1
        if (power == -1 and len(other) != 1) or len(one) * len(other) > 100:
            return None
        for first, a in one.items():
            for second, b in other.items():
                powers = defaultdict(int, first)
                for name, each in second:
                    powers[name] += power * each
                total[tuple(sorted(item for item in powers.items() if item[1]))] += a * b**power
    return {monomial: number for monomial, number in total.items() if number}
