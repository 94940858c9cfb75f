"""Where lines and planes meet each other and round shapes."""

import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..shapes._quadric import Quadric
from ..shapes.circle3d import Circle3D
from ..shapes.ellipse3d import Ellipse3D
from ..shapes.line import Line
from .fit import Fit
from .relations import (
    Datum,
    Feature,
    angle_between,
    check_dimensions,
    flat_of,
    nearest_steps,
    shape_of,
)
from .vectors import across, cross, frame_about, length

_PARALLEL = 1e-12  # in radians; at a smaller angle, rounding decides where two things meet
_GRAZING = 1e-14  # of a squared radius: rounding may carry a tangent this far outside
# Measured curves in space never meet exactly. They may miss by this share of the way from where
# they were measured, or by this many times the rms of their fits.
_NEAR_MISS, _RMS_MISS = 0.02, 3.0


def intersect(a: Any, b: Any) -> Any:
    """Where two shapes meet: a point, the two points as rows, or a shape.

    >>> import shapefit as sf
    >>> sf.intersect(sf.Line((0, 3), (1, 0)), sf.Circle((0, 0), 5)).tolist()
    [[-4.0, 3.0], [4.0, 3.0]]
    >>> sf.intersect(sf.Plane((0, 0, 3), (0, 0, 1)), sf.Sphere((0, 0, 0), 5)).radius
    4.0
    """
    slack = _RMS_MISS * sum(item.rms for item in (a, b) if isinstance(item, Fit))
    first, second = shape_of(a), shape_of(b)
    for shape in (first, second):
        if not hasattr(shape, "field_kinds"):
            raise FitError(f"intersect takes two shapes or fits, not {type(shape).__name__}")
    flat, other = flat_of(first), flat_of(second)
    if flat is None or (other is not None and flat.feature.value > other.feature.value):
        flat, other, first, second = other, flat, second, first
    if flat is not None:
        dimension = len(other.point) if other else second.dimension
        check_dimensions(flat.name, len(flat.point), second.name, dimension)
        if other is not None:
            return _of_flats(flat, other, slack)
        if flat.feature == Feature.AXIS and (
            isinstance(second, Quadric) or second.name == "cylinder"
        ):
            return _line_with_quadric(flat, second)
        if flat.feature == Feature.AXIS and second.name == "circle3d":
            return _line_with_ring(flat, second, slack)
        if flat.feature == Feature.PLANE and second.name in _SECTIONS:
            return _SECTIONS[second.name](flat, second)
    raise FitError(
        f"cannot intersect a {first.name} with a {second.name}; a line meets lines, planes, "
        "circles, spheres, ellipses, ellipsoids and cylinders, and a plane meets planes, circles, "
        "spheres and cylinders"
    )


def _of_flats(a: Datum, b: Datum, slack: float) -> Array | Line:
    if angle_between(a, b) < _PARALLEL:
        raise FitError(f"the {a.name} and the {b.name} are parallel, so they do not cross")
    if a.feature == Feature.PLANE:
        return _crease(a, b)
    offset = b.point - a.point
    if b.feature == Feature.PLANE:
        return np.asarray(a.point + (offset @ b.vector) / (a.vector @ b.vector) * a.vector)
    s, t = nearest_steps(a, b)
    gap = offset + t * b.vector - s * a.vector
    if len(gap) > 2 and length(gap) > slack + _NEAR_MISS * (abs(s) + abs(t)):
        raise FitError(f"the lines do not meet: they pass at a distance of {length(gap):.6g}")
    return np.asarray(a.point + (s * a.vector + gap / 2))


def _crease(a: Datum, b: Datum) -> Line:
    """Its point is the one nearest the middle of the planes' points."""
    direction = cross(a.vector, b.vector)
    direction /= length(direction)
    offset, downhill = b.point - a.point, across(b.vector, a.vector)
    step = downhill * (offset @ b.vector / (downhill @ downhill))
    return Line(a.point + (step + direction * (offset @ direction / 2)), direction)


