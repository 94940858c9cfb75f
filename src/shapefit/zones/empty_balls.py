"""The largest empty circle or sphere that its contacts surround, exactly.

That is the ball of a Delaunay simplex which holds its own centre. The simplices are visited by gift
wrapping (Chand and Kapur, An algorithm for convex polytopes, 1970): an empty ball is pushed through
a facet until it meets another point. Only those near the middle are needed. A centre x is a mean of
its contacts, so if all points lie within R of the origin, its radius has r² ≤ R² − |x|².

A cylinder of a given direction is a circle about the points' shadows. To a circle, that direction
serves as each facet's second edge.
"""

import functools
import math
from typing import NamedTuple

from ..jit.calls import caller
from ..jit.compiler import address_of, compiled, inlined
from ..jit.memory import Floats, scratch_integers
from ..jit.scalars import larger
from ..jit.types import FLOAT, FLOATS, INT
from ..jit.vectors import Vec, cross, join, load, norm, store, unit
from ..solvers.sequences import draw_uniform
from .workspace import CAPACITY, FACETS, WORKSPACE, Workspace

# A walk's answer has the centre's shift from the fields' position, and then the radius: zero if
# there is no such ball.
RADIUS, ANSWER_SIZE = 3, 4
# How far it can be trusted: not at all; for these points, though more beyond their hull may hold a
# larger ball; or even then.
LOST, OPEN, CLOSED = range(3)

_JOGGLE = 1e-12  # of the lifted points, relative: it decides ties the same way from every side
_FLAT = 1e-12  # of R: a point that is no higher above a facet lies in it
_STEPS_A_POINT = 16  # points in space have under seven simplices each, unless they are contrived
_ASLEEP = CAPACITY**3  # is added to the key of a facet that need not be crossed

_WALK = INT(WORKSPACE, FLOATS, FLOAT, FLOATS)
call_walk = caller(_WALK)


class _Shadows(NamedTuple):
    lifted: Floats  # for each point p, its offset from the fields' position, and then |p|²/2
    size: int
    axis: Vec
    is_flat: bool
    reach: float  # R


@inlined
def _point(shadows: _Shadows, i: int) -> Vec:
    return load(shadows.lifted, 4 * i, 3)


@inlined
def _rise(shadows: _Shadows, i: int, j: int) -> float:
    """A centre x is as far from both points if this is (pⱼ − pᵢ)·x."""
    return shadows.lifted[4 * j + 3] - shadows.lifted[4 * i + 3]


@inlined
def _cast_shadows(work: Workspace, fields: Floats) -> tuple[_Shadows, int]:
    """And the one that is nearest to the origin."""
    d, lifted, seed, nearest, reach = work.dimension, work.lifted, 0, 0, 0.0
    has_axis = work.size > d + 1
    axis = load(fields, 3, 3) if has_axis else join(0.0, 0.0, 1.0)
    for i in range(work.count):
        height = work.points[i * d + 2] - fields[2] if d == 3 else 0.0
        p = join(load(work.points, i * d, 2) - load(fields, 0, 2), height)
        p = p - (p @ axis if has_axis else 0.0) * axis
        seed, chance = draw_uniform(seed)
        store(lifted, 4 * i, join(p, (p @ p) / 2 * (1 + _JOGGLE * chance)))
        nearest = i if lifted[4 * i + 3] < lifted[4 * nearest + 3] else nearest
        reach = larger(reach, p @ p)
    return _Shadows(lifted, work.count, axis, has_axis or d == 2, math.sqrt(reach)), nearest


@compiled
def _push(shadows: _Shadows, corner: int, center: Vec, way: Vec) -> tuple[int, Vec]:
    """The first point that a ball through this corner meets, or -1; and its centre then."""
    met, rise, height, start = -1, 1.0, 0.0, _point(shadows, corner)
    for i in range(shadows.size):
        edge = _point(shadows, i) - start
        own_rise, own_height = _rise(shadows, corner, i) - edge @ center, edge @ way
        if own_rise * height < rise * own_height and own_height > _FLAT * shadows.reach:
            met, rise, height = i, own_rise, own_height
    return met, center + way * (rise / height)


