"""Mend a graph whose feature, such as a peak, a step or the start of a decay, has few points.

A search stops once some sample was free of outliers. But most samples then lie on the baseline,
and a shape that misses the feature, or that one outlier holds beside it, scores nearly as well as
the right one. So samples are drawn again, from the few points that decide the feature.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.neighbours import spatial_order
from .taming import FEWEST

Mask = NDArray[np.bool_]

_INFLUENTIAL = 4.0  # times the mean leverage; the ends of a cubic have about so much
_HIT_BY_CHANCE = 0.1  # the share of a missed feature's points that a wrong shape still holds
_CROWDED = 1.0  # nats beyond the log of the number of places; a false alarm only costs a search
_HELD = 24  # inliers elsewhere, which keep the rest of the shape in place
_DRAWN = (2, 3, 4)  # points a sample: a decay takes two, and a peak three
_STRETCHES = (1 / 8, 1 / 4, 1)  # of the doubtful points, to each side: a flank, a peak, or all
_DRAWS = 6  # of each size and stretch; about one in five is free of outliers and well spread
_ROUNDS, _REFITS = 8, 3  # a round mends one feature, and one is usual
_GAIN = 0.5  # of the loss of one outlier; a refit of the same points gains less


class _Fitter(Protocol):
    def distance(self, shape: Any, points: Array) -> Array: ...
    def jacobian(self, shape: Any, points: Array) -> Array: ...
    def descend(self, points: Array, start: Any) -> Any: ...
    def tamed(self, points: Array) -> Any: ...


def _crowd(is_missed: Mask) -> Mask:
    """The stretch that is likeliest to be missed as a whole, if chance does not explain it."""
    rate = (np.count_nonzero(is_missed) + 1) / (len(is_missed) + 2)
    odds = np.where(is_missed, (1 - _HIT_BY_CHANCE) / rate, _HIT_BY_CHANCE / (1 - rate))
    sums = np.concatenate([[0], np.log(odds).cumsum()])
    rises = sums - np.minimum.accumulate(sums)
    stop, crowd = int(rises.argmax()), np.zeros(len(is_missed), np.bool_)
    if rises[stop] > math.log(len(is_missed)) + _CROWDED:
        crowd[sums[:stop].argmin() : stop] = True
    return crowd


def _influential(jacobian: Array, is_inlier: Mask) -> Mask:
    """The points that would have much leverage as inliers (Hoaglin and Welsch, 1978)."""
    own = jacobian.compress(is_inlier, 0)
    sizes = np.sqrt(np.einsum("ij,ij->j", own, own)) + 1e-300
    squares, axes = np.linalg.eigh(np.nan_to_num(own.T @ own / sizes / sizes[:, None]))
    whitened = jacobian @ (axes / sizes[:, None] / np.sqrt(squares.clip(np.finfo(float).eps)))
    leverages = np.einsum("ij,ij->i", whitened, whitened)
    return np.asarray(~(leverages * len(own) <= _INFLUENTIAL * len(sizes)))  # NaN too


class Series:
    """The points, in an order in which neighbours follow one another."""

    def __init__(self, fitter: _Fitter, points: Array, bands: Array) -> None:
        order = spatial_order(points[:, :-1])
        self._fitter, self._points, self._bands = fitter, points.take(order, 0), bands[order]

    def mended(self, shape: Any, start: Any, allows: Callable[[Any], bool]) -> Any:
        """The shape that a search found from this `start`, or a better one."""
        rivals: Iterator[Any] = itertools.chain([start] if start else [], self._rivals(shape))
        with np.errstate(all="ignore"):  # a wrong shape may overflow
            for _ in range(_ROUNDS if len(self._points) >= FEWEST else 0):
                needed = self._losses(shape).sum() - _GAIN
                better = (one for one in rivals if self._losses(one).sum() < needed)
                if not (rival := next(filter(allows, better), None)):
                    break
                shape, rivals = rival, self._rivals(rival)
        return shape

    def _losses(self, shape: Any, rows: Any = slice(None)) -> Array:
        """The squared distances in bands, and one for an outlier."""
        distances = self._fitter.distance(shape, self._points[rows]) / self._bands[rows]
        return np.asarray(np.fmin(distances * distances, 1))

    def _rivals(self, shape: Any) -> Iterator[Any]:
        """First from the shape itself. If that has lost a feature, no descent finds it again; but
        a search does, once the other outliers are gone."""
        is_missed = self._losses(shape) == 1
        crowd = _crowd(is_missed)
        yield self._resampled(shape, is_missed, crowd)
        if crowd.any() and (tamed := self._fitter.tamed(self._points[crowd | ~is_missed])):
            yield self._resampled(tamed, self._losses(tamed) == 1, crowd)

    def _resampled(self, shape: Any, is_missed: Mask, crowd: Mask) -> Any:
        """The best of the shapes that keep to the inliers, except around one doubtful miss. There
        they pass through a few of the points."""
        points, descend, rng = self._points, self._fitter.descend, np.random.default_rng(0)
        is_doubtful = crowd | _influential(self._fitter.jacobian(shape, points), ~is_missed)
        doubtful, sure = np.flatnonzero(is_doubtful), np.flatnonzero(~(is_doubtful | is_missed))
        held, misses = sure[:: len(sure) // _HELD + 1], np.flatnonzero(is_missed[doubtful])
        judges, best = np.concatenate([held, doubtful]), shape
        least = self._losses(shape, judges).sum()
        for size, share in itertools.product(_DRAWN * _DRAWS, _STRETCHES) if len(misses) else ():
            gaps = abs(np.arange(len(doubtful)) - rng.choice(misses))
            is_near = gaps <= max(size, share * len(doubtful))
            drawn = rng.permutation(doubtful[is_near])[:size]
            kept = doubtful[~(is_near | is_missed[doubtful])]
            tried = descend(points[np.concatenate([held, kept, drawn])], shape)
            if (loss := self._losses(tried, judges).sum()) < least:
                best, least = tried, loss
        for _ in range(_REFITS if best is not shape else 0):
            best = descend(points[self._losses(best) < 1], best)
        return best
