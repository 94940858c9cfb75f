"""Signs that a minimum is a false one, read from its Gram matrix alone."""

import math

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, clear, scratch, scratch_matrix
from ...jit.scalars import larger, smaller
from ...solvers.linalg import least_squares
from ...solvers.state import FunctionTable, Problem, is_fixed
from ..descent import Objective, cost_of, gram_of, totals_of
from .roles import (
    FREQUENCY_FACTOR,
    FREQUENCY_POWER,
    IS_LINEAR,
    NO_TERM,
    TERM,
    WIDTH_POWER,
    roles_in,
)

_CLEAR = 4.0  # times the cost
_SPAN = math.sqrt(12)  # of evenly spaced points, in their standard deviations
_NEAR_NYQUIST = 0.8  # the span is known only so well


@inlined
def _takes_part(problem: Problem, term: float, i: int) -> bool:
    """Whether a parameter still counts once the term's amplitudes are zero."""
    roles = roles_in(problem.model)
    return not is_fixed(problem.fixed[i]) and (roles[i, TERM] != term or roles[i, IS_LINEAR] != 0)


@inlined
def _gain_of(problem: Problem, term: float, x: Floats, sums: Floats) -> float:
    """By how much the cost would rise without this term, if the others tried to make up for it."""
    model, roles, size = problem.model, roles_in(problem.model), problem.model.size
    gram, system = gram_of(model, sums), scratch_matrix(size + 1, size + 1)
    clear(system.data, (size + 1) * (size + 1))
    for i in range(size):
        for j in range(size):
            if _takes_part(problem, term, i) and _takes_part(problem, term, j):
                row, left = (size, x[i]) if roles[i, TERM] == term else (i, 1.0)
                column, right = (size, x[j]) if roles[j, TERM] == term else (j, 1.0)
                system[row, column] += left * gram[i, j] * right
    gain: float = system[size, size] - least_squares(system, 0.0, scratch(size))
    return gain


@compiled
def weakest_gain(problem: Problem, x: Floats, sums: Floats) -> float:
    """The least that any term with a free amplitude explains of the cost; infinite with none.

    Where that is more than the cost which is left, no term can have missed a stronger feature.
    """
    roles, weakest = roles_in(problem.model), math.inf
    for i in range(problem.model.size):
        is_amplitude = roles[i, IS_LINEAR] != 0 and roles[i, TERM] != NO_TERM
        if is_amplitude and not is_fixed(problem.fixed[i]):
            weakest = smaller(weakest, _gain_of(problem, roles[i, TERM], x, sums))
    return weakest


@inlined
def is_clear(objective: Objective, x: Floats, sums: Floats) -> bool:
    """Whether there are terms, and each explains far more than is left."""
    cost = cost_of(objective.problem.model, sums)
    return _CLEAR * cost < weakest_gain(objective.problem, x, sums) < math.inf


@inlined
def narrowest_width(model: FunctionTable, x: Floats, spreads: Floats) -> float:
    """Of a graph's peaks, steps, decays and waves, or of its inputs' spread."""
    roles, narrowest = roles_in(model), math.inf
    for axis in range(model.dimension - model.rows):
        narrowest = smaller(narrowest, spreads[axis])
    for i in range(model.size):
        if roles[i, WIDTH_POWER] != 0 and x[i] != 0:
            narrowest = smaller(narrowest, abs(x[i]) ** (1 / roles[i, WIDTH_POWER]))
    return narrowest


@inlined
def may_be_alias(problem: Problem, x: Floats, sums: Floats, spreads: Floats) -> bool:
    """Whether a wave is so fast that a slower one might pass through the same points."""
    model, roles, is_fast = problem.model, roles_in(problem.model), False
    inputs, spread = model.dimension - model.rows, 0.0
    for axis in range(inputs):
        spread = larger(spread, spreads[axis])
    limit = _NEAR_NYQUIST * math.pi * totals_of(model, sums).count ** (1 / inputs)
    for i in range(model.size):
        if roles[i, FREQUENCY_POWER] != 0 and not is_fixed(problem.fixed[i]):
            rate = abs(x[i]) if roles[i, FREQUENCY_POWER] > 0 else 1 / abs(x[i])
            is_fast |= roles[i, FREQUENCY_FACTOR] * rate * _SPAN * spread > limit
    return is_fast
