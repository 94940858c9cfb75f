"""Turn a verb's `points`, `weights` and `sigma` into a source, and find what is wrong in one."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FitError
from .arrays import as_points, real_array
from .sources import ArraySource, Chunk, Source


def is_dask(values: Any) -> bool:
    return type(values) is not np.ndarray and hasattr(type(values), "__dask_graph__")


def check_weights_shape(shape: tuple[int, ...], count: int) -> None:
    if shape != (count,):
        raise FitError(f"weights must have the shape ({count},), one a point, not {shape}")


def _first_row(bad: ArrayLike) -> int:
    return int(np.argwhere(bad)[0, 0])


def parse_sigma(
    sigma: Any, shape: tuple[int, ...], timed: bool
) -> tuple[NDArray[Any] | None, float]:
    """The `errors` and `unit_error` of a source whose points have this shape."""
    count, columns = shape
    errors = real_array(sigma, "sigma")
    if errors.shape == (count,):
        if count == columns:
            raise FitError(
                f"sigma of shape ({count},) could be by point or by axis; "
                f"give it the shape ({count}, 1) or (1, {count})"
            )
        errors = errors[:, None]
    table = errors.reshape((1,) * (2 - errors.ndim) + errors.shape)
    if table.ndim > 2 or table.shape[0] not in (1, count) or table.shape[1] not in (1, columns):
        raise FitError(f"sigma of shape {errors.shape} does not match points of shape {shape}")
    if not timed and table.shape[1] > 1 and (table == table[:, :1]).all():
        table = table[:, :1]
    if table.size == 0:
        return None, 1.0
    low, high = table.min(), float(table.max())
    if not (low > 0 and high < math.inf):
        # One exact coordinate is ordinary regression; two could contradict each other.
        exact = (table == 0).sum(axis=1) > (table.shape[1] > 1)
        bad = exact | ~((table >= 0) & (table < math.inf)).all(axis=1)
        if bad.any():
            row = _first_row(bad)
            raise FitError(
                f"sigma must be positive and finite, or zero on one axis; "
                f"row {row} has {table[row]}"
            )
    if table.size == 1:
        return None, high
    if len(table) != count:
        table = np.broadcast_to(table, shape)
    return table, float(table[0, 0]) if table.shape[1] == 1 else 1.0


def source_of(points: Any, model: Any, weights: Any = None, sigma: Any = None) -> Source:
    """`model` tells the `name`, `dimension` and `timed` that the points must suit."""
    if is_dask(points):
        from .dask_source import dask_source

        return dask_source(points, model, weights, sigma)
    return array_source(points, model, weights, sigma)


def array_source(points: Any, model: Any, weights: Any = None, sigma: Any = None) -> ArraySource:
    source = ArraySource(as_points(points, model.dimension, model.name))
    if weights is not None:
        source.weights = real_array(weights, "weights")
        check_weights_shape(source.weights.shape, source.count)
    if sigma is not None:
        source.errors, source.unit_error = parse_sigma(sigma, source.points.shape, model.timed)
    return source


def fault_in(chunk: Chunk) -> str | None:
    """What is wrong with the first bad row, if there is one. Absent points may hold anything."""
    points, weights = chunk.points, chunk.weights
    if len(weights) and not (weights.min() >= 0 and weights.max() < math.inf):
        row = _first_row(~((weights >= 0) & (weights < math.inf)))
        problem = "negative" if weights[row] < 0 else "not finite"
        return f"the weight in row {chunk.start + row} is {problem}"
    finite = np.isfinite(points)
    if finite.all():
        return None
    bad = ~finite.all(axis=1) & (weights > 0 if len(weights) else True)
    if not bad.any():
        return None
    row = _first_row(bad)
    return (
        f"row {chunk.start + row} is not finite (NaN or infinity): {points[row].tolist()}; "
        "remove such rows"
    )


def check_values(source: Source) -> None:
    """Raise for the first row with a bad coordinate or weight."""
    for fault in source.map(fault_in):
        if fault:
            raise FitError(fault)
