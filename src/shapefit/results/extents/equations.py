"""The extents of shapes that have no coordinates of their own, such as conics and users' models.

Their points are projected onto the shape. On a curve, neighbours are then linked. A surface is
seen from one side or from within, and the region that the points cover there is lifted onto it.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.neighbours import tree_of
from ...shapes._shape import Shape
from ...shapes.sphere import Sphere
from .base import Extent, length_of
from .borders import Spill, without_strays
from .meshes import Indices, Mesh, area_of, compacted, joined
from .patches import axes_along
from .region import region_of
from .revolved import Shell

_SAMPLE = 8192  # points to project, which is slow for an equation
_MOST_LINKS, _VERTICES = 256, 1024  # of a curve, before and after its links are bent onto it
_JUMP = 0.6  # a link is off the curve if, once bent, it has a step of this share of its length
_CLOSING = 3.0  # two ends meet if they are within this many of the longest link
_GRAZING = 0.05  # the least cosine at which a view still sees a surface
_FEWEST_SPLIT = 64  # points; fewer are not split for a better view
_NODES = 32  # of a surface's mesh, each way
_NEWTON_STEPS, _STEP = 6, 1e-6  # from a neighbour's height, to double precision


def extent_of_equation(shape: Any, points: Array, spill: Spill) -> Extent:
    if points.shape[1] == 2 or not shape.signed:
        return Chain(shape, points, spill)
    return (Sheet if points.shape[1] == 3 else Extent)(shape, points, spill)


def feet_of(shape: Shape, points: Array) -> Array:
    """The nearest points of the shape; NaN where an equation's own `project` would refuse."""
    with np.errstate(all="ignore"):  # a user's equation may not be defined everywhere
        return Shape.project(shape, points)


class _Projected(Extent):
    @cached_property
    def _feet(self) -> Array:
        points = self._points
        if points.shape[1] <= 3:  # a grid in more dimensions is too coarse to tell
            points = without_strays(points, self._spill.clutter)
        if len(points) > _SAMPLE:
            points = points[np.random.default_rng(0).choice(len(points), _SAMPLE, replace=False)]
        feet = feet_of(self.shape, points)
        return feet[np.isfinite(feet).all(axis=1)]


def _distances(points: Array, others: Array) -> Array:
    lengths: Array = np.hypot.reduce(points - others, axis=-1)
    return lengths


def _spread_out(points: Array) -> Array:
    """Each is the farthest from those before it, so the ends of a curve are among them."""
    gaps, chosen = _distances(points, points.mean(axis=0)), list[np.intp]()
    columns = ((points - points[0]) / (gaps.max() or 1)).T.copy()
    row, gaps = gaps.argmax(), np.full(len(points), np.inf)
    while len(chosen) < _MOST_LINKS and gaps[row] > _STEP**2:
        chosen.append(row)
        gaps = np.minimum(gaps, sum((column - column[row]) ** 2 for column in columns))
        row = gaps.argmax()
    return points[chosen]


def _links(points: Array) -> Indices:
    """The shortest tree (Prim, 1957), and links between those of its ends that nearly meet."""
    lengths = _distances(points[:, None], points)
    gaps, partners, links = lengths[0].copy(), np.zeros(len(points), np.intp), []
    is_free = np.arange(len(points)) > 0
    while is_free.any():
        row = np.where(is_free, gaps, np.inf).argmin()
        links.append((partners[row], row))
        partners[lengths[row] < gaps], is_free[row] = row, False
        gaps = np.minimum(gaps, lengths[row])
    steps = [lengths[link] for link in links]
    reach = min(_CLOSING * max(steps), sum(steps) / _CLOSING)
    ends = set(np.flatnonzero(np.bincount(np.ravel(links)) == 1))
    behind = {end: other for link in links for end, other in (link, link[::-1])}
    for a, b in sorted(itertools.combinations(sorted(ends), 2), key=lambda pair: lengths[pair]):
        is_onward = lengths[a, b] < min(lengths[behind[a], b], lengths[a, behind[b]])
        if lengths[a, b] < reach and is_onward and {a, b} <= ends:
            links.append((a, b))
            ends -= {a, b}
    return np.array(links)


def _paths_of(links: Indices, bends: Array) -> Iterator[Array]:
    """Join bent links end to end, as far as the next fork."""
    onward: dict[int, dict[int, Array]] = {}
    for (a, b), bend in zip(links.tolist(), bends, strict=True):
        onward.setdefault(a, {})[b], onward.setdefault(b, {})[a] = bend, bend[::-1]
    is_inner = {node: len(ways) == 2 for node, ways in onward.items()}
    for start in sorted(onward, key=is_inner.__getitem__):
        while onward[start]:
            node, pieces = start, list[Array]()
            while onward[node] and (not pieces or is_inner[node]):
                following, bend = onward[node].popitem()
                del onward[following][node]
                pieces.append(bend[1:] if pieces else bend)
                node = following
            yield np.vstack(pieces)


