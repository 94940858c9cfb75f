"""What a covariance needs from a finished fit: its normal equations and its fields' slopes."""

from typing import Any

from numba import types

from .compiler import entry
from .frames import magnitude, to_local, to_world
from .memory import ARRAY, INT, TABLE, after, as_matrix, clear, copy, data_of, scratch
from .scatter import stand_ins
from .state import (
    REQUEST_SIZE,
    Problem,
    call_finish,
    call_pass,
    call_restrict,
    call_step,
    open_work,
    plan_at,
    request_at,
)


@entry(types.none(INT, INT, ARRAY, ARRAY, TABLE, TABLE, TABLE))
def linearize(
    address: int, refined: int, request: Any, result: Any, gram: Any, basis: Any, moved: Any
) -> None:
    """Write the Gram matrix, a basis of the free steps, and the fields after small steps.

    Row 0 of `moved` is the fit itself; rows 2j + 1 and 2j + 2 are a step back and forth along
    parameter j. Its last column holds the step.
    """
    plan = plan_at(address)
    d, full, free = plan.dimension, plan.freedom, int(request_at(data_of(request)).freedom)
    work, cells = open_work(plan, data_of(result)), (full + 1) * (full + 1)
    room, sums, held = scratch(2 * d * d + 4 * d + 1), scratch(cells + 1), scratch(plan.size)
    cloud, frame = stand_ins(plan, work, room)
    if not refined:
        call_pass(plan.normal_equations, cloud, frame, work.chart, sums)
    copy(work.gram.data if refined else sums, data_of(gram), cells)
    if 0 < free < full:
        to_local(plan, work.frame, after(data_of(request), REQUEST_SIZE), held)
        problem, part = Problem(plan, cloud, frame, held, free), as_matrix(sums, free + 1, free + 1)
        steps = as_matrix(data_of(basis), free, full)
        call_restrict(plan.restrict, problem, work.chart, work.gram, part, steps)

    delta, trial = scratch(full), scratch(plan.size)
    copy(after(work.frame, d), after(frame, d), d)  # the user's units, about the local origin
    table = as_matrix(data_of(moved), 2 * full + 1, plan.size + 1)
    for row in range(2 * full + 1):
        clear(delta, full)
        step = (-1e-6 if row % 2 else 1e-6) / magnitude(work.chart, plan.size)
        if row > 0:
            delta[(row - 1) // 2] = step
        call_step(plan.step, work.chart, delta, trial)
        call_finish(plan.finish, trial, work, held)
        to_world(plan, frame, held, after(table.data, row * table.columns))
        table[row, plan.size] = step
