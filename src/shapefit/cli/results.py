"""A fit together with the points it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import shapefit as sf

from ..data.arrays import Array, slices
from ..io.loading import Loaded
from ..io.table import BATCH_ROWS
from ..zones.gauge import gauge_of
from .quantities import Quantity, derived_quantities, field_quantities
from .tolerances import Verdict


@dataclass(frozen=True)
class Result:
    """A `fit` of the `rows` of `loaded` (None for all), or a `status` that says why not."""

    loaded: Loaded
    fit: Any
    label: object = None
    rows: NDArray[np.intp] | None = None
    status: str = "ok"
    is_robust: bool = False  # whether the points that are not inliers were left out as outliers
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

    @cached_property
    def quantities(self) -> list[Quantity]:
        fields = list(field_quantities(self.fit, self.loaded.magnitude))
        return [*fields, *derived_quantities(self.fit, fields)]

    def points(self, with_weightless: bool) -> Array:
        """Those of its group. A fit's `inliers` count the points without weight too."""
        rows, weights = slice(None) if self.rows is None else self.rows, self.loaded.weights
        points = self.loaded.points[rows]
        return points if weights is None or with_weightless else points[weights[rows] > 0]

    @cached_property
    def part_rows(self) -> NDArray[np.intp] | None:
        """Those of its inliers, if the shape is one part of a scan or a contour."""
        members = None if self.is_robust else self.fit._inlier_rows()
        return None if members is None else members[0]

    @cached_property
    def extent(self) -> Any:
        has_inliers = self.is_robust or self.part_rows is not None
        return sf.extent(self.fit, self.points(with_weightless=has_inliers))

    @cached_property
    def sizes(self) -> dict[str, float]:
        """The length, coverage and area of a part."""
        return {} if self.part_rows is None else self.extent._sizes()

    @property
    def left_out(self) -> int:
        return int(len(self.fit.inliers) - self.fit.n_points)

    def distances(
        self, shape: Any = None
    ) -> Iterator[tuple[slice | NDArray[np.intp], NDArray[Any], NDArray[np.bool] | None]]:
        """In batches: rows of the file, their distances, and which the fit used, if not all.

        A part has only its own rows.
        """
        points, weights = self.loaded.points, self.loaded.weights
        shape = shape or self.measured.shape
        own = self.rows if self.part_rows is None else self.part_rows
        for part in slices(len(points if own is None else own), BATCH_ROWS):
            rows = part if own is None else own[part]
            used = self.fit.inliers[part] if self.is_robust else None
            if weights is not None:
                used = weights[rows] > 0 if used is None else used & (weights[rows] > 0)
            yield rows, shape.distance(points[rows]), used

    @property
    def peak_to_valley(self) -> float:
        """The width of the zone about the shape that holds the used points."""
        low, high, gauge = np.inf, -np.inf, gauge_of(self.measured.shape)
        for _, distances, used in self.distances(gauge):
            kept = distances if used is None else distances[used]
            if len(kept):  # in a small group, argmin takes a fifth of the time of min
                low, high = min(low, kept.item(kept.argmin())), max(high, kept.item(kept.argmax()))
        return float(high - low if gauge.signed else 2 * high)
