"""How much uneven or correlated noise changes the covariance of a least-squares fit.

Take parameters in which independent noise gives the identity as their covariance, so that the
Jacobian U is orthonormal. Noise of covariance C then gives UᵀCU, the middle of Huber's sandwich.

Uneven noise is a diagonal C, in which each point gives its own variance. Correlated noise is white
noise plus form error, whose correlation falls with distance. A few waves tell little of their
length or kind, so C is averaged over the lengths and kinds, by their likelihood. That is the
likelihood of the mean residuals in `cells`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .cells import Cells
from .likelihood import restricted_likelihoods
from .patterns import ANISOTROPIC, CORRELATED, UNEVEN

# The share of the variance that is white, as log-odds: from 0.2% to 95%. The likelihood is smooth
# in them, so it is computed at a few Chebyshev nodes and interpolated between.
_LEAST_ODDS, _MOST_ODDS, _NODES, _BETWEEN = -6.2, 3.0, 7, 32
_EVIDENCE = 3.5  # the log-likelihood ratio that chance exceeds in under 1% of fits
_EXCESS = 2.5  # deviates of the cells' variance over their points', likewise
_SEEN = 1e-5  # of a singular value, which should be near one; the sample misses a direction below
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


def _kurtosis(residuals: Array) -> float:
    """Over the normal one. Uneven noise spreads the statistics of a test by this factor."""
    squares = residuals * residuals
    return float(max(np.mean(squares * squares) / (3 * squares.mean() ** 2), 1))


def _long_waves(cells: Cells, basis: Array, sums: Array) -> tuple[Array, float] | None:
    """The variances of form error by kind and length, and of white noise, over that of the cells'
    `sums`. None if white noise will do."""
    curves = cells.curves.reshape(len(cells.curves), -1)
    nodes, shares, interpolate = _white_shares()
    at_nodes = restricted_likelihoods(cells.positions, curves, nodes, basis, sums)
    likelihoods, variances = interpolate @ at_nodes[0], np.exp(interpolate @ np.log(at_nodes[1]))
    if not likelihoods.max() > _EVIDENCE * _kurtosis(sums):
        return None
    weights = np.exp(likelihoods - likelihoods.max())
    # The fit absorbs long waves, so the data cannot rule them out, and they would rule the average.
    # So the prior falls with the root of the length.
    weights /= np.sqrt(np.tile(cells.lengths, cells.curves.shape[1]))
    variances *= weights / weights.sum()
    amplitudes = ((1 - shares) @ variances).reshape(cells.curves.shape[1:])
    return amplitudes, shares @ variances.sum(axis=1)


def _within(inside: Array) -> float:
    return float(inside.var(axis=1, ddof=1).mean())


def _has_short_waves(inside: Array, sums: Array) -> bool:
    """Waves within a cell look white from outside, but make the cells vary more than their points
    explain. The statistic is scaled by its own terms, so that a few odd cells cannot raise it."""
    excesses = sums * sums - _within(inside)
    return bool(excesses.sum() > _EXCESS * np.linalg.norm(excesses))


def _short_waves(cells: Cells, inside: Array, white: float) -> float:
    """What they add to the cells' `white` variance, once the fit's other points are counted."""
    within = _within(inside)
    if not white > within:
        return 0.0
    # In a run of rows the waves may be much shorter than the cell. Adjacent rows then share more
    # than the cell's other points do, by over two standard errors.
    shared = within - np.square(np.diff(inside)).mean() / 2 - 2 * within / math.sqrt(inside.size)
    excess = white - within
    return excess * (cells.reach(excess / (excess + cells.size * max(shared, 0))) - 1)


def _correlated(cells: Cells, part: Array, residuals: Array) -> Array | None:
    """The middle of the sandwich for one component. None if white noise will do."""
    summed, sums, inside = cells.sums(part), cells.sums(residuals), residuals[cells.members]
    basis = _absorbed(summed)
    sums -= basis @ (sums @ basis)
    white = float(sums @ sums) / max(len(sums) - basis.shape[1], 1)
    if waves := _long_waves(cells, basis, sums):
        shared, own = cells.covariance(white * waves[0])
        middle, white = summed.T @ shared @ summed, white * waves[1]
    elif cells.size > 1 and _has_short_waves(inside, sums):
        middle, own = np.zeros(()), 0.0
    else:
        return None
    own += _short_waves(cells, inside, white) if cells.size > 1 else 0.0
    return np.asarray(middle + (white + own) * part.T @ part)


def _orthonormal(jacobian: Array) -> Array:
    """The nearest matrix with orthonormal columns, less the directions that the sample misses."""
    squares, axes = np.linalg.eigh(jacobian.T @ jacobian)
    is_seen = squares > _SEEN**2 * squares[-1]
    nearest: Array = jacobian @ (axes[:, is_seen] / np.sqrt(squares[is_seen]) @ axes[:, is_seen].T)
    return nearest


def _absorbed(part: Array) -> Array:
    """An orthonormal basis of the patterns that the fit takes out of one component."""
    squares, axes = np.linalg.eigh(part.T @ part)
    is_fixed = squares > 0.5  # near one if this component fixes it, else near zero
    return np.asarray(part @ (axes[:, is_fixed] / np.sqrt(squares[is_fixed])))


def inflation(
    places: Array, jacobian: Array, residuals: Array, count: int, patterns: int
) -> Inflation:
    """Allow for the `patterns` that the quick tests saw in a sample of a fit's `count` points.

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
    cells = Cells(places, math.sqrt(pooled), count) if patterns & CORRELATED else None

    matrix, confirmed = np.eye(size) - whole.T @ whole, patterns & ANISOTROPIC
    for part, basis, r in zip(parts, bases, left, strict=True):
        variance = r @ r / max(n - basis.shape[1], 1) / pooled
        is_noise = variance > _NEGLIGIBLE
        if cells and is_noise and (middle := _correlated(cells, part, r)) is not None:
            matrix += middle / pooled
            confirmed |= CORRELATED
        elif patterns & UNEVEN:  # HC3 (MacKinnon and White, 1985)
            spare = np.maximum(1 - np.square(basis).sum(axis=1), _LEAST_SPARE)
            matrix += part.T * (r / spare) ** 2 @ part / pooled
            confirmed |= UNEVEN
        else:
            matrix += (variance if patterns & ANISOTROPIC else 1) * part.T @ part
    return Inflation(confirmed, matrix)
