"""The verb `fit`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

from numpy import ndarray
from numpy.typing import ArrayLike

from ..data.arrays import is_dask, real_array
from ..data.inputs import source_of
from ..fitters import resolve
from ..results.fit import Fit
from ..shapes._shape import Shape
from .methods import fitter_with
from .repeats import NOT_PLAIN, kind_of_call, remember, repeats

if TYPE_CHECKING:  # they load the tracer
    from ..models.implicit import ImplicitModel
    from ..models.implicit_shape import ImplicitShape

Built = TypeVar("Built", bound=Shape)


@overload
def fit(
    model: type[Built],
    points: ArrayLike,
    *,
    method: str | None = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Built | None = None,
) -> Fit[Built]: ...
@overload
def fit(model: "ImplicitModel", points: ArrayLike, **options: Any) -> "Fit[ImplicitShape]": ...
@overload
def fit(model: object, points: ArrayLike, **options: Any) -> Fit[Any]: ...
def fit(  # type: ignore[misc]
    model: Any,
    points: Any,
    *,
    method: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    covariance: Any = None,
    fixed: Mapping[str, Any] | None = None,
    start: Any = None,
) -> Fit[Any]:
    """Fit a shape to all the points by least squares, or raise `FitError` with the reason.

    `model` is a shape class, its name, a `Model` or an `ImplicitModel`; `points` has one a row.
    `method` is "geometric" (orthogonal distances, the default), "direct", "taubin" or "hyper".
    For inspection it is "minimum-zone", "inscribed" or "circumscribed".
    `weights` are relative, one a point; `sigma` gives absolute standard deviations, and
    `covariance` correlated errors: one (d, d) matrix, or one a point.
    `fixed` holds fields at known values, and `start` is a shape to refine.

    >>> import shapefit as sf
    >>> round(sf.fit(sf.Circle, [(5, 0), (3, 4), (0, 5), (-4, 3)]).shape.radius, 9)
    5.0
    """
    if type(points) is not ndarray and not is_dask(points):
        model, points = resolve(model), real_array(points, "points")
    kind = repeat = None
    if covariance is None and type(points) is ndarray:
        try:
            kind = kind_of_call(model, points, method, weights, sigma, fixed)
            repeat = repeats.get(kind if start is None else (kind := (*kind, "start")))
        except NOT_PLAIN:
            kind = None
    if repeat and (repeated := repeat(points, weights, sigma, start)):
        return repeated

    resolved = resolve(model)
    source = source_of(points, resolved, weights, sigma, covariance)
    fitter = fitter_with(resolved, source.dimension, method, fixed)
    start = None if start is None else fitter.check_start(start)
    found = fitter.fit_as_suits(source, lambda chosen, some: chosen.fit(some, start))
    if kind:
        remember(kind, fitter, source, start, points, weights, sigma)
    return found
