"""Find the points nearest to others."""

from typing import Any

from .arrays import Array


def tree_of(points: Array, leaf_size: int = 16) -> Any:
    """SciPy's k-d tree, split at midpoints, which is far quicker to build than a balanced one."""
    from scipy.spatial import KDTree  # slow to import

    return KDTree(points, leaf_size, compact_nodes=False, balanced_tree=False)
