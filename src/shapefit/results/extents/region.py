"""The region of the plane that some points cover, as few triangles."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from .borders import Spill
from .delaunay import Triangulation, locate, snapped, sweep_order, triangulate
from .insets import FARTHEST, true_border
from .meshes import Indices, Mesh, compacted, signed_areas
from .thinning import Thinned, thin
from .voids import covered_triangles

_EXACT = Spill(0, 0)
_NONE = np.empty((0, 2))
# Along a scan line, points a cell apart make slivers, each of weight (3σ/cell)² in the spacing.
# That must be well under cell/gap, for any gap up to the patch's size.
_LINE_CELL = 5.0  # times the noise to the power 2/3, both in that size
_SAMPLE, _USUAL = 256, 0.65  # of triangles; among random points, that quantile is their mean area
_BULGE = 0.01  # of an edge's length: well above the grid that points are snapped to


def bounds_of(points: Array) -> tuple[Array, Array]:
    """By column, which is several times faster than along the short rows."""
    return np.array([c.min() for c in points.T]), np.array([c.max() for c in points.T])


class _Cover(NamedTuple):
    thinned: Thinned
    whole: Array  # its points, snapped
    mesh: Triangulation
    is_covered: NDArray[np.bool_]  # by triangle; the last is for outside the hull
    rim: Indices  # the starts of the border's sides, and their ends


def _cover(thinned: Thinned, clutter: float) -> _Cover:
    whole = snapped(thinned.points)
    mesh = triangulate(whole)
    is_covered = np.zeros(len(mesh.triangles) + 1, bool)
    if len(mesh.triangles):
        is_covered[:-1] = covered_triangles(thinned, mesh, clutter)
    faces, sides = np.nonzero(is_covered[:-1, None] & ~is_covered[mesh.neighbours])
    return _Cover(thinned, whole, mesh, is_covered, mesh.triangles[faces, [sides, (sides + 1) % 3]])


def _is_scan_lines(cover: _Cover, noise: float) -> bool:
    """Whether it has gaps between strips that are no wider than their noise."""
    if cover.is_covered[:-1].all() or not cover.is_covered.any():
        return False
    points, triangles = cover.thinned.points, cover.mesh.triangles[cover.is_covered[:-1]]
    areas = np.sort(signed_areas(Mesh(points, triangles[:: 1 + len(triangles) // _SAMPLE])))
    area = areas[int(_USUAL * len(areas))] * len(triangles)  # a few may already span the gaps
    starts, ends = points[cover.rim]
    return bool(area < FARTHEST * noise * np.hypot(*(ends - starts).T).sum())


def region_of(
    points: Array,
    spill: Spill = _EXACT,
    nodes: Array = _NONE,
    pins: Array = _NONE,
    bounds: Any = (-np.inf, np.inf),
) -> Mesh:
    """Triangles over the points. Their corners are on the border, or are some of the `nodes`,
    a lattice whose columns also divide the border.

    `pins` are more points, which all become vertices if they are covered. The region does not grow
    past the `bounds`, a lowest and a highest corner.
    """
    nothing = Mesh(np.empty((0, 2)), np.empty((0, 3), np.intp))
    points = np.vstack([pins, points]) if len(pins) else points
    if len(points) < 3:
        return nothing
    low, high = bounds_of(points)
    size = float((high - low).max())
    if not (high > low).all():
        return nothing
    scaled = np.ascontiguousarray((points - low) / size)
    sides, noise = (high - low) / size, spill.noise / size
    cover = _cover(thin(scaled, sides, noise, len(pins)), spill.clutter)
    cell = _LINE_CELL * noise ** (2 / 3)
    if cell > cover.thinned.cell and _is_scan_lines(cover, noise):
        cover = _cover(thin(scaled, sides, noise, len(pins), cell), spill.clutter)
    (rows, *_), whole, fine, is_covered, rim = cover
    if not is_covered.any():
        return nothing

    # An edge of a Delaunay mesh stays one when other points go, so the border survives.
    is_pin = rows < len(pins)
    on_border = is_pin.copy()
    on_border[rim] = True
    vertices, kept = points[rows[on_border]], whole[on_border]
    if len(nodes):
        holders = locate(whole, fine, snapped((nodes - low) / size))
        around = fine.neighbours[holders]  # a node could cut the border, or spoil a fan of pins
        is_free = (is_covered[around] | (around < 0)) & ~is_pin[fine.triangles[holders]]
        inner = nodes[is_covered[holders] & is_free.all(axis=1)]
        starts, ends = points[rows[rim[:, ~is_pin[rim].all(axis=0)]]]
        cuts, bulged = _cuts(starts, ends, np.unique(nodes[:, 0]))
        vertices = np.vstack([vertices, inner, cuts])
        kept = np.vstack([kept, snapped((np.vstack([inner, bulged]) - low) / size)])
    order = sweep_order(kept)
    kept, triangles = kept[order], triangulate(kept[order]).triangles
    centroids = (kept[triangles[:, 0]] + kept[triangles[:, 1]] + kept[triangles[:, 2]]) / 3
    is_held = np.zeros(len(vertices), bool)
    is_held[: np.count_nonzero(on_border)] = is_pin[on_border]
    hull = Mesh(vertices[order], triangles[is_covered[locate(whole, fine, centroids)]])
    moved = true_border(hull, is_held[order], points[len(pins) :], spill.noise, bounds)
    return compacted(moved, hull.triangles)


def _cuts(starts: Array, ends: Array, columns: Array) -> tuple[Array, Array]:
    """Where the border crosses these x; and the same a little farther out, as points in line
    would give triangles with no area."""
    edges, crossed = np.nonzero((columns - starts[:, :1]) * (ends[:, :1] - columns) > 0)
    starts, steps = starts[edges], (ends - starts)[edges]
    t = (columns[crossed] - starts[:, 0]) / steps[:, 0]
    cuts = np.column_stack([columns[crossed], starts[:, 1] + t * steps[:, 1]])
    return cuts, cuts + (_BULGE * t * (1 - t))[:, None] * steps[:, ::-1] * (1, -1)
