"""Points with their weights, handed to the kernels in chunks.

The data alone fix where chunks are cut, and results are added in order, so no answer depends
on the number of threads.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import entry
from ..jit.memory import data_of
from ..jit.types import ARRAY, FLOAT, VOID
from ..jit.vectors import choose
from .arrays import Array, as_doubles, precision_of, take_rows
from .threads import run_tasks

Result = TypeVar("Result")

CHUNK = 2**17  # rows; a pass over them dwarfs the cost of a task, and ends soon enough for Ctrl-C
NO_WEIGHTS, NO_ERRORS = np.empty(0), np.empty((0, 0))


@entry(VOID(ARRAY, FLOAT, ARRAY), vectorize=True)
def inverse_variances(errors: Any, unit: float, out: Any) -> None:
    """Write (unit / error)², or NaN where the error is not positive and finite."""
    sigma, weights = data_of(errors), data_of(out)
    for i in range(out.size):
        ratio = unit / sigma[i]
        weights[i] = choose((sigma[i] > 0) & (sigma[i] < math.inf), ratio * ratio, math.nan)


class Chunk(NamedTuple):
    """Contiguous float64 arrays. `weights` and `errors` are empty where there are none."""

    points: Array
    weights: Array
    errors: Array
    start: int  # the row of its first point


Gate = Callable[[Array, Any], NDArray[np.bool_]]  # of points, and their rows of `errors` or None


class Source:
    """Points in memory, or on a cluster. Functions given to it must survive pickling."""

    points: Any
    weights: Any
    errors: Any  # None, (n, 1), (n, d) if they differ by axis, or wider (see `covariance`)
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
    def is_correlated(self) -> bool:
        return self.errors is not None and bool(self.errors.shape[1] > self.dimension)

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
        """These points, but with no weight where the gate gives False; and that mask."""
        raise NotImplementedError

    def for_caller(self, mask: Any) -> Any:
        """A mask from `select` as the user gets it, to pair with their own rows."""
        return mask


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
            first = chunk.start - self.start
            rows = slice(first, first + len(chunk.points))
            part = mask[rows]
            part[:] = gate(chunk.points, None if self.errors is None else self.errors[rows])
            if len(chunk.weights):
                part &= chunk.weights > 0

        self.map(mark)
        selection = ArraySource(**vars(self))
        selection.mask = mask
        return selection, mask


def is_local(source: Source) -> TypeGuard[ArraySource]:
    """Whether one call of a kernel takes all its points."""
    return isinstance(source, ArraySource) and source.count <= CHUNK


def compacted(source: Source) -> Source:
    """The selected points alone, where they fill one chunk at most: a fit then reads fewer."""
    if is_local(source) and source.mask is not None:
        return source.rows(np.flatnonzero(source.mask))
    return source
