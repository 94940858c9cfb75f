"""How unsure the sides of a rectangle or box are that have no points.

A fit puts such a side where the points of the others end. They end short of it by a gap like those
between them, whose deviation is as large as its mean. That mean counts as one error that all the
hidden sides share, as it makes them all too near. Noise adds to each one's error by what the fit
does not know: which of the last points are on that side.
"""

import math
from typing import Any

import numpy as np

from ..data.arrays import Array

_NEAR_END = 0.25  # of a length: where the gaps are measured, as points may thin out with range
_FEWEST_GAPS = 8
_ON_SIDE = 2.0  # deviations of the noise; nearly all the points of a side lie so near it


def _gap(depths: Array, length: float) -> float:
    """The mean way from an arbitrary place to the next point, on a grid as among random points.
    `depths` are those of the points below a side, rising."""
    near = depths[: max(int(depths.searchsorted(_NEAR_END * length)), _FEWEST_GAPS + 1)]
    gaps = np.diff(near)
    return float(gaps @ gaps / (2 * gaps.sum())) if gaps.any() else 0.0


def hidden_side_errors(shape: Any, counts: list[int], points: Array, deviation: float) -> Array:
    """Independent errors of the shape's numbers, one a column, from a sample of its points and the
    count of hidden sides across each axis."""
    d, shortfall, columns = len(counts), np.zeros(len(shape._values)), []
    for i in np.flatnonzero(counts).tolist():
        heights, length = np.sort((points - shape.center) @ shape.axes[i]), shape.size[i]
        depths = {-1: length / 2 + heights, 1: length / 2 - heights[::-1]}
        emptiest = sorted(depths, key=lambda sign: depths[sign].searchsorted(_ON_SIDE * deviation))
        for sign in emptiest[: counts[i]]:
            step = np.zeros_like(shortfall)
            step[:d], step[d + i] = sign * shape.axes[i] / 2, 1.0
            gap = _gap(depths[sign], length)
            shortfall += gap * step
            columns.append(math.sqrt(gap * (gap + 2 * deviation)) * step)
    return np.transpose([shortfall, *columns])
