"""The gradients of features that only Python can evaluate, by central differences.

A stencil holds n points, then the same moved ahead and behind along each axis in turn. Its
`design` has a row for each feature and a column for each of those points.
"""

import math
from typing import Any

from ..jit.compiler import entry, inlined
from ..jit.memory import Floats, after, clear, data_of
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, FLOAT, TABLE, VOID
from ..jit.vectors import choose
from ..solvers.linalg import EPSILON


@entry(FLOAT(TABLE, ARRAY))
def choose_steps(points: Any, steps: Any) -> float:
    """Balance truncation against the rounding of a square. Returns the largest coordinate."""
    d, values, farthest = points.shape[1], data_of(points), 0.0
    for axis in range(d):
        low = high = values[axis]
        for i in range(points.shape[0]):
            low, high = smaller(low, values[i * d + axis]), larger(high, values[i * d + axis])
        size = larger(-low, high)
        extent = high - low if high > low else size if size > 0 else 1.0
        data_of(steps)[axis] = extent * (EPSILON * (1 + size / extent) ** 2) ** (1 / 3)
        farthest = larger(farthest, size)
    return farthest


@entry(VOID(TABLE, ARRAY, TABLE), vectorize=True)
def spread_stencil(points: Any, steps: Any, out: Any) -> None:
    """Write the stencil, one coordinate a row."""
    n, d = points.shape
    for axis in range(d):
        row = after(data_of(out), axis * out.shape[1])
        for i in range(n):
            row[i] = data_of(points)[i * d + axis]
        for k in range(2 * steps.size):
            shift = data_of(steps)[axis] * (1 - 2 * (k % 2)) if k // 2 == axis else 0.0
            moved = after(row, (k + 1) * n)
            for i in range(n):
                moved[i] = row[i] + shift


@inlined
def slope_at(feature: Floats, n: int, axis: int, step: float) -> float:
    """At the point that `feature` points to; one-sided at the edge of the feature's domain."""
    here, ahead, behind = feature[0], feature[(2 * axis + 1) * n], feature[(2 * axis + 2) * n]
    has_ahead, has_behind = abs(ahead) < math.inf, abs(behind) < math.inf
    change = choose(has_ahead, ahead, here) - choose(has_behind, behind, here)
    return change * choose(has_ahead & has_behind, 0.5 / step, 1 / step)


@entry(VOID(TABLE, ARRAY, ARRAY, TABLE), vectorize=True)
def first_order(design: Any, steps: Any, coefficients: Any, out: Any) -> None:
    """Write a row of distances f / |∇f|, one of |∇f|, and then ∇f, one coordinate a row."""
    n, values = out.shape[1], data_of(out)
    lengths = after(values, n)
    clear(values, out.size)
    for k in range(design.shape[0]):
        a, feature = data_of(coefficients)[k], after(data_of(design), k * design.shape[1])
        for i in range(n):
            values[i] += a * feature[i]
        for axis in range(steps.size):
            step, gradient = data_of(steps)[axis], after(values, (axis + 2) * n)
            for i in range(n):
                gradient[i] += a * slope_at(after(feature, i), n, axis, step)
    for axis in range(steps.size):
        gradient = after(values, (axis + 2) * n)
        for i in range(n):
            lengths[i] += gradient[i] * gradient[i]
    for i in range(n):
        lengths[i] = math.sqrt(lengths[i])
        values[i] /= lengths[i]
