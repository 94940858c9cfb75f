"""Toward the nearest points on a curve or surface that is known only by its equation f = 0."""

import math
from typing import Any

from ..jit.compiler import entry
from ..jit.memory import after, as_matrix, data_of, scratch
from ..jit.scalars import larger, smaller
from ..jit.types import INT, INTEGER_ARRAY, TABLE


@entry(INT(TABLE, TABLE, INTEGER_ARRAY, TABLE, TABLE))
def move_feet(points: Any, measured: Any, moving: Any, feet: Any, momenta: Any) -> int:
    """Descend to the level set, and slide along it while that brings each foot nearer its point.

    `measured` is what `stencil.first_order` gives for the feet in the rows `moving`. Those that
    must go on are kept at its head, and counted. A row of `momenta` starts as zeros, and holds the
    last slide and by how much its rate exceeds one.
    """
    d, rows, left = points.shape[1], data_of(moving), 0
    found, normal = as_matrix(data_of(measured), d + 2, moving.size), scratch(d)
    for i in range(moving.size):
        point, foot = after(data_of(points), rows[i] * d), after(data_of(feet), rows[i] * d)
        slide, distance = after(data_of(momenta), rows[i] * (d + 1)), found[0, i]
        is_stuck = not abs(distance) < math.inf  # no gradient here, as at a circle's centre
        size, square, height, inverse = 0.0, 0.0, 0.0, 1 / found[1, i]
        for axis in range(d):
            normal[axis] = 0.6 if is_stuck else found[axis + 2, i] * inverse
            offset, size = point[axis] - foot[axis], larger(size, abs(foot[axis]))
            square, height = square + offset * offset, height + offset * normal[axis]
        distance = 1e-3 * (size if size > 0 else 1.0) if is_stuck else distance
        has_landed, turn, sideways = distance * distance < 0.01 * square, 0.0, 0.0
        for axis in range(d):
            move = point[axis] - foot[axis] - height * normal[axis] if has_landed else 0.0
            turn, sideways, slide[axis] = turn + move * slide[axis], sideways + move * move, move
        rate = smaller((1 + slide[d]) * (0.5 if turn < 0 else 1.1 if turn > 0 else 1.0), 16.0)
        slide[d] = rate - 1
        for axis in range(d):
            foot[axis] += rate * slide[axis] - distance * normal[axis]
        rows[left] = rows[i]
        left += distance * distance + sideways > 1e-16 * square + (1e-14 * size) ** 2
    return left
