"""A geometric fit: choose a start, refine it, and check that the optimum is a single one."""

import math

from . import status
from .compiler import compiled, inlined
from .frames import magnitude, to_local
from .linalg import factorize
from .memory import Floats, after, as_matrix, bits_of, copy, scratch, scratch_matrix
from .refine import EXACT, FARTHEST
from .scatter import covariance_of, stand_ins
from .starts import SAMPLE
from .state import (
    FALLBACK,
    REQUEST_SIZE,
    TAUBIN,
    Cloud,
    Plan,
    Problem,
    Work,
    call_estimate,
    call_refine,
    call_restrict,
    call_search,
    request_at,
    sum_over,
)

_SEARCH = FALLBACK + 1
_LOOSE = 0.32  # below this share of the points' breadth, no noise was seen to make false minima


@compiled
def _is_loose(plan: Plan, work: Work, cost: float) -> bool:
    """Whether so few points lie so far from the shape that there may be several minima."""
    summary, d = work.summary, plan.dimension
    if not plan.freedom < summary.count <= SAMPLE:
        return False
    noise = cost / (summary.weight * (1 - plan.freedom / summary.count))
    if not plan.folds:
        return noise > (_LOOSE * summary.spread) ** 2
    # Their least variance counts. It is below a value if Σ less that value is not positive.
    covariance, factor = scratch_matrix(d, d), scratch_matrix(d, d)
    covariance_of(work, covariance)
    for i in range(d):
        covariance[i, i] -= noise / (_LOOSE * _LOOSE)
    factorize(covariance, 0.0, factor)
    is_thin = False
    for i in range(d):
        is_thin |= factor[i, i] == 0
    return is_thin


@inlined
def _best_of_starts(problem: Problem, work: Work, iterations: int) -> int:
    """Refine each start in turn, until one leaves no doubt."""
    plan, summary, full = problem.plan, work.summary, problem.plan.freedom
    best, gram = scratch(plan.size), scratch_matrix(full + 1, full + 1)
    is_held, by_axis = problem.freedom < full, bits_of(problem.cloud.extra) != 0
    outcome, lowest = status.NOT_UNIQUE, math.inf
    for start in (TAUBIN, FALLBACK, _SEARCH):
        summary.cost = math.inf
        if start == _SEARCH:
            if plan.search == 0:
                break
            found = call_search(plan.search, problem, work, work.chart, summary.rounding)
        elif plan.estimate != 0 and (start == TAUBIN or not plan.linear):
            found = call_estimate(plan.estimate, plan, work, start)
        else:
            continue
        is_flat = found == status.AT_INFINITY or (
            found == status.OK and magnitude(work.chart, plan.size) > FARTHEST
        )
        if is_flat and start == TAUBIN and not is_held and not plan.linear:
            # It cannot be refined, but a shape from a later start must fit better than it does.
            outcome, lowest, best[0] = status.AT_INFINITY, summary.cost, math.nan
            continue
        if found != status.OK:
            if found == status.NOT_UNIQUE and (start == _SEARCH or not is_held):
                return status.NOT_UNIQUE
            outcome = found if lowest == math.inf else outcome
            continue
        found = call_refine(plan.refine, problem, work.chart, gram, iterations, EXACT)
        cost = gram[full, full]
        margin = 1 + 1e-9 if found == status.OK and outcome != status.OK else 1 - 1e-9
        if cost < lowest * margin:
            outcome, lowest = found, cost
            copy(work.chart, best, plan.size)
            copy(gram.data, work.gram.data, (full + 1) * (full + 1))
        elif lowest == math.inf:
            outcome = found
        # Closed forms start in the right basin when the points lie close to the shape.
        scatter = summary.cost if by_axis else cost
        is_close = scatter < summary.weight * (0.1 * summary.spread) ** 2
        floor = summary.weight * summary.rounding**2
        slack = 30 if plan.linear else 3  # a linear shape has saddles, but no false minimum
        agrees = not is_held or (cost < slack * summary.cost + floor and summary.count > 2 * full)
        if outcome == status.OK and is_close and agrees and not _is_loose(plan, work, scatter):
            break
    if lowest < math.inf:
        copy(best, work.chart, plan.size)
    else:
        work.chart[0] = math.nan
    return outcome


@inlined
def _check_rank(problem: Problem, work: Work) -> int:
    plan, full, free = problem.plan, problem.plan.freedom, problem.freedom
    summary, system = work.summary, work.gram
    factor, basis = scratch_matrix(free + 1, free + 1), scratch_matrix(free, full)
    if free < full:
        system = scratch_matrix(free + 1, free + 1)
        call_restrict(plan.restrict, problem, work.chart, work.gram, system, basis)
    factorize(system, 0.0, factor)
    floor = (work.gram[0, 0] + work.gram[1, 1]) * summary.rounding**2
    for i in range(free):
        if factor[i, i] <= 1e-14 * system[i, i] + (floor if free < full else 0.0):
            return status.NOT_UNIQUE
    spare = summary.count * plan.rows - free
    if free == full and spare > 0:
        summary.last_error = math.sqrt(work.gram[full, full] / spare / factor[full - 1, full - 1])
    return status.OK


def optimize(problem: Problem, request: Floats, work: Work) -> int:
    """Leave the optimum in `work.chart`, its Gram matrix in `work.gram` and its cost."""
    plan, options = problem.plan, request_at(request)
    d, full, iterations = plan.dimension, plan.freedom, int(options.iterations)
    room, plain = scratch(2 * d * d + 4 * d + 1), scratch((full + 1) * (full + 1) + 1)
    by_axis, reduced, errors = plan.weighted_equations != 0, problem, scratch(2 * d * d)
    if plan.linear:
        cloud, frame = stand_ins(plan, work, room)
        reduced = Problem(plan, cloud, frame, problem.held, problem.freedom)
    solved = reduced if bits_of(problem.cloud.extra) == 0 else problem
    if by_axis and bits_of(problem.cloud.extra) == 0:  # with shared errors, the moments suffice
        for i in range(2 * d * d):
            errors[i] = request[REQUEST_SIZE + 2 * plan.size + i % d] / problem.frame[d + i % d]
        cloud = Cloud(reduced.cloud.points, reduced.cloud.weights, errors, 2 * d, 0)
        solved = Problem(plan, cloud, reduced.frame, problem.held, problem.freedom)

    if options.has_start:
        to_local(plan, problem.frame, after(request, REQUEST_SIZE + plan.size), work.chart)
        outcome = call_refine(plan.refine, solved, work.chart, work.gram, iterations, EXACT)
    else:
        outcome = _best_of_starts(solved, work, iterations)
    size = magnitude(work.chart, plan.size)
    if size != size:
        return outcome
    work.summary.cost = work.gram[full, full]
    if by_axis:  # the cost is χ², but the rms is of plain distances
        sum_over(reduced.cloud, plan.normal_equations, reduced.frame, work.chart, plain)
        work.summary.cost = as_matrix(plain, full + 1, full + 1)[full, full]
    if size > (FARTHEST if outcome == status.OK else 100):
        return status.AT_INFINITY
    rank = _check_rank(solved, work)
    if rank != status.OK:
        return rank
    is_unchecked = outcome == status.OK and plan.search == 0 and not options.has_start
    return status.DOUBTFUL if is_unchecked and _is_loose(plan, work, work.summary.cost) else outcome
