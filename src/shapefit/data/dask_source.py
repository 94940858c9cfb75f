"""Points in a Dask array or DataFrame.

Each block becomes an `ArraySource` where it lies, and only the small results travel.
"""

import dataclasses
import functools
import itertools
import uuid
from collections.abc import Callable
from typing import Any, NoReturn

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from numpy.typing import NDArray

from .arrays import Array, check_columns, check_real, is_dask, real_array
from .checks import check_weights_shape, refuse_both, set_sigma, sigma_table, survey_sigma
from .covariance import check_covariance_shape, error_rows
from .dask_order import paired, shuffles_in, unordered
from .sources import NO_ERRORS, ArraySource, Chunk, Gate, Result, Source

_LARGEST_IN_GRAPH = 1 << 20  # bytes; less travels quickly, and survives the loss of a worker


def _sized(array: Any, what: str) -> Any:
    """An array of known shape, which stays lazy if it was. Unknown sizes cost one pass."""
    if not is_dask(array):
        return real_array(array, what)
    if array.dtype.kind != "O":
        check_real(array.dtype, what)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _cut(table: Any, rows: tuple[int, ...]) -> Any:
    """A Dask array whose blocks have these numbers of rows, and all the columns."""
    if is_dask(table):
        return table.rechunk((rows, -1), method="tasks")
    client = getattr(get_scheduler(), "__self__", None)
    if table.nbytes <= _LARGEST_IN_GRAPH or not hasattr(client, "scatter"):
        return da.from_array(table, (rows, -1), name=False)
    # Sent to the workers once, where a graph would carry them through the scheduler in every pass.
    blocks = np.split(table, np.cumsum(rows)[:-1])
    futures = client.scatter(blocks, hash=False)  # type: ignore[union-attr]
    name = f"shapefit-{uuid.uuid4().hex}"
    graph = {(name, i, 0): future for i, future in enumerate(futures)}
    return da.Array(graph, name, (rows, table.shape[1:]), table.dtype)


def _on_block(
    task: Callable[[ArraySource], Any],
    unit_error: float | None,
    gates: tuple[Gate, ...],
    start: NDArray[np.intp],
    points: Any,
    weights: Any,
    errors: Any,
) -> Any:
    first = start.item()
    block = ArraySource(real_array(points, "points", first), unit_error=unit_error, start=first)
    if weights is not None:
        block.weights = real_array(weights, "weights", first)[:, 0]
    if errors is not None:
        block.errors = real_array(errors, "sigma", first)
    for gate in gates:
        block = block.select(gate)[0]
    return task(block)


def _boxed(task: Callable[[ArraySource], list[Any]], block: ArraySource) -> NDArray[np.object_]:
    box = np.empty((1, 1), object)
    box[0, 0] = task(block)
    return box


@dataclasses.dataclass
class DaskSource(Source):
    """A `Source` over Dask arrays of two dimensions, all cut at the same rows."""

    points: Any
    weights: Any = None
    errors: Any = None
    shared_errors: Array | None = None
    unit_error: float | None = None
    gates: tuple[Gate, ...] = ()  # applied anew in each pass, so that no mask is stored
    hides_sizes: bool = False  # Dask indexes an array of unknown sizes only by a mask like it

    @property
    def is_selection(self) -> bool:
        return bool(self.gates)

    def _column(self, task: Callable[[ArraySource], Any], rows: Any, dtype: type) -> Any:
        """The lazy column made of the task's results for the blocks."""
        starts = np.cumsum((0, *self.points.chunks[0][:-1]))[:, None]
        return da.map_blocks(
            functools.partial(_on_block, task, self.unit_error, self.gates),
            *(da.from_array(starts, 1), self.points, self.weights, self.errors),
            chunks=(rows, 1),
            meta=np.empty((0, 0), dtype),
            name=f"shapefit-{uuid.uuid4().hex}",  # hashing the task would cost more than it saves
        )

    def gather(self, task: Callable[[ArraySource], list[Result]]) -> list[Result]:
        """The task's lists for all blocks, joined in order."""
        boxes = self._column(functools.partial(_boxed, task), 1, object).compute()
        return list(itertools.chain.from_iterable(boxes.flat))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return self.gather(lambda block: block.map(function))

    def select(self, gate: Gate) -> tuple["DaskSource", Any]:
        rows = tuple(np.nan if self.hides_sizes else size for size in self.points.chunks[0])
        column = self._column(functools.partial(_selected, gate), rows, bool)
        return dataclasses.replace(self, gates=(*self.gates, gate)), column[:, 0]

    def for_caller(self, mask: Any) -> Any:
        # The fit holds in any order of the rows, so only the use of its mask is refused.
        return mask.map_blocks(_refuse_mask, meta=mask._meta) if shuffles_in(self.points) else mask


