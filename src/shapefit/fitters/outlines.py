"""Closed 2D outlines, such as the contours of blobs, which need a shape even if none is nearest."""

import functools
import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import Chunk, Source
from ..results.fit import Fit
from .base import Fitter

_FEWEST = 8  # points; any order of fewer may look like a loop
_SAMPLE = 512  # points; a longer outline keeps its form when thinned to these
_CLOSING_STEP = 1.5  # times the longest other: a pixel's diagonal, where the rest run straight
_LONGEST_WALK = 2  # times the spanning tree, as round a line one pixel wide; disorder makes more
_LEAST_AREA = 0.1  # of the product of the points' deviations; a ring has 6, and a zigzag none
_WIDEST_GAP = 8  # median links, as random spacing leaves; two parallel lines have wider ones
_LOOP_SHARE = 0.6  # of the spanning tree; spurs take the rest, and noise makes only small loops


def _is_traced(points: Array) -> bool:
    """Whether they are pixels, each along a row, a column or a diagonal from the one before.

    A contour tracer leaves only the ends of straight runs, so any step may be long, the last too.
    """
    across, down = abs(points - np.roll(points, 1, axis=0)).T
    is_run = (across == 0) | (down == 0) | (across == down)
    others = np.maximum(across, down)[1:]
    return bool((points % 1 == 0).all() and is_run.all() and others.max() > 1)


def _walks_round(points: Array, tree_length: float) -> bool:
    """Whether the rows go round something, though some steps may be long, as along a polygon."""
    x, y = (points - points.mean(axis=0)).T
    steps = np.hypot(x - np.roll(x, 1), y - np.roll(y, 1))
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    return bool(
        steps[0] <= _CLOSING_STEP * steps[1:].max()
        and steps.sum() < _LONGEST_WALK * tree_length
        and area > _LEAST_AREA * x.std() * y.std()
    )


def is_closed_outline(source: Source) -> bool:
    """In the order of the rows; or in any, if one more short link closes their spanning tree."""
    from scipy.sparse import csgraph  # slow to import

    points = sample_of(source, _SAMPLE)[0].points
    if len(points) < _FEWEST:
        return False
    if _is_traced(points):
        return True
    points = (points - points[0]) / np.ptp(points, axis=0).max()
    x, y = np.unique(points, axis=0).T
    apart = np.hypot(x - x[:, None], y - y[:, None])
    tree = csgraph.minimum_spanning_tree(apart)
    if _walks_round(points, tree.sum()):
        return True
    longest_link = min(_CLOSING_STEP * tree.max(), _WIDEST_GAP * np.median(tree.data))
    along_tree = csgraph.shortest_path(tree, directed=False)
    return bool(along_tree[apart <= longest_link].max() > _LOOP_SHARE * tree.sum())


def _sums(shape: Any, chunk: Chunk) -> Array:
    """Of the weights, and of the squared distances times them."""
    weights = chunk.weights if len(chunk.weights) else np.ones(len(chunk.points))
    is_present = weights > 0
    distances = shape.distance(chunk.points[is_present])
    return np.array([weights.sum(), weights[is_present] @ distances**2])


def fit_outline(fitter: Fitter, source: Source) -> Fit[Any]:
    """An algebraic fit in place of the geometric one, with the true rms that a user expects."""
    fit = fitter.fit(source)
    weight, cost = np.sum(source.map(functools.partial(_sums, fit.shape)), axis=0)
    note = (
        f"No {fitter.name} is nearest to this outline, as ever longer ones fit it better. This is "
        f"the {fitter.method} fit, which has the outline's size, but no standard errors."
    )
    return Fit(fit.shape, math.sqrt(cost / weight), fit.n_points, notes=(note,))
