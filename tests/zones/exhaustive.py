"""Zones by trying every set of points that could touch. Only for a dozen points or so."""

from itertools import combinations

import numpy as np


def _subsets(count, size):
    return np.array(list(combinations(range(count), size)))


def _solve(systems, sides):
    sound = abs(np.linalg.det(systems)) > 1e-12
    return np.linalg.solve(systems[sound], sides[sound, :, None])[..., 0], sound


def _radii(points, centers):
    return np.linalg.norm(points - centers[:, None], axis=2)


def round_zone(points):
    """The best centre lies on the bisectors of as many pairs of points as there are axes."""
    first, second = points[_subsets(len(points), 2).T]
    chosen = _subsets(len(first), points.shape[1])
    heights = ((first**2).sum(1) - (second**2).sum(1)) / 2
    centers, _ = _solve((first - second)[chosen], heights[chosen])
    return np.ptp(_radii(points, centers[abs(centers).max(1) < 1e5]), axis=1).min()


def flat_zone(points):
    """The best line runs along a pair of points, and the best plane along two pairs."""
    first, second = points[_subsets(len(points), 2).T]
    edges = first - second
    if points.shape[1] == 2:
        normals = edges[:, ::-1] * (1, -1)
    else:
        normals = np.cross(*edges[_subsets(len(edges), 2).T])
    lengths = np.linalg.norm(normals, axis=1)
    return (np.ptp(normals @ points.T, axis=1) / np.where(lengths > 1e-9, lengths, np.nan))[
        lengths > 1e-9
    ].min()


def _balls(corners):
    """The smallest ball through each subset: centres, radii, and whether the subset holds it."""
    edges = corners[:, 1:] - corners[:, :1]
    shares, sound = _solve(edges @ edges.swapaxes(1, 2), (edges**2).sum(2) / 2)
    offsets = (shares[:, :, None] * edges[sound]).sum(1)
    is_held = (shares >= -1e-12).all(1) & (shares.sum(1) <= 1 + 1e-12)
    return corners[sound, 0] + offsets, np.linalg.norm(offsets, axis=1), is_held


def largest_held(simplices):
    """The radius of the largest ball whose simplex holds its centre. Qhull makes flat ones
    of repeated points, and those have no ball."""
    volumes = abs(np.linalg.det(simplices[:, 1:] - simplices[:, :1]))
    _, radii, is_held = _balls(simplices[volumes > 1e-9])
    return radii[is_held].max(initial=0)


def inscribed_radius(points):
    """Of the largest empty ball that its contacts surround; zero if there is none."""
    centers, radii, is_held = _balls(points[_subsets(len(points), points.shape[1] + 1)])
    return radii[is_held & (_radii(points, centers).min(1) > radii - 1e-11)].max(initial=0)


def circumscribed_radius(points):
    sizes = range(2, min(points.shape[1] + 1, len(points)) + 1)
    subsets = (points[_subsets(len(points), size)] for size in sizes)
    return min(_radii(points, _balls(corners)[0]).max(1).min() for corners in subsets)
