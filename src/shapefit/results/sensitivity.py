"""Standard errors: the inverse of a fit's normal equations, carried over to its public fields.

A solver moves a shape by steps in its own parameters, of which the free ones are those that keep
the fixed fields. For noise of deviation σ, the free steps have the covariance σ²·H⁻¹·JᵀJ·H⁻¹, where
the Hessian H is JᵀJ but for a line or plane. The fields' derivatives S by those steps are taken by
differences, so no shape has to state them.
"""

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
    row_of,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import larger
from ..jit.types import ARRAY, FLOAT, INT, TABLE, VOID, array_of
from ..solvers.fixed_fields import widen
from ..solvers.frames import DIRECTION, magnitude, placement, to_local
from ..solvers.linalg import factorize, least_squares
from ..solvers.scatter import sigma_points, sigma_points_size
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
)

DAMPING = 5e-15  # keeps a direction that rounding has lost, so that its error is large, not zero
SOUND_PIVOT = 1e3 * DAMPING  # of its diagonal cell; a smaller one has under three digits left
_DIFFERENCE_STEP = 1e-6  # central differences then keep ten digits, and one-sided ones six
_SMOOTH = 0.1  # a second difference over this share of the first is a jump


@compiled
def _fields_after(
    model: FunctionTable, result: ResultBuffer, basis: Matrix, k: int, step: float, out: Floats
) -> None:
    """Write the canonical local fields after a move of `step` along free parameter k."""
    part, delta, moved = scratch(basis.columns), scratch(basis.columns), scratch(model.size)
    clear(part, basis.columns)
    part[k] = step
    widen(part, basis, delta)
    call_retract(model.retract, result.local, delta, moved)
    call_canonicalize(model.canonicalize, moved, result, out)


@inlined
def _change(
    model: FunctionTable, behind: Floats, here: Floats, ahead: Floats, i: int, step: float
) -> float:
    """Of number i over one step; one-sided where a convention jumps, as a sign may.

    A vector jumps as a whole, zeros included, and by far more than any step moves it.
    """
    first = i - model.axes[i] % model.spatial  # of its vector; a field of axes holds several
    forth, back, bend = 0.0, 0.0, 0.0
    for j in range(first, model.size):
        if j > first and model.axes[j] % model.spatial == 0:
            break
        forth, back = forth + abs(ahead[j] - here[j]), back + abs(here[j] - behind[j])
        bend += abs(ahead[j] - 2 * here[j] + behind[j])
    is_back = back < forth or math.isnan(forth)
    if bend < _SMOOTH * larger(back if is_back else forth, step):
        return (ahead[i] - behind[i]) / 2
    return here[i] - behind[i] if is_back else ahead[i] - here[i]


@inlined
def differentiate_fields(
    model: FunctionTable, result: ResultBuffer, basis: Matrix, jacobian: Matrix
) -> None:
    """The fields' derivatives by the free steps."""
    here, ahead, behind = scratch(model.size), scratch(model.size), scratch(model.size)
    step = _DIFFERENCE_STEP / magnitude(result.local, model.size)
    _fields_after(model, result, basis, 0, 0.0, here)
    for k in range(basis.rows):
        _fields_after(model, result, basis, k, step, ahead)
        _fields_after(model, result, basis, k, -step, behind)
        for i in range(model.size):
            jacobian[i, k] = _change(model, behind, here, ahead, i, step) / step


@inlined
def _copy_steps(basis: Matrix, jacobian: Matrix) -> None:
    """As `differentiate_fields`, for a formula. A step is just added to its parameters, whose sizes
    no one difference would suit. With nothing fixed, the basis is not written."""
    is_restricted = basis.rows < basis.columns
    for i in range(jacobian.rows):
        for k in range(basis.rows):
            jacobian[i, k] = basis[k, i] if is_restricted else 1.0 * (i == k)


