"""Checking a call of `fit` costs more than a small fit, so each kind that passed is remembered.

A kind of call is all that the checks look at, but for the numbers in the arrays, which the solver
checks. A repeat only ever succeeds: whatever fails is done again in full, and gets its error there.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from numpy import ascontiguousarray, dtype, empty, ndarray

from ..data.inputs import has_long_times
from ..data.sources import CHUNK, NO_WEIGHTS, Source, inverse_variances
from ..fitters import resolve
from ..fitters.base import Fitter, Shortcut
from ..results.fit import Fit

_MOST_REMEMBERED = 1024  # a loop that fixes a new value each time must not fill the memory
_FEWEST_ROWS = 4  # fewer may be coordinates by columns, which the checks point out
_DOUBLE = dtype("float64")

Repeat = Callable[[Any, Any, Any, Any], Fit[Any] | None]  # from points, weights, sigma and start
NOT_PLAIN = (TypeError, AttributeError, IndexError)

repeats: dict[tuple[Any, ...], Repeat] = {}


class _NotPlain(TypeError):
    """The checks look at more than the types of this call's arguments."""


def _plain(value: Any) -> Any:
    """A number or a vector, as a key. Types count, as True and 1+0j equal 1."""
    if type(value) is ndarray:
        return value.dtype, value.shape, value.tobytes() if value.dtype.kind in "fiu" else [value]
    if type(value) in (tuple, list):
        return *value, *map(type, value)
    return value, type(value)


def _weighting(points: Any, weights: Any, sigma: Any) -> Any:
    """What tells apart the plain forms of `weights` and `sigma`."""
    one_a_point = points.shape[:1]
    if sigma is None or (type(sigma) is float and 0 < sigma < math.inf):
        if weights is None:
            return None
        if (
            type(weights) is ndarray
            and weights.shape == one_a_point
            and weights.dtype.kind in "fiub"
        ):
            return weights.dtype.str
    elif weights is None and one_a_point != points.shape[-1:]:
        if type(sigma) in (tuple, list) and len(sigma) == points.shape[-1]:
            return _plain(sigma)
        if type(sigma) is ndarray and sigma.shape == one_a_point and sigma.dtype == _DOUBLE:
            return "sigma"
    raise _NotPlain


def kind_of_call(
    model: Any, points: Any, method: Any, weights: Any, sigma: Any, fixed: Mapping[str, Any] | None
) -> tuple[Any, ...]:
    """Raises one of `NOT_PLAIN`, now or when it is hashed, if the call cannot be remembered."""
    shape = points.shape
    if not _FEWEST_ROWS <= shape[0] <= CHUNK:
        raise _NotPlain
    row = shape[1] if len(shape) == 2 else shape[1:]
    if weights is sigma is fixed is None:
        return model, method, row, points.dtype
    values = None if fixed is None else tuple([(name, _plain(v)) for name, v in fixed.items()])
    return model, method, row, points.dtype, _weighting(points, weights, sigma), values


def _adapted(shortcut: Shortcut, source: Source, points: Any, weights: Any, sigma: Any) -> Repeat:
    """The shortcut, for arguments in the form of these."""
    is_contour, has_weights = points.ndim == 3, weights is not None
    is_by_point, is_by_axis = type(sigma) is ndarray, type(sigma) in (tuple, list)
    axis_unit = source.unit_error

    def repeat(points: Any, weights: Any, sigma: Any, start: Any) -> Fit[Any] | None:
        shares = ascontiguousarray(weights, _DOUBLE) if has_weights else NO_WEIGHTS
        if is_by_point:
            shares, errors, sigma = empty(len(points)), ascontiguousarray(sigma), sigma.item(0)
            inverse_variances.run(errors, sigma, shares)
        table = ascontiguousarray(points[:, 0] if is_contour else points, _DOUBLE)
        unit = axis_unit if is_by_axis else sigma
        if start is None:
            return shortcut(table, shares, unit)
        return shortcut(table, shares, unit, start)

    return repeat


def remember(
    kind: tuple[Any, ...], fitter: Fitter, source: Source, start: Any, *arrays: Any
) -> None:
    """Note a call that passed, with its points, weights and sigma."""
    points = arrays[0]
    if points.dtype.kind not in "fiu" or has_long_times(points, resolve(kind[0])):
        return  # their checks read the numbers
    shortcut = fitter.shortcut_for(source) if start is None else fitter.shortcut_from(source, start)
    if shortcut:
        if len(repeats) >= _MOST_REMEMBERED:
            repeats.clear()
        repeats[kind] = _adapted(shortcut, source, *arrays)
