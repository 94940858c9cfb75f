"""A mesh's faces, and the triangles that cover them.

trimesh cuts every face into a fan, which spills out of a concave one, such as an L-shaped wall.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...errors import FitError

Indices: TypeAlias = NDArray[np.intp]

MOST_CONCAVE_CORNERS = 10_000  # the time to cut such a face grows as their square


class Polygons(NamedTuple):
    sizes: Indices
    corners: Indices  # the vertex at each corner, one face after another


def listed(rows: Sequence[str]) -> Polygons:
    """From text with nothing but a face's corners in each row."""
    sizes = np.fromiter(map(len, map(str.split, rows)), np.intp, len(rows))
    numbers = np.fromstring(" ".join(rows), sep=" ")  # as floats, since colours may follow
    if len(numbers) != sizes.sum() or not np.isfinite(numbers).all():
        raise FitError("a face holds something other than numbers")
    return Polygons(sizes, numbers.astype(np.intp))


def counted_rows(rows: Sequence[str], place: int = 0) -> Polygons:
    """From text whose rows hold, at this `place`, a count and then that many corners."""
    lengths, numbers = listed(rows)
    counts_at = np.cumsum(lengths) - lengths + place
    sizes = numbers[counts_at]
    if (sizes < 0).any() or (place + sizes >= lengths).any():
        raise FitError("a face has fewer corners than it declares, so it is damaged or truncated")
    shifts = counts_at + 1 - (np.cumsum(sizes) - sizes)
    return Polygons(sizes, numbers[np.arange(sizes.sum()) + np.repeat(shifts, sizes)])


def triangulated(vertices: Array, polygons: Polygons) -> Indices:
    sizes, corners = polygons
    if len(corners) and (corners.min() < 0 or corners.max() >= len(vertices)):
        raise FitError("a face has a vertex that the file lacks, so it is damaged or truncated")
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts, triangles = np.cumsum(sizes) - sizes, [np.empty((0, 3), np.intp)]
    for size in np.unique(sizes[sizes >= 3]):
        faces = corners[starts[sizes == size, None] + np.arange(size)]
        spokes = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
        turns = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = turns.sum(axis=1)
        # A fan covers its face just if none of its triangles faces backward.
        spills = (np.einsum("fti,fi->ft", turns, normals) < 0).any(axis=1)
        fan = [(0, i, i + 1) for i in range(1, size - 1)]
        triangles.append(faces[~spills][:, fan].reshape(-1, 3))
        for face, normal in zip(faces[spills], normals[spills], strict=True):
            triangles.append(face[list(_ears(_flattened(vertices[face], normal)))])
    return np.concatenate(triangles)


def _flattened(corners: Array, normal: Array) -> NDArray[np.complex128]:
    """The corners as complex numbers, seen from the side on which they run anticlockwise."""
    axis = int(np.abs(normal).argmax())
    x, y = (corners[:, (axis + i) % 3] - corners[0, (axis + i) % 3] for i in (1, 2))
    return np.asarray(x + 1j * np.sign(normal[axis]) * y)


def _ears(points: NDArray[np.complex128]) -> Iterator[list[int]]:
    """Cut off one corner after another whose triangle holds no other (Meisters, 1975)."""
    if len(points) > MOST_CONCAVE_CORNERS:
        raise FitError(f"a concave face has over {MOST_CONCAVE_CORNERS:,} corners; triangulate it")
    ring, place, misses = list(range(len(points))), 0, 0
    is_left = np.ones(len(points), bool)
    while len(ring) > 2:
        place %= len(ring)
        triangle = [ring[place - 1], ring[place], ring[(place + 1) % len(ring)]]
        if _is_ear(points[triangle], points[is_left]):
            yield triangle
            is_left[ring.pop(place)] = False
            place, misses = place - 1, 0  # only the neighbours can have become ears
        elif misses < len(ring):
            place, misses = place + 1, misses + 1
        else:
            raise FitError("a face crosses itself, so it has no inside to sample")


def _is_ear(triangle: NDArray[np.complex128], points: NDArray[np.complex128]) -> bool:
    a, b, c = triangle
    turn = ((b - a).conjugate() * (c - a)).imag
    if turn <= 0:
        return bool(turn == 0)  # a corner on a straight edge costs nothing to cut
    # The face of a plate runs to its hole and back, so corners may coincide.
    others = points[(points != a) & (points != b) & (points != c)]
    sides = [
        ((end - start).conjugate() * (others - start)).imag for start, end in pairwise([a, b, c, a])
    ]
    return not (np.minimum.reduce(sides) >= 0).any()
