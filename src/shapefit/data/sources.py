"""Points with their weights, handed to the kernels in chunks.

The data alone fix where chunks are cut, and results are added in order, so no answer depends
on the number of threads.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..kernels.weights import inverse_variances
from .arrays import Array, as_doubles, precision_of, take_rows
from .threads import run_tasks

Result = TypeVar("Result")

CHUNK = 2**17
NO_WEIGHTS, NO_ERRORS = np.empty(0), np.empty((0, 0))
_GOLDEN = (math.sqrt(5) - 1) / 2


class Chunk(NamedTuple):
    """Contiguous float64 arrays. `weights` and `errors` are empty where there are none."""

    points: Array
    weights: Array
    errors: Array
    start: int  # the row of its first point


Gate = Callable[[Array], NDArray[np.bool_]]


class Source:
    """Points in memory, or on a cluster. Functions given to it must survive pickling."""

    points: Any
    weights: Any
    errors: Any  # None, (n, 1), or (n, d) if they differ by axis
    shared_errors: Array | None  # by axis, in place of `errors` if every point has the same
    unit_error: float | None  # the absolute error of a point with weight one, if it is known

    @property
    def count(self) -> int:
        return int(self.points.shape[0])

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @property
    def precision(self) -> float:
        return precision_of(self.points.dtype)

    @property
    def by_axis(self) -> bool:
        if self.errors is None:
            return self.shared_errors is not None
        return bool(self.errors.shape[1] > 1)

    @property
    def weighted(self) -> bool:
        by_point = self.errors is not None and not self.by_axis
        return by_point or self.weights is not None or self.is_selection

    @property
    def is_selection(self) -> bool:
        raise NotImplementedError

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        """The function's results for all chunks, in order."""
        raise NotImplementedError

    def select(self, gate: Gate) -> tuple["Source", Any]:
        """These points, but with no weight where `gate(points)` is False; and that mask."""
        raise NotImplementedError


@dataclasses.dataclass
class ArraySource(Source):
    """Points in an array of any real type and strides."""

    points: NDArray[Any]
    weights: NDArray[Any] | None = None
    errors: NDArray[Any] | None = None
    shared_errors: Array | None = None
    unit_error: float | None = None
    mask: NDArray[np.bool_] | None = None
    start: int = 0

    @property
    def is_selection(self) -> bool:
        return self.mask is not None

    def rows(self, rows: NDArray[np.intp], mask: NDArray[np.bool_] | None = None) -> "ArraySource":
        """A copy of these rows, with a mask of their own."""
        weights = None if self.weights is None else self.weights[rows]
        errors = None if self.errors is None else take_rows(self.errors, rows)
        points = take_rows(self.points, rows)
        return ArraySource(points, weights, errors, self.shared_errors, self.unit_error, mask)

    def chunk(self, start: int, stop: int) -> Chunk:
        rows, errors = slice(start, stop), NO_ERRORS
        weights = None if self.weights is None else as_doubles(self.weights[rows])
        if self.errors is not None:
            errors = as_doubles(self.errors[rows])
            if not self.by_axis:
                shares = np.empty(len(errors))
                inverse_variances.run(errors[:, 0], self.unit_error, shares)
                weights, errors = shares if weights is None else weights * shares, NO_ERRORS
        if self.mask is not None:
            mask = self.mask[rows]
            weights = mask.astype(np.float64) if weights is None else weights * mask
        weights = NO_WEIGHTS if weights is None else weights
        return Chunk(as_doubles(self.points[rows]), weights, errors, self.start + start)

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        def task(i: int) -> Result:
            return function(self.chunk(i * CHUNK, (i + 1) * CHUNK))

        return run_tasks(task, -(-self.count // CHUNK))

    def select(self, gate: Gate) -> tuple["ArraySource", NDArray[np.bool_]]:
        mask = np.empty(self.count, np.bool_)

        def mark(chunk: Chunk) -> None:
            part = mask[chunk.start - self.start :][: len(chunk.points)]
            part[:] = gate(chunk.points)
            if len(chunk.weights):
                part &= chunk.weights > 0

        self.map(mark)
        return dataclasses.replace(self, mask=mask), mask


def compacted(source: Source) -> Source:
    """The selected points alone, where they fill one chunk at most: a fit then reads fewer."""
    if isinstance(source, ArraySource) and source.mask is not None and source.count <= CHUNK:
        return source.rows(np.flatnonzero(source.mask))
    return source


@functools.lru_cache(16)
def _uneven_steps(count: int) -> Array:
    steps = np.arange(count)
    return np.asarray((steps + steps * steps * _GOLDEN % 1) / count)


def spread_rows(count: int, wanted: int) -> NDArray[np.intp]:
    """About `wanted` rising rows, with the first and last, in step with no period of the data."""
    if count <= wanted:
        return np.arange(count)
    rows = (_uneven_steps(wanted) * count).astype(np.intp)
    rows[-1] = count - 1
    return rows


def sample_of(source: Source, wanted: int) -> tuple[Chunk, NDArray[np.intp]]:
    """Points with weight, in order and from all over, to stand for the rest; and their rows."""
    rows = spread_rows(source.count, wanted)
    if isinstance(source, ArraySource) and not source.weighted:
        if source.count <= wanted:
            return source.chunk(0, wanted), rows
        return source.rows(rows).chunk(0, wanted), rows
    if isinstance(source, ArraySource) and source.mask is not None and source.count > CHUNK:
        mask, rows = source.mask, spread_rows(source.count, 16 * wanted)
        if mask[rows].sum() >= wanted:  # a selection this dense needs no pass to sample
            rows = rows[mask[rows]]
            last = rows[-1] + np.flatnonzero(mask[rows[-1] :])[-1]
            rows = np.r_[mask.argmax(), rows, last]
            return source.rows(rows, mask[rows]).chunk(0, len(rows)), rows
    share = wanted / max(source.count, 1)

    def take(chunk: Chunk) -> tuple[Chunk, NDArray[np.intp]]:
        weights, stop = chunk.weights, chunk.start + len(chunk.points)
        if len(weights):
            present = np.flatnonzero(weights != 0)
            own = present[spread_rows(len(present), math.ceil(share * len(weights)) + 1)]
            weights = weights[own] * (len(present) / max(len(own), 1))
        else:
            own = rows[(chunk.start <= rows) & (rows < stop)] - chunk.start
        errors = chunk.errors[own] if len(chunk.errors) else chunk.errors
        return Chunk(chunk.points[own], weights, errors, 0), own + chunk.start

    parts = [part for part in source.map(take) if len(part[1])]
    if not parts:
        return Chunk(np.empty((0, source.dimension)), NO_WEIGHTS, NO_ERRORS, 0), np.arange(0)
    points, weights, errors = (np.concatenate([part[i] for part, _ in parts]) for i in range(3))
    return Chunk(points, weights, errors, 0), np.concatenate([own for _, own in parts])
