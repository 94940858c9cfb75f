"""A fit together with the points it was made from."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import shapefit as sf

from ..data.arrays import Array, take_rows
from ..io.loading import Loaded
from ..io.table import BATCH_ROWS
from ..zones.gauge import gauge_of
from .quantities import Quantity, quantities_of
from .tolerances import Verdict

Rows: TypeAlias = slice | NDArray[np.intp]


@dataclass
class Result:
    """A `fit` of the `rows` of `loaded` (None for all), or a `status` that says why not."""

    loaded: Loaded
    fit: Any
    label: object = None
    rows: NDArray[np.intp] | None = None
    status: str = "ok"
    is_robust: bool = False  # whether the points that are not inliers were left out as outliers
    is_part: bool = False  # whether they belong to the other shapes of a scan or a contour
    tip_fit: Any = None  # that of the points themselves, if `fit` allows for a probe's tip
    zone_fit: Any = None  # the minimum zone of all the points, if their form was judged
    is_judged: bool = False  # whether there are tolerances
    verdicts: tuple[Verdict, ...] = ()

    @property
    def measured(self) -> Any:
        """The fit that runs through the points."""
        return self.tip_fit or self.fit

    @property
    def name(self) -> str:
        """As the report heads it."""
        if self.loaded.groups is not None:
            return str(self.label)
        return str(
            self.fit.shape.name if self.label is None else f"{self.label} {self.fit.shape.name}"
        )

    @property
    def passes(self) -> bool:
        return self.fit is not None and all(verdict.passes for verdict in self.verdicts)

    @property
    def quantities(self) -> list[Quantity]:
        return quantities_of(self.fit, self.loaded.magnitude)

    def points(self, with_weightless: bool) -> Array:
        """Those of its group. A fit's `inliers` count the points without weight too."""
        rows, weights = slice(None) if self.rows is None else self.rows, self.loaded.weights
        points = self.loaded.points[rows]
        return points if weights is None or with_weightless else points[weights[rows] > 0]

    @cached_property
    def part_rows(self) -> NDArray[np.intp]:
        """Those of its inliers."""
        rows: NDArray[np.intp] = self.fit._inlier_rows()[0]
        return rows

    @cached_property
    def extent(self) -> Any:
        return sf.extent(self.fit, self.points(with_weightless=self.is_robust or self.is_part))

    @property
    def sizes(self) -> dict[str, float]:
        """The length, coverage and area of a part."""
        return self.extent._sizes() if self.is_part else {}

    @property
    def left_out(self) -> int:
        return int(len(self.fit.inliers) - self.fit.n_points)

    def distances(self, shape: Any) -> Iterator[tuple[Rows, Array, NDArray[np.bool] | None]]:
        """In batches: rows of the file, their distances, and which the fit used, if not all.

        A part has only its own rows.
        """
        points, weights = self.loaded.points, self.loaded.weights
        own = self.part_rows if self.is_part else self.rows
        for start in range(0, len(points if own is None else own), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            rows = part if own is None else own[part]
            used = self.fit.inliers[part] if self.is_robust else None
            if weights is not None:
                used = weights[rows] > 0 if used is None else used & (weights[rows] > 0)
            batch = points[part] if own is None else take_rows(points, own[part])
            yield rows, shape.distance(batch), used

    @property
    def peak_to_valley(self) -> float:
        """The width of the zone about the shape that holds the used points."""
        low, high, gauge = math.inf, -math.inf, gauge_of(self.measured.shape)
        for _, distances, used in self.distances(gauge):
            kept = distances if used is None else distances[used]
            if len(kept):  # in a small group, argmin takes a fifth of the time of min
                low, high = min(low, kept.item(kept.argmin())), max(high, kept.item(kept.argmax()))
        return high - low if gauge.signed else 2 * high
