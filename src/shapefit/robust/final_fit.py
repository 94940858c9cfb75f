"""From the shape of a subsample to the least-squares fit of its own inliers among all points."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import ArraySource, Source, compacted
from ..fitters.base import Fitter
from ..fitters.lazy_fit import LazyFit
from ..results.fit import Fit
from .kernels.estimator import Traits
from .options import Options
from .uneven_noise import ScaledDistance, SigmaDistance

_GAIN = 1e-4  # an inlier, of the score; a fit that gains so much is still on its way
_PATIENCE = 4  # rounds that neither gain that nor halve the changes; a set that settles has fewer
_MOST_ROUNDS = 200  # only a bound: one or two are usual
_FEW = 2**14  # copying so few points costs less than compiling the passes that take a mask
_FEW_INLIERS = 64  # may lie on several shapes of any kind


def checked_up_to(fitter: Fitter, traits: Traits, options: Options) -> int:
    """Up to how many inliers a fit with no start must accept too. One from a start cannot see that
    other shapes suit them as well; but limits may have chosen among those."""
    if not fitter.takes_start or fitter.reads_once or options.limits:
        return 0
    return 2**31 if traits.is_quadric else _FEW_INLIERS


def is_inlier(
    fitter: Fitter,
    shape: Any,
    threshold: float,
    scaled: ScaledDistance | None,
    points: Array,
    sigma: Any = None,
) -> NDArray[np.bool_]:
    if scaled:
        with np.errstate(all="ignore"):  # an absent point may hold anything
            return scaled.distances(fitter, shape, points, sigma) <= threshold
    distances = fitter.distance(shape, points)
    return (distances <= threshold) & (distances >= -threshold)  # quicker than a copy for `abs`


def refit_inliers(
    fitter: Fitter,
    source: Source,
    shape: Any,
    threshold: float,
    scaled: ScaledDistance | None = None,
    mask: Any = None,
) -> Fit[Any]:
    """Refit until the inliers no longer change.

    Each round of a geometric fit lowers the truncated sum of squares, so it ends. Other fits may
    cycle, or drift for ever with their bias; they then end on the fit with the least such sum.
    `mask` is the shape's inliers, if known.
    """
    if mask is None:
        gate = functools.partial(is_inlier, fitter, shape, threshold, scaled)
        selected, mask = source.select(gate)
    else:
        selected = ArraySource(**vars(source) | {"mask": mask})
    is_masked = fitter.reads_once and source.count > _FEW
    best, best_score, fewest_changes, idle = None, -math.inf, math.inf, 0
    for left in range(_MOST_ROUNDS, -1, -1):
        inliers = selected if is_masked else compacted(selected)
        fit = fitter.fit(inliers, shape if fitter.takes_start else None)
        shape = fit.shape
        gate = functools.partial(is_inlier, fitter, shape, threshold, scaled)
        selected, following = source.select(gate)
        changes = int(np.count_nonzero(following != mask))
        if changes == 0 or left == 0:
            break
        if not fitter.takes_start:
            score = fit.n_points * (1 - (fit.rms / threshold) ** 2)
            idle += 2 * changes > fewest_changes and score < best_score + _GAIN * fit.n_points
            if score > best_score:
                best, best_score = (fit, mask), score
            if idle == _PATIENCE and best:
                fit, mask = best
                break
        mask, fewest_changes = following, min(changes, fewest_changes)
    fit.inliers, fit.threshold = source.for_caller(mask), threshold
    if isinstance(scaled, SigmaDistance) and isinstance(fit, LazyFit):
        fit._usual_sigma = scaled.usual
    return fit
