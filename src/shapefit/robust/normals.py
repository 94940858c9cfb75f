"""Normals for the shapes whose samples need them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, is_dask, real_array, take_rows
from ..data.neighbours import tree_of
from ..data.sources import Chunk
from ..errors import FitError
from ..jit.compiler import entry, inlined
from ..jit.memory import Floats, Integers, after, data_of, scratch, scratch_integers
from ..jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID, array_of
from ..jit.vectors import choose, components, cross, join, load, outer, store, unit, unit_axis

_NEIGHBOURS = 14  # fewer are noisy, and more reach past a thin pipe
_FEWEST = 4  # neighbours, which leave a plane one to spare
_REWEIGHTINGS = 3  # after which the normal has all but stopped turning
_ITERATIONS = 3  # each shrinks the error by the ratio of the two least variances
_FEW = 256  # points; among more, a tree finds neighbours sooner than a comparison of all pairs
_RESOLUTION = 2.0**40  # of squared distances, which are at most 12; so a key is a whole float


@inlined
def _fit_plane(table: Floats, rows: Integers, count: int, out: Floats) -> float:
    """Write the normal of these rows, of which the first is the point itself; return the roughness.

    It is fitted again with less weight on the points far from it, which may be clutter.
    """
    center = load(table, 3 * rows[0], 3)
    normal, variance, breadth = 0.0 * center, 1.0, 1.0
    for _ in range(_REWEIGHTINGS):
        total, sums, products = 0.0, 0.0 * center, unit_axis(-1, 6)
        for j in range(count):
            offset = load(table, 3 * rows[j], 3) - center
            weight = variance / (variance + (offset @ normal) * (offset @ normal))
            total, sums = total + weight, sums + weight * offset
            products = products + outer(weight * offset, offset)
        xx, xy, yy, xz, yz, zz = components((products - outer(sums / total, sums)) / total)
        x, y, z, breadth = join(xx, xy, xz), join(xy, yy, yz), join(xz, yz, zz), xx + yy + zz
        # Inverse iteration: the rows of the adjugate lean to the axis of least variance.
        u, v, w = cross(y, z), cross(z, x), cross(x, y)
        normal = choose(u[0] > v[1], u, v)
        normal = unit(choose((w[2] > u[0]) & (w[2] > v[1]), w, normal))
        for _ in range(_ITERATIONS):
            normal = unit(join(u @ normal, v @ normal, w @ normal))
        variance = abs(join(x @ normal, y @ normal, z @ normal) @ normal) + 1e-12 * breadth
    store(out, 0, normal)
    height = sums @ normal / total
    ratio = (variance + height * height) / breadth
    return ratio if ratio == ratio else math.inf


@entry(VOID(TABLE, array_of(int, 2), TABLE, ARRAY))
def _fit_planes(points: Any, neighbours: Any, normals: Any, roughness: Any) -> None:
    count = neighbours.shape[1]
    for i in range(neighbours.shape[0]):
        rows, out = after(data_of(neighbours), i * count), after(data_of(normals), 3 * i)
        data_of(roughness)[i] = _fit_plane(data_of(points), rows, count, out)


@inlined
def _neighbour_count(points: int) -> int:
    """Among so many points. Few must not all be each other's neighbours."""
    share = points // _FEWEST
    return (
        _NEIGHBOURS
        if share > _NEIGHBOURS
        else share
        if share > _FEWEST
        else _FEWEST
        if points > _FEWEST
        else points
    )


def estimate_normals(points: Array) -> tuple[Array, Array]:
    """Unit normals of 3D points near the origin, from their nearest neighbours; and how thick each
    neighbourhood is for its breadth."""
    ranks = range(1, _neighbour_count(len(points)) + 1)
    neighbours = np.ascontiguousarray(
        tree_of(points, leaf_size=10).query(points, ranks)[1], np.int64
    )
    normals, roughness = np.empty((len(points), 3)), np.empty(len(points))
    _fit_planes.run(points, neighbours, normals, roughness)
    return normals, roughness


