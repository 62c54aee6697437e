"""The arithmetic in a manifest: `3 * scores + 80 MiB`, worked out exactly and never executed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from repro.errors import InvalidInputError
from repro.sizes import UNITS

MAX_LENGTH = 1000
MAX_VALUE = 2**63

_FACTORS = {name.lower(): str(size) for name, size in UNITS.items()} | {"%": "1/100"}
_NUMBER_WITH_UNIT = re.compile(r"(?<![\w.])(\d[\d_]*(?:\.\d+)?)\s*([A-Za-z]+\b|%)")
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_FUNCTIONS: dict[str, Callable[[list[Fraction]], Fraction]] = {"min": min, "max": max}


def evaluate_expression(expression: int | str, names: Mapping[str, int]) -> int:
    """The value of a size or a count, rounded down."""
    return math.floor(evaluate_exactly(expression, names))


def evaluate_exactly(expression: int | str, names: Mapping[str, int]) -> Fraction:
    text = " ".join(str(expression).split())
    if len(text) > MAX_LENGTH:
        raise InvalidInputError(
            f"the arithmetic is longer than {MAX_LENGTH} characters; name its parts"
        )
    try:
        value = _evaluate_node(
            ast.parse(_NUMBER_WITH_UNIT.sub(_expand_unit, text), mode="eval").body, names
        )
    except SyntaxError, ValueError, RecursionError:
        raise InvalidInputError(
            f"{text!r} is not a size or arithmetic; write it like 8 GiB or 3 * scores + 80 MiB"
        ) from None
    except ZeroDivisionError:
        raise InvalidInputError(f"{text!r} divides by zero") from None
    if value < 0:
        raise InvalidInputError(f"{text!r} is negative")
    return value


def _expand_unit(match: re.Match[str]) -> str:
    number, unit = match.groups()
    if unit.lower() not in _FACTORS:
        raise InvalidInputError(f"{unit!r} is not a unit; use one of {', '.join(UNITS)}")
    return f"({number}*{_FACTORS[unit.lower()]})"


def _evaluate_node(node: ast.expr, names: Mapping[str, int]) -> Fraction:
    match node:
        case ast.Constant(value=number) if type(number) in (int, float):
            value = Fraction(str(number))
        case ast.Name(id=name):
            if name not in names:
                known = f"; known here: {', '.join(names)}" if names else ""
                raise InvalidInputError(
                    f"{name!r} is not defined in [sizes] before it is used{known}"
                )
            value = Fraction(names[name])
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            value = -_evaluate_node(operand, names)
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))) if power < 64:
            value = _evaluate_node(left, names) ** power
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = Fraction(
                _OPERATORS[type(op)](_evaluate_node(left, names), _evaluate_node(right, names))
            )
        case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name]([_evaluate_node(argument, names) for argument in arguments])
        case _:
            raise SyntaxError
    if abs(value) >= MAX_VALUE or value.denominator >= MAX_VALUE:
        raise InvalidInputError("the arithmetic gives a number of more than 63 bits")
    return value
