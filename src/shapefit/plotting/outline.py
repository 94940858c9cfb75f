"""Turn the extent of a shape into the lines and faces that draw it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..fitting.pairing import Part, pair
from ..results.extents import Extent, Spill, extent_of
from ..results.extents.borders import TURN
from ..results.extents.curves import Loop
from ..results.extents.meshes import rings_of
from ..results.fit import Fit
from .stand_ins import stand_ins

_LARGEST_REST = 3.0  # times the size of the covered part; a larger shape would shrink it to a dot


class Drawing(NamedTuple):
    lines: list[Array]  # the covered pieces of a curve, or the rim of a surface
    faces: Array  # (n, 3, 3): the corners of its triangles
    rest: list[Array]  # how the shape goes on


_NOTHING = Drawing([], np.empty((0, 3, 3)), [])


def _size_of(points: Array) -> float:
    return float(np.hypot.reduce(np.ptp(points, axis=0))) if len(points) else 0.0


def _drawn(extent: Extent | None, is_filled: bool = False) -> Drawing | None:
    if extent is None:
        return None
    if is_filled and isinstance(extent, Loop):
        return _NOTHING._replace(lines=[extent.path(0, TURN)])
    vertices, triangles = extent._filled() if is_filled else extent.mesh()
    if not (size := _size_of(vertices)):
        return None
    rest = extent._skeleton()
    if rest and _size_of(np.vstack(rest)) > _LARGEST_REST * size * vertices.shape[1] ** 0.5:
        rest = []
    lines = extent.paths or [vertices[ring] for ring in rings_of(triangles)]
    return Drawing(lines, vertices[triangles], rest)


def drawing_of(part: Part, points: Array) -> Drawing:
    """Of what the part's own points cover, or else of stand-ins for them."""
    own = part.extent(points)
    if drawing := _drawn(own) or _drawn(own, is_filled=True):  # a helix covers no area
        return drawing
    feet = stand_ins(part.fit)
    extent = extent_of(part.fit.shape, feet, Spill(0, 0)) if len(feet) else None
    return _drawn(extent, is_filled=True) or _NOTHING


def end_to_end(lines: Iterable[Array], columns: int) -> Array:
    """With a row of NaN after each, which Matplotlib leaves as a gap."""
    gap = np.full((1, columns), np.nan)
    return np.vstack([gap[:0], *(piece for line in lines for piece in (line, gap))])


def outline(fit: Fit[Any], points: Array) -> Array:
    """All the lines of a curve, as far as any of these points reach."""
    table, (part,) = pair(fit.shape, points)
    lines, _, rest = drawing_of(part, table)
    return end_to_end([*lines, *rest], table.shape[1])
