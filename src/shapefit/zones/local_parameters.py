"""Local parameters for the shapes near a base, and the slopes of the distances in them.

A place in them is a step of the shape's `retract` from the base. An inscribed or
circumscribed shape only moves, and does not bend, so there a place is added to the fields.

Slopes are differences, as the shape's own Jacobian refers to a new base at each shape. On a working
set they cost little.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, clear, copy, scratch
from ..jit.scalars import larger
from ..solvers.frames import DIRECTION, magnitude
from ..solvers.linalg import add_multiple, dot
from ..solvers.refine import DISTANCE_ROUNDING
from ..solvers.state import call_retract, function_table_at, is_fixed
from .working_set import highest, measure
from .workspace import CAPACITY, Workspace, axis_of, is_one_sided, slopes_of

_LEAST_RIDGE = 1e-12  # keeps the axes finite where the points are exact


@inlined
def _shift(work: Workspace, place: Floats, fields: Floats) -> None:
    kinds, square = function_table_at(work.table).kinds, 0.0
    for i in range(work.size):
        fields[i] = work.base[i] + place[i]
        square += fields[i] * fields[i] if kinds[i] == DIRECTION else 0.0
    for i in range(work.size):
        fields[i] /= math.sqrt(square) if kinds[i] == DIRECTION else 1.0


@compiled
def is_crosswise(work: Workspace, fields: Floats) -> bool:
    """Whether a cylinder has turned to lie across rings of points, and no longer along them."""
    kinds, cosine, has_axis = function_table_at(work.table).kinds, 0.0, False
    for i in range(work.size):
        has_axis |= kinds[i] == DIRECTION
        cosine += fields[i] * work.upright[i] if kinds[i] == DIRECTION else 0.0
    return has_axis and abs(cosine) < work.least_cosine


@compiled
def fields_at(work: Workspace, place: Floats, fields: Floats) -> None:
    if is_one_sided(work):
        _shift(work, place, fields)
    else:
        call_retract(function_table_at(work.table).retract, work.base, place, fields)
    for i in range(work.size):
        fields[i] = work.fixed[i] if is_fixed(work.fixed[i]) else fields[i]


@compiled
def measure_along(work: Workspace, place: Floats, share: float, way: Floats, out: Floats) -> None:
    """As `measure`, at place + share·way."""
    moved, fields = scratch(work.full), scratch(work.size)
    for i in range(work.full):
        moved[i] = place[i] + share * way[i]
    fields_at(work, moved, fields)
    measure(work, fields, out)


@compiled
def differentiate(work: Workspace, place: Floats, axes: int, step: float) -> None:
    """Write the slopes along the first few axes. `work.values` must be those of this place."""
    for j in range(axes):
        slopes = slopes_of(work, j)
        measure_along(work, place, step, axis_of(work, j), slopes)
        for i in range(work.count):
            slopes[i] = (slopes[i] - work.values[i]) * (1 / step)


@compiled
def reset_axes(work: Workspace, place: Floats) -> None:
    """Go back to the first axes, with their slopes at this place."""
    for j in range(work.free):
        copy(after(work.basis, j * work.full), axis_of(work, j), work.full)
    differentiate(work, place, work.free, math.sqrt(work.rounding))


@compiled
def _product(work: Workspace, a: int, b: int, ridge: float) -> float:
    """Of two axes: how much they move the distances alike, and by the ridge the parameters."""
    moved = dot(slopes_of(work, a), slopes_of(work, b), work.count) / work.count
    return moved + ridge * dot(axis_of(work, a), axis_of(work, b), work.full)


@inlined
def _whiten(work: Workspace, ridge: float, length: float) -> None:
    """Make the axes perpendicular and of this length, by Gram–Schmidt. The one that moves the
    points most goes first, so those that only change fixed fields are left over."""
    cells, pivot = work.full + work.count, scratch(work.full + CAPACITY)
    for j in range(work.free):
        best, most = j, -1.0
        for other in range(j, work.full):
            square = _product(work, other, other, 0.0)
            best, most = other if square > most else best, larger(most, square)
        factor = length / math.sqrt(_product(work, best, best, ridge))
        copy(axis_of(work, best), pivot, cells)
        copy(axis_of(work, j), axis_of(work, best), cells)
        clear(axis_of(work, j), cells)
        add_multiple(axis_of(work, j), factor, pivot, cells)
        copy(axis_of(work, j), after(work.basis, j * work.full), work.full)
        for other in range(j + 1, work.full):
            overlap = _product(work, j, other, ridge) / (length * length)
            add_multiple(axis_of(work, other), -overlap, axis_of(work, j), cells)


@compiled
def set_base(work: Workspace, fields: Floats) -> float:
    """Put the base at these fields, with its values and slopes. Return how far the points' rms
    distance moves along one unit of an axis.

    The axes are scaled so that the distances curve by about one along each, as a `program` takes
    for granted. A distance with a sign curves as the shape does; one without, as itself.
    """
    origin = scratch(work.full)
    clear(origin, work.full)
    copy(fields, work.base, work.size)
    work.rounding = DISTANCE_ROUNDING * magnitude(fields, work.size)
    measure_along(work, origin, 0.0, origin, work.values)
    level = larger(abs(highest(work, work.values)), work.rounding)
    is_signed = function_table_at(work.table).rows == 1
    length = 1.0 if is_signed else math.sqrt(level)
    for j in range(work.full):
        clear(axis_of(work, j), work.full)
        axis_of(work, j)[j] = 1.0
    differentiate(work, origin, work.full, math.sqrt(work.rounding) * length)
    # The ridge bounds the axes along which the distances barely change.
    _whiten(work, level * level + _LEAST_RIDGE if is_signed else 1.0, length)
    return length
