"""The torus."""

import math

from numpy.typing import ArrayLike

from ..jit.compiler import inlined
from ..jit.memory import Floats, after, scratch, scratch_integers, scratch_matrix
from ..jit.scalars import larger
from ..jit.vectors import Vec, cross, from_axes, head, join, last, load, norm, store, unit
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.linalg import null_vector, triangulate
from ..solvers.state import Cloud, ResultBuffer
from ._directions import across, from_across, nudged, upright
from ._fields import Direction, Length, Position
from ._ring import (
    Ring,
    axis_point,
    bending,
    circle_along,
    is_one_ring,
    meridian,
    moved,
    polar,
    regression,
    ring_of,
    turning,
    unweighted,
)
from ._shape import Shape
from .sphere import sphere_terms

Pose = tuple[Ring, float]  # the spine, and the tube's radius

_FREEDOM = 7  # a centre, a normal and two radii
_LEAST_BEND = 1e-4  # in local units; it keeps the centre of a straight tube finite
# Noise alone lets a torus beat a sphere by a factor of about exp(χ² / dof).
_LUCKY_CHI2 = 30  # more than its three further parameters gain, even as the best of many starts
_FEWEST_DOF = 10.0  # below it, that bound would refuse true tori
# A tube is straight at a major radius of so many minor ones, if it bends by under so many errors.
_STRAIGHT_RATIO, _STRAIGHT_ERRORS = 30, 3

_DIRECTIONS = 60  # about 18° apart, which is within the basin of an axis
_FINALISTS = 16  # about five for each of the three ways to guess


@inlined
def _pose(fields: Floats) -> Pose:
    return ring_of(load(fields, 0, 3), load(fields, 3, 3), fields[6]), fields[7]


@inlined
def _foot(p: Vec, pose: Pose) -> tuple[float, Vec, Vec, float]:
    """The distance; in own axes, the normal and the point; the normal's outward share."""
    ring, tube = pose
    own, rho, radial = polar(p, ring)
    offset = nudged(join(rho - ring[2], own[2]))
    length = norm(offset)
    way = offset * (1 / length)
    return length - tube, way[0] * radial + join(0.0, 0.0, way[1]), own, way[0]


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    distance, normal, _, _ = _foot(p, pose)
    return distance, from_axes(pose[0][1], normal)


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    distance, normal, own, outward = _foot(p, pose)
    turn, bend = turning(own, normal, pose[0]), bending(normal, outward, pose[0])
    return join(-1.0, -normal[0], -normal[2], turn, bend, distance)


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    ring, tube = _pose(fields)
    center, normal, radius = moved(ring, join(delta[1], 0.0, delta[2]), load(delta, 3, 3), delta[6])
    store(out, 0, join(center, normal, abs(radius), abs(tube + delta[0])))


@inlined
def _tube_row(p: Vec, line: tuple[Vec, Vec]) -> Vec:
    q = join(meridian(p, line))
    return join(q, 1.0, q @ q)


_tube = regression(_tube_row, 4)


@inlined
def _about(sample: Cloud, point: Vec, axis: Vec, out: Floats) -> float:
    """Store the torus about this axis, from a circle in the meridian; return its squared misses."""
    x = _tube(sample, (point, axis))
    spine = -0.5 * head(x)
    tube = math.sqrt(spine @ spine - last(x))
    store(out, 0, join(point + spine[1] * axis, axis, abs(spine[0]), tube))
    cost = 0.0
    for i in range(sample.length):
        cost += (
            norm(join(meridian(load(sample.points, 3 * i, 3), (point, axis))) - spine) - tube
        ) ** 2
    return cost


@inlined
def _elbow_row(p: Vec, tangent: Vec) -> Vec:
    q, height = across(tangent, p), tangent @ p
    return join(q, height * q, height * height * q, 1.0, height, height * height, q @ q)


