"""The scatter of points in a frame of its own, as it passes in and out of a solver's result."""

from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import Array
from ..solvers.compiled_model import CompiledModel
from .bound_solver import COUNT


class Summary(NamedTuple):
    """RᵀR is the scatter of the features, in the frame."""

    n_points: int
    frame: Array
    factor: Array
    precision: float
    ends: Array  # the first point and the last

    @classmethod
    def read(
        cls, compiled_model: CompiledModel, result: Array, precision: float, ends: Array
    ) -> Self:
        frame, factor = (
            result[compiled_model.layout["frame"]],
            result[compiled_model.layout["factor"]],
        )
        return cls(
            int(result[COUNT]), frame, factor.reshape(compiled_model.features, -1), precision, ends
        )

    def as_result(self, compiled_model: CompiledModel) -> Array:
        layout = compiled_model.layout
        result = np.zeros(layout["factor"].stop)
        result[COUNT], result[layout["travel"]] = self.n_points, self.ends[1] - self.ends[0]
        result[layout["frame"]], result[layout["factor"]] = self.frame, self.factor.ravel()
        return result
