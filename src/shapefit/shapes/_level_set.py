"""The nearest points on a curve or surface that is known only by its equation f = 0."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from ..errors import FitError

Measure = Callable[[Array], tuple[Array, Array]]  # f / |∇f|, and the unit gradient

_ROUNDS = 400


def _dot(u: Array, v: Array) -> Array:
    products: Array = np.einsum("ij,ij->j", u, v)
    return products


def nearest_points(measure: Measure, points: Array) -> Array:
    """Descend to the level set, then slide along it while that brings each point nearer.

    Far from a curved shape, this is the nearest point of the branch that the descent meets.
    """
    feet, rows = points.copy(), np.flatnonzero(np.isfinite(points).all(axis=1))
    target = np.ascontiguousarray(points[rows].T)  # NumPy is quicker along long rows
    foot, rate, before = target.copy(), np.ones(len(rows)), np.zeros(target.shape)
    for left in range(_ROUNDS, -1, -1):
        if len(rows) == 0:
            break
        distance, normals = measure(np.ascontiguousarray(foot.T))
        normal, offset, size = np.ascontiguousarray(normals.T), target - foot, abs(foot).max(axis=0)
        stuck = ~np.isfinite(distance)  # no gradient here, as at a circle's centre
        distance[stuck], normal[:, stuck] = 1e-3 * (size[stuck] + (size[stuck] == 0)), 0.6
        reach = np.sqrt(_dot(offset, offset))
        if left == 0 and np.any(abs(distance) > 1e-6 * (reach + size)):
            raise FitError("found no point of the shape near some of the points; it may have none")
        has_landed = abs(distance) < 0.1 * reach
        slide = (offset - normal * _dot(offset, normal)) * has_landed
        turn = _dot(slide, before)
        rate = np.minimum(rate * np.where(turn < 0, 0.5, np.where(turn > 0, 1.1, 1)), 16)
        foot, before = foot + rate * slide - distance * normal, slide
        going = abs(distance) + np.sqrt(_dot(slide, slide)) > 1e-8 * reach + 1e-14 * size
        if left == 0 or going.mean() < 0.5:
            feet[rows] = foot.T
            rows, rate = rows[going], rate[going]
            foot, target, before = foot[:, going], target[:, going], before[:, going]
    return feet
