"""How much uneven or correlated noise changes the covariance of a least-squares fit.

Take parameters in which independent noise gives the identity as their covariance, so that the
Jacobian U is orthonormal. Noise of covariance C then gives UᵀCU, the middle of Huber's sandwich.

Uneven noise is a diagonal C, in which each point gives its own variance. Correlated noise is white
noise plus form error, whose correlation falls with distance. A few waves tell little of their
length or kind, so C is averaged over the lengths and kinds, by their likelihood.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from .likelihood import restricted_likelihoods
from .patterns import ANISOTROPIC, CORRELATED, UNEVEN

# The share of the variance that is white, as log-odds: from 0.2% to 95%. The likelihood is smooth
# in them, so it is computed at a few Chebyshev nodes and interpolated between.
_LEAST_ODDS, _MOST_ODDS, _NODES, _BETWEEN = -6.2, 3.0, 7, 32
_LENGTHS_AN_OCTAVE = 2  # whole octaves fit smooth noise too poorly
_STEPS_AN_OCTAVE = 32  # of distance; the curves are then straight to 1e-4, far below any share
_MOST_OCTAVES = 20  # the shortest length is a millionth of the longest
_OCTAVES_BELOW = 4  # the shortest length; no two points count as closer than that
_CLOSE_PAIRS = 0.1  # of the points have a neighbour within twice the shortest length
_EVIDENCE = 3.5  # the log-likelihood ratio that chance exceeds in under 1% of fits
_RESOLVED = 8.0  # sample points within a length; with fewer, sums over them stand for no others
_SEEN = 1e-6  # of a singular value, which should be near one; the sample misses a direction below
_NEGLIGIBLE = 1e-12  # of the variance, in a component that is only rounding
_LEAST_SPARE = 0.05  # of a point's variance that the fit leaves; a residual tells nothing below it


@functools.cache
def _white_shares() -> tuple[Array, Array, Array]:
    """At the nodes, and between them; and the matrix that interpolates from those to these."""
    chebyshev = np.polynomial.chebyshev
    nodes, between = chebyshev.chebpts2(_NODES), np.linspace(-1, 1, _BETWEEN)
    at_nodes, at_between = (chebyshev.chebvander(x, _NODES - 1) for x in (nodes, between))
    odds = (np.interp(x, (-1, 1), (_LEAST_ODDS, _MOST_ODDS)) for x in (nodes, between))
    few, many = (1 / (1 + np.exp(-x)) for x in odds)
    return few, many, at_between @ np.linalg.inv(at_nodes)


class Inflation(NamedTuple):
    patterns: int  # those that were confirmed and allowed for
    matrix: Array  # the covariance, where independent noise gives the identity


class _Distances:
    """Between a sample's points, on a scale of logarithms, and the correlation curves on it."""

    def __init__(self, places: Array) -> None:
        squares: Any = sum(np.square(np.subtract.outer(axis, axis)) for axis in places.T)
        widest = max(squares.max(), np.finfo(float).tiny)
        nearest = np.sort(np.where(squares > 0, squares, widest).min(axis=1))
        close = nearest[int(_CLOSE_PAIRS * len(places))]
        octaves = min(math.ceil(math.log2(widest / close) / 2) + 1, _MOST_OCTAVES)
        span = octaves + _OCTAVES_BELOW
        logs = np.log2(squares / widest + 4.0**-span) / 2  # still distances, in more dimensions
        self.positions: Array = (logs + span) * _STEPS_AN_OCTAVE
        self.steps = np.rint(self.positions).astype(np.intp)
        distances = np.exp2(np.arange(span * _STEPS_AN_OCTAVE + 2) / _STEPS_AN_OCTAVE - span)
        self.lengths = np.exp2(np.arange(-octaves * _LENGTHS_AN_OCTAVE, 1) / _LENGTHS_AN_OCTAVE)
        ratios = distances[:, None, None] / self.lengths
        # By distance, kind and length. The kinds are rough form error, and smoothed noise.
        self.curves: Array = np.exp(-np.minimum(np.hstack([ratios, ratios * ratios / 2]), 50))

    def covariance(self, amplitudes: Array, sampled: float) -> tuple[Array, float]:
        """Of the sample's points, each standing for 1 / `sampled` others, under form error with
        these variances by kind and length. Returns a matrix, and a variance for its diagonal."""
        count = len(self.steps)
        pairs = np.bincount(self.steps.ravel(), minlength=len(self.curves))
        masses = np.tensordot(pairs, self.curves, 1) / count  # the points that go with each one
        curve, own = np.zeros(len(self.curves)), 0.0
        for kind, (mass, amplitude) in enumerate(zip(masses, amplitudes, strict=True)):
            stand_in, shrinkage = self._resolvable(mass, sampled)
            curve += self.curves[:, kind, stand_in] @ (amplitude * shrinkage) / sampled
            own += amplitude @ np.maximum(1 - mass[stand_in] * shrinkage / sampled, 0)
        return curve[self.steps], own

    def _resolvable(self, mass: Array, sampled: float) -> tuple[NDArray[np.intp], Array]:
        """For each length, one that the sample resolves, and the share of that one's neighbours
        that it has. They grow as the length on a curve, and as its square on a surface."""
        last = len(mass) - 1 - _LENGTHS_AN_OCTAVE
        shortest = min(int(mass.searchsorted(_RESOLVED * (1 - sampled))), last)
        dimension = max(round(math.log2(mass[shortest + _LENGTHS_AN_OCTAVE] / mass[shortest])), 1)
        stand_in = np.maximum(np.arange(len(mass)), shortest)
        return stand_in, (self.lengths / self.lengths[stand_in]) ** dimension


