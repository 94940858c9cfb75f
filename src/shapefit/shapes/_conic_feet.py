"""The nearest point of a conic, from anywhere. This code is traced, and runs for each point."""

import functools
import math
from typing import Any

import numpy as np

from ..jit.compiler import address_of
from ..jit.tracing.graph import iterate
from ..jit.tracing.symbols import Value, vector, where
from ..solvers.linalg import EPSILON
from ..solvers.state import PASS
from ..solvers.traced.passes import symbols, traced_pass

_MOST_STEPS = 200  # four are usual; halving crosses the range of floats in some dozens
_OFF_AXIS = 1e-100  # on an axis two points are nearest, and this picks one
_SETTLED = 2 * EPSILON  # of the sizes of the equation's terms at the foot: their rounding
_MISSED = 100 * EPSILON  # of those at the point; an equation left with more has no root


def _terms_and_gradient(point: Any, a: Any) -> tuple[Any, Any]:
    x, y = point
    gradient = vector([a[1] + 2 * a[3] * x + a[4] * y, a[2] + a[4] * x + 2 * a[5] * y])
    return vector([1.0, x, y, x * x, x * y, y * y]), gradient


def _own_axes(a: Any, side: Value) -> tuple[Any, Any]:
    """The axes and eigenvalues of the quadratic part times `side`, with the lower first."""
    mean, half, cross = (a[3] + a[5]) / 2, (a[3] - a[5]) / 2, a[4] / 2
    gap = np.hypot(half, cross)
    lower = np.where(half > 0, vector([-cross, gap + half]), vector([gap - half, -cross]))
    lower = np.where(gap > 0, lower / (abs(half) + gap), [1.0, 0.0])
    u, v = lower / np.linalg.norm(lower)
    axes = np.where(side > 0, vector([[u, v], [-v, u]]), vector([[-v, u], [u, v]]))
    return axes, vector([-gap, gap]) + side * mean


def _offset_to_foot(point: Any, a: Any) -> Any:
    """Find the shortest y with c + g·y + Σ λy² = 0, in own axes and with signs that make c ≥ 0.

    It is −t·g / 2(1 + tλ), for the one root t at which no 1 + tλ is negative (Moré,
    Generalizations of the trust region problem, 1993). In u = t / (1 − mt) that range has no pole.
    NaN if the conic has no real point.
    """
    terms, gradient = _terms_and_gradient(point, a)
    side, c, size = np.copysign(1.0, terms @ a), abs(terms @ a), abs(terms) @ abs(a)
    axes, curvatures = _own_axes(a, side)
    g = axes @ (side * gradient) + [_OFF_AXIS, 0.0]
    m, reach = np.maximum(-curvatures[0], 0.0), 4 * c / (g[0] * g[0])
    # Twice the root of the first term alone, since a small m has few digits.
    highest = where(m > 0, 2 * reach / (1 + np.sqrt(1 + m * reach)), math.inf)

    def advance(u: Value, low: Value, high: Value, *_: Value) -> tuple[list[Value], Value]:
        shrink = 1 / ((curvatures + m) * u + 1)
        offset = (-u / 2 * g * shrink) @ axes
        # From a far point, the expansion about it would lose the digits that f has at the foot.
        terms, gradient = _terms_and_gradient(point + offset, a)
        value = side * (terms @ a)
        excess = abs(value) - _SETTLED * (abs(terms) @ abs(a) + abs(gradient) @ abs(offset))
        low, high = where(value > 0, u, low), where(value > 0, high, u)
        newton = u + 2 * value / ((1 + m * u) * ((g * shrink) @ (g * shrink * shrink)))
        middle = where(low > 0, np.sqrt(low) * np.sqrt(high), high / 2)
        u = where((low < newton) & (newton < high), newton, middle)
        return [u, low, high, excess, *offset], (excess <= 0) | ~((low < u) & (u < high))

    first = np.minimum(2 * c / (g @ g), highest)
    *_, excess, x, y = iterate(advance, [first, 0.0, highest, 0.0, 0.0, 0.0], _MOST_STEPS)
    return np.where(excess <= _MISSED * size, vector([x, y]), math.nan)


@functools.cache
def nearest_pass() -> int:
    """The address of the pass that projects points, given a conic's fields as they are."""
    point, fields = symbols("point", 2), symbols("state", 9)
    origin, scale, a = fields[:2], fields[2], fields[3:]
    feet = point + scale * _offset_to_foot((point - origin) * (1 / scale), a)
    return address_of(traced_pass(feet, 2), PASS)
