"""The ellipse in space.

Within its plane it is measured and stepped as a plane ellipse is, so a round one is not singular.
Three more parameters lift and tilt that plane.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..errors import FitError
from ..jit.compiler import inlined
from ..jit.memory import Floats, after, scratch
from ..jit.vectors import (
    Vec,
    choose,
    cross,
    from_axes,
    head,
    into_axes,
    join,
    last,
    load,
    norm,
    store,
    unit,
)
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._directions import TINY, across, from_across, upright
from ._ellipsoidal import Pose as FlatPose
from ._ellipsoidal import check_bounded, near_equal_axes
from ._fields import MOST_SKEW, UNIT_ROUNDING, Direction, Lengths, Position
from ._ring import circle_along, mean_height, regression, unweighted
from ._shape import Shape
from ._sizes import Elliptic
from .ellipse import Ellipse

Pose = tuple[Vec, Vec, FlatPose]  # the centre; axes (major, minor, normal); the plane ellipse

_FLAT: Any = Ellipse._geometry(2)
_flat_pose, _flat_measure, _flat_root_step = _FLAT.pose, _FLAT.measure, _FLAT.root_step
_flat_row, _flat_retract = _FLAT.row, inlined(_FLAT.retract)
_flat_from_coefficients = inlined(_FLAT.from_coefficients)


@inlined
def _flatten(fields: Floats, out: Floats) -> None:
    """The fields of the plane ellipse, in its own axes."""
    store(out, 0, join(0.0, 0.0, load(fields, 9, 2), 0.0))


@inlined
def _pose(fields: Floats) -> Pose:
    normal, flat = load(fields, 3, 3), scratch(5)
    _flatten(fields, flat)
    minor = unit(cross(normal, load(fields, 6, 3)))
    axes = join(cross(minor, normal), minor, normal)
    return load(fields, 0, 3), axes, _flat_pose(flat)


@inlined
def _root_step(p: Vec, pose: Pose, root: float) -> float:
    better: float = _flat_root_step(head(into_axes(pose[1], p - pose[0])), pose[2], root)
    return better


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    own = into_axes(pose[1], head(p) - pose[0])
    within, outward = _flat_measure(join(head(own), last(p)), pose[2])
    offset = join(within * outward, own[2])
    distance = norm(offset)
    return distance, from_axes(pose[1], offset * (1 / (distance + TINY)))


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    """The distance in the plane, then out of it: their hypotenuse has a kink at zero."""
    own = into_axes(pose[1], head(p) - pose[0])
    flat = join(head(own), last(p))
    within, outward = _flat_row(flat, pose[2], 0), _flat_measure(flat, pose[2])[1]
    in_plane = join(0.0, head(within), own[2] * outward, last(within))
    return choose(k == 0, in_plane, join(-1.0, 0.0, 0.0, 0.0, 0.0, 0.0, -head(own), own[2]))


@inlined
def _place(origin: Vec, axes: Vec, flat: Floats, out: Floats) -> None:
    """Store a plane ellipse, laid into the plane of the first two axes."""
    center = origin + from_axes(axes, join(load(flat, 0, 2), 0.0))
    direction = from_axes(axes, join(math.cos(flat[4]), math.sin(flat[4]), 0.0))
    store(out, 0, join(center, axes[6], axes[7], axes[8], unit(direction), load(flat, 2, 2)))


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    (center, axes, _), flat, stepped = _pose(fields), scratch(5), scratch(5)
    _flatten(fields, flat)
    _flat_retract(flat, after(delta, 1), stepped)
    normal = unit(from_axes(axes, join(-load(delta, 6, 2), 1.0)))
    minor = unit(cross(normal, from_axes(axes, join(1.0, 0.0, 0.0))))
    tilted = join(cross(minor, normal), minor, normal)
    _place(center + delta[0] * load(fields, 3, 3), tilted, stepped, out)


@inlined
def _conic_row(p: Vec, normal: Vec) -> Vec:
    q = across(normal, p)
    return join(1.0, q, q[0] * q[0] - q[1] * q[1], q[0] * q[1], q @ q)


_conic_of_unit_trace = regression(_conic_row, 6)


@inlined
def _plane_through(sample: Cloud, normal: Vec) -> tuple[Vec, Vec]:
    """The point of the sample's plane that is nearest the origin, and the axes of `across`."""
    axes = join(from_across(normal, join(1.0, 0.0)), from_across(normal, join(0.0, 1.0)), normal)
    return normal * mean_height(sample, normal), axes


