"""Standard errors: the inverse of a fit's normal equations, carried over to its public fields."""

import math
from typing import Any

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    as_matrix,
    clear,
    data_of,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import larger
from ..jit.types import ARRAY, BOOL, FLOAT, INT, TABLE
from ..solvers.fixed_fields import widen
from ..solvers.frames import DIRECTION, magnitude, placement, to_local
from ..solvers.linalg import factorize, least_squares
from ..solvers.scatter import sigma_points
from ..solvers.state import (
    FunctionTable,
    Problem,
    ResultBuffer,
    call_canonicalize,
    call_pass,
    call_restrict,
    call_retract,
    fixed_values,
    function_table_at,
    is_fixed,
    open_result,
    settings_of,
)

_DAMPING = 5e-15  # keeps a direction that rounding has lost, so that its error is large, not zero


@compiled
def _fields_after(
    model: FunctionTable, result: ResultBuffer, basis: Matrix, k: int, step: float, out: Floats
) -> None:
    part, delta, moved = scratch(basis.columns), scratch(basis.columns), scratch(model.size)
    clear(part, basis.columns)
    part[k] = step
    widen(part, basis, delta)
    call_retract(model.retract, result.local, delta, moved)
    call_canonicalize(model.canonicalize, moved, result, out)


@inlined
def _differentiate(
    model: FunctionTable, result: ResultBuffer, basis: Matrix, jacobian: Matrix
) -> None:
    """The fields' derivatives by the free steps; one-sided where a convention jumps, as a sign may.

    A vector jumps as a whole, zeros included, and by far more than any step moves it.
    """
    here, ahead, behind = scratch(model.size), scratch(model.size), scratch(model.size)
    step, places = 1e-6 / magnitude(result.local, model.size), model.axes
    _fields_after(model, result, basis, 0, 0.0, here)
    for k in range(basis.rows):
        _fields_after(model, result, basis, k, step, ahead)
        _fields_after(model, result, basis, k, -step, behind)
        for i in range(model.size):
            first, forth, back, gap = i - places[i] % model.spatial, 0.0, 0.0, 0.0
            for j in range(first, model.size):
                if j > first and places[j] % model.spatial == 0:
                    break
                forth, back = forth + abs(ahead[j] - here[j]), back + abs(here[j] - behind[j])
                gap += abs(ahead[j] - 2 * here[j] + behind[j])
            is_back = back < forth or forth != forth
            change = here[i] - behind[i] if is_back else ahead[i] - here[i]
            if gap < 0.1 * larger(back if is_back else forth, step):
                change = (ahead[i] - behind[i]) / 2
            jacobian[i, k] = change / step


@inlined
def _hessian(
    model: FunctionTable, normal: Matrix, jacobian: Matrix, scatter: float, out: Matrix
) -> None:
    """Noise adds its `scatter` to the spread along a line or plane too, where it fixes nothing
    (Fuller, Measurement Error Models, 1987)."""
    for a in range(jacobian.columns):
        for b in range(jacobian.columns):
            out[a, b] = normal[a, b]
            for i in range(model.size):
                if model.kinds[i] == DIRECTION:
                    out[a, b] -= scatter * jacobian[i, a] * jacobian[i, b]


@entry(BOOL(INT, INT, ARRAY, ARRAY, FLOAT, FLOAT, TABLE))
def factor_covariance(
    address: int, refined: int, options: Any, memory: Any, variance: float, scatter: float, out: Any
) -> bool:
    """Write the rows of F, each followed by its length, where F·Fᵀ is the fields' covariance.

    That is S·H⁻¹·N·H⁻¹·Sᵀ times the variance, for slopes S and normal equations N = L·D·Lᵀ.
    False if N has lost most digits of a pivot.
    """
    model, given = function_table_at(address), fixed_values(data_of(options))
    d, full, free = model.dimension, model.freedom, int(settings_of(data_of(options)).freedom)
    result, rows = (
        open_result(model, data_of(memory)),
        as_matrix(data_of(out), model.size, free + 1),
    )
    cloud, frame = sigma_points(model, result, scratch(2 * d * d + 4 * d + 1))
    gram, fixed, basis = result.gram, scratch(model.size), scratch_matrix(free, full)
    if not refined:
        gram = as_matrix(scratch((full + 1) * (full + 1) + 1), full + 1, full + 1)
        call_pass(model.normal_equations, cloud, frame, result.local, gram.data)
    normal = gram if free == full else scratch_matrix(free + 1, free + 1)
    if free < full:
        to_local(model, result.frame, given, fixed)
        problem = Problem(model, cloud, frame, fixed, free)
        call_restrict(model.restrict, problem, result.local, gram, normal, basis)
    jacobian, x = scratch_matrix(model.size, free), scratch(full)
    system, lower = scratch_matrix(free + 1, free + 1), scratch_matrix(free + 1, free + 1)
    _differentiate(model, result, basis, jacobian)
    _hessian(model, normal, jacobian, scatter, system)
    factorize(normal, _DAMPING, lower)
    for i in range(model.size):
        for a in range(free + 1):
            system[free, a] = jacobian[i, a] if a < free and not is_fixed(given[i]) else 0.0
        least_squares(system, _DAMPING, x)
        unit, square = placement(model, result.frame, i)[1] * math.sqrt(variance), 0.0
        for a in range(free):
            cell = x[a]
            for b in range(a + 1, free):
                cell += x[b] * lower[b, a]
            cell *= math.sqrt(lower[a, a])
            rows[i, a], square = cell * unit, square + cell * cell
        rows[i, free] = math.sqrt(square) * unit
    return bool(lower[free - 1, free - 1] > 1e3 * _DAMPING * normal[free - 1, free - 1])
