"""The extents of planes, and of the faces of boxes."""

from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry
from ...jit.memory import data_of
from ...jit.types import TABLE, VOID
from ...jit.vectors import join, load, store
from ...shapes.plane import Plane
from ..vectors import cross, frame_about
from .base import Extent
from .borders import Spill, without_strays
from .meshes import Mesh, joined, rings_of, signed_areas
from .region import region_of

_SAMPLE = 512  # points that tell which way a patch is longest


def axes_along(points: Array, normal: Array) -> Array:
    """Two rows across the normal, the first along the points, so that a strip fills its box."""
    across = frame_about(normal)[:2]
    sample = (points[:: 1 + len(points) // _SAMPLE] - points[0]) @ across.T @ [1, 1j]
    sample -= sample.mean()
    turn = np.angle(np.sum((sample / (abs(sample).max() or 1)) ** 2)) / 2
    axes: Array = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]] @ across
    return axes


@entry(VOID(TABLE, TABLE, TABLE))
def _flatten(points: Any, frame: Any, out: Any) -> None:
    """The `frame` has an origin and two axes. NumPy is slow along such short rows."""
    rows = data_of(frame)
    origin, first, second = load(rows, 0, 3), load(rows, 3, 3), load(rows, 6, 3)
    for i in range(points.shape[0]):
        offset = load(data_of(points), 3 * i, 3) - origin
        store(data_of(out), 2 * i, join(offset @ first, offset @ second))


class Patch(Extent):
    """Part of a plane."""

    def __init__(
        self, shape: Any, points: Array, spill: Spill, face: tuple[Array, Array] | None = None
    ) -> None:
        """The `face` of a box has two axes, and reaches so far along each from its `point`."""
        super().__init__(shape, points, spill)
        self._origin, self._face = shape.point, face
        if face is None:  # the plane's own point may be far away
            self._origin = points[0] - ((points[0] - shape.point) @ shape.normal) * shape.normal

    @cached_property
    def _flat(self) -> tuple[Mesh, Array]:
        """The mesh in the plane's own axes, and those."""
        points, own = np.ascontiguousarray(self._points), np.empty((len(self._points), 2))
        axes, reach = self._face or (axes_along(points, self.shape.normal), np.inf)
        _flatten.run(points, np.vstack([self._origin, axes]), own)
        own = without_strays(own, self._spill.clutter)
        return region_of(own, self._spill, bounds=(-reach, reach)), axes

    @property
    def area(self) -> float:
        return float(signed_areas(self._flat[0]).sum())

    @cached_property
    def outline(self) -> list[Array]:
        (vertices, triangles), axes = self._flat
        rings = [vertices[ring] for ring in rings_of(triangles)]
        rings.sort(key=lambda ring: -abs(ring[:-1, 0] @ ring[1:, 1] - ring[1:, 0] @ ring[:-1, 1]))
        return [self._origin + ring @ axes for ring in rings]

    def mesh(self) -> Mesh:
        (vertices, triangles), axes = self._flat
        return Mesh(self._origin + vertices @ axes, triangles.copy())


class Faces(Extent):
    """The parts of a box's faces that were seen."""

    @cached_property
    def _patches(self) -> list[Patch]:
        box = self.shape
        normals, heights = np.vstack([box.axes, -box.axes]), np.tile(box.size / 2, 2)
        nearest = np.argmax((self._points - box.center) @ normals.T - heights, axis=1)
        patches = []
        for face in np.unique(nearest):
            normal, others = normals[face], np.arange(3) != face % 3
            first = box.axes[others][0]
            axes = np.array([first, cross(normal, first)])
            plane, own = Plane(box.center + heights[face] * normal, normal), nearest == face
            patches.append(
                Patch(plane, self._points[own], self._spill, (axes, box.size[others] / 2))
            )
        return patches

    @property
    def area(self) -> float:
        return sum(patch.area for patch in self._patches)

    def mesh(self) -> Mesh:
        return joined(patch.mesh() for patch in self._patches)

    def _skeleton(self) -> list[Array]:
        """The edges, each between corners whose numbers differ in one bit."""
        corners = self.shape.corners
        return [corners[[i, i | bit]] for i in range(8) for bit in (1, 2, 4) if not i & bit]
