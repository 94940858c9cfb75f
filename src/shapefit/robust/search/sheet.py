"""Follow the smooth sheet, or wire, on which the points around a shape lie, if there is one.

Its offset from the shape is a Gaussian process (Rasmussen and Williams, 2006) through a few of the
points. The points are a mixture of that sheet's, with normal noise, and of even clutter, and the
two are told apart by expectation and maximisation. Lengths are in bands.
"""

import math
from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ..kernels.estimator import Traits
from ..kernels.significance import FLANKS
from ..workspace import Mask
from .neighbours import squared_gaps

_CURVE_KNOTS, _SURFACE_KNOTS = 24, 96  # follow five lobes around a ring, or around a pipe
_REACH = 0.7  # of the places' rms radius; a sheet that bent faster could follow a roof's ridge
_JITTER = 1e-8  # keeps knots that lie together from making the kernel singular
_MOST_ROUNDS, _STEADY = 16, 0.05  # five are usual before the variance changes by less
_EXACT = 1e-10  # a variance, for points with no noise


class Sheet(NamedTuple):
    holds: Mask  # which points are more likely its own than clutter
    misses: Array  # each point's distance from the sheet of the other points
    rms: float


def _basis(places: Array, is_inside: Mask, most: int) -> Array:
    """Smooth functions of the places, whose weights are independent and of unit variance."""
    knots, falloff = places[is_inside][:most], 2 * _REACH**2 * places[is_inside].var(0).sum()
    kernel = np.exp(squared_gaps(places, knots) / -(falloff + _EXACT))
    prior = kernel[is_inside][:most] + _JITTER * np.eye(len(knots))
    return np.asarray(kernel @ np.linalg.inv(np.linalg.cholesky(prior)).T)


def sheet_through(places: Array, offsets: Array, is_inside: Mask, traits: Traits) -> Sheet:
    """Of points in a band and its flanks, in random order. It begins with those in the band."""
    rows, is_curve = traits.codimension, traits.dimension - traits.codimension == 1
    basis = _basis(places, is_inside, _CURVE_KNOTS if is_curve else _SURFACE_KNOTS)
    room = (math.sqrt(math.pi) * FLANKS) ** rows / math.gamma(rows / 2 + 1)
    shares, squares = is_inside.astype(float), np.einsum("ij,ij->i", offsets, offsets)
    variance = shares @ squares / shares.sum() / rows + _EXACT
    for _ in range(_MOST_ROUNDS):
        weighted, total = basis * shares[:, None], shares.sum()
        gains = basis @ np.linalg.inv(weighted.T @ basis + variance * np.eye(basis.shape[1]))
        misses = offsets - gains @ (weighted.T @ offsets)
        leverages = np.einsum("ij,ij->i", gains, weighted)
        squares = np.einsum("ij,ij->i", misses, misses) / (1 - leverages) ** 2
        variance, before = shares @ squares / total / rows + _EXACT, variance
        own = total * np.exp(squares / (-2 * variance)) / (math.tau * variance) ** (rows / 2)
        shares = own / (own + (len(shares) - total + 1) / room)
        if math.isclose(variance, before, rel_tol=_STEADY):
            break
    return Sheet(shares > 0.5, np.sqrt(squares), math.sqrt(rows * variance))
