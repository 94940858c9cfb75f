"""Find what is wrong with coordinates, weights and `sigma`, and name the row."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import FitError
from .arrays import real_array
from .covariance import check_covariance_shape, error_rows
from .sources import Chunk, Source


def check_weights_shape(shape: tuple[int, ...], count: int) -> None:
    if shape != (count,):
        raise FitError(f"weights must have the shape ({count},), one a point, not {shape}")


def _first_row(bad: ArrayLike) -> int:
    return int(np.argwhere(bad)[0, 0])


def sigma_table(errors: Any, shape: tuple[int, ...]) -> Any:
    """A NumPy or Dask array of errors in two dimensions, ready to broadcast against the points."""
    count, columns = shape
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
    return table


def survey_sigma(table: NDArray[Any], model: Any, start: int = 0) -> bool:
    """Check rows of errors, and tell whether they differ by axis."""
    by_axis = table.shape[1] > 1 and (model.timed or not (table == table[:, :1]).all())
    if not (table.min() > 0 and table.max() < math.inf):
        # One exact coordinate is ordinary regression; two could contradict each other.
        most = getattr(model, "most_exact_axes", 1) * by_axis  # a formula may take several
        most = min(most, table.shape[1] - 1)
        bad = ((table == 0).sum(axis=1) > most) | ~((table >= 0) & (table < math.inf)).all(1)
        if bad.any():
            row, axes = _first_row(bad), f"up to {most} axes" if most > 1 else "one axis"
            raise FitError(
                f"sigma must be positive and finite, or zero on {axes}; "
                f"row {start + row} has {table[row]}"
            )
    return bool(by_axis)


def set_sigma(source: Source, sigma: Any, model: Any) -> None:
    """Give the source errors that are in memory."""
    table = sigma_table(real_array(sigma, "sigma"), source.points.shape)
    by_axis = table.size == 0 or survey_sigma(table, model)
    source.unit_error = 1.0 if by_axis else float(table[0, 0])
    if len(table) > 1:
        source.errors = table if by_axis else table[:, :1]
    elif by_axis and table.size:
        source.shared_errors = table[0].astype(np.float64)


def set_covariance(source: Source, covariance: Any, model: Any) -> None:
    """Give the source covariances that are in memory. Without correlations they are a `sigma`."""
    matrices, d = real_array(covariance, "covariance"), source.dimension
    check_covariance_shape(matrices.shape, source.count, d)
    table = error_rows(matrices)
    if not table[:, d:].any():
        return set_sigma(source, table[:, :d], model)
    survey_sigma(table[:, :d], model)
    source.errors, source.unit_error = np.broadcast_to(table, (source.count, table.shape[1])), 1.0
    return None


def refuse_both(sigma: Any, covariance: Any) -> None:
    if sigma is not None and covariance is not None:
        raise FitError("give sigma or covariance, not both: a covariance holds sigma's squares")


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
