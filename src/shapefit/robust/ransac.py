"""The verb `ransac`, and the checks of its call."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import is_dask
from ..data.checks import check_values
from ..data.inputs import source_of
from ..data.sources import ArraySource, Source
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.base import Fitter
from ..results.fit import Fit
from ..shapes._shape import Shape
from .fast_path import fit_fast, has_fast_path
from .limits import parse_limits
from .normals import check_normals
from .options import Options
from .robust_fit import search_and_fit
from .search.searches import Searches

if TYPE_CHECKING:  # they load the tracer
    from ..models.implicit import ImplicitModel
    from ..models.implicit_shape import ImplicitShape

Built = TypeVar("Built", bound=Shape)


@overload
def ransac(model: type[Built], points: ArrayLike, **options: Any) -> Fit[Built]: ...
@overload
def ransac(model: "ImplicitModel", points: ArrayLike, **options: Any) -> "Fit[ImplicitShape]": ...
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
    covariance: ArrayLike | None = None,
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
    source = source_of(points, model, weights, sigma, covariance)
    fitter = fitter_for(model, source.dimension, method, fixed)
    check_request(fitter, options, start, normals is not None)
    if normals is not None and (is_dask(points) or is_dask(normals)):
        from ..data.dask_order import refuse_shuffled

        refuse_shuffled("normals", points, normals)
    return fitter.fit_as_suits(
        source, lambda chosen, some: robust_fit(chosen, some, options, normals, start)
    )


def check_request(fitter: Fitter, options: Options, start: Any, has_normals: bool) -> None:
    """Refuse what this model cannot use, whatever the points."""
    spec = fitter.spec
    if options.limits:
        if spec is None:
            raise FitError(f"{fitter.name} has no fields that can be limited")
        parse_limits(spec, options.limits)
    if start is not None:
        fitter.first_guess(start)
    if has_normals and not (spec and spec.compiled_model.geometry.needs_normals):
        raise FitError(f"a sample of a {fitter.name} is points alone; leave normals out")


def robust_fit(
    fitter: Fitter,
    source: Source,
    options: Options,
    normals: Any = None,
    start: Any = None,
    seed: int | None = None,
) -> Fit[Any]:
    """As `ransac` documents it, once `check_request` has passed."""
    seed = options.seed() if seed is None else seed
    start = None if start is None else fitter.first_guess(start)
    fitter = fitter.for_search(source, start)
    start = fitter.first_candidate(source) if start is None else start
    if normals is None and has_fast_path(fitter, source, options):
        assert isinstance(source, ArraySource)
        if fit := fit_fast(fitter, source, options, seed, start):
            return fit
    check_values(source)
    if normals is not None:
        normals = check_normals(normals, source.count, source.dimension)
    if (options.min_inliers or 0) > source.count:
        raise FitError(
            f"min_inliers is {options.min_inliers}, but there are only {source.count} points"
        )
    return search_and_fit(Searches(fitter, source, options, normals, seed), start)