_elbow = regression(_elbow_row, 10)


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    """Take the direction as the axis of a band or of a whole tube, or as the run of an elbow."""
    axis = load(direction, 0, 3)
    if variant == 0:
        point = axis_point(sample, axis)
    elif variant == 1:
        point = circle_along(sample, axis)[0]
    else:  # the centre of the cross-section moves with the height h as c + h·slope + h²·bend/2
        x = _elbow(sample, axis)
        slope, bend = from_across(axis, join(x[2], x[3])) / -2, from_across(axis, -join(x[4], x[5]))
        point = from_across(axis, join(x[0], x[1])) / -2 + unit(nudged(bend)) / (
            norm(bend) + _LEAST_BEND
        )
        axis = unit(cross(axis + slope, nudged(bend)))
    _about(sample, point, axis, out)


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    """The axis is one of the two lines that meet all four normals (Lukács and others, 1998)."""
    lines, order, solutions = scratch_matrix(4, 6), scratch_integers(6), scratch(12)
    sample, trial = unweighted(points, 4, scratch(4)), scratch(8)
    for i in range(4):  # in Plücker's coordinates, meeting a line is a linear condition
        normal = load(normals, 3 * i, 3)
        store(lines.data, 6 * i, join(cross(load(points, 3 * i, 3), normal), normal))
    triangulate(lines, order)
    null_vector(lines, order, 4, 4, solutions)
    null_vector(lines, order, 4, 5, after(solutions, 6))
    u, u_moment, v, v_moment = (
        load(solutions, 0, 3),
        load(solutions, 3, 3),
        load(solutions, 6, 3),
        load(solutions, 9, 3),
    )
    a, b, c = u @ u_moment, u @ v_moment + v @ u_moment, v @ v_moment
    root, lowest = math.sqrt(larger(b * b - 4 * a * c, 0.0)), math.inf
    for share in (root - b, -root - b):
        axis, moment = share * u + 2 * a * v, share * u_moment + 2 * a * v_moment
        cost = _about(sample, cross(axis, moment) / (axis @ axis), unit(axis), trial)
        if cost < lowest:
            lowest = cost
            store(out, 0, load(trial, 0, 8))
    return lowest < math.inf


@inlined
def _is_on_sphere(result: ResultBuffer) -> bool:
    """Whether Kåsa's sphere fits about as well, as one does through any two rings of a torus."""
    r, stats = result.factor, result.stats
    z = r[3, 4] / r[3, 3]
    y = (r[2, 4] - r[2, 3] * z) / r[2, 2]
    x = (r[1, 4] - r[1, 2] * y - r[1, 3] * z) / r[1, 1]
    offset = load(result.anchor, 0, 3) - join(x, y, z) / 2
    cost = r[4, 4] * r[4, 4] / (4 * (stats.spread**2 + offset @ offset))
    luck = math.exp(_LUCKY_CHI2 / larger(stats.count - _FREEDOM, _FEWEST_DOF))
    floor = stats.weight * stats.rounding**2
    return cost < stats.cost * luck + floor


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    major, minor = fields[6], fields[7]
    store(out, 0, join(load(fields, 0, 3), upright(load(fields, 3, 3), 3), major, minor))
    # The curvature of the spine is the last parameter of a step.
    is_unsure = _STRAIGHT_ERRORS * result.stats.last_error * major > 1
    is_cylinder = is_unsure and major > _STRAIGHT_RATIO * minor
    is_simpler = is_cylinder or _is_on_sphere(result) or is_one_ring(load(fields, 3, 3), result)
    return status.SIMPLER_SHAPE if is_simpler else status.OK


class Torus(Shape):
    """A torus. The largest component of a fit's `normal` is positive.

    If the minor radius is the larger, the shape is the outer surface alone.

    >>> import shapefit as sf
    >>> sf.Torus((0, 0, 0), (0, 0, 1), 4, 1).distance([(4, 0, 3)]).round(9).tolist()
    [2.0]
    """

    name, dimension = "torus", 3
    center = Position()
    normal = Direction()
    major_radius = Length()
    minor_radius = Length()

    _grows = "minor_radius"
    _advice = {
        status.COLLINEAR: "fit a line",
        status.COPLANAR: "fit a plane, or a circle3d if they form one ring",
        status.SIMPLER_SHAPE: "fit a cylinder or a sphere, or a circle3d to one ring; two rings "
        "lie on a sphere, so measure a third",
        status.NOT_UNIQUE: "try a sphere, a cylinder or a cone, or measure more of the tube",
        status.AT_INFINITY: "fit a cylinder, a cone or a plane",
    }

    def __init__(
        self, center: ArrayLike, normal: ArrayLike, major_radius: float, minor_radius: float
    ) -> None:
        self._assign(center, normal, major_radius, minor_radius)

    def _meridian(self) -> tuple[float, float, float]:
        """The radii, and the angle from the equator at which the tube's circle meets the axis."""
        major, minor = self.major_radius, self.minor_radius
        return major, minor, math.acos(max(-major / minor, -1.0))

    @property
    def area(self) -> float:
        """The area of the whole surface."""
        major, minor, end = self._meridian()
        return 4 * math.pi * minor * (major * end + minor * math.sin(end))

    @property
    def volume(self) -> float:
        """The volume inside."""
        major, minor, end = self._meridian()
        sine, cosine = math.sin(end), math.cos(end)
        return (
            2 * math.pi * minor * minor * (major * (end - sine * cosine) + minor * sine**3 * 2 / 3)
        )

    @staticmethod
    def _geometry(columns: int) -> Geometry:
        return Geometry(
            pose=_pose,
            measure=_measure,
            row=_row,
            retract=_retract,
            quadratics=sphere_terms,  # for `_is_on_sphere`
            canonicalize=_canonicalize,
            guess=_guess,
            directions=_DIRECTIONS,
            variants=3,
            finalists=_FINALISTS,
            solve_minimal=_solve_minimal,
            sample_size=4,
            needs_normals=True,
            span=3,
        )
