"""`Scatter`: all that a closed-form fit needs of its points, in a size that does not grow."""

import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Array, slices
from ..data.checks import check_values
from ..data.sources import Chunk, Source
from ..jit.compiler import entry
from ..jit.memory import as_matrix, data_of, row_of
from ..jit.types import ARRAY, TABLE, VOID
from ..shapes._directions import TIE
from ..solvers.linalg import dot
from ..solvers.merging import stack_in_joint_frame

NO_FORMS = np.empty((0, 0))

_BLOCK = 1024  # rows that stay in the cache
_ROWS_A_COLUMN = 8  # in a wide block, or reducing it would save nothing


class Scatter(NamedTuple):
    """Of the features of some points. Scatters of the same features merge."""

    n_points: int
    factor: Array  # an upper triangular R, where RᵀR is the scatter; it may lack its last rows
    precision: float  # relative rounding of the input
    ends: Array  # the first point and the last
    frame: Array | None = None  # if the features are (1, x, y, ...) of local coordinates
    spatial: int = 0  # the frame's columns that are not time
    forms: Array = NO_FORMS  # each feature's quadratic form as a row, if any is of degree two
    # What forms and a frame would tell, for features that have neither.
    gradients: Any = 0.0  # the scatter of the features' gradients
    farthest: float = 0.0  # about how far the points lie from the origin

    @property
    def columns(self) -> int:
        return int(self.ends.shape[1])

    def merged(self, later: "Scatter") -> "Scatter":
        """That of both sets of points."""
        frame, stack = None, np.concatenate([self.factor, later.factor])
        if self.frame is not None:
            frame, stack = np.empty_like(self.frame), np.zeros(stack.shape)
            parts = self.frame, self.factor, later.frame, later.factor
            stack_in_joint_frame.run(*parts, self.spatial, self.forms, frame, stack)
        return self._replace(
            n_points=self.n_points + later.n_points,
            factor=reduced(stack),
            precision=max(self.precision, later.precision),
            ends=np.array([self.ends[0], later.ends[1]]),
            frame=frame,
            gradients=self.gradients + later.gradients,
            farthest=max(self.farthest, later.farthest),
        )

    @property
    def weight(self) -> float:
        """Of all the points together."""
        assert self.frame is not None
        return float(self.factor[0, 0] ** 2 * self.frame[-1])

    def principal_axes(self) -> tuple[Array, Array, Array]:
        """The centroid, and the axes and singular values of the centred points.

        Each axis has its largest component positive, except that the first runs from the first
        point toward the last.
        """
        assert self.frame is not None
        d, frame = self.columns, self.frame
        rows = self.factor[:, 1 : d + 1] * frame[d:-1]
        _, values, axes = np.linalg.svd(rows[1:], full_matrices=False)
        _orient.run(axes, self.ends[1] - self.ends[0])
        centroid, n = frame[:d] + rows[0] / self.factor.item(0), self.n_points
        return centroid, axes[:n], values[:n] * frame.item(-1) ** 0.5


@entry(VOID(TABLE, ARRAY))
def _orient(table: Any, travel: Any) -> None:
    axes = as_matrix(data_of(table), table.shape[0], table.shape[1])
    for k in range(axes.rows):
        axis, leading = row_of(axes, k), 0.0
        for i in range(axes.columns):
            leading = axis[i] if abs(axis[i]) > abs(leading) + TIE else leading
        along = dot(axis, data_of(travel), axes.columns) if k == 0 else 0.0
        sign = math.copysign(1.0, along if along != 0 else leading)
        for i in range(axes.columns):
            axis[i] = sign * axis[i] + 0.0


def merge_all(parts: Iterable[Scatter | None]) -> Scatter | None:
    """From the scatters of all the chunks, in order. It is None where no point has weight."""
    present = [part for part in parts if part is not None]
    return functools.reduce(Scatter.merged, present) if present else None


def reduced(*blocks: Array) -> Array:
    """The R of the blocks' QR, with no negative diagonal: the same scatter in the fewest rows."""
    r = np.asarray(np.linalg.qr(np.concatenate(blocks) if blocks[1:] else blocks[0], mode="r"))
    return np.ascontiguousarray(r * np.copysign(1.0, r.diagonal())[:, None])


def _linear_scatter(precision: float, chunk: Chunk) -> Scatter | None:
    points, d = chunk.points, chunk.points.shape[1]
    weights = chunk.weights if len(chunk.weights) else np.ones(len(points))
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    if len(points) == 0:
        return None
    blocks, total = slices(len(points), max(_BLOCK, _ROWS_A_COLUMN * d)), weights.sum()
    mean = sum(weights[rows] @ (points[rows] - points[0]) for rows in blocks) / total
    parts = [
        reduced((points[rows] - points[0] - mean) * np.sqrt(weights[rows, None])) for rows in blocks
    ]
    centred = reduced(*parts) if blocks[1:] else parts[0]
    scale = np.ldexp(1.0, np.frexp(abs(centred).max())[1])
    factor = np.zeros((len(centred) + 1, d + 1))
    factor[0], factor[1:, 1:] = np.r_[1.0, mean / scale] * total**0.5, centred / scale
    frame = np.concatenate([points[0], np.full(d, scale), [1.0]])
    return Scatter(len(points), factor, precision, points[[0, -1]], frame, d)


def linear_scatter(source: Source) -> Scatter | None:
    """Of the features (1, x, y, ...) in any dimension, by chunked QR."""
    check_values(source)
    return merge_all(source.map(functools.partial(_linear_scatter, source.precision)))
