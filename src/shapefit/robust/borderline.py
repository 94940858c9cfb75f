"""Get next to the fit of a shape's own inliers in one pass over many points.

Next to a good shape, only the borderline points near the threshold can change sides. The other
inliers add up to one Gram matrix, each borderline point keeps its own, and the rounds of refitting
and selecting can then be made on those matrices alone.
"""

import functools
import math
from typing import Any

import numpy as np

from ..data.arrays import Array, as_doubles, take_rows
from ..data.sources import ArraySource, Chunk, Source
from ..jit.compiler import entry, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    clear,
    copy,
    data_of,
    no_floats,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import smaller
from ..jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, array_of, tuple_of
from ..jit.vectors import accumulate, choose
from ..shapes._shape import Shape
from ..solvers.fixed_fields import apply_fixed, widen
from ..solvers.frames import to_local, to_world
from ..solvers.linalg import least_squares, quadratic_form
from ..solvers.state import (
    Cloud,
    Problem,
    call_pass,
    call_restrict,
    call_retract,
    function_table_at,
)
from .workspace import Mask, Rows

_MARGIN = 0.08  # of the threshold, on each side of it; a subsample's fit is about that far off
_MOST_BORDERLINE = 2**16  # the margin shrinks so that there is room for no more than these
_MISPLACED = 0.4  # points on the wrong side, on average; each costs a fit, which is three passes
_FARTHEST_MOVED = 3.0  # times the rms by which a shape moves; no point moves much farther
_BLOCK = 1024  # points; they stay in the first cache between the two passes over them
_MOST_PASSES, _MOST_SWAPS = 20, 100  # only bounds: two passes and ten rounds are usual


_BAND, _MASK = tuple_of(FLOAT, 2), array_of(np.bool_)


@entry(INT(INT, TABLE, ARRAY, ARRAY, ARRAY, _BAND, TABLE, INTEGER_ARRAY, _MASK), vectorize=True)
def _split_at_threshold(
    address: int,
    points: Any,
    weights: Any,
    frame: Any,
    fields: Any,
    band: Any,
    out: Any,
    places: Any,
    mask: Any,
) -> int:
    """Write rows of a Gram matrix and its weight: first the sure inliers', then as many
    borderline ones as there is room for, with their `places` among the points. `band` is the
    threshold and a margin, and `mask` gets the inliers. Return the rows written."""
    model, placing, (threshold, margin) = function_table_at(address), data_of(frame), band
    d, width, core, count = model.dimension, out.shape[1], data_of(out), 1
    local, sums = scratch(model.size), scratch(width)
    distances, shares, ones = scratch(_BLOCK), scratch(_BLOCK), scratch(_BLOCK)
    for i in range(_BLOCK):
        ones[i] = 1.0
    to_local(model, placing, data_of(fields), local)
    clear(core, width)
    for start in range(0, points.shape[0], _BLOCK):
        length = smaller(points.shape[0] - start, _BLOCK)
        block = Cloud(after(data_of(points), start * d), shares, no_floats(), length, 0)
        call_pass(model.distances, block, placing, local, distances)
        given, total = after(data_of(weights), start) if weights.size else ones, 0.0
        for i in range(length):
            shares[i] = choose(abs(distances[i]) <= threshold, given[i], 0.0)
            total = accumulate(total, shares[i])
        marks = after(data_of(mask), start)
        for i in range(length):
            marks[i] = shares[i] > 0
        for i in range(length):
            if (
                abs(abs(distances[i]) - threshold) < margin
                and given[i] > 0
                and count < out.shape[0]
            ):
                row, data_of(places)[count] = after(core, count * width), start + i
                point = Cloud(after(block.points, i * d), after(given, i), no_floats(), 1, 0)
                call_pass(model.normal_equations, point, placing, local, row)
                row[width - 1], shares[i], count = given[i], 0.0, count + 1
        call_pass(model.normal_equations, block, placing, local, sums)
        sums[width - 1] = total
        for i in range(width):
            core[i] += sums[i]
    return count


@inlined
def _gather(rows: Matrix, step: Floats, threshold: float, gram: Matrix) -> None:
    """Add to the first row those whose point lies within the threshold after the step."""
    copy(rows.data, gram.data, rows.columns)
    for k in range(1, rows.rows):
        own = as_matrix(after(rows.data, k * rows.columns), gram.rows, gram.rows)
        if quadratic_form(own, step)[0] <= rows[k, rows.columns - 1] * threshold * threshold:
            for i in range(rows.columns):
                gram.data[i] += own.data[i]


