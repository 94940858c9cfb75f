"""What the mesh formats share: a mesh gives its distinct vertices, or points over its faces."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array, slices
from ...data.duplicates import distinct
from ...errors import FitError
from ...golden import GOLDEN
from ..table import BATCH_ROWS, Columns, Request, Table, array_table, quoted
from ..text.numerals import is_number
from .polygons import Polygons, triangulated
from .records import mapped_table

AXES = ["x", "y", "z"]
_FACES_A_VERTEX = 2  # in a mesh of triangles, by Euler's formula


@contextmanager
def naming_bad_vertex(rows: Iterable[str]) -> Iterator[None]:
    """trimesh does not say which of the vertices, a row of text each, it could not read."""
    try:
        yield
    except ValueError:
        for number, row in enumerate(rows, 1):
            if sum(map(is_number, row.split()[: len(AXES)])) < len(AXES):
                raise FitError(
                    f"vertex {number:,} ({quoted(row.strip())}) is not three numbers"
                ) from None
        raise


def vertex_table(vertices: NDArray[Any], is_mesh: bool) -> Table:
    if not len(vertices):
        raise FitError("it holds no points")
    # A mesh may repeat a vertex for each face that meets there, which would count it many times.
    if is_mesh:
        vertices = vertices.take(distinct(np.asarray(vertices, float))[0], axis=0)
    return mapped_table(AXES, list(vertices.T))


def sampled_table(vertices: NDArray[Any], faces: Polygons, request: Request) -> Table:
    """Points at equal steps of area, which form a Fibonacci lattice in each triangle."""
    vertices = np.asarray(vertices, float)
    triangles = triangulated(vertices, faces)
    if not len(triangles):
        raise FitError("it has no faces to sample")
    count = request.samples or max(request.mesh_samples or 0, len(triangles) // _FACES_A_VERTEX)
    areas = np.concatenate([_areas(vertices[part]) for part in _batches(triangles)])
    ends = np.cumsum(areas)
    if not 0 < ends[-1] < math.inf:
        raise FitError("its faces have no area to sample, or a vertex that is not finite")

    def read(wanted: Sequence[int]) -> Iterator[Columns]:
        for start in range(0, count, BATCH_ROWS):
            steps = np.arange(start, min(count, start + BATCH_ROWS)) + 0.5
            swept = steps * (ends[-1] / count)
            owners = ends.searchsorted(swept)
            a, b, c = (vertices.take(corners, axis=0) for corners in triangles[owners].T)
            # The area between a and a parallel to bc grows as the square of their distance.
            outward = np.sqrt(np.maximum(0, 1 - (ends[owners] - swept) / areas[owners]))
            across = steps * GOLDEN % 1
            points = a + outward[:, None] * (b - a + across[:, None] * (c - b))
            yield dict(enumerate(points.T))

    table = array_table(AXES, read, dict(enumerate(vertices.T)))
    table.is_sampled = True
    return table


def _batches(triangles: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    return [triangles[part] for part in slices(len(triangles), BATCH_ROWS)]


def _areas(corners: Array) -> Array:
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    return np.sqrt(np.einsum("ij,ij->i", normals, normals)) / 2  # type: ignore[no-any-return]