def _half_chord(radius: float, gap: float, what: str) -> float:
    """Of a circle, at this distance from its centre."""
    share = (1 - abs(gap) / radius) * (1 + abs(gap) / radius)
    if share < -_GRAZING:
        raise FitError(f"{what} do not meet: they pass at a distance of {abs(gap) - radius:.6g}")
    return radius * math.sqrt(max(share, 0))


def _chord(point: Array, direction: Array, center: Array, radius: float, what: str) -> Array:
    foot = across(point - center, direction)
    half = _half_chord(radius, length(foot), what)
    return np.asarray(center + (foot + np.outer([-half, half], direction)))


def _line_with_quadric(line: Datum, shape: Any) -> Array:
    """The roots of a·t² + 2b·t + c, with t from the line's point nearest the shape's centre."""
    if shape.name == "cylinder":
        center, linear, constant = shape.point, np.zeros(3), -(shape.radius**2)
        square = np.eye(3) - np.outer(shape.direction, shape.direction)
    else:
        center, square, linear, constant = shape._equation()
    foot, way = across(line.point - center, line.vector), line.vector
    a, b = way @ square @ way, (square @ foot + linear / 2) @ way
    c = (square @ foot + linear) @ foot + constant
    if abs(a) <= _GRAZING * abs(square).max():
        raise FitError(f"the {line.name} runs along the {shape.name}, and does not cross it twice")
    if b * b - a * c < -_GRAZING * (b * b + abs(a * constant)):
        raise FitError(f"the {line.name} and the {shape.name} do not meet")
    half = math.sqrt(max(b * b - a * c, 0)) / abs(a)
    return np.asarray(center + (foot + np.outer([-b / a - half, -b / a + half], way)))


def _line_with_ring(line: Datum, ring: Circle3D, slack: float) -> Array:
    """Two points if the line lies in the ring's plane, or else the one where it touches."""
    what = f"the {line.name} and the circle3d"
    plane = Datum(ring.name, Feature.PLANE, ring.center, ring.normal)
    if angle_between(line, plane) > _NEAR_MISS:
        points = np.array([_of_flats(line, plane, slack)])
    else:
        points = _chord(line.point, line.vector, ring.center, ring.radius, what)
    gaps = ring.distance(points)
    if gaps.max() > slack + _NEAR_MISS * ring.radius:
        raise FitError(f"{what} do not meet: the line is not in the circle's plane")
    return points


def _plane_with_sphere(plane: Datum, ball: Any) -> Circle3D:
    height = (ball.center - plane.point) @ plane.vector
    radius = _half_chord(ball.radius, height, "the plane and the sphere")
    if radius == 0:
        raise FitError("the plane only touches the sphere, at plane.project(sphere.center)")
    return Circle3D(ball.center - height * plane.vector, plane.vector, radius)


def _plane_with_ring(plane: Datum, ring: Circle3D) -> Array:
    own = Datum(ring.name, Feature.PLANE, ring.center, ring.normal)
    if angle_between(plane, own) < _PARALLEL:
        raise FitError("the plane and the circle3d are parallel, so they do not cross")
    crease = _crease(plane, own)
    what = "the plane and the circle3d"
    return _chord(crease.point, crease.direction, ring.center, ring.radius, what)


def _plane_with_cylinder(plane: Datum, pipe: Any) -> Ellipse3D | tuple[Line, Line]:
    axis, normal = pipe.direction, plane.vector
    height, cosine = (pipe.point - plane.point) @ normal, axis @ normal
    if abs(cosine) < _PARALLEL:
        half = _half_chord(pipe.radius, height, "the plane and the cylinder")
        middle, side = pipe.point - height * normal, half * cross(normal, axis)
        return Line(middle - side, axis), Line(middle + side, axis)
    major = across(axis, normal)
    major = major if length(major) > _PARALLEL else frame_about(normal)[0]
    semi_axes = pipe.radius / min(abs(cosine), 1), pipe.radius
    major = across(major / length(major), normal)
    return Ellipse3D(pipe.point - height / cosine * axis, normal, major, semi_axes)


_SECTIONS: dict[str, Any] = {
    "sphere": _plane_with_sphere,
    "circle3d": _plane_with_ring,
    "cylinder": _plane_with_cylinder,
}
