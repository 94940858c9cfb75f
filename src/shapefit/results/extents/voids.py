"""Tell the triangles that span a hole or a bay from those that lie among the points.

This is a characteristic shape (Duckham, Kulik, Worboys and Galton, 2008) with two changes. The
longest edge allowed follows the local spacing, as scans thin out with range. And shallow dents
are filled again, since random points fall short of a border, and would understate the area.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, after, clear, data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, FLOAT, INTEGER_ARRAY, TABLE, VOID
from ...jit.vectors import join, largest, load, norm, store
from .delaunay import INDEX_TABLE, Triangulation, turn_of
from .meshes import Indices
from .thinning import Thinned

# Lengths are in units of the usual longest side of a triangle.
_OPENING = 2.7  # among random points, hardly one triangle in a million is longer
_UNUSUAL = 1.5  # longer triangles may span a void, and are no guide to the spacing
_PASSAGE = 1.8  # an open void spreads across sides this long, into its corners
_DENT = 1.1  # random points leave dents this deep in a straight border
_ADJACENT = 2.3  # in cells: points of cells that share a side lie within √5
_SPARSE = 4.0  # places with this spacing are not covered, if clutter can account for their points
_LEAST_WEIGHT = 1e-30  # so that there is a mean even among triangles with no area
_SMOOTHINGS = 3  # the local spacing is then a mean over about fifty points

_COVERED, _VOID = -1, -2  # the state of a filled triangle is the deepest point of its dent


class _Mesh(NamedTuple):
    points: Floats
    corners: Integers  # this and the next two have three a triangle
    across: Integers
    sides: Floats
    usual: Floats
    states: Integers
    size: int


@inlined
def _longest(sides: Floats, t: int) -> float:
    return larger(larger(sides[3 * t], sides[3 * t + 1]), sides[3 * t + 2])


@entry(VOID(TABLE, INDEX_TABLE, ARRAY))
def _smooth(table: Any, triangles: Any, room: Any) -> None:
    """Replace each triangle's pair of numbers by sums over the triangles around it."""
    pairs, corners, sums = data_of(table), data_of(triangles), data_of(room)
    for _ in range(_SMOOTHINGS):
        clear(sums, room.size)
        for k in range(triangles.size):
            store(sums, 2 * corners[k], load(sums, 2 * corners[k], 2) + load(pairs, k // 3 * 2, 2))
        for t in range(triangles.shape[0]):
            a, b, c = corners[3 * t], corners[3 * t + 1], corners[3 * t + 2]
            store(pairs, 2 * t, load(sums, 2 * a, 2) + load(sums, 2 * b, 2) + load(sums, 2 * c, 2))


@entry(VOID(TABLE, ARRAY, INDEX_TABLE, FLOAT, TABLE, TABLE))
def _measure(points: Any, counts: Any, triangles: Any, cell: float, sides: Any, pairs: Any) -> None:
    """Each triangle's sides; and its weight in the usual size, then that over its longest side.

    Triangles far smaller than a cell hardly count, as they lie within a clump or along a scan
    line, and nor do those at a pin.
    """
    xy, corners = data_of(points), data_of(triangles)
    for t in range(triangles.shape[0]):
        a = load(xy, 2 * corners[3 * t], 2)
        b, c = load(xy, 2 * corners[3 * t + 1], 2), load(xy, 2 * corners[3 * t + 2], 2)
        lengths = join(norm(b - a), norm(c - b), norm(a - c))
        weight = smaller(turn_of(a, b, c) / (cell * cell), 1.0) ** 2 + _LEAST_WEIGHT
        for k in range(3 * t, 3 * t + 3):
            weight = weight if data_of(counts)[corners[k]] > 0 else _LEAST_WEIGHT
        store(data_of(sides), 3 * t, lengths)
        store(data_of(pairs), 2 * t, join(weight, weight / largest(lengths)))


def _usual_sides(pairs: Array, triangles: Indices, points: int) -> Array:
    """The local harmonic mean of the longest side; then again, without what spans voids."""
    sums, room = pairs.copy(), np.empty(2 * points)
    _smooth.run(sums, triangles, room)
    is_usual = pairs[:, 0] * sums[:, 1] < _UNUSUAL * sums[:, 0] * pairs[:, 1]
    sums = pairs * (is_usual + _LEAST_WEIGHT)[:, None]
    _smooth.run(sums, triangles, room)
    return np.asarray(sums[:, 0] / sums[:, 1])


@inlined
def _open_voids(mesh: _Mesh, stack: Integers) -> int:
    """Mark the voids, and list them in `stack`."""
    count, done = 0, 0
    for t in range(mesh.size):
        if _longest(mesh.sides, t) > _OPENING * mesh.usual[t]:
            mesh.states[t], stack[count], count = _VOID, t, count + 1
    while done < count:
        for k in range(3 * stack[done], 3 * stack[done] + 3):
            t = mesh.across[k]
            if t >= 0 and mesh.states[t] != _VOID and mesh.sides[k] > _PASSAGE * mesh.usual[t]:
                mesh.states[t], stack[count], count = _VOID, t, count + 1
        done += 1
    return count


@inlined
def _floor_of_dent(mesh: _Mesh, t: int, deepest: float) -> int:
    """The deepest point behind a triangle's longest side, if it is open along that side alone,
    and the point is no deeper than `deepest`. Otherwise -1."""
    mouth = 3 * t
    for k in range(3 * t + 1, 3 * t + 3):
        mouth = k if mesh.sides[k] > mesh.sides[mouth] else mouth
    a = load(mesh.points, 2 * mesh.corners[mouth], 2)
    b = load(mesh.points, 2 * mesh.corners[3 * t + (mouth + 1) % 3], 2)
    floor = mesh.corners[3 * t + (mouth + 2) % 3]
    depth = turn_of(a, b, load(mesh.points, 2 * floor, 2))
    for step in range(1, 3):
        k = 3 * t + (mouth + step) % 3
        behind = mesh.across[k]
        if behind < 0 or mesh.states[behind] == _VOID:
            if mesh.sides[k] > mesh.usual[t]:
                return -1
        elif mesh.states[behind] != _COVERED:
            further = turn_of(a, b, load(mesh.points, 2 * mesh.states[behind], 2))
            if further > depth:
                floor, depth = mesh.states[behind], further
    return floor if depth < deepest * mesh.sides[mouth] else -1


@entry(VOID(TABLE, INDEX_TABLE, INDEX_TABLE, TABLE, ARRAY, FLOAT, INTEGER_ARRAY))
def _mark_voids(
    points: Any, triangles: Any, neighbours: Any, sides: Any, usual: Any, dent: float, out: Any
) -> None:
    """`out` holds each triangle's state, and then room for a stack."""
    geometry = data_of(points), data_of(triangles), data_of(neighbours), data_of(sides)
    mesh = _Mesh(*geometry, data_of(usual), data_of(out), triangles.shape[0])
    stack = after(mesh.states, mesh.size)
    pending = _open_voids(mesh, stack)
    while pending > 0:
        pending -= 1
        t = stack[pending]
        floor = _floor_of_dent(mesh, t, dent * mesh.usual[t]) if mesh.states[t] == _VOID else -1
        if floor >= 0:
            mesh.states[t] = floor
            for k in range(3 * t, 3 * t + 3):
                if mesh.across[k] >= 0 and mesh.states[mesh.across[k]] == _VOID:
                    stack[pending], pending = mesh.across[k], pending + 1


def covered_triangles(thinned: Thinned, mesh: Triangulation, clutter: float) -> NDArray[np.bool_]:
    """`clutter` is the most points that may not belong to the surface."""
    points, count = thinned.points, len(mesh.triangles)
    sides, pairs = np.empty((count, 3)), np.empty((count, 2))
    _measure.run(points, thinned.counts, mesh.triangles, thinned.cell, sides, pairs)
    usual, around = _usual_sides(pairs, mesh.triangles, len(points)), np.zeros(len(points))
    around[mesh.triangles] = usual[:, None]
    middle = math.exp(np.average(np.log(around), weights=thinned.counts + _LEAST_WEIGHT))
    if thinned.counts[around > _SPARSE * middle].sum() <= clutter:
        usual[usual > _SPARSE * middle] = middle
    # Dense clumps must open no holes among the other points.
    np.maximum(usual, max(middle, _ADJACENT * thinned.cell / _OPENING), out=usual)
    out = np.full(5 * count, _COVERED)
    _mark_voids.run(points, *mesh, sides, usual, _DENT / math.sqrt(thinned.points_a_cell), out)
    is_covered: NDArray[np.bool_] = out[:count] != _VOID
    return is_covered
