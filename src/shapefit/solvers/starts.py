"""The search for the right basin, where a shape has false minima or no closed form.

Many cheap guesses are scored on a small sample of the points, and the best few refined. The
runner-up is kept too: if it is another shape and fits as well, the points have not chosen.
"""

import math
from typing import NamedTuple

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    after,
    clear,
    copy,
    is_null,
    no_floats,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from . import status
from .fixed_fields import apply_fixed
from .frames import ANGLE, AXES, DIRECTION, LENGTH, POSITION, magnitude
from .linalg import diagonalize, factorize
from .scatter import covariance_of, set_identity
from .state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_guess,
    call_pass,
    call_refine,
    has_errors,
    has_weights,
    is_fixed,
)

_GOLDEN = (math.sqrt(5) - 1) / 2
SAMPLE = 320  # points that refine the guesses; their minima lie close to those of all the points
_SUBSET = 64  # of those, the points that score the guesses, which need only be ranked
_SAME_AXIS = 0.95  # a cosine; guesses within 18° of each other end in the same minimum
_MORE_FINALISTS = 3  # times as many, for barely enough points: they have more minima, and cost less
_WILD_GUESS = 1e9  # in local units; such a shape is flat, and rounding scores it

_BLIND_DIRECTIONS = 12  # beside the principal axes: about 40° apart on a hemisphere
_SIDES = 3  # a blind guess lies to either side of the points, or amid them
_BLIND_OFFSET = 0.9  # of its size, so that it crosses the points
_BLIND_TAPER = 0.7  # from one length to the next, as equal ones are a saddle
_BLIND_ANGLE = 0.5  # radians: a cone that is neither a cylinder nor a plane
_LEAST_REACH = 0.1  # in local units, for a single point, which has no spread

_ITERATIONS, _TOLERANCE = 60, 1e-13  # a right start takes ten; the costs must be fit to compare
_ROUGH_ITERATIONS, _ROUGH_TOLERANCE = 15, 1e-6  # for a result that is itself only a start
AGREEMENT = 3  # fixed values that raise the cost by a smaller factor suit the free optimum
LOOSE = 0.32  # below this share of the points' breadth, no noise was seen to make false minima

_PROBES, _PROBE_REACH = 4, 1.5  # arbitrary places, in local units, from which to compare shapes
_SAME_SHAPE = 1e-3  # in local units; two runs to one minimum end closer than this
_DISTINCT = 10  # deviations of the noise; shapes closer than this are versions of one answer
_LARGE = 5  # in local units; the probes near the points see little of a larger shape
_DISTINCT_WHOLES = 0.5  # of their size
_SAME_COST = 1e-10  # relative, for minima that are converged to `_TOLERANCE`
_ROUNDING_MARGIN = 10  # residuals within this many roundings are zero
_ODDS = 2 * math.log(30)  # in χ²; a rival that is under 30 times less likely ties
_FALSE_RMS = 0.05  # of the spread: about as close as a false minimum comes to many points
_ACCIDENT = 0.1  # the chance that it comes closer by a factor f is f to the power of the dof
_LUCK = 7  # noise alone parts two right shapes by up to 3.5 deviations of χ², each 2·√dof


class _Contest(NamedTuple):
    """The best shape so far, and the best that is distinct from it."""

    best: Floats
    rival: Floats
    costs: Floats  # of those two
    has_converged: Integers  # one flag, for the best; only a minimum can be a rival


@inlined
def _share_a_factor(a: int, b: int) -> bool:
    """Euclid's algorithm; Numba is slow to compile its own."""
    while b > 0:
        a, b = b, a % b
    return a > 1


@compiled
def take_sample(model: FunctionTable, cloud: Cloud, frame: Floats, sample: Cloud) -> int:
    """Copy points into the local frame, so that any leading part is spread over them all."""
    d, weighted = model.dimension, has_weights(cloud)
    stride = int(_GOLDEN * cloud.length)
    while _share_a_factor(stride, cloud.length):
        stride += 1
    taken, i = 0, 0
    for _ in range(cloud.length):
        i = (i + stride) % cloud.length
        if weighted and not cloud.weights[i] > 0:
            continue
        sample.weights[taken] = cloud.weights[i] / frame[2 * d] if weighted else 1.0
        for axis in range(d):
            scale = frame[d + axis]
            sample.points[taken * d + axis] = (cloud.points[i * d + axis] - frame[axis]) / scale
        for j in range(model.error_width if has_errors(cloud) else 0):
            error = cloud.errors[i * model.error_width + j]
            sample.errors[taken * model.error_width + j] = error / frame[d + j] if j < d else error
        taken += 1
        if taken == SAMPLE:
            break
    return taken


