"""exp, log, sin, cos and powers in plain arithmetic, which vectorises as the C library's do not.

Each reduces its argument to a short interval and sums a series there (Cody and Waite, Software
Manual for the Elementary Functions, 1980). They are good to two units in the last place, and a
power to as many as its logarithm is large.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .symbols import Value, apply, node, where

# Sums of floats, for more digits than one has: each part is what those before it leave.
_LN2 = 0.6931471805599453, 2.3190468138462996e-17
_HALF_PI = 1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33
_EXP_RANGE = 750.0  # beyond it, the result is zero or infinite
_LARGEST_ANGLE = 2.0**50  # beyond it, neighbouring floats are a quarter of a radian apart
_SUBNORMAL_BITS = 54  # two to this power makes any subnormal number normal, even times √½

# Each series ends where its next term is below the rounding, on the reduced interval.
_EXP = [1 / math.factorial(n) for n in range(2, 14)]
_ATANH = [1 / n for n in range(3, 23, 2)]
_SIN = [(-1) ** (n // 2) / math.factorial(n) for n in range(3, 19, 2)]
_COS = [(-1) ** (n // 2) / math.factorial(n) for n in range(2, 18, 2)]


def _polynomial(x: Value, coefficients: Sequence[Value]) -> Value:
    """Estrin's scheme, whose steps do not wait for each other as Horner's do."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [_pair(x, *coefficients[i : i + 2]) for i in range(0, len(coefficients), 2)]
    return _polynomial(x * x, pairs)


def _pair(x: Value, constant: Value, slope: Value = 0.0) -> Value:
    return constant + slope * x


def _reduced(x: Value, period: Sequence[float]) -> tuple[Value, Value]:
    """The nearest whole number of periods, and what is left of x."""
    count = np.rint(x * (1 / period[0]))
    for part in period:
        x = node("fma", count, -part, x)
    return count, x


def _scaled(x: Value, exponent: Value) -> Value:
    """x·2^exponent, in two steps, so that neither factor leaves the normal range."""
    half = np.floor(exponent * 0.5)
    return x * node("power_of_two", half) * node("power_of_two", exponent - half)


def _exp(x: Value) -> Value:
    x = where(x < -_EXP_RANGE, -_EXP_RANGE, where(x > _EXP_RANGE, _EXP_RANGE, x))
    exponent, r = _reduced(x, _LN2)
    return _scaled(1 + (r + r * r * _polynomial(r, _EXP)), exponent)


def _log(x: Value) -> Value:
    if type(x) is float:
        return apply("log", x)
    lift = where(x < 1, _SUBNORMAL_BITS, 0)
    exponent = node("exponent_of", x * node("power_of_two", lift) * math.sqrt(0.5)) + 1 - lift
    mantissa = _scaled(x, -exponent)  # within a factor √2 of one
    s = (mantissa - 1) / (mantissa + 1)
    series = 2 * s + (2 * s * (s * s) * _polynomial(s * s, _ATANH) + exponent * _LN2[1])
    special = where(x == 0, -math.inf, where(x > 0, x, math.nan))
    return where((x > 0) & (x < math.inf), exponent * _LN2[0] + series, special)


def _sine(x: Value, quarters_ahead: int) -> Value:
    count, r = _reduced(where(abs(x) < _LARGEST_ANGLE, x, math.nan), _HALF_PI)
    sine, cosine = r + r * (r * r) * _polynomial(r * r, _SIN), 1 + r * r * _polynomial(r * r, _COS)
    quadrant = count + quarters_ahead - 4 * np.floor((count + quarters_ahead) * 0.25)
    value = where((quadrant == 1) | (quadrant == 3), cosine, sine)
    return where(quadrant >= 2, -value, value)


def _power(base: Value, exponent: Value) -> Value:
    size = where((exponent == 0) | (abs(base) == 1), 1, _exp(exponent * _log(abs(base))))
    is_whole, is_even = np.rint(exponent) == exponent, np.rint(exponent / 2) == exponent / 2
    return size * where(base < 0, where(is_even, 1, where(is_whole, -1, math.nan)), 1)


FORMULAS: dict[str, Callable[..., Value]] = {
    "exp": _exp,
    "log": _log,
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    "power": _power,
}
