"""The three things a consensus search asks of a model: propose, measure and refit.

A built-in shape answers in compiled code, with its local fields as the state. Any other model
answers in Python, and the state is the number under which Python keeps its shape.
"""

import math
from typing import NamedTuple

from .calls import call_python
from .compiler import compiled, inlined
from .frames import ANGLE, DIRECTION, magnitude, to_local, to_world
from .memory import (
    Floats,
    Integers,
    Matrix,
    after,
    bits_of,
    floats_at,
    integers_at,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from .pool import Hunt
from .refine import EXACT, FARTHEST
from .scatter import set_identity
from .state import (
    REQUEST_SIZE,
    Cloud,
    Plan,
    Problem,
    call_finish,
    call_pass,
    call_refine,
    call_solve,
    call_through,
    open_work,
    plan_at,
    request_at,
)

THROUGH, SOLVE, PYTHON = range(3)  # how a sample becomes a shape
POLL, FIT, MEASURE = range(3)  # what Python is asked
_REFIT_ITERATIONS, _SAMPLE_ITERATIONS = 3, 30


class Arena(NamedTuple):
    """A search's data and its room to work."""

    hunt: Hunt
    table: Matrix  # the pool, then the background
    normals: Floats
    frame: Floats
    request: Floats
    limits: Floats  # lows, then highs, in the user's coordinates
    result: Floats
    distances: Floats  # one for each row of the table
    rows: Integers  # as many as the pool has
    gathered: Floats  # the points of those rows
    size: int  # of a state


@compiled
def ask_python(arena: Arena, task: int, state: Floats, first: int, count: int) -> None:
    request = scratch_integers(4)
    request[0], request[1], request[2], request[3] = task, bits_of(state), first, count
    if not call_python(arena.hunt.callback, request):
        arena.hunt.stopped, state[0] = 1, math.nan


@compiled
def measure(arena: Arena, state: Floats, start: int, stop: int) -> None:
    """Write the distances of these rows of the table."""
    if arena.hunt.mode == PYTHON:
        ask_python(arena, MEASURE, state, start, stop - start)
    else:
        points = after(arena.table.data, start * arena.table.columns)
        cloud = Cloud(points, floats_at(0), floats_at(0), stop - start, 0)
        routine = plan_at(arena.hunt.plan).distances
        call_pass(routine, cloud, arena.frame, state, after(arena.distances, start))


@compiled
def within_limits(plan: Plan, fields: Floats, limits: Floats) -> bool:
    """For a direction, the lows hold an axis; the highs a least cosine, then if its sign counts."""
    kinds, axes, high = integers_at(plan.kinds), integers_at(plan.axes), after(limits, plan.size)
    for i in range(plan.size):
        value = fields[i]
        if kinds[i] == DIRECTION:
            if axes[i] == 0:
                cosine = 0.0
                for j in range(i, i + plan.spatial):
                    cosine += fields[j] * limits[j]
                if (cosine if high[i + 1] > 0 else abs(cosine)) < high[i]:
                    return False
        elif kinds[i] == ANGLE and limits[i] > -math.inf:
            if (value - limits[i]) % math.pi > high[i] - limits[i]:
                return False
        elif value < limits[i] or value > high[i]:
            return False
    return True


@compiled
def is_allowed(arena: Arena, state: Floats) -> bool:
    if not arena.hunt.has_limits:
        return True
    plan, fields = plan_at(arena.hunt.plan), scratch(arena.size)
    call_finish(plan.finish, state, open_work(plan, arena.result), fields)
    to_world(plan, arena.frame, fields, fields)
    return within_limits(plan, fields, arena.limits)


@compiled
def refit(arena: Arena, count: int, state: Floats, started: bool) -> bool:
    """Replace the state by a rough fit to the first `count` of `arena.rows`."""
    if arena.hunt.mode == PYTHON:
        ask_python(arena, FIT, state, 0, count)
        return state[0] == state[0]
    plan, options = plan_at(arena.hunt.plan), request_at(arena.request)
    d, work, points = plan.dimension, open_work(plan, arena.result), arena.gathered
    for i in range(count):
        for axis in range(d):
            points[i * d + axis] = arena.table[arena.rows[i], axis]
    options.has_start = started
    options.iterations = _REFIT_ITERATIONS if started else _SAMPLE_ITERATIONS
    to_world(plan, arena.frame, state, after(arena.request, REQUEST_SIZE + plan.size))
    work.fields[0] = math.nan
    call_solve(
        plan.solve,
        plan,
        Cloud(points, floats_at(0), floats_at(0), count, 0),
        arena.request,
        arena.result,
    )
    to_local(plan, arena.frame, work.fields, state)
    return magnitude(state, plan.size) < FARTHEST


@inlined
def propose(arena: Arena, state: Floats) -> bool:
    """The shape through the sample at the head of `arena.rows`."""
    hunt, d = arena.hunt, arena.table.columns
    count = hunt.sample_size
    if hunt.mode != THROUGH:
        return refit(arena, count, state, False)
    plan = plan_at(hunt.plan)
    points, normals, ones = scratch(count * d), scratch(count * d), scratch(count)
    for i in range(count):
        ones[i] = 1.0
        for axis in range(d):
            offset = arena.table[arena.rows[i], axis] - arena.frame[axis]
            points[i * d + axis] = offset / arena.frame[d + axis]
            if bits_of(arena.normals) != 0:
                normals[i * d + axis] = arena.normals[arena.rows[i] * d + axis]
    is_found = call_through(plan.through, points, normals, state)
    if not (is_found and magnitude(state, plan.size) < FARTHEST):
        return False
    if plan.restrict != 0:
        held, frame = scratch(plan.size), scratch(2 * d + 1)
        to_local(plan, arena.frame, after(arena.request, REQUEST_SIZE), held)
        set_identity(frame, d)
        problem = Problem(
            plan, Cloud(points, ones, floats_at(0), count, 0), frame, held, hunt.freedom
        )
        gram = scratch_matrix(plan.freedom + 1, plan.freedom + 1)
        call_refine(plan.refine, problem, state, gram, 3 * _REFIT_ITERATIONS, EXACT)
        return bool(gram[plan.freedom, plan.freedom] < math.inf)
    return True
