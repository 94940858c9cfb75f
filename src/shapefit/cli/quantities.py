"""The numbers that a report gives for a shape: its fields, and what users work out from them."""

import functools
import math
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..fitting.fits import BY_AXIS, column_names
from ..shapes._shape import ShapeSpec
from ..solvers.fields import Kind

_UNITLESS = (Kind.DIRECTION, Kind.AXES, Kind.ANGLE)


class Quantity(NamedTuple):
    """One number. `scale` is the size of the numbers that it was computed beside."""

    title: str  # in a report, as "center x"
    column: str  # in a CSV file, as "center_x"
    kind: Kind
    value: float
    error: float | None
    scale: float


class _Layout(NamedTuple):
    """Of the numbers of one kind of shape."""

    titles: list[str]
    columns: list[str]
    kinds: list[Kind]
    places: list[tuple[slice, Kind]]  # of each field
    diameters: list[tuple[int, str]]  # the place of each radius, and the name of its double


def quantities_of(fit: Any, magnitude: float) -> list[Quantity]:
    """Each number in the shape, a diameter for each radius, and a 2D line's slope and intercept.

    `magnitude` is the size of the points' coordinates.
    """
    shape, stderr = fit.shape, fit.stderr
    titles, columns, kinds, places, diameters = _layout_of(shape._spec)
    values = shape._public_numbers(shape._values).tolist()
    errors, scales = [None] * len(values), []
    if stderr is not None:
        errors = np.concatenate([stderr[name] for name in shape.field_kinds], axis=None).tolist()
    for place, kind in places:
        scale = 1.0 if kind in _UNITLESS else max(map(abs, values[place]))
        scales += [max(scale, magnitude) if kind == Kind.POSITION else scale] * len(values[place])
    found = [*map(Quantity, titles, columns, kinds, values, errors, scales)]
    for i, name in diameters:
        *_, kind, value, error, scale = found[i]
        found.append(Quantity(name, name, kind, 2 * value, error and 2 * error, 2 * scale))
    if shape.name == "line" and len(shape.point) == 2:
        found += _slope_and_intercept(fit, scales[0])
    return found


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


@functools.cache
def _layout_of(spec: ShapeSpec) -> _Layout:
    layout = _Layout([], [], [], [], [])
    for name, (kind, size) in spec.public_fields().items():
        start = len(layout.titles)
        layout.titles.extend(_titles(name, kind, size))
        layout.columns.extend(column_names(name, kind, size))
        layout.kinds.extend([kind] * size)
        layout.places.append((slice(start, start + size), kind))
        if name.endswith("radius"):
            layout.diameters.append((start, name.replace("radius", "diameter")))
    return layout


def _titles(name: str, kind: Kind, size: int) -> list[str]:
    if kind == Kind.AXES:
        axes = "xyz"[: math.isqrt(size)]
        return [f"{name} {row}_{axis}" for row in range(1, len(axes) + 1) for axis in axes]
    if kind in BY_AXIS and size <= len("xyz"):
        return [f"{name} {axis}" for axis in "xyz"[:size]]
    return [f"{name} {i + 1}" for i in range(size)] if size > 1 else [name]
