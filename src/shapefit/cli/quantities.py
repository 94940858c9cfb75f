"""The numbers that a report gives for a shape: its fields, and what users work out from them."""

import functools
import itertools
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..fitting.fits import column_names
from ..solvers.fields import Kind

_UNITLESS = (Kind.DIRECTION, Kind.AXES, Kind.ANGLE)
_BY_AXIS = (Kind.POSITION, Kind.DIRECTION, Kind.AXES, Kind.VELOCITY)


class Quantity(NamedTuple):
    """One number. `scale` is the size of the numbers that it was computed beside."""

    title: str  # in a report, as "center x"
    column: str  # in a CSV file, as "center_x"
    kind: Kind
    value: float
    error: float | None
    scale: float


def field_quantities(fit: Any, magnitude: float) -> Iterator[Quantity]:
    """Each number in the shape. `magnitude` is the size of the points' coordinates."""
    shape, stderr = fit.shape, fit.stderr
    for name, kind in shape.field_kinds.items():
        field = getattr(shape, name)
        values = _numbers(field)
        errors = [None] * len(values) if stderr is None else _numbers(stderr[name])
        scale = 1.0 if kind in _UNITLESS else max(map(abs, values))
        if kind == Kind.POSITION:
            scale = max(scale, magnitude)
        names = _names(name, kind, getattr(field, "shape", ()))
        for (title, column), value, error in zip(names, values, errors, strict=True):
            yield Quantity(title, column, kind, value, error, scale)


def derived_quantities(fit: Any, fields: list[Quantity]) -> Iterator[Quantity]:
    """A diameter for each radius, and the slope and intercept of a 2D line."""
    for _, column, kind, value, error, scale in fields:
        if column.endswith("radius"):
            title = column = column.replace("radius", "diameter")
            yield Quantity(title, column, kind, 2 * value, error and 2 * error, 2 * scale)
    if fit.shape.name == "line" and len(fit.shape.point) == 2:
        yield from _slope_and_intercept(fit, fields[0].scale)


def _slope_and_intercept(fit: Any, magnitude: float) -> Iterator[Quantity]:
    """Those of y = intercept + slope·x, with their errors to first order."""
    x, (dx, dy) = fit.shape.point.item(0), fit.shape.direction.tolist()
    if abs(dx) <= sys.float_info.epsilon:  # a vertical line has neither
        return
    slope, intercept = fit.shape.slope, fit.shape.intercept
    errors = [None, None]
    if fit.covariance is not None:
        # Derivatives by the point's x and y, and then the direction's.
        by_dx, by_dy = -dy / dx**2, 1 / dx
        jacobian = np.array([[0, 0, by_dx, by_dy], [-slope, 1, -x * by_dx, -x * by_dy]])
        variances = (jacobian @ fit.covariance @ jacobian.T).diagonal()
        errors = np.sqrt(np.maximum(variances, 0)).tolist()
    steepness = max(1.0, abs(slope))
    yield Quantity("slope", "slope", Kind.NUMBERS, slope, errors[0], steepness)
    yield Quantity(
        "intercept", "intercept", Kind.POSITION, intercept, errors[1], steepness * magnitude
    )


def _numbers(field: Any) -> list[Any]:
    return field.ravel().tolist() if isinstance(field, np.ndarray) else [float(field)]


@functools.cache
def _names(name: str, kind: Kind, shape: tuple[int, ...]) -> list[tuple[str, str]]:
    """The title and the column of each number of a field."""
    indices = [[str(i + 1) for i in range(size)] for size in shape]
    if kind in _BY_AXIS and shape[-1] <= len("xyz"):
        indices[-1] = list("xyz"[: shape[-1]])
    titles = [f"{name} {'_'.join(part)}".strip() for part in itertools.product(*indices)]
    return list(zip(titles, column_names(name, kind, len(titles)), strict=True))
