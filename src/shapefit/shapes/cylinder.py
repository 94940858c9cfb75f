"""The cylinder."""

import math

from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..jit.compiler import inlined
from ..jit.memory import Floats, scratch
from ..jit.vectors import Vec, cross, from_axes, join, load, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._directions import upright
from ._fields import Direction, Length, Position
from ._ring import (
    Ring,
    bending,
    circle_along,
    is_one_ring,
    moved,
    polar,
    ring_of,
    turning,
    unweighted,
)
from ._shape import Shape
from ._sizes import Round

# A patch is flat at a radius of so many spreads, with a curvature within so many errors of zero.
_FLAT_RADIUS, _FLAT_ERRORS = 10, 4

_DIRECTIONS = 60  # about 18° apart, which is within the basin of an axis
_FINALISTS = 5  # few points have several minima, whose guesses score alike


@inlined
def _axis_point_near(target: Vec, point: Vec, direction: Vec) -> Vec:
    return point + ((target - point) @ direction) * direction


@inlined
def _pose(fields: Floats) -> Ring:
    point, direction = load(fields, 0, 3), load(fields, 3, 3)
    return ring_of(point - (point @ direction) * direction, direction, fields[6])


@inlined
def _measure(p: Vec, ring: Ring) -> tuple[float, Vec]:
    _, rho, radial = polar(p, ring)
    return rho - ring[2], from_axes(ring[1], radial)


@inlined
def _row(p: Vec, ring: Ring, k: int) -> Vec:
    own, rho, radial = polar(p, ring)
    return join(-radial[0], turning(own, radial, ring), bending(radial, 1.0, ring), rho - ring[2])


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    shift = join(delta[0], 0.0, 0.0)
    point, direction, radius = moved(_pose(fields), shift, load(delta, 1, 3), delta[4])
    point = _axis_point_near(load(fields, 0, 3), point, direction)
    store(out, 0, join(point, direction, abs(radius)))


@inlined
def _along(sample: Cloud, direction: Vec, out: Floats) -> None:
    point, radius = circle_along(sample, direction)
    store(out, 0, join(point, direction, radius))


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    _along(sample, load(direction, 0, 3), out)


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    """The normals, which are noisy, give only the direction; three points give the rest."""
    first, second, third = load(normals, 0, 3), load(normals, 3, 3), load(normals, 6, 3)
    direction = cross(first, second)
    for other in (cross(second, third), cross(third, first)):
        direction = direction + other * math.copysign(1.0, other @ direction)
    _along(unweighted(points, 3, scratch(3)), unit(direction), out)
    return 0 < out[6] < math.inf


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    direction = upright(load(fields, 3, 3), 3)
    point = _axis_point_near(load(result.anchor, 0, 3), load(fields, 0, 3), direction)
    store(out, 0, join(point, direction, fields[6]))
    # The curvature is the last parameter of a step.
    radius, stats = fields[6], result.stats
    is_flat = radius > _FLAT_RADIUS * stats.spread and _FLAT_ERRORS * stats.last_error * radius > 1
    return status.SIMPLER_SHAPE if is_flat or is_one_ring(direction, result) else status.OK


class Cylinder(Shape, Round):
    """A cylinder of endless length.

    A fit's `point` is the point of the axis nearest the centroid, and the largest component of
    its `direction` is positive.

    >>> import shapefit as sf
    >>> sf.Cylinder((0, 0, 0), (0, 0, 1), 2).project([(4, 0, 7)]).round(9).tolist()
    [[2.0, 0.0, 7.0]]
    """

    name, dimension = "cylinder", 3
    point = Position(slides=1)
    direction = Direction()
    radius = Length()

    _grows = "radius"
    _advice = {
        status.COLLINEAR: "fit a line",
        status.COPLANAR: "fit a plane, or a circle3d if they form one ring",
        status.SIMPLER_SHAPE: "they are flat: fit a plane, or to one ring a circle3d, or hold the "
        "direction",
        status.AT_INFINITY: "the points lie on a plane; fit that",
    }

    def __init__(self, point: ArrayLike, direction: ArrayLike, radius: float) -> None:
        self._assign(point, direction, radius)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return Geometry(
            pose=_pose,
            measure=_measure,
            row=_row,
            retract=_retract,
            canonicalize=_canonicalize,
            guess=_guess,
            directions=_DIRECTIONS,
            finalists=_FINALISTS,
            solve_minimal=_solve_minimal,
            sample_size=3,
            needs_normals=True,
            span=3,
        )

    def coordinate(self, points: ArrayLike) -> Array:
        """How far along the axis from `point` each point lies."""
        return self._coordinate(points, self.point, self.direction)
