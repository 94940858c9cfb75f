"""Standard errors: the inverse of a fit's normal equations, carried over to its public fields."""

import math
from typing import Any

from numba import types

from .compiler import compiled, entry, inlined
from .frames import DIRECTION, magnitude, placement, to_local
from .linalg import factorize, least_squares
from .memory import (
    ARRAY,
    FLOAT,
    INT,
    TABLE,
    Floats,
    Matrix,
    after,
    as_matrix,
    clear,
    data_of,
    integers_at,
    scratch,
    scratch_matrix,
)
from .refine import widen
from .scalars import larger
from .scatter import stand_ins
from .state import (
    REQUEST_SIZE,
    Plan,
    Problem,
    Work,
    call_finish,
    call_pass,
    call_restrict,
    call_step,
    open_work,
    plan_at,
    request_at,
)

_DAMPING = 5e-15  # keeps a direction that rounding has lost, so that its error is large, not zero


@compiled
def _fields_after(plan: Plan, work: Work, basis: Matrix, k: int, step: float, out: Floats) -> None:
    part, delta, moved = scratch(basis.columns), scratch(basis.columns), scratch(plan.size)
    clear(part, basis.columns)
    part[k] = step
    widen(part, basis, delta)
    call_step(plan.step, work.chart, delta, moved)
    call_finish(plan.finish, moved, work, out)


@inlined
def _differentiate(plan: Plan, work: Work, basis: Matrix, slopes: Matrix) -> None:
    """The fields' derivatives by the free steps; one-sided where a convention jumps, as a sign may.

    A vector jumps as a whole, zeros included, and by far more than any step moves it.
    """
    here, ahead, behind = scratch(plan.size), scratch(plan.size), scratch(plan.size)
    step, places = 1e-6 / magnitude(work.chart, plan.size), integers_at(plan.axes)
    _fields_after(plan, work, basis, 0, 0.0, here)
    for k in range(basis.rows):
        _fields_after(plan, work, basis, k, step, ahead)
        _fields_after(plan, work, basis, k, -step, behind)
        for i in range(plan.size):
            first, forth, back, gap = i - places[i] % plan.spatial, 0.0, 0.0, 0.0
            for j in range(first, plan.size):
                if j > first and places[j] % plan.spatial == 0:
                    break
                forth, back = forth + abs(ahead[j] - here[j]), back + abs(here[j] - behind[j])
                gap += abs(ahead[j] - 2 * here[j] + behind[j])
            is_back = back < forth or forth != forth
            change = here[i] - behind[i] if is_back else ahead[i] - here[i]
            if gap < 0.1 * larger(back if is_back else forth, step):
                change = (ahead[i] - behind[i]) / 2
            slopes[i, k] = change / step


@inlined
def _hessian(plan: Plan, normal: Matrix, slopes: Matrix, scatter: float, out: Matrix) -> None:
    """Noise adds its `scatter` to the spread along a line or plane too, where it fixes nothing
    (Fuller, Measurement Error Models, 1987)."""
    for a in range(slopes.columns):
        for b in range(slopes.columns):
            out[a, b] = normal[a, b]
            for i in range(plan.size):
                if integers_at(plan.kinds)[i] == DIRECTION:
                    out[a, b] -= scatter * slopes[i, a] * slopes[i, b]


@entry(types.boolean(INT, INT, ARRAY, ARRAY, FLOAT, FLOAT, TABLE))
def factor_covariance(
    address: int, refined: int, request: Any, result: Any, variance: float, scatter: float, out: Any
) -> bool:
    """Write the rows of F, each followed by its length, where F·Fᵀ is the fields' covariance.

    That is S·H⁻¹·N·H⁻¹·Sᵀ times the variance, for slopes S and normal equations N = L·D·Lᵀ.
    False if N has lost most digits of a pivot.
    """
    plan, given = plan_at(address), after(data_of(request), REQUEST_SIZE)
    d, full, free = plan.dimension, plan.freedom, int(request_at(data_of(request)).freedom)
    work, rows = open_work(plan, data_of(result)), as_matrix(data_of(out), plan.size, free + 1)
    cloud, frame = stand_ins(plan, work, scratch(2 * d * d + 4 * d + 1))
    gram, held, basis = work.gram, scratch(plan.size), scratch_matrix(free, full)
    if not refined:
        gram = as_matrix(scratch((full + 1) * (full + 1) + 1), full + 1, full + 1)
        call_pass(plan.normal_equations, cloud, frame, work.chart, gram.data)
    normal = gram if free == full else scratch_matrix(free + 1, free + 1)
    if free < full:
        to_local(plan, work.frame, given, held)
        problem = Problem(plan, cloud, frame, held, free)
        call_restrict(plan.restrict, problem, work.chart, gram, normal, basis)
    slopes, x = scratch_matrix(plan.size, free), scratch(full)
    system, lower = scratch_matrix(free + 1, free + 1), scratch_matrix(free + 1, free + 1)
    _differentiate(plan, work, basis, slopes)
    _hessian(plan, normal, slopes, scatter, system)
    factorize(normal, _DAMPING, lower)
    for i in range(plan.size):
        for a in range(free + 1):
            system[free, a] = slopes[i, a] if a < free and given[i] != given[i] else 0.0
        least_squares(system, _DAMPING, x)
        unit, square = placement(plan, work.frame, i)[1] * math.sqrt(variance), 0.0
        for a in range(free):
            cell = x[a]
            for b in range(a + 1, free):
                cell += x[b] * lower[b, a]
            cell *= math.sqrt(lower[a, a])
            rows[i, a], square = cell * unit, square + cell * cell
        rows[i, free] = math.sqrt(square) * unit
    return bool(lower[free - 1, free - 1] > 1e3 * _DAMPING * normal[free - 1, free - 1])
