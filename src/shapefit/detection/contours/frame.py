"""What the coordinates say of themselves: their scale, and the grid that they lie on."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.sampling import spread_rows
from ...noise.rounding import axis_steps

_SAMPLE = 64  # rows: enough for a median, or a common divisor
_WILD = 1e12  # times the usual distance between points: a mark for "no data", and no measurement
_ALIKE = 1e-6  # of the range of steps; chance brings two of a sample so close once in a hundred
_ON_LEVELS = 0.3  # the share of steps along a contour that stay on one level of a coarse axis


def scaled(points: NDArray[Any]) -> tuple[Array, float, NDArray[np.int64] | None]:
    """The usable points in a unit of about their size, that unit, and their rows if not all are.

    Those that are wild or not finite are left out. High powers of the others then stay
    finite. The unit is a power of two, so no digit changes.
    """
    doubles = np.ascontiguousarray(points, np.float64)
    if not len(points) or (points.dtype.kind in "iu" and points.itemsize <= 4):
        return doubles, 1.0, None
    with np.errstate(all="ignore"):
        sample = doubles[spread_rows(len(doubles), _SAMPLE)]
        sizes = np.sort(abs(sample[1:] - sample[:-1]).sum(1))
        sizes = sizes[(sizes > 0) & (sizes < np.inf)]
        unit = 2.0 ** math.floor(math.log2(sizes[len(sizes) // 2])) if len(sizes) else 1.0
        doubles = doubles / unit
        offset = np.sort(abs(sample).max(1))[len(sample) // 4] / unit
        limit = _WILD + (2 * offset if offset < np.inf else 0)
        if -limit < doubles.min() and doubles.max() < limit:
            return doubles, unit, None
    usable = np.flatnonzero((abs(doubles) < limit).all(1))
    return doubles[usable], unit, usable


def grid_step(points: NDArray[Any], threshold: float | None, is_ordered: bool = False) -> float:
    """The step of the points' grid, or zero. A finer threshold says that they are exact on it."""
    step = _rounding_step(points, is_ordered)
    return 0.0 if threshold and threshold < step / 2 else step


def _has_repeated_moves(points: NDArray[Any]) -> bool:
    """If no two steps along a contour are alike, any rounding is lost in the noise."""
    rows = spread_rows(len(points) - 1, _SAMPLE)
    moves = np.subtract(points.take(rows + 1, 0), points.take(rows, 0), dtype=np.float64).T
    moves.sort()
    return bool((moves[:, 1:] - moves[:, :-1]).min() <= _ALIKE * (moves[0, -1] - moves[0, 0]))


def _rounding_step(points: NDArray[Any], is_ordered: bool) -> float:
    """The step to which both coordinates were rounded, or zero.

    A coarser step of one alone counts if a contour runs along its levels. Otherwise it is only
    the pitch at which a profile was sampled.
    """
    if points.dtype.kind in "iu":
        sample = points[spread_rows(len(points), _SAMPLE)].astype(np.int64)
        return float(np.gcd.reduce(sample - sample[0], None) or 1)
    if is_ordered and len(points) > _SAMPLE and not _has_repeated_moves(points):
        return 0.0
    steps = axis_steps(points)
    if is_ordered and steps.min() < steps.max():
        rows = spread_rows(len(points) - 1, 4 * _SAMPLE)
        axis = points[:, steps.argmax()]
        if np.mean(axis[1:][rows] == axis[:-1][rows]) > _ON_LEVELS:
            return float(steps.max())
    return float(steps.min())
