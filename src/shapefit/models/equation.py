"""The direct fit of features whose sizes may differ by any factor, and whether to trust it."""

import math
from typing import Any

from ..jit.compiler import entry, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    as_matrix,
    bits_of,
    data_of,
    float_from_bits,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, FLOAT, INT, TABLE
from ..solvers import status
from ..solvers.direct import solve_direct
from ..solvers.frames import power_of_two
from ..solvers.linalg import EPSILON, null_vector, quadratic_form


@inlined
def _rescale(constraint: Matrix, units: Floats, out: Matrix) -> None:
    """C for features in these units, with cells up to about one. Exponents cannot overflow."""
    highest = -9999
    for is_known in range(2):
        for i in range(out.rows):
            for j in range(out.rows):
                cell, own = constraint[i, j], power_of_two(abs(constraint[i, j]))
                exponent = (
                    (bits_of(own) >> 52) - (bits_of(units[i]) >> 52) - (bits_of(units[j]) >> 52)
                )
                highest = larger(highest, exponent) if cell != 0 else highest
                if is_known:
                    shift = larger(smaller(exponent - highest, 0) + 1023, 0)
                    out[i, j] = cell / own * float_from_bits(shift << 52)


@inlined
def _sensitivity(r: Matrix, order: Integers, constraint: Matrix, a: Floats) -> float:
    """How much an error of one in D·a can change aᵀCa, from the pivoted factor."""
    image, total = scratch(r.rows), 0.0
    for i in range(r.rows - 1):
        cell = 0.0
        for j in range(r.rows):
            cell += constraint[order[i], j] * a[j] - (r[j, i] * image[j] if j < i else 0.0)
        image[i] = cell / r[i, i]
        total += image[i] * image[i]
    return math.sqrt(total)


@inlined
def _publish(scaled: Floats, units: Floats, constraint: Matrix, a: Floats) -> int:
    """Write coefficients with aᵀCa = 1, of which the first that is not negligible is positive."""
    longest, lead, reach = 0.0, 0.0, 0.0
    for i in range(constraint.rows):
        longest, a[i] = larger(longest, abs(scaled[i])), scaled[i] / units[i]
        for j in range(constraint.rows):
            reach = larger(reach, abs(a[i])) if constraint[i, j] != 0 else reach
    for i in range(constraint.rows):
        lead = scaled[i] if lead == 0 and abs(scaled[i]) > 1e-8 * longest else lead
        a[i] /= reach
    size = quadratic_form(constraint, a)[0]
    for i in range(constraint.rows):
        a[i] /= math.copysign(math.sqrt(size), lead)
    return status.OK if size > 0 else status.AT_INFINITY


@entry(INT(TABLE, TABLE, TABLE, FLOAT, ARRAY))
def solve_equation(factor: Any, slopes: Any, constraint: Any, rounding: float, out: Any) -> int:
    """Write the coefficients, the rms distance, and the distance that their last digit stands for.

    `rounding` is that of the coordinates, beyond float64's own.
    """
    size, last = factor.shape[0], factor.shape[0] - 1
    given, stated = (
        as_matrix(data_of(factor), size, size),
        as_matrix(data_of(constraint), size, size),
    )
    r, scatter, c = (
        scratch_matrix(size, size),
        scratch_matrix(size, size),
        scratch_matrix(size, size),
    )
    units, a, second, order = scratch(size), scratch(size), scratch(size), scratch_integers(size)
    for k in range(size):
        longest = 0.0
        for j in range(size):
            longest = larger(longest, abs(given[j, k]))
        units[k] = power_of_two(2 * longest)
    for j in range(size):
        for k in range(size):
            r[j, k] = given[j, k] / units[k]
            scatter[j, k] = data_of(slopes)[j * size + k] / units[j] / units[k]
    _rescale(stated, units, c)
    outcome = solve_direct(r, c, 8 * EPSILON, a, r, order)
    if outcome != status.OK:
        return outcome
    null_vector(r, order, last - 1, last - 1, second)
    square, terms = quadratic_form(scatter, a)
    has_rival = abs(r[last - 1, last - 1]) <= rounding * math.sqrt(
        abs(quadratic_form(scatter, second)[0])
    )
    if has_rival or abs(square) <= 4e-16 * terms:  # or it holds everywhere
        return status.NOT_UNIQUE
    gradient, length, errors = math.sqrt(abs(square)), 0.0, 0.0
    for j in range(size):
        error = 0.0
        for k in range(size):
            error += r[j, k] * a[order[k]]
        length, errors = length + a[j] * a[j], errors + error * error
    noise = EPSILON * math.sqrt(length)
    # Rounding must not be all that makes aᵀCa positive, as with an ellipse on a parabola.
    if quadratic_form(c, a)[0] <= 4 * (noise + rounding * gradient) * _sensitivity(r, order, c, a):
        return status.AT_INFINITY
    data_of(out)[size], data_of(out)[size + 1] = math.sqrt(errors) / gradient, noise / gradient
    return _publish(a, units, stated, data_of(out))
