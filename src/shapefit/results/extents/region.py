"""The region of the plane that some points cover, as few triangles."""

from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry
from ...jit.memory import data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, TABLE, VOID
from ...jit.vectors import load
from .borders import BLUR, Spill, overshoot
from .delaunay import locate, snapped, sweep_order, triangulate
from .meshes import Mesh, compacted, rim_of
from .thinning import thin
from .voids import covered_triangles

_EXACT = Spill(0, 0)
_NONE = np.empty((0, 2))
_MOST_DEPTHS = 1_000_000  # pairs of a point and an edge; they place a border to a fifth of σ
_BULGE = 0.01  # of an edge's length: well above the grid that points are snapped to
_NEGLIGIBLE = 2e-3  # a share of the area that is not worth correcting


def bounds_of(points: Array) -> tuple[Array, Array]:
    """By column, which is several times faster than along the short rows."""
    return np.array([c.min() for c in points.T]), np.array([c.max() for c in points.T])


def region_of(
    points: Array, spill: Spill = _EXACT, nodes: Array = _NONE, pins: Array = _NONE
) -> Mesh:
    """Triangles over the points. Their corners are on the border, or are some of the `nodes`,
    a lattice whose columns also divide the border.

    `pins` are more points, which all become vertices if they are covered.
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
    thinned = thin(scaled, (high - low) / size, spill.noise / size, len(pins))
    rows, whole = thinned.rows, snapped(thinned.points)
    fine = triangulate(whole)
    if not len(fine.triangles):
        return nothing
    is_covered = np.append(covered_triangles(thinned, fine, spill.clutter), False)

    # An edge of a Delaunay mesh stays one when other points go, so the border survives.
    is_rim = is_covered[:-1, None] & ~is_covered[fine.neighbours]
    is_pin = rows < len(pins)
    on_border = is_pin.copy()
    on_border[fine.triangles[is_rim]] = True
    vertices, kept = points[rows[on_border]], whole[on_border]
    if len(nodes):
        holders = locate(whole, fine, snapped((nodes - low) / size))
        around = fine.neighbours[holders]  # a node could cut the border, or spoil a fan of pins
        is_free = (is_covered[around] | (around < 0)) & ~is_pin[fine.triangles[holders]]
        inner = nodes[is_covered[holders] & is_free.all(axis=1)]
        faces, sides = np.nonzero(is_rim)
        rim = fine.triangles[faces, [sides, (sides + 1) % 3]]
        starts, ends = points[rows[rim[:, ~is_pin[rim].all(axis=0)]]]
        cuts, bulged = _cuts(starts, ends, np.unique(nodes[:, 0]))
        vertices = np.vstack([vertices, inner, cuts])
        kept = np.vstack([kept, snapped((np.vstack([inner, bulged]) - low) / size)])
    order = sweep_order(kept)
    kept, triangles = kept[order], triangulate(kept[order]).triangles
    centroids = (kept[triangles[:, 0]] + kept[triangles[:, 1]] + kept[triangles[:, 2]]) / 3
    return compacted(vertices[order], triangles[is_covered[locate(whole, fine, centroids)]])


def _cuts(starts: Array, ends: Array, columns: Array) -> tuple[Array, Array]:
    """Where the border crosses these x; and the same a little farther out, as points in line
    would give triangles with no area."""
    edges, crossed = np.nonzero((columns - starts[:, :1]) * (ends[:, :1] - columns) > 0)
    starts, steps = starts[edges], (ends - starts)[edges]
    t = (columns[crossed] - starts[:, 0]) / steps[:, 0]
    cuts = np.column_stack([columns[crossed], starts[:, 1] + t * steps[:, 1]])
    return cuts, cuts + (_BULGE * t * (1 - t))[:, None] * steps[:, ::-1] * (1, -1)


def signed_areas(mesh: Mesh) -> Array:
    a, b, c = (mesh.vertices[corner] for corner in mesh.triangles.T)
    areas: Array = ((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]) / 2
    return areas


@entry(VOID(TABLE, TABLE, ARRAY))
def _square_depths(points: Any, segments: Any, out: Any) -> None:
    """Lower `out` to each point's squared distance from the nearest (start, step) segment."""
    squares = data_of(out)
    for k in range(segments.shape[0]):
        start, step = load(data_of(segments), 4 * k, 2), load(data_of(segments), 4 * k + 2, 2)
        pull = step * (1 / (step @ step))
        for i in range(points.shape[0]):
            offset = load(data_of(points), 2 * i, 2) - start
            miss = offset - smaller(larger(offset @ pull, 0.0), 1.0) * step
            squares[i] = smaller(squares[i], miss @ miss)


def sharpened(mesh: Mesh, points: Array, noise: float) -> Mesh:
    """Draw the border in by as much as noise has carried the outermost points beyond it."""
    starts, ends = rim_of(mesh.triangles).T
    steps = mesh.vertices[ends] - mesh.vertices[starts]
    area, perimeter = signed_areas(mesh).sum(), np.hypot(*steps.T).sum()
    if not _NEGLIGIBLE * area < noise * perimeter < area / BLUR:
        return mesh
    sample = np.ascontiguousarray(points[:: 1 + len(points) * len(steps) // _MOST_DEPTHS])
    squares = np.full(len(sample), np.inf)
    _square_depths.run(sample, np.hstack([mesh.vertices[starts], steps]), squares)
    inward = np.zeros(len(mesh.vertices), complex)
    for corners in (starts, ends):
        np.add.at(inward, corners, steps @ [1j, -1])
    mitre = 2 * perimeter / abs(inward).sum()  # corners go farther, for the sides to keep up
    inward = np.sign(inward) * mitre * overshoot(np.sqrt(squares), noise)
    return Mesh(mesh.vertices + np.c_[inward.real, inward.imag], mesh.triangles)
