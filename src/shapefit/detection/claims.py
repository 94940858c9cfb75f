"""Which patch owns each point: the one under which the point is likeliest."""

import math

import numpy as np
from numpy.typing import NDArray

from .graph import Graph, Mask, Rows
from .growth import Grower
from .patches import Patch, breadth, thinned

_FREE = -1
_HALO = 2  # in bands: the tails of a shape's noise, which must not pass for shapes of their own
_OUT_OF_BAND = 1e4  # a cost above that of any inlier
_PRECISE = 4096  # points for the fit by which a patch competes


def _joined(grower: Grower, first: Patch, second: Patch) -> Patch | None:
    """One shape for both, if it fits each about as well as its own."""
    if first.fitter.codimension != second.fitter.codimension:
        return None
    graph, chooser = grower.graph, grower.chooser
    small, large = sorted((first, second), key=lambda part: len(part.rows))
    gap = np.median(large.distances(graph, thinned(small.rows)))
    if gap > 10 * large.band + breadth(graph, small.rows, grower.dimension):
        return None
    joint = chooser.choose(graph, np.r_[first.rows, second.rows], large, thorough=True)
    for part in (small, large):
        allowed = 1.7 * max(part.noise, large.noise)
        if not joint or np.quantile(joint.distances(graph, thinned(part.rows)), 0.8) > allowed:
            return None
    return joint and chooser.refit(joint, graph, joint.rows, _PRECISE)


class Claims:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.patches: list[Patch] = []
        self.owners = np.full(len(graph), _FREE, np.int32)
        self._costs = np.full(len(graph), np.inf, np.float32)

    def is_free(self, rows: Rows) -> Mask:
        is_free: Mask = self.owners[rows] == _FREE
        return is_free

    def free_rows(self) -> Rows:
        return np.flatnonzero(self.owners == _FREE)

    def add(self, grower: Grower, patch: Patch) -> None:
        """First join to it the patches that it continues."""
        patch = grower.chooser.refit(patch, self.graph, patch.rows, _PRECISE) or patch
        while True:
            rows = grower.flood(patch, 2 * len(patch.rows), _HALO)
            for number in self._touching(rows):
                if joint := _joined(grower, patch, self.patches[number]):
                    self._release(number)
                    patch = joint
                    break
            else:
                break
        self.patches.append(patch)
        patch.rows = self._contest(len(self.patches) - 1, rows)

    def _touching(self, rows: Rows) -> list[int]:
        """The owners of points up to two links away."""
        numbers: set[int] = set()
        for _ in range(3):
            owners = self.owners[rows]
            numbers.update(np.unique(owners[owners != _FREE]).tolist())
            rows = self.graph.farthest(rows)
        return sorted(numbers)

    def _release(self, number: int) -> None:
        rows = self.patches[number].rows
        rows = rows[self.owners[rows] == number]
        self.owners[rows], self._costs[rows] = _FREE, np.inf

    def _contest(self, number: int, rows: Rows) -> Rows:
        """Give the patch those of the points whose negative log-likelihood it lowers."""
        patch = self.patches[number]
        distances = patch.distances(self.graph, rows)
        costs = (distances / patch.noise) ** 2 / 2 + math.log(patch.noise / self.graph.units[0])
        costs[distances > patch.band] += _OUT_OF_BAND
        wins = costs < self._costs[rows]
        self.owners[rows[wins]], self._costs[rows[wins]] = number, costs[wins]
        won: Rows = rows[wins]
        return won

    def adopt(self, grower: Grower) -> None:
        """Offer each point to its nearest neighbours' patches: floods stop short of corners."""
        graph = self.graph
        for nearest in graph.links.T[:6]:
            owners = self.owners[nearest]
            rows = np.flatnonzero((owners != _FREE) & (owners != self.owners))
            beside = nearest[rows].astype(np.int64)
            is_close = graph.gaps(rows, beside) <= graph.gaps(beside, graph.farthest(beside))
            rows, owners = rows[is_close], self.owners[beside[is_close]]
            for number, group in enumerate(grouped(owners, len(self.patches))):
                if len(group):
                    self._contest(number, grower.agreeing(self.patches[number], rows[group]))


def grouped(numbers: NDArray[np.int32], count: int) -> list[Rows]:
    """Where each number from 0 to `count` - 1 is found, in rising order."""
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.searchsorted(numbers[order], np.arange(count)))[1:]
