"""Check what users pass as points, without copying it."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FitError

Array = NDArray[np.float64]

# Computed float64 points carry several roundings; narrower ones are rounded once, when stored.
DOUBLE_PRECISION = 8 * 2.0**-52
_SHORT_TABLE = 256  # rows; below this, a call for each column costs more than it saves


def precision_of(dtype: np.dtype[Any]) -> float:
    """The relative rounding of coordinates that were stored in this type."""
    is_narrow = dtype.kind == "f" and dtype.itemsize < 8
    return float(np.finfo(dtype).eps) if is_narrow else DOUBLE_PRECISION


def check_real(dtype: np.dtype[Any], what: str) -> None:
    if dtype.kind == "c":
        raise FitError(f"{what} must be real, not complex; give each part a column of its own")
    if dtype.kind not in "fiub":
        raise FitError(f"{what} must be numbers, not {dtype.name}")


def real_array(values: Any, what: str, start: int = 0) -> NDArray[Any]:
    """An array of any real type, sharing memory with `values` where it can.

    Messages count its rows from `start`.
    """
    if type(values) is not np.ndarray:
        if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.ma.is_masked(values):
            row = start + np.argwhere(np.ma.getmaskarray(np.atleast_1d(values)))[0, 0]
            raise FitError(f"{what} hold masked values, first in row {row}; remove those rows")
        is_frame = hasattr(type(values), "columns") and hasattr(values, "to_numpy")
        try:
            values = np.asarray(values.to_numpy() if is_frame else values)  # several times quicker
        except (TypeError, ValueError) as error:
            raise FitError(f"{what} must be an array with rows of equal length: {error}") from None
    if values.dtype.kind == "O":
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            reason = _first_non_number(values, start) or error
            raise FitError(f"{what} must be real numbers: {reason}") from None
    check_real(values.dtype, what)
    array: NDArray[Any] = values
    return array


def _first_non_number(objects: NDArray[Any], start: int) -> str | None:
    """Where the first cell is that is no number, such as pandas' NA."""
    for place, cell in np.ndenumerate(objects) if objects.ndim else ():
        try:
            np.float64(cell).item()
        except (TypeError, ValueError, OverflowError):
            return f"row {start + place[0]} holds {reprlib.repr(cell)}; remove such rows"
    return None


def check_columns(shape: tuple[int, ...], dimension: int | None, name: str) -> None:
    """Refuse a table that is not one point a row. A `dimension` of None allows any from 2."""
    wanted = f"(n, {dimension or 'd'})"
    if len(shape) != 2:
        raise FitError(f"points must have the shape {wanted}, one point a row, not {shape}")
    rows, columns = shape
    if columns == dimension:
        return
    if (rows == dimension and columns > 3) if dimension else (2 <= rows <= 3 and columns > 4):
        raise FitError(
            f"points of shape {shape} look transposed: {name} takes {wanted}, one point a row; "
            "pass points.T"
        )
    if dimension or columns < 2:
        raise FitError(f"{name} takes {dimension or 'at least 2'} columns, but got {columns}")


def as_points(points: Any, dimension: int | None, name: str) -> NDArray[Any]:
    """The points as an (n, d) array in their own type."""
    array = real_array(points, "points")
    if array.ndim == 3 and array.shape[1] == 1:  # an OpenCV contour
        array = array[:, 0]
    elif array.shape == (0,):
        array = array.reshape(0, dimension or 2)
    check_columns(array.shape, dimension, name)
    return array


def as_point_or_points(points: Any, dimension: int, name: str) -> tuple[NDArray[Any], bool]:
    """The points as a table, and whether they were one bare point."""
    array = real_array(points, "points")
    if array.ndim == 2 and array.shape[1] == dimension:
        return array, False
    is_single = array.shape == (dimension,)
    return as_points(array[None] if is_single else array, dimension, name), is_single


def as_doubles(table: NDArray[Any]) -> Array:
    """Contiguous, aligned float64 values, copied only if need be."""
    if table.ndim == 2 and table.strides[0] < table.strides[1] and len(table) > _SHORT_TABLE:
        rows = np.empty(table.shape)  # NumPy transposes short rows slowly
        for column in range(table.shape[1]):
            rows[:, column] = table[:, column]
        return rows
    doubles = np.ascontiguousarray(table, np.float64)
    return doubles if doubles.flags.aligned else doubles.copy()


def take_rows(table: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """`take` is several times faster than indexing, but would first copy a strided table."""
    return table.take(rows, 0) if table.flags.c_contiguous else table[rows]


def slices(count: int, size: int) -> list[slice]:
    """Consecutive parts of `count` rows, each of at most `size`."""
    return [slice(start, start + size) for start in range(0, count, size)]


def is_dask(values: Any) -> bool:
    if type(values) is np.ndarray or not hasattr(type(values), "__dask_graph__"):
        return False
    return getattr(values, "chunks", ()) is not None  # xarray has the method for NumPy data too
