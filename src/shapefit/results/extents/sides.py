"""Judge the sides of a rectangle or box that was found among other things by where points end.

A search fixes the sides that its samples lay on. The others stop short, or run on as far as stray
points lie in line with the seen ones.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...shapes._cuboidal import FAINTEST
from .borders import Spill, span_of
from .meshes import Indices

_ROUNDS = 3  # each axis is judged within the ends of the others
_FEWEST = 5  # points that make a side, or that a side's end is read from
_FEWEST_INSIDE = 20  # points of a flat thing; no layer of clutter stands out by so many
_WINDOW = 0.1  # of the size: how far from where the other sides end a side is looked for
_CONTRAST = 3.0  # a side has this many times the points of a layer next to it
_DEVIATIONS = 2.5  # of the clutter's count; the search has already chosen the layer
_LEAST_SPAN = 0.7  # of a side, along one axis at least, that the other sides must reach
_CLEAR = 3.0  # in bands: the points of a rough side, or of a rounded edge, reach no farther
_OVERHANG = 0.1  # of a side's points; fewer in line with it may be a flap, or chance
_PARALLEL = math.cos(math.radians(5))  # a box that leans more has no side on its floor
_SQUARELY = 0.25  # of the width of the other sides: how far off their middle that of a side may be
_MARGIN = 8.0  # in spacings beyond the last point of a sample, for the points that are not in it


class _Side(NamedTuple):
    axis: int
    level: float
    rows: Indices  # of its points that are clear of its edges
    is_sharp: bool  # and so is no slice of clutter, or of something rough


def _span(values: Array, noise: float = 0.0) -> tuple[float, float]:
    return span_of(values, Spill(noise, len(values)))


def _beyond_others(own: Array, ends: Array, axis: int) -> Array:
    """How far each point lies outside the sides that run along this axis."""
    across = (k for k in range(own.shape[1]) if k != axis)
    beyond = (np.maximum(ends[0, k] - own[:, k], own[:, k] - ends[1, k]) for k in across)
    return np.asarray(reduce(np.maximum, beyond))


class _Scene:
    """A sample of the points in the shape's own axes, and its sides, the fullest first."""

    def __init__(self, shape: Any, points: Array, band: float) -> None:
        self.own, self.band = (points - shape.center) @ shape.axes.T, band
        self.ends, self.sides = np.outer((-0.5, 0.5), shape.size), list[_Side]()
        for axis in range(len(shape.size)):
            inner = np.flatnonzero(_beyond_others(self.own, self.ends, axis) < -band)
            heights = self.own[inner, axis]
            for level in self.ends[:, axis]:
                rows = inner[abs(heights - level) <= band]
                self.sides.append(_Side(axis, level, rows, _is_side(heights, level, band)))
        self.sides.sort(key=lambda side: -len(side.rows))

    def _meet(self, a: _Side, b: _Side) -> bool:
        """Whether the points of both reach their edge, and at the same part of it."""
        if a.axis == b.axis or min(len(a.rows), len(b.rows)) < _FEWEST:
            return False
        for side, other in ((a, b), (b, a)):
            low, high = _span(abs(self.own[side.rows, other.axis] - other.level))
            if low > _WINDOW * high + _CLEAR * self.band:
                return False
        for edge in set(range(self.own.shape[1])) - {a.axis, b.axis}:
            lows, highs = np.transpose([_span(self.own[side.rows, edge]) for side in (a, b)])
            if highs.min() - lows.max() < (highs - lows).min() / 2:
                return False
        return True

    def adjoining(self) -> list[_Side]:
        """The sides that meet the fullest."""
        return [side for side in self.sides if self._meet(side, self.sides[0])]

    def _faces(self, side: _Side, body: Array) -> bool:
        """Whether it lies squarely over these points, and no farther off than they are deep, as
        in a block that was probed clear of its edges."""
        if not side.is_sharp:
            return False
        lows, highs = np.transpose([*map(_span, body.T)])
        middle = np.median(self.own[side.rows], axis=0)
        shares = abs(middle - (lows + highs) / 2) / (highs - lows + self.band)
        gap = shares[side.axis] - 1 / 2
        return bool(gap < 1 and np.delete(shares, side.axis).max() < _SQUARELY)

    def without_strangers(self) -> Array:
        """The points, less those of sides that are not joined to the fullest, nor face it."""
        is_own, adjoining = np.ones(len(self.own), bool), self.adjoining()
        body = self.own[np.concatenate([side.rows for side in (self.sides[0], *adjoining)])]
        for side in self.sides[1:] if adjoining else ():
            is_joined = any(side is other or self._meet(side, other) for other in adjoining)
            is_own[side.rows] = is_joined or self._faces(side, body)
        return np.asarray(self.own[is_own])

    def runs_on(self, side: _Side) -> bool:
        """Whether its plane goes on past other sides, as a floor does past a crate."""
        is_past = np.zeros(len(self.own), bool)
        for other in self.sides:
            if other.is_sharp and other.axis != side.axis:
                past = np.sign(other.level) * (self.own[:, other.axis] - other.level)
                is_past |= past > _CLEAR * self.band
        heights = self.own[is_past, side.axis]
        return side.is_sharp and _is_side(
            heights, side.level, self.band, _OVERHANG * len(side.rows)
        )

    def is_lopsided(self) -> bool:
        """Whether the other sides have only stray points, or are much smaller than the fullest."""
        first, others = self.sides[0], self.adjoining() or self.sides[1:]
        own, rest = self.own[first.rows], self.own[np.concatenate([side.rows for side in others])]
        if len(rest) < max(_FEWEST, FAINTEST * len(own)):
            return True
        return own.shape[1] > 2 and all(  # sides of a rectangle that meet share no axis
            np.ptp(_span(rest[:, axis])) < _LEAST_SPAN * np.ptp(_span(own[:, axis]))
            for axis in {0, 1, 2} - {first.axis}
        )

    def is_corner_of_room(self) -> bool:
        """Whether no side faces another, and between them lies a flat thing, as in no solid."""
        seen = [self.sides[0], *self.adjoining()]
        axes = {side.axis for side in seen}
        facing = (side for side in self.sides if side.axis in axes and side.is_sharp)
        if len(seen) < 2 or sum(any(self._meet(a, b) for b in seen) for a in facing) > len(axes):
            return False
        ends = np.transpose([*map(_span, self.own[np.concatenate([s.rows for s in seen])].T)])
        depths = np.minimum(self.own - ends[0], ends[1] - self.own).min(axis=1)
        return any(
            _is_side(heights, _densest(heights, self.band), self.band, _FEWEST_INSIDE)
            for heights in self.own[depths > _CLEAR * self.band].T
        )


