"""Triangle meshes: their rims, and making them finer or whole."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array

Indices = NDArray[np.intp]

_MOST_HALVINGS = 10  # of an edge; a full turn needs six


class Mesh(NamedTuple):
    """Rows of coordinates, and rows of three vertex numbers, anticlockwise as seen from outside."""

    vertices: Array
    triangles: Indices


def compacted(vertices: Array, triangles: Indices) -> Mesh:
    """Without the vertices that no triangle uses."""
    is_used = np.zeros(len(vertices), bool)
    is_used[triangles] = True
    return Mesh(vertices[is_used], (np.cumsum(is_used) - 1)[triangles])


def joined(meshes: Iterable[Mesh], columns: int = 3) -> Mesh:
    vertices, triangles, count = [np.empty((0, columns))], [np.empty((0, 3), np.intp)], 0
    for mesh in meshes:
        vertices.append(mesh.vertices)
        triangles.append(mesh.triangles + count)
        count += len(mesh.vertices)
    return Mesh(np.vstack(vertices), np.vstack(triangles))


def _edges_of(triangles: Indices) -> tuple[Indices, Indices]:
    """Each side, as a row, and a key that it shares with its opposite."""
    starts, ends = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    keys = np.minimum(starts, ends) * (triangles.max(initial=0) + 1) + np.maximum(starts, ends)
    return np.column_stack([starts, ends]), keys


def rim_of(triangles: Indices) -> Indices:
    """The sides that only one triangle has, with that triangle on their left."""
    sides, keys = _edges_of(triangles)
    order = np.argsort(keys)
    differs = np.diff(keys[order], prepend=-1, append=-1) != 0
    return np.asarray(sides[order[differs[1:] & differs[:-1]]])


def rings_of(triangles: Indices) -> list[list[int]]:
    """The rim as loops of vertex numbers that end where they start, and meet no vertex twice."""
    onward: dict[int, list[int]] = {}
    for start, end in rim_of(triangles).tolist():
        onward.setdefault(start, []).append(end)
    rings = []
    for first in onward:
        path, places = [first], {first: 0}
        while onward.get(path[-1]):
            vertex = onward[path[-1]].pop()
            if vertex in places:
                rings.append([*path[places[vertex] :], vertex])
                while path[-1] != vertex:
                    del places[path.pop()]
            else:
                places[vertex] = len(path)
                path.append(vertex)
    return rings


def subdivided(mesh: Mesh, place: Callable[[Array], Array], sag: float) -> Mesh:
    """Halve the edges of a chart until, placed in space, none sags farther from the surface."""
    vertices, triangles = mesh
    placed, finished = place(vertices), []
    for _ in range(_MOST_HALVINGS):
        sides, keys = _edges_of(triangles)
        _, firsts, edge_of_side = np.unique(keys, return_index=True, return_inverse=True)
        starts, ends = sides[firsts].T
        middles = (vertices[starts] + vertices[ends]) / 2
        placed_middles = place(middles)
        chords, halves = placed[ends] - placed[starts], placed_middles - placed[starts]
        along = np.vecdot(chords, halves) / (np.vecdot(chords, chords) + sag**4)
        misses = halves - along[:, None] * chords
        is_halved = np.vecdot(misses, misses) > sag * sag
        if not is_halved.any():
            break
        numbers = np.where(is_halved, len(vertices) + np.cumsum(is_halved) - 1, -1)
        vertices = np.vstack([vertices, middles[is_halved]])
        placed = np.vstack([placed, placed_middles[is_halved]])
        cuts = numbers[edge_of_side].reshape(-1, 3)
        is_cut = (cuts >= 0).any(axis=1)
        finished.append(triangles[~is_cut])
        triangles = _split(triangles[is_cut], cuts[is_cut])
    return Mesh(vertices, np.vstack([*finished, triangles]))


def _split(triangles: Indices, cuts: Indices) -> Indices:
    """Cut the corners off triangles, at the new vertices of their sides; -1 where there is none."""
    first = np.argmax((cuts >= 0) & (np.roll(cuts, 1, axis=1) < 0), axis=1)
    turned = (first[:, None] + np.arange(3)) % 3
    a, b, c = np.take_along_axis(triangles, turned, 1).T
    ab, bc, ca = np.take_along_axis(cuts, turned, 1).T
    bc, ca = np.where(bc < 0, c, bc), np.where(ca < 0, c, ca)
    return _proper(np.array([[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]))


def _proper(groups: Indices) -> Indices:
    """The triangles with three different corners, from groups of (a, b, c) columns."""
    a, b, c = np.concatenate(groups, axis=1)
    return np.column_stack([a, b, c]).compress((a != b) & (b != c) & (c != a), axis=0)


def welded(mesh: Mesh) -> Mesh:
    """Merge equal vertices, as at the seam and the poles of a chart."""
    order = np.lexsort(mesh.vertices.T)
    vertices = mesh.vertices[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (vertices[1:] != vertices[:-1]).any(axis=1)
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.cumsum(is_new) - 1
    return compacted(vertices[is_new], _proper(numbers[mesh.triangles].T[None]))


def signed_areas(mesh: Mesh) -> Array:
    """Of triangles in the plane."""
    a, b, c = (mesh.vertices[corner] for corner in mesh.triangles.T)
    areas: Array = ((b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]) / 2
    return areas


def area_of(mesh: Mesh) -> float:
    a, b, c = (mesh.vertices[corner] for corner in mesh.triangles.T)
    return float(np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2)
