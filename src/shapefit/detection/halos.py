"""Keep the strays that lie close around a sharp shape out of it, and out of the results.

Dust, glitches and low grass follow their surface. A search either takes them in, which widens and
shifts the shape, or finds them as a thick copy of it.
"""

import contextlib
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, as_doubles
from ..data.neighbours import tree_of
from ..data.sampling import spread_rows
from ..data.sources import ArraySource
from ..errors import FitError
from ..fitters.base import Fitter
from ..results.fit import Fit
from ..robust.options import Options
from ..robust.ransac import robust_fit
from ..robust.search.neighbours import lie_mixed
from .found import Rows
from .points import sampled

Result = tuple[Fit[Any], Rows]

_THICKER = 2.0  # times a threshold; a layer that is any thinner is its noise, and lies within it
_REACH = 2.0  # of a thick result's thresholds; the outer slice of one shape's halo lies so far off
_FEWEST = 64  # points that can show a peak among their residuals
_FEW_STRAYS = 0.02  # of the points; so few hardly move a fit
_PEAKED = 0.7  # times the rms: the span of the densest half, which in normal noise is 1.35
_CORE = 2.0  # such spans, to each side: about three deviations of the peak
_PROBES, _MOST_BESIDE = 32, 4096  # points of the thick shape; and of the sharp one around those
_SOME, _MOSTLY = 0.25, 0.75  # of those; a halo may follow a few faces, and lose its fringe
_SPACINGS = 2.0  # most places on a surface have one of its points within so many of their spacings


def _is_peaked(fitter: Fitter, fit: Fit[Any], sample: Array) -> bool:
    """Whether the residuals have a sharp peak, and those beside it are from all over the shape."""
    residuals = fitter.distance(fit.shape, sample)
    rising, half = np.sort(residuals), len(sample) // 2
    spans = rising[half:] - rising[:-half]
    if spans.min() >= _PEAKED * fit.rms:
        return False
    is_own = abs(residuals - rising[spans.argmin() + half // 2]) <= _CORE * spans.min()
    return is_own.mean() < 1 - _FEW_STRAYS and lie_mixed(sample - sample[0], is_own)


def sharpened(fitter: Fitter, found: Result, points: NDArray[Any]) -> Result:
    """Without any strays that it took in."""
    fit, rows = found
    if fitter.codimension > 1 or len(rows) < _FEWEST:
        return found
    if _is_peaked(fitter, fit, as_doubles(points[sampled(rows)])):
        with contextlib.suppress(FitError):
            core = robust_fit(fitter, ArraySource(points[rows]), Options(None), start=fit.shape)
            if _THICKER * core.rms <= fit.rms and 2 * core.n_points > len(rows):
                return core, rows[core.inliers]
    return found


def _heights(probes: Array, reach: float, sharp: Result, points: NDArray[Any]) -> Array:
    """How far these points lie from a sharp shape; infinite if its own points are not nearby."""
    heights = abs(sharp[0].shape.distance(probes))
    if np.mean(heights <= reach) < _SOME:
        return np.full(_PROBES, np.inf)
    own, margin = points[sharp[1]], reach + np.ptp(probes, axis=0).max() / 2
    own = own[((probes.min(0) - margin < own) & (own < probes.max(0) + margin)).all(1)]
    if len(own) < _PROBES:
        return np.full(_PROBES, np.inf)
    tree = tree_of(own[spread_rows(len(own), _MOST_BESIDE)])
    spacing = np.median(tree.query(tree.data[spread_rows(tree.n, _PROBES)], 3)[0][:, 2])
    return np.where(tree.query(probes)[0] <= reach + _SPACINGS * spacing, heights, np.inf)


def without_halos(found: list[Result], points: NDArray[Any]) -> list[Result]:
    """The results that are no thick copy of others, which have more points."""
    bands = np.array([fit.threshold for fit, _ in found])
    if not found or bands.max() < _THICKER * bands.min():
        return found
    steps = np.arange(_PROBES)
    probes = points[np.array([rows[steps * len(rows) // _PROBES] for _, rows in found])] * 1.0
    middles, sizes = probes.mean(1), np.ptp(probes, axis=1).max(1)
    sharp = np.flatnonzero(_THICKER * bands <= bands.max())
    counts = np.array([len(rows) for _, rows in found])
    is_around = np.zeros((len(found), _PROBES), np.bool_)
    nearby = tree_of(middles).query_ball_point(middles[sharp], sizes[sharp], np.inf)
    for j, others in zip(sharp.tolist(), nearby, strict=True):
        may_be = (bands[others] >= _THICKER * bands[j]) & (counts[others] < counts[j])
        for k in itertools.compress(others, may_be):
            heights = _heights(probes[k], _REACH * bands[k], found[j], points) / bands[k]
            is_around[k] |= (heights <= 1) | (np.mean(heights <= _REACH) >= _MOSTLY)
    return list(itertools.compress(found, is_around.mean(1) < _MOSTLY))