def with_settled_sides(shape: Any, points: Array, band: float) -> Any:
    """`points` are a sample of the scene, and those within `band` of a side may belong to it."""
    scene = _Scene(shape, points, band)
    own, ends = scene.without_strangers(), scene.ends.copy()
    for _ in range(_ROUNDS):
        for axis in range(own.shape[1]):
            others = _beyond_others(own, ends, axis)
            along, inner = own[abs(others) <= band, axis], own[others < -band, axis]
            if len(along) >= _FEWEST:
                ends[:, axis] = _ends_along(along, inner, ends[:, axis], band)
    center = shape.center + ends.mean(axis=0) @ shape.axes
    return shape._spec.build(np.r_[center, ends[1] - ends[0], shape._values[ends.size :]])


def shows_a_corner(shape: Any, points: Array, band: float) -> bool:
    """Whether two sides that are not parallel have points. One rough face may fill two that are."""
    sides = _Scene(shape, points, band).sides
    return any(len(side.rows) and side.axis != sides[0].axis for side in sides)


def backdrop_of(shape: Any, points: Array, band: float) -> tuple[Array, Array] | None:
    """A point and the normal of a side that is no side, but a floor or a wall."""
    scene = _Scene(shape, points, band)
    side = scene.sides[0] if scene.is_lopsided() else next(filter(scene.runs_on, scene.sides), None)
    if side is None and scene.is_corner_of_room():
        side = scene.sides[0]
    if side is None:
        return None
    return shape.center + side.level * shape.axes[side.axis], shape.axes[side.axis]


def resting_on(shape: Any, backdrop: tuple[Array, Array], cut: float, count: int) -> Any:
    """Take a side on to a floor or wall, if it stops only where the points of that were cut away.

    `backdrop` is a point and a normal, and `cut` the distance within which its points went. The
    gap may be twice that and the spacing of the shape's `count` points, as neither lies exactly.
    """
    point, normal = backdrop[0], np.ravel(backdrop[1])
    axis = int(abs(shape.axes @ normal).argmax())
    cosine, size = shape.axes[axis] @ normal, shape.size.copy()
    way = (point - shape.center) @ normal / cosine  # along that axis
    gap = abs(way) - size[axis] / 2
    if abs(cosine) < _PARALLEL or not 0 < gap < 2 * (cut + _MARGIN * size[axis] / count):
        return shape
    size[axis] += gap
    center = shape.center + math.copysign(gap / 2, way) * shape.axes[axis]
    return type(shape)(center, size, getattr(shape, [*shape.field_kinds][-1]))


def _ends_along(along: Array, inner: Array, ends: Array, band: float) -> Array:
    """Of one axis. `along` are the points of the sides that run that way, and `inner` the points
    between those sides, among which are any of the two sides that cross it."""
    low, high = _span(along, band / 3)
    if not high - low > 2 * band:
        return ends
    found = []
    for old, last, outward in zip(ends, (low, high), (-1, 1), strict=True):
        if _stands_out(inner, old, band):
            found.append(old)
            continue
        near = inner[abs(inner - last) < _WINDOW * (high - low) + band]
        side = old if _is_side(inner, old, band) else _densest(near, band)
        if not _is_side(inner, side, band):
            spacing = (high - low) / len(along)  # a wider band reaches the next point by itself
            side = last + outward * _MARGIN * spacing * (spacing > band)
        found.append(side)
    return np.array(found) if found[0] < found[1] else ends


def _is_side(heights: Array, level: float, band: float, fewest: float = _FEWEST) -> bool:
    inside, around = (np.count_nonzero(abs(heights - level) <= k * band) for k in (1, 3))
    return bool(inside >= max(fewest, _FEWEST) + _CONTRAST * (around - inside) / 2)


def _stands_out(heights: Array, level: float, band: float) -> bool:
    """Whether a layer has more points than chance gives it, among clutter on both sides."""
    inside, above, below = (
        np.count_nonzero(abs(heights - level - shift * band) <= reach * band)
        for shift, reach in ((0, 1), (4, 3), (-4, 3))
    )
    clutter = max(above, below) / 3
    return bool(inside >= _FEWEST + clutter + _DEVIATIONS * clutter**0.5)


def _densest(heights: Array, band: float) -> float:
    """NaN if there are none."""
    if not len(heights):
        return math.nan
    heights = np.sort(heights)
    stops = np.searchsorted(heights, heights + 2 * band, "right")
    first = np.argmax(stops - np.arange(len(heights)))
    return float(np.median(heights[first : stops[first]]))
