"""The verb `fit`."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar, overload

from numpy import ascontiguousarray, dtype, empty, ndarray
from numpy.typing import ArrayLike

from ..data.arrays import is_dask, real_array
from ..data.inputs import has_long_times, source_of
from ..data.sources import CHUNK, NO_ERRORS, NO_WEIGHTS
from ..data.weights import inverse_variances
from ..errors import FitError
from ..fitters import fitter_for, resolve
from ..fitters.bound_solver import BoundSolver
from ..fitters.compiled import CompiledFitter
from ..fitters.lazy_fit import LazyFit
from ..models.implicit import ImplicitModel
from ..models.implicit_shape import ImplicitShape
from ..results.fit import Fit
from ..shapes._shape import Shape
from ..solvers.solve import solve_one

Built = TypeVar("Built", bound=Shape)

# Checking a call costs more than a small fit, so each kind of call that passed is remembered.
_checked: dict[tuple[Any, ...], BoundSolver] = {}
_MOST_REMEMBERED = 1024
_DOUBLE = dtype("float64")


def _weighting(points: Any, weights: Any, sigma: Any) -> Any:
    """What tells apart the plain forms of `weights` and `sigma`; a TypeError for the others."""
    one_a_point = points.shape[:1]
    if sigma is None or (type(sigma) is float and 0 < sigma < math.inf):
        if weights is None:
            return None
        if type(weights) is ndarray and weights.shape == one_a_point:
            return weights.dtype.str
    if (
        weights is None
        and type(sigma) in (tuple, list)
        and len(sigma) == points.shape[-1] != len(points)
    ):
        return tuple(sigma)
    is_by_point = type(sigma) is ndarray and sigma.shape == one_a_point != points.shape[-1:]
    if weights is None and is_by_point and sigma.dtype == _DOUBLE:
        return "sigma"
    raise TypeError


def _hashable(value: Any) -> Any:
    if type(value) is ndarray:
        value = value.tolist()
    return tuple(value) if type(value) is list else value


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
    if type(points) is not ndarray and not is_dask(points):
        model, points = resolve(model), real_array(points, "points")
    if type(points) is ndarray and start is None and points.ndim and 3 < len(points) <= CHUNK:
        try:
            weighting = (
                None if weights is None and sigma is None else _weighting(points, weights, sigma)
            )
            fixed_values = fixed and tuple(
                [(name, _hashable(value)) for name, value in fixed.items()]
            )
            row = points.size // len(points) if points.ndim == 2 else points.shape[1:]
            kind = model, method, row, points.dtype, weighting, fixed_values
            solver = _checked.get(kind)
        except (TypeError, AttributeError):  # a kind of call that is not remembered
            solver = kind = None
        if solver is not None:
            table, result = ascontiguousarray(points, _DOUBLE), empty(solver.size)
            shares, unit_error = NO_WEIGHTS, sigma
            if weights is not None:
                shares = ascontiguousarray(weights, _DOUBLE)
            elif type(weighting) is tuple:
                unit_error = 1.0 if solver.by_axis else sigma[0]
            elif weighting == "sigma":
                shares, unit_error = empty(len(table)), sigma.item(0)
                inverse_variances.run(ascontiguousarray(sigma), unit_error, shares)
            if table.ndim == 3:
                table = table[:, 0]
            if not solve_one.run(
                solver.function_table, table, shares, NO_ERRORS, 0, solver.options, result
            ):
                return LazyFit(solver, result, unit_error)

    model = resolve(model)
    source = source_of(points, model, weights, sigma)
    fitter = fitter_for(model, source.dimension, method, fixed)
    if start is not None and isinstance(model, ImplicitModel):
        raise FitError("the direct method needs no start; leave it out")
    found = fitter.fit(source, start)
    if (
        kind is not None
        and isinstance(fitter, CompiledFitter)
        and not has_long_times(points, model)
    ):
        if len(_checked) >= _MOST_REMEMBERED:
            _checked.clear()
        _checked[kind] = fitter.solver_for(source)
    return found
