"""What clutter among the inliers of a robust fit does to its covariance.

Where points cover only a part of a shape, clutter lies on the rest by chance, and has great
leverage. It seems to fix the shape, but would lie as near any other, so it fixes nothing and adds
only its scatter. That is the variance of Huber's skipped mean (Robust estimation of a location
parameter, 1964), for each direction of the parameters.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from .sample import run_in

_LEVERAGE = 2.5  # times the mean; a point with less is one of many like it
_APART = 0.25  # of the other points' spread; the rim of a patch has leverage too, but is nearer
_SCATTER = 3.0  # the variance of clutter over that of the noise, in a band of three deviations
_MOST_PULL = 4.0  # times the variance with no clutter; pulled further, a fit would lose inliers
_MOST_SHARE = 0.99  # of what fixes a direction; the points that are left still fix it somewhat


def _apart(places: Array, is_doubtful: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each doubtful point, whether it is far from all the others."""
    others = places[~is_doubtful][:: run_in(len(places))]
    centre = others.mean(axis=0)
    others, own = others - centre, places[is_doubtful] - centre
    lengths = np.square(others).sum(axis=1)
    squares = (lengths - 2 * own @ others.T).min(axis=1) + np.square(own).sum(axis=1)
    return np.asarray(squares > _APART**2 * lengths.mean())


def clutter_widening(places: Array, jacobian: Array, expected: float) -> Array | None:
    """A matrix that widens the errors, where independent noise has the identity as its covariance.

    `places` and `jacobian` are as for `inflation`, and about so many points are `expected` to be
    clutter. None if no point is apart from the others and has great leverage.
    """
    leverages = np.einsum("ijk,ijk->i", jacobian, jacobian)
    total = leverages.sum()
    is_doubtful = leverages > _LEVERAGE * total / len(leverages)
    if not is_doubtful.any():
        return None
    doubtful = np.flatnonzero(is_doubtful)[_apart(places, is_doubtful)]
    if not len(doubtful):
        return None
    size, most = jacobian.shape[2], expected + 2 * math.sqrt(expected)  # by Poisson's law
    rows = jacobian[doubtful].reshape(-1, size)
    shares, axes = np.linalg.eigh(rows.T @ rows * (min(most / len(doubtful), 1) * size / total))
    left = 1 - shares.clip(0, _MOST_SHARE)
    variances = np.minimum(1 + _SCATTER * (1 - left) / left, _MOST_PULL) / left
    return np.asarray(axes * np.sqrt(variances) @ axes.T)
