"""Exact derivatives of a graph, as more graph.

The mode is forward: what does not depend on an input costs nothing, and the branch that `where`
does not take may be NaN, which the reverse mode would multiply by zero.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .graph import Item, Loop, ordered
from .opaque import Opaque
from .symbols import STEPS, Symbol, Value, is_constant, node, where

_STEEPEST = 1e100  # stands for an infinite slope, as of a root at zero: times zero it is zero


def _finite(slope: Value) -> Value:
    return where(abs(slope) > _STEEPEST, np.copysign(_STEEPEST, slope), slope)


def _zero_to_the(exponent: Value) -> Value:
    return where(exponent > 0, 0.0, where(exponent == 0, 1.0, _STEEPEST))


def _power_slopes(y: Value, a: Value, b: Value) -> tuple[Value, Value]:
    """They are made of y and its own logarithm, so they take no further exp or log. At zero, the
    first is written so that its slope is right too."""
    at_zero = where(b > 1, a * _zero_to_the(b - 2), _zero_to_the(b - 1))
    lowered = where(a == 0, at_zero, y * np.reciprocal(a))
    return b * lowered, where(a == 0, 0.0, y * np.log(abs(a)))


def _erf_slope(a: Value) -> Value:
    return 2 / math.sqrt(math.pi) * np.exp(-a * a)


# From an operation's result and arguments, its partial derivatives.
_SLOPES: dict[str, Callable[..., tuple[Value, ...]]] = {
    "add": lambda y, a, b: (1.0, 1.0),
    "subtract": lambda y, a, b: (1.0, -1.0),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (np.reciprocal(b), -y * np.reciprocal(b)),
    "negative": lambda y, a: (-1.0,),
    "absolute": lambda y, a: (np.copysign(1.0, a),),
    "copysign": lambda y, a, b: (np.copysign(1.0, a) * np.copysign(1.0, b), 0.0),
    "fmod": lambda y, a, b: (1.0, np.rint((y - a) / b)),
    "sqrt": lambda y, a: (0.5 * (1 / (y + 1 / _STEEPEST)),),
    "cbrt": lambda y, a: (_finite(1 / (3 * y * y)),),
    "power": _power_slopes,
    "exp": lambda y, a: (y,),
    "expm1": lambda y, a: (np.exp(a),),
    "log": lambda y, a: (1 / a,),
    "log1p": lambda y, a: (1 / (1 + a),),
    "sin": lambda y, a: (np.cos(a),),
    "cos": lambda y, a: (-np.sin(a),),
    "tan": lambda y, a: (1 + y * y,),
    "arcsin": lambda y, a: (_finite(1 / np.sqrt(1 - a * a)),),
    "arccos": lambda y, a: (-_finite(1 / np.sqrt(1 - a * a)),),
    "arctan": lambda y, a: (1 / (1 + a * a),),
    "arctan2": lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "sinh": lambda y, a: (np.cosh(a),),
    "cosh": lambda y, a: (np.sinh(a),),
    "tanh": lambda y, a: (1 - y * y,),
    "arcsinh": lambda y, a: (1 / np.sqrt(a * a + 1),),
    "arccosh": lambda y, a: (_finite(1 / np.sqrt(a * a - 1)),),
    "arctanh": lambda y, a: (1 / (1 - a * a),),
    "erf": lambda y, a: (_erf_slope(a),),
    "erfc": lambda y, a: (-_erf_slope(a),),
}


def _change_of(symbol: Symbol, change: Callable[[Value], Value]) -> Value:
    """The chain rule, given the change of any earlier value."""
    operation, arguments = symbol.operation, symbol.arguments
    if operation == "where":
        return where(arguments[0], change(arguments[1]), change(arguments[2]))
    if type(operation) is Item and type(arguments[0].operation) is Opaque:
        function, arguments = arguments[0].operation, arguments[0].arguments
        slopes = [
            node(operation, node(function.slope(i), *arguments)) for i in range(len(arguments))
        ]
    elif (
        operation in STEPS
        or type(operation) in (Item, Loop, Opaque)
        or all(is_constant(change(a), 0) for a in arguments)
    ):
        return 0.0
    else:
        slopes = list(_SLOPES[operation](symbol, *arguments))
    return sum((slope * change(a) for slope, a in zip(slopes, arguments, strict=True)), 0.0)


def derivatives(outputs: Sequence[Value], variable: Symbol) -> list[Any]:
    """Of each output by one symbol."""
    changes: dict[Symbol, Value] = {variable: 1.0}

    def change(value: Value) -> Value:
        return changes[value] if type(value) is Symbol else 0.0

    for symbol in ordered(outputs, changes):
        changes[symbol] = _change_of(symbol, change)
    return [change(value) for value in outputs]


def gradient(output: Value, variables: Sequence[Symbol]) -> list[Any]:
    """Of one output by each symbol."""
    return [derivatives([output], variable)[0] for variable in variables]
