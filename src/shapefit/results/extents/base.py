"""What every extent offers."""

from typing import Any

import numpy as np

from ...data.arrays import Array
from .borders import Spill
from .meshes import Mesh


class Extent:
    """The part of a shape that some points cover. What does not apply is None.

    Each member is worked out when it is first read.
    """

    def __init__(self, shape: Any, points: Array, spill: Spill) -> None:
        self.shape, self._points, self._spill = shape, points, spill

    @property
    def ends(self) -> Array | None:
        """The first and the last point of a curve, or of the axis of a pipe, cone or bend."""
        return None

    @property
    def length(self) -> float | None:
        """Of the covered part of that curve or axis."""
        return None

    @property
    def coverage(self) -> float | None:
        """The share of a full turn that is covered."""
        return None

    @property
    def area(self) -> float | None:
        """Of the covered part of a surface."""
        return None

    @property
    def outline(self) -> list[Array] | None:
        """A planar patch's closed rings, the outer first. Those of holes run clockwise."""
        return None

    @property
    def paths(self) -> list[Array] | None:
        """The covered pieces of a curve, each as a row of points along it."""
        return None

    def mesh(self) -> Mesh:
        """Vertices and triangles. A curve has the vertices of its `paths`, and no triangles."""
        vertices = np.vstack([self._points[:0], *(self.paths or ())])
        return Mesh(vertices, np.empty((0, 3), np.intp))

    def _filled(self) -> Mesh:
        """The mesh all the way round, for a plot that has no points."""
        return self.mesh()

    def _skeleton(self) -> list[Array]:
        """A few curves that show how the shape goes on beyond the points, for plots."""
        return []

    def _sizes(self) -> dict[str, float]:
        """Those that apply, by name."""
        sizes = {name: getattr(self, name) for name in ("length", "coverage", "area")}
        return {name: size for name, size in sizes.items() if size is not None}

    def __repr__(self) -> str:
        shown = (f"{name}={size:.6g}" for name, size in self._sizes().items())
        return f"Extent({', '.join([self.shape.name, *shown])})"


def length_of(paths: list[Array]) -> float:
    return float(sum(np.hypot.reduce(np.diff(path, axis=0), axis=1).sum() for path in paths))
