"""The cone."""

import math
from typing import Any

from numpy.typing import ArrayLike

from ..jit.compiler import inlined
from ..jit.memory import Floats, copy
from ..jit.scalars import larger, smaller
from ..jit.vectors import (
    Vec,
    choose,
    cross,
    from_axes,
    join,
    load,
    norm,
    outer,
    store,
    unit,
    unit_axis,
)
from ..solvers import status
from ..solvers.geometry import Geometry
from ..solvers.state import Cloud, ResultBuffer
from ._fields import AcuteAngle, Direction, Position
from ._ring import Ring, axis_point, bending, is_one_ring, meridian, moved, polar, ring_of, turning
from ._shape import Shape

Pose = tuple[Ring, float, float, float, Vec]  # a ring; its slant distance; sine; cosine; the apex
_NARROWEST = 1e-7  # nearer zero, the apex is too far away to place the surface
_UNTAPERED = 10 * _NARROWEST  # an angle below this was stopped by that bound, not by the points
_LEAST_SLANT = 0.25  # in local units; a ring at the apex would have no curvature to step in
_WIDEST_CYLINDER = math.radians(2)  # beyond it, an unsure taper is still a cone
_T_LIMIT, _T_EXCESS = 3.3, 16  # Student's t at 99.9% is about the first, plus the second over dof
_FREEDOM = 6  # an apex, a direction and an angle

_DIRECTIONS = 100  # about 14° apart: the basin of an axis is narrower than a cylinder's
_FINALISTS = 8  # a patch has more false minima too


@inlined
def _pose(fields: Floats) -> Pose:
    apex, direction = load(fields, 0, 3), load(fields, 3, 3)
    sine, cosine = math.sin(fields[6]), math.cos(fields[6])
    rho, height = meridian(0.0 * apex, (apex, direction))
    slant = larger(rho * sine + height * cosine, _LEAST_SLANT)
    ring = ring_of(apex + slant * cosine * direction, direction, slant * sine)
    return ring, slant, sine, cosine, apex


@inlined
def _foot(p: Vec, pose: Pose) -> tuple[float, Vec, Vec, float]:
    """The distance; in own axes, the normal and the point; the foot's slant from the apex."""
    ring, slant, sine, cosine, _ = pose
    own, rho, radial = polar(p, ring)
    along = slant + (rho - ring[2]) * sine + own[2] * cosine
    distance = (rho - ring[2]) * cosine - own[2] * sine
    normal = cosine * radial - join(0.0, 0.0, sine)
    from_apex = own + join(0.0, 0.0, slant * cosine)
    behind, length = along < 0, norm(from_apex)
    normal = choose(behind, from_apex * (1 / length), normal)
    return choose(behind, length, distance), normal, own, choose(behind, 0.0, along)


@inlined
def _measure(p: Vec, pose: Pose) -> tuple[float, Vec]:
    """From the apex itself: a cone has no size, and the ring might dwarf the points."""
    (_, axes, _), _, sine, cosine, apex = pose
    distance, normal, _, _ = _foot(p, ((apex, axes, 0.0), 0.0, sine, cosine, apex))
    return distance, from_axes(axes, normal)


@inlined
def _row(p: Vec, pose: Pose, k: int) -> Vec:
    ring, slant, sine, cosine, _ = pose
    distance, normal, own, along = _foot(p, pose)
    shift, rise = normal[2] * sine - normal[0] * cosine, -normal[2] / sine
    bend = bending(normal, rise * cosine, ring)
    return join(shift, turning(own, normal, ring), bend, rise * slant - along, distance)


@inlined
def _from_ring(center: Vec, axis: Vec, radius: float, angle: float, out: Floats) -> None:
    """Store the cone through a ring, for a radius and an angle of any sign."""
    slope = math.tan(angle)
    slope = math.copysign(larger(abs(slope), _NARROWEST), slope)
    depth = radius / slope
    direction = axis * math.copysign(1.0, depth)
    store(out, 0, join(center - depth * axis, direction, math.atan(abs(slope))))


def _retract(fields: Floats, delta: Floats, out: Floats) -> None:
    ring, _, sine, cosine, _ = _pose(fields)
    shift = delta[0] * join(cosine, 0.0, -sine)
    center, axis, radius = moved(ring, shift, load(delta, 1, 3), delta[4])
    _from_ring(center, axis, radius, fields[6] + delta[5], out)


def _guess(sample: Cloud, direction: Floats, variant: int, out: Floats) -> None:
    """Place the axis, then fit a line to the points' meridian."""
    axis = load(direction, 0, 3)
    point, sums = axis_point(sample, axis), unit_axis(-1, 6)
    for i in range(sample.length):
        row = join(1.0, meridian(load(sample.points, 3 * i, 3), (point, axis)))
        sums = sums + outer(row * sample.weights[i], row)
    means = sums / sums[0]
    rho, height = means[1], means[3]
    spread = (means[5] - height * height) - (means[2] - rho * rho)
    angle = math.atan2(2 * (means[4] - rho * height), spread) / 2
    _from_ring(point + height * axis, axis, rho, angle, out)


def _solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
    """The three tangent planes meet at the apex (Schnabel, Wahl and Klein, 2007)."""
    p, q, r = load(points, 0, 3), load(points, 3, 3), load(points, 6, 3)
    u, v, w = load(normals, 0, 3), load(normals, 3, 3), load(normals, 6, 3)
    meeting = (u @ p) * cross(v, w) + (v @ q) * cross(w, u) + (w @ r) * cross(u, v)
    apex = meeting / (u @ cross(v, w))
    first, second, third = unit(p - apex), unit(q - apex), unit(r - apex)
    axis = unit(cross(second - first, third - first))
    axis = axis * math.copysign(1.0, axis @ first)
    store(out, 0, join(apex, axis, math.atan2(norm(cross(axis, first)), axis @ first)))
    return out[6] > _NARROWEST


def _canonicalize(fields: Floats, result: ResultBuffer, out: Floats) -> int:
    copy(fields, out, 7)
    angle, stats = fields[6], result.stats
    doubt = stats.last_error * (_T_LIMIT + _T_EXCESS / larger(stats.count - _FREEDOM, 1.0))
    is_cylinder = angle < _UNTAPERED or angle < smaller(doubt, _WIDEST_CYLINDER)
    is_simpler = is_cylinder or is_one_ring(load(fields, 3, 3), result)
    return status.SIMPLER_SHAPE if is_simpler else status.OK


class Cone(Shape):
    """One nappe of a cone. `direction` runs from the apex into it.

    >>> import shapefit as sf
    >>> sf.Cone((0, 0, 0), (0, 0, 1), 0.5).distance([(0, 0, -2)]).round(9).tolist()
    [2.0]
    """

    name, dimension = "cone", 3
    apex = Position()
    direction = Direction(oriented=True)
    half_angle = AcuteAngle()

    _advice = {
        status.COLLINEAR: "fit a line",
        status.COPLANAR: "fit a plane, or a circle3d if they form one ring",
        status.SIMPLER_SHAPE: "they show no taper: fit a cylinder, or a circle3d to one ring",
        status.AT_INFINITY: "fit a cylinder or a plane",
    }

    def __init__(self, apex: ArrayLike, direction: ArrayLike, half_angle: float) -> None:
        self._assign(apex, direction, half_angle)

    def _offset_fields(self, distance: float) -> dict[str, Any]:
        return {"apex": self.apex - distance / math.sin(self.half_angle) * self.direction}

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