@compiled
def _key(shadows: _Shadows, i: int, j: int, k: int) -> int:
    """One number for a facet and its side, from whichever corner it is given."""
    if shadows.is_flat:
        k = 0
    elif j < i and j < k:
        i, j, k = j, k, i
    elif k < i:
        i, j, k = k, i, j
    return (i * CAPACITY + j) * CAPACITY + k


@inlined
def _corners(key: int) -> tuple[int, int, int]:
    return key // CAPACITY**2, key // CAPACITY % CAPACITY, key % CAPACITY


@compiled
def _facet(shadows: _Shadows, i: int, j: int, k: int) -> tuple[Vec, Vec]:
    """Its unit normal, and the centre of a ball through its corners."""
    first = _point(shadows, j) - _point(shadows, i)
    second = shadows.axis if shadows.is_flat else _point(shadows, k) - _point(shadows, i)
    normal, second_rise = cross(first, second), 0.0 if shadows.is_flat else _rise(shadows, i, k)
    center = cross(second * _rise(shadows, i, j) - first * second_rise, normal) / (normal @ normal)
    return unit(normal), center


@inlined
def _first_facet(shadows: _Shadows, i: int) -> tuple[int, int]:
    """Its other corners, from the empty ball about the origin; -1 if the points have none."""
    start = _point(shadows, i)
    j, center = _push(shadows, i, start * 0.0, -unit(start))
    if j < 0 or shadows.is_flat:
        return j, 0
    across = unit(cross(_point(shadows, j) - start, join(1.0, math.pi, math.e)))  # any will do
    k = _push(shadows, i, center, across)[0]
    return j, k if k >= 0 else _push(shadows, i, center, -across)[0]


@inlined
def _file(work: Workspace, count: int, key: int, opposite: int) -> int:
    """Add a facet to the front, unless it closes one. Return the front's new size."""
    for place in range(count):
        if work.facets[place] % _ASLEEP == opposite:
            work.facets[place] = work.facets[count - 1]
            return count - 1
    work.facets[count] = key
    return count + 1


def _walk(work: Workspace, fields: Floats, least: float, out: Floats) -> int:
    """Write the answer for the working set, if its radius is over `least`. Return its trust."""
    shadows, i = _cast_shadows(work, fields)
    j, k = _first_facet(shadows, i)
    out[RADIUS], trust, count, ring = 0.0, CLOSED + 0, 2, scratch_integers(4)
    if j < 0 or k < 0:
        return LOST
    work.facets[0], work.facets[1] = _key(shadows, i, j, k), _key(shadows, j, i, k)
    for _ in range(_STEPS_A_POINT * work.count):
        place = count - 1
        while place >= 0 and work.facets[place] >= _ASLEEP:
            place -= 1
        if place < 0 or count + 3 > FACETS:
            return trust if place < 0 else LOST
        i, j, k = _corners(work.facets[place])
        work.facets[place], count = work.facets[count - 1], count - 1
        normal, center = _facet(shadows, i, j, k)
        apex, center = _push(shadows, i, center, normal)
        if apex < 0:
            trust = OPEN + 0
            continue
        is_held = (center - _point(shadows, i)) @ normal >= 0
        farthest = math.sqrt(larger(shadows.reach**2 - least**2, 0.0))
        ring[0], ring[1], ring[2], ring[3] = i, j, k, i
        for side in range(3 - shadows.is_flat):
            a, b = ring[side], ring[side + 1]
            if shadows.is_flat:
                a, b = (apex, j) if side else (i, apex)
            normal = _facet(shadows, a, b, apex)[0]
            is_held &= (center - _point(shadows, a)) @ normal <= 0
            key = _key(shadows, a, b, apex) + _ASLEEP * (_point(shadows, a) @ normal > farthest)
            count = _file(work, count, key, _key(shadows, b, a, apex))
        if is_held and norm(center - _point(shadows, i)) > least:
            least = norm(center - _point(shadows, i))
            store(out, 0, join(center, least))
    return LOST


@functools.cache
def walk_address() -> int:
    return address_of(_walk, _WALK)
