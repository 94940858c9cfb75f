"""Points taken from a CAD mesh lie on exact facets, where its author meant one curved face.

Facets are to a surface what rounding is to a number, so they are given the same floor of noise.
"""

import collections
import math

import numpy as np

from ..data.arrays import Array
from .labelling import Labelling

_SHARPEST = math.cos(math.radians(15.5))  # the crease between the facets of 24 sides
_PARALLEL = math.cos(math.radians(0.1))
_NARROWEST = 0.01  # reaches; one row of points lies in any plane
_FEWEST = 6  # facets: a quarter turn of 24 sides
_ALIKE = 2.5  # facets of one face differ in width by less than this factor
# A facet of width w, at an angle θ to the next, lies an rms of wθ/√3 from that one's plane, and of
# wθ/27 from the best arc. Twice that is its floor, so that it gains nothing by being exact.
_FLOOR = 2 * math.sqrt(3) / 27
_MARGIN, _BAND = 2, 3  # in the misfits of a curved region: its floor, and where its facets lie
_SPREADS = 2  # links across which a floor reaches the facets that were too narrow to find


class _Faces:
    def __init__(self, labelling: Labelling) -> None:
        self._graph, self._shapes = labelling.graph, labelling.hypotheses
        self.regions, objective = labelling.regions(), labelling.objective
        self.is_exact = {label: objective.is_sharp(self._shapes[label]) for label in self.regions}
        self._normals = {
            label: self._graph.normal(rows)
            for label, rows in self.regions.items()
            if self.is_exact[label]
            and self._shapes[label].family.is_flat
            and self._graph.half_width(rows) > _NARROWEST * objective.reach
        }

    def gap(self, own: int, other: int) -> float:
        """The rms distance of one region's points from another's shape."""
        return math.sqrt(self._graph.variance(self._shapes[other].values, self.regions[own]))

    def are_facets(self, own: int, other: int) -> bool:
        if own not in self._normals or other not in self._normals:
            return False
        is_smooth = _SHARPEST < abs(self._normals[own] @ self._normals[other]) < _PARALLEL
        return bool(is_smooth) and 1 / _ALIKE < self.gap(own, other) / self.gap(other, own) < _ALIKE

    def lies_in(self, own: int, other: int) -> bool:
        """Whether it is one facet in a curved region, whose others are too narrow to find."""
        curved = self._shapes[other]
        if own not in self._normals or self.is_exact[other] or curved.family.is_flat:
            return False
        return self.gap(own, other) < _BAND * curved.misfit


def facet_floors(labelling: Labelling) -> Array:
    """For each point of an exact cloud, the noise that faceting adds; mostly zero."""
    faces, shapes = _Faces(labelling), labelling.hypotheses
    floors, partners = np.zeros(len(shapes) + 1), collections.defaultdict(list)  # clutter last
    for pair in labelling.borders():
        for own, other in (pair, pair[::-1]):
            if faces.are_facets(own, other):
                partners[own].append(other)
            elif faces.lies_in(own, other):
                floors[own] = _MARGIN * shapes[other].misfit
    for own, others in partners.items():
        if len(others) > 1:  # two faces alone are a crease
            chain, floor = [own, *others], _FLOOR * max(faces.gap(own, other) for other in others)
            floors[chain] = np.maximum(floors[chain], floor)
    if np.count_nonzero(floors) < _FEWEST:
        return np.zeros(len(labelling.graph))
    is_open = np.ones(len(floors), bool)
    for label, is_exact in faces.is_exact.items():
        is_open[label] = floors[label] > 0 or not is_exact
        floors[label] = floors[label] if is_exact else _MARGIN * shapes[label].misfit
    by_point: Array = floors[labelling.label]
    for _ in range(_SPREADS):
        by_point = by_point[labelling.graph.nearest].max(1) * is_open[labelling.label]
    return by_point
