"""What a plot shows: the points, and each shape with its rows of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import Array
from ..errors import FitError
from ..fitting.pairing import Part as Part
from ..fitting.pairing import Rows as Rows
from ..fitting.pairing import pair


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
    def is_graph(self) -> bool:
        """Whether it shows a function, whose axes need not share a unit."""
        return any(hasattr(part.fit.shape, "is_graph") for part in self.parts if part.is_drawable)

    @property
    def has_residuals(self) -> bool:
        return any(part.is_drawable and len(part.inliers) for part in self.parts)


def subsample(points: Array, most: int) -> Array:
    """About `most` of the points, at random, and always the extreme ones of each column."""
    if len(points) <= most:
        return points
    rows = np.random.default_rng(0).choice(len(points), most, replace=False, shuffle=False)
    ends = [end(column) for column in points.T for end in (np.argmin, np.argmax)]
    return points[np.union1d(rows, ends)]


def scene_of(fit_or_fits: Any, points: Any, by: ArrayLike | None = None) -> Scene:
    table, parts = pair(fit_or_fits, points, by)
    shapes = [part.fit.shape for part in parts if part.is_drawable]
    if points is None and not shapes:
        raise FitError("there is no shape here that can be drawn; pass the points too")
    if table.shape[1] < 2:
        raise FitError("a plot needs at least 2 coordinates")
    return Scene(table, parts, any(shape.timed for shape in shapes))
