"""The geometric fit of a model: approach on a sample, descend on all points, and judge the end.

A formula's default start may be far off. So a fit that fails, or that leaves the points far from
the model, is tried again from starts that the points themselves suggest.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    after,
    bits_of,
    copy,
    no_floats,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from ..solvers import status
from ..solvers.linalg import factorize, least_squares
from ..solvers.scatter import set_identity
from ..solvers.starts import SAMPLE, take_sample
from ..solvers.state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_optimize,
    fixed_values,
    has_errors,
    is_fixed,
    open_result,
    settings_of,
    shared_errors,
    start_values,
)
from .descent import Objective, descend, gram_of, list_free, select, sums_size, totals_of
from .restarts import measure_spreads, restart

REDUNDANT = 1e-13  # a pivot below this share of its cell is rounding: others stand in for it
RUNAWAY = 1e3  # a parameter that grew so many times, in a fit that did not end well, ran away
IDLE = 1e-12  # of the cost: all that doubling a parameter changes, once it has grown out of play

_FINAL = 1e-16  # the tolerance of a fit: the square of a step of 1e-8 of the noise
_APPROACH = 1e-4  # that of a start: a hundredth of the noise
_FULL_ITERATIONS = 100  # a caller that allows fewer wants a quick answer
_ITERATIONS_ON_SAMPLE = 5000  # a narrow curved valley, as NIST's Bennett5, takes thousands
_ITERATIONS_ON_ALL = 200  # from the sample's optimum; a fit that runs away takes them all
_LOOSE = 0.1  # of the points' least spread; an rms above it may be that of a false minimum
_STALLED = 0.1  # of a residual's variance; a formula's corner can leave so much decrease promised
_SIGNIFICANT = 12.0  # variances; a minimum lower by fewer may owe that to the noise
_MOST_RESTARTS, _QUICK_RESTARTS, _DISTINCT_RESTARTS = 200, 2, 100_003
_CONFIRMATIONS = 3  # restarts that end in the best minimum, after which another is unlikely
_RESTART_ITERATIONS, _RESTART_TOLERANCE = 60, 1e-8
_SAME_COST = 1e-4  # relative; two descents that end so close found one minimum, or its twin
_SAME_ROUNDING = 1e-9  # relative; two costs so close are one sum, rounded in two ways


@inlined
def _cost_of(model: FunctionTable, sums: Floats) -> float:
    return gram_of(model, sums)[model.size, model.size]


@inlined
def _variance_of(problem: Problem, sums: Floats) -> float:
    spare = totals_of(problem.model, sums).count * problem.model.rows - problem.freedom
    return _cost_of(problem.model, sums) / larger(spare, 1.0)


@compiled
def _judge(problem: Problem, outcome: int, start: Floats, x: Floats, sums: Floats) -> int:
    """The status of a descent from `start` to x."""
    model, n = problem.model, problem.freedom
    free, step = scratch_integers(model.size), scratch(model.size)
    system, factor = scratch_matrix(n + 1, n + 1), scratch_matrix(n + 1, n + 1)
    if _cost_of(model, sums) == math.inf:
        return status.NOT_CONVERGED
    list_free(problem, free)
    select(gram_of(model, sums), free, system)
    factorize(system, 0.0, factor)
    is_unique, has_grown = True, False
    for a in range(n):
        value, first = abs(x[free[a]]), abs(start[free[a]])
        has_grown |= value > RUNAWAY * (first if first > 0 else 1.0)
        is_unique &= factor[a, a] > REDUNDANT * system[a, a]
        is_unique &= not (value > first > 0 and system[a, a] * value * value < IDLE * system[n, n])
    if not is_unique:
        return status.NOT_UNIQUE
    if outcome == status.OK or has_grown:
        return outcome
    is_stalled = least_squares(system, 0.0, step) < _STALLED * _variance_of(problem, sums)
    return status.OK if is_stalled else outcome


@compiled
def _is_better(problem: Problem, outcome: int, sums: Floats, old: int, old_sums: Floats) -> bool:
    """Of two ends of descents. A sound one need only be as low as one that failed."""
    model = problem.model
    cost, lowest = _cost_of(model, sums), _cost_of(model, old_sums)
    margin = _SIGNIFICANT * _variance_of(problem, sums) + totals_of(model, sums).rounding
    if outcome == status.OK and old != status.OK:
        return cost <= lowest * (1 + _SAME_COST) + totals_of(model, sums).rounding
    return cost + margin < lowest


@inlined
def _remoteness(start: Floats, x: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += (x[i] - start[i]) ** 2 / (x[i] * x[i] + start[i] * start[i] + 1e-300)
    return total


@inlined
def _search(rough: Objective, start: Floats, spreads: Floats, is_quick: bool, best: Floats) -> bool:
    """Replace `best` by the lowest minimum of the restarts, if that is another one.

    Of twins, as when a width changes its sign, the one nearest the start is kept.
    """
    problem, model, size = rough.problem, rough.problem.model, rough.problem.model.size
    x, first = scratch(size), scratch(size)
    sums, best_sums = scratch(sums_size(model)), scratch(sums_size(model))
    best_outcome, confirmations, is_new = status.NOT_CONVERGED, 0, False
    copy(best, first, size)
    # A robust fit makes many quick searches, and so each tries other starts.
    skipped = bits_of(spreads[0]) % _DISTINCT_RESTARTS if is_quick else 0
    for k in range(1 + (_QUICK_RESTARTS if is_quick else _MOST_RESTARTS)):
        if k > 0:
            restart(problem, skipped + k, start, spreads, first)
        copy(first, x, size)
        outcome = descend(rough, x, sums, _RESTART_ITERATIONS, _RESTART_TOLERANCE)
        outcome = _judge(problem, outcome, first, x, sums)
        is_lower = k == 0 or _is_better(problem, outcome, sums, best_outcome, best_sums)
        gap = abs(_cost_of(model, sums) - _cost_of(model, best_sums))
        is_same = gap <= _SAME_COST * _cost_of(model, sums) + totals_of(model, sums).rounding
        is_same &= outcome == status.OK
        confirmations = 0 if is_lower else confirmations + is_same
        is_nearer = is_same and _remoteness(start, x, size) < _remoteness(start, best, size)
        if is_lower or (is_new and is_nearer):
            best_outcome, is_new = outcome, k > 0
            copy(x, best, size)
            copy(sums, best_sums, sums_size(model))
        if confirmations == _CONFIRMATIONS * (1 + 2 * is_new):
            break
    return is_new


@compiled
def _cost_at(objective: Objective, x: Floats, sums: Floats) -> float:
    own = scratch(objective.problem.model.size)
    copy(x, own, objective.problem.model.size)
    descend(objective, own, sums, 1, 0.0)
    return _cost_of(objective.problem.model, sums)


@inlined
def _restore_signs(
    exact: Objective, sampled: Problem, start: Floats, x: Floats, sums: Floats
) -> None:
    """Give a parameter whose sign makes no difference, as a width's may not, that of its start."""
    model, tried = sampled.model, scratch(sums_size(sampled.model))
    on_sample = Objective(sampled, exact.routine, exact.errors)
    for i in range(model.size):
        if x[i] * start[i] < 0:
            before, x[i] = _cost_at(on_sample, x, tried), -x[i]
            is_same = abs(_cost_at(on_sample, x, tried) - before) <= _SAME_ROUNDING * before
            limit = _cost_of(model, sums) * (1 + _SAME_COST) + totals_of(model, sums).rounding
            if is_same and _cost_at(exact, x, tried) <= limit:
                copy(tried, sums, sums_size(model))
            else:
                x[i] = -x[i]


