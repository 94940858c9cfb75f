"""Points linked to their nearest neighbours. The links set the scale, so no spacing is given."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.threads import run_tasks
from .graph_kernels import label_pieces, walk

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Which neighbours to link to. Points strewn along a curve leave wider gaps than on a surface.
_RANKS, _RANKS_FOR_CURVES = range(1, 13), (*range(1, 11), 14, 20)
_BLOCK = 2048
_UNSEEN, _SEEN, _ALLOWED = range(3)


def by_blocks(rows: Rows, function: Callable[[Rows], Array], size: int = _BLOCK) -> Array:
    """`function(rows)`, with temporary arrays that stay small."""
    out = np.empty(len(rows))
    for start in range(0, len(rows), size):
        out[start : start + size] = function(rows[start : start + size])
    return out


def _covariance(offsets: Array) -> Array:
    count = offsets.shape[-2]
    sums = np.ones((1, count)) @ offsets
    covariance: Array = (offsets.mT @ offsets - sums.mT * sums / count) / count
    return covariance


class Graph:
    """Over some rows of a cloud. Its own points are numbered so that neighbours are close."""

    def __init__(self, cloud: Array, rows: Rows, units: Array, for_curves: bool) -> None:
        """`units` holds a length for each column, in which nearness is judged."""
        from scipy.spatial import KDTree

        scaled = cloud.take(rows, 0)
        scaled /= units
        tree = KDTree(scaled, 16, compact_nodes=False, balanced_tree=False)
        order, count = tree.indices, len(rows)
        places = np.empty(count, np.int32)
        places[order] = np.arange(count, dtype=np.int32)
        ranks = [k + 1 for k in (_RANKS_FOR_CURVES if for_curves else _RANKS) if k < count]
        self.links = np.empty((count, len(ranks)), np.int32)

        def link(i: int) -> None:
            block = slice(i * _BLOCK, (i + 1) * _BLOCK)
            nearest = tree.query(scaled.take(order[block], 0), ranks)[1]
            self.links[block] = places.take(nearest, mode="clip")

        run_tasks(link, -(-count // _BLOCK))
        self.rows, self.units = rows[order], units
        self.points = cloud.take(self.rows, 0, scaled, "clip")
        self._marks, self._parents = np.zeros(count, np.int8), places
        self._parents[:] = -1

    def __len__(self) -> int:
        return len(self.points)

    def _walk(self, sources: Rows, passable: int, quorum: int, most: int) -> Rows:
        out = np.empty(min(most, len(self)), np.int64)
        return out[: walk.run(self.links, self._marks, sources, passable, quorum, out)]

    def around(self, sources: Rows, count: int) -> Rows:
        """The sources, and then the points fewest links away, up to `count` in all."""
        found = self._walk(sources, _UNSEEN, 0, count)
        self._marks[found] = _UNSEEN
        return found

    def flood(self, sources: Rows, allowed: Rows, share: float) -> Rows:
        """The allowed points that the sources reach through points with this share of allowed
        neighbours. So it follows neither clutter nor the thin trace of a crossing surface."""
        self._marks[allowed] = _ALLOWED
        found = self._walk(sources, _ALLOWED, round(share * self.links.shape[1]), len(allowed))
        self._marks[allowed] = _UNSEEN
        return found

    def pieces(self, members: Rows) -> Rows:
        """For each member, a number that stands for its connected piece."""
        numbers = np.empty(len(members), np.int64)
        label_pieces.run(self.links, members, self._parents, numbers)
        return numbers

    def farthest(self, rows: Rows) -> Rows:
        """Of the neighbours of each."""
        return np.asarray(self.links[rows, -1], np.int64)

    def gaps(self, rows: Rows, others: Rows) -> Array:
        """The distances between pairs of points."""
        offsets = (self.points.take(rows, 0) - self.points.take(others, 0)) / self.units
        gaps: Array = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) * self.units[0]
        return gaps

    def variances(self, rows: Rows) -> Array:
        """Along the principal axes of these points, falling, in `units`."""
        offsets = (self.points.take(rows, 0) - self.points[rows[0]]) / self.units
        return np.asarray(abs(np.linalg.eigvalsh(_covariance(offsets)))[::-1], np.float64)

    def scatters(self, rows: Rows, nearest: int | None = None) -> Array:
        """The covariance of each of these points with its neighbours, in `units`."""
        neighbours = self.points.take(np.c_[rows, self.links[rows, :nearest]], 0)
        return _covariance((neighbours - self.points[rows, None]) / self.units)

    def thickness(self, rows: Rows, codimension: int) -> Array:
        """The rms distance of each neighbourhood from the flat that fits it."""
        across = np.linalg.eigvalsh(self.scatters(rows))[:, :codimension]
        thickness: Array = np.sqrt(abs(across.sum(1))) * self.units[0]
        return thickness

    def roughness(self, rows: Rows, dimension: int, nearest: int | None = None) -> Array:
        """Near 0 where the neighbourhood is flat and spans `dimension`; near 1 in clutter."""

        def measure(block: Rows) -> Array:
            variances = np.linalg.eigvalsh(self.scatters(block, nearest))[:, ::-1]
            across = variances[:, dimension] + 0.01 * variances[:, 0]
            ratio: Array = across / np.maximum(variances[:, dimension - 1], across + 1e-300)
            return ratio

        return by_blocks(rows, measure)