@inlined
def _sort_neighbours(columns: Floats, count: int, wanted: int, nearest: Floats) -> None:
    """Write row k of `nearest`: for each point, a key whose remainder is its k-th nearest.

    `columns` holds the points by axis, and then room for one more column.
    Each point in turn sinks through the rows of all the others. That has no branch, so for few
    points it is several times quicker than a tree.
    """
    x, y, z = columns, after(columns, count), after(columns, 2 * count)
    keys = after(columns, 3 * count)
    for i in range(wanted * count):
        nearest[i] = math.inf
    for j in range(count):
        for i in range(count):
            square = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
            keys[i] = np.floor(square * _RESOLUTION) * _FEW + j
        for k in range(wanted):
            row = after(nearest, k * count)
            for i in range(count):
                key, kept = keys[i], row[i]
                row[i], keys[i] = choose(key < kept, key, kept), choose(key < kept, kept, key)


@entry(VOID(TABLE, INTEGER_ARRAY, TABLE), vectorize=True)
def _estimate_in_small_groups(points: Any, bounds: Any, normals: Any) -> None:
    columns, nearest = scratch(4 * _FEW), scratch(_NEIGHBOURS * _FEW)
    rows, edges = scratch_integers(_NEIGHBOURS), data_of(bounds)
    for g in range(bounds.size - 1):
        table, count = after(data_of(points), 3 * edges[g]), edges[g + 1] - edges[g]
        if count > _FEW:
            continue
        for i in range(count):
            for axis in range(3):
                columns[axis * count + i] = table[3 * i + axis]
        wanted = _neighbour_count(count)
        _sort_neighbours(columns, count, wanted, nearest)
        for i in range(count):
            for k in range(wanted):
                rows[k] = int(nearest[k * count + i]) % _FEW
            _fit_plane(table, rows, wanted, after(data_of(normals), 3 * (edges[g] + i)))


def estimate_by_group(chunk: Chunk, bounds: NDArray[np.int64]) -> Array:
    """The normals of points whose groups begin at `bounds`."""
    with np.errstate(all="ignore"):  # no difference of the rest can overflow
        is_present = np.isfinite((4 * chunk.points) @ np.ones(3))
    rows = np.flatnonzero(is_present & (chunk.weights != 0) if len(chunk.weights) else is_present)
    bounds, normals = np.unique(rows.searchsorted(bounds)), np.zeros(chunk.points.shape)
    firsts, sizes = bounds[:-1], np.diff(bounds)
    points = take_rows(chunk.points, rows) - chunk.points[rows[firsts]].repeat(sizes, axis=0)
    reach = np.maximum.reduceat(abs(points).ravel(), 3 * firsts).clip(1e-300)
    points, found = points / reach.repeat(sizes)[:, None], np.empty(points.shape)
    _estimate_in_small_groups.run(points, bounds, found)
    for first, size in zip(firsts[sizes > _FEW], sizes[sizes > _FEW], strict=True):
        found[first : first + size] = estimate_normals(points[first : first + size])[0]
    normals[rows] = found
    return normals


def check_normals(normals: Any, count: int, columns: int) -> Any:
    table: Any = normals if is_dask(normals) else real_array(normals, "normals")
    if is_dask(table) and np.isnan(table.shape[0]):
        table = table.copy().compute_chunk_sizes()
    if table.shape != (count, columns):
        raise FitError(f"normals must have the shape {(count, columns)}, not {table.shape}")
    return table


def take_normals(normals: Any, rows: NDArray[np.intp]) -> Array:
    """These rows at unit length. One that is zero or NaN only spoils the samples it is in."""
    taken = np.array(normals[rows], np.float64, order="C")
    with np.errstate(all="ignore"):
        taken /= np.linalg.norm(taken, axis=1, keepdims=True)
    if len(rows) and not np.isfinite(taken).all(1).any():
        raise FitError("the normals are all zero or not finite; leave them out, to be estimated")
    return taken
