"""A function table with its options, ready to run."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..errors import FitError
from ..noise.bands.sums import FEWEST_POINTS, Bands
from ..shapes._shape import ShapeSpec
from ..solvers import state
from .diagnosis import failure

STATUS, RMS, COUNT, COST, SPREAD = map(
    state.statistic_place, ("status", "rms", "count", "cost", "spread")
)
_WEIGHT = state.statistic_place("weight")
_BY_AXIS = ("weighted_equations", "shared_equations")
_EQUATIONS = ("normal_equations", "formula_equations")
_FREEDOM = list(state.Settings.__annotations__).index("freedom")


class BoundSolver:
    """It fits any points of one kind, into a result of `size` floats."""

    def __init__(
        self,
        spec: ShapeSpec,
        function_table: int,
        routines: tuple[str, ...],
        is_geometric: bool,
        options: Array,
    ) -> None:
        self.spec, self.options = spec, options
        self.function_table, self.routines = function_table, routines
        self.is_geometric, self.is_refined = is_geometric, "refine" in routines
        layout = spec.compiled_model.layout
        self.fields, self.frame = layout["fields"], layout["frame"]
        self.size = layout["gram"].stop if self.is_refined else layout["gram"].start

    @property
    def by_axis(self) -> bool:
        return any(name.endswith(_BY_AXIS) for name in self.routines)

    @property
    def is_regression(self) -> bool:
        """Whether it fits a graph whose inputs are exact."""
        return False

    @property
    def _reads_sigma_by_point(self) -> bool:
        return "weighted_equations" in self.routines

    @cached_property
    def keeps_sample(self) -> bool:
        """To test the residuals with. Errors by point and axis say all about the noise."""
        return self.is_geometric and not self._reads_sigma_by_point

    def bands_for(self, count: int) -> Bands | None:
        """To keep the last pass over so many points in, if it tells more than their sample."""
        return Bands(self._banded_pass) if count > FEWEST_POINTS and self._banded_pass else None

    @cached_property
    def _banded_pass(self) -> str | None:
        if not self.keeps_sample or self.by_axis:
            return None
        if self.spec.compiled_model.geometry.linear:
            return "scatter"
        return next(name for name in _EQUATIONS if name in self.routines)

    @property
    def residual_pass(self) -> str:
        """The name of the routine that lists its residuals."""
        return "residuals"

    @property
    def stretched_distances(self) -> str | None:
        """The name of the routine that measures from a graph in its errors by axis, if any."""
        return None

    def gated_rms(self, results: Array, usual_sigma: float | None) -> Array:
        """Of the distances that a robust fit compares with its threshold. With errors by axis,
        those may be each point's deviations times the `usual_sigma`."""
        if not (self.by_axis and usual_sigma):
            return results[:, RMS]
        with np.errstate(all="ignore"):  # a failed fit holds anything
            return np.asarray(
                usual_sigma * np.sqrt(results[:, self.size - 1] / results[:, _WEIGHT])
            )

    @property
    def freedom(self) -> int:
        return int(self.options[_FREEDOM])

    @property
    def is_fixed(self) -> NDArray[np.bool_]:
        """For each number of the fields."""
        return ~np.isnan(self.options[state.SETTINGS_SIZE :][: self.spec.size])

    def explain(self, result: Array) -> FitError:
        """Why the fit with this result failed."""
        kind, needed = self.spec.kind, self.spec.min_points(self.freedom)
        return failure(int(result[STATUS]), kind.name, int(result[COUNT]), needed, kind._advice)
