"""A shape with the points that bear it."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import spread_rows
from ..errors import FitError
from ..fitters.base import Fitter
from .graph import Graph, Rows, by_blocks

SAMPLE = 256
_BLOCK = 2**14
_NEIGHBOURS = 6


def freedom_of(fitter: Fitter) -> int:
    return getattr(fitter, "freedom", fitter.min_points * fitter.codimension)


def dimension_of(fitter: Fitter) -> int:
    return fitter.columns - fitter.codimension


def thinned(rows: Rows, count: int = SAMPLE) -> Rows:
    return rows if len(rows) <= count else rows[spread_rows(len(rows), count)]


def breadth(graph: Graph, rows: Rows, dimension: int) -> float:
    """The standard deviation of the points along the last of their `dimension` widest axes."""
    return math.sqrt(graph.variances(thinned(rows))[dimension - 1]) * float(graph.units[0])


@dataclasses.dataclass(slots=True)
class Patch:
    fitter: Fitter
    shape: Any
    noise: float  # the rms distance
    band: float  # the largest distance of an inlier
    rows: Rows  # in a graph

    def residuals(self, points: Array) -> Array:
        return self.fitter.distance(self.shape, points)

    def distances(self, graph: Graph, rows: Rows) -> Array:
        return by_blocks(rows, lambda part: abs(self.residuals(graph.points.take(part, 0))), _BLOCK)

    def feet(self, points: Array) -> Array:
        try:
            feet: Array = self.shape.project(points)
        except FitError:  # an equation with no solution near the points
            return points
        return feet

    def cosines(self, points: Array, directions: Array) -> Array:
        """Between the shape's normal at each point and a unit direction, without sign."""
        step = self.band * directions
        return abs(self.residuals(points + step) - self.residuals(points - step)) / (2 * self.band)

    def slimness(self, graph: Graph) -> float:
        return breadth(graph, self.rows, dimension_of(self.fitter)) / self.noise

    def correlation(self, points: Array, units: Array) -> float:
        """Of residuals that are neighbours along the shape: 0 for noise, 1 for a form it misses."""
        from scipy.spatial import KDTree

        feet = self.feet(points)
        misses = (points - feet) / self.noise
        is_near = np.einsum("ij,ij->i", misses, misses) < 16
        feet, misses = feet[is_near] / units, misses[is_near]
        if len(feet) <= 2 * _NEIGHBOURS:
            return 0.0
        neighbours = KDTree(feet, balanced_tree=False).query(feet, _NEIGHBOURS + 1)[1][:, 1:]
        products = np.einsum("ij,ikj->", misses, misses[neighbours]) / _NEIGHBOURS
        return min(float(products / (np.vdot(misses, misses) + 1e-9)), 0.999)
