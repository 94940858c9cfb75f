"""Pair each fit with the points that it was fitted to, in whatever form users hold them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.arrays import Array, as_points, take_rows
from ..errors import FitError
from ..results.extents import Extent, Spill, clutter_of, columns_of, extent, extent_of, is_shape
from ..results.fit import Fit
from .fits import Fits
from .groups import Labelled

Rows = NDArray[np.intp]

_NO_ROWS: Rows = np.empty(0, np.intp)
_MOST_DISTANCES = 5 * 10**7  # spent on telling which points lie by which shape
_FIRST_GROUPS = 1000  # that are looked at to tell a list of groups from a list of points


@dataclass
class Part:
    """One fit, and its rows of a table of points: none, if they are not known."""

    fit: Fit[Any]
    label: str
    rows: Rows = field(default_factory=lambda: _NO_ROWS)
    inliers: Rows = field(default_factory=lambda: _NO_ROWS)
    outliers: Rows = field(default_factory=lambda: _NO_ROWS)
    nearby: Rows = field(default_factory=lambda: _NO_ROWS)
    """The inliers, or else the rows that are nearer to this shape than to the others."""

    @property
    def is_drawable(self) -> bool:
        """What a user's own object returns may be anything."""
        return is_shape(self.fit.shape)

    def extent(self, table: Array) -> Extent | None:
        """The part of the shape that its points cover, if it has any."""
        if not (self.is_drawable and len(self.nearby)):
            return None
        spill = None
        if self.fit.n_points and len(self.rows):
            if self.fit._inlier_rows() is None:
                return extent(self.fit, take_rows(table, self.rows))
            spill = Spill(self.fit.rms, clutter_of(self.fit, table, self.rows))
        return extent_of(self.fit.shape, take_rows(table, self.nearby), spill)


def pair(fit_or_fits: Any, points: Any, by: ArrayLike | None = None) -> tuple[Array, list[Part]]:
    """All the points in one table, and a part for each fit that did not fail."""
    fits, labels = _listed(fit_or_fits)
    is_alone = isinstance(fit_or_fits, Fit) or is_shape(fit_or_fits)
    columns = _common_columns(fits)
    table, groups = _tabled(points, fits, columns, is_alone or by is not None)
    if by is not None and points is not None:
        groups = _rows_by_label(by, labels or range(len(fits)), len(table))

    parts, every = [], np.arange(len(table))
    finite = np.ones(len(table), bool) if np.isfinite(table).all() else np.isfinite(table).all(1)
    for i, fit in enumerate(fits):
        if fit is None:
            continue
        name = fit.shape.name if is_shape(fit.shape) else "model"
        label = str(labels[i]) if labels else name if len(fits) == 1 else f"{i + 1} {name}"
        parts.append(part := Part(fit, label))
        _, count = fit._inlier_rows() or (None, fit.n_points)
        if groups is not None:
            _assign(part, groups[i], finite)
        elif len(table) and (is_alone or count == len(table)):
            _assign(part, every, finite, keep_outliers=len(fits) == 1)
    _find_nearby([p for p in parts if p.is_drawable and not len(p.inliers)], table, every[finite])
    return table, parts


def _common_columns(fits: list[Fit[Any] | None]) -> int | None:
    widths = {columns_of(fit.shape) for fit in fits if fit is not None and is_shape(fit.shape)}
    if len(widths) > 1:
        raise FitError(f"these shapes differ in dimension ({sorted(widths)}); pass them apart")
    return next(iter(widths), None)


def _tabled(
    points: Any, fits: list[Any], columns: int | None, is_table: bool
) -> tuple[Array, list[Rows] | None]:
    """The table, and the rows of each group if the points came in groups."""
    if points is None:
        return np.empty((0, columns or 0)), None
    if is_table or not _is_grouped(points):
        return as_points(points, columns, "each shape").astype(np.float64, copy=False), None
    if len(points) != len(fits):
        raise FitError(f"there are {len(fits)} fits, but {len(points)} groups of points")
    return _joined(points, fits, columns)


def _listed(given: Any) -> tuple[list[Fit[Any] | None], list[Any]]:
    """The fits, with None for a group that failed, and their labels if they have any."""
    if isinstance(given, Fits):
        return [given[i] if ok else None for i, ok in enumerate(given.ok)], list(given.labels)
    if isinstance(given, Mapping):
        return _listed([*given.values()])[0], [*given]
    if isinstance(given, list | tuple):
        return [None if item is None else _as_fit(item) for item in given], []
    return [_as_fit(given)], []


def _as_fit(item: Any) -> Fit[Any]:
    if is_shape(item):
        return Fit(item, 0.0, 0)
    if not isinstance(item, Fit):
        raise TypeError(f"expected a fit, a shape or several of them, not {type(item).__name__}")
    return item


def _is_grouped(points: Any) -> bool:
    if isinstance(points, list | tuple):
        return any(np.asarray(group, object).ndim > 1 for group in points[:_FIRST_GROUPS])
    return np.ndim(points) > 2 and np.shape(points)[1] != 1  # (n, 1, 2) is one OpenCV contour


def _joined(groups: Any, fits: list[Any], columns: int | None) -> tuple[Array, list[Rows]]:
    """The groups in one table, and the rows of each."""
    tables = []
    for group, fit in zip(groups, fits, strict=True):
        try:
            tables.append(as_points(group, columns, "each shape"))
        except FitError:
            if fit is not None:  # a group that failed may hold anything
                raise
            tables.append(np.empty((0, 0)))
    table = np.vstack([*filter(len, tables)] or [np.empty((0, columns or 2))], dtype=np.float64)
    return table, np.split(np.arange(len(table)), np.cumsum([*map(len, tables)])[:-1])


def _rows_by_label(by: ArrayLike, labels: Iterable[Any], count: int) -> list[Rows]:
    groups = Labelled({"points": np.arange(count)}, {}, by)
    rows = {label: groups.one(i)["points"] for i, label in enumerate(groups.labels)}
    if missing := [label for label in labels if label not in rows]:
        raise FitError(f"`by` has no label {str(missing[0])!r}; pass the labels that were fitted")
    return [rows[label] for label in labels]


def _assign(part: Part, rows: Rows, finite: Any, keep_outliers: bool = True) -> None:
    own, count = part.fit._inlier_rows() or (slice(None), len(rows))
    if count != len(rows):
        raise FitError(
            f"the fit was made from {count:,} points, but got {len(rows):,}; "
            "pass the points that were fitted"
        )
    inside = rows[own]
    part.rows, part.inliers = rows, inside[finite[inside]]
    part.nearby = part.inliers
    if keep_outliers:
        outside = np.delete(rows, own)
        part.outliers = outside[finite[outside]]


def _find_nearby(parts: list[Part], points: Array, rows: Rows) -> None:
    """Give fits whose points are not known the ones that are nearest to them."""
    if not parts or not len(rows):
        return
    rows = rows[:: 1 + len(rows) * len(parts) // _MOST_DISTANCES]
    sample, least, owners = points[rows], np.full(len(rows), np.inf), np.full(len(rows), -1)
    for i, part in enumerate(parts):
        distances = np.abs(part.fit.shape.distance(sample))
        nearer = distances < np.minimum(least, part.fit.threshold or np.inf)
        least[nearer], owners[nearer] = distances[nearer], i
    for i, part in enumerate(parts):
        part.nearby = rows[owners == i]
