"""The quadratic programme behind each step, by a dual active-set method.

    minimise  level + |step|²/2,  where  excess(valueᵢ + slopesᵢ·step) ≤ level  for each point i

At its solution a few points, the support, have gradients gᵢ and multipliers λᵢ ≥ 0 that sum to
one, with step = −Σ λᵢ·gᵢ. The method keeps that true, and lets the worst point enter until none is
outside (Goldfarb and Idnani, A numerically stable dual method for solving strictly convex quadratic
programs, 1983). Unlike a linear programme it is never unbounded, and ties do not make it cycle.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, clear, copy, scratch, scratch_integers
from ..solvers.linalg import add_multiple, dot
from .workspace import Workspace, excess, slopes_of

_PIVOTS_BY_AXIS = 50  # about three are usual; only rounding could need more
_LEAST_SHARE = 1e-13  # a smaller one is rounding, and its point must not leave for it


@inlined
def gradient_of(work: Workspace, member: int) -> Floats:
    gradient: Floats = after(work.gradients, member * work.free)
    return gradient


@compiled
def move_member(work: Workspace, source: int, target: int) -> None:
    work.members[target], work.signs[target] = work.members[source], work.signs[source]
    work.multipliers[target] = work.multipliers[source]
    copy(gradient_of(work, source), gradient_of(work, target), work.free)


@compiled
def decompose(work: Workspace, size: int, shares: Floats, rest: Floats) -> float:
    """Write gradient number `size` as Σ sharesᵢ·gᵢ + rest over those before it, where the shares
    sum to one and the rest is least. Return |rest|². This is Gram–Schmidt on gᵢ − g₀."""
    k = work.free
    edges, squares = scratch((size + 1) * k), scratch(size + 1)
    overlaps = scratch((size + 1) * size)
    for i in range(1, size + 1):
        edge = after(edges, i * k)
        for axis in range(k):
            edge[axis] = work.gradients[i * k + axis] - work.gradients[axis]
        for j in range(1, i):
            overlap = dot(edge, after(edges, j * k), k) / squares[j]
            overlaps[i * size + j] = overlap
            add_multiple(edge, -overlap, after(edges, j * k), k)
        if i > k:
            clear(edge, k)
        squares[i] = dot(edge, edge, k)
    shares[0] = 1.0
    for j in range(size - 1, 0, -1):
        shares[j] = overlaps[size * size + j]
        for i in range(j + 1, size):
            shares[j] -= shares[i] * overlaps[i * size + j]
        shares[0] -= shares[j]
    copy(after(edges, size * k), rest, k)
    square: float = squares[size]
    return square


@inlined
def _value_after(work: Workspace, step: Floats, i: int) -> float:
    value = work.values[i]
    for j in range(work.free):
        value += slopes_of(work, j)[i] * step[j]
    return value


@compiled
def _enter(work: Workspace, point: int, level: float, step: Floats) -> float:
    """Raise this point's multiplier until it is level with the support, from which a point leaves
    when its own reaches zero. Return the new level."""
    k, size, value = work.free, work.support, _value_after(work, step, point)
    shares, rest = scratch(k + 1), scratch(k)
    sign = work.upper if work.upper * value >= work.lower * value else work.lower
    work.members[size], work.signs[size], work.multipliers[size] = point, sign, 0.0
    for j in range(k):
        work.gradients[size * k + j] = sign * slopes_of(work, j)[point]
    gap = sign * value - level
    while size > 0:
        square = decompose(work, size, shares, rest)
        rise, leaving = gap / square if square > 0 else math.inf, -1
        for i in range(size):
            if shares[i] > _LEAST_SHARE and work.multipliers[i] < rise * shares[i]:
                rise, leaving = work.multipliers[i] / shares[i], i
        add_multiple(step, -rise, rest, k)
        add_multiple(work.multipliers, -rise, shares, size)
        work.multipliers[size] += rise
        gap -= rise * square
        if leaving < 0:
            break
        move_member(work, size - 1, leaving)
        move_member(work, size, size - 1)
        size -= 1
    if size == 0:
        work.multipliers[0] = 1.0
        for j in range(k):
            step[j] = -work.gradients[j]
    work.support = size + 1
    return sign * _value_after(work, step, point)


@inlined
def _worst_point(work: Workspace, step: Floats, bound: float) -> int:
    """The point with the largest excess, if that is above the bound; otherwise -1."""
    worst = -1
    copy(work.values, work.trial, work.count)
    for j in range(work.free):
        add_multiple(work.trial, step[j], slopes_of(work, j), work.count)
    for i in range(work.count):
        if excess(work, work.trial[i]) > bound:
            worst, bound = i, excess(work, work.trial[i])
    return worst


@compiled
def solve_program(work: Workspace, step: Floats) -> float:
    """Write the step and the support, and return the level. The last support is tried first."""
    hints, hint_count = scratch_integers(work.free + 1), work.support
    copy(work.members, hints, hint_count)
    clear(step, work.free)
    level, work.support = -math.inf, 0
    for turn in range(_PIVOTS_BY_AXIS * (work.free + 1)):
        bound = level + work.rounding
        point = hints[turn] if turn < hint_count else _worst_point(work, step, bound)
        if point < 0:
            break
        if excess(work, _value_after(work, step, point)) > bound:
            level = _enter(work, point, level, step)
        elif turn >= hint_count:
            break
    return level
