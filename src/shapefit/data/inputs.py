"""Turn a verb's `points`, `weights` and `sigma` into a source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError
from .arrays import as_points, is_dask, real_array
from .checks import check_weights_shape, refuse_both, set_covariance, set_sigma
from .sources import ArraySource, Source

_FINEST_SHARE = 1e-9  # of the time span; rounding that is finer does no harm


def source_of(
    points: Any, model: Any, weights: Any = None, sigma: Any = None, covariance: Any = None
) -> Source:
    """`model` tells the `name`, `dimension` and `timed` that the points must suit."""
    if is_dask(points):
        from .dask_source import dask_source

        return dask_source(points, model, weights, sigma, covariance)
    if is_dask(weights) or is_dask(sigma) or is_dask(covariance):
        from .dask_order import computed

        points, weights, sigma, covariance = computed(
            points, weights=weights, sigma=sigma, covariance=covariance
        )
    return array_source(points, model, weights, sigma, covariance)


def has_long_times(points: NDArray[Any], model: Any) -> bool:
    """Whether times are 64-bit integers, as nanoseconds are, which float64 may have to round."""
    return bool(model.timed) and points.dtype.kind in "iu" and points.dtype.itemsize == 8


def array_source(
    points: Any, model: Any, weights: Any = None, sigma: Any = None, covariance: Any = None
) -> ArraySource:
    source = ArraySource(as_points(points, model.dimension, model.name))
    if source.count and has_long_times(source.points, model):
        first, last = (int(extreme(source.points[:, -1])) for extreme in (np.min, np.max))
        if max(-first, last) > 2**53 * max(1, (last - first) * _FINEST_SHARE):
            raise FitError(
                f"time stamps near {first:.3g} have more digits than float64 holds; "
                "subtract the first from them all"
            )
    if weights is not None:
        source.weights = real_array(weights, "weights")
        check_weights_shape(source.weights.shape, source.count)
    if sigma is not None:
        refuse_both(sigma, covariance)
        set_sigma(source, sigma, model)
    elif covariance is not None:
        set_covariance(source, covariance, model)
    return source
