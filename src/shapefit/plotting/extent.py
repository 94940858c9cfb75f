"""Choose the part of a shape to show, as a cloud of points that lie on it."""

import functools
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from ..results.fit import Fit
from ..solvers.fields import Kind
from .scene import Drawable, columns_of, fields_of, thinned

LARGEST_WHOLE = 3.0  # a shape is shown whole up to this many times the size of its points
_FAR = 1e3


def size_of(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


@functools.cache
def directions(columns: int) -> Array:
    """Unit vectors in opposite pairs, with the coordinate axes among them."""
    half = np.vstack([np.eye(columns), np.random.default_rng(0).normal(size=(40, columns))])
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.vstack([half, -half])


def feet_of(shape: Drawable, points: Array) -> Array:
    """The points' nearest points on the shape. An equation's search for them can fail."""
    try:
        feet = shape.project(points)
    except FitError:
        return points
    return np.where(np.isfinite(feet).all(axis=1, keepdims=True), feet, points)


def covered(fit: Fit[Any], points: Array) -> Array:
    """Points of the shape that span what the fitted points cover, or a guess at that."""
    if len(points) > 1:
        feet = feet_of(fit.shape, thinned(points, 1000))
        if size_of(feet) > 0:
            return feet
    return _guessed(fit)


def whole(shape: Drawable, feet: Array) -> Array | None:
    """Points all over the shape, if it is closed and not much larger than these `feet`."""
    center, size, outward = feet.mean(axis=0), size_of(feet), directions(feet.shape[1])
    hull = feet_of(shape, center + _FAR * size * outward)
    if not size_of(np.vstack([hull, feet])) < LARGEST_WHOLE * size * feet.shape[1] ** 0.5:
        return None
    middle = (hull.min(axis=0) + hull.max(axis=0)) / 2
    inside = feet_of(shape, middle + 0.01 * size * outward)  # the rim of a hole
    return np.vstack([feet, hull, inside])


def _guessed(fit: Fit[Any]) -> Array:
    shape = fit.shape
    center, outward = np.zeros(columns_of(shape)), directions(columns_of(shape))
    place = fields_of(shape, Kind.POSITION, Kind.TIME).values()
    if place:
        center = np.hstack([*place])[: len(center)]
    reach = max([_spread(fit), *(2 * n.max() for n in fields_of(shape, Kind.LENGTH).values())])
    if Kind.NUMBERS in shape.field_kinds.values():  # an equation does not say how large it is
        foot = feet_of(shape, center[None])[0]
        reach = max(reach, 3 * _bend_radius(shape, foot, reach or max(1.0, np.abs(foot).max())))
        hull = feet_of(shape, foot + _FAR * reach * outward)
        if 0 < size_of(hull) < _FAR * reach / 2:
            return hull
        if np.linalg.norm(foot - center) > reach:
            center = foot
    return feet_of(shape, center + (reach or max(1.0, 1e-9 * np.abs(center).max())) * outward)


def _spread(fit: Fit[Any]) -> float:
    """How far the points reached: a position's error is a direction's, times their spread."""
    errors = fit.stderr or {}
    shift, tilt = (
        sum(float(np.linalg.norm(errors.get(name, 0))) for name in fields_of(fit.shape, *kinds))
        for kinds in ([Kind.POSITION], [Kind.DIRECTION, Kind.VELOCITY])
    )
    spread = 3**0.5 * shift / tilt if tilt > 0 else 0.0  # half the range of an even spread
    return spread if np.isfinite(spread) else 0.0


def _bend_radius(shape: Drawable, point: Array, scale: float) -> float:
    """The least distance from a point of the shape over which it is plainly curved; else 0."""
    outward = directions(len(point))
    for reach in np.geomspace(1e-9, 1e6, 76) * scale:
        ahead, behind = np.split(shape.distance(point + reach * outward), 2)
        if np.median(np.abs(ahead + behind)) > 0.2 * reach:
            return float(reach)
    return 0.0