@inlined
def _is_loose(model: FunctionTable, sums: Floats, spreads: Floats) -> bool:
    least, totals = math.inf, totals_of(model, sums)
    for axis in range(model.dimension):
        least = smaller(least, spreads[axis]) if spreads[axis] > 0 else least
    return totals.plain_cost > totals.weight * (_LOOSE * least) ** 2


def optimize(problem: Problem, options: Floats, result: ResultBuffer) -> int:
    """From the start in `result.local`, leave there the optimum, with its Gram matrix and costs."""
    model, settings, cloud = problem.model, settings_of(options), problem.cloud
    d, size, iterations = model.dimension, model.size, int(settings.iterations)
    start, x, spreads, ones = scratch(size), scratch(size), scratch(d), scratch(d)
    sums, best_sums = scratch(sums_size(model)), scratch(sums_size(model))
    errors = scratch(SAMPLE * model.error_width) if has_errors(cloud) else no_floats()
    sample = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), errors, 0, 0)
    if cloud.length > SAMPLE:
        count = take_sample(model, cloud, problem.frame, sample)
        cloud = Cloud(sample.points, sample.weights, errors, count, 0)
    sample = Cloud(cloud.points, cloud.weights, cloud.errors, cloud.length, 0)
    for axis in range(d):
        ones[axis] = 1.0
    measure_spreads(sample, d, spreads)
    sampled = Problem(model, sample, problem.frame, problem.fixed, problem.freedom)
    exact = Objective(problem, model.formula_equations, shared_errors(model, options))
    rough = Objective(sampled, exact.routine, exact.errors)
    if model.start_equations != 0:
        rough = Objective(sampled, model.start_equations, ones)

    is_staged = model.start_equations != 0 or sample.length < problem.cloud.length
    best_outcome, is_quick = status.NOT_CONVERGED, iterations < _FULL_ITERATIONS
    patience = iterations if is_quick else _ITERATIONS_ON_SAMPLE
    is_small = problem.cloud.length <= SAMPLE
    iterations = patience if is_small else smaller(iterations, _ITERATIONS_ON_ALL)
    copy(result.local, start, size)
    for attempt in range(3):  # by way of the rough cost; straight from the start; from a search
        copy(start if attempt < 2 else result.local, x, size)
        if attempt == 0 and is_staged:
            outcome = descend(rough, x, sums, patience, _APPROACH)
            if _cost_of(model, sums) == math.inf:
                return status.NOT_FINITE
        elif attempt == 1 and (is_quick or not is_staged):
            continue
        elif attempt == 2:  # the caller's own start chooses among sound minima
            is_chosen = settings.has_start > 0 and best_outcome == status.OK
            if is_chosen or not _search(rough, start, spreads, is_quick, x):
                break
        outcome = descend(exact, x, sums, iterations, _FINAL)
        if totals_of(model, sums).count * model.rows < problem.freedom:
            result.stats.count = totals_of(model, sums).count
            return status.TOO_FEW
        outcome = _judge(problem, outcome, start, x, sums)
        if attempt == 0 or _is_better(problem, outcome, sums, best_outcome, best_sums):
            best_outcome = outcome
            copy(x, result.local, size)
            copy(sums, best_sums, sums_size(model))
        if attempt == 1 - (not is_staged) and _cost_of(model, best_sums) == math.inf:
            return status.NOT_FINITE
        is_sound = best_outcome == status.OK and not _is_loose(model, best_sums, spreads)
        if is_sound or (is_quick and settings.has_start):
            break

    if best_outcome == status.OK:
        _restore_signs(exact, sampled, start, result.local, best_sums)
    stats, totals, square = result.stats, totals_of(model, best_sums), 0.0
    for axis in range(d):
        square += spreads[axis] * spreads[axis]
    copy(best_sums, result.gram.data, (size + 1) * (size + 1))
    stats.count, stats.weight, stats.spread = totals.count, totals.weight, math.sqrt(square)
    stats.cost = totals.plain_cost
    stats.rms, stats.last_error = math.sqrt(stats.cost / stats.weight), 0.0
    stats.rounding = math.sqrt(totals.rounding / totals.weight)
    return best_outcome


def solve(model: FunctionTable, cloud: Cloud, options: Floats, memory: Floats) -> int:
    """Fit a `Model`. With no start of the caller's, its own follows the shared errors."""
    result, settings, fixed = (
        open_result(model, memory),
        settings_of(options),
        fixed_values(options),
    )
    own = after(shared_errors(model, options), model.dimension)
    start = start_values(model, options) if settings.has_start else own
    for i in range(model.size):
        result.local[i] = fixed[i] if is_fixed(fixed[i]) else start[i]
    set_identity(result.frame, model.dimension)
    outcome, result.stats.count = status.TOO_FEW, 0.0
    if cloud.length > 0:
        problem = Problem(model, cloud, result.frame, fixed, int(settings.freedom))
        outcome = call_optimize(model.optimize, problem, options, result)
    if outcome == status.OK or outcome == status.NOT_CONVERGED:
        copy(result.local, result.fields, model.size)
    result.stats.status = outcome
    return outcome
