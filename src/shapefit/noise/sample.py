"""The few points that a fit keeps, so that its errors can be worked out later, from a copy.

A sample is one block of floats: its number of points, whether they have weights, the points by
rows, and then their weights. Of many points it holds pairs. The pairs are spread over all the
rows, to show form error. The two points of a pair are often adjacent rows, to show noise that goes
together over so short a way that a scattered sample would miss it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array, as_doubles, take_rows
from ..data.sources import NO_WEIGHTS, ArraySource, Chunk, Source
from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import Floats, after, copy, data_of, no_floats
from ..jit.scalars import smaller
from ..jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers import status
from ..solvers.state import Cloud, call_solve, function_table_at, has_weights, statistics_of

SIZE = 256  # points: they show a correlation of 0.2, and are copied in a fifth of a microsecond
HEAD = 2  # the floats before the points
_PAIRS = SIZE // 2
_OCTAVES = 12  # of the gaps within pairs: down to two rows among a million
_SHARE_BITS = 30  # a share times a count of rows must fit in 63 bits


def _shares() -> NDArray[np.int64]:
    """How far through the rows each point lies. Every second pair has no gap."""
    pair = np.arange(_PAIRS)
    first = pair + pair * pair * (np.sqrt(5) - 1) / 2 % 1 / 2  # in step with no period of the data
    gap = pair % 2 * 0.5 ** (1 + pair // 2 % _OCTAVES)
    return np.asarray(np.c_[first, first + gap].ravel() / _PAIRS * 2**_SHARE_BITS, np.int64)


_SHARES = _shares()


@inlined
def _rank(j: Any, share: Any, count: int) -> Any:
    """The place of the sample's point j among `count` points, if they are more than `SIZE`."""
    return j + (share * (count - SIZE) >> _SHARE_BITS)


def room_for(count: int, columns: int, weighted: bool) -> int:
    """The floats that the sample of so many points takes."""
    return HEAD + (count if count < SIZE else SIZE) * (columns + weighted)


def rooms_for(counts: NDArray[np.int64], columns: int, weighted: bool) -> NDArray[np.int64]:
    """As `room_for`, for each group."""
    return HEAD + np.minimum(counts, SIZE) * (columns + weighted)


@inlined
def open_sample(block: Floats, columns: int) -> Cloud:
    count, points = int(block[0]), after(block, HEAD)
    weights = after(points, count * columns) if block[1] > 0 else no_floats()
    return Cloud(points, weights, no_floats(), count, 0)


@inlined
def _gather(table: Floats, columns: int, length: int, out: Floats) -> None:
    for j in range(SIZE):
        row = _rank(j, data_of(_SHARES)[j], length)
        copy(after(table, row * columns), after(out, j * columns), columns)


@inlined
def _gather_present(cloud: Cloud, d: int, present: int, sample: Cloud) -> None:
    """Places count only the points with weight."""
    row, seen = -1, 0
    for j in range(sample.length):
        place = _rank(j, data_of(_SHARES)[j], present) if sample.length < present else j
        while seen <= place:
            row += 1
            seen += cloud.weights[row] > 0
        sample.weights[j] = cloud.weights[row]
        copy(after(cloud.points, row * d), after(sample.points, j * d), d)


@compiled
def keep_sample(cloud: Cloud, d: int, present: int, block: Floats) -> None:
    """Write the sample of a cloud in which `present` points have weight."""
    count = smaller(present, SIZE)
    block[0], block[1] = count, has_weights(cloud)
    sample = open_sample(block, d)
    if count == cloud.length:
        copy(cloud.points, sample.points, count * d)
        if has_weights(cloud):
            copy(cloud.weights, sample.weights, count)
        return
    if present < cloud.length:
        _gather_present(cloud, d, present, sample)
        return
    if d == 2:  # a copy of known length needs no call
        _gather(cloud.points, 2, present, sample.points)
    elif d == 3:
        _gather(cloud.points, 3, present, sample.points)
    else:
        _gather(cloud.points, d, present, sample.points)
    if has_weights(cloud):
        _gather(cloud.weights, 1, present, sample.weights)


@entry(INT(INT, TABLE, ARRAY, TABLE, INT, ARRAY, ARRAY))
def solve_and_sample(
    address: int, points: Any, weights: Any, errors: Any, size: int, options: Any, memory: Any
) -> Any:
    """As `solve_one`, for points at hand. Their sample follows the `size` floats of the result."""
    model, result = function_table_at(address), data_of(memory)
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], 0)
    outcome = call_solve(model.solve, model, cloud, data_of(options), result)
    if outcome != status.NOT_FINITE:  # a doubt may yet be settled
        keep_sample(cloud, model.dimension, int(statistics_of(result).count), after(result, size))
    return outcome


