"""A fit together with the points it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..io.loading import Loaded
from ..io.table import BATCH_ROWS
from .quantities import Quantity, derived_quantities, field_quantities


@dataclass(frozen=True)
class Result:
    """A `fit` of the `rows` of `loaded` (None for all), or a `status` that says why not."""

    loaded: Loaded
    fit: Any
    label: object = None
    rows: NDArray[np.intp] | None = None
    status: str = "ok"
    is_robust: bool = False  # whether the points that are not inliers were left out as outliers

    @cached_property
    def quantities(self) -> list[Quantity]:
        fields = list(field_quantities(self.fit, self.loaded.magnitude))
        return [*fields, *derived_quantities(self.fit, fields)]

    @property
    def left_out(self) -> int:
        return int(len(self.fit.inliers) - self.fit.n_points)

    def distances(
        self,
    ) -> Iterator[tuple[slice | NDArray[np.intp], NDArray[Any], NDArray[np.bool] | None]]:
        """In batches: rows of the file, their distances, and which the fit used, if not all."""
        points, weights = self.loaded.points, self.loaded.weights
        for start in range(0, len(points if self.rows is None else self.rows), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            rows = part if self.rows is None else self.rows[part]
            used = None if self.fit.inliers is None else self.fit.inliers[part]
            if weights is not None:
                used = weights[rows] > 0 if used is None else used & (weights[rows] > 0)
            yield rows, self.fit.shape.distance(points[rows]), used

    @cached_property
    def peak_to_valley(self) -> float:
        """The width of the zone about the shape that holds the used points."""
        low, high = np.inf, -np.inf
        for _, distances, used in self.distances():
            kept = distances if used is None else distances[used]
            low, high = min(low, kept.min(initial=np.inf)), max(high, kept.max(initial=-np.inf))
        return float(high - low if self.fit.shape.signed else 2 * high)
