"""A geometric fit: choose a start, refine it, and check that the optimum is a single one."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    as_matrix,
    copy,
    scratch,
    scratch_matrix,
)
from . import status
from .frames import magnitude, to_local
from .linalg import factorize
from .refine import EXACT, FARTHEST
from .scatter import covariance_of, sigma_points
from .starts import SAMPLE
from .state import (
    FALLBACK,
    TAUBIN,
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_estimate,
    call_refine,
    call_restrict,
    call_search,
    has_errors,
    settings_of,
    shared_errors,
    start_values,
    sum_over,
)

_SEARCH = FALLBACK + 1
_LOOSE = 0.32  # below this share of the points' breadth, no noise was seen to make false minima


@compiled
def _is_loose(model: FunctionTable, result: ResultBuffer, cost: float) -> bool:
    """Whether so few points lie so far from the shape that there may be several minima."""
    stats, d = result.stats, model.dimension
    if not model.freedom < stats.count <= SAMPLE:
        return False
    noise = cost / (stats.weight * (1 - model.freedom / stats.count))
    if not model.folds:
        return noise > (_LOOSE * stats.spread) ** 2
    # Their least variance counts. It is below a value if Σ less that value is not positive.
    covariance, factor = scratch_matrix(d, d), scratch_matrix(d, d)
    covariance_of(result, covariance)
    for i in range(d):
        covariance[i, i] -= noise / (_LOOSE * _LOOSE)
    factorize(covariance, 0.0, factor)
    is_thin = False
    for i in range(d):
        is_thin |= factor[i, i] == 0
    return is_thin


@inlined
def _best_of_starts(problem: Problem, result: ResultBuffer, iterations: int) -> int:
    """Refine each start in turn, until one leaves no doubt."""
    model, stats, full = problem.model, result.stats, problem.model.freedom
    best, gram = scratch(model.size), scratch_matrix(full + 1, full + 1)
    has_fixed, by_axis = problem.freedom < full, has_errors(problem.cloud)
    outcome, lowest = status.NOT_UNIQUE, math.inf
    for start in (TAUBIN, FALLBACK, _SEARCH):
        stats.cost = math.inf
        if start == _SEARCH:
            if model.search == 0:
                break
            found = call_search(model.search, problem, result, result.local, stats.rounding)
        elif model.estimate != 0 and (start == TAUBIN or not model.linear):
            found = call_estimate(model.estimate, model, result, start)
        else:
            continue
        is_flat = found == status.AT_INFINITY or (
            found == status.OK and magnitude(result.local, model.size) > FARTHEST
        )
        if is_flat and start == TAUBIN and not has_fixed and not model.linear:
            # It cannot be refined, but a shape from a later start must fit better than it does.
            outcome, lowest, best[0] = status.AT_INFINITY, stats.cost, math.nan
            continue
        if found != status.OK:
            if found == status.NOT_UNIQUE and (start == _SEARCH or not has_fixed):
                return status.NOT_UNIQUE
            outcome = found if lowest == math.inf else outcome
            continue
        found = call_refine(model.refine, problem, result.local, gram, iterations, EXACT)
        cost = gram[full, full]
        margin = 1 + 1e-9 if found == status.OK and outcome != status.OK else 1 - 1e-9
        if cost < lowest * margin:
            outcome, lowest = found, cost
            copy(result.local, best, model.size)
            copy(gram.data, result.gram.data, (full + 1) * (full + 1))
        elif lowest == math.inf:
            outcome = found
        # Closed forms start in the right basin when the points lie close to the shape.
        scatter = stats.cost if by_axis else cost
        is_close = scatter < stats.weight * (0.1 * stats.spread) ** 2
        floor = stats.weight * stats.rounding**2
        slack = 30 if model.linear else 3  # a linear shape has saddles, but no false minimum
        agrees = not has_fixed or (cost < slack * stats.cost + floor and stats.count > 2 * full)
        if outcome == status.OK and is_close and agrees and not _is_loose(model, result, scatter):
            break
    if lowest < math.inf:
        copy(best, result.local, model.size)
    else:
        result.local[0] = math.nan
    return outcome


@inlined
def _check_rank(problem: Problem, result: ResultBuffer) -> int:
    model, full, free = problem.model, problem.model.freedom, problem.freedom
    stats, system = result.stats, result.gram
    factor, basis = scratch_matrix(free + 1, free + 1), scratch_matrix(free, full)
    if free < full:
        system = scratch_matrix(free + 1, free + 1)
        call_restrict(model.restrict, problem, result.local, result.gram, system, basis)
    factorize(system, 0.0, factor)
    floor = (result.gram[0, 0] + result.gram[1, 1]) * stats.rounding**2
    for i in range(free):
        if factor[i, i] <= 1e-14 * system[i, i] + (floor if free < full else 0.0):
            return status.NOT_UNIQUE
    spare = stats.count * model.rows - free
    if free == full and spare > 0:
        stats.last_error = math.sqrt(result.gram[full, full] / spare / factor[full - 1, full - 1])
    return status.OK


def optimize(problem: Problem, options: Floats, result: ResultBuffer) -> int:
    """Leave the optimum in `result.local`, its Gram matrix in `result.gram` and its cost."""
    model, settings = problem.model, settings_of(options)
    d, full, iterations = model.dimension, model.freedom, int(settings.iterations)
    room, plain = scratch(2 * d * d + 4 * d + 1), scratch((full + 1) * (full + 1) + 1)
    by_axis, reduced, errors = model.weighted_equations != 0, problem, scratch(2 * d * d)
    if model.linear:
        cloud, frame = sigma_points(model, result, room)
        reduced = Problem(model, cloud, frame, problem.fixed, problem.freedom)
    solved = reduced if not has_errors(problem.cloud) else problem
    if by_axis and not has_errors(problem.cloud):  # with shared errors, the moments suffice
        for i in range(2 * d * d):
            errors[i] = shared_errors(model, options)[i % d] / problem.frame[d + i % d]
        cloud = Cloud(reduced.cloud.points, reduced.cloud.weights, errors, 2 * d, 0)
        solved = Problem(model, cloud, reduced.frame, problem.fixed, problem.freedom)

    if settings.has_start:
        to_local(model, problem.frame, start_values(model, options), result.local)
        outcome = call_refine(model.refine, solved, result.local, result.gram, iterations, EXACT)
    else:
        outcome = _best_of_starts(solved, result, iterations)
    size = magnitude(result.local, model.size)
    if size != size:
        return outcome
    result.stats.cost = result.gram[full, full]
    if by_axis:  # the cost is χ², but the rms is of plain distances
        sum_over(reduced.cloud, model.normal_equations, reduced.frame, result.local, plain)
        result.stats.cost = as_matrix(plain, full + 1, full + 1)[full, full]
    if size > (FARTHEST if outcome == status.OK else 100):
        return status.AT_INFINITY
    rank = _check_rank(solved, result)
    if rank != status.OK:
        return rank
    is_unchecked = outcome == status.OK and model.search == 0 and not settings.has_start
    return (
        status.DOUBTFUL if is_unchecked and _is_loose(model, result, result.stats.cost) else outcome
    )
