"""Normals for the shapes whose samples need them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, is_dask, real_array
from ..data.neighbours import tree_of
from ..data.sources import Chunk
from ..errors import FitError
from ..jit.compiler import entry
from ..jit.memory import data_of
from ..jit.types import ARRAY, TABLE, VOID, array_of
from ..jit.vectors import choose, components, cross, join, load, outer, store, unit, unit_axis

_NEIGHBOURS = 14  # fewer are noisy, and more reach past a thin pipe
_FEWEST = 4  # neighbours, which leave a plane one to spare
_REWEIGHTINGS = 3  # after which the normal has all but stopped turning


@entry(VOID(TABLE, array_of(int, 2), TABLE, ARRAY))
def _fit_planes(points: Any, neighbours: Any, normals: Any, roughness: Any) -> None:
    """Fit a plane to each row of neighbours, of which the first is the point itself.

    It is fitted again with less weight on the points far from it, which may be clutter.
    """
    table, rows, count = data_of(points), data_of(neighbours), neighbours.shape[1]
    for i in range(neighbours.shape[0]):
        center = load(table, 3 * rows[i * count], 3)
        normal, variance, breadth = 0.0 * center, 1.0, 1.0
        for _ in range(_REWEIGHTINGS):
            total, sums, products = 0.0, 0.0 * center, unit_axis(-1, 6)
            for j in range(i * count, (i + 1) * count):
                offset = load(table, 3 * rows[j], 3) - center
                weight = 1 / (1 + (offset @ normal) * (offset @ normal) / variance)
                total, sums = total + weight, sums + weight * offset
                products = products + outer(weight * offset, offset)
            xx, xy, yy, xz, yz, zz = components((products - outer(sums / total, sums)) / total)
            x, y, z, breadth = join(xx, xy, xz), join(xy, yy, yz), join(xz, yz, zz), xx + yy + zz
            # Inverse iteration: the rows of the adjugate lean to the axis of least variance.
            u, v, w = cross(y, z), cross(z, x), cross(x, y)
            normal = choose(u[0] > v[1], u, v)
            normal = unit(choose((w[2] > u[0]) & (w[2] > v[1]), w, normal))
            for _ in range(3):
                normal = unit(join(u @ normal, v @ normal, w @ normal))
            variance = abs(join(x @ normal, y @ normal, z @ normal) @ normal) + 1e-12 * breadth
        store(data_of(normals), 3 * i, normal)
        height = sums @ normal / total
        ratio = (variance + height * height) / breadth
        data_of(roughness)[i] = ratio if ratio == ratio else math.inf


def _neighbour_count(points: Any) -> Any:
    """Among so many points. Few must not all be each other's neighbours."""
    return np.maximum(np.minimum(_NEIGHBOURS, points // _FEWEST), np.minimum(_FEWEST, points))


def _nearest(points: Array, count: int) -> NDArray[np.int64]:
    tree = tree_of(points, leaf_size=10)
    return np.asarray(tree.query(points, range(1, count + 1))[1], np.int64)


def _planes(points: Array, neighbours: NDArray[np.int64]) -> tuple[Array, Array]:
    normals, roughness = np.empty((len(neighbours), 3)), np.empty(len(neighbours))
    _fit_planes.run(points, np.ascontiguousarray(neighbours), normals, roughness)
    return normals, roughness


def estimate_normals(points: Array) -> tuple[Array, Array]:
    """Unit normals of 3D points near the origin, from their nearest neighbours; and how thick each
    neighbourhood is for its breadth."""
    return _planes(points, _nearest(points, _neighbour_count(len(points))))


def estimate_by_group(chunk: Chunk, bounds: NDArray[np.int64]) -> Array:
    """The normals of points whose groups begin at `bounds`, from one tree for all."""
    rows = np.flatnonzero(
        np.isfinite(chunk.points).all(1) & (chunk.weights != 0 if len(chunk.weights) else True)
    )
    _, firsts, group, sizes = np.unique(
        bounds.searchsorted(rows, "right"),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    points = chunk.points[rows] - chunk.points[rows[firsts]][group]
    points /= np.maximum.reduceat(abs(points).max(1), firsts).clip(1e-300)[group, None]
    counts, normals = _neighbour_count(sizes)[group], np.zeros(chunk.points.shape)
    neighbours = _nearest(np.c_[points, 4.0 * group], counts.max())  # farther than any two of one
    for count in np.unique(counts):
        normals[rows[counts == count]] = _planes(points, neighbours[counts == count, :count])[0]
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
