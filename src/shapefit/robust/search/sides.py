"""Move the sides of a rectangle or box to where the points are.

A sample seldom lies on every side, and no refit moves a side that has no points near it.
"""

from typing import Any

import numpy as np

from ...data.arrays import Array

_APART = 4.0  # bands; levels that lie closer are one side
_FEWEST = 8  # points, among which two sides are sought


def _two_levels(heights: Array, band: float) -> Array | None:
    """The two layers that hold the most points beyond those of the layers next to them."""
    heights = np.sort(heights)
    inside, around = (
        heights.searchsorted(heights + reach) - heights.searchsorted(heights - reach)
        for reach in (band * 2 / 3, 2 * band)
    )
    excess = inside - (around - inside) / 2
    first = heights[excess.argmax()]
    others = np.flatnonzero(abs(heights - first) > _APART * band)
    return np.sort([first, heights[others[excess[others].argmax()]]]) if len(others) else None


def with_moved_sides(shape: Any, points: Array, band: float, axis: int) -> Any:
    """With the two sides that cross this axis on the fullest layers between the other sides."""
    own = (points - shape.center) @ shape.axes.T
    is_between = np.delete(abs(own) < shape.size / 2 - band, axis, axis=1).all(axis=1)
    levels = _two_levels(own[is_between, axis], band) if is_between.sum() >= _FEWEST else None
    if levels is None or abs(abs(levels) - shape.size[axis] / 2).max() < band:
        return None
    center, size = shape.center + levels.mean() * shape.axes[axis], shape.size.copy()
    size[axis] = levels[1] - levels[0]
    return shape._spec.build(np.r_[center, size, shape._values[2 * len(size) :]])
