"""A graph through outliers with no random samples, as a first candidate for a robust fit."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...data.arrays import Array
from ...data.neighbours import spatial_order
from ...errors import FitError
from .clues import without_trend

Regress = Callable[[Array, Any], Any]  # from points and a start, the shape that fits along y

# Points on each side in a running median. The first keeps a peak of four points; but among many
# points some runs of outliers are as long, and would outweigh a faint feature.
_REACHES, _POINTS_A_REACH = (3, 12), 10  # a series has at least so many times a reach
FEWEST = 30  # points; of fewer, random samples miss nothing
_CLIPPED = 10  # percent, at each end; a wave spends long near its crests, and so loses little
_BAND = 3.0  # times the median miss: two deviations of the inliers, or a little more
_SLACKS = (3, 2, 1, 1, 0, 0)  # by how many points a flank may still be out of place, in each round


def windows(values: Array, reach: int) -> Array:
    """A column for each value: its neighbours and itself, sorted."""
    windows = sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1)
    return np.sort(windows).T


def _heights(shape: Any, points: Array) -> Array:
    return np.asarray(shape.at(*points.T[:-1])[:, -1])


def _tamed(points: Array, is_wave: bool) -> list[Array]:
    """A running median would wipe out a fast wave, whose values are clipped instead."""
    x, y = points[:, 0], points[:, -1]
    if not is_wave:
        return [windows(y, reach)[reach] for reach in _REACHES if len(y) >= _POINTS_A_REACH * reach]
    rest = without_trend(x, y, np.ones(len(x)))
    return [y - rest + np.clip(rest, *np.percentile(rest, (_CLIPPED, 100 - _CLIPPED)))]


def _refined(regress: Regress, points: Array, shape: Any) -> Any:
    """The fit of the points in a narrowing band around this shape."""
    y = points[:, -1]
    for slack in _SLACKS:
        heights = _heights(shape, points)
        near, band = windows(heights, slack), _BAND * np.median(abs(y - heights))
        shape = regress(points[(near[0] - band <= y) & (y <= near[-1] + band)], shape)
    return shape


def fit_tamed(regress: Regress, points: Array, is_wave: bool) -> Any:
    """Of the shapes that tamed values lead to, the one with most points near it; or None."""
    if len(points) < FEWEST or not np.isfinite(points).all():
        return None
    points, shapes = points[spatial_order(points[:, :-1])], []
    for values in _tamed(points, is_wave):
        with contextlib.suppress(FitError):
            shapes.append(_refined(regress, points, regress(np.c_[points[:, :-1], values], None)))
    if not shapes:
        return None
    misses = np.array([abs(points[:, -1] - _heights(shape, points)) for shape in shapes])
    band = _BAND * np.median(misses, axis=1).min()
    return shapes[int((misses <= band).sum(axis=1).argmax())]