@inlined
def _seen_along(sample: Cloud, normal: Vec, out: Floats) -> bool:
    """The algebraic ellipse of the points as seen along the normal, if it is one."""
    x, a, flat = _conic_of_unit_trace(sample, normal), scratch(6), scratch(5)
    store(a, 0, join(x[0], x[1], x[2], 1 + x[3], x[4], 1 - x[3]))
    is_ellipse: bool = _flat_from_coefficients(a, flat) == status.OK
    origin, axes = _plane_through(sample, normal)
    _place(origin, axes, flat, out)
    return is_ellipse


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    """An ellipse, and for a rough arc, whose algebraic fit may be a hyperbola, a circle."""
    normal = load(direction, 0, 3)
    if variant == 0:
        _seen_along(sample, normal, out)
    else:
        center, radius = circle_along(sample, normal)
        origin, axes = _plane_through(sample, normal)
        store(out, 0, join(origin + center, normal, axes[0], axes[1], axes[2], radius, radius))


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    first, normal = load(points, 0, 3), join(0.0, 0.0, 0.0)
    for i in range(1, 4):
        other = cross(load(points, 3 * i, 3) - first, load(points, 3 * i + 3, 3) - first)
        normal = normal + other * math.copysign(1.0, other @ normal)
    return _seen_along(unweighted(points, 5, scratch(5)), unit(normal), out)


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    (center, axes, _), semi_axes = _pose(fields), load(fields, 9, 2)
    is_turned = semi_axes[0] < semi_axes[1]
    major = from_axes(axes, choose(is_turned, join(0.0, 1.0, 0.0), join(1.0, 0.0, 0.0)))
    descending = choose(is_turned, join(semi_axes[1], semi_axes[0]), semi_axes)
    store(out, 0, join(center, upright(load(fields, 3, 3), 3), upright(major, 3), descending))
    return check_bounded(semi_axes, result)


class _InPlane(Direction):
    """A direction across the normal, about which it can only turn."""

    fixed_with = "normal"

    def freedom(self, dimension: int) -> int:
        return 1


class Ellipse3D(Shape, Elliptic):
    """An ellipse in space. `direction` is that of the major semi-axis, which comes first.

    In a fit, the largest components of `normal` and `direction` are positive.

    >>> import shapefit as sf
    >>> cut = sf.Ellipse3D((0, 0, 0), normal=(0, 0, 1), direction=(1, 0, 0), semi_axes=(5, 2))
    >>> round(cut.distance((8, 0, 4)).item(), 9)
    5.0
    """

    name, dimension = "ellipse3d", 3
    center = Position()
    normal = Direction()
    direction = _InPlane()
    semi_axes = Lengths(2)

    _advice = dict.fromkeys(
        (status.AT_INFINITY, status.NOT_CONVERGED),
        "a parabola or a hyperbola may fit better: cover more of the ellipse, or fit a circle3d",
    ) | {status.COLLINEAR: "fit a line"}

    def __init__(
        self, center: ArrayLike, normal: ArrayLike, direction: ArrayLike, semi_axes: ArrayLike
    ) -> None:
        self._assign(center, normal, direction, semi_axes)
        normal, direction, (a, b) = self.normal, self.direction, self.semi_axes
        if abs(skew := normal @ direction) > MOST_SKEW:
            raise FitError("direction must be perpendicular to normal")
        if a < b:
            self._assign(center, normal, np.cross(normal, direction), (b, a))
        elif abs(skew) > UNIT_ROUNDING:
            self._assign(center, normal, direction - skew * normal, (a, b))

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return Geometry(
            pose=_pose,
            measure=_measure,
            root_step=_root_step,
            row=_row,
            rows=2,
            retract=_retract,
            canonicalize=_canonicalize,
            guess=_guess,
            variants=2,
            finalists=2,
            solve_minimal=_solve_minimal,
            sample_size=5,
            span=2,
        )

    @staticmethod
    def _unfixed(values: Array, factors: Array) -> dict[str, ArrayLike]:
        is_round = near_equal_axes(values[:, 9:], factors[:, 9:])
        return {"direction": is_round * 1.0} if is_round.any() else {}
