"""From a rough shape to the least-squares fit of its own inliers."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import Source, compacted
from ..fitters.base import Fitter
from ..results.fit import Fit

_MOST_ROUNDS = 200
_FEW = 2**14  # copying so few points costs less than compiling the passes that take a mask


def _within(fitter: Fitter, shape: Any, threshold: float, points: Array) -> NDArray[np.bool_]:
    distances = fitter.distance(shape, points)
    return (distances <= threshold) & (distances >= -threshold)  # quicker than a copy for `abs`


def settle(fitter: Fitter, source: Source, shape: Any, threshold: float) -> Fit[Any]:
    """Refit until the inliers no longer change.

    Each round of a geometric fit lowers the truncated sum of squares, so it ends. Other fits may
    cycle, and then end on the fit of their last set.
    """
    selected, mask = source.select(functools.partial(_within, fitter, shape, threshold))
    earlier, is_masked = None, fitter.reads_once and source.count > _FEW
    for left in range(_MOST_ROUNDS, -1, -1):
        inliers = selected if is_masked else compacted(selected)
        fit = fitter.fit(inliers, shape if fitter.takes_start else None)
        shape = fit.shape
        selected, following = source.select(functools.partial(_within, fitter, shape, threshold))
        if left == 0 or not (following != mask).any():
            break
        if not fitter.takes_start and earlier is not None and not (following != earlier).any():
            break
        earlier, mask = None if fitter.takes_start else mask, following
    fit.inliers, fit.threshold = mask, threshold
    return fit
