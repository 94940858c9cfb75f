"""The verb `ransac`."""

from collections.abc import Mapping
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..data.inputs import source_of
from ..fitters import fitter_for, resolve
from ..models.implicit import ImplicitModel
from ..models.implicit_shape import ImplicitShape
from ..results.fit import Fit
from ..shapes._shape import Shape
from .options import Options
from .search import check_request, robust_fit

Built = TypeVar("Built", bound=Shape)


@overload
def ransac(model: type[Built], points: ArrayLike, **options: Any) -> Fit[Built]: ...
@overload
def ransac(model: ImplicitModel, points: ArrayLike, **options: Any) -> Fit[ImplicitShape]: ...
@overload
def ransac(model: object, points: ArrayLike, **options: Any) -> Fit[Any]: ...
def ransac(  # type: ignore[misc]
    model: Any,
    points: ArrayLike,
    *,
    threshold: float | None = None,
    confidence: float = 0.999,
    max_trials: int | None = None,
    min_inliers: int | None = None,
    stop_rms: float | None = None,
    limits: Mapping[str, Any] | None = None,
    normals: ArrayLike | None = None,
    start: Any = None,
    rng: int | np.random.Generator | None = 0,
    method: str | None = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
) -> Fit[Any]:
    """Fit a shape through outliers. The result is the least-squares fit of its own `inliers`.

    `model` is as for `fit`, or any object with `min_points`, `fit(points)` and
    `distance(shape, points)`. `threshold` is the largest distance of an inlier; without it one is
    found, and pure clutter raises `FitError`. The search ends at `confidence`, at `max_trials`,
    or when enough inliers have an rms below `stop_rms`. `limits` bounds fields, as
    `{"radius": (low, high)}` or `{"normal": (axis, largest_angle)}`. `start` is a shape to try
    first, as from the previous frame.

    >>> import shapefit as sf
    >>> points = [(x, 2 * x) for x in range(20)] + [(3, 30), (15, 2)]
    >>> sf.ransac(sf.Line, points).n_points
    20
    """
    options = Options(threshold, confidence, max_trials, min_inliers, stop_rms, limits, rng)
    model = resolve(model, custom=True)
    source = source_of(points, model, weights, sigma)
    fitter = fitter_for(model, source.dimension, method, fixed)
    check_request(fitter, options, start, normals is not None)
    return robust_fit(fitter, source, options, normals, start)
