"""Refine a shape: Levenberg–Marquardt on the distances of points.

One pass over the points gives the Gram matrix of [Jacobian | distance], and so both the cost and
the normal equations. The shape's own `retract` applies a step.
"""

import math
from typing import NamedTuple

from ..jit.compiler import inlined
from ..jit.memory import Floats, Matrix, as_matrix, copy, scratch, scratch_matrix
from ..jit.scalars import larger
from .fixed_fields import apply_fixed, widen
from .frames import magnitude
from .levenberg_marquardt import Linearization, levenberg_marquardt
from .linalg import EPSILON
from .state import Problem, call_confine, call_restrict, call_retract, has_errors, sum_over

FARTHEST = 1e7  # in local units; beyond it, rounding rivals the curvature of a shape
EXACT = 1e-20  # the tolerance of a final fit: the square of a step of 1e-10 of the noise

_OUT_OF_BOUNDS = 1e3 * FARTHEST  # a step may overshoot on its way through a flat shape
_FINEST_WITH_FIXED = 1e-17  # the differences behind `restrict` have fewer digits
_LEAST_SUPPORT = 0.5  # of a point's weight: less than any side with a point has, and no leaps
_CONFINEMENTS = 5  # as a box turns, its hidden sides come loose from the last points again
DISTANCE_ROUNDING = 4 * EPSILON  # a distance is a few operations on numbers of the shape's size


class _Context(NamedTuple):
    problem: Problem
    tried: Matrix  # the Gram matrix last evaluated, followed by the number of points
    accepted: Matrix
    basis: Matrix  # of the steps that leave the fixed fields as they are


@inlined
def equations_of(problem: Problem) -> int:
    """The pass that gives a problem's normal equations."""
    model = problem.model
    return model.weighted_equations if has_errors(problem.cloud) else model.normal_equations


@inlined
def _evaluate(context: _Context, fields: Floats) -> float:
    problem, tried, full = context.problem, context.tried, context.problem.model.freedom
    if not magnitude(fields, problem.model.size) < _OUT_OF_BOUNDS:
        return math.nan
    sum_over(problem.cloud, equations_of(problem), problem.frame, fields, tried.data)
    return tried[full, full] + 0 * tried[0, 0]  # a pass reports a failure in its first cell


@inlined
def _support_sides(sides: int, gram: Matrix, count: float) -> float:
    """Keep a side that has no points where it is, and return the total weight.

    The first two parameters, or those of the sides, shift the shape: their squares sum to about it.
    """
    weight = 0.0
    for i in range(larger(sides, 2)):
        weight += gram[i, i]
    for i in range(sides):
        gram[i, i] = larger(gram[i, i], _LEAST_SUPPORT * weight / count)
    return weight


@inlined
def _has_confined(problem: Problem, fields: Floats) -> bool:
    """Draw in the sides that lie beyond all the points, and tell whether there were any."""
    model, before, has_moved = problem.model, scratch(problem.model.size), False
    if model.confine != 0:
        copy(fields, before, model.size)
        call_confine(model.confine, problem, fields, 0.0)
        for i in range(model.size):
            has_moved |= fields[i] != before[i]
    return has_moved


@inlined
def _linearize(context: _Context, fields: Floats, system: Matrix) -> Linearization:
    problem, tried, gram, basis = context
    model, cells = problem.model, gram.rows * gram.rows
    copy(tried.data, gram.data, cells)
    weight = _support_sides(model.sides, gram, tried.data[cells])
    if problem.freedom < model.freedom:
        call_restrict(model.restrict, problem, fields, gram, system, basis)
    rounding = DISTANCE_ROUNDING * magnitude(fields, model.size)
    return Linearization(weight * rounding * rounding, tried.data[cells])


@inlined
def _retract(context: _Context, fields: Floats, free_step: Floats, out: Floats) -> None:
    model = context.problem.model
    step = scratch(model.freedom)
    widen(free_step, context.basis, step)
    call_retract(model.retract, fields, step, out)
    apply_fixed(context.problem, out)


_minimize = levenberg_marquardt(_evaluate, _linearize, _retract)


def refine(
    problem: Problem, fields: Floats, gram: Matrix, iterations: int, tolerance: float
) -> int:
    """Improve `fields` in place. Leave their Gram matrix in `gram`, with the cost in its corner."""
    model, free, full = problem.model, problem.freedom, problem.model.freedom
    tried = as_matrix(scratch((full + 1) * (full + 1) + 1), full + 1, full + 1)
    context, system = _Context(problem, tried, gram, scratch_matrix(free, full)), gram
    if free < full:
        system, tolerance = (
            scratch_matrix(free + 1, free + 1),
            larger(tolerance, _FINEST_WITH_FIXED),
        )
    apply_fixed(problem, fields)
    outcome = 0
    for k in range(_CONFINEMENTS):
        if _has_confined(problem, fields) or k == 0:
            outcome, gram[full, full] = _minimize(
                context, fields, model.size, system, iterations, tolerance
            )
        else:
            break
    return outcome
