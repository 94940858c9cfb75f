"""The line, in any dimension."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..jit.compiler import inlined
from ..jit.memory import Floats, after, scratch_matrix
from ..jit.vectors import Vec, join, largest, load, norm, sqrt, store, unit, unit_axis
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.linalg import top_eigenvector
from ..solvers.scatter import covariance_of
from ..solvers.state import FunctionTable, ResultBuffer
from ._directions import TINY, across, from_across, upright
from ._fields import Direction, Position
from ._quadric import parse_coefficients
from ._shape import MOST_COLUMNS, Shape

Pose = tuple[Vec, Vec]

_TIED = 1e-13  # relative; eigenvalues of a summed scatter are no more exact
_EXACT = 1e-9  # of the largest error; its square is lost beside that one's, yet it can divide


@inlined
def _measure_in_plane(p: Vec, pose: Pose) -> tuple[float, Vec]:
    point, direction = pose
    left = join(-direction[1], direction[0])
    return (p - point) @ left, left


@inlined
def _measure_in_space(p: Vec, pose: Pose) -> tuple[float, Vec]:
    point, direction = pose
    offset = p - point - ((p - point) @ direction) * direction
    distance = norm(offset)
    return distance, offset * (1 / (distance + TINY))


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    point, direction = pose
    offset = across(direction, p - point)
    shift = -unit_axis(k, offset)
    return join(shift, shift * ((p - point) @ direction), offset[k])


@inlined
def weighted_foot(offset: Vec, direction: Vec, errors: Vec, k: int) -> tuple[Vec, float]:
    """York's problem (1966) in any dimension, for a point at `offset` from the line.

    Returns g, where g·offset is the residual along axis k in units of its error, and how far
    along `direction` the most likely true point lies.
    """
    floor = _EXACT * largest(errors)
    weights = 1.0 / sqrt(errors * errors + floor * floor)
    scaled = weights * direction
    pull = weights * scaled * (1 / (scaled @ scaled))
    return weights * unit_axis(k, offset) - scaled[k] * pull, pull @ offset


@inlined
def _axis_row(p: Vec, errors: Vec, pose: Pose, k: int) -> Vec:
    point, direction = pose
    along = (p - point) @ direction
    offset = p - point - along * direction
    gradient, further = weighted_foot(offset, direction, errors, k)
    shift = -across(direction, gradient)
    return join(shift, shift * (along + further), gradient @ offset)


def _line_geometry(d: int) -> Geometry:
    sideways = d - 1

    @inlined
    def pose(fields: Floats) -> Pose:
        return load(fields, 0, d), load(fields, d, d)

    def estimate(model: FunctionTable, result: ResultBuffer, method: int) -> int:
        """The centroid and the first singular vector (Pearson, 1901)."""
        covariance, stats = scratch_matrix(d, d), result.stats
        covariance_of(result, covariance)
        store(result.local, 0, load(result.anchor, 0, d))
        top, following = top_eigenvector(covariance, after(result.local, d))
        direction, cost = load(result.local, d, d), 0.0
        for i in range(1, d + 1):
            offset = across(direction, load(result.factor.data, i * (d + 1) + 1, d))
            cost += offset @ offset
        stats.cost = cost
        is_tied = following > top * (1 - _TIED) - stats.rounding * stats.spread / 2
        return status.NOT_UNIQUE if is_tied else status.OK

    def retract(fields: Floats, delta: Floats, out: Floats) -> None:
        point, direction = pose(fields)
        shift = from_across(direction, load(delta, 0, sideways))
        tilt = from_across(direction, load(delta, sideways, sideways))
        store(out, 0, join(point + shift, unit(direction + tilt)))

    def solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
        first, second = pose(points)
        store(out, 0, join(first, unit(second - first)))
        return norm(second - first) > 0

    def canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
        point, direction = pose(fields)
        point = point + ((load(result.anchor, 0, d) - point) @ direction) * direction
        direction = upright(direction, d)
        backward = load(result.travel, 0, d) @ direction < 0
        store(out, 0, join(point, 0.0 - direction if backward else direction))
        return status.OK

    return Geometry(
        pose=pose,
        measure=_measure_in_plane if d == 2 else _measure_in_space,
        row=_row,
        rows=sideways,
        axis_row=_axis_row,
        retract=retract,
        canonicalize=canonicalize,
        estimate=estimate,
        linear=True,
        solve_minimal=solve_minimal,
        sample_size=2,
        span=1,
    )


class Line(Shape):
    """A line in two or more dimensions. In 2D, distances are positive to its left.

    A fit's `point` is the centroid, and its `direction` runs from the first point toward the last.

    >>> import shapefit as sf
    >>> line = sf.fit(sf.Line, [(0, 1), (1, 3), (2, 5)]).shape
    >>> round(line.slope, 9), round(line.intercept, 9)
    (2.0, 1.0)
    """

    name, dimension = "line", None
    point = Position(slides=1)
    direction = Direction()

    _methods = ("geometric", "direct")
    _advice = {status.NOT_UNIQUE: "they spread equally in two directions"}

    def __init__(self, point: ArrayLike, direction: ArrayLike) -> None:
        self._assign(point, direction)

    def _offset_fields(self, distance: float) -> dict[str, Any]:
        x, y, dx, dy = self._planar("sides to offset it to")
        return {"point": (x - distance * dy, y + distance * dx)}

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return _line_geometry(columns)

    def at(self, t: ArrayLike) -> Array:
        """The points that lie `t` along the line from `point`."""
        points: Array = self.point + np.multiply.outer(real_array(t, "t"), self.direction)
        return points

    def coordinate(self, points: ArrayLike) -> Array:
        """How far along the line from `point` each point lies."""
        return self._coordinate(points, self.point, self.direction)

    def _planar(self, what: str) -> list[float]:
        if len(self.point) != 2:
            raise FitError(f"only a line in 2D has {what}")
        return list(self._values.tolist())

    @property
    def slope(self) -> float:
        """The b of y = a + b·x; infinite for a vertical line."""
        _, _, dx, dy = self._planar("a slope")
        return dy / dx if dx else math.inf

    @property
    def intercept(self) -> float:
        """The a of y = a + b·x."""
        x, y, dx, _ = self._planar("an intercept")
        if dx == 0:
            raise FitError("a vertical line has no intercept; use its point and direction")
        return y - self.slope * x

    @property
    def coefficients(self) -> Array:
        """The `a` for which (x, y, 1)·a is the signed distance."""
        x, y, dx, dy = self._planar("coefficients")
        return np.array([-dy, dx, dy * x - dx * y])

    @classmethod
    def from_coefficients(cls, a: ArrayLike) -> Self:
        """The 2D line (x, y, 1)·a = 0."""
        numbers = parse_coefficients(a, 3)
        if not numbers[:2].any():
            raise FitError("these coefficients describe no line")
        nx, ny, offset = numbers / math.hypot(*numbers[:2])
        return cls((-offset * nx, -offset * ny), (ny, -nx))

    def _measure(self, points: Array, out: Array, routine: str = "distances") -> None:
        if self._spec.columns <= MOST_COLUMNS:
            super()._measure(points, out, routine)
        else:
            nearest = self.at(self.coordinate(points))
            out[:] = nearest if routine == "nearest" else np.linalg.norm(points - nearest, axis=1)
