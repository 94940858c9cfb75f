"""Quick screens for the fits that their points may barely fix (see `uncertainty.weak_bounds`).

A table of fits states this for each. The standard errors take about as long as a small fit, so
they are worked out only for the few that a screen does not clear.
"""

import math
from typing import Any

from ..jit.compiler import compiled, entry
from ..jit.memory import Matrix, as_matrix, clear, data_of, row_of, scratch, scratch_matrix
from ..jit.scalars import larger
from ..jit.types import ARRAY, FLOAT, INT, TABLE, VOID, array_of
from ..solvers.linalg import factorize
from ..solvers.scatter import covariance_of
from ..solvers.state import (
    FunctionTable,
    ResultBuffer,
    call_canonicalize,
    call_retract,
    function_table_at,
    open_result,
)
from .sensitivity import DAMPING, SOUND_PIVOT, write_unit_steps

# Of a bound on an error. Within it, secant and tangent differ by under a tenth.
_SECANT_MARGIN = 0.7


@compiled
def _is_wider(model: FunctionTable, result: ResultBuffer, least: float) -> bool:
    """Whether the points surely have over the `least` scatter in each direction along the shape."""
    stats, d, along = result.stats, model.spatial, model.dimension - model.rows
    if along == 1:
        return stats.weight * stats.spread**2 - stats.cost > least
    covariance, factor, wide = scratch_matrix(d, d), scratch_matrix(d, d), 0
    covariance_of(result, covariance)
    for i in range(d):
        covariance[i, i] -= least / stats.weight + SOUND_PIVOT * covariance[i, i]
    factorize(covariance, 0.0, factor)
    for i in range(d):
        wide += factor[i, i] > 0  # each positive pivot is such a direction
    return wide >= along


@entry(VOID(INT, TABLE, ARRAY, FLOAT, array_of(bool)))
def screen_flat_fits(
    address: int, results: Any, deviations: Any, bound: float, is_suspect: Any
) -> None:
    """Mark the lines and planes whose direction may have an error above `bound`.

    That error is σ·√λ / (λ − s), for the least scatter λ along the shape and the scatter s across
    it, so a λ above both 2·s and (2·σ / bound)² clears a fit. This takes a tenth of the time.
    """
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    for g in range(memory.rows):
        result, deviation = open_result(model, row_of(memory, g)), data_of(deviations)[g]
        if deviation >= 0:
            least = larger(2 * result.stats.cost, (2 * deviation / bound) ** 2)
            data_of(is_suspect)[g] = not _is_wider(model, result, least)


@compiled
def _is_firm(model: FunctionTable, result: ResultBuffer, deviation: float, bounds: Matrix) -> bool:
    """Whether steps of one standard error, added in squares, keep each number within its bound."""
    here, moved, there = scratch(model.size), scratch(model.size), scratch(model.size)
    squares, full = scratch(model.size), model.freedom
    lower, steps = scratch_matrix(full + 1, full + 1), scratch_matrix(full, full)
    factorize(result.gram, DAMPING, lower)
    write_unit_steps(lower, scratch_matrix(full, full), steps)  # with nothing fixed, no basis
    clear(squares, model.size)
    call_canonicalize(model.canonicalize, result.local, result, here)
    for k in range(steps.rows):
        for j in range(steps.columns):
            steps[k, j] *= deviation
        call_retract(model.retract, result.local, row_of(steps, k), moved)
        call_canonicalize(model.canonicalize, moved, result, there)
        for i in range(model.size):
            squares[i] += (there[i] - here[i]) * (there[i] - here[i])
    is_firm = True
    for i in range(model.size):
        bound = bounds[0, i] * result.stats.spread + bounds[1, i] * here[i] + bounds[2, i]
        is_firm &= math.sqrt(squares[i]) < _SECANT_MARGIN * bound
    return is_firm


@entry(VOID(INT, TABLE, ARRAY, TABLE, array_of(bool)))
def screen_curved_fits(
    address: int, results: Any, deviations: Any, bounds: Any, is_suspect: Any
) -> None:
    """Mark the refined fits, with nothing fixed, that may have an error above the `weak_bounds`.

    It takes one step for each parameter, and so a third of the time of the errors themselves.
    """
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    limits = as_matrix(data_of(bounds), *bounds.shape)
    for g in range(memory.rows):
        result, deviation = open_result(model, row_of(memory, g)), data_of(deviations)[g]
        if deviation >= 0:
            data_of(is_suspect)[g] = not _is_firm(model, result, deviation, limits)
