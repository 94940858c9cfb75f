"""What form error does to the covariance of a fit: the middle of the `sandwich`.

The noise is taken to be white noise plus form error, whose correlation falls with distance. A few
waves tell little of their length or kind, so the covariance is averaged over the lengths and kinds,
by their likelihood. That is the likelihood of the mean residuals in `cells`.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .cells import Cells
from .groups import SIGNIFICANT, Groups, evidence, joined
from .likelihood import restricted_likelihoods

# The share of the variance that is white, as log-odds: from 0.2% to 95%. The likelihood is smooth
# in them, so it is computed at a few Chebyshev nodes and interpolated between.
_LEAST_ODDS, _MOST_ODDS, _NODES, _BETWEEN = -6.2, 3.0, 7, 32
_EVIDENCE = 3.5  # the log-likelihood ratio that chance exceeds in under 1% of fits
_EXCESS = 2.5  # deviates of the cells' variance over their points', likewise
_FEWEST_CELLS = 64  # that faint waves are averaged in; fewer would hide their length
# The fit absorbs long waves, so the data cannot rule them out, and they would rule the average.
_PRIOR = (
    -0.75
)  # the power of the length; a lower one covers under 90% if a few waves cross the shape


class Component(NamedTuple):
    """One component of the residuals of a sample."""

    jacobian: Array  # with those of the other components, its columns are orthonormal
    residuals: Array


@functools.cache
def _white_shares() -> tuple[Array, Array, Array]:
    """At the nodes, and between them; and the matrix that interpolates from those to these."""
    chebyshev = np.polynomial.chebyshev
    nodes, between = chebyshev.chebpts2(_NODES), np.linspace(-1, 1, _BETWEEN)
    at_nodes, at_between = (chebyshev.chebvander(x, _NODES - 1) for x in (nodes, between))
    odds = (np.interp(x, (-1, 1), (_LEAST_ODDS, _MOST_ODDS)) for x in (nodes, between))
    few, many = (1 / (1 + np.exp(-x)) for x in odds)
    return few, many, at_between @ np.linalg.inv(at_nodes)


def _kurtosis(residuals: Array) -> float:
    """Over the normal one. Uneven noise spreads the statistics of a test by this factor."""
    squares = residuals * residuals
    return float(max(np.mean(squares * squares) / (3 * squares.mean() ** 2), 1))


def absorbed(jacobian: Array) -> Array:
    """An orthonormal basis of the patterns that the fit takes out of one component."""
    squares, axes = np.linalg.eigh(jacobian.T @ jacobian)
    is_fixed = squares > 0.5  # near one if this component fixes it, else near zero
    return np.asarray(jacobian @ (axes[:, is_fixed] / np.sqrt(squares[is_fixed])))


def _long_waves(cells: Cells, at_nodes: tuple[Array, Array]) -> tuple[float, Array, float]:
    """The highest log-likelihood ratio; and the variances of form error, by kind and length, and of
    white noise, over that of the cells."""
    _, shares, interpolate = _white_shares()
    likelihoods, variances = interpolate @ at_nodes[0], np.exp(interpolate @ np.log(at_nodes[1]))
    weights = np.exp(likelihoods - likelihoods.max())
    weights *= np.tile(cells.lengths**_PRIOR, cells.curves.shape[1])
    variances *= weights / weights.sum()
    amplitudes = ((1 - shares) @ variances).reshape(cells.curves.shape[1:])
    return likelihoods.max(), amplitudes, shares @ variances.sum(axis=1)


def _has_short_waves(within: float, sums: Array) -> bool:
    """Waves within a cell look white from outside, but make the cells vary more than their points
    explain. The statistic is scaled by its own terms, so that a few odd cells cannot raise it."""
    excesses = sums * sums - within
    return bool(excesses.sum() > _EXCESS * np.linalg.norm(excesses))


def _short_waves(cells: Cells, inside: Array, within: float, excess: float) -> float:
    """The `excess` of the cells' variance over that `within` them, once the fit's other points are
    counted."""
    if not excess > 0:
        return 0.0
    # In a run of rows the waves may be much shorter than the cell. Adjacent rows then share more
    # than the cell's other points do, by over two standard errors.
    steps = np.diff(inside)
    shared = within * (1 - 2 / math.sqrt(inside.size)) - np.vdot(steps, steps) / steps.size / 2
    return excess * cells.reach(excess / (excess + cells.size * max(shared, 0)))


class _Summed(NamedTuple):
    """A component in cells, as `Cells.sums` gives it."""

    jacobian: Array
    basis: Array  # of what the fit absorbs
    residuals: Array  # that it leaves


def _summed(cells: Cells, component: Component) -> _Summed:
    jacobian, sums = cells.sums(component.jacobian), cells.sums(component.residuals)
    basis = absorbed(jacobian)
    return _Summed(jacobian, basis, sums - basis @ (sums @ basis))


def _middle(
    cells: Cells, component: Component, summed: _Summed, at_nodes: tuple[Array, Array], seen: float
) -> Array | None:
    """`seen` is evidence that the likelihood lacks: that the cells vary more than their points."""
    (jacobian, basis, sums), inside = summed, component.residuals.take(cells.members)
    white = float(sums @ sums) / max(len(sums) - basis.shape[1], 1)
    within = float(inside.var(axis=1, ddof=1).mean()) if cells.size > 1 else math.inf
    ratio, amplitudes, white_share = _long_waves(cells, at_nodes)
    if max(ratio / _EVIDENCE, seen / SIGNIFICANT) > _kurtosis(sums):
        shared, own = cells.covariance(white * amplitudes)
        middle, white = jacobian.T @ shared @ jacobian, white * white_share + own
    elif cells.size > 1 and _has_short_waves(within, sums):
        middle = np.zeros(())
    else:
        return None
    middle = middle + _short_waves(cells, inside, within, white - within) * jacobian.T @ jacobian
    return np.asarray(middle + min(within, white) * (component.jacobian.T @ component.jacobian))


def middles(
    places: Array, groups: Groups, count: int, components: list[Component]
) -> list[Array | None]:
    """For each component of a sample of `count` points. None where white noise will do.

    The cells are the `groups`, joined as far as their evidence gains by it. The likelihood compares
    each cell with only a few others, so it misjudges waves that are faint in each.
    """
    found = [evidence(groups, component.residuals) for component in components]
    factor = min(one.factor for one in found)
    while factor > 1 and len(groups) // factor < _FEWEST_CELLS:
        factor //= 2
    cells = Cells(places, joined(groups, factor), count)
    summed = [_summed(cells, component) for component in components]
    curves = cells.curves.reshape(len(cells.curves), -1)
    data = [(one.basis, one.residuals) for one in summed]
    likelihoods = restricted_likelihoods(cells.positions, curves, _white_shares()[0], data)
    seen = [one.ratio * (factor > 1) for one in found]
    return [_middle(cells, *one) for one in zip(components, summed, likelihoods, seen, strict=True)]
