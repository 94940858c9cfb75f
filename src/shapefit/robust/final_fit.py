"""From the shape of a subsample to the least-squares fit of its own inliers among all points."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.covariance import correlation_factors
from ..data.sources import Source, compacted
from ..fitters.base import Fitter
from ..results.fit import Fit
from .estimator import Traits
from .options import Options
from .refitting import three_sigma

_MOST_ROUNDS = 200  # only a bound: one or two are usual
_FEW = 2**14  # copying so few points costs less than compiling the passes that take a mask
_FEW_INLIERS = 64  # may lie on several shapes of any kind
_EXACT = 1e-9  # of a point's largest sigma: stands in for a sigma of zero


@dataclasses.dataclass
class Yardstick:
    """How distances are judged where sigma differs: as if each point had the `usual` sigma."""

    usual: float
    shared: Array | None = None  # sigma by axis, if all the points have the same

    def deviations(self, fitter: Fitter, shape: Any, points: Array, sigma: Any) -> Array:
        """Each point's distance in its own standard deviations."""
        sigma = np.asarray(sigma if self.shared is None else self.shared[None], np.float64)
        if sigma.shape[1] == 1:
            return np.asarray(abs(fitter.distance(shape, points)) / sigma[:, 0])
        sigma, correlations = sigma[:, : fitter.columns], sigma[:, fitter.columns :]
        feet, sigma = shape.project(points), sigma.clip(_EXACT * sigma.max(1, keepdims=True))
        offsets, lower = points - feet, None
        if correlations.size:
            lower = correlation_factors(correlations, fitter.columns)
        if fitter.codimension + 1 < fitter.columns:  # a surface: only its normal's error counts
            spread = offsets * sigma
            spread = spread if lower is None else np.einsum("ni,nij->nj", spread, lower)
            return np.asarray((offsets**2).sum(1) / np.sqrt((spread**2).sum(1) + 1e-300))
        # On a curve, the likeliest point lies along the tangent from the nearest.
        nudge = self.usual * np.sqrt(np.arange(2, 2 + fitter.columns))
        tangents, offsets = (shape.project(feet + nudge) - feet) / sigma, offsets / sigma
        if lower is not None:
            tangents, offsets = np.linalg.solve(lower, np.stack([tangents, offsets], 2)).transpose(
                2, 0, 1
            )
        along = (offsets * tangents).sum(1) / ((tangents * tangents).sum(1) + 1e-300)
        return np.asarray(np.linalg.norm(offsets - along[:, None] * tangents, axis=1))


def band_of(deviations: Array, codimension: int, freedom: int) -> float:
    """The three-sigma band of points that are mostly inliers, grown from the nearer half."""
    band = 3 * float(np.median(deviations))
    for _ in range(_MOST_ROUNDS):
        inside = deviations[deviations <= band]
        spare = max(len(inside) * codimension - freedom, 1)
        band, before = three_sigma(codimension, spare) * math.sqrt(inside @ inside / spare), band
        if band == before:
            break
    return band


def checked_up_to(fitter: Fitter, traits: Traits, options: Options) -> int:
    """Up to how many inliers a fit with no start must accept too. One from a start cannot see that
    other shapes suit them as well; but limits may have chosen among those."""
    if not fitter.takes_start or fitter.reads_once or options.limits:
        return 0
    return 2**31 if traits.is_quadric else _FEW_INLIERS


def _within(
    fitter: Fitter,
    shape: Any,
    threshold: float,
    yardstick: Yardstick | None,
    points: Array,
    sigma: Any = None,
) -> NDArray[np.bool_]:
    if yardstick:
        with np.errstate(all="ignore"):  # an absent point may hold anything
            return yardstick.usual * yardstick.deviations(fitter, shape, points, sigma) <= threshold
    distances = fitter.distance(shape, points)
    return (distances <= threshold) & (distances >= -threshold)  # quicker than a copy for `abs`


def refit_inliers(
    fitter: Fitter, source: Source, shape: Any, threshold: float, yardstick: Yardstick | None = None
) -> Fit[Any]:
    """Refit until the inliers no longer change.

    Each round of a geometric fit lowers the truncated sum of squares, so it ends. Other fits may
    cycle, and then end on the fit of their last set.
    """
    selected, mask = source.select(functools.partial(_within, fitter, shape, threshold, yardstick))
    earlier, is_masked = None, fitter.reads_once and source.count > _FEW
    for left in range(_MOST_ROUNDS, -1, -1):
        inliers = selected if is_masked else compacted(selected)
        fit = fitter.fit(inliers, shape if fitter.takes_start else None)
        shape = fit.shape
        gate = functools.partial(_within, fitter, shape, threshold, yardstick)
        selected, following = source.select(gate)
        if left == 0 or not (following != mask).any():
            break
        if not fitter.takes_start and earlier is not None and not (following != earlier).any():
            break
        earlier, mask = None if fitter.takes_start else mask, following
    fit.inliers, fit.threshold = source.for_caller(mask), threshold
    return fit
