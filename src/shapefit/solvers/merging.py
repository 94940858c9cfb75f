"""Bring the scatters of two sets of points, each a factor in a frame of its own, into one frame.

The features are (1, x, y, ..., quadratic terms), so those in one frame are a mix of those in
another. Stacked, the two factors then have the scatter of all the points.
"""

import math
from typing import Any

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import Floats, Matrix, after, as_matrix, copy, data_of, row_of, scratch_matrix
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, INT, TABLE, VOID
from .frames import power_of_two

Part = tuple[Floats, Matrix]  # a frame, and an upper triangular factor in it


@compiled
def _mean_and_deviation(part: Part, d: int, axis: int) -> tuple[float, float]:
    frame, r = part
    square = 0.0
    for i in range(1, smaller(axis + 2, r.rows)):
        square += r[i, axis + 1] * r[i, axis + 1]
    scale = frame[d + axis] / r[0, 0]
    return frame[axis] + r[0, axis + 1] * scale, math.sqrt(square) * abs(scale)


@inlined
def _weight(part: Part, d: int, unit: float) -> float:
    frame, r = part
    return r[0, 0] * r[0, 0] * (frame[2 * d] / unit)


@inlined
def _joint_frame(first: Part, second: Part, d: int, spatial: int, frame: Floats) -> None:
    """At the joint centroid. The spatial columns share one scale."""
    widest, frame[2 * d] = 0.0, larger(first[0][2 * d], second[0][2 * d])
    weight, other = _weight(first, d, frame[2 * d]), _weight(second, d, frame[2 * d])
    own, share = math.sqrt(weight / (weight + other)), math.sqrt(other / (weight + other))
    for axis in range(d):
        mean, deviation = _mean_and_deviation(first, d, axis)
        other_mean, other_deviation = _mean_and_deviation(second, d, axis)
        frame[axis] = mean + share * share * (other_mean - mean)
        within = larger(own * deviation, share * other_deviation)
        frame[d + axis] = larger(within, own * share * abs(other_mean - mean))
        widest = larger(widest, frame[d + axis]) if axis < spatial else widest
    for axis in range(d):
        spread = widest if axis < spatial else frame[d + axis]
        frame[d + axis] = power_of_two(2 * spread) if spread > 0 else first[0][d + axis]


@inlined
def _change(old: Floats, new: Floats, d: int, axis: int) -> tuple[float, float]:
    """A new coordinate is the first of these, plus the second times the old one."""
    return (old[axis] - new[axis]) / new[d + axis], old[d + axis] / new[d + axis]


@inlined
def _move_form(old: Floats, new: Floats, d: int, form: Matrix) -> None:
    """With x̃' = T·x̃, a feature's quadratic form Q becomes TᵀQT (see `quadrics`)."""
    for axis in range(d):
        shift, ratio = _change(old, new, d, axis)
        for j in range(d + 1):
            form[0, j] += shift * form[axis + 1, j]
            form[axis + 1, j] *= ratio
        for i in range(d + 1):
            form[i, 0] += shift * form[i, axis + 1]
            form[i, axis + 1] *= ratio


@compiled
def _reframe(part: Part, frame: Floats, d: int, forms: Matrix, out: Matrix) -> None:
    """Add the factor, as it is in another frame, to `out`. Linear features need no `forms`."""
    old, r = part
    root, side = math.sqrt(old[2 * d] / frame[2 * d]), d + 1 if forms.rows > 0 else 0
    moved = scratch_matrix(side, side)
    for row in range(r.rows):
        out[row, 0] = root * r[row, 0]
        for axis in range(d):
            shift, ratio = _change(old, frame, d, axis)
            out[row, axis + 1] = root * (shift * r[row, 0] + ratio * r[row, axis + 1])
    for new in range(d + 1, r.columns):
        copy(row_of(forms, new), moved.data, forms.columns)
        _move_form(old, frame, d, moved)
        for k in range(r.columns):  # the forms are orthogonal
            overlap, square = 0.0, 0.0
            for i in range(forms.columns):
                overlap += forms[k, i] * moved.data[i]
                square += forms[k, i] * forms[k, i]
            for row in range(r.rows):
                out[row, new] += r[row, k] * (root * overlap / square)


@inlined
def _matrix(table: Any) -> Matrix:
    matrix: Matrix = as_matrix(data_of(table), table.shape[0], table.shape[1])
    return matrix


@entry(VOID(ARRAY, TABLE, ARRAY, TABLE, INT, TABLE, ARRAY, TABLE))
def stack_in_joint_frame(
    first_frame: Any,
    first_factor: Any,
    second_frame: Any,
    second_factor: Any,
    spatial: int,
    forms: Any,
    frame: Any,
    stack: Any,
) -> None:
    """Write a frame that suits all the points, and both factors in it over the zeros of `stack`."""
    first = data_of(first_frame), _matrix(first_factor)
    second = data_of(second_frame), _matrix(second_factor)
    d, width = frame.size // 2, stack.shape[1]
    lower = as_matrix(after(data_of(stack), first[1].rows * width), second[1].rows, width)
    _joint_frame(first, second, d, spatial, data_of(frame))
    _reframe(first, data_of(frame), d, _matrix(forms), _matrix(stack))
    _reframe(second, data_of(frame), d, _matrix(forms), lower)
