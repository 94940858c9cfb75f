"""Stand-in points for a shape that is plotted without its own, to give it an extent."""

from typing import Any

import numpy as np

from ..data.arrays import Array
from ..results.extents import columns_of
from ..results.extents.equations import feet_of
from ..results.fit import Fit
from ..results.vectors import frame_about
from ..solvers.fields import Kind

_LATTICE = {2: 64, 3: 26}  # points each way; even, so that none lies on a centre or an axis
_FAR = 1e3  # sizes away, from where the nearest points of a closed shape are its extremes
_LEAST_REACH = 1e-9  # of the coordinates, which keeps seven digits of the drawing


def _fields_of(shape: Any, *kinds: Kind) -> dict[str, Array]:
    """The fields of these kinds, with any in which the shape keeps a frame of its own."""
    fields = getattr(shape, "_fields", {})
    names = (name for name, declared in fields.items() if declared.kind in kinds)
    return {name: np.asarray(getattr(shape, name)) for name in names}


def _cube(columns: int) -> Array:
    """A lattice from −1 to 1; in many dimensions, only the ends of the axes."""
    if columns not in _LATTICE:
        return np.vstack([np.eye(columns), -np.eye(columns)])
    lines = [np.linspace(-1, 1, _LATTICE[columns])] * columns
    return np.reshape(np.meshgrid(*lines), (columns, -1)).T


def stand_ins(fit: Fit[Any]) -> Array:
    """Points all over a closed shape, or over a part of an endless one around its position."""
    shape = fit.shape
    cube, center = _cube(columns_of(shape)), np.zeros(columns_of(shape))
    if place := _fields_of(shape, Kind.POSITION, Kind.TIME).values():
        center = np.hstack([*place])[: len(center)]
    lengths = _fields_of(shape, Kind.LENGTH).values()
    reach = max([_spread(fit), *(2 * length.max() for length in lengths)])
    if Kind.NUMBERS in shape.field_kinds.values():
        center, reach = _bearings_of_equation(shape, center, reach)
    for heading in list(_fields_of(shape, Kind.DIRECTION).values())[:1]:
        if shape.name == "line":
            cube = np.array([-heading, heading])
        elif len(heading) == 3:
            cube = cube @ frame_about(heading)
    feet = feet_of(shape, center + (reach or max(1.0, _LEAST_REACH * abs(center).max())) * cube)
    return feet[np.isfinite(feet).all(axis=1)]


def _spread(fit: Fit[Any]) -> float:
    """How far the points reached: a position's error is a direction's, times their spread."""
    errors = fit.stderr or {}
    shift, tilt = (
        sum(float(np.linalg.norm(errors.get(name, 0))) for name in _fields_of(fit.shape, *kinds))
        for kinds in ([Kind.POSITION], [Kind.DIRECTION, Kind.VELOCITY])
    )
    spread = 3**0.5 * shift / tilt if tilt > 0 else 0.0  # half the range of an even spread
    return spread if np.isfinite(spread) else 0.0


def _bearings_of_equation(shape: Any, origin: Array, reach: float) -> tuple[Array, float]:
    """An equation does not say where it is or how large: a middle and a reach, by probing it."""
    foot = feet_of(shape, origin[None])[0]
    foot = foot if np.isfinite(foot).all() else origin
    reach = reach or max(1.0, float(abs(foot).max()))
    probes = np.vstack([np.eye(len(foot)), -np.eye(len(foot))])
    hull = feet_of(shape, foot + _FAR * reach * probes)
    size = float(np.ptp(hull, axis=0).max())
    if 0 < size < _FAR * reach / 2:
        return hull.mean(axis=0), size
    return (origin if abs(foot - origin).max() <= reach else foot), 2 * reach
