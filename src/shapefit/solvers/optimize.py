"""A geometric fit: choose a start, refine it, and check that the optimum is a single one."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    after,
    as_matrix,
    copy,
    scratch,
    scratch_matrix,
)
from . import status
from .frames import magnitude, to_local
from .linalg import factorize, least_squares
from .refine import DISTANCE_ROUNDING, EXACT, FARTHEST
from .scatter import sigma_points, sigma_points_size
from .starts.sample import SAMPLE
from .starts.search import AGREEMENT, LOOSE, is_thin
from .state import (
    FALLBACK,
    TAUBIN,
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_confine,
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

_SEARCH = FALLBACK + 1  # the last of the starts
_CLOSE = 0.1  # of the spread; with a smaller rms, closed forms start in the right basin
_AGREEMENT_IF_LINEAR = 30  # as `AGREEMENT`; a line or plane has saddles, but no false minimum
_SAME_COST = 1e-9  # relative; of two such fits, one that converged wins
_LOST_PIVOT = 1e-14  # of its diagonal cell: the rounding of a long sum
_FAR = 100  # in local units; a shape so large must prove to be an optimum
_STILL_FALLING = 1e-6  # of a residual's variance, as the next step's decrease; an optimum has 1e-18
_UNRESOLVED = 4 * DISTANCE_ROUNDING  # of the shape's size; a step that moves less may be rounding


@compiled
def _is_loose(problem: Problem, result: ResultBuffer, cost: float) -> bool:
    """Whether the points lie so far from the shape, for their number, that there may be several
    minima. If they are thin, a shape may fold into them, or one of a fixed size lie to either side.
    """
    model, stats = problem.model, result.stats
    if stats.count <= model.freedom:
        return False
    variance = cost / (stats.weight * (1 - model.freedom / stats.count))
    has_sides = problem.freedom < model.freedom and model.rows == 1 and not model.linear
    if has_sides and is_thin(model, result, variance):
        return True
    if stats.count > SAMPLE:
        return False
    return (
        is_thin(model, result, variance) if model.folds else variance > (LOOSE * stats.spread) ** 2
    )


@inlined
def _leaves_no_doubt(problem: Problem, result: ResultBuffer, cost: float) -> bool:
    """Whether a minimum of this cost, reached from the closed form in `result`, is the lowest."""
    model, stats = problem.model, result.stats
    scatter = stats.cost if has_errors(problem.cloud) else cost  # of plain distances
    if problem.freedom < model.freedom:
        agreement = _AGREEMENT_IF_LINEAR if model.linear else AGREEMENT
        allowed = agreement * stats.cost + stats.weight * stats.rounding**2
        if not (cost < allowed and stats.count > 2 * model.freedom):
            return False
    is_close = scatter < stats.weight * (_CLOSE * stats.spread) ** 2
    return is_close and not _is_loose(problem, result, scatter)


@inlined
def _is_flat(model: FunctionTable, result: ResultBuffer, found: int) -> bool:
    """Whether a closed form gave a curved shape that is too large to be refined."""
    is_huge = found == status.OK and magnitude(result.local, model.size) > FARTHEST
    return (is_huge or found == status.AT_INFINITY) and not model.linear


@inlined
def _best_of_starts(problem: Problem, result: ResultBuffer, iterations: int) -> int:
    """Refine each start in turn, until one leaves no doubt."""
    model, stats, full = problem.model, result.stats, problem.model.freedom
    best, gram = scratch(model.size), scratch_matrix(full + 1, full + 1)
    has_fixed, outcome, lowest = problem.freedom < full, status.NOT_UNIQUE, math.inf
    best[0] = math.nan
    for start in (TAUBIN, FALLBACK, _SEARCH):
        stats.cost = math.inf
        if start == _SEARCH and model.search != 0:
            found = call_search(model.search, problem, result, result.local, stats.rounding)
        elif model.estimate != 0 and (start == TAUBIN or (start == FALLBACK and not model.linear)):
            found = call_estimate(model.estimate, model, result, start)
        else:
            continue
        if start == TAUBIN and not has_fixed and _is_flat(model, result, found):
            outcome, lowest = status.AT_INFINITY, stats.cost  # a later start must fit better
            continue
        if found == status.NOT_UNIQUE and not has_fixed:
            return found
        if found != status.OK and found != status.AMBIGUOUS:
            outcome = found if lowest == math.inf else outcome
            continue
        refined = call_refine(model.refine, problem, result.local, gram, iterations, EXACT)
        cost, is_tied = gram[full, full], found == status.AMBIGUOUS
        wins_ties = refined == status.OK and (outcome != status.OK or is_tied)
        floor = stats.weight * stats.rounding**2 if is_tied else 0.0
        if cost < lowest * (1 + _SAME_COST if wins_ties else 1 - _SAME_COST) + floor:
            outcome, lowest = found if refined == status.OK else refined, cost
            copy(result.local, best, model.size)
            copy(gram.data, result.gram.data, (full + 1) * (full + 1))
        elif lowest == math.inf:
            outcome = refined
        if outcome == status.OK and _leaves_no_doubt(problem, result, cost):
            break
    copy(best, result.local, model.size)
    return outcome


@inlined
def _has_run_away(problem: Problem, result: ResultBuffer, size: float, is_converged: bool) -> bool:
    """Whether a shape grew until rounding stopped it, while its cost was still falling."""
    if size <= _FAR:
        return False
    if size > FARTHEST or not is_converged:
        return True
    stats, full = result.stats, problem.model.freedom
    decrease = least_squares(result.gram, 0.0, scratch(full)) if problem.freedom == full else 0.0
    floor = stats.weight * (_UNRESOLVED * size) ** 2
    return decrease > _STILL_FALLING * result.gram[full, full] / stats.count + floor


@inlined
def _check_rank(problem: Problem, result: ResultBuffer) -> int:
    """Refuse an optimum along which some step costs nothing. Also fills in `last_error`."""
    model, full, free = problem.model, problem.model.freedom, problem.freedom
    stats, system = result.stats, result.gram
    factor, basis = scratch_matrix(free + 1, free + 1), scratch_matrix(free, full)
    if free < full:
        system = scratch_matrix(free + 1, free + 1)
        call_restrict(model.restrict, problem, result.local, result.gram, system, basis)
    factorize(system, 0.0, factor)
    floor = (result.gram[0, 0] + result.gram[1, 1]) * stats.rounding**2
    for i in range(free):
        if factor[i, i] <= _LOST_PIVOT * system[i, i] + (floor if free < full else 0.0):
            return status.NOT_UNIQUE
    spare = stats.count * model.rows - free
    if free == full and spare > 0:
        stats.last_error = math.sqrt(result.gram[full, full] / spare / factor[full - 1, full - 1])
    return status.OK


@inlined
def _on_sigma_points(problem: Problem, result: ResultBuffer, room: Floats) -> Problem:
    """To a line or plane, a few points with the moments of all are the same problem."""
    if not problem.model.linear:
        return problem
    cloud, frame = sigma_points(problem.model, result, room)
    return Problem(problem.model, cloud, frame, problem.fixed, problem.freedom)


@inlined
def _with_shared_errors(plain: Problem, scales: Floats, given: Floats, room: Floats) -> Problem:
    """Sigma points suffice with errors by axis too, if all the points have the same."""
    d, cloud = plain.model.dimension, plain.cloud
    for i in range(cloud.length * d):
        room[i] = given[i % d] / scales[i % d]
    cloud = Cloud(cloud.points, cloud.weights, room, cloud.length, 0)
    return Problem(plain.model, cloud, plain.frame, plain.fixed, plain.freedom)


@inlined
def _cost_of(problem: Problem, fields: Floats) -> float:
    """In plain distances."""
    side = problem.model.freedom + 1
    gram = as_matrix(scratch(side * side + 1), side, side)
    sum_over(problem.cloud, problem.model.normal_equations, problem.frame, fields, gram.data)
    cost: float = gram[side - 1, side - 1]
    return cost


@inlined
def _hidden_sides(problem: Problem, result: ResultBuffer) -> int:
    """As `confine` counts them. It moves them too, so it gets a copy of the shape."""
    model, fields = problem.model, scratch(problem.model.size)
    copy(result.local, fields, model.size)
    rms = math.sqrt(result.stats.cost / result.stats.weight)
    sides: int = call_confine(model.confine, problem, fields, rms)
    return sides


def optimize(problem: Problem, options: Floats, result: ResultBuffer) -> int:
    """Leave the optimum in `result.local`, its Gram matrix in `result.gram` and its cost."""
    model, settings, stats = problem.model, settings_of(options), result.stats
    d, full, iterations = model.dimension, model.freedom, int(settings.iterations)
    by_axis = model.weighted_equations != 0
    plain = _on_sigma_points(problem, result, scratch(sigma_points_size(d)))
    solved = problem if has_errors(problem.cloud) else plain
    if by_axis and not has_errors(problem.cloud):
        scales, given = after(problem.frame, d), shared_errors(model, options)
        solved = _with_shared_errors(plain, scales, given, scratch(2 * d * d))

    if settings.has_start:
        to_local(model, problem.frame, start_values(model, options), result.local)
        outcome = call_refine(model.refine, solved, result.local, result.gram, iterations, EXACT)
    else:
        outcome = _best_of_starts(solved, result, iterations)
    size = magnitude(result.local, model.size)
    if math.isnan(size):
        return outcome
    stats.cost = _cost_of(plain, result.local) if by_axis else result.gram[full, full]  # not χ²
    if model.confine != 0:
        stats.hidden_sides = _hidden_sides(solved, result)
    if _has_run_away(solved, result, size, outcome == status.OK or outcome == status.AMBIGUOUS):
        return status.AT_INFINITY
    if _check_rank(solved, result) != status.OK:
        return status.NOT_UNIQUE
    is_unchecked = outcome == status.OK and model.search == 0 and not settings.has_start
    return status.DOUBTFUL if is_unchecked and _is_loose(problem, result, stats.cost) else outcome
