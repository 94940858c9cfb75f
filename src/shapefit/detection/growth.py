"""Grow a patch from a seed, with a rising order of model (Besl and Jain, 1988)."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from .choice import Chooser
from .graph import Graph, Mask, Rows, by_blocks
from .patches import Patch, dimension_of

_ROUNDS = 200
_TILT = math.cos(math.radians(35))  # the most by which a given normal may differ


@dataclasses.dataclass(slots=True)
class Grower:
    """Works on the graph of all the points, or on that of a sample."""

    graph: Graph
    chooser: Chooser
    is_free: Callable[[Rows], Mask]
    normals: Callable[[Rows], Array] | None
    sparseness: float = 1  # how many points each of the graph's stands for

    def on_sample(self, rows: Rows, count: int, rng: np.random.Generator) -> "Grower":
        chosen = rng.choice(rows, count, replace=False)
        sample, normals = (
            Graph(self.graph.points, chosen, self.graph.units, self.dimension == 1),
            self.normals,
        )
        return Grower(
            sample,
            self.chooser,
            lambda own: self.is_free(sample.rows[own]),
            None if normals is None else lambda own: normals(sample.rows[own]),
            len(rows) / count,
        )

    @property
    def dimension(self) -> int:
        return dimension_of(self.chooser.fitters[0])

    @property
    def seed_size(self) -> int:
        return max(16 * self.dimension, 3 * self.chooser.fitters[-1].min_points)

    def agreeing(self, patch: Patch, rows: Rows, widening: float = 1) -> Rows:
        """The rows in the band whose normals, if there are any, suit the shape."""
        rows, normals = (
            rows[patch.distances(self.graph, rows) <= widening * patch.band],
            self.normals,
        )
        if normals is None or patch.fitter.codimension > 1:
            return rows
        cosines = by_blocks(
            rows, lambda part: patch.cosines(self.graph.points[part], normals(part))
        )
        return rows[~(cosines < _TILT)]

    def flood(self, patch: Patch, most: int, widening: float = 1) -> Rows:
        """The connected points in the band, free or not, among the `most` around the patch."""
        near = self.agreeing(patch, self.graph.around(patch.rows, most), widening)
        # Where two curves cross, half of the neighbours are the other's.
        return self.graph.flood(patch.rows, near, 0.55 if self.dimension > 1 else 0.33)

    def grow(
        self,
        rows: Rows,
        patch: Patch | None = None,
        *,
        expected: int = 0,
        thorough: bool = False,
        noisiest: float = math.inf,
    ) -> Patch | None:
        """Refit and flood in turn. The model is chosen anew when the patch doubles or stalls."""
        graph, chosen_at, largest, is_stalled = self.graph, 0, 0, False
        for _ in range(_ROUNDS):
            is_due = is_stalled or len(rows) > 2 * chosen_at
            following = self.chooser.refit(patch, graph, rows) if patch and not is_due else None
            if following is None:
                following, chosen_at = self.chooser.choose(graph, rows, patch, thorough), len(rows)
            if following is None or following.noise > noisiest:
                return None
            patch = following
            if patch.slimness(graph) < (3 if len(rows) > 64 else 2):  # it is swallowing clutter
                break
            rows = self.flood(patch, max(3 * len(rows), 2 * expected))
            patch.rows = rows = rows[self.is_free(rows)]
            if len(rows) < 2 * patch.fitter.min_points:
                return None
            is_stalled, largest = len(rows) <= 1.01 * largest, max(largest, len(rows))
            if is_stalled and (is_due or abs(len(rows) - chosen_at) < 0.05 * len(rows)):
                break
        return patch
