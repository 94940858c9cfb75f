"""Judge the sides of a rectangle or box that was found among other things by where points end.

A search fixes the sides that its samples lay on. The others stop short, or run on as far as stray
points lie in line with the seen ones.
"""

from typing import Any

import numpy as np

from ...data.arrays import Array
from ...shapes._cuboidal import FAINTEST
from .borders import Spill, span_of

_ROUNDS = 3  # each axis is judged within the ends of the others
_FEWEST = 5  # points that make a side, or that a side's end is read from
_WINDOW = 0.1  # of the size: how far from where the other sides end a side is looked for
_CONTRAST = 3.0  # a side has this many times the points of a layer next to it
_LEAST_SPAN = 0.7  # of a side, along one axis at least, that the other sides must reach
_MARGIN = 8.0  # in spacings beyond the last point of a sample, for the points that are not in it


def with_settled_sides(shape: Any, points: Array, band: float) -> Any:
    """`points` are a sample of the scene, and those within `band` of a side may belong to it."""
    own = (points - shape.center) @ shape.axes.T
    ends = np.array([-shape.size, shape.size]) / 2
    for _ in range(_ROUNDS):
        for axis in range(own.shape[1]):
            others = np.delete(np.maximum(ends[0] - own, own - ends[1]), axis, axis=1).max(axis=1)
            along, inner = own[abs(others) <= band, axis], own[others < -band, axis]
            if len(along) >= _FEWEST:
                ends[:, axis] = _ends_along(along, inner, ends[:, axis], band)
    center = shape.center + ends.mean(axis=0) @ shape.axes
    return shape._spec.build(np.r_[center, ends[1] - ends[0], shape._values[ends.size :]])


def backdrop_of(shape: Any, points: Array, band: float) -> tuple[Array, Array] | None:
    """A point and the normal of the fullest side, if that is no side but a floor or a wall.

    It is then much larger than the other sides, or they have only stray points.
    """
    own = (points - shape.center) @ shape.axes.T
    beyond = abs(own) - shape.size / 2
    is_inlier = abs(beyond.max(axis=1)) <= band
    own, axes = own[is_inlier], beyond[is_inlier].argmax(axis=1)
    if not len(own):
        return None
    axis, is_upper = divmod(np.bincount(2 * axes + (own[range(len(own)), axes] > 0)).argmax(), 2)
    level = (is_upper - 0.5) * shape.size[axis]
    on_side = abs(own[:, axis] - level) <= band
    if np.count_nonzero(~on_side) >= max(_FEWEST, FAINTEST * len(own)):
        if own.shape[1] == 2:  # sides that meet share no axis
            return None
        for column in np.delete(own, axis, axis=1).T:
            (side,), (rest,) = (
                np.diff(span_of(part, Spill(0, len(part))))
                for part in (column[on_side], column[~on_side])
            )
            if rest > _LEAST_SPAN * side:
                return None
    return shape.center + level * shape.axes[axis], shape.axes[axis]


def _ends_along(along: Array, inner: Array, ends: Array, band: float) -> Array:
    """Of one axis. `along` are the points of the sides that run that way, and `inner` the points
    between those sides, among which are any of the two sides that cross it."""
    low, high = span_of(along, Spill(band / 3, len(along)))
    if not high - low > 2 * band:
        return ends
    found = []
    for old, last, outward in zip(ends, (low, high), (-1, 1), strict=True):
        near = inner[abs(inner - last) < _WINDOW * (high - low) + band]
        side = old if _is_side(inner, old, band) else _densest(near, band)
        if side is None or not _is_side(inner, side, band):
            spacing = (high - low) / len(along)  # a wider band reaches the next point by itself
            side = last + outward * _MARGIN * spacing * (spacing > band)
        found.append(side)
    return np.array(found) if found[0] < found[1] else ends


def _is_side(heights: Array, level: float, band: float) -> bool:
    inside, around = (np.count_nonzero(abs(heights - level) <= k * band) for k in (1, 3))
    return bool(inside >= _FEWEST + _CONTRAST * (around - inside) / 2)


def _densest(heights: Array, band: float) -> float | None:
    if not len(heights):
        return None
    heights = np.sort(heights)
    stops = np.searchsorted(heights, heights + 2 * band, "right")
    first = np.argmax(stops - np.arange(len(heights)))
    return float(np.median(heights[first : stops[first]]))