@inlined
def _normal_equations(
    model: FunctionTable,
    result: ResultBuffer,
    options: Floats,
    is_refined: int,
    basis: Matrix,
    out: Matrix,
) -> None:
    """Write those of the free steps and, if any field is fixed, their `basis`. A closed form has
    left no equations, so they are summed over its sigma points."""
    d, full, free = model.dimension, model.freedom, basis.rows
    cloud, frame = sigma_points(model, result, scratch(sigma_points_size(d)))
    gram, fixed = result.gram, scratch(model.size)
    if not is_refined:
        gram = as_matrix(scratch((full + 1) * (full + 1) + 1), full + 1, full + 1)
        call_pass(model.normal_equations, cloud, frame, result.local, gram.data)
    if free < full:
        to_local(model, result.frame, fixed_values(options), fixed)
        problem = Problem(model, cloud, frame, fixed, free)
        call_restrict(model.restrict, problem, result.local, gram, out, basis)
    else:
        copy(gram.data, out.data, (full + 1) * (full + 1))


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


@inlined
def _times_root(x: Floats, lower: Matrix, unit: float, out: Floats) -> None:
    """Write unit · x·L·√D, and then its length."""
    free, square = lower.rows - 1, 0.0
    for a in range(free):
        cell = x[a]
        for b in range(a + 1, free):
            cell += x[b] * lower[b, a]
        cell *= math.sqrt(lower[a, a])
        out[a], square = cell * unit, square + cell * cell
    out[free] = math.sqrt(square) * unit


@inlined
def write_unit_steps(lower: Matrix, basis: Matrix, steps: Matrix) -> None:
    """The columns of (√D·Lᵀ)⁻¹, as whole steps: each has the same effect on the cost."""
    x = scratch(basis.rows)
    for k in range(steps.rows):
        for a in range(basis.rows - 1, -1, -1):
            x[a] = 1 / math.sqrt(lower[k, k]) if a == k and lower[k, k] > 0 else 0.0
            for b in range(a + 1, basis.rows):
                x[a] -= lower[b, a] * x[b]
        widen(x, basis, row_of(steps, k))


@compiled
def _factor_covariance(
    model: FunctionTable,
    result: ResultBuffer,
    options: Floats,
    is_refined: int,
    scatter: float,
    deviation: float,
    rows: Matrix,
    steps: Matrix,
) -> bool:
    """Write F = S·H⁻¹·L·√D times the deviation, for the fields' derivatives S, the Hessian H and
    the normal equations L·D·Lᵀ. False if their last pivot has lost most of its digits."""
    free, given = rows.columns - 1, fixed_values(options)
    basis, jacobian = scratch_matrix(free, model.freedom), scratch_matrix(model.size, free)
    normal, lower = scratch_matrix(free + 1, free + 1), scratch_matrix(free + 1, free + 1)
    system, x = scratch_matrix(free + 1, free + 1), scratch(free)
    _normal_equations(model, result, options, is_refined, basis, normal)
    if model.is_formula:
        _copy_steps(basis, jacobian)
    else:
        differentiate_fields(model, result, basis, jacobian)
    _hessian(model, normal, jacobian, scatter, system)
    factorize(normal, DAMPING, lower)
    for i in range(model.size):
        for a in range(free + 1):
            system[free, a] = jacobian[i, a] if a < free and not is_fixed(given[i]) else 0.0
        least_squares(system, DAMPING, x)
        _times_root(x, lower, placement(model, result.frame, i)[1] * deviation, row_of(rows, i))
    write_unit_steps(lower, basis, steps)
    return bool(lower[free - 1, free - 1] > SOUND_PIVOT * normal[free - 1, free - 1])


@entry(VOID(INT, INT, ARRAY, TABLE, FLOAT, ARRAY, array_of(float, 3), TABLE, array_of(bool)))
def factor_covariances(
    address: int,
    is_refined: int,
    options: Any,
    results: Any,
    scatter_share: float,
    deviations: Any,
    factors: Any,
    steps: Any,
    is_sound: Any,
) -> None:
    """For each result whose residuals have a deviation, write the rows of F, each followed by its
    length. F·Fᵀ is the covariance of the fields.

    `scatter_share` of the cost is the `scatter` of `_hessian`. If `steps` has rows, they get the
    steps that the columns of the last F stand for.
    """
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    unit_steps, width = as_matrix(data_of(steps), *steps.shape), factors.shape[2]
    for g in range(memory.rows):
        result, deviation = open_result(model, row_of(memory, g)), data_of(deviations)[g]
        if deviation >= 0:
            rows = as_matrix(after(data_of(factors), g * model.size * width), model.size, width)
            scatter = scatter_share * result.stats.cost
            data_of(is_sound)[g] = _factor_covariance(
                model, result, data_of(options), is_refined, scatter, deviation, rows, unit_steps
            )
