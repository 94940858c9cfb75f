"""The noise that rounding adds at each point. Without it, each step of depth is an exact plane."""

import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array

_LEVEL_GAP = 0.1  # steps; values closer than this lie on one level
_LEVELLED = 0.75  # the least share of points on levels; exact faces alone do not make steps
_WINDOW = 7  # neighbouring levels, whose median gap is the step there
_SKIPPED = 10  # steps; levels that are further apart are there by design,
_FULLEST = 0.1  # unless none of them holds this share of the points
_PROBES = 64  # points
_OVER = 1.5  # spacings; a point this near to another level, seen along the step, lies over it


class Steps(NamedTuple):
    """Along one direction. Those of a depth camera grow with the square of the range."""

    direction: Array
    levels: Array
    sizes: Array  # at those levels

    def variances(self, places: Array, normals: Array) -> Array:
        sizes = np.interp(places @ self.direction, self.levels, self.sizes)
        return np.asarray((sizes * (normals @ self.direction)) ** 2 / 12)


def _are_two_faces(places: Array, direction: Array, level: Array, step: float) -> bool:
    """Whether the two fullest levels hold most points, one over the other as on a plate."""
    from scipy.spatial import KDTree

    counts = np.bincount(level)
    fullest = np.argsort(-counts)[:2]
    if np.count_nonzero(counts) < 2 or counts[fullest].sum() < len(places) / 2:
        return False
    sideways = places - np.outer(places @ direction, direction)
    first, second = (sideways[level == number] for number in fullest)
    tree = KDTree(first, balanced_tree=False)
    spacing = np.median(tree.query(first[:: len(first) // _PROBES + 1], [2])[0])
    gap = np.median(tree.query(second[:: len(second) // _PROBES + 1])[0])
    return bool(gap < _OVER * spacing and step > spacing / 2)


def steps_of(places: Array, vectors: Array) -> list[Steps]:
    """From a sample, and a vector for each direction in which it is rounded."""
    found = []
    for vector in vectors[vectors.any(1)]:
        step = math.sqrt(vector @ vector)
        direction = vector / step
        values = places @ direction
        ordered = np.sort(values)
        levels = ordered[np.diff(ordered, prepend=-np.inf) > _LEVEL_GAP * step]
        steps = Steps(direction, np.zeros(1), np.full(1, step))
        if len(levels) < len(values) / _WINDOW:
            level = levels.searchsorted(values, "right")
            is_on_level = values - levels[level - 1] < _LEVEL_GAP * step
            if is_on_level.mean() < _LEVELLED or _are_two_faces(places, direction, level, step):
                continue
            if len(levels) > 3 * _WINDOW:
                gaps = np.lib.stride_tricks.sliding_window_view(np.diff(levels), _WINDOW)
                local = Steps(direction, levels[_WINDOW // 2 :][: len(gaps)], np.median(gaps, 1))
                is_spread = np.bincount(level).max() < _FULLEST * len(values)
                steps = local if is_spread or np.median(local.sizes) < _SKIPPED * step else steps
        found.append(steps)
    return found
