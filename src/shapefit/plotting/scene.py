"""Pair each shape with the points that it was fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.arrays import Array, as_points
from ..errors import FitError
from ..fitting.fits import Fits
from ..fitting.groups import Labelled
from ..models.implicit_shape import ImplicitShape
from ..results.fit import Fit
from ..shapes._shape import Shape
from ..solvers.fields import Kind

Rows = NDArray[np.intp]
Drawable = Shape | ImplicitShape

_NO_ROWS: Rows = np.empty(0, np.intp)
_MOST_DISTANCES = 5 * 10**7  # spent on telling which points lie by which shape


@dataclass
class Part:
    """One fit, and its rows of the scene's points: none, if they are not known."""

    fit: Fit[Any]
    label: str
    inliers: Rows = field(default_factory=lambda: _NO_ROWS)
    outliers: Rows = field(default_factory=lambda: _NO_ROWS)
    nearby: Rows = field(default_factory=lambda: _NO_ROWS)
    """The rows that tell which part of the shape to show."""

    @property
    def is_drawable(self) -> bool:
        """What a user's own model returns may be anything."""
        return isinstance(self.fit.shape, Drawable)


@dataclass
class Scene:
    points: Array
    parts: list[Part]
    timed: bool

    @property
    def shown_columns(self) -> list[int]:
        """Up to three of space; time is shown only against a single one."""
        spatial = self.points.shape[1] - self.timed
        return [1, 0] if spatial == 1 else list(range(min(spatial, 3)))

    @property
    def is_3d(self) -> bool:
        return len(self.shown_columns) == 3

    @property
    def has_residuals(self) -> bool:
        return any(part.is_drawable and len(part.inliers) for part in self.parts)


def fields_of(shape: Drawable, *kinds: Kind) -> dict[str, Array]:
    """The fields of these kinds, with any in which the shape keeps a frame of its own."""
    fields = shape._fields if isinstance(shape, Shape) else {}
    names = (name for name, declared in fields.items() if declared.kind in kinds)
    return {name: np.asarray(getattr(shape, name)) for name in names}


def columns_of(shape: Drawable) -> int:
    return (
        shape.dimension or next(iter(fields_of(shape, Kind.POSITION).values())).size + shape.timed
    )


def thinned(points: Array, most: int) -> Array:
    """About `most` of the points, at random, and always the extreme ones of each column."""
    if len(points) <= most:
        return points
    rows = np.random.default_rng(0).choice(len(points), most, replace=False, shuffle=False)
    ends = [end(column) for column in points.T for end in (np.argmin, np.argmax)]
    return points[np.union1d(rows, ends)]


def scene_of(fit_or_fits: Any, points: Any, by: ArrayLike | None = None) -> Scene:
    fits, labels = _listed(fit_or_fits)
    is_alone = isinstance(fit_or_fits, Fit | Drawable)
    shapes = [fit.shape for fit in fits if fit is not None and isinstance(fit.shape, Drawable)]
    widths = {columns_of(shape) for shape in shapes}
    if len(widths) > 1:
        raise FitError(f"these shapes differ in dimension ({sorted(widths)}); plot them apart")
    columns = next(iter(widths), None)
    if points is None and columns is None:
        raise FitError("there is no shape here that can be drawn; pass the points too")

    groups: list[Rows] | None = None
    if points is None:
        table = np.empty((0, columns or 0))
    elif by is None and not is_alone and _is_grouped(points):
        if len(points) != len(fits):
            raise FitError(f"there are {len(fits)} fits, but {len(points)} groups of points")
        table, groups = _joined(points, fits, columns)
    else:
        table = as_points(points, columns, "this plot").astype(np.float64, copy=False)
        if by is not None:
            groups = _rows_by_label(by, labels or range(len(fits)), len(table))
    if table.shape[1] < 2:
        raise FitError("a plot needs at least 2 coordinates")

    parts, finite, every = [], np.asarray(np.isfinite(table).all(axis=1)), np.arange(len(table))
    for i, fit in enumerate(fits):
        if fit is None:
            continue
        name = fit.shape.name if isinstance(fit.shape, Drawable) else "model"
        part = Part(
            fit, str(labels[i]) if labels else name if len(fits) == 1 else f"{i + 1} {name}"
        )
        parts.append(part)
        count = fit.n_points if fit.inliers is None else len(fit.inliers)
        if groups is not None:
            _assign(part, groups[i], finite)
        elif len(table) and (is_alone or count == len(table)):
            _assign(part, every, finite, keep_outliers=len(fits) == 1)
    _find_nearby([p for p in parts if p.is_drawable and not len(p.inliers)], table, every[finite])
    return Scene(table, parts, any(shape.timed for shape in shapes))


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
    if isinstance(item, Drawable):
        return Fit(item, 0.0, 0)
    if not isinstance(item, Fit):
        raise TypeError(f"plot takes a fit, a shape or several of them, not {type(item).__name__}")
    return item


def _is_grouped(points: Any) -> bool:
    if isinstance(points, list | tuple):
        return any(np.asarray(group, object).ndim > 1 for group in points[:1000])
    return np.ndim(points) > 2 and np.shape(points)[1] != 1  # (n, 1, 2) is one OpenCV contour


def _joined(groups: Any, fits: list[Any], columns: int | None) -> tuple[Array, list[Rows]]:
    """The groups in one table, and the rows of each."""
    tables = []
    for group, fit in zip(groups, fits, strict=True):
        try:
            tables.append(as_points(group, columns, "this plot"))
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


def _assign(part: Part, rows: Rows, finite: NDArray[np.bool_], keep_outliers: bool = True) -> None:
    mask = np.ones(len(rows), bool) if part.fit.inliers is None else part.fit.inliers
    if len(mask) != len(rows):
        raise FitError(
            f"the fit was made from {len(mask):,} points, but got {len(rows):,}; "
            "pass the points that were fitted"
        )
    part.inliers = part.nearby = rows[mask & finite[rows]]
    if keep_outliers:
        part.outliers = rows[~mask & finite[rows]]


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
