"""Normals for the shapes whose samples need them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, is_dask, real_array
from ..errors import FitError
from ..jit.compiler import entry
from ..jit.memory import data_of
from ..jit.types import ARRAY, TABLE, VOID, array_of
from ..jit.vectors import choose, components, cross, join, load, outer, store, unit, unit_axis

_NEIGHBOURS = 14  # fewer are noisy, and more reach past a thin pipe
_REWEIGHTINGS = 3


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


def estimate_normals(points: Array) -> tuple[Array, Array]:
    """Unit normals of 3D points near the origin, from their nearest neighbours; and how thick each
    neighbourhood is for its breadth."""
    from scipy.spatial import KDTree

    count = max(min(_NEIGHBOURS, len(points) // 4), min(4, len(points)))
    points = points.clip(-1e100, 1e100)  # squares must not overflow
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    neighbours = tree.query(points, range(1, count + 1))[1].astype(np.int64)
    normals, roughness = np.empty(points.shape), np.empty(len(points))
    _fit_planes.run(points, neighbours, normals, roughness)
    return normals, roughness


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
