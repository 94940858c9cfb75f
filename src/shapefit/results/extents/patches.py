"""The extents of planes, and of the faces of boxes."""

from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...shapes.plane import Plane
from ..vectors import frame_about
from .base import Extent
from .borders import Spill, without_strays
from .meshes import Mesh, joined, rings_of
from .region import region_of, sharpened, signed_areas

_SAMPLE = 512  # points that tell which way a patch is longest


def axes_along(offsets: Array, normal: Array) -> Array:
    """Two rows across the normal, the first along the points, so that a strip fills its box."""
    across = frame_about(normal)[:2]
    sample = offsets[:: 1 + len(offsets) // _SAMPLE] @ across.T @ [1, 1j]
    sample -= sample.mean()
    turn = np.angle(np.sum((sample / (abs(sample).max() or 1)) ** 2)) / 2
    axes: Array = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]] @ across
    return axes


class Patch(Extent):
    """Part of a plane."""

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        super().__init__(shape, points, spill)
        self._origin = points[0] - ((points[0] - shape.point) @ shape.normal) * shape.normal

    @cached_property
    def _flat(self) -> tuple[Mesh, Array]:
        """The mesh in the plane's own axes, and those."""
        offsets = self._points - self._origin
        axes = axes_along(offsets, self.shape.normal)
        own = without_strays(offsets @ axes.T, self._spill.clutter)
        return sharpened(region_of(own, self._spill), own, self._spill.noise), axes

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
        return [
            Patch(
                Plane(box.center + heights[face] * normals[face], normals[face]),
                self._points[nearest == face],
                self._spill,
            )
            for face in np.unique(nearest)
        ]

    @property
    def area(self) -> float:
        return sum(patch.area for patch in self._patches)

    def mesh(self) -> Mesh:
        return joined(patch.mesh() for patch in self._patches)

    def _skeleton(self) -> list[Array]:
        """The edges, each between corners whose numbers differ in one bit."""
        corners = self.shape.corners
        return [corners[[i, i | bit]] for i in range(8) for bit in (1, 2, 4) if not i & bit]
