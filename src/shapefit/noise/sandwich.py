"""How much uneven or correlated noise changes the covariance of a least-squares fit.

Take parameters in which independent noise gives the identity as their covariance, so that the
Jacobian U is orthonormal. Noise of covariance C then gives UᵀCU, the middle of Huber's sandwich.

Uneven noise is a diagonal C, in which each point gives its own variance. Correlated noise has
`waves`, which run in all directions or only across the `scan_lines`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from .groups import Groups, joined, neighbours
from .patterns import ANISOTROPIC, CORRELATED, UNEVEN
from .scan_lines import Lines, find_lines
from .waves import Component, absorbed, middles

_SEEN = 1e-5  # of a singular value, which should be near one; the sample misses a direction below
_NEGLIGIBLE = 1e-12  # of the variance, in a component that is only rounding
_FEW = 32  # points; so few are neither joined into cells, nor enough to show lines
_BANDS = 16  # of scan lines; each holds a few whole ones, and their variance is sure to a third
_CLEAR = 5.0  # normal deviates, of a correlation among differences that overlap
_LEAST_SPARE = 0.05  # of a point's variance that the fit leaves; a residual tells nothing below it


class Inflation(NamedTuple):
    patterns: int  # those that were confirmed and allowed for
    matrix: Array  # the covariance, where independent noise gives the identity


def _orthonormal(jacobian: Array) -> Array:
    """The nearest matrix with orthonormal columns, less the directions that the sample misses."""
    squares, axes = np.linalg.eigh(jacobian.T @ jacobian)
    is_seen = squares > _SEEN**2 * squares[-1]
    nearest: Array = jacobian @ (axes[:, is_seen] / np.sqrt(squares[is_seen]) @ axes[:, is_seen].T)
    return nearest


def wider(first: Array, second: Array) -> Array:
    """A covariance that is in no direction less than either."""
    excesses, axes = np.linalg.eigh(second - first)
    return np.asarray(first + axes * np.maximum(excesses, 0) @ axes.T)


def _steadied(one: Component, groups: Groups) -> Component:
    """Noise along one axis moves the feet on a slope, so the Jacobian holds a trace of the
    residuals. In the order of the rows, a huge smooth wave would then seem to explain them. Second
    differences show the trace, and it is taken out."""
    rows = groups if groups.shape[1] > 2 else groups.reshape(1, -1)
    bends = np.diff(one.residuals[rows], 2, axis=1).ravel()
    shifts = np.diff(one.jacobian[rows], 2, axis=1).reshape(len(bends), -1)
    products, square = bends @ shifts, bends @ bends
    is_held = len(bends) * products**2 > _CLEAR**2 * square * np.square(shifts).sum(axis=0)
    if not is_held.any():
        return one
    return one._replace(jacobian=one.jacobian - np.outer(one.residuals, products / square))


def _with_lines(middle: Array | None, lines: Lines, count: int, one: Component) -> Array | None:
    """Widen the middle of the sandwich to allow for these lines too."""
    (across,) = middles(lines.places, lines.groups, count, [_steadied(one, lines.groups)])
    if middle is None or across is None:
        return across if middle is None else middle
    # Each line may have its own tilt too, which only its pull on the fit shows (batch means).
    bands = joined(lines.groups, max(len(lines.groups) // _BANDS, 1))
    pulls = (one.residuals[bands][:, None] @ one.jacobian[bands])[:, 0]
    return wider(wider(middle, across), pulls.T @ pulls)


def _correlated(
    places: Array, deviation: float, count: int, components: list[Component], is_surface: bool
) -> list[Array | None]:
    """The middle of the sandwich for each component. None where white noise will do."""
    if len(places) <= _FEW:
        return middles(places, np.arange(len(places))[:, None], count, components)
    cells = neighbours(places, deviation)
    found = [find_lines(places, cells, count, one.residuals, is_surface) for one in components]
    in_space: list[Array | None] = [None] * len(components)
    if not all(lines and lines.explain_all for lines in found):
        in_space = middles(places, cells, count, components)
    return [
        _with_lines(middle, lines, count, one) if lines else middle
        for middle, lines, one in zip(in_space, found, components, strict=True)
    ]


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
    parts = np.ascontiguousarray(whole.reshape(n, k, size).transpose(1, 0, 2))
    bases = [absorbed(part) for part in parts]
    left = [r - basis @ (r @ basis) for r, basis in zip(residuals.T, bases, strict=True)]
    squares = np.array([r @ r for r in left])
    freedoms = np.array([max(n - basis.shape[1], 1) for basis in bases])
    pooled = squares.sum() / freedoms.sum()
    variances = squares / freedoms / pooled
    wavy: dict[int, Array | None] = {}
    if patterns & CORRELATED:
        noisy = np.flatnonzero(variances > _NEGLIGIBLE).tolist()
        components, is_surface = (
            [Component(parts[i], left[i]) for i in noisy],
            places.shape[1] > k + 1,
        )
        found = _correlated(places, math.sqrt(pooled), count, components, is_surface)
        wavy = dict(zip(noisy, found, strict=True))

    matrix, confirmed = np.eye(size) - whole.T @ whole, patterns & ANISOTROPIC
    for i, part in enumerate(parts):
        if (middle := wavy.get(i)) is not None:
            matrix += middle / pooled
            confirmed |= CORRELATED
        elif patterns & UNEVEN:  # HC3 (MacKinnon and White, 1985)
            spare = np.maximum(1 - np.square(bases[i]).sum(axis=1), _LEAST_SPARE)
            matrix += part.T * (left[i] / spare) ** 2 @ part / pooled
            confirmed |= UNEVEN
        else:
            matrix += (variances[i] if patterns & ANISOTROPIC else 1) * part.T @ part
    return Inflation(confirmed, matrix)
