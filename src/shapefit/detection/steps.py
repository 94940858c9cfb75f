"""The noise that rounding adds at each point. Without it, each step of depth is an exact plane."""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array
from ..data.neighbours import tree_of
from ..data.sampling import spread_rows
from ..noise.rounding import step_vectors
from .found import Rows

_LEVEL_GAP = 0.1  # steps; values closer than this lie on one level
_LEVELLED = 0.75  # the least share of points on levels; exact faces alone do not make steps
_WINDOW = 7  # neighbouring levels, whose median gap is the step there
_SKIPPED = 10  # steps; levels that are further apart are there by design,
_FULLEST = 0.1  # unless none of them holds this share of the points
_GROWING = 0.03  # the share by which steps differ between the near levels and the far
_MANY = 100  # levels; nobody designs so many
_SAMPLE = 2**14  # rows, so that each of a thousand levels holds several
_PATCH = 1024  # points, which span few enough levels for each to repeat
_MOST_FOR_PATCH = 2**19  # rows, which is more than a depth frame has
_PROBES = 64  # points
_OVER = 1.5  # spacings; a point this near to another level, seen along the step, lies over it


class Steps(NamedTuple):
    """Along one direction. Those of a depth camera grow with the square of the range."""

    direction: Array
    levels: Array
    sizes: Array  # at those levels

    @property
    def are_growing(self) -> bool:
        first, last = (np.median(half) for half in np.array_split(self.sizes.repeat(2), 2))
        return bool(abs(last - first) > _GROWING * min(first, last))

    def variances(self, places: Array, normals: Array) -> Array:
        sizes = np.interp(places @ self.direction, self.levels, self.sizes)
        return np.asarray((sizes * (normals @ self.direction)) ** 2 / 12)


def _are_two_faces(places: Array, direction: Array, level: Rows, step: float) -> bool:
    """Whether the two fullest levels hold most points, one over the other as on a plate."""
    counts = np.bincount(level)
    fullest = np.argsort(-counts)[:2]
    if np.count_nonzero(counts) < 2 or counts[fullest].sum() < len(places) / 2:
        return False
    sideways = places - np.outer(places @ direction, direction)
    first, second = (sideways[level == number] for number in fullest)
    tree = tree_of(first)
    spacing = np.median(tree.query(first[:: len(first) // _PROBES + 1], [2])[0])
    gap = np.median(tree.query(second[:: len(second) // _PROBES + 1])[0])
    return bool(gap < _OVER * spacing and step > spacing / 2)


def _along(places: Array, vector: Array) -> Steps | None:
    """The steps that a vector suggests, unless the points belie them."""
    step = math.sqrt(vector @ vector)
    direction = vector / step
    values, even = places @ direction, Steps(direction, np.zeros(1), np.full(1, step))
    ordered = np.sort(values)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > _LEVEL_GAP * step]
    if len(levels) >= len(values) / _WINDOW:
        return even
    level = levels.searchsorted(values, "right")
    is_on_level = values - levels[level - 1] < _LEVEL_GAP * step
    if is_on_level.mean() < _LEVELLED or _are_two_faces(places, direction, level, step):
        return None
    if len(levels) <= 3 * _WINDOW:
        return even
    gaps = np.lib.stride_tricks.sliding_window_view(np.diff(levels), _WINDOW)
    local = Steps(direction, levels[_WINDOW // 2 :][: len(gaps)], np.median(gaps, 1))
    is_spread = np.bincount(level).max() < _FULLEST * len(values)
    return local if is_spread or np.median(local.sizes) < _SKIPPED * step else even


def steps_of(
    points: Array, places: Array, rows: Rows, scales: Array, is_timed: bool
) -> list[Steps]:
    """For each direction in which these rows of the points, and so their places, are rounded."""
    sample = rows[spread_rows(len(rows), _SAMPLE)]
    everywhere = places.take(sample, 0)

    def shown_by(some: Rows) -> list[Steps]:
        vectors = step_vectors(points.take(some, 0)) / scales
        vectors[:, points.shape[1] - is_timed :] = 0  # times are exact
        return [steps for v in vectors[vectors.any(1)] if (steps := _along(everywhere, v))]

    found = shown_by(sample)
    if len(rows) > _PATCH and all(len(steps.levels) == 1 for steps in found):
        # Hundreds of narrow levels show only in a dense patch.
        rows = rows[:: len(rows) // _MOST_FOR_PATCH + 1]
        offsets = places.take(rows, 0) - everywhere[abs(everywhere).sum(1).argmin()]
        patch = rows[np.argpartition(np.einsum("ij,ij->i", offsets, offsets), _PATCH)[:_PATCH]]
        found += [steps for steps in shown_by(patch) if len(steps.levels) > _MANY]
    return found
