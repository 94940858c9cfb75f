"""How points miss their pieces, and whether they do so in waves, which show a wrong shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from .kinds import PASSES_FOR
from .moments import LINE
from .pieces import PRICES, Rows, named_columns, spreads_of

_CELLS, _WIDTH = 10, 3.5  # across a piece, and its width at most, in its rms size


def misses_of(table: Array, owners: Rows, points: Array) -> tuple[Array, NDArray[np.complex128]]:
    """Each point's signed distance from its curve, and the normal there, as x + iy."""
    curves = named_columns(table)["curve"][owners]
    (x, y), (a, b, c, d, e, f) = (points - curves[:, :2]).T, curves[:, 2:].T
    by_x, by_y = a * x + b * y + d, c * y + e
    values, gradients = by_x * x + by_y * y + f, (by_x + a * x) + 1j * (by_y + b * x + c * y)
    slopes = np.where(gradients == 0, np.inf, abs(gradients))
    halfway = np.maximum(slopes**2 - (a + c) * values, slopes**2 / 2)
    return values / np.sqrt(halfway), gradients / slopes


def means_of(groups: Rows, values: NDArray[Any], count: int = 0) -> Array:
    """Of the values in each group; zero if it has none."""
    sizes = np.bincount(groups, minlength=count)
    return np.asarray(np.bincount(groups, values, count) / sizes.clip(1))


def waves_of(table: Array, owners: Rows, points: Array) -> Array:
    """For each piece, the variance of these points' mean distances in a coarse grid over it; zero
    unless their χ² would pay for another piece."""
    columns, (distances, normals) = named_columns(table), misses_of(table, owners, points)
    feet = (points - columns["moments"][owners, 1:3]).view(complex)[:, 0] - distances * normals
    feet *= _CELLS / (_WIDTH * np.sqrt(spreads_of(table)[owners]))
    x, y = (np.array([feet.real, feet.imag]) + _CELLS / 2).astype(int).clip(0, _CELLS - 1)
    cells, count = (owners * _CELLS + x) * _CELLS + y, len(table)
    distances -= means_of(owners, distances)[owners]
    variances = means_of(owners, distances**2, count)
    by_chance = variances[owners] / np.bincount(cells)[cells]
    waves = means_of(owners, means_of(cells, distances)[cells] ** 2 - by_chance, count)
    sizes = np.bincount(owners, minlength=count)
    return np.where(sizes * waves > 2 * PRICES[LINE] * (variances - waves), waves, 0)


def drop_misfits(table: Array, points: Array, owners: Rows) -> None:
    """Drop the pieces that are plainly another shape, as a ring round a stout square is."""
    columns, limits = named_columns(table), PASSES_FOR * spreads_of(table)
    is_rough = (columns["count"] > 0) & (columns["variance"] > limits)
    if is_rough.any():
        rows = np.append(is_rough, False)[owners].nonzero()[0]
        columns["count"] *= waves_of(table, owners[rows], points[rows]) <= limits
