"""The scatter of points in a frame of its own, as it passes in and out of a solver's result."""

from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import Array
from ..kernels.program import Program
from .job import COUNT


class Summary(NamedTuple):
    """RᵀR is the scatter of the features, in the frame."""

    n_points: int
    frame: Array
    factor: Array
    precision: float
    ends: Array  # the first point and the last

    @classmethod
    def read(cls, program: Program, result: Array, precision: float, ends: Array) -> Self:
        frame, factor = result[program.layout["frame"]], result[program.layout["factor"]]
        return cls(int(result[COUNT]), frame, factor.reshape(program.features, -1), precision, ends)

    def as_result(self, program: Program) -> Array:
        layout = program.layout
        result = np.zeros(layout["factor"].stop)
        result[COUNT], result[layout["travel"]] = self.n_points, self.ends[1] - self.ends[0]
        result[layout["frame"]], result[layout["factor"]] = self.frame, self.factor.ravel()
        return result
