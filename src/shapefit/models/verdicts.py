"""Judge where a descent ended: whether it is a single minimum, and whether it is the better one."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, copy, scratch, scratch_integers, scratch_matrix
from ..jit.scalars import larger, smaller
from ..solvers import status
from ..solvers.linalg import factorize, least_squares
from ..solvers.state import FunctionTable, Problem
from .descent import Objective, cost_at, cost_of, gram_of, list_free, select, sums_size, totals_of

REDUNDANT = 1e-13  # a pivot below this share of its cell is rounding: others stand in for it
RUNAWAY = 1e3  # a parameter that grew so many times, in a fit that did not end well, ran away

_GROWN = 10.0  # times its start; a parameter that grew less is not suspected of running away
_WEAKLY_BOUND = 1e6  # nor is one whose doubling would, to first order, multiply the cost by this
_STALLED = 0.1  # of a residual's variance; a formula's corner can leave so much decrease promised
SIGNIFICANT = 12.0  # variances; a minimum lower by fewer may owe that to the noise
_SAME_MINIMUM = 1e-4  # relative; two descents whose costs end so close found one, or its twin
SAME_SUM = 1e-9  # relative; two costs so close are one sum, rounded in two ways


@inlined
def _variance_of(problem: Problem, sums: Floats) -> float:
    spare = totals_of(problem.model, sums).count * problem.model.rows - problem.freedom
    return cost_of(problem.model, sums) / larger(spare, 1.0)


@inlined
def _has_grown(start: float, end: float, times: float) -> bool:
    return abs(end) > times * (abs(start) if start != 0 else 1.0)


@compiled
def runaway(objective: Objective, start: Floats, x: Floats, sums: Floats) -> int:
    """The place of a parameter that has grown, and fits as well or better doubled; or -1."""
    model = objective.problem.model
    doubled, tried = scratch(model.size), scratch(sums_size(model))
    limit = cost_of(model, sums) * (1 + SAME_SUM) + totals_of(model, sums).rounding
    for i in range(model.size):
        is_weakly_bound = gram_of(model, sums)[i, i] * x[i] * x[i] <= _WEAKLY_BOUND * limit
        if is_weakly_bound and _has_grown(start[i], x[i], _GROWN):
            copy(x, doubled, model.size)
            doubled[i] *= 2
            if cost_at(objective, doubled, tried) <= limit:
                return i
    return -1


@compiled
def judge(objective: Objective, outcome: int, start: Floats, x: Floats, sums: Floats) -> int:
    """The status of a descent from `start` to x."""
    problem, model, n = objective.problem, objective.problem.model, objective.problem.freedom
    free, step = scratch_integers(model.size), scratch(model.size)
    system, factor = scratch_matrix(n + 1, n + 1), scratch_matrix(n + 1, n + 1)
    if cost_of(model, sums) == math.inf:
        return status.NOT_FINITE
    if runaway(objective, start, x, sums) >= 0:
        return status.AT_INFINITY
    list_free(problem, free)
    select(gram_of(model, sums), free, system)
    factorize(system, 0.0, factor)
    has_grown = False
    for a in range(n):
        has_grown |= _has_grown(start[free[a]], x[free[a]], RUNAWAY)
        if not factor[a, a] > REDUNDANT * system[a, a]:
            return status.NOT_UNIQUE
    if outcome == status.OK or has_grown:
        return outcome
    is_stalled = least_squares(system, 0.0, step) < _STALLED * _variance_of(problem, sums)
    return status.OK if is_stalled else outcome


@inlined
def is_same_minimum(model: FunctionTable, sums: Floats, other: Floats) -> bool:
    gap = abs(cost_of(model, sums) - cost_of(model, other))
    return gap <= _SAME_MINIMUM * cost_of(model, other) + totals_of(model, other).rounding


@compiled
def is_better(problem: Problem, outcome: int, sums: Floats, old: int, old_sums: Floats) -> bool:
    """Of the ends of two descents. The later must be clearly lower, unless it alone is sound: then
    the earlier must not be."""
    model = problem.model
    cost, lowest = cost_of(model, sums), cost_of(model, old_sums)
    if lowest == math.inf:
        return True
    margin = SIGNIFICANT * _variance_of(problem, sums) + totals_of(model, sums).rounding
    if outcome == status.OK and old != status.OK:
        return cost <= lowest + SIGNIFICANT * _variance_of(problem, old_sums) or is_same_minimum(
            model, sums, old_sums
        )
    return cost + margin < lowest


@inlined
def is_loose(exact: Objective, sums: Floats, spreads: Floats, share: float) -> bool:
    """Whether the rms is above this share of the points' least spread, in units of the errors."""
    model, least = exact.problem.model, math.inf
    for axis in range(model.dimension):
        least = smaller(least, spreads[axis] / exact.errors[axis]) if spreads[axis] > 0 else least
    return cost_of(model, sums) > totals_of(model, sums).weight * (share * least) ** 2
