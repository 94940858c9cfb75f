"""A function table with its options, ready to run."""

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..shapes._shape import ShapeSpec
from ..solvers import state

STATUS, RMS, COUNT, COST, SPREAD = map(
    list(state.Statistics.__annotations__).index, ("status", "rms", "count", "cost", "spread")
)
_FREEDOM = list(state.Settings.__annotations__).index("freedom")


class BoundSolver:
    """A plan with its options, ready to run on any points of one kind."""

    def __init__(
        self,
        spec: ShapeSpec,
        function_table: int,
        routines: tuple[str, ...],
        is_geometric: bool,
        options: Array,
    ) -> None:
        self.spec, self.function_table, self.routines, self.options = (
            spec,
            function_table,
            routines,
            options,
        )
        self.is_geometric, self.is_refined = is_geometric, "refine" in routines
        layout = spec.compiled_model.layout
        self.fields, self.frame = layout["fields"], layout["frame"]
        self.size = layout["gram"].stop if self.is_refined else layout["gram"].start

    @property
    def by_axis(self) -> bool:
        return "weighted_equations" in self.routines or "shared_equations" in self.routines

    @property
    def freedom(self) -> int:
        return int(self.options[_FREEDOM])

    @property
    def fixed_values(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.options[state.SETTINGS_SIZE :][: self.spec.size])
