"""A graph through outliers with no random samples, as a first candidate for a robust fit."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...data.arrays import Array
from ...errors import FitError
from .clues import without_trend

Regress = Callable[[Array, Any], Any]  # from points and a start, the shape that fits along y

# Points on each side in a running median. The first keeps a peak of four points; but among many
# points some runs of outliers are as long, and would outweigh a faint feature.
_REACHES, _POINTS_A_REACH = (3, 12), 10  # a series has at least so many times a reach
_CLIPPED = 10  # percent, at each end; a wave spends long near its crests, and so loses little
_BAND = 3.0  # times the median miss: two deviations of the inliers, or a little more
_SLACKS = (3, 2, 1, 1, 0, 0)  # by how many points a flank may still be out of place, in each round


def _windows(values: Array, reach: int) -> Array:
    """A column for each value: its neighbours and itself, sorted."""
    windows = sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
    return np.sort(windows).T


def _tamed(x: Array, y: Array, is_wave: bool) -> list[Array]:
    """A running median would wipe out a fast wave, whose values are clipped instead."""
    if not is_wave:
        return [
            _windows(y, reach)[reach] for reach in _REACHES if len(y) >= _POINTS_A_REACH * reach
        ]
    rest = without_trend(x, y, np.ones(len(x)))
    return [y - rest + np.clip(rest, *np.percentile(rest, (_CLIPPED, 100 - _CLIPPED)))]


def _refined(regress: Regress, points: Array, shape: Any) -> Any:
    """The fit of the points in a narrowing band around this shape."""
    x, y = points.T
    for slack in _SLACKS:
        heights = shape.at(x)[:, 1]
        near, band = _windows(heights, slack), _BAND * np.median(abs(y - heights))
        shape = regress(points[(near[0] - band <= y) & (y <= near[-1] + band)], shape)
    return shape


def fit_tamed(regress: Regress, points: Array, is_wave: bool) -> Any:
    """Of the shapes that tamed values lead to, the one with most points near it; or None."""
    points = points[points[:, 0].argsort(kind="stable")]
    (x, y), shapes = points.T, []
    for values in _tamed(x, y, is_wave):
        with contextlib.suppress(FitError):
            shapes.append(_refined(regress, points, regress(np.c_[x, values], None)))
    if not shapes:
        return None
    misses = np.array([abs(y - shape.at(x)[:, 1]) for shape in shapes])
    band = _BAND * np.median(misses, axis=1).min()
    return shapes[int((misses <= band).sum(axis=1).argmax())]
