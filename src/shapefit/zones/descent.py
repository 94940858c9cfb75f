"""A local optimum of the working set, by sequential quadratic programming.

Each step solves a `program` on the slopes (Han, Variable metric methods for minimizing a class of
nondifferentiable functions, 1981). Mostly there is one contact more than there are parameters, and
that is Newton's method. With fewer contacts the curvature decides, which is learnt by the BFGS
update. It is applied to the local axes, so the program's own metric stays the unit matrix.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, clear, copy, scratch
from ..jit.scalars import larger
from ..solvers.linalg import add_multiple, dot
from .local_parameters import differentiate, measure_along, reset_axes
from .program import solve_program
from .working_set import highest
from .workspace import CAPACITY, Workspace, axis_of, slopes_of

_ITERATIONS = 100  # three are usual, and twenty where the curvature decides
_TRUSTED_STEPS = 8  # after more, the learnt curvature may be what stopped a descent
_RESTARTS = 10  # one is the rule
_SUFFICIENT = 0.01  # the share of its promise that a step must keep (Armijo's rule)
_SHORTENING = 0.3  # of a step that fails; 0.1 to 0.5 are usual
_SHORTEST = 1e-6  # if that share of a step does not help, its slopes were rounding
_LEAST_CURVATURE = 0.2  # of that assumed before, in one update (Powell, 1978)


@compiled
def _combine(work: Workspace, step: Floats, out: Floats, cells: int) -> None:
    """The sum of the axes, each times its part of the step."""
    clear(out, cells)
    for j in range(work.free):
        add_multiple(out, step[j], axis_of(work, j), cells)


@inlined
def _learn_curvature(work: Workspace, step: Floats, share: float) -> None:
    """After that share of a step: the BFGS update in product form (Brodlie, Gourlay and
    Greenstadt, 1973), from the change in the gradient of the Lagrangian, which was −step."""
    k, cells = work.free, work.full + work.count
    change, moved = scratch(k), scratch(work.full + CAPACITY)
    for j in range(k):
        change[j] = step[j] / share
        for i in range(work.support):
            slope = work.signs[i] * slopes_of(work, j)[work.members[i]]
            change[j] += work.multipliers[i] * slope / share
    square = dot(step, step, k)
    found = dot(step, change, k) / square
    trust = 1.0 if found >= _LEAST_CURVATURE else (1 - _LEAST_CURVATURE) / (1 - found)
    curvature = larger(found, _LEAST_CURVATURE)
    _combine(work, step, moved, cells)
    for j in range(k):
        damped = trust * change[j] + (1 - trust) * step[j]
        factor = (step[j] * math.sqrt(curvature) - damped) / (curvature * square)
        add_multiple(axis_of(work, j), factor, moved, cells)


@inlined
def _descend_once(work: Workspace, place: Floats) -> tuple[float, bool, int]:
    """As `descend`, and the number of steps.

    A step need only beat the worst of the last three levels. Otherwise the curvature would have
    good steps refused (Zhou and Tits, Nonmonotone line search for minimax problems, 1993).
    """
    step, way = scratch(work.free), scratch(work.full)
    level = last = before_last = highest(work, work.values)
    for steps in range(_ITERATIONS):
        promise = level - solve_program(work, step)
        _combine(work, step, way, work.full)
        is_last = promise <= 2 * work.rounding
        bound = level + work.rounding if is_last else larger(level, larger(last, before_last))
        share = 1.0
        while True:
            measure_along(work, place, share, way, work.trial)
            reached = highest(work, work.trial)
            if reached <= bound - _SUFFICIENT * share * promise:
                break
            share *= _SHORTENING
            if is_last or not share > _SHORTEST:
                return level, True, steps
        add_multiple(place, share, way, work.full)
        copy(work.trial, work.values, work.count)
        level, last, before_last = reached, level, last
        if is_last or level < work.floor:
            return level, is_last, steps
        differentiate(work, place, work.free, math.sqrt(work.rounding))
        _learn_curvature(work, step, share)
    return level, False, _ITERATIONS


@compiled
def descend(work: Workspace, place: Floats) -> tuple[float, bool]:
    """Improve a place, whose values and slopes are given. Return its level, and
    whether that is a minimum. It stops early below the floor.

    Along a concave ridge the updates stretch an axis until its slopes mean nothing. So the end of
    a long descent is confirmed with the first axes.
    """
    for _ in range(_RESTARTS):
        level, is_minimum, steps = _descend_once(work, place)
        if steps <= _TRUSTED_STEPS or not is_minimum:
            return level, is_minimum
        reset_axes(work, place)
    return level, False
