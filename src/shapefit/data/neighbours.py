"""Find the points nearest to others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Array


def tree_of(points: Array, leaf_size: int = 16) -> Any:
    """SciPy's k-d tree, split at midpoints, which is far quicker to build than a balanced one."""
    from scipy.spatial import KDTree  # slow to import

    return KDTree(points, leaf_size, compact_nodes=False, balanced_tree=False)


def spatial_order(points: Array) -> NDArray[np.intp]:
    """An order of the rows in which most points are followed by a neighbour."""
    if points.shape[1] == 1:
        return points[:, 0].argsort(kind="stable")
    return np.asarray(tree_of(points / np.ptp(points, axis=0).clip(1e-300), 2).indices)
