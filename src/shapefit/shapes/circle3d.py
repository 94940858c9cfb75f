"""The circle in space."""

import math

from numpy.typing import ArrayLike

from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, choose, cross, from_axes, join, load, norm, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._directions import TINY, upright
from ._fields import Direction, Length, Position
from ._ring import Ring, bending, circle_along, mean_height, moved, polar, ring_of, turning
from ._shape import Shape
from ._sizes import Circular


@inlined
def _pose(fields: Floats) -> Ring:
    return ring_of(load(fields, 0, 3), load(fields, 3, 3), fields[6])


@inlined
def _measure(p: Vec, ring: Ring) -> tuple[float, Vec]:
    own, rho, radial = polar(p, ring)
    offset = (rho - ring[2]) * radial + join(0.0, 0.0, own[2])
    distance = norm(offset)
    return distance, from_axes(ring[1], offset * (1 / (distance + TINY)))


@inlined
def _row(p: Vec, ring: Ring, k: int) -> Vec:
    """The distance in the plane, then out of it: their hypotenuse has a kink at zero."""
    own, rho, radial = polar(p, ring)
    normal = choose(k == 0, radial, join(0.0, 0.0, 1.0))
    residual, bend = choose(k == 0, rho - ring[2], own[2]), bending(normal, normal @ radial, ring)
    return join(-normal[0], -normal[2], turning(own, normal, ring), bend, residual)


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    shift = join(delta[0], 0.0, delta[1])
    center, normal, radius = moved(_pose(fields), shift, load(delta, 2, 3), delta[5])
    store(out, 0, join(center, normal, abs(radius)))


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    normal = load(direction, 0, 3)
    center, radius = circle_along(sample, normal)
    store(out, 0, join(center + normal * mean_height(sample, normal), normal, radius))


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    first = load(points, 0, 3)
    u, v = load(points, 3, 3) - first, load(points, 6, 3) - first
    normal = cross(u, v)
    offset = cross((u @ u) * v - (v @ v) * u, normal) / (2 * (normal @ normal))
    store(out, 0, join(first + offset, unit(normal), norm(offset)))
    return norm(offset) < math.inf


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    store(out, 0, join(load(fields, 0, 3), upright(load(fields, 3, 3), 3), fields[6]))
    return status.OK


class Circle3D(Shape, Circular):
    """A circle in space. The largest component of a fit's `normal` is positive.

    >>> import shapefit as sf
    >>> sf.Circle3D((0, 0, 0), (0, 0, 1), 2).distance([(5, 0, 4)]).tolist()
    [5.0]
    """

    name, dimension = "circle3d", 3
    center = Position()
    normal = Direction()
    radius = Length()

    _grows = "radius"
    _advice = dict.fromkeys((status.COLLINEAR, status.AT_INFINITY), "fit a line")

    def __init__(self, center: ArrayLike, normal: ArrayLike, radius: float) -> None:
        self._assign(center, normal, radius)

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return Geometry(
            pose=_pose,
            measure=_measure,
            row=_row,
            rows=2,
            retract=_retract,
            canonicalize=_canonicalize,
            guess=_guess,
            finalists=1,
            solve_minimal=_solve_minimal,
            sample_size=3,
            span=2,
        )