@entry(VOID(TABLE, ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, ARRAY))
def _keep_groups(
    points: Any, weights: Any, bounds: Any, present: Any, starts: Any, blocks: Any
) -> None:
    d = points.shape[1]
    for g in range(present.size):
        first = data_of(bounds)[g]
        own = after(data_of(weights), first if weights.size else 0)
        length = data_of(bounds)[g + 1] - first
        cloud = Cloud(after(data_of(points), first * d), own, no_floats(), length, 0)
        keep_sample(cloud, d, data_of(present)[g], after(data_of(blocks), data_of(starts)[g]))


class Samples(NamedTuple):
    """Samples end to end. That of group g runs from `starts[g]` to `starts[g + 1]`."""

    blocks: Array
    starts: NDArray[np.int64]

    def block(self, group: int) -> Array:
        return self.blocks[self.starts[group] : self.starts[group + 1]]

    def part(self, first: int, stop: int) -> "Samples":
        return Samples(self.blocks, self.starts[first : stop + 1])

    def points(self, group: int, columns: int) -> Array:
        block = self.block(group)
        return block[HEAD:][: int(block[0]) * columns].reshape(-1, columns)


def room_for_groups(
    counts: NDArray[np.int64], columns: int, weighted: bool, is_flat: bool = False
) -> Samples:
    """Samples yet to be written. One large array gets large pages, and so fills far sooner."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(rooms_for(counts, columns, weighted), out=starts[1:])
    return Samples(np.empty(starts[-1]), starts)


def sample_groups(
    chunk: Chunk,
    bounds: NDArray[np.int64],
    present: NDArray[np.int64],
    room: Samples | None = None,
    is_flat: bool = False,
) -> Samples:
    """Of the rows between `bounds`, of which `present` have weight."""
    samples = room or room_for_groups(present, chunk.points.shape[1], len(chunk.weights) > 0)
    _keep_groups.run(chunk.points, chunk.weights, bounds, present, samples.starts, samples.blocks)
    return samples


class Piece(NamedTuple):
    """What one chunk offers to the sample of points that are read chunk by chunk."""

    points: Array
    weights: Array
    present: int  # in the whole chunk


@functools.lru_cache(16)
def _rows_among(total: int) -> NDArray[np.intp]:
    return np.asarray(_rank(np.arange(SIZE), _SHARES, total) if total > SIZE else np.arange(total))


def pieces_at_hand(source: Source) -> list[Piece]:
    """The whole sample, if it can be picked without a pass over the points; otherwise nothing."""
    if not isinstance(source, ArraySource):
        return []
    rows = _rows_among(source.count)
    if source.mask is not None and not source.mask[rows].all():
        return []
    if not source.weighted:
        return [Piece(as_doubles(take_rows(source.points, rows)), NO_WEIGHTS, source.count)]
    points, weights, _, _ = source.rows(rows).chunk(0, SIZE)
    return [Piece(points, weights, source.count)] if (weights > 0).all() else []


def piece_of(chunk: Chunk, present: int, total: int, is_flat: bool = False) -> Piece:
    """Without weights, these are the rows that a sample of all `total` points at once takes."""
    (count, d), weights = chunk.points.shape, chunk.weights
    if len(weights):
        block = sample_groups(chunk, np.array([0, count]), np.array([present])).blocks[HEAD:]
        kept = len(block) // (d + 1)
        return Piece(block[: kept * d].reshape(kept, d), block[kept * d :], present)
    rows = _rows_among(total) - chunk.start
    return Piece(chunk.points[rows[(rows >= 0) & (rows < count)]], weights, present)


def join_pieces(pieces: list[Piece]) -> Array:
    """The sample, with pairs from each chunk in proportion to its points."""
    points, weights, _ = pieces[0]
    if len(pieces) > 1:
        points = np.concatenate([piece.points for piece in pieces])
        weights = np.concatenate([piece.weights for piece in pieces])
    if len(points) > SIZE:
        kept = np.array([len(piece.points) for piece in pieces])
        stands_for = np.array([piece.present for piece in pieces]) / np.maximum(kept, 1)
        passed = np.repeat(stands_for, kept).cumsum()
        pairs = np.unique(passed.searchsorted(_SHARES[::2] / 2**_SHARE_BITS * passed[-1]) // 2)
        rows = np.c_[2 * pairs, 2 * pairs + 1].ravel()
        rows = rows[rows < len(points)]
        points, weights = points[rows], weights[rows]
    return np.concatenate([(len(points), len(weights) > 0), points, weights], axis=None)
