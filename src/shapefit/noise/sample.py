"""The few points that a fit keeps, so that its errors can be worked out later, from a copy.

A sample is one block of floats: its number of points, whether they have weights, the points by
rows, and then their weights. Of many points it holds `SIZE` runs of adjacent rows, which are quick
to copy, and longer the more points there are. The runs come in pairs, which are spread over all the
rows, to show form error. The two runs of a pair are often close, to show noise that goes together
over so short a way that a scattered sample would miss it.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import GOLDEN, Array, as_doubles, take_rows
from ..data.sources import NO_WEIGHTS, ArraySource, Chunk, Source
from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import Floats, after, copy, data_of, no_floats
from ..jit.scalars import smaller
from ..jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers import status
from ..solvers.state import Cloud, call_solve, function_table_at, has_weights, statistics_of

SIZE = 256  # points, or runs of them: they show a correlation of 0.2
_LONGEST_RUN = 32  # rows; they show form error of a tenth of the white noise
# The points that lengthen the runs by a row, so that the copy costs under a tenth of the fit. A
# line or plane is fitted in one quick pass, beside which a head start of a third of a step is free.
_STEP, _STEP_IF_FLAT = 640, 3072
_SURPLUS = 8  # times the sample: the most that all weighted chunks offer, beyond `SIZE` each
HEAD = 2  # the floats before the points
_PAIRS = SIZE // 2
_OCTAVES = 12  # of the gaps within pairs: down to two rows among a million
_SHARE_BITS = 30  # a share times a count of rows must fit in 63 bits


def _shares() -> NDArray[np.int64]:
    """How far through the rows each run lies. Every second pair has no gap."""
    pair = np.arange(_PAIRS)
    first = pair + pair * pair * GOLDEN % 1 / 2  # in step with no period of the data
    gap = pair % 2 * 0.5 ** (1 + pair // 2 % _OCTAVES)
    return np.asarray(np.c_[first, first + gap].ravel() / _PAIRS * 2**_SHARE_BITS, np.int64)


_SHARES = _shares()


@inlined
def _affordable_run(count: Any, is_flat: bool) -> Any:
    return 1 + ((count + _STEP_IF_FLAT // 3) // _STEP_IF_FLAT if is_flat else count // _STEP)


@inlined
def _run_length(count: int, is_flat: bool) -> int:
    run: int = _affordable_run(count, is_flat)
    return run if run < _LONGEST_RUN else _LONGEST_RUN


@inlined
def run_in(kept: int) -> int:
    """The length of the runs in a sample of so many points."""
    return (kept + SIZE - 1) // SIZE


@inlined
def _first_row(j: Any, share: Any, count: int, run: int) -> Any:
    """Of run j among `count` points, if they are more than `SIZE`."""
    return j * run + (share * (count - SIZE * run) >> _SHARE_BITS)


@functools.lru_cache(64)  # a fit of a thousand points would feel the arithmetic
def room_for(count: int, columns: int, weighted: bool, is_flat: bool = False) -> int:
    """The floats that the sample of so many points takes."""
    return HEAD + min(count, SIZE * _run_length(count, is_flat)) * (columns + weighted)


def rooms_for(
    counts: NDArray[np.int64], columns: int, weighted: bool, is_flat: bool = False
) -> NDArray[np.int64]:
    """As `room_for`, for each group."""
    runs = np.minimum(_affordable_run(counts, is_flat), _LONGEST_RUN)
    return np.asarray(HEAD + np.minimum(counts, SIZE * runs) * (columns + weighted))


@inlined
def open_sample(block: Floats, columns: int) -> Cloud:
    count, points = int(block[0]), after(block, HEAD)
    weights = after(points, count * columns) if block[1] > 0 else no_floats()
    return Cloud(points, weights, no_floats(), count, 0)


@inlined
def _gather(table: Floats, columns: int, length: int, run: int, out: Floats) -> None:
    for j in range(SIZE):
        row = _first_row(j, data_of(_SHARES)[j], length, run)
        copy(after(table, row * columns), after(out, j * run * columns), run * columns)


@inlined
def _gather_present(cloud: Cloud, d: int, present: int, run: int, sample: Cloud) -> None:
    """Places count only the points with weight."""
    row, seen = -1, 0
    for i in range(sample.length):
        place, j = i, i // run
        if sample.length < present:
            place = _first_row(j, data_of(_SHARES)[j], present, run) + i - j * run
        while seen <= place:
            row += 1
            seen += cloud.weights[row] > 0
        sample.weights[i] = cloud.weights[row]
        copy(after(cloud.points, row * d), after(sample.points, i * d), d)


@compiled
def _keep(cloud: Cloud, d: int, present: int, is_flat: bool, block: Floats) -> None:
    run = _run_length(present, is_flat)
    count = smaller(present, SIZE * run)
    block[0], block[1] = count, has_weights(cloud)
    sample = open_sample(block, d)
    if count == cloud.length:
        copy(cloud.points, sample.points, count * d)
        if has_weights(cloud):
            copy(cloud.weights, sample.weights, count)
        return
    if present < cloud.length:
        _gather_present(cloud, d, present, run, sample)
        return
    if run == 1 and d == 2:  # a copy of known length needs no call
        _gather(cloud.points, 2, present, 1, sample.points)
    elif run == 1 and d == 3:
        _gather(cloud.points, 3, present, 1, sample.points)
    else:
        _gather(cloud.points, d, present, run, sample.points)
    if has_weights(cloud):
        _gather(cloud.weights, 1, present, run, sample.weights)


@inlined
def keep_sample(cloud: Cloud, d: int, present: int, block: Floats) -> None:
    """Write the sample of a cloud in which `present` points have weight."""
    _keep(cloud, d, present, False, block)


@entry(INT(INT, TABLE, ARRAY, TABLE, INT, ARRAY, ARRAY))
def solve_and_sample(
    address: int, points: Any, weights: Any, errors: Any, size: int, options: Any, memory: Any
) -> Any:
    """As `solve_one`, for points at hand. Their sample follows the `size` floats of the result."""
    model, result = function_table_at(address), data_of(memory)
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], 0)
    outcome = call_solve(model.solve, model, cloud, data_of(options), result)
    if outcome != status.NOT_FINITE:  # a doubt may yet be settled
        present = int(statistics_of(result).count)
        _keep(cloud, model.dimension, present, model.linear != 0, after(result, size))
    return outcome


@entry(VOID(TABLE, ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, INT, INTEGER_ARRAY, ARRAY))
def _keep_groups(
    points: Any, weights: Any, bounds: Any, present: Any, is_flat: int, starts: Any, blocks: Any
) -> None:
    d = points.shape[1]
    for g in range(present.size):
        first = data_of(bounds)[g]
        own = after(data_of(weights), first if weights.size else 0)
        length = data_of(bounds)[g + 1] - first
        cloud = Cloud(after(data_of(points), first * d), own, no_floats(), length, 0)
        block = after(data_of(blocks), data_of(starts)[g])
        _keep(cloud, d, data_of(present)[g], is_flat != 0, block)


class Samples(NamedTuple):
    """Samples end to end. That of group g runs from `starts[g]` to `starts[g + 1]`."""

    blocks: Array
    starts: NDArray[np.int64]

    def block(self, group: int) -> Array:
        return self.blocks[self.starts[group] : self.starts[group + 1]]

    def part(self, first: int, stop: int) -> "Samples":
        return Samples(self.blocks, self.starts[first : stop + 1])

    def most_points(self, columns: int) -> int:
        """No sample has more."""
        starts = self.starts
        return int(starts[1] - starts[0] if len(starts) == 2 else np.diff(starts).max()) // columns

    def points(self, group: int, columns: int) -> Array:
        block = self.block(group)
        return block[HEAD:][: int(block[0]) * columns].reshape(-1, columns)


def room_for_groups(
    counts: NDArray[np.int64], columns: int, weighted: bool, is_flat: bool = False
) -> Samples:
    """Samples yet to be written. One large array gets large pages, and so fills far sooner."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(rooms_for(counts, columns, weighted, is_flat), out=starts[1:])
    return Samples(np.empty(starts[-1]), starts)


