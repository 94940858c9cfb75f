"""Distances and angles between shapes, each taken as a point, an axis or a plane."""

import math
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array, real_array
from ..errors import FitError
from ..solvers.fields import Kind
from .fit import Fit
from .vectors import across, length

# Fitted walls and bores are never quite parallel, and so meet somewhere far from their points.
# Up to this angle their distance is taken where the points are. Beyond it, it has no one value.
_PARALLEL = math.radians(5)


class Feature(Enum):
    POINT, AXIS, PLANE = range(3)


class Datum(NamedTuple):
    """What stands for a shape. `vector` is an axis's direction or a plane's normal."""

    name: str
    feature: Feature
    point: Array
    vector: Array


def shape_of(item: Any) -> Any:
    return item.shape if isinstance(item, Fit) else item


def flat_of(shape: Any) -> Datum | None:
    """The line, path or plane that the shape is; None for any other."""
    name = getattr(shape, "name", None)
    if name == "line":
        return Datum(name, Feature.AXIS, shape.point, shape.direction)
    if name == "plane":
        return Datum(name, Feature.PLANE, shape.point, shape.normal)
    if name == "track":
        if not (speed := math.hypot(*shape.velocity)):
            raise FitError("a track that stands still has no path; use its point")
        return Datum(name, Feature.AXIS, shape.point, shape.velocity / speed)
    return None


def _axis_of(shape: Any) -> Datum | None:
    name = getattr(shape, "name", None)
    if name in ("cylinder", "cone"):
        point = shape.apex if name == "cone" else shape.point
        return Datum(shape.name, Feature.AXIS, point, shape.direction)
    return flat_of(shape)


def _place_of(item: Any) -> Datum:
    shape = shape_of(item)
    if not hasattr(shape, "field_kinds"):
        point = real_array(shape, "a point").astype(np.float64)
        if point.ndim != 1 or not np.isfinite(point).all():
            raise FitError("distance takes shapes or single points; for many, use shape.distance")
        return Datum("point", Feature.POINT, point, point)
    if shape.field_kinds.get("center") == Kind.POSITION:
        return Datum(shape.name, Feature.POINT, shape.center, shape.center)
    if datum := _axis_of(shape):
        return datum
    raise FitError(f"a {shape.name} has no centre, axis or plane to measure from")


def _heading_of(item: Any) -> Datum:
    shape = shape_of(item)
    kinds = getattr(shape, "field_kinds", {})
    fields = [name for name, kind in kinds.items() if kind != Kind.NUMBERS]  # not a model's own
    if datum := _axis_of(shape):
        return datum
    if "normal" in fields:
        return Datum(shape.name, Feature.PLANE, shape.center, shape.normal)
    if "angle" in fields:
        longest = np.array([math.cos(shape.angle), math.sin(shape.angle)])
        return Datum(shape.name, Feature.AXIS, shape.center, longest)
    if "axes" in fields:
        raise FitError(f"a {shape.name} has three axes; pass one, as Line(s.center, s.axes[0])")
    what = shape.name if kinds else type(shape).__name__
    raise FitError(f"a {what} has no axis or plane to take an angle from")


def check_dimensions(a: str, first: int, b: str, second: int) -> None:
    if first != second:
        raise FitError(f"the {a} is in {first}D, but the {b} is in {second}D")


def angle_between(a: Datum, b: Datum) -> float:
    cosine, sine = abs(a.vector @ b.vector), length(across(a.vector, b.vector))
    return math.atan2(sine, cosine) if a.feature == b.feature else math.atan2(cosine, sine)


def nearest_steps(a: Datum, b: Datum) -> tuple[float, float]:
    """How far along each of two axes that are not parallel the other comes nearest."""
    offset = b.point - a.point
    first, second = across(a.vector, b.vector), across(b.vector, a.vector)
    return float(offset @ first / (first @ first)), -float(offset @ second / (second @ second))


def angle(a: Any, b: Any) -> float:
    """The angle between the axes or planes of two shapes, from 0 to π/2.

    A shape with a `normal` counts as its plane, and a 2D ellipse or rectangle as its long axis.

    >>> import math, shapefit as sf
    >>> ground, roof = sf.Plane((0, 0, 0), (0, 0, 1)), sf.Plane((0, 0, 3), (0, 1, 1))
    >>> round(math.degrees(sf.angle(ground, roof)), 9)
    45.0
    """
    first, second = _heading_of(a), _heading_of(b)
    check_dimensions(first.name, len(first.point), second.name, len(second.point))
    return angle_between(first, second)


def distance(a: Any, b: Any) -> float:
    """The distance between the centres, axes or planes of two shapes. Either may be a point.

    Axes and planes within 5° of parallel are measured midway between their `point`s.

    >>> import shapefit as sf
    >>> sf.distance(sf.Circle((0, 0), 1), sf.Circle((3, 4), 2))
    5.0
    """
    first, second = _place_of(a), _place_of(b)
    check_dimensions(first.name, len(first.point), second.name, len(second.point))
    if first.feature.value > second.feature.value:
        first, second = second, first
    offset, vector = second.point - first.point, second.vector
    if first.feature != Feature.POINT:
        if (turn := angle_between(first, second)) > _PARALLEL:
            return _distance_of_crossing(first, second, turn)
        if first.feature == second.feature:
            vector = vector + math.copysign(1, first.vector @ vector) * first.vector
            vector /= length(vector)
    if second.feature == Feature.PLANE:
        return abs(float(offset @ vector))
    return length(across(offset, vector) if second.feature == Feature.AXIS else offset)


def _distance_of_crossing(a: Datum, b: Datum, turn: float) -> float:
    if b.feature == Feature.PLANE or len(a.point) == 2:
        raise FitError(
            f"the {a.name} and the {b.name} meet at {math.degrees(turn):.3g}°, so they have no "
            "one distance; use angle or intersect, or measure from a point"
        )
    s, t = nearest_steps(a, b)
    return length(b.point - a.point + t * b.vector - s * a.vector)
