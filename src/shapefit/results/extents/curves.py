"""The extents of lines, tracks and closed curves."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ..vectors import frame_about
from .base import Extent, length_of
from .borders import TURN, Spill, arcs_of, share_of_turn, span_of

_DRAWN_STEP = TURN / 360  # a chord then strays by 4·10⁻⁵ of the radius
_FEWEST_STEPS = 64  # so that a shallow arc still shows its bend
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)  # for the length of each step


class Segment(Extent):
    """A line, from its first point to its last. Gaps between them count as covered."""

    @cached_property
    def ends(self) -> Array:
        ends: Array = self.shape.at(span_of(self.shape.coordinate(self._points), self._spill))
        return ends

    @property
    def length(self) -> float:
        return length_of(self.paths)

    @property
    def paths(self) -> list[Array]:
        return [self.ends]


class Journey(Segment):
    """A track. Its points have time as their last column, and its length is in space."""

    @cached_property
    def ends(self) -> Array:
        times = span_of(self._points[:, -1], Spill(0.0, self._spill.clutter))
        return np.column_stack([self.shape.at(times), times])

    @property
    def length(self) -> float:
        return length_of([self.ends[:, :-1]])


class Loop(Extent):
    """A closed curve, along which an angle runs once round."""

    radius: float  # the usual length of a radian

    def at(self, angles: Array) -> Array:
        raise NotImplementedError

    def _angles_of(self, points: Array) -> Array:
        raise NotImplementedError

    def _steps(self, start: float, end: float) -> Array:
        """The angles of the vertices that draw an arc."""
        raise NotImplementedError

    @cached_property
    def arcs(self) -> Array | None:
        """The (start, end) angle of each covered piece; None if the whole curve is covered."""
        return arcs_of(self._angles_of(self._points), self._spill.per(self.radius))

    @property
    def _pieces(self) -> Array:
        return np.array([(0, TURN)]) if self.arcs is None else self.arcs

    @property
    def ends(self) -> Array | None:
        return None if self.arcs is None else self.at(self.arcs.flat[[0, -1]])

    @property
    def coverage(self) -> float:
        return share_of_turn(self.arcs)

    @property
    def paths(self) -> list[Array]:
        return [self.path(*arc) for arc in self._pieces]

    def _skeleton(self) -> list[Array]:
        if self.arcs is None:
            return []
        gaps = np.append(self.arcs.flat[1:], self.arcs[0, 0] + TURN).reshape(-1, 2)
        return [self.path(*gap) for gap in gaps]

    def path(self, start: float, end: float) -> Array:
        """Points along the curve from one angle to another."""
        return self.at(self._steps(start, end) % TURN)


class Arcs(Loop):
    """A circle or an ellipse, in the plane or in space: center + (cos t, sin t)·spokes."""

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        super().__init__(shape, points, spill)
        self.is_circle = hasattr(shape, "radius")
        self.semi_axes = np.array([shape.radius] * 2 if self.is_circle else shape.semi_axes)
        self.radius, self.axes = float(self.semi_axes.mean()), _axes_of(shape)
        self.spokes = self.semi_axes[:, None] * self.axes

    def at(self, angles: Array) -> Array:
        points: Array = self.shape.center + np.c_[np.cos(angles), np.sin(angles)] @ self.spokes
        return points

    def _angles_of(self, points: Array) -> Array:
        feet = points if self.is_circle else self.shape.project(points)
        x, y = (self.axes / self.semi_axes[:, None]) @ (feet - self.shape.center).T
        angles: Array = np.arctan2(y, x)
        return angles

    def _steps(self, start: float, end: float) -> Array:
        count = max(math.ceil((end - start) / _DRAWN_STEP), _FEWEST_STEPS)
        return np.linspace(start, end, count + 1)

    @cached_property
    def length(self) -> float:
        if self.is_circle:
            return self.coverage * TURN * self.radius
        (a, b), total = self.semi_axes, 0.0
        for start, end in self._pieces:
            steps = self._steps(start, end)
            half = (steps[1] - steps[0]) / 2
            t = steps[:-1, None] + half * (1 + _NODES)
            total += half * (np.hypot(a * np.sin(t), b * np.cos(t)) @ _WEIGHTS).sum()
        return float(total)


def _axes_of(shape: Any) -> Array:
    """The directions of the two semi-axes, as rows."""
    if hasattr(shape, "direction"):
        return np.array([shape.direction, np.cross(shape.normal, shape.direction)])
    if hasattr(shape, "normal"):
        return frame_about(shape.normal)[:2]
    cosine, sine = (f(getattr(shape, "angle", 0.0)) for f in (math.cos, math.sin))
    return np.array([(cosine, sine), (-sine, cosine)])


class Sides(Loop):
    """A rectangle. Its angle grows evenly with the way round, from the first corner."""

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        super().__init__(shape, points, spill)
        self.radius = shape.perimeter / TURN
        self._corners = shape.corners[[0, 1, 2, 3, 0]]
        self._bends = np.cumsum([0, *shape.size, *shape.size]) / self.radius

    def at(self, angles: Array) -> Array:
        return np.transpose([np.interp(angles % TURN, self._bends, c) for c in self._corners.T])

    def _angles_of(self, points: Array) -> Array:
        size = self.shape.size
        own = (self.shape.project(points) - self._corners[0]) @ _axes_of(self.shape).T
        side = np.argmin([own[:, 1], size[0] - own[:, 0], size[1] - own[:, 1], own[:, 0]], axis=0)
        way = own.sum(axis=1) / self.radius
        return np.asarray(np.where(side < 2, way, TURN - way))

    def _steps(self, start: float, end: float) -> Array:
        bends = np.concatenate([self._bends[:4] + k * TURN for k in range(3)])
        return np.array([start, *bends[(start < bends) & (bends < end)], end])

    @property
    def length(self) -> float:
        return float(self.coverage * TURN * self.radius)
