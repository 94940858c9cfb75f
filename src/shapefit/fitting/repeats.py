"""Checking a call of `fit` costs more than a small fit, so each kind that passed is remembered.

A kind of call is all that the checks look at, but for the numbers in the arrays, which the solver
checks. A repeat only ever succeeds: whatever fails is done again in full, and gets its error there.
"""

import math
from collections.abc import Mapping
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

_shortcuts: dict[tuple[Any, ...], tuple[Shortcut, float | None]] = {}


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


def _kind_of_call(
    model: Any, points: Any, method: Any, weights: Any, sigma: Any, fixed: Mapping[str, Any] | None
) -> tuple[Any, ...]:
    """Hashable if the call is plain."""
    if type(points) is not ndarray or not _FEWEST_ROWS <= len(points) <= CHUNK:
        raise _NotPlain
    weighting = None if weights is None and sigma is None else _weighting(points, weights, sigma)
    values = None if fixed is None else tuple([(name, _plain(v)) for name, v in fixed.items()])
    return model, method, points.shape[1:], points.dtype, weighting, values


def remember(fitter: Fitter, source: Source, *call: Any) -> None:
    """Note a call that passed. `call` is the arguments of `repeat`."""
    points = call[1]
    try:
        kind = _kind_of_call(*call)
        hash(kind)
    except (TypeError, AttributeError):
        return
    if points.dtype.kind not in "fiu" or has_long_times(points, resolve(call[0])):
        return  # their checks read the numbers
    if shortcut := fitter.shortcut_for(source):
        if len(_shortcuts) >= _MOST_REMEMBERED:
            _shortcuts.clear()
        _shortcuts[kind] = shortcut, source.unit_error


def repeat(
    model: Any, points: Any, method: Any, weights: Any, sigma: Any, fixed: Any
) -> Fit[Any] | None:
    """The fit, if this kind of call has passed before and the solver succeeds."""
    try:
        shortcut, unit_error = _shortcuts[
            _kind_of_call(model, points, method, weights, sigma, fixed)
        ]
    except (KeyError, TypeError, AttributeError):
        return None
    table = ascontiguousarray(points, _DOUBLE)
    shares = NO_WEIGHTS if weights is None else ascontiguousarray(weights, _DOUBLE)
    if type(sigma) is ndarray:
        shares, unit_error = empty(len(table)), sigma.item(0)
        inverse_variances.run(ascontiguousarray(sigma), unit_error, shares)
    elif type(sigma) not in (tuple, list):  # those are part of the kind
        unit_error = sigma
    return shortcut(table if table.ndim == 2 else table[:, 0], shares, unit_error)
