"""Descend from places all round an optimum of the working set, until no new optima turn up.

An inscribed shape starts from the largest empty ball of the direction that it drew. If it cannot
turn, that one start is the answer.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, clear, scratch
from ..jit.scalars import larger
from ..solvers.linalg import add_multiple, dot
from ..solvers.sequences import draw_uniform
from .descent import descend
from .empty_balls import ANSWER_SIZE, CLOSED, OPEN, RADIUS, call_walk
from .local_parameters import fields_at, is_crosswise, measure_along, reset_axes
from .working_set import breadth_of
from .workspace import Workspace

DISTINCT = 1000  # levels that differ by this many roundings belong to different optima

_MOST_STARTS = 1000  # a few milliseconds; only sparse or very rough points need them all
_MOST_OPTIMA = 22  # so many ask for the most starts
_CHECKED_ESCAPES = 8  # a point outside the working set may bar the way of such a descent
_PROMISING = 0.6  # of the points' breadth; a ball that is smaller by more seldom catches up


@compiled
def _uniform(work: Workspace) -> float:
    """In [0, 1). Every fit draws the same numbers."""
    work.random, number = draw_uniform(work.random)
    return number


@inlined
def _place_against(work: Workspace, way: Floats, distance: float, place: Floats) -> None:
    """Write the place so far against this way, which is along the first axes."""
    factor = -distance / math.sqrt(dot(way, way, work.free))
    clear(place, work.full)
    for j in range(work.free):
        add_multiple(place, factor * way[j], after(work.basis, j * work.full), work.full)


@compiled
def _shift_to_ball(
    work: Workspace, place: Floats, level: float, fields: Floats
) -> tuple[bool, bool]:
    """Shift a place to the largest empty ball below this level, and write its fields. Return
    whether there is one, and whether there is surely none."""
    ball = scratch(ANSWER_SIZE)
    fields_at(work, place, fields)
    if is_crosswise(work, fields):
        return False, True
    trust = call_walk(work.walk, work, fields, larger(fields[work.radius] - level, 0.0), ball)
    if ball[RADIUS] > 0:
        add_multiple(place, 1.0, ball, work.dimension)
        fields_at(work, place, fields)
        return True, False
    return False, trust >= (OPEN if work.is_whole else CLOSED)


@inlined
def _has_found_all(starts: int, optima: int) -> bool:
    """Whether under half an optimum is expected to be left (Boender and Rinnooy Kan, Bayesian
    stopping rules for multistart global optimization methods, 1987)."""
    return starts > 2 * optima * optima + 3 * optima + 2


@inlined
def restart(
    work: Workspace,
    lowest: float,
    reach: float,
    fewest: int,
    edges: Floats,
    edge_count: int,
    out: Floats,
) -> bool:
    """Along the edges first, as the nearest other optima are at their ends; then at random."""
    place, way, levels = scratch(work.full), scratch(work.free), scratch(_MOST_OPTIMA + 1)
    levels[0], optima, descents, margin = lowest, 1, 0, DISTINCT * work.rounding
    promising, can_turn = lowest + _PROMISING * breadth_of(work), work.free > work.dimension
    most = _MOST_STARTS + 0
    if work.walk != 0 and not can_turn:
        clear(place, work.full)
        is_found, is_none = _shift_to_ball(work, place, lowest - margin, out)
        if is_found or is_none:
            return is_found
        most = _CHECKED_ESCAPES - work.escapes  # only a way out can lead to a larger ball
    for start in range(most):
        is_edge = start < edge_count
        for j in range(work.free):
            way[j] = edges[start * work.free + j] if is_edge else 2 * _uniform(work) - 1
        _place_against(work, way, reach * (0.5 if is_edge else 2 * _uniform(work) ** 2), place)
        is_shifted = work.walk != 0 and can_turn and not is_edge
        if is_shifted and _shift_to_ball(work, place, promising, out)[1]:
            continue
        fields_at(work, place, out)
        measure_along(work, place, 0.0, place, work.values)
        reset_axes(work, place)
        level, is_minimum = descend(work, place)
        if level < work.floor:
            if work.is_whole or work.escapes == _CHECKED_ESCAPES:
                continue
            work.escapes += 1
            return True
        if level < lowest - margin:
            fields_at(work, place, out)
            if not is_crosswise(work, out):
                return True
        is_new = is_minimum and optima < _MOST_OPTIMA
        for i in range(optima):
            is_new &= abs(level - levels[i]) > margin
        levels[optima] = level
        optima, descents = optima + is_new, descents + 1
        if descents > fewest and _has_found_all(descents, optima):
            break
    return False
