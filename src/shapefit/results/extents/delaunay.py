"""The Delaunay triangulation of points in the plane, by a sweep from left to right.

Each point is joined to the hull edges that it sees, as in Andrew's monotone chain (1979), and
Lawson's flips (1977) then restore the empty circles. SciPy's Qhull takes ten times as long,
which would make extents slower than the detection that found their shapes.

Half-edges come in pairs, e and e ^ 1. Each has its triangle on the left.
"""

from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import compiled, entry, inlined
from ...jit.memory import Floats, Integers, after, data_of
from ...jit.types import INT, INTEGER_ARRAY, TABLE, VOID, array_of
from ...jit.vectors import Vec, load
from .meshes import Indices

INDEX_TABLE = array_of(np.int64, 2)

_LEVELS = 2**23  # on a grid this fine, times 3 for centroids, orientations are exact in float64
_TIE = 1e-14  # bounds the relative rounding of the circle test; a tie is not flipped


class Triangulation(NamedTuple):
    triangles: Indices  # corners, anticlockwise
    neighbours: Indices  # across the side from corner k to corner k + 1; -1 outside the hull


class _Edges(NamedTuple):
    points: Floats
    origin: Integers  # the point at which each half-edge starts
    following: Integers  # the next one round its triangle; -1 if it has none
    pending: Integers  # a stack of those still to be tested


@inlined
def turn_of(a: Vec, b: Vec, c: Vec) -> float:
    """Twice the triangle's area; positive if it runs anticlockwise."""
    u, v = b - a, c - a
    return u[0] * v[1] - u[1] * v[0]


@inlined
def _is_in_circle(a: Vec, b: Vec, c: Vec, p: Vec) -> bool:
    first = ((a - p) @ (a - p)) * turn_of(p, b, c)
    second = ((b - p) @ (b - p)) * turn_of(p, c, a)
    third = ((c - p) @ (c - p)) * turn_of(p, a, b)
    return first + second + third > _TIE * (abs(first) + abs(second) + abs(third))


@inlined
def _start(edges: _Edges, e: int) -> Vec:
    return load(edges.points, 2 * edges.origin[e], 2)


@inlined
def _link(edges: _Edges, a: int, b: int, c: int) -> None:
    edges.following[a], edges.following[b], edges.following[c] = b, c, a


@inlined
def _open(edges: _Edges, e: int, start: int, end: int) -> None:
    edges.origin[e], edges.origin[e + 1] = start, end
    edges.following[e], edges.following[e + 1] = -1, -1


@compiled
def _legalize(edges: _Edges, facing: int) -> None:
    """Flip the half-edge that faces the new point, and those behind it, until all are Delaunay."""
    following, origin, pending, count = edges.following, edges.origin, edges.pending, 1
    pending[0] = facing
    while count > 0:
        count -= 1
        e = pending[count]
        near, far = following[e], following[e ^ 1]
        if far < 0:
            continue
        back, beyond = following[near], following[far]
        a, b, new = _start(edges, e), _start(edges, near), _start(edges, back)
        if _is_in_circle(a, b, new, _start(edges, beyond)):
            origin[e], origin[e ^ 1] = origin[beyond], origin[back]
            _link(edges, e, back, far)
            _link(edges, e ^ 1, beyond, near)
            pending[count], pending[count + 1] = far, beyond
            count += 2


@inlined
def _sweep(edges: _Edges, count: int, lower: Integers, upper: Integers) -> int:
    """`lower` and `upper` are stacks of the hull's outer half-edges. Returns how many there are."""
    used, below, above = 0, 0, 0
    for i in range(1, count):
        p = load(edges.points, 2 * i, 2)
        _open(edges, used, i, i - 1)
        leaving, arriving, used = used, used + 1, used + 2
        while below > 0:
            e = lower[below - 1]
            if turn_of(p, _start(edges, e), _start(edges, e ^ 1)) <= 0:
                break
            _open(edges, used, edges.origin[e ^ 1], i)
            _link(edges, leaving, e, used)
            _legalize(edges, e)
            leaving, used, below = used + 1, used + 2, below - 1
        while above > 0:
            e = upper[above - 1]
            if turn_of(p, _start(edges, e), _start(edges, e ^ 1)) <= 0:
                break
            _open(edges, used, i, edges.origin[e])
            _link(edges, e, arriving, used)
            _legalize(edges, e)
            arriving, used, above = used + 1, used + 2, above - 1
        lower[below], upper[above] = leaving, arriving
        below, above = below + 1, above + 1
    return used


@entry(INT(TABLE, INTEGER_ARRAY, INDEX_TABLE, INDEX_TABLE))
def _triangulate(points: Any, workspace: Any, triangles: Any, neighbours: Any) -> int:
    n, room = points.shape[0], data_of(workspace)
    edges = _Edges(data_of(points), room, after(room, 6 * n), after(room, 12 * n))
    used = _sweep(edges, n, after(room, 18 * n), after(room, 19 * n))
    face, corners, across, count = edges.pending, data_of(triangles), data_of(neighbours), 0
    for e in range(used):
        face[e] = -1
    for e in range(used):
        if edges.following[e] >= 0 and face[e] < 0:
            side = e
            for k in range(3 * count, 3 * count + 3):
                face[side], corners[k], across[k] = count, edges.origin[side], side ^ 1
                side = edges.following[side]
            count += 1
    for k in range(3 * count):
        across[k] = face[across[k]]
    return count


@entry(VOID(TABLE, INDEX_TABLE, INDEX_TABLE, TABLE, INTEGER_ARRAY))
def _locate(points: Any, triangles: Any, neighbours: Any, queries: Any, out: Any) -> None:
    """Walk from the last answer toward each query, which always ends in a Delaunay mesh."""
    xy, corners, across, t = data_of(points), data_of(triangles), data_of(neighbours), 0
    for i in range(queries.shape[0]):
        p, k, found = load(data_of(queries), 2 * i, 2), 0, t
        while k < 3 and found >= 0:
            t = found
            a, b = corners[3 * t + k], corners[3 * t + (k + 1) % 3]
            if turn_of(load(xy, 2 * a, 2), load(xy, 2 * b, 2), p) < 0:
                found, k = across[3 * t + k], 0
            else:
                k += 1
        data_of(out)[i] = found


def snapped(points: Array) -> Array:
    """Points of the unit square as whole numbers that the kernels can work with exactly."""
    whole: Array = 3 * np.rint(points * _LEVELS)
    return whole


def sweep_order(whole: Array) -> Indices:
    """The rows of the distinct `snapped` points, from left to right."""
    keys = whole[:, 0] * (4 * _LEVELS) + whole[:, 1]
    order = np.argsort(keys)
    return order[np.diff(keys[order], prepend=-np.inf) > 0]


def triangulate(whole: Array) -> Triangulation:
    """Of `snapped` points in their `sweep_order`."""
    n = len(whole)
    triangles, neighbours = np.empty((2, 2 * n, 3), np.int64)
    count = _triangulate.run(whole, np.empty(20 * n, np.int64), triangles, neighbours)
    return Triangulation(triangles[:count], neighbours[:count])


def locate(whole: Array, mesh: Triangulation, queries: Array) -> Indices:
    """The triangle that holds each of these whole-numbered points; -1 outside the hull."""
    out = np.empty(len(queries), np.int64)
    _locate.run(whole, *mesh, queries, out)
    return out