@entry(FLOAT(INT, TABLE, ARRAY, ARRAY, INT, FLOAT, ARRAY))
def _refit_borderline(
    address: int, rows: Any, frame: Any, given: Any, free: int, threshold: float, fields: Any
) -> float:
    """Move the fields, but not those `given`, and return the rms distance by which they moved."""
    model, placing = function_table_at(address), data_of(frame)
    full, scale = model.freedom, placing[model.dimension]
    fixed, local, moved = scratch(model.size), scratch(model.size), scratch(model.size)
    gram, basis = as_matrix(scratch(rows.shape[1]), full + 1, full + 1), scratch_matrix(free, full)
    system = gram if free == full else scratch_matrix(free + 1, free + 1)
    problem = Problem(model, Cloud(fixed, fixed, fixed, 0, 0), placing, fixed, free)
    to_local(model, placing, data_of(given), fixed)
    to_local(model, placing, data_of(fields), local)
    part, step, gain = scratch(full), scratch(full + 1), -1.0
    clear(step, full)
    step[full] = 1.0
    for _ in range(_MOST_SWAPS):
        _gather(as_matrix(data_of(rows), *rows.shape), step, threshold / scale, gram)
        if free < full:
            call_restrict(model.restrict, problem, local, gram, system, basis)
        before, gain = gain, least_squares(system, 0.0, part)
        widen(part, basis, step)
        if gain == before:
            break
    call_retract(model.retract, local, step, moved)
    apply_fixed(problem, moved)
    to_world(model, placing, moved, data_of(fields))
    return float(scale * math.sqrt(gain / gram.data[rows.shape[1] - 1]))


def _split(
    shape: Shape, frame: Array, band: tuple[float, float], mask: Mask | None, chunk: Chunk
) -> tuple[Array, Rows]:
    compiled_model, (threshold, margin) = shape._spec.compiled_model, band
    function_table = compiled_model.link(("distances", "normal_equations"), True)
    room = 16 + int(len(chunk.points) * margin / threshold)
    rows = np.empty((room, compiled_model.pass_sizes("normal_equations")[1]))
    places = np.empty(room, np.int64)
    own = np.empty(len(chunk.points), np.bool_) if mask is None else mask[chunk.start :]
    count = _split_at_threshold.run(
        function_table, chunk.points, chunk.weights, frame, shape._values, band, rows, places, own
    )
    return rows[:count].copy(), chunk.start + places[1:count]


def approach(
    fitter: Any, source: Source, frame: Array, threshold: float, shape: Any
) -> tuple[Any, Mask | None]:
    """A shape next to the nearest one that is the fit of its own inliers; and those, if the
    points are at hand, which saves a pass."""
    is_at_hand = isinstance(source, ArraySource) and source.start == 0
    mask = np.empty(source.count, np.bool_) if is_at_hand else None
    function_table = fitter.compiled_model.link(("retract", *["restrict"] * bool(fitter.fixed)))
    margin = threshold * min(_MARGIN, _MOST_BORDERLINE / source.count)
    for _ in range(_MOST_PASSES):
        split = functools.partial(_split, shape, frame, (threshold, margin), mask)
        parts, places = zip(*source.map(split), strict=True)
        core = sum(part[:1] for part in parts)
        rows, fields = np.concatenate([core, *(part[1:] for part in parts)]), shape._values.copy()
        moved = _refit_borderline.run(
            function_table, rows, frame, fitter.fixed_values, fitter.freedom, threshold, fields
        )
        if not (moved < threshold and np.isfinite(fields).all()):  # too far for a linear model
            return shape, None
        shape = fitter.spec.build(fields)
        error = moved * (moved / frame[source.dimension])  # of a linear model
        if _FARTHEST_MOVED * moved < margin and len(rows) * error < _MISPLACED * margin:
            break
    if mask is not None:
        borderline = np.concatenate(places)
        points = as_doubles(take_rows(source.points, borderline))
        mask[borderline] = abs(fitter.distance(shape, points)) <= threshold
    return shape, mask
