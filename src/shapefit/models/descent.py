"""Levenberg–Marquardt on a model's parameters, which are plain numbers of any size."""

import math
from typing import NamedTuple

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    after,
    as_matrix,
    clear,
    copy,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.records import RecordType, viewer_of
from ..solvers.levenberg_marquardt import Linearization, levenberg_marquardt
from ..solvers.state import FunctionTable, Problem, is_fixed, sum_over
from .loci import ROUNDING

_GENTLENESS = 1e-6  # the least damping is then about the weakest pivot that a fit may have


class Totals:
    """What follows the Gram matrix in the output of a model's pass."""

    count: float
    weight: float
    plain_cost: float  # of the distances in the user's units
    rounding: float  # the cost that the rounding of the coordinates alone would give


TOTALS_SIZE = len(Totals.__annotations__)
_totals_at = viewer_of(RecordType(Totals))


class Objective(NamedTuple):
    """A cost to minimise."""

    problem: Problem
    routine: int  # the pass that sums it
    errors: Floats  # by axis, for a pass whose points share them


class _Context(NamedTuple):
    objective: Objective
    free: Integers  # the places of the parameters that move
    state: Floats
    tried: Floats
    accepted: Floats


@inlined
def sums_size(model: FunctionTable) -> int:
    return (model.size + 1) * (model.size + 1) + TOTALS_SIZE


@inlined
def gram_of(model: FunctionTable, sums: Floats) -> Matrix:
    gram: Matrix = as_matrix(sums, model.size + 1, model.size + 1)
    return gram


@inlined
def totals_of(model: FunctionTable, sums: Floats) -> Totals:
    totals: Totals = _totals_at(after(sums, (model.size + 1) * (model.size + 1)))
    return totals


@inlined
def cost_of(model: FunctionTable, sums: Floats) -> float:
    return gram_of(model, sums)[model.size, model.size]


@inlined
def list_free(problem: Problem, free: Integers) -> int:
    count = 0
    for i in range(problem.model.size):
        if not is_fixed(problem.fixed[i]):
            free[count] = i
            count += 1
    return count


@compiled
def select(gram: Matrix, free: Integers, part: Matrix) -> None:
    """The Gram matrix of the free parameters' columns, and the last."""
    last = part.rows - 1
    for a in range(part.rows):
        for b in range(part.rows):
            part[a, b] = gram[
                free[a] if a < last else gram.rows - 1, free[b] if b < last else gram.rows - 1
            ]


@inlined
def _evaluate(context: _Context, x: Floats) -> float:
    problem, routine, _ = context.objective
    model = problem.model
    copy(x, context.state, model.size)
    sum_over(problem.cloud, routine, problem.frame, context.state, context.tried)
    gram, check = gram_of(model, context.tried), totals_of(model, context.tried).count
    for a in range(problem.freedom):
        check += gram[context.free[a], context.free[a]]
    # A pass reports a failure in its first cell, which may belong to a fixed parameter.
    # Zero times `check` makes the cost NaN where a derivative is not finite.
    return math.nan if math.isnan(gram[0, 0]) else gram[model.size, model.size] + 0 * check


@inlined
def _linearize(context: _Context, x: Floats, system: Matrix) -> Linearization:
    problem = context.objective.problem
    model, totals = problem.model, totals_of(problem.model, context.tried)
    copy(context.tried, context.accepted, sums_size(model))
    select(gram_of(model, context.tried), context.free, system)
    rounding = totals.rounding
    for a in range(problem.freedom):
        rounding += system[a, a] * (ROUNDING * x[context.free[a]]) ** 2
    return Linearization(rounding, totals.count * model.rows)


@inlined
def _retract(context: _Context, x: Floats, step: Floats, out: Floats) -> None:
    problem = context.objective.problem
    copy(x, out, problem.model.size)
    for a in range(problem.freedom):
        out[context.free[a]] += step[a]


_minimize = levenberg_marquardt(_evaluate, _linearize, _retract, _GENTLENESS)


@compiled
def descend(
    objective: Objective, x: Floats, sums: Floats, iterations: int, tolerance: float
) -> int:
    """Improve x, and leave its sums. Their cost is infinite if that of the start is not finite."""
    problem, model = objective.problem, objective.problem.model
    free, state = scratch_integers(model.size), scratch(model.size + model.dimension)
    context = _Context(objective, free, state, scratch(sums_size(model)), sums)
    list_free(problem, free)
    copy(objective.errors, after(state, model.size), model.dimension)
    system = scratch_matrix(problem.freedom + 1, problem.freedom + 1)
    outcome, cost = _minimize(context, x, model.size, system, iterations, tolerance)
    gram = gram_of(model, sums)
    if cost == math.inf:
        copy(context.tried, sums, sums_size(model))
    elif cost < gram[model.size, model.size]:  # the last step was taken unseen
        totals_of(model, sums).plain_cost *= cost / gram[model.size, model.size]
    gram[model.size, model.size] = cost
    return outcome


@compiled
def cost_at(objective: Objective, x: Floats, sums: Floats) -> float:
    """Leave the sums at x, and return their cost."""
    own = scratch(objective.problem.model.size)
    copy(x, own, objective.problem.model.size)
    descend(objective, own, sums, 1, 0.0)
    return cost_of(objective.problem.model, sums)


def restrict(problem: Problem, fields: Floats, gram: Matrix, part: Matrix, basis: Matrix) -> None:
    """Write the Gram matrix of the free steps alone, and their basis.

    An equation that is free in scale leaves out its largest term, and keeps aᵀCa as it is.
    """
    model, free = problem.model, scratch_integers(problem.model.size)
    size, gauge = model.size, -1
    if list_free(problem, free) > problem.freedom:
        largest = -1.0
        for a in range(problem.freedom + 1):
            term = gram[free[a], free[a]] * fields[free[a]] ** 2
            gauge, largest = (a, term) if term > largest else (gauge, largest)
        free[gauge] = free[problem.freedom]
    select(gram, free, part)
    clear(basis.data, basis.rows * size)
    for a in range(problem.freedom):
        growth = 0.0
        for j in range(size if gauge >= 0 else 0):
            growth += model.forms[free[a] * size + j] * fields[j]
        for j in range(size):
            basis[a, j] = (j == free[a]) - growth * fields[j]
