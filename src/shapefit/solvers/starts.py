"""The search for the right basin, where a shape has false minima or no closed form.

Many cheap guesses are scored on a small sample of the points, and the best few refined.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    clear,
    copy,
    is_null,
    no_floats,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from . import status
from .fixed_fields import apply_fixed
from .frames import ANGLE, AXES, DIRECTION, LENGTH, POSITION, magnitude
from .linalg import diagonalize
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
SAMPLE, _GLANCE = 320, 64  # the points that refine the guesses, and that score them
_BLIND_DIRECTIONS = 12
_PROBES = 4
_ITERATIONS = 60


@inlined
def _share_a_factor(a: int, b: int) -> bool:
    """Euclid's algorithm; Numba is slow to compile its own."""
    while b > 0:
        a, b = b, a % b
    return a > 1


@compiled
def _take_sample(model: FunctionTable, cloud: Cloud, frame: Floats, sample: Cloud) -> int:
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
            if has_errors(cloud):
                sample.errors[taken * d + axis] = cloud.errors[i * d + axis] / scale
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
    model, reach = problem.model, larger(result.stats.spread, 0.1)
    kinds, axes = model.kinds, model.axes
    for i in range(model.size):
        if kinds[i] == LENGTH and problem.fixed[i] > reach:
            reach = problem.fixed[i]
    for i in range(model.size):
        out[i] = 0.0
        if kinds[i] == POSITION:
            out[i] = result.anchor[axes[i]] + 0.9 * side * reach * direction[axes[i]]
        elif kinds[i] == DIRECTION:
            out[i] = direction[axes[i]] * (-1 if side > 0 else 1)
        elif kinds[i] == LENGTH:
            out[i] = 0.7 * out[i - 1] if kinds[i - 1] == LENGTH else reach
        elif kinds[i] == ANGLE:
            out[i] = math.acos(direction[0]) if model.dimension == 2 else 0.5
        elif kinds[i] == AXES:  # a reflection
            row, column = divmod(axes[i], model.dimension)
            out[i] = (row == column) - 2 * direction[row] * direction[column]


@compiled
def _differ(model: FunctionTable, frame: Floats, first: Floats, second: Floats) -> bool:
    """Whether two shapes differ, as seen from a few arbitrary points."""
    probes, seen = scratch(_PROBES * model.dimension), scratch(2 * _PROBES)
    for i in range(_PROBES * model.dimension):
        probes[i] = 3 * ((i * i + 1) * _GOLDEN % 1) - 1.5
    cloud = Cloud(probes, no_floats(), no_floats(), _PROBES, 0)
    call_pass(model.distances, cloud, frame, first, seen)
    call_pass(model.distances, cloud, frame, second, after(seen, _PROBES))
    gap = 0.0
    for i in range(_PROBES):
        gap = larger(gap, abs(abs(seen[i]) - abs(seen[_PROBES + i])))
    return gap > 1e-3


@inlined
def _guess_all(local: Problem, axes: Matrix, known: Floats, guesses: Matrix) -> None:
    """Fill each row with a guess, its axis and its cost."""
    model, sample, d = local.model, local.cloud, local.model.dimension
    glance = Cloud(sample.points, sample.weights, sample.errors, smaller(sample.length, _GLANCE), 0)
    distances = scratch(_GLANCE)
    for k in range(guesses.rows):
        guess = after(guesses.data, k * guesses.columns)
        axis = after(guess, model.size)
        if not is_null(known):
            copy(known, axis, d)
        else:
            _direction(axes, k // model.variants, model.direction_count, axis)
        call_guess(model.guess, glance, axis, k % model.variants, guess)
        call_pass(model.distances, glance, local.frame, guess, distances)
        cost = 0.0
        for i in range(glance.length):
            cost += glance.weights[i] * distances[i] * distances[i]
        axis[d] = cost if magnitude(guess, model.size) < 1e9 and cost == cost else math.inf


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
        if abs(cosine) > 0.95:
            guesses[k, cost] = math.inf
    return True


def search(problem: Problem, result: ResultBuffer, out: Floats, rounding: float) -> int:
    """Write the best start. Two different shapes that fit equally well are an error."""
    model, d, full = problem.model, problem.model.dimension, problem.model.freedom
    frame, direction, trial = scratch(2 * d + 1), scratch(d), scratch(model.size)
    covariance, axes = scratch_matrix(d, d), scratch_matrix(d, d)
    gram = scratch_matrix(full + 1, full + 1)
    errors = scratch(SAMPLE * d) if has_errors(problem.cloud) else no_floats()
    sample = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), errors, 0, 0)
    count = _take_sample(model, problem.cloud, problem.frame, sample)
    sample = Cloud(sample.points, sample.weights, errors, count, 0)
    set_identity(frame, d)
    local = Problem(model, sample, frame, problem.fixed, problem.freedom)
    unfixed = Problem(model, sample, frame, no_floats(), full)
    covariance_of(result, covariance)
    diagonalize(covariance, axes)

    known = no_floats()
    for i in range(model.size - 1, -1, -1):
        if model.kinds[i] == DIRECTION and is_fixed(problem.fixed[i]):
            known = after(problem.fixed, i)
    tried = (1 if not is_null(known) else d + model.direction_count) * model.variants
    guesses = scratch_matrix(tried if model.guess != 0 else 0, model.size + d + 1)
    _guess_all(local, axes, known, guesses)

    has_fixed, lowest, lowest_unfixed, tied = problem.freedom < full, math.inf, math.inf, False
    floor = result.stats.weight * (10 * rounding) ** 2
    for k in range(model.finalists + 3 * (d + _BLIND_DIRECTIONS)):
        blind = k - model.finalists
        if blind < 0:
            if not _next_finalist(model, guesses, trial):
                continue
            if has_fixed and count > 2 * full:  # the free optimum is the best start for the held
                call_refine(model.refine, unfixed, trial, gram, _ITERATIONS // 4, 1e-6)
                lowest_unfixed = smaller(lowest_unfixed, gram[full, full])
                if gram[full, full] > lowest:
                    continue
        elif (
            blind == 0
            and lowest < (3 * lowest_unfixed + floor if has_fixed else math.inf)
            and (not has_fixed or lowest_unfixed < math.inf)
        ):
            break
        else:
            _direction(axes, blind // 3, _BLIND_DIRECTIONS, direction)
            _blind_guess(problem, result, direction, blind % 3 - 1, trial)
        apply_fixed(local, trial)
        converged = call_refine(model.refine, local, trial, gram, _ITERATIONS, 1e-13) == status.OK
        cost = gram[full, full]
        if cost < lowest * (1 - 1e-10) - floor:
            lowest, tied = cost, False
            copy(trial, out, model.size)
        elif converged and cost < lowest * (1 + 1e-10) + floor and count < SAMPLE:
            tied = tied or _differ(model, frame, out, trial)
    if tied:
        return status.NOT_UNIQUE
    return status.OK if lowest < math.inf else status.NOT_CONVERGED
