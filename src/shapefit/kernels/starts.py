"""The search for the right basin, where a shape has false minima or no closed form.

Many cheap guesses are scored on a small sample of the points, and the best few refined.
"""

import math

from . import status
from .compiler import compiled, inlined
from .frames import ANGLE, AXES, DIRECTION, LENGTH, POSITION, magnitude
from .linalg import diagonalize
from .memory import (
    Floats,
    Matrix,
    after,
    bits_of,
    clear,
    copy,
    floats_at,
    integers_at,
    scratch,
    scratch_matrix,
)
from .refine import hold
from .scalars import larger, smaller
from .scatter import covariance_of, set_identity
from .state import Cloud, Plan, Problem, Work, call_guess, call_pass, call_refine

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
def _take_sample(plan: Plan, cloud: Cloud, frame: Floats, sample: Cloud) -> int:
    """Copy points into the local frame, so that any leading part is spread over them all."""
    d, weighted = plan.dimension, bits_of(cloud.weights) != 0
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
            if bits_of(cloud.extra) != 0:
                sample.extra[taken * d + axis] = cloud.extra[i * d + axis] / scale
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
def _blind_guess(problem: Problem, work: Work, direction: Floats, side: int, out: Floats) -> None:
    """A shape made from the kinds of its fields alone, on one side of the points or amid them."""
    plan, reach = problem.plan, larger(work.summary.spread, 0.1)
    kinds, axes = integers_at(plan.kinds), integers_at(plan.axes)
    for i in range(plan.size):
        if kinds[i] == LENGTH and problem.held[i] > reach:
            reach = problem.held[i]
    for i in range(plan.size):
        out[i] = 0.0
        if kinds[i] == POSITION:
            out[i] = work.anchor[axes[i]] + 0.9 * side * reach * direction[axes[i]]
        elif kinds[i] == DIRECTION:
            out[i] = direction[axes[i]] * (-1 if side > 0 else 1)
        elif kinds[i] == LENGTH:
            out[i] = 0.7 * out[i - 1] if kinds[i - 1] == LENGTH else reach
        elif kinds[i] == ANGLE:
            out[i] = math.acos(direction[0]) if plan.dimension == 2 else 0.5
        elif kinds[i] == AXES:  # a reflection
            row, column = divmod(axes[i], plan.dimension)
            out[i] = (row == column) - 2 * direction[row] * direction[column]


@compiled
def _differ(plan: Plan, frame: Floats, first: Floats, second: Floats) -> bool:
    """Whether two shapes differ, as seen from a few arbitrary points."""
    probes, seen = scratch(_PROBES * plan.dimension), scratch(2 * _PROBES)
    for i in range(_PROBES * plan.dimension):
        probes[i] = 3 * ((i * i + 1) * _GOLDEN % 1) - 1.5
    cloud = Cloud(probes, floats_at(0), floats_at(0), _PROBES, 0)
    call_pass(plan.distances, cloud, frame, first, seen)
    call_pass(plan.distances, cloud, frame, second, after(seen, _PROBES))
    gap = 0.0
    for i in range(_PROBES):
        gap = larger(gap, abs(abs(seen[i]) - abs(seen[_PROBES + i])))
    return gap > 1e-3


