"""Levenberg–Marquardt, the one solver behind every geometric fit.

Each pass over the points gives the Gram matrix of [Jacobian | distance], which holds the
normal equations and the cost. The shape's own `step` applies the solution.
"""

import math

from . import status
from .compiler import inlined
from .frames import magnitude
from .linalg import EPSILON, least_squares
from .memory import Floats, Matrix, after, as_matrix, bits_of, clear, copy, scratch, scratch_matrix
from .scalars import larger, smaller
from .secant import learn_curvature
from .state import Problem, call_restrict, call_step, sum_over

FARTHEST = 1e7  # in local units; beyond it, rounding rivals the curvature of a shape
EXACT = 1e-20  # the tolerance of a final fit


@inlined
def hold(problem: Problem, fields: Floats) -> None:
    """Put the held values into the fields."""
    if problem.plan.restrict != 0 and bits_of(problem.held) != 0:
        for i in range(problem.plan.size):
            if problem.held[i] == problem.held[i]:
                fields[i] = problem.held[i]


@inlined
def equations_of(problem: Problem) -> int:
    plan = problem.plan
    return plan.normal_equations if bits_of(problem.cloud.extra) == 0 else plan.weighted_equations


@inlined
def widen(part: Floats, basis: Matrix, step: Floats) -> None:
    """The whole step, from its part along the free steps. With none held, `basis` is not read."""
    is_held = basis.rows < basis.columns
    for j in range(basis.columns):
        step[j] = 0.0 if is_held else part[j]
        for i in range(basis.rows if is_held else 0):
            step[j] += part[i] * basis[i, j]


@inlined
def _damped_step(system: Matrix, curvature: Matrix, damping: float, step: Floats) -> float:
    """Write the step, and return the gain that it promises."""
    model = scratch_matrix(system.rows, system.rows)
    for i in range(system.rows * system.rows):
        model.data[i] = system.data[i] + curvature.data[i]
    predicted = least_squares(model, damping, step)
    for i in range(system.rows - 1):
        predicted += damping * model[i, i] * step[i] * step[i]
    return predicted


def refine(
    problem: Problem, fields: Floats, gram: Matrix, iterations: int, tolerance: float
) -> int:
    """Improve `fields` in place, and leave their Gram matrix in `gram`.

    It ends when further steps would gain less than `tolerance` times the cost. That is judged by
    the undamped step, never by the cost, which would lose half the digits, nor by a step that is
    short only because it is damped.
    """
    plan, free = problem.plan, problem.freedom
    full, is_held = plan.freedom, free < plan.freedom
    cells, free_cells = (full + 1) * (full + 1), (free + 1) * (free + 1)
    trial, tried = scratch(plan.size), as_matrix(scratch(cells + 1), full + 1, full + 1)
    system = scratch_matrix(free + 1, free + 1) if is_held else gram
    basis, curvature = scratch_matrix(free, full), scratch_matrix(free + 1, free + 1)
    part, taken, gradient, delta = scratch(full), scratch(full), scratch(full), scratch(full)
    if is_held:  # the derivatives behind `restrict` have fewer digits
        tolerance = larger(tolerance, 1e-17)
    cost, gain, damping, growth, noise = math.inf, math.inf, 0.0, 2.0, 0.0
    predicted, plain_rate, converged = 0.0, 0.0, False
    copy(fields, trial, plan.size)
    clear(curvature.data, free_cells)
    gram[full, full] = math.inf
    for _ in range(iterations):
        hold(problem, trial)
        size, new_cost = magnitude(trial, plan.size), math.nan
        if size < 1e3 * FARTHEST:
            sum_over(problem.cloud, equations_of(problem), problem.frame, trial, tried.data)
            new_cost = tried[full, full] + 0 * tried[0, 0]
        # Near the optimum the cost is flat to rounding, but the step still tells.
        blur = 2 * math.sqrt(cost * noise) + 1e-14 * cost if cost < math.inf else 0.0
        if new_cost < cost + blur:
            copy(trial, fields, plan.size)
            copy(tried.data, gram.data, cells)
            if is_held:
                call_restrict(plan.restrict, problem, fields, gram, system, basis)
            new_gain = least_squares(system, 0.0, part)
            noise = (gram[0, 0] + gram[1, 1]) * (4 * EPSILON * size) ** 2
            rate = smaller(new_gain / gain, 1.0) if gain < math.inf else 1.0
            if gain < 0.01 * cost and larger(rate, plain_rate) > 1e-3:  # close, yet slow
                plain_rate = plain_rate if plain_rate > 0 else rate
                learn_curvature(system, gradient, taken, curvature)
            slowest = larger(rate, plain_rate)
            left = new_gain * slowest * (100 if slowest > 0.01 else 1)  # slow steps add up
            converged = new_gain <= noise or (
                left <= tolerance * new_cost and new_gain <= math.sqrt(tolerance) * new_cost
            )
            if predicted > 4 * blur:  # Nielsen's rule
                quality = 2 * (cost - new_cost) / predicted - 1
                change = larger(1 - quality * quality * quality, 0.1)
                damping, growth = larger(damping, 1e-4 if change > 1.2 else 0.0) * change, 2.0
            elif rate == 1 and cost < math.inf:
                damping, growth = larger(damping * growth, 1e-4), 2 * growth
                clear(curvature.data, free_cells)
            cost, gain = new_cost, new_gain
            copy(after(system.data, free * (free + 1)), gradient, free)
        elif cost == math.inf:
            return status.NOT_CONVERGED
        else:
            damping, growth = larger(damping * growth, 1e-6), 2 * growth
            clear(curvature.data, free_cells)
        if damping > 1e6:  # no step helps
            break
        predicted = gain
        if (damping > 0 or plain_rate > 0) and not converged:
            predicted = _damped_step(system, curvature, damping, part)
        copy(part, taken, free)
        widen(part, basis, delta)
        call_step(plan.step, fields, delta, trial)
        if converged:
            hold(problem, trial)
            if magnitude(trial, plan.size) < 2 * size and gain > noise:
                copy(trial, fields, plan.size)
                gram[full, full] = larger(cost - gain, 0.0)
            return status.OK
    # Where noise outweighs the shape's own curvature the last digits come slowly. What is left
    # of the step must then be under a hundredth of a standard error.
    is_negligible = gain < 1e-4 * cost / tried.data[cells] + 1e3 * noise
    return status.OK if is_negligible else status.NOT_CONVERGED
