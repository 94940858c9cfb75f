"""The nearest points on a curve or surface that is known only by its equation f = 0."""

from collections.abc import Callable

import numpy as np

from ..data.arrays import Array
from ..errors import FitError

Measure = Callable[[Array], tuple[Array, Array]]  # f / |∇f|, and the unit gradient

_ROUNDS = 400


def nearest_points(measure: Measure, points: Array) -> Array:
    """Descend to the level set, then slide along it while that brings each point nearer.

    Far from a curved shape, this is the nearest point of the branch that the descent meets.
    """
    feet, pending = points.copy(), np.flatnonzero(np.isfinite(points).all(axis=1))
    rates, slides = np.ones(len(points)), np.zeros(points.shape)
    for _ in range(_ROUNDS):
        if len(pending) == 0:
            return feet
        foot, target = feet[pending], points[pending]
        distance, normal = measure(foot)
        stuck = ~np.isfinite(distance)  # no gradient here, as at a circle's centre
        distance[stuck], normal[stuck] = 1e-3 * (1 + np.abs(foot[stuck]).max(axis=1)), 0.6
        offset = target - foot
        slide = offset - normal * np.sum(offset * normal, axis=1, keepdims=True)
        reach = np.linalg.norm(offset, axis=1)
        slide[np.abs(distance) > 0.1 * reach] = 0  # first land
        rates[pending] *= np.where(np.sum(slide * slides[pending], axis=1) < 0, 0.5, 1.1)
        slides[pending] = slide
        feet[pending] = foot + rates[pending, None] * slide - distance[:, None] * normal
        left = np.abs(distance) + np.linalg.norm(slide, axis=1)
        pending = pending[left > 1e-8 * reach + 1e-14 * np.abs(foot).max(axis=1)]
    if len(pending) and np.any(
        np.abs(measure(feet[pending])[0])
        > 1e-3 * np.linalg.norm(feet[pending] - points[pending], axis=1)
        + 1e-8 * np.abs(feet[pending]).max(axis=1)
    ):
        raise FitError("found no point of the shape near some of the points; it may have none")
    return feet