@inlined
def _guess_all(local: Problem, axes: Matrix, known: Floats, guesses: Matrix) -> None:
    """Fill each row with a guess, its axis and its cost."""
    plan, sample, d = local.plan, local.cloud, local.plan.dimension
    glance = Cloud(sample.points, sample.weights, sample.extra, smaller(sample.length, _GLANCE), 0)
    distances = scratch(_GLANCE)
    for k in range(guesses.rows):
        guess = after(guesses.data, k * guesses.columns)
        axis = after(guess, plan.size)
        if bits_of(known) != 0:
            copy(known, axis, d)
        else:
            _direction(axes, k // plan.variants, plan.direction_count, axis)
        call_guess(plan.guess, glance, axis, k % plan.variants, guess)
        call_pass(plan.distances, glance, local.frame, guess, distances)
        cost = 0.0
        for i in range(glance.length):
            cost += glance.weights[i] * distances[i] * distances[i]
        axis[d] = cost if magnitude(guess, plan.size) < 1e9 and cost == cost else math.inf


@inlined
def _next_finalist(plan: Plan, guesses: Matrix, out: Floats) -> bool:
    """Take the best guess left, and strike out those of its variant with nearly its axis."""
    cost, best = guesses.columns - 1, 0
    for k in range(guesses.rows):
        best = k if guesses[k, cost] < guesses[best, cost] else best
    if guesses[best, cost] == math.inf:
        return False
    copy(after(guesses.data, best * guesses.columns), out, plan.size)
    for k in range(best % plan.variants, guesses.rows, plan.variants):
        cosine = 0.0
        for i in range(plan.size, cost):
            cosine += guesses[k, i] * guesses[best, i]
        if abs(cosine) > 0.95:
            guesses[k, cost] = math.inf
    return True


def search(problem: Problem, work: Work, out: Floats, rounding: float) -> int:
    """Write the best start. Two different shapes that fit equally well are an error."""
    plan, d, full = problem.plan, problem.plan.dimension, problem.plan.freedom
    frame, direction, trial = scratch(2 * d + 1), scratch(d), scratch(plan.size)
    covariance, axes = scratch_matrix(d, d), scratch_matrix(d, d)
    gram = scratch_matrix(full + 1, full + 1)
    extra = scratch(SAMPLE * d) if bits_of(problem.cloud.extra) != 0 else floats_at(0)
    sample = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), extra, 0, 0)
    count = _take_sample(plan, problem.cloud, problem.frame, sample)
    sample = Cloud(sample.points, sample.weights, extra, count, 0)
    set_identity(frame, d)
    local = Problem(plan, sample, frame, problem.held, problem.freedom)
    unheld = Problem(plan, sample, frame, floats_at(0), full)
    covariance_of(work, covariance)
    diagonalize(covariance, axes)

    known = floats_at(0)
    for i in range(plan.size - 1, -1, -1):
        if integers_at(plan.kinds)[i] == DIRECTION and problem.held[i] == problem.held[i]:
            known = after(problem.held, i)
    tried = (1 if bits_of(known) != 0 else d + plan.direction_count) * plan.variants
    guesses = scratch_matrix(tried if plan.guess != 0 else 0, plan.size + d + 1)
    _guess_all(local, axes, known, guesses)

    is_held, lowest, lowest_unheld, tied = problem.freedom < full, math.inf, math.inf, False
    floor = work.summary.weight * (10 * rounding) ** 2
    for k in range(plan.finalists + 3 * (d + _BLIND_DIRECTIONS)):
        blind = k - plan.finalists
        if blind < 0:
            if not _next_finalist(plan, guesses, trial):
                continue
            if is_held and count > 2 * full:  # the free optimum is the best start for the held
                call_refine(plan.refine, unheld, trial, gram, _ITERATIONS // 4, 1e-6)
                lowest_unheld = smaller(lowest_unheld, gram[full, full])
                if gram[full, full] > lowest:
                    continue
        elif (
            blind == 0
            and lowest < (3 * lowest_unheld + floor if is_held else math.inf)
            and (not is_held or lowest_unheld < math.inf)
        ):
            break
        else:
            _direction(axes, blind // 3, _BLIND_DIRECTIONS, direction)
            _blind_guess(problem, work, direction, blind % 3 - 1, trial)
        hold(local, trial)
        converged = call_refine(plan.refine, local, trial, gram, _ITERATIONS, 1e-13) == status.OK
        cost = gram[full, full]
        if cost < lowest * (1 - 1e-10) - floor:
            lowest, tied = cost, False
            copy(trial, out, plan.size)
        elif converged and cost < lowest * (1 + 1e-10) + floor and count < SAMPLE:
            tied = tied or _differ(plan, frame, out, trial)
    if tied:
        return status.NOT_UNIQUE
    return status.OK if lowest < math.inf else status.NOT_CONVERGED
