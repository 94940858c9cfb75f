"""The three things a consensus search asks of a model: propose, measure and refit.

A built-in shape answers in compiled code, with its local fields as the state. Any other model
answers in Python, and the state is the number under which Python keeps its shape.
"""

import math
from typing import NamedTuple

from ..jit.calls import call_python
from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    after,
    is_null,
    location_of,
    no_floats,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..solvers.frames import ANGLE, DIRECTION, magnitude, to_local, to_world
from ..solvers.refine import EXACT, FARTHEST
from ..solvers.scatter import set_identity
from ..solvers.state import (
    Cloud,
    FunctionTable,
    Problem,
    call_canonicalize,
    call_pass,
    call_refine,
    call_solve,
    call_solve_minimal,
    fixed_values,
    function_table_at,
    open_result,
    settings_of,
    start_values,
)
from .pool import Hunt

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
    request[0], request[1], request[2], request[3] = task, location_of(state), first, count
    if not call_python(arena.hunt.callback, request):
        arena.hunt.stopped, state[0] = 1, math.nan


@compiled
def measure(arena: Arena, state: Floats, start: int, stop: int) -> None:
    """Write the distances of these rows of the table."""
    if arena.hunt.mode == PYTHON:
        ask_python(arena, MEASURE, state, start, stop - start)
    else:
        points = after(arena.table.data, start * arena.table.columns)
        cloud = Cloud(points, no_floats(), no_floats(), stop - start, 0)
        routine = function_table_at(arena.hunt.model).distances
        call_pass(routine, cloud, arena.frame, state, after(arena.distances, start))


@compiled
def within_limits(model: FunctionTable, fields: Floats, limits: Floats) -> bool:
    """For a direction, the lows hold an axis; the highs a least cosine, then if its sign counts."""
    kinds, axes, high = model.kinds, model.axes, after(limits, model.size)
    for i in range(model.size):
        value = fields[i]
        if kinds[i] == DIRECTION:
            if axes[i] == 0:
                cosine = 0.0
                for j in range(i, i + model.spatial):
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
    model, fields = function_table_at(arena.hunt.model), scratch(arena.size)
    call_canonicalize(model.canonicalize, state, open_result(model, arena.result), fields)
    to_world(model, arena.frame, fields, fields)
    return within_limits(model, fields, arena.limits)


@compiled
def refit(arena: Arena, count: int, state: Floats, started: bool) -> bool:
    """Replace the state by a rough fit to the first `count` of `arena.rows`."""
    if arena.hunt.mode == PYTHON:
        ask_python(arena, FIT, state, 0, count)
        return state[0] == state[0]
    model, options = function_table_at(arena.hunt.model), settings_of(arena.request)
    d, work, points = model.dimension, open_result(model, arena.result), arena.gathered
    for i in range(count):
        for axis in range(d):
            points[i * d + axis] = arena.table[arena.rows[i], axis]
    options.has_start = started
    options.iterations = _REFIT_ITERATIONS if started else _SAMPLE_ITERATIONS
    to_world(model, arena.frame, state, start_values(model, arena.request))
    work.fields[0] = math.nan
    call_solve(
        model.solve,
        model,
        Cloud(points, no_floats(), no_floats(), count, 0),
        arena.request,
        arena.result,
    )
    to_local(model, arena.frame, work.fields, state)
    return magnitude(state, model.size) < FARTHEST


@inlined
def propose(arena: Arena, state: Floats) -> bool:
    """The shape through the sample at the head of `arena.rows`."""
    hunt, d = arena.hunt, arena.table.columns
    count = hunt.sample_size
    if hunt.mode != THROUGH:
        return refit(arena, count, state, False)
    model = function_table_at(hunt.model)
    points, normals, ones = scratch(count * d), scratch(count * d), scratch(count)
    for i in range(count):
        ones[i] = 1.0
        for axis in range(d):
            offset = arena.table[arena.rows[i], axis] - arena.frame[axis]
            points[i * d + axis] = offset / arena.frame[d + axis]
            if not is_null(arena.normals):
                normals[i * d + axis] = arena.normals[arena.rows[i] * d + axis]
    is_found = call_solve_minimal(model.solve_minimal, points, normals, state)
    if not (is_found and magnitude(state, model.size) < FARTHEST):
        return False
    if model.restrict != 0:
        fixed, frame = scratch(model.size), scratch(2 * d + 1)
        to_local(model, arena.frame, fixed_values(arena.request), fixed)
        set_identity(frame, d)
        problem = Problem(
            model, Cloud(points, ones, no_floats(), count, 0), frame, fixed, hunt.freedom
        )
        gram = scratch_matrix(model.freedom + 1, model.freedom + 1)
        call_refine(model.refine, problem, state, gram, 3 * _REFIT_ITERATIONS, EXACT)
        return bool(gram[model.freedom, model.freedom] < math.inf)
    return True