class Chain(_Projected):
    """Part of a curve."""

    @cached_property
    def paths(self) -> list[Array]:
        nodes = _spread_out(self._feet) if len(self._feet) else self._feet
        if len(nodes) < 2:
            return []
        links = _links(nodes)
        bends = nodes[links]
        while len(links) * (bends.shape[1] - 1) < _VERTICES / 2 or bends.shape[1] < 5:
            middles = bends[:, :-1] + np.diff(bends, axis=1) / 2
            feet = feet_of(self.shape, middles.reshape(-1, nodes.shape[1])).reshape(middles.shape)
            bends = np.insert(bends, np.arange(1, bends.shape[1]), feet, axis=1)
        longest = _distances(bends[:, 1:], bends[:, :-1]).max(axis=1)
        is_on_curve = longest < _JUMP * _distances(bends[:, 0], bends[:, -1])
        return list(_paths_of(links[is_on_curve], bends[is_on_curve]))

    @property
    def ends(self) -> Array | None:
        if len(self.paths) != 1 or np.array_equal(self.paths[0][0], self.paths[0][-1]):
            return None
        return self.paths[0][[0, -1]]

    @property
    def length(self) -> float:
        return length_of(self.paths)


class Sheet(_Projected):
    """Part of a surface."""

    @cached_property
    def _mesh(self) -> Mesh:
        feet = self._feet
        if len(feet) < 3 or not (size := float(np.ptp(feet, axis=0).max())) > 0:
            return joined([])
        with np.errstate(all="ignore"):  # a user's equation may not be defined everywhere
            slopes = np.transpose([self._slope(feet, way, _STEP * size) for way in np.eye(3)])
            normals = np.nan_to_num(slopes / np.linalg.norm(slopes, axis=1, keepdims=True))
            return joined(self._views(feet, normals, size))

    def _slope(self, points: Array, ways: Array, step: float) -> Array:
        ahead, behind = (self.shape.distance(points + sign * step * ways) for sign in (1, -1))
        slopes: Array = (ahead - behind) / (2 * step)
        return slopes

    def _views(self, feet: Array, normals: Array, size: float) -> Iterator[Mesh]:
        """Split the points until each part can be seen whole, from one side or from within."""
        center = feet.mean(axis=0)
        offsets = (feet - center) / size
        axes = np.linalg.eigh(offsets.T @ offsets).eigenvectors.T
        ways = np.array([normals.sum(axis=0), *axes, *-axes, *np.eye(3), *-np.eye(3)])
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        cosines = np.nan_to_num(normals @ ways.T).min(axis=0)
        radii = np.linalg.norm(offsets, axis=1)
        rays = offsets / radii[:, None]
        outward = np.vecdot(rays, normals)
        if cosines.max() > _GRAZING or len(feet) < _FEWEST_SPLIT:
            way = ways[cosines.argmax()]
            across = axes_along(offsets, way)
            chart = offsets @ across.T
            lines = (np.linspace(column.min(), column.max(), _NODES) for column in chart.T)
            nodes = np.array([*itertools.product(*lines)])
            flat, triangles = region_of(chart, nodes=nodes, bounds=nodes[[0, -1]])
            heights = (offsets @ way)[_nearest(chart, flat)]
            starts = center + size * (flat @ across + np.outer(heights, way))
            yield self._lifted(Mesh(starts, triangles), way, size)
        elif outward.min() > _GRAZING or outward.max() < -_GRAZING:
            ball, triangles = Shell(Sphere((0, 0, 0), 1), rays, Spill(0, 0)).mesh()
            starts = center + size * radii[_nearest(rays, ball), None] * ball
            yield self._lifted(Mesh(starts, triangles[:, :: int(np.sign(outward[0]))]), ball, size)
        else:
            for half in np.array_split(np.argsort(offsets @ axes[-1]), 2):
                yield from self._views(feet[half], normals[half], size)

    def _lifted(self, mesh: Mesh, ways: Array, size: float) -> Mesh:
        """Slide the vertices along these ways onto the surface. Those that miss it go."""
        vertices, step = mesh.vertices, _STEP * size
        for _ in range(_NEWTON_STEPS):
            moves = self.shape.distance(vertices) / self._slope(vertices, ways, step)
            vertices = vertices - moves[:, None] * ways
        has_landed = abs(self.shape.distance(vertices)) < math.sqrt(_STEP) * size
        return compacted(vertices, mesh.triangles[has_landed[mesh.triangles].all(axis=1)])

    @property
    def area(self) -> float:
        return area_of(self._mesh)

    def mesh(self) -> Mesh:
        return joined([self._mesh])


def _nearest(points: Array, queries: Array) -> Indices:
    rows: Indices = tree_of(points).query(queries)[1]
    return rows
