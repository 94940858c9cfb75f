"""The extents of explicit and parametric models, in the coordinates that their formulas take."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from .base import Extent, length_of
from .borders import Spill, span_of, without_strays
from .meshes import Mesh, area_of, compacted, subdivided
from .region import bounds_of, region_of

_VERTICES = 2048  # of a curve: about one a pixel
_NODES = 32  # of a surface's mesh, each way
_SAG = 2e-3  # of the points' range in each column
_OUT_OF_SIGHT = 1.0  # ranges beyond the points; a graph that goes farther is on its way to a pole


def extent_of_parametric(shape: Any, points: Array, spill: Spill) -> Extent:
    count = np.size(shape.coordinate(points[0]))
    kind = Trace if count == 1 else Drape if (count, points.shape[1]) == (2, 3) else Extent
    return kind(shape, points, spill)


class _Parametric(Extent):
    @cached_property
    def _coordinates(self) -> Array:
        own = self.shape.coordinate(self._points).reshape(len(self._points), -1)
        return np.asarray(own[np.isfinite(own).all(axis=1)])

    @cached_property
    def _box(self) -> tuple[Array, Array]:
        """The middle and the range of the points in each column, whose units may differ."""
        low, high = bounds_of(self._points)
        return (low + high) / 2, np.where(high > low, high - low, (high - low).max() or 1.0)

    def _at(self, *coordinates: Array) -> Array:
        with np.errstate(all="ignore"):  # a user's formula may not be defined everywhere
            return np.asarray(self.shape.at(*coordinates))


class Trace(_Parametric):
    """Part of a curve."""

    @cached_property
    def paths(self) -> list[Array]:
        rising, is_graph = np.sort(self._coordinates[:, 0]), hasattr(self.shape, "is_graph")
        if not len(rising):
            return []
        # An arc of a closed curve may run across the ends of its formula's range.
        is_cut = np.diff(rising) > (np.inf if is_graph else np.ptp(rising) / 2)
        cuts = np.flatnonzero(is_cut & (len(rising) > _NODES)) + 1
        paths = []
        for piece in np.split(rising, cuts):
            low, high = span_of(piece, Spill(0, self._spill.clutter))
            dense = piece[(low < piece) & (piece < high)][:: 1 + len(piece) // _VERTICES]
            path = self._at(np.union1d(np.linspace(low, high, _VERTICES), dense))
            is_seen = (abs(path - self._box[0]) / self._box[1] < 0.5 + _OUT_OF_SIGHT).all(axis=1)
            is_seen |= (not is_graph) & np.isfinite(path).all(axis=1)
            edges = np.flatnonzero(np.diff(is_seen, prepend=False, append=False)).reshape(-1, 2)
            paths += [path[start:stop] for start, stop in edges if stop > start + 1]
        return paths[::-1] if len(cuts) else paths

    @property
    def ends(self) -> Array | None:
        return np.array([self.paths[0][0], self.paths[-1][-1]]) if self.paths else None

    @property
    def length(self) -> float:
        return length_of(self.paths)


class Drape(_Parametric):
    """Part of a surface."""

    @cached_property
    def _mesh(self) -> Mesh:
        own, clutter = self._coordinates, self._spill.clutter
        low, high = bounds_of(own) if len(own) else np.zeros((2, 2))
        sides = np.where(high > low, high - low, 1.0)

        def place(chart: Array) -> Array:
            return self._at(*(low + chart * sides).T)

        nodes = np.array([*itertools.product(np.linspace(0, 1, _NODES), repeat=2)])
        unit = without_strays((own - low) / sides, clutter)
        region = region_of(unit, Spill(0, clutter), nodes, bounds=(0, 1))
        chart, triangles = subdivided(
            region, lambda at: (place(at) - self._box[0]) / self._box[1], _SAG
        )
        vertices = place(chart)
        return compacted(vertices, triangles[np.isfinite(vertices[triangles]).all(axis=(1, 2))])

    @property
    def area(self) -> float:
        return area_of(self._mesh)

    def mesh(self) -> Mesh:
        return compacted(*self._mesh)
