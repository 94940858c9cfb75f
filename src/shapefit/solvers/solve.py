"""One whole fit, from points to public fields, and the ways in from Python."""

import math
from typing import Any

from ..jit.compiler import entry, inlined
from ..jit.memory import (
    Floats,
    after,
    data_of,
    scratch,
)
from ..jit.types import (
    ARRAY,
    INT,
    INTEGER_ARRAY,
    TABLE,
    VOID,
)
from . import status
from .frames import DIRECTION, POSITION, TIME, magnitude, to_local, to_world
from .refine import FARTHEST
from .scatter import check_span, describe, factor_scatter
from .state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_canonicalize,
    call_estimate,
    call_optimize,
    call_solve,
    fixed_values,
    function_table_at,
    is_fixed,
    open_result,
    settings_of,
)

_MOVED = 1e-6  # of the shape's size; a fixed value that its convention changes more is another one


@inlined
def _anchor_to_fixed(model: FunctionTable, fixed: Floats, result: ResultBuffer) -> bool:
    """Let a fixed position replace the centroid. True if a position or direction is fixed."""
    is_placed = False
    for i in range(model.size):
        kind = model.kinds[i]
        if is_fixed(fixed[i]):
            is_placed |= kind == POSITION or kind == DIRECTION
            if kind == POSITION or kind == TIME:
                result.anchor[model.spatial if kind == TIME else model.axes[i]] = fixed[i]
    return is_placed


@inlined
def _conclude(model: FunctionTable, cloud: Cloud, options: Floats, result: ResultBuffer) -> int:
    settings, stats, given = settings_of(options), result.stats, fixed_values(options)
    fixed, canonical = scratch(model.size), scratch(model.size)
    if stats.count * model.rows < settings.freedom:
        return status.TOO_FEW
    describe(model, settings.precision, result)
    has_fixed, is_placed = model.restrict != 0, False
    if model.optimize != 0:
        to_local(model, result.frame, given, fixed)
        is_placed = has_fixed and (_anchor_to_fixed(model, fixed, result) or settings.has_start > 0)
    outcome = status.OK if is_placed else check_span(model, result)
    if outcome != status.OK:
        return outcome

    result.local[0] = math.nan
    if model.optimize != 0:
        problem = Problem(model, cloud, result.frame, fixed, int(settings.freedom))
        outcome = call_optimize(model.optimize, problem, options, result)
    else:
        outcome = call_estimate(model.estimate, model, result, model.method)
    size = magnitude(result.local, model.size)
    if math.isnan(size):
        return status.NOT_UNIQUE if outcome == status.OK else outcome
    stats.rms = math.sqrt(stats.cost / stats.weight) * result.frame[model.dimension]
    verdict = call_canonicalize(model.canonicalize, result.local, result, canonical)
    to_world(model, result.frame, canonical, result.fields)
    if verdict != status.OK and not (is_placed and verdict == status.SIMPLER_SHAPE):
        return verdict
    for i in range(model.size if has_fixed else 0):
        if is_fixed(fixed[i]):
            if abs(abs(canonical[i]) - abs(fixed[i])) > _MOVED * size:
                return status.FIXED_CONFLICT
            result.fields[i] = given[i]
    return status.AT_INFINITY if size > FARTHEST else outcome


def solve(model: FunctionTable, cloud: Cloud, options: Floats, memory: Floats) -> int:
    """Fit, and return the status. A table with no `canonicalize` stops at the scatter."""
    result, outcome = open_result(model, memory), status.OK
    if not settings_of(options).has_scatter:
        outcome = factor_scatter(model, cloud, fixed_values(options), result)
    if outcome == status.OK and model.canonicalize != 0:
        outcome = _conclude(model, cloud, options, result)
    result.stats.status = outcome
    return outcome


@entry(INT(INT, TABLE, ARRAY, TABLE, INT, ARRAY, ARRAY))
def solve_one(
    address: int, points: Any, weights: Any, errors: Any, remote: int, options: Any, memory: Any
) -> Any:
    model = function_table_at(address)
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], remote)
    return call_solve(model.solve, model, cloud, data_of(options), data_of(memory))


@inlined
def group_of(points: Any, weights: Any, errors: Any, bounds: Any, g: int) -> Cloud:
    """The rows from `bounds[g]` to `bounds[g + 1]` of an entry's arrays."""
    start = data_of(bounds)[g]
    return Cloud(
        after(data_of(points), start * points.shape[1]),
        after(data_of(weights), start if weights.size else 0),
        after(data_of(errors), start * errors.shape[1]),
        data_of(bounds)[g + 1] - start,
        0,
    )


@entry(VOID(INT, TABLE, ARRAY, TABLE, INTEGER_ARRAY, ARRAY, TABLE))
def solve_groups(
    address: int, points: Any, weights: Any, errors: Any, bounds: Any, options: Any, results: Any
) -> None:
    """Fit each group g into row g of the results."""
    model = function_table_at(address)
    for g in range(results.shape[0]):
        cloud = group_of(points, weights, errors, bounds, g)
        memory = after(data_of(results), g * results.shape[1])
        call_solve(model.solve, model, cloud, data_of(options), memory)