def sample_groups(
    chunk: Chunk,
    bounds: NDArray[np.int64],
    present: NDArray[np.int64],
    room: Samples | None = None,
    is_flat: bool = False,
) -> Samples:
    """Of the rows between `bounds`, of which `present` have weight."""
    points, weights, _, _ = chunk
    samples = room or room_for_groups(present, points.shape[1], len(weights) > 0, is_flat)
    _keep_groups.run(points, weights, bounds, present, int(is_flat), samples.starts, samples.blocks)
    return samples


class Piece(NamedTuple):
    """What one chunk offers to the sample of points that are read chunk by chunk."""

    points: Array
    weights: Array
    present: int  # in the whole chunk


@functools.lru_cache(16)
def _rows_among(total: int, is_flat: bool) -> NDArray[np.intp]:
    if total <= SIZE:
        return np.arange(total)
    run = _run_length(total, is_flat)
    firsts = _first_row(np.arange(SIZE), _SHARES, total, run)
    return np.asarray(np.add.outer(firsts, np.arange(run)).ravel())


def _whole_piece(points: Array, weights: Array, present: int) -> Piece:
    d, bounds = points.shape[1], np.array([0, len(points)])
    starts = np.array([0, room_for(present, d, len(weights) > 0)])
    block = np.empty(starts[1])
    _keep_groups.run(points, weights, bounds, np.array([present]), 0, starts, block)
    end = HEAD + int(block[0]) * d
    return Piece(block[HEAD:end].reshape(-1, d), block[end:], present)