@compiled
def _direction(axes: Matrix, k: int, count: int, out: Floats) -> None:
    """The principal axes, and then `count` more: in 3D a Fibonacci lattice on a hemisphere."""
    d = axes.rows
    if k < d:
        copy(after(axes.data, k * d), out, d)
        return
    clear(out, d)
    height, turn = (k - d + 0.5) / count, 2 * math.pi * _GOLDEN * k
    length = 0.0
    for i in range(d):
        share = math.cos(turn * (i // 2 + 1) - i % 2 * math.pi / 2)
        if d == 3:
            share = height if i == 2 else share * math.sqrt(1 - height * height)
        length += share * share
        for axis in range(d):
            out[axis] += share * axes[i, axis]
    for axis in range(d):
        out[axis] /= math.sqrt(length)


@inlined
def _blind_guess(
    problem: Problem, result: ResultBuffer, direction: Floats, side: int, out: Floats
) -> None:
    """A shape made from the kinds of its fields alone, on one side of the points or amid them."""
    model, reach = problem.model, larger(result.stats.spread, _LEAST_REACH)
    kinds, axes = model.kinds, model.axes
    for i in range(model.size):
        if kinds[i] == LENGTH and problem.fixed[i] > reach:
            reach = problem.fixed[i]
    for i in range(model.size):
        out[i] = 0.0
        if kinds[i] == POSITION:
            out[i] = result.anchor[axes[i]] + _BLIND_OFFSET * side * reach * direction[axes[i]]
        elif kinds[i] == DIRECTION:
            out[i] = direction[axes[i]] * (-1 if side > 0 else 1)
        elif kinds[i] == LENGTH:
            out[i] = _BLIND_TAPER * out[i - 1] if kinds[i - 1] == LENGTH else reach
        elif kinds[i] == ANGLE:
            out[i] = math.acos(direction[0]) if model.dimension == 2 else _BLIND_ANGLE
        elif kinds[i] == AXES:  # a reflection
            row, column = divmod(axes[i], model.dimension)
            out[i] = (row == column) - 2 * direction[row] * direction[column]


@compiled
def _gap(local: Problem, first: Floats, second: Floats, scale: float) -> float:
    """How far two shapes lie apart, on this scale, as seen from a few arbitrary points."""
    model, frame = local.model, local.frame
    probes, seen = scratch(_PROBES * model.dimension), scratch(2 * _PROBES)
    for i in range(_PROBES * model.dimension):
        probes[i] = scale * _PROBE_REACH * (2 * ((i * i + 1) * _GOLDEN % 1) - 1)
    cloud = Cloud(probes, no_floats(), no_floats(), _PROBES, 0)
    call_pass(model.distances, cloud, frame, first, seen)
    call_pass(model.distances, cloud, frame, second, after(seen, _PROBES))
    gap = 0.0
    for i in range(_PROBES):
        gap = larger(gap, abs(abs(seen[i]) - abs(seen[_PROBES + i])))
    return gap / scale


@compiled
def _are_distinct(local: Problem, first: Floats, second: Floats, variance: float) -> bool:
    """Near the points, by more than their noise; or as wholes, like the two sides of a flat arc."""
    size = smaller(magnitude(first, local.model.size), magnitude(second, local.model.size))
    if size > _LARGE and _gap(local, first, second, size) > _DISTINCT_WHOLES:
        return True
    return _gap(local, first, second, 1.0) > larger(_SAME_SHAPE, _DISTINCT * math.sqrt(variance))


@inlined
def _guess_all(local: Problem, axes: Matrix, known: Floats, guesses: Matrix) -> None:
    """Fill each row with a guess, its axis and its cost."""
    model, sample, d = local.model, local.cloud, local.model.dimension
    subset = Cloud(sample.points, sample.weights, sample.errors, smaller(sample.length, _SUBSET), 0)
    distances = scratch(_SUBSET)
    for k in range(guesses.rows):
        guess = after(guesses.data, k * guesses.columns)
        axis = after(guess, model.size)
        if not is_null(known):
            copy(known, axis, d)
        else:
            _direction(axes, k // model.variants, model.direction_count, axis)
        call_guess(model.guess, subset, axis, k % model.variants, guess)
        call_pass(model.distances, subset, local.frame, guess, distances)
        cost = 0.0
        for i in range(subset.length):
            cost += subset.weights[i] * distances[i] * distances[i]
        axis[d] = cost if magnitude(guess, model.size) < _WILD_GUESS and cost >= 0 else math.inf


@inlined
def _next_finalist(model: FunctionTable, guesses: Matrix, out: Floats) -> bool:
    """Take the best guess left, and strike out those of its variant with nearly its axis."""
    cost, best = guesses.columns - 1, 0
    for k in range(guesses.rows):
        best = k if guesses[k, cost] < guesses[best, cost] else best
    if guesses[best, cost] == math.inf:
        return False
    copy(after(guesses.data, best * guesses.columns), out, model.size)
    for k in range(best % model.variants, guesses.rows, model.variants):
        cosine = 0.0
        for i in range(model.size, cost):
            cosine += guesses[k, i] * guesses[best, i]
        if abs(cosine) > _SAME_AXIS:
            guesses[k, cost] = math.inf
    return True


@compiled
def is_thin(model: FunctionTable, result: ResultBuffer, variance: float) -> bool:
    """Whether noise of this variance is `LOOSE` beside the points' least deviation.

    Their least variance is below a value if Σ less that value is not positive.
    """
    d = model.dimension
    covariance, factor = scratch_matrix(d, d), scratch_matrix(d, d)
    covariance_of(result, covariance)
    for i in range(d):
        covariance[i, i] -= variance / (LOOSE * LOOSE)
    factorize(covariance, 0.0, factor)
    is_lost = False
    for i in range(d):
        is_lost |= factor[i, i] == 0
    return is_lost


@inlined
def _known_direction(problem: Problem) -> Floats:
    """The first direction that is fixed, or null."""
    known: Floats = no_floats()
    for i in range(problem.model.size - 1, -1, -1):
        if problem.model.kinds[i] == DIRECTION and is_fixed(problem.fixed[i]):
            known = after(problem.fixed, i)
    return known


@inlined
def _weight_of(sample: Cloud) -> float:
    total = 0.0
    for i in range(sample.length):
        total += sample.weights[i]
    return total


@compiled
def _enter(local: Problem, trial: Floats, floor: float, contest: _Contest) -> None:
    """Refine a start, and let it take the place that its cost earns. Costs within `floor` tie."""
    model, costs, full = local.model, contest.costs, local.model.freedom
    gram = scratch_matrix(full + 1, full + 1)
    apply_fixed(local, trial)
    outcome = call_refine(model.refine, local, trial, gram, _ITERATIONS, _TOLERANCE)
    cost, is_distinct = gram[full, full], False
    if larger(cost, costs[0]) < math.inf:
        variance = smaller(cost, costs[0]) / _weight_of(local.cloud)
        is_distinct = _are_distinct(local, contest.best, trial, variance)
    if cost < costs[0] * (1 - _SAME_COST) - floor:
        if is_distinct:
            copy(contest.best, contest.rival, model.size)
            costs[1] = costs[0] if contest.has_converged[0] else math.inf
        copy(trial, contest.best, model.size)
        costs[0], contest.has_converged[0] = cost, outcome == status.OK
    elif is_distinct and outcome == status.OK and cost < costs[1]:
        copy(trial, contest.rival, model.size)
        costs[1] = cost


@inlined
def _try_guesses(
    local: Problem, axes: Matrix, trial: Floats, floor: float, contest: _Contest
) -> float:
    """Enter the best of the shape's own guesses. Returns the lowest cost with nothing fixed."""
    model, d, full = local.model, local.model.dimension, local.model.freedom
    known, gram = _known_direction(local), scratch_matrix(full + 1, full + 1)
    tried = (d + model.direction_count if is_null(known) else 1) * model.variants
    guesses = scratch_matrix(tried if model.guess != 0 else 0, model.size + d + 1)
    unfixed, lowest = Problem(model, local.cloud, local.frame, no_floats(), full), math.inf
    _guess_all(local, axes, known, guesses)
    is_few = local.cloud.length * model.rows < 2 * full
    for _ in range(model.finalists * (_MORE_FINALISTS if is_few else 1)):
        if not _next_finalist(model, guesses, trial):
            break
        if local.freedom < full and local.cloud.length > 2 * full:
            # The free optimum is the best start for the fixed one, and a bound on its cost.
            call_refine(model.refine, unfixed, trial, gram, _ROUGH_ITERATIONS, _ROUGH_TOLERANCE)
            lowest = smaller(lowest, gram[full, full])
            if gram[full, full] > contest.costs[0]:
                continue
        _enter(local, trial, floor, contest)
    return lowest


@inlined
def _needs_blind_guesses(
    local: Problem, result: ResultBuffer, lowest: float, lowest_unfixed: float, floor: float
) -> bool:
    """With fixed values, the free optimum is a poor guide if it fits far better, or if the points
    are so flat that the shape may lie on either side of them."""
    if local.freedom == local.model.freedom:
        return lowest == math.inf
    if not lowest < AGREEMENT * lowest_unfixed + floor < math.inf:
        return True
    return local.model.rows == 1 and is_thin(local.model, result, lowest / _weight_of(local.cloud))


@inlined
def _unshared_noise(local: Problem, contest: _Contest) -> float:
    """The share of the best shape's noise that the rival does not see, as its normals differ."""
    sample, own, other = local.cloud, scratch(SAMPLE), scratch(SAMPLE)
    call_pass(local.model.distances, sample, local.frame, contest.best, own)
    call_pass(local.model.distances, sample, local.frame, contest.rival, other)
    overlap, square = 0.0, 0.0
    for i in range(sample.length):
        overlap += sample.weights[i] * own[i] * other[i]
        square += sample.weights[i] * own[i] * own[i]
    return larger(0.0, 1 - (overlap / square) ** 2)


@compiled
def _is_tie(costs: Floats, dof: float, false_cost: float, unshared: float, floor: float) -> bool:
    """A test of the likelihood ratio, with the size of the noise unknown.

    Two right shapes that cross at the points see different parts of the noise, so luck may favour
    one by far more than that ratio allows (Vuong, Likelihood ratio tests for model selection and
    non-nested hypotheses, 1989).
    """
    if costs[1] < costs[0] * (1 + _SAME_COST) + floor:
        return True
    may_be_right = dof * math.log(costs[1] / false_cost) < 2 * math.log(_ACCIDENT)
    luck = _LUCK * math.sqrt(1 + dof * unshared) if may_be_right else 0.0
    return dof > 0 and dof * math.log(costs[1] / costs[0]) < _ODDS + luck


@inlined
def _replay_on_all(problem: Problem, contest: _Contest) -> None:
    """A tie on the sample may be none on all the points."""
    model, costs, full = problem.model, contest.costs, problem.model.freedom
    gram = scratch_matrix(full + 1, full + 1)
    for k in range(2):
        shape = contest.rival if k else contest.best
        call_refine(model.refine, problem, shape, gram, _ITERATIONS, _TOLERANCE)
        costs[k] = gram[full, full]
    if costs[1] < costs[0]:
        costs[0], costs[1] = costs[1], costs[0]
        for i in range(model.size):
            contest.best[i], contest.rival[i] = contest.rival[i], contest.best[i]


@inlined
def _has_rival(
    problem: Problem, local: Problem, result: ResultBuffer, floor: float, contest: _Contest
) -> bool:
    model, stats, costs, count = local.model, result.stats, contest.costs, local.cloud.length
    if costs[1] == math.inf:
        return False
    false_variance, unshared = (_FALSE_RMS * stats.spread) ** 2, _unshared_noise(local, contest)
    dof = float(count * model.rows - local.freedom)
    if not _is_tie(costs, dof, false_variance * _weight_of(local.cloud), unshared, floor):
        return False
    if count < stats.count:
        _replay_on_all(problem, contest)
        dof = stats.count * model.rows - local.freedom
    is_distinct = _are_distinct(local, contest.best, contest.rival, costs[0] / stats.weight)
    return is_distinct and _is_tie(costs, dof, false_variance * stats.weight, unshared, floor)


def search(problem: Problem, result: ResultBuffer, out: Floats, rounding: float) -> int:
    """Write the best start. It is AMBIGUOUS if a distinct shape fits as well."""
    model, d = problem.model, problem.model.dimension
    frame, direction, trial = scratch(2 * d + 1), scratch(d), scratch(model.size)
    covariance, axes = scratch_matrix(d, d), scratch_matrix(d, d)
    errors = scratch(SAMPLE * model.error_width) if has_errors(problem.cloud) else no_floats()
    sample = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), errors, 0, 0)
    count = take_sample(model, problem.cloud, problem.frame, sample)
    sample = Cloud(sample.points, sample.weights, errors, count, 0)
    set_identity(frame, d)
    local = Problem(model, sample, frame, problem.fixed, problem.freedom)
    covariance_of(result, covariance)
    diagonalize(covariance, axes)

    contest = _Contest(out, scratch(model.size), scratch(2), scratch_integers(1))
    contest.costs[0] = contest.costs[1] = math.inf
    floor = result.stats.weight * (_ROUNDING_MARGIN * rounding) ** 2
    lowest_unfixed = _try_guesses(local, axes, trial, floor, contest)
    if _needs_blind_guesses(local, result, contest.costs[0], lowest_unfixed, floor):
        for k in range(_SIDES * (d + _BLIND_DIRECTIONS)):
            _direction(axes, k // _SIDES, _BLIND_DIRECTIONS, direction)
            _blind_guess(problem, result, direction, k % _SIDES - 1, trial)
            _enter(local, trial, floor, contest)
    if _has_rival(problem, local, result, floor, contest):
        result.stats.rival_cost = contest.costs[1]
        return status.AMBIGUOUS
    return status.OK if contest.costs[0] < math.inf else status.NOT_CONVERGED