def _selected(gate: Gate, block: ArraySource) -> Any:
    return block.select(gate)[1][:, None]


def _refuse_mask(_: Any) -> NoReturn:
    raise unordered("inliers")


def _set_lazy_sigma(source: DaskSource, sigma: Any, model: Any) -> None:
    table = sigma_table(_sized(sigma, "sigma"), source.points.shape)
    if len(table) <= 1:
        set_sigma(source, table, model)
        return
    errors = _cut(table, source.points.chunks[0])
    by_axis = DaskSource(errors).gather(
        lambda block: [block.count > 0 and survey_sigma(block.points, model, block.start)]
    )
    source.errors = errors if any(by_axis) else errors[:, :1]
    source.unit_error = 1.0 if any(by_axis) else float(table[0, 0])


def _error_block(model: Any, matrices: Any, block_info: Any = None) -> Array:
    start = block_info[0]["array-location"][0][0]
    table = error_rows(matrices, start)
    if len(table):
        survey_sigma(table[:, : matrices.shape[-1]], model, start)
    return table


def _set_lazy_covariance(source: DaskSource, covariance: Any, model: Any) -> None:
    matrices, d, rows = _sized(covariance, "covariance"), source.dimension, source.points.chunks[0]
    check_covariance_shape(matrices.shape, source.count, d)
    width = d * (d + 1) // 2
    if is_dask(matrices) and matrices.shape == (source.count, d, d):
        source.errors = matrices.rechunk((rows, -1, -1)).map_blocks(
            functools.partial(_error_block, model),
            drop_axis=2,
            chunks=(rows, width),
            meta=NO_ERRORS,
        )
    elif (table := error_rows(np.asarray(matrices)))[:, d:].any():
        survey_sigma(table[:, :d], model)
        source.errors = _cut(np.broadcast_to(table, (source.count, width)), rows)
    else:
        _set_lazy_sigma(source, table[:, :d], model)
        return
    source.unit_error = 1.0


def dask_source(
    points: Any, model: Any, weights: Any = None, sigma: Any = None, covariance: Any = None
) -> DaskSource:
    """As `array_source`, for lazy points. `weights` and `sigma` may be lazy or not."""
    hides_sizes = isinstance(points, da.Array) and bool(np.isnan(points.shape[0]))
    points, weights, sigma, covariance = paired(
        points, weights=weights, sigma=sigma, covariance=covariance
    )
    table = _sized(points, "points")
    if table.ndim == 3 and table.shape[1] == 1:  # an OpenCV contour
        table = table[:, 0]
    check_columns(table.shape, model.dimension, model.name)
    rows = table.chunks[0]
    if weights is not None:
        weights = _sized(weights, "weights")
        check_weights_shape(weights.shape, len(table))
        weights = _cut(weights[:, None], rows)
    source = DaskSource(_cut(table, rows), weights, hides_sizes=hides_sizes)
    if sigma is not None:
        refuse_both(sigma, covariance)
        _set_lazy_sigma(source, sigma, model)
    elif covariance is not None:
        _set_lazy_covariance(source, covariance, model)
    return source