def pieces_at_hand(source: Source) -> list[Piece]:
    """The whole sample, if it can be picked without a pass over the points; otherwise nothing."""
    if not isinstance(source, ArraySource):
        return []
    points = source.points
    if not source.weighted and points.dtype == np.float64 and points.flags.carray:
        return [_whole_piece(points, NO_WEIGHTS, source.count)]  # as below, in half the time
    rows = _rows_among(source.count, False)
    if source.mask is not None and not source.mask[rows].all():
        return []
    if not source.weighted:
        return [Piece(as_doubles(take_rows(points, rows)), NO_WEIGHTS, source.count)]
    points, weights, _, _ = source.rows(rows).chunk(0, len(rows))
    return [Piece(points, weights, source.count)] if (weights > 0).all() else []


def piece_of(chunk: Chunk, present: int, total: int, is_flat: bool = False) -> Piece:
    """If all have weight, these are the rows that a sample of all `total` points at once takes."""
    count, weights = len(chunk.points), chunk.weights
    if present == count:
        rows = _rows_among(total, is_flat) - chunk.start
        rows = rows[(rows >= 0) & (rows < count)]
        return Piece(chunk.points[rows], weights[rows] if len(weights) else weights, present)
    piece = _whole_piece(chunk.points, weights, present)
    run, wanted = run_in(len(piece.points)), 1 + _SURPLUS * _LONGEST_RUN * count // total
    if run <= wanted:
        return piece
    rows = np.add.outer(np.arange(1, SIZE, 2) * run, np.arange(-wanted, wanted)).ravel()
    return Piece(piece.points[rows], piece.weights[rows], present)  # where a pair's runs meet


def join_pieces(pieces: list[Piece], is_flat: bool) -> Array:
    """The sample, with pairs from each chunk in proportion to its points."""
    points, weights, _ = pieces[0]
    if len(pieces) > 1:
        points = np.concatenate([piece.points for piece in pieces])
        weights = np.concatenate([piece.weights for piece in pieces])
    present = sum(piece.present for piece in pieces)
    run = min(_run_length(present, is_flat), max(len(points) // SIZE, 1))
    if len(points) > SIZE * run:
        kept = np.array([len(piece.points) for piece in pieces])
        stands_for = np.array([piece.present for piece in pieces]) / np.maximum(kept, 1)
        passed = np.repeat(stands_for, kept).cumsum()
        pairs = passed.searchsorted(_SHARES[::2] / 2**_SHARE_BITS * passed[-1]) // (2 * run)
        # A pair that is wanted twice gives way to the next, so that the runs number `SIZE`.
        skipped = np.maximum.accumulate(pairs - np.arange(_PAIRS))
        pairs = np.arange(_PAIRS) + skipped.clip(0, len(points) // (2 * run) - _PAIRS)
        rows = np.add.outer(pairs * 2 * run, np.arange(2 * run)).ravel()
        points, weights = points[rows], weights[rows]
    return np.concatenate([(len(points), len(weights) > 0), points, weights], axis=None)