def _correlated(
    distances: _Distances, basis: Array, residuals: Array, sampled: float
) -> tuple[Array, float] | None:
    """As `_Distances.covariance`, over the residuals' variance. None if white noise will do."""
    curves = distances.curves.reshape(len(distances.curves), -1)
    nodes, shares, interpolate = _white_shares()
    at_nodes = restricted_likelihoods(distances.positions, curves, nodes, basis, residuals)
    likelihoods, variances = interpolate @ at_nodes[0], np.exp(interpolate @ np.log(at_nodes[1]))
    # Uneven noise spreads the likelihood ratio, by its kurtosis over the normal one.
    squares = residuals * residuals
    excess = max(np.mean(squares * squares) / (3 * squares.mean() ** 2), 1)
    if not likelihoods.max() > _EVIDENCE * excess:
        return None
    weights = np.exp(likelihoods - likelihoods.max())
    variances *= weights / weights.sum()
    amplitudes = ((1 - shares) @ variances).reshape(distances.curves.shape[1:])
    shared, own = distances.covariance(amplitudes, sampled)
    return shared, own + shares @ variances.sum(axis=1)


def _orthonormal(jacobian: Array) -> Array:
    """The nearest matrix with orthonormal columns, less the directions that the sample misses."""
    left, values, right = np.linalg.svd(jacobian, full_matrices=False)
    nearest: Array = (left * (values > _SEEN * values[0])) @ right
    return nearest


def _absorbed(part: Array) -> Array:
    """An orthonormal basis of the patterns that the fit takes out of one component."""
    left, values, _ = np.linalg.svd(part, full_matrices=False)
    return left[:, values * values > 0.5]  # near one if this component fixes it, else near zero


def inflation(
    places: Array, jacobian: Array, residuals: Array, count: int, patterns: int
) -> Inflation:
    """Allow for the `patterns` that `find_patterns` saw in a sample of a fit's `count` points.

    For n points with k residuals each, `places` is (n, d), `residuals` (n, k) and `jacobian`
    (n, k, parameters). Over all the points, its columns are orthogonal and equally long.
    """
    n, k, size = jacobian.shape
    if patterns & ANISOTROPIC:  # turn to the axes of the noise, along which it is independent
        axes = np.linalg.eigh(residuals.T @ residuals)[1]
        residuals, jacobian = residuals @ axes, axes.T @ jacobian
    whole = _orthonormal(jacobian.reshape(n * k, size))
    parts = whole.reshape(n, k, size).transpose(1, 0, 2)
    bases = [_absorbed(part) for part in parts]
    left = [r - basis @ (r @ basis) for r, basis in zip(residuals.T, bases, strict=True)]
    pooled = np.square(left).sum() / sum(n - basis.shape[1] for basis in bases)
    distances = _Distances(places) if patterns & CORRELATED else None

    matrix, confirmed = np.eye(size) - whole.T @ whole, patterns & ANISOTROPIC
    for part, basis, r in zip(parts, bases, left, strict=True):
        variance = r @ r / max(n - basis.shape[1], 1) / pooled
        is_noise = variance > _NEGLIGIBLE
        if distances and is_noise and (model := _correlated(distances, basis, r, n / count)):
            matrix += variance * (part.T @ model[0] @ part + model[1] * part.T @ part)
            confirmed |= CORRELATED
        elif patterns & UNEVEN:  # HC3 (MacKinnon and White, 1985)
            spare = np.maximum(1 - np.square(basis).sum(axis=1), _LEAST_SPARE)
            matrix += part.T * (r / spare) ** 2 @ part / pooled
            confirmed |= UNEVEN
        else:
            matrix += (variance if patterns & ANISOTROPIC else 1) * part.T @ part
    return Inflation(confirmed, matrix)
