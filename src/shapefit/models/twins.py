"""Of parameters that give the same curve, choose those nearest the start.

A width may have either sign, and a phase any number of turns. An amplitude or a frequency changes
its sign together with its phase, and two peaks may change places. Each such change is tried, and
kept if the cost stays as it is.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, copy, scratch
from ..solvers.state import Problem, is_fixed
from .descent import Objective, cost_at, sums_size, totals_of
from .starts.roles import IS_LINEAR, PERIOD, TERM, roles_in
from .verdicts import SAME_SUM, is_same_minimum


@compiled
def _try_twin(exact: Objective, sampled: Problem, twin: Floats, x: Floats, sums: Floats) -> None:
    """Replace x and its sums, if the cost is the same."""
    model, tried = sampled.model, scratch(sums_size(sampled.model))
    on_sample = Objective(sampled, exact.routine, exact.errors)
    before = cost_at(on_sample, x, tried)
    allowed = SAME_SUM * before + totals_of(model, tried).rounding
    is_same = abs(cost_at(on_sample, twin, tried) - before) <= allowed
    if is_same and cost_at(exact, twin, tried) < math.inf and is_same_minimum(model, tried, sums):
        copy(twin, x, model.size)
        copy(tried, sums, sums_size(model))


@inlined
def _period_of(problem: Problem, i: int) -> float:
    """Zero unless the parameter is a free phase."""
    return 0.0 if is_fixed(problem.fixed[i]) else roles_in(problem.model)[i, PERIOD]


@inlined
def _swap_terms(problem: Problem, first: int, second: int, start: Floats, x: Floats) -> bool:
    """Swap two terms' parameters in pairs, and tell whether that gives them the order of their
    starts. The first pair that is not linear, and whose starts differ, decides."""
    roles, size, j, order = roles_in(problem.model), problem.model.size, 0, 0.0
    for i in range(size):
        while j < size and roles[j, TERM] != second:
            j += 1
        if roles[i, TERM] == first and j < size:
            if is_fixed(problem.fixed[i]) or is_fixed(problem.fixed[j]):
                return False
            x[i], x[j] = x[j], x[i]
            if order == 0 and roles[i, IS_LINEAR] == 0:
                order = (x[i] - x[j]) * (start[i] - start[j])
            j += 1
    return order > 0


@inlined
def sort_terms(exact: Objective, sampled: Problem, start: Floats, x: Floats, sums: Floats) -> None:
    size = sampled.model.size
    twin = scratch(size)
    for first in range(size):  # a term has the number of its first amplitude
        for second in range(first + 1, size):
            copy(x, twin, size)
            if _swap_terms(sampled, first, second, start, twin):
                _try_twin(exact, sampled, twin, x, sums)


@inlined
def choose_signs(
    exact: Objective, sampled: Problem, start: Floats, x: Floats, sums: Floats
) -> None:
    size = sampled.model.size
    twin = scratch(size)
    for i in range(size):
        for j in range(size):
            period = _period_of(sampled, j)
            for change in range(1 if j == i else 3 if period > 0 else 0):
                if x[i] * start[i] < 0 and _period_of(sampled, i) == 0:
                    copy(x, twin, size)
                    # The phase φ becomes φ + π, π − φ or −φ.
                    twin[j] = (x[j] if change == 0 else -x[j]) + (period / 2 if change < 2 else 0.0)
                    twin[i] = -x[i]
                    _try_twin(exact, sampled, twin, x, sums)
    for i in range(size):
        period = _period_of(sampled, i)
        if period > 0 and abs(x[i] - start[i]) > period / 2:
            copy(x, twin, size)
            twin[i] -= period * math.floor((x[i] - start[i]) / period + 0.5)
            _try_twin(exact, sampled, twin, x, sums)
