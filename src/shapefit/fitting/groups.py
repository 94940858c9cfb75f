"""The forms in which groups of points arrive, behind one interface."""

import contextlib
from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import as_points, is_dask, real_array, take_rows
from ..errors import FitError
from .labels import factorized, is_grouped_frame, ungrouped
from .ragged import Ragged


class Groups:
    """`columns` holds what each point has: "points", and perhaps "weights", "sigma", "normals"."""

    labels: NDArray[Any]
    bounds: NDArray[np.int64]  # where each group would start if all were joined, then the end

    def __init__(self, columns: dict[str, Any], shared: dict[str, Any]) -> None:
        self.columns, self.shared = columns, shared

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_only_points(self) -> bool:
        """Anything else may become weights, as a covariance that is alike in all axes does."""
        return {*self.columns, *self.shared} == {"points"}

    def one(self, index: int) -> dict[str, Any]:
        """The arguments that fit one group."""
        return self.joined(index, index + 1)

    def joined(self, start: int, stop: int) -> dict[str, Any]:
        """The same for a run of groups, end to end; an error if they do not join as they are."""
        raise NotImplementedError


class Listed(Groups):
    """A sequence of arrays, or an array with one more axis."""

    def __init__(self, columns: dict[str, Any], shared: dict[str, Any]) -> None:
        super().__init__(columns, shared)
        groups = columns["points"]
        for name, column in columns.items():
            if not isinstance(column, Sized) or len(column) != len(groups):
                raise FitError(f"{name} must hold one array for each of the {len(groups)} groups")
        self.labels, self._points = np.arange(len(groups)), Ragged(groups, "points")
        self.bounds = self._points.bounds

    def one(self, index: int) -> dict[str, Any]:
        return self.shared | {name: column[index] for name, column in self.columns.items()}

    def joined(self, start: int, stop: int) -> dict[str, Any]:
        arguments = self.shared | {"points": self._points.joined(start, stop)}
        for name in self.columns.keys() - {"points"}:
            column = Ragged(self.columns[name][start:stop], name)
            if (column.bounds != self.bounds[start : stop + 1] - self.bounds[start]).any():
                raise FitError(f"{name} and points differ in length")
            arguments[name] = column.joined(0, stop - start)
        return arguments


class Labelled(Groups):
    """One table, with a label for each row. Groups come in the order of their labels."""

    def __init__(self, columns: dict[str, Any], shared: dict[str, Any], by: Any) -> None:
        columns = {name: real_array(column, name) for name, column in columns.items()}
        super().__init__(columns, shared)
        count = len(columns["points"])
        for name, column in columns.items():
            if column.shape[:1] != (count,):
                raise FitError(f"{name} must have one entry for each of the {count} points")
        self.labels, codes, sizes = factorized(by, count)
        self.bounds = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
        # NumPy sorts 16-bit keys in linear time.
        self._rows = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")

    def joined(self, start: int, stop: int) -> dict[str, Any]:
        rows = self._rows[self.bounds[start] : self.bounds[stop]]
        return self.shared | {
            name: take_rows(column, rows) for name, column in self.columns.items()
        }


def _take_shared(columns: dict[str, Any], count: int, is_table: bool) -> dict[str, Any]:
    """Remove what serves all groups: a `sigma` that is one number or one for each axis, or one
    matrix. `count` is that of the rows of a table, or else that of the groups."""
    shared: dict[str, Any] = {}
    if "sigma" in columns:
        with contextlib.suppress(ValueError):  # ragged: one array a group
            sigma = np.asarray(columns["sigma"])
            is_by_point = is_table and sigma.shape[:1] == (count,)
            is_single_row = sigma.ndim < 2 or (len(sigma) == 1 and count > 1)
            if is_single_row and not is_by_point and sigma.dtype != object:
                shared["sigma"] = columns.pop("sigma") if sigma.ndim == 0 else sigma.reshape(1, -1)
                columns.pop("sigma", None)
    if "covariance" in columns:
        with contextlib.suppress(ValueError):  # ragged
            if np.ndim(columns["covariance"]) == 2:
                shared["covariance"] = columns.pop("covariance")
    return shared


def groups_of(groups: Any, by: Any, model: Any, **by_point: Any) -> Groups:
    """From the arguments of `fit_many`."""
    if is_grouped_frame(groups):
        if by is not None:
            raise FitError("a groupby has its own labels; leave out `by`")
        groups, by = ungrouped(groups)
    if by is not None and any(map(is_dask, (groups, by, *by_point.values()))):
        from ..data.dask_order import computed

        groups, by, *values = computed(groups, by=by, **by_point)
        by_point = dict(zip(by_point, values, strict=True))
    columns = {name: value for name, value in by_point.items() if value is not None}
    if by is not None:
        groups = as_points(groups, model.dimension, model.name)
    elif not hasattr(groups, "shape"):
        groups = list(groups)
    elif len(groups.shape) == 2:
        raise FitError("a single table of points needs `by`, a label for each row")
    shared = _take_shared(columns, len(groups), is_table=by is not None)
    columns = {"points": groups, **columns}
    return Listed(columns, shared) if by is None else Labelled(columns, shared, by)
