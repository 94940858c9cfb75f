"""The part of a shape that points cover: its ends, length, outline, area and mesh.

`curves`, `patches` and `revolved` give the built-in shapes coordinates of their own, `parametric`
uses a formula's, and `equations` does without. `borders` finds where points end along one
coordinate, and `region` where they do in two. `clutter` says how many may be strays.
"""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Array, as_points, take_rows
from ...errors import FitError
from ...shapes._shape import Shape
from ..fit import Fit
from .base import Extent as Extent
from .borders import Spill as Spill
from .clutter import clutter_of as clutter_of
from .curves import Arcs, Journey, Segment, Sides
from .equations import extent_of_equation
from .parametric import extent_of_parametric
from .patches import Faces, Patch
from .revolved import Bend, Funnel, Pipe, Shell

_EXTENTS: dict[str, type[Extent]] = {
    "line": Segment,
    "track": Journey,
    **dict.fromkeys(("circle", "circle3d", "ellipse", "aligned-ellipse", "ellipse3d"), Arcs),
    "rectangle": Sides,
    "plane": Patch,
    "box": Faces,
    "cylinder": Pipe,
    "cone": Funnel,
    "sphere": Shell,
    "ellipsoid": Shell,
    "torus": Bend,
}
_SAMPLE = 8192  # points that measure the noise
_BAND = 4.0  # in rms: it loses one point in 16,000 of normal noise


def extent(fit: Any, points: ArrayLike) -> Extent:
    """The part of the shape that the fit's points cover.

    `points` are those that were fitted; after `ransac` or `detect` only the inliers count. A shape
    may stand in for the fit.

    >>> import shapefit as sf
    >>> points = [(0, 0), (3, 4), (6, 8)]
    >>> part = sf.extent(sf.fit(sf.Line, points), points)
    >>> round(part.length, 9), part.area
    (10.0, None)
    """
    shape = fit.shape if isinstance(fit, Fit) else fit
    if not is_shape(shape):
        raise FitError(f"extent takes one fit or shape, not {type(shape).__name__}")
    table = as_points(points, columns_of(shape), shape.name)
    if not isinstance(fit, Fit):
        return extent_of(shape, _finite(table.astype(np.float64)))
    if (members := fit._inlier_rows()) is None:
        table = _finite(table.astype(np.float64))
        if len(table) <= fit.n_points:
            return extent_of(shape, table, Spill(fit.rms, 0))
        return extent(_with_inliers(fit, table), table)
    rows, count = members
    if count != len(table):
        raise FitError(
            f"the fit was made from {count:,} points, but got {len(table):,}; "
            "pass the points that were fitted"
        )
    inliers = take_rows(table, rows).astype(np.float64, copy=False)
    return extent_of(shape, _finite(inliers), Spill(fit.rms, clutter_of(fit, table)))


def extent_of(shape: Any, points: Array, spill: Spill | None = None) -> Extent:
    """Of finite points that are all the shape's own. It keeps the array."""
    if spill is None:
        distances = shape.distance(points[:: 1 + len(points) // _SAMPLE])
        spill = Spill(float(np.nan_to_num(np.hypot.reduce(distances))) / len(distances) ** 0.5, 0)
    other = extent_of_parametric if hasattr(shape, "coordinate") else extent_of_equation
    return _EXTENTS.get(shape.name, other)(shape, points, spill)


def is_shape(thing: Any) -> bool:
    """Whether it is a built-in shape or that of a model, and no other object of a user's."""
    return isinstance(thing, Shape)


def columns_of(shape: Any) -> int:
    """The columns that the shape's points have."""
    return int(shape._spec.columns)


def _with_inliers(fit: Fit[Any], points: Array) -> Fit[Any]:
    """Of a fit that used fewer points and does not say which, as a stored or weighted one."""
    distances, found = abs(fit.shape.distance(points)), copy.copy(fit)
    last_used = np.partition(distances, fit.n_points - 1)[fit.n_points - 1]
    found.threshold = fit.threshold or float(np.fmax(last_used, _BAND * fit.rms))
    found.inliers = distances <= found.threshold
    return found


def _finite(points: Array) -> Array:
    if not np.isfinite(points).all():
        points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        raise FitError("an extent needs at least one finite point that belongs to the shape")
    return points
