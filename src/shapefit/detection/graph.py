"""Points linked to their nearest neighbours. The links set the scale, so no spacing is given."""

import functools

import numpy as np

from ..data.arrays import slices
from ..data.neighbours import tree_of
from ..data.threads import run_tasks
from .found import Mask, Rows
from .kernels.labels import link_both_ways
from .kernels.points import principal_axes
from .points import PointSet, Space

SPARSE = 1.5  # reaches; a neighbourhood this much wider than a surface's belongs to something else

# Enough to connect a random sample. Points strewn along a curve leave wider gaps.
_LINKS_ON_SURFACES, _LINKS_ON_CURVES = 12, 20
_FAR_RANKS = (24, 36, 48, 64)
_BLOCK = 4096  # points that a thread takes at once
_SLENDER = 0.04  # a ratio of variances, below which a neighbourhood does not span that axis
_SMOOTHED = 5  # neighbourhoods
_TUFTED = 0.1  # another, that most neighbourhoods of a face stay below
_TWIG = 0.4  # another, of width to length; points strewn on a sheet give 0.52
_ROUGH = 0.2  # another, above which it is no thinner across a shape than along it


class Graph(PointSet):
    """Over distinct rows of a space. Its own points are numbered so that neighbours are close."""

    def __init__(self, space: Space, codimension: int, rows: Rows) -> None:
        tree = self.tree = tree_of(space.places.take(rows, 0))
        self.rows = rows[tree.indices]
        super().__init__(space, codimension, self.rows)
        self.numbers = np.empty(len(rows), np.int64)  # of the rows as they were given
        self.numbers[tree.indices] = np.arange(len(rows))
        wanted = _LINKS_ON_CURVES if self.dimension == 1 else _LINKS_ON_SURFACES
        self.degree = min(wanted, len(rows) - 1)
        self.nearest = np.empty((len(rows), self.degree + 1), np.int64)  # the point itself first
        self.reaches, self._variances = np.empty(len(rows)), np.empty(self.places.shape)

        def survey(block: slice) -> None:
            gaps, nearest = tree.query(self.places[block], self.degree + 1)
            self.nearest[block], self.reaches[block] = self.numbers[nearest], gaps[:, -1]
            outputs = self._variances[block].ravel(), self.normals[block].ravel()
            principal_axes.run(self.address, self.nearest[block].ravel(), self.degree + 1, *outputs)

        blocks = slices(len(rows), _BLOCK)
        run_tasks(lambda i: survey(blocks[i]), len(blocks))
        self.rounding = space.rounding(self.places, self.normals)
        last, least = self._variances[:, self.dimension - 1], np.finfo(float).tiny
        self.roughness = self._variances[:, self.dimension] / (last + least)
        # By chance a few points of clutter look flat, but not with their neighbours too.
        self.is_rough: Mask = self.roughness[self.nearest[:, :_SMOOTHED]].mean(1) > _ROUGH
        self.is_slender: Mask = last < _SLENDER * self._variances[:, 0]
        """As a wire or a lone scan line is, where surfaces are sought."""

    @property
    def typical_reach(self) -> float:
        """The distance to the last neighbour, on the shapes and not in the clutter."""
        return float(np.median(self.reaches[self.roughness <= np.median(self.roughness)]))

    @functools.cached_property
    def _order(self) -> Rows:
        return np.argsort(self.rows)

    def own_rows(self, rows: Rows) -> Rows:
        """Its numbers for those of these rows of the space that it holds."""
        found = self._order[self.rows.searchsorted(rows, sorter=self._order) % len(self)]
        return np.asarray(found[self.rows[found] == rows])

    def is_tufted(self, rows: Rows) -> bool:
        """Whether most of these points have no smooth neighbourhood."""
        return 2 * int(np.count_nonzero(self.roughness[rows] > _TUFTED)) > len(rows)

    def is_twiggy(self, rows: Rows, width: float) -> bool:
        """Whether their usual neighbourhood is long, and spreads sideways by under `width`."""
        lengthwise, sideways = self._variances[rows][:, [0, self.dimension - 1]].T
        return bool(np.median(sideways / lengthwise) < _TWIG and np.median(sideways) < width**2)

    def stretch(self, rows: Rows) -> None:
        """Make the last links of these points long, to reach across the gaps between scan lines."""
        ranks = [rank for rank in _FAR_RANKS if rank <= len(self)]
        self.nearest[rows, -len(ranks) :] = self.numbers[
            self.tree.query(self.places[rows], ranks)[1]
        ]

    def links(self) -> tuple[Rows, Rows]:
        """Where each point's links begin, and all the links.

        Sparse clutter all around a small shape has its nearest points on that. Were they linked
        back, the shape would pay for a border many times its own.
        """
        least = self.reaches * self.is_rough / SPARSE
        first, room = np.zeros(len(self) + 1, np.int64), np.empty(len(self), np.int64)
        links = np.empty(2 * self.degree * len(self), np.int64)
        link_both_ways.run(self.nearest, self.reaches, least, first, room, links)
        return first, links[: first[-1]].copy()
