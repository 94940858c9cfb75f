"""Cheap starts: a shape's own guesses along many axes, and blind ones from its fields' kinds."""

import math

from ...golden import GOLDEN
from ...jit.compiler import compiled, inlined
from ...jit.memory import (
    Floats,
    Matrix,
    after,
    clear,
    copy,
    is_null,
    no_floats,
    scratch,
)
from ...jit.scalars import larger, smaller
from ..frames import ANGLE, AXES, DIRECTION, LENGTH, POSITION, magnitude
from ..state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_guess,
    call_pass,
    is_fixed,
)

_SUBSET = 64  # of the sample, the points that score the guesses, which need only be ranked
_SAME_AXIS = 0.95  # a cosine; guesses within 18° of each other end in the same minimum
_WILD_GUESS = 1e9  # in local units; such a shape is flat, and rounding scores it

_BLIND_OFFSET = 0.9  # of its size, so that it crosses the points
_BLIND_TAPER = 0.7  # from one length to the next, as equal ones are a saddle
_BLIND_ANGLE = 0.5  # radians: a cone that is neither a cylinder nor a plane
_LEAST_REACH = 0.1  # in local units, for a single point, which has no spread


@compiled
def trial_direction(axes: Matrix, k: int, count: int, out: Floats) -> None:
    """The principal axes, and then `count` more: in 3D a Fibonacci lattice on a hemisphere."""
    d = axes.rows
    if k < d:
        copy(after(axes.data, k * d), out, d)
        return
    clear(out, d)
    height, turn = (k - d + 0.5) / count, 2 * math.pi * GOLDEN * k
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
def known_direction(problem: Problem) -> Floats:
    """The first direction that is fixed, or null."""
    known: Floats = no_floats()
    for i in range(problem.model.size - 1, -1, -1):
        if problem.model.kinds[i] == DIRECTION and is_fixed(problem.fixed[i]):
            known = after(problem.fixed, i)
    return known


@inlined
def blind_guess(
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


@inlined
def guess_all(local: Problem, axes: Matrix, known: Floats, guesses: Matrix) -> None:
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
            trial_direction(axes, k // model.variants, model.direction_count, axis)
        call_guess(model.guess, subset, axis, k % model.variants, guess)
        call_pass(model.distances, subset, local.frame, guess, distances)
        cost = 0.0
        for i in range(subset.length):
            cost += subset.weights[i] * distances[i] * distances[i]
        axis[d] = cost if magnitude(guess, model.size) < _WILD_GUESS and cost >= 0 else math.inf


@inlined
def next_finalist(model: FunctionTable, guesses: Matrix, out: Floats) -> bool:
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
