"""The value and standard error of anything that is computed from fitted shapes.

This is the law of propagation of uncertainty (GUM, 5.2), to first order. Each fit's covariance is
split into independent errors, and the function is differenced along each of them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array
from ..errors import FitError
from .fit import Fit

_STEP = 1e-3  # in standard errors: linear to six digits
_LEAST_STEP = 1e4  # in roundings of a field, which leaves a difference four digits
_NULL = 1e-14  # of a correlation matrix's eigenvalues, those below this are rounding
_BEND = 0.1  # differences ahead and behind that disagree by this share straddle a kink or a jump

Steps = dict[int, Array]  # one independent error: the change in the fields, by the id of each fit


class Derived(NamedTuple):
    """A value and its standard error, of the same shape. That of a shape is a dict by field.

    The error is None if a fit has no covariance.
    """

    value: Any
    stderr: Any


def derive(function: Callable[..., Any], *fits: Any) -> Derived:
    """The value of `function(*shapes)`, and the standard error that it inherits from the fits.

    It may be a number, an array or a shape. An argument that is no `Fit` is passed on as exact.

    >>> import shapefit as sf
    >>> fit = sf.fit(sf.Line, [(0, 1), (1, 3), (2, 5)], sigma=(0, 0.1))
    >>> slope = sf.derive(lambda line: line.slope, fit)
    >>> round(slope.value, 9), round(slope.stderr, 4)
    (2.0, 0.0707)
    """
    if not callable(function):
        raise TypeError("derive takes a function, and then the fits: derive(sf.angle, a, b)")
    shapes = [fit.shape if isinstance(fit, Fit) else fit for fit in fits]
    value = function(*shapes)
    here = _numbers_of(value)
    distinct = list({id(fit): fit for fit in fits if isinstance(fit, Fit)}.values())
    if any(fit.covariance is None for fit in distinct):
        return Derived(value, None)

    def change_after(steps: Steps, share: float) -> Array:
        moved = list(shapes)
        for i, fit in enumerate(fits):
            if id(fit) in steps:
                moved[i] = shapes[i]._spec.build(shapes[i]._values + share * steps[id(fit)])
        try:
            there = _numbers_of(function(*moved))
        except FitError:
            there = None
        if there is None or there.shape != here.shape:  # as for a line that just grazes a circle
            return np.full(here.shape, np.nan)
        return (there - here) / share

    changes = [
        (change_after(steps, share), change_after(steps, -share))
        for steps, share in _independent_errors(distinct)
    ]
    ahead, behind = np.reshape(changes, (len(changes), 2, *here.shape)).swapaxes(0, 1)
    return Derived(value, _shaped_as(value, np.hypot.reduce(_slopes(ahead, behind), initial=0.0)))


def _slopes(ahead: Array, behind: Array) -> Array:
    """Central differences, or else the gentler side: a sign may flip, and an angle wrap."""
    gentler = np.fmin(abs(ahead), abs(behind))
    return np.where(abs(ahead - behind) <= _BEND * gentler, (ahead + behind) / 2, gentler)


def _numbers_of(value: Any) -> Array:
    if isinstance(value, list | tuple):
        value = [getattr(item, "_values", item) for item in value]
    try:
        numbers = np.asarray(getattr(value, "_values", value))
    except ValueError:
        numbers = np.array(None)
    if numbers.dtype.kind not in "fiu":
        raise FitError(
            f"the function must give a real number, an array of them or a shape, not {value!r}"
        )
    return numbers.astype(np.float64, copy=False)


def _shaped_as(value: Any, errors: Array) -> Any:
    if isinstance(value, list | tuple) and any(hasattr(item, "_values") for item in value):
        return tuple(map(_shaped_as, value, errors))
    if hasattr(value, "_values"):
        spread = value._spec.build(errors)
        return {name: getattr(spread, name) for name in value.field_kinds}
    return errors if np.ndim(errors) else float(errors)


def _independent_errors(fits: Sequence[Fit[Any]]) -> Iterator[tuple[Steps, float]]:
    """Each, with the share of it by which to step."""
    groups: dict[object, list[Fit[Any]]] = {}
    for fit in fits:
        groups.setdefault(fit.joint[0] if fit.joint else id(fit), []).append(fit)
    for group in groups.values():
        share = max(map(_share_for, group))
        bounds = np.cumsum([0, *(len(fit.shape._values) for fit in group)]).tolist()
        for row in _factor_of(_joint_covariance(group, bounds)):
            yield {id(fit): row[bounds[i] : bounds[i + 1]] for i, fit in enumerate(group)}, share


def _joint_covariance(group: list[Fit[Any]], bounds: list[int]) -> Array:
    if len(group) == 1:
        return np.asarray(group[0].covariance)
    shared = np.vstack([fit.joint[1] for fit in group if fit.joint])
    covariance: Array = shared @ shared.T
    for fit, start, end in zip(group, bounds, bounds[1:], strict=False):
        covariance[start:end, start:end] = fit.covariance
    return covariance


def _factor_of(covariance: Array) -> Array:
    """Rows whose outer products sum to it. Fields differ in unit, so correlations are split."""
    if not math.isfinite(covariance.sum()):
        raise FitError("a fit's covariance is not finite, so no error can be derived from it")
    errors = np.sqrt(covariance.diagonal())
    units = np.where(errors > 0, errors, 1.0)
    variances, directions = np.linalg.eigh(covariance / units / units[:, None])
    is_real = variances > _NULL
    return np.asarray(directions.T[is_real] * np.sqrt(variances[is_real])[:, None] * errors)


def _share_for(fit: Any) -> float:
    """At map coordinates, or for exact points, a small share of an error is lost in rounding."""
    values, variances = fit.shape._values.tolist(), fit.covariance.diagonal().tolist()
    share = _STEP
    for place in fit.shape._spec.places.values():
        if variance := sum(variances[place]):
            rounding = math.ulp(max(map(abs, values[place])))
            share = max(share, _LEAST_STEP * rounding / math.sqrt(variance))
    return share
