"""Merge the scatters of two sets of points, each held as a factor in a frame of its own."""

import math
from typing import Any

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    clear,
    copy,
    data_of,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import larger
from ..jit.types import ARRAY, INT, VOID
from .frames import power_of_two
from .linalg import absorb
from .state import FunctionTable, ResultBuffer, function_table_at, open_result


@compiled
def _mean_and_deviation(result: ResultBuffer, d: int, axis: int) -> tuple[float, float]:
    r, square = result.factor, 0.0
    for i in range(1, axis + 2):
        square += r[i, axis + 1] * r[i, axis + 1]
    scale = result.frame[d + axis] / r[0, 0]
    return result.frame[axis] + r[0, axis + 1] * scale, math.sqrt(square) * scale


@inlined
def _joint_frame(
    model: FunctionTable, first: ResultBuffer, second: ResultBuffer, frame: Floats
) -> None:
    d, widest = model.dimension, 0.0
    frame[2 * d] = larger(first.frame[2 * d], second.frame[2 * d])
    weight = first.factor[0, 0] * first.factor[0, 0] * (first.frame[2 * d] / frame[2 * d])
    other = second.factor[0, 0] * second.factor[0, 0] * (second.frame[2 * d] / frame[2 * d])
    own, share = math.sqrt(weight / (weight + other)), math.sqrt(other / (weight + other))
    for axis in range(d):
        mean, deviation = _mean_and_deviation(first, d, axis)
        other_mean, other_deviation = _mean_and_deviation(second, d, axis)
        frame[axis] = mean + share * share * (other_mean - mean)
        within = larger(own * deviation, share * other_deviation)
        frame[d + axis] = larger(within, own * share * abs(other_mean - mean))
        widest = larger(widest, frame[d + axis]) if axis < model.spatial else widest
    for axis in range(d):
        reach = widest if axis < model.spatial else frame[d + axis]
        frame[d + axis] = power_of_two(2 * reach) if reach > 0 else first.frame[d + axis]


@compiled
def _reframe(model: FunctionTable, result: ResultBuffer, frame: Floats, columns: Matrix) -> None:
    """Write the factor's columns in another frame, where each feature is a mix of the old ones.

    With x̃ = T·x̃', a feature's quadratic form Q becomes TᵀQT (see `quadrics`).
    """
    d, side = model.dimension, model.dimension + 1
    forms = as_matrix(model.forms, model.features, side * side)
    shift, ratio, moved = scratch(side), scratch(side), scratch_matrix(side, side)
    for axis in range(d):
        shift[axis + 1] = (result.frame[axis] - frame[axis]) / frame[d + axis]
        ratio[axis + 1] = result.frame[d + axis] / frame[d + axis]
    root = math.sqrt(result.frame[2 * d] / frame[2 * d])
    clear(columns.data, model.features * model.features)
    for new in range(model.features):
        copy(after(forms.data, new * side * side), moved.data, side * side)
        for axis in range(1, side):
            for j in range(side):
                moved[0, j] += shift[axis] * moved[axis, j]
                moved[axis, j] *= ratio[axis]
            for i in range(side):
                moved[i, 0] += shift[axis] * moved[i, axis]
                moved[i, axis] *= ratio[axis]
        for old in range(model.features):
            overlap, square = 0.0, 0.0
            for i in range(side * side):
                overlap += forms[old, i] * moved.data[i]
                square += forms[old, i] * forms[old, i]
            for row in range(old + 1):
                columns[new, row] += result.factor[row, old] * (root * overlap / square)


@entry(VOID(INT, ARRAY, ARRAY, ARRAY))
def merge_scatters(address: int, first: Any, second: Any, out: Any) -> None:
    """Write the count, frame and factor of a result, from those of two others."""
    model = function_table_at(address)
    earlier, later = open_result(model, data_of(first)), open_result(model, data_of(second))
    result, columns = (
        open_result(model, data_of(out)),
        scratch_matrix(model.features, model.features),
    )
    result.stats.count = earlier.stats.count + later.stats.count
    _joint_frame(model, earlier, later, result.frame)
    clear(result.factor.data, model.features * model.features)
    for part in (earlier, later):
        _reframe(model, part, result.frame, columns)
        absorb(result.factor, columns, model.features)
