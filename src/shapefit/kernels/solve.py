"""One whole fit, from points to public fields, and the ways in from Python."""

import math
from typing import Any

from numba import types

from . import status
from .compiler import entry, inlined
from .frames import DIRECTION, POSITION, TIME, magnitude, to_local, to_world
from .memory import (
    ARRAY,
    INT,
    INTEGER_ARRAY,
    TABLE,
    Floats,
    after,
    data_of,
    integers_at,
    scratch,
)
from .refine import FARTHEST
from .scatter import check_span, describe, summarize
from .state import (
    REQUEST_SIZE,
    Cloud,
    Plan,
    Problem,
    Work,
    call_estimate,
    call_finish,
    call_optimize,
    call_solve,
    open_work,
    plan_at,
    request_at,
)


@inlined
def _anchor_to_held(plan: Plan, held: Floats, work: Work) -> bool:
    """Let a held position replace the centroid. True if a position or direction is held."""
    is_placed = False
    for i in range(plan.size):
        kind = integers_at(plan.kinds)[i]
        if held[i] == held[i]:
            is_placed |= kind == POSITION or kind == DIRECTION
            if kind == POSITION or kind == TIME:
                work.anchor[plan.spatial if kind == TIME else integers_at(plan.axes)[i]] = held[i]
    return is_placed


@inlined
def _conclude(plan: Plan, cloud: Cloud, request: Floats, work: Work) -> int:
    options, summary, given = request_at(request), work.summary, after(request, REQUEST_SIZE)
    held, tidy = scratch(plan.size), scratch(plan.size)
    if summary.count * plan.rows < options.freedom:
        return status.TOO_FEW
    describe(plan, options.precision, work)
    is_held, is_placed = plan.restrict != 0, False
    if plan.optimize != 0:
        to_local(plan, work.frame, given, held)
        is_placed = is_held and (_anchor_to_held(plan, held, work) or options.has_start > 0)
    outcome = status.OK if is_placed else check_span(plan, work)
    if outcome != status.OK:
        return outcome

    work.chart[0] = math.nan
    if plan.optimize != 0:
        problem = Problem(plan, cloud, work.frame, held, int(options.freedom))
        outcome = call_optimize(plan.optimize, problem, request, work)
    else:
        outcome = call_estimate(plan.estimate, plan, work, plan.method)
    size = magnitude(work.chart, plan.size)
    if size != size:
        return status.NOT_UNIQUE if outcome == status.OK else outcome
    summary.rms = math.sqrt(summary.cost / summary.weight) * work.frame[plan.dimension]
    verdict = call_finish(plan.finish, work.chart, work, tidy)
    to_world(plan, work.frame, tidy, work.fields)
    if verdict != status.OK and not (is_placed and verdict == status.SIMPLER_SHAPE):
        return verdict
    for i in range(plan.size if is_held else 0):
        if held[i] == held[i]:
            if abs(abs(tidy[i]) - abs(held[i])) > 1e-6 * size:
                return status.HELD_CONFLICT
            work.fields[i] = given[i]
    return status.AT_INFINITY if size > FARTHEST else outcome


def solve(plan: Plan, cloud: Cloud, request: Floats, result: Floats) -> int:
    """Fit, and return the status. A plan with no `finish` stops at the scatter."""
    work, outcome = open_work(plan, result), status.OK
    if not request_at(request).has_summary:
        outcome = summarize(plan, cloud, after(request, REQUEST_SIZE), work)
    if outcome == status.OK and plan.finish != 0:
        outcome = _conclude(plan, cloud, request, work)
    work.summary.status = outcome
    return outcome


@entry(INT(INT, TABLE, ARRAY, TABLE, INT, ARRAY, ARRAY))
def solve_one(
    address: int, points: Any, weights: Any, extra: Any, remote: int, request: Any, result: Any
) -> Any:
    plan = plan_at(address)
    cloud = Cloud(data_of(points), data_of(weights), data_of(extra), points.shape[0], remote)
    return call_solve(plan.solve, plan, cloud, data_of(request), data_of(result))


@entry(types.none(INT, TABLE, ARRAY, TABLE, INTEGER_ARRAY, ARRAY, TABLE))
def solve_groups(
    address: int, points: Any, weights: Any, extra: Any, bounds: Any, request: Any, results: Any
) -> None:
    """Fit each run of points from `bounds[g]` to `bounds[g + 1]` into row g of the results."""
    plan = plan_at(address)
    for g in range(results.shape[0]):
        start = data_of(bounds)[g]
        cloud = Cloud(
            after(data_of(points), start * plan.dimension),
            after(data_of(weights), start if weights.size else 0),
            after(data_of(extra), start * plan.dimension if extra.size else 0),
            data_of(bounds)[g + 1] - start,
            0,
        )
        result = after(data_of(results), g * results.shape[1])
        call_solve(plan.solve, plan, cloud, data_of(request), result)
