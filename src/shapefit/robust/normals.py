"""Normals for the shapes whose samples need them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, is_dask, real_array
from ..errors import FitError
from .normal_kernels import fit_normals

_NEIGHBOURS = 14


def estimate_normals(points: Array) -> Array:
    """Unit normals of 3D points near the origin, from their nearest neighbours."""
    from scipy.spatial import KDTree

    count = max(min(_NEIGHBOURS, len(points) // 4), min(4, len(points)))
    neighbours = KDTree(points, balanced_tree=False).query(points, range(1, count + 1))[1]
    normals = np.empty(points.shape)
    fit_normals.run(points, neighbours.astype(np.int64), normals)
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
    return taken
