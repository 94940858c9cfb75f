"""The scatter of points in a frame of its own, and how two such merge."""

from typing import NamedTuple, Self

import numpy as np

from ..data.arrays import DOUBLE_PRECISION, Array
from ..data.sampling import sample_of
from ..data.sources import Source
from ..kernels.program import Program
from .base import triangular
from .job import COUNT


class Summary(NamedTuple):
    """RᵀR, times `unit_weight`, is the scatter of the features of (points − origin) / scale."""

    n_points: int
    precision: float
    origin: Array
    scale: Array
    unit_weight: float
    factor: Array
    ends: Array  # the first point and the last

    @classmethod
    def read(cls, program: Program, result: Array, source: Source) -> Self:
        d, layout, size = program.dimension, program.layout, program.features
        if result[COUNT] == 0:
            return cls(
                0, DOUBLE_PRECISION, np.zeros(d), np.ones(d), 1, np.eye(size), np.zeros((2, d))
            )
        frame, factor = result[layout["frame"]], result[layout["factor"]].reshape(size, size)
        ends = sample_of(source, 2)[0].points[[0, -1]]
        return cls(
            int(result[COUNT]), source.precision, frame[:d], frame[d:-1], frame[-1], factor, ends
        )

    def write(self, program: Program, result: Array) -> Array:
        layout = program.layout
        result[COUNT] = self.n_points
        result[layout["frame"]] = [*self.origin, *self.scale, self.unit_weight]
        result[layout["travel"]] = self.ends[1] - self.ends[0]
        result[layout["factor"]] = self.factor.ravel()
        return result

    def moments(self) -> tuple[float, Array, Array]:
        """The total weight, the centroid, and the standard deviation of each column."""
        d, root = len(self.origin), self.factor[0, 0]
        deviations = np.linalg.norm(self.factor[1 : d + 1, 1 : d + 1], axis=0) / root
        centroid = self.origin + self.factor[0, 1 : d + 1] / root * self.scale
        return root * root * self.unit_weight, centroid, deviations * self.scale


def _reframed(program: Program, part: Summary, origin: Array, scale: Array, weight: float) -> Array:
    """The factor in another frame, where each feature is a combination of the old ones."""
    forms, change = program.forms, np.diag([1.0, *(part.scale / scale)])
    change[1:, 0] = (part.origin - origin) / scale
    mix = np.tensordot(forms, change.T @ forms @ change, ((1, 2), (1, 2)))
    mix /= np.square(forms).sum((1, 2))[:, None]
    factor: Array = part.factor @ mix * np.sqrt(part.unit_weight / weight)
    return factor


def merge_summaries(program: Program, first: Summary, second: Summary) -> Summary:
    """The summary of both sets of points, in a frame that suits them together."""
    if first.n_points == 0 or second.n_points == 0:
        return first if first.n_points else second
    (weight, centroid, spread), (other_weight, other_centroid, other_spread) = (
        first.moments(),
        second.moments(),
    )
    share, gap = other_weight / (weight + other_weight), other_centroid - centroid
    origin = centroid + share * gap
    reach = np.max(
        [
            (1 - share) ** 0.5 * spread,
            share**0.5 * other_spread,
            (share * (1 - share)) ** 0.5 * abs(gap),
        ],
        0,
    )
    reach[: program.spatial] = reach[: program.spatial].max()
    scale = np.where(reach > 0, np.ldexp(1.0, np.frexp(reach)[1]), first.scale)
    unit_weight = max(first.unit_weight, second.unit_weight)
    factors = (_reframed(program, part, origin, scale, unit_weight) for part in (first, second))
    return Summary(
        first.n_points + second.n_points,
        max(first.precision, second.precision),
        origin,
        scale,
        unit_weight,
        triangular(*factors),
        np.array([first.ends[0], second.ends[1]]),
    )
