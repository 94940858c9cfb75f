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


class _Sides:
    """A sample of the scene in the shape's own axes, and the side within `band` of each point."""

    def __init__(self, shape: Any, points: Array, band: float) -> None:
        self.own, self.band = (points - shape.center) @ shape.axes.T, band
        self.levels = np.outer(shape.size, (-0.5, 0.5)).ravel()  # side k is across axis k // 2
        beyond = abs(self.own) - shape.size / 2
        axes = beyond.argmax(axis=1)
        sides = 2 * axes + (self.own[np.arange(len(axes)), axes] > 0)
        self.sides = np.where(abs(beyond.max(axis=1)) <= band, sides, -1)
        self.counts = np.bincount(self.sides + 1, minlength=len(self.levels) + 1)[1:]
        self.fullest = int(self.counts.argmax())

    def _reaches(self, side: int, other: int) -> bool:
        if self.counts[side] < max(_FEWEST, FAINTEST**2 * self.counts[self.fullest]):
            return False
        low, high = _span(abs(self.own[self.sides == side, other // 2] - self.levels[other]))
        return low < _WINDOW * high + 2 * self.band

    def adjoining(self) -> list[int]:
        """The sides that meet the fullest one. Any other may be of another object."""
        first = self.fullest
        across = (side for side in range(len(self.levels)) if side // 2 != first // 2)
        return [side for side in across if self._reaches(side, first) and self._reaches(first, side)]


def _span(values: Array, noise: float = 0.0) -> tuple[float, float]:
    return span_of(values, Spill(noise, len(values)))


def with_settled_sides(shape: Any, points: Array, band: float) -> Any:
    """`points` are a sample of the scene, and those within `band` of a side may belong to it."""
    found = _Sides(shape, points, band)
    own, ends, adjoining = found.own, np.array([-shape.size, shape.size]) / 2, found.adjoining()
    is_own = np.isin(found.sides, [-1, found.fullest, *adjoining]) | (not adjoining)
    for _ in range(_ROUNDS):
        for axis in range(own.shape[1]):
            others = np.delete(np.maximum(ends[0] - own, own - ends[1]), axis, axis=1).max(axis=1)
            along, inner = own[is_own & (abs(others) <= band), axis], own[others < -band, axis]
            if len(along) >= _FEWEST:
                ends[:, axis] = _ends_along(along, inner, ends[:, axis], band)
    center = shape.center + ends.mean(axis=0) @ shape.axes
    return shape._spec.build(np.r_[center, ends[1] - ends[0], shape._values[ends.size :]])


def backdrop_of(shape: Any, points: Array, band: float) -> tuple[Array, Array] | None:
    """A point and the normal of the fullest side, if that is no side but a floor or a wall.

    It is then much larger than the sides that meet it, or the others have only stray points.
    """
    found = _Sides(shape, points, band)
    axis, is_side = found.fullest // 2, found.sides == found.fullest
    adjoining = found.adjoining()
    is_rest = np.isin(found.sides, adjoining) if adjoining else (found.sides >= 0) & ~is_side
    if np.count_nonzero(is_rest) >= max(_FEWEST, FAINTEST * found.counts.sum()):
        if len(shape.size) == 2:  # sides that meet share no axis
            return None
        for column in np.delete(found.own, axis, axis=1).T:
            if np.ptp(_span(column[is_rest])) > _LEAST_SPAN * np.ptp(_span(column[is_side])):
                return None
    return shape.center + found.levels[found.fullest] * shape.axes[axis], shape.axes[axis]


def _ends_along(along: Array, inner: Array, ends: Array, band: float) -> Array:
    """Of one axis. `along` are the points of the sides that run that way, and `inner` the points
    between those sides, among which are any of the two sides that cross it."""
    low, high = _span(along, band / 3)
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
