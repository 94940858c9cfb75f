"""The verb `fit`."""

from collections.abc import Mapping
from typing import Any, TypeVar, overload

from numpy import ascontiguousarray, empty, float64, ndarray
from numpy.typing import ArrayLike

from .data.inputs import source_of
from .data.sources import CHUNK, NO_ERRORS, NO_WEIGHTS
from .errors import FitError
from .fitters import fitter_for, resolve
from .fitters.compiled import CompiledFitter
from .fitters.job import Job, LazyFit
from .implicit import ImplicitModel, ImplicitShape
from .kernels.solve import solve_one
from .results import Fit
from .shapes._shape import Shape

Built = TypeVar("Built", bound=Shape)

# Checking a call costs more than a small fit, so each kind of call that passed is remembered.
_checked: dict[tuple[Any, ...], Job] = {}
_MOST_REMEMBERED = 1024


@overload
def fit(
    model: type[Built],
    points: ArrayLike,
    *,
    method: str | None = None,
    weights: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Built | None = None,
) -> Fit[Built]: ...
@overload
def fit(model: ImplicitModel, points: ArrayLike, **options: Any) -> Fit[ImplicitShape]: ...
@overload
def fit(model: str, points: ArrayLike, **options: Any) -> Fit[Any]: ...
def fit(  # type: ignore[misc]
    model: Any,
    points: Any,
    *,
    method: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    fixed: Mapping[str, Any] | None = None,
    start: Any = None,
) -> Fit[Any]:
    """Fit a shape to all the points by least squares, or raise `FitError` with the reason.

    `model` is a shape class, its name or an `ImplicitModel`; `points` has one point a row.
    `method` is "geometric" (orthogonal distances, the default), "direct", "taubin" or "hyper".
    `weights` are relative, one a point; `sigma` gives absolute standard deviations.
    `fixed` holds fields at known values, and `start` is a shape to refine.

    >>> import shapefit as sf
    >>> round(sf.fit(sf.Circle, [(5, 0), (3, 4), (0, 5), (-4, 3)]).shape.radius, 9)
    5.0
    """
    kind = None
    if (
        type(points) is ndarray
        and start is None
        and (sigma is None or (type(sigma) is float and 0 < sigma < 1e300))
        and (weights is None or (type(weights) is ndarray and weights.shape == points.shape[:1]))
    ):
        try:
            kind = (
                model,
                method,
                points.shape[1:],
                points.dtype,
                weights is None or weights.dtype,
                fixed and tuple(fixed.items()),
            )
            job = _checked.get(kind)
        except TypeError:  # not hashable
            job = kind = None
        if job is not None and 3 < len(points) <= CHUNK:
            table, result = ascontiguousarray(points, float64), empty(job.size)
            if table.ndim == 3:
                table = table[:, 0]
            shares = NO_WEIGHTS if weights is None else ascontiguousarray(weights, float64)
            if not solve_one.run(job.plan, table, shares, NO_ERRORS, 0, job.request, result):
                return LazyFit(job, result, sigma)

    model = resolve(model)
    source = source_of(points, model, weights, sigma)
    fitter = fitter_for(model, source.dimension, method, fixed)
    if start is not None and isinstance(model, ImplicitModel):
        raise FitError("the direct method needs no start; leave it out")
    found = fitter.fit(source, start)
    if kind is not None and isinstance(fitter, CompiledFitter):
        if len(_checked) >= _MOST_REMEMBERED:
            _checked.clear()
        _checked[kind] = fitter.job_for(source)
    return found
