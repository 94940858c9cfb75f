"""The few points that a fit keeps, so that its errors can be worked out later, from a copy.

A sample is one block of floats: its number of points, whether they have weights, the points by
rows, and then their weights. A few thousand points are kept whole. Of more, it holds `SIZE` runs of
adjacent rows, which are quick to copy, and longer the more points there are. The runs come in
pairs, which are spread over all the rows, to show form error. The two runs of a pair are often
close, to show noise that goes together over so short a way that a scattered sample would miss it.

Where runs would be slices through a sorted cloud, the sample is of single rows, evenly spaced.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import Chunk
from ..golden import GOLDEN
from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import Floats, after, copy, data_of, no_floats
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers import status
from ..solvers.state import Cloud, call_solve, function_table_at, has_weights, statistics_of

SIZE = 256  # runs
_SHORTEST_RUN = 8  # rows; so many are copied in under a microsecond
LONGEST_RUN = 32  # rows; they show form error of a tenth of the white noise
# The points that lengthen the runs by a row, so that the copy costs under a tenth of the fit. A
# line or plane is fitted in one pass, which is hardly slower than a copy.
_STEP, _STEP_IF_FLAT = 640, 2560
DENSE = 6  # a sample with over one in so many points leaves no wide gaps
_ADJOINING = 4  # runs that a dense sample copies at once, which is quicker; a power of two
HEAD = 2  # the floats before the points
_PAIRS = SIZE // 2
_OCTAVES = 12  # of the gaps within pairs: down to two rows among a million
_PROBES = 32  # runs that tell slices; as many random ones are never sorted by chance
_UNEVEN = 0.3  # of the steps, by which those of sorted random numbers change at least
_TIP = 28.0  # times the usual step; the jitter of even noise is twelve, give or take five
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
    return _SHORTEST_RUN + count // (_STEP_IF_FLAT if is_flat else _STEP)


@inlined
def run_length(count: int, is_flat: bool) -> int:
    run: int = _affordable_run(count, is_flat)
    return run if run < LONGEST_RUN else LONGEST_RUN


@inlined
def run_in(kept: int) -> int:
    """The length of the runs in a sample of so many points."""
    return (kept + SIZE - 1) // SIZE


@inlined
def _adjoining(count: int, run: int) -> int:
    """How many runs in turn have no gap between them."""
    return _ADJOINING if count < DENSE * SIZE * run else 1


@inlined
def _first_row(j: Any, shares: Any, count: int, run: int) -> Any:
    """Of run j among `count` points, if they are more than the runs hold."""
    share = shares[j & -_adjoining(count, run)]
    return j * run + (share * (count - SIZE * run) >> _SHARE_BITS)


@functools.lru_cache(16)
def places_among(count: int, run: int) -> NDArray[np.intp]:
    """Where the points of a sample with such runs stand among so many."""
    if count <= SIZE * run:
        return np.arange(count)
    firsts = _first_row(np.arange(SIZE), _SHARES, count, run)
    return np.asarray(np.add.outer(firsts, np.arange(run)).ravel())


@functools.lru_cache(64)  # a fit of a thousand points would feel the arithmetic
def room_for(count: int, columns: int, weighted: bool, is_flat: bool = False) -> int:
    """The floats that the sample of so many points takes."""
    return HEAD + min(count, SIZE * run_length(count, is_flat)) * (columns + weighted)


def rooms_for(
    counts: NDArray[np.int64], columns: int, weighted: bool, is_flat: bool = False
) -> NDArray[np.int64]:
    """As `room_for`, for each group."""
    runs = np.minimum(_affordable_run(counts, is_flat), LONGEST_RUN)
    return np.asarray(HEAD + np.minimum(counts, SIZE * runs) * (columns + weighted))


@inlined
def open_sample(block: Floats, columns: int) -> Cloud:
    count, points = int(block[0]), after(block, HEAD)
    weights = after(points, count * columns) if block[1] > 0 else no_floats()
    return Cloud(points, weights, no_floats(), count, 0)


@compiled
def _jitter(points: Floats, first: int, d: int) -> float:
    """How far a few rows go to and fro, if they do so along every axis. Even steps show that a
    coordinate was set, and not sorted."""
    most, is_uneven = 0.0, True
    for axis in range(first, first + d):
        bends, steps = 0.0, 0.0
        for i in range(axis, axis + (_SHORTEST_RUN - 2) * d, d):
            bends += abs(points[i] - 2 * points[i + d] + points[i + 2 * d])
            steps += abs(points[i + d] - points[i])
        most, is_uneven = larger(most, bends), is_uneven and _UNEVEN * steps <= bends
    return most * is_uneven


@inlined
def are_slices(points: Floats, count: int, d: int) -> bool:
    """Whether these runs are from rows that are sorted by a coordinate, and far apart across it:
    in many places, or at an end, where an arc faces that way.

    Noise then decides which points share a run, so their residuals go together by construction.
    """
    gap, is_sorted = count // _PROBES * d, False
    for axis in range(d):
        rises, falls = False, False
        for i in range(axis, (_PROBES - 1) * gap, gap):
            rises, falls = (
                rises or points[i + gap] > points[i],
                falls or points[i + gap] < points[i],
            )
        is_sorted |= rises != falls
    if not is_sorted:
        return False
    tip = larger(_jitter(points, 0, d), _jitter(points, (count - _SHORTEST_RUN) * d, d))
    widest, jumps, calm = 0.0, 0, 0
    for i in range(0, _PROBES * gap, gap):
        for axis in range(d):
            widest = larger(widest, abs(points[i + axis] - points[axis]))
    for i in range(0, _PROBES * gap, gap):
        step = 0.0
        for axis in range(i, i + d):
            step = larger(step, abs(points[axis + d] - points[axis]))
        jumps, calm = jumps + (step * _PROBES > widest), calm + (step * _TIP < tip)
    # A ring jumps at every second row, and a scan only between lines.
    return 4 * jumps > _PROBES or 2 * calm > _PROBES


@inlined
def _gather(table: Floats, columns: int, length: int, run: int, out: Floats) -> None:
    if length <= SIZE * run:
        copy(table, out, length * columns)
        return
    step = _adjoining(length, run)
    for j in range(0, SIZE, step):
        row = _first_row(j, data_of(_SHARES), length, run)
        copy(after(table, row * columns), after(out, j * run * columns), step * run * columns)


@inlined
def single_row(j: Any, count: int, kept: int) -> Any:
    """Of the point j of so many that are `kept`, evenly spaced among `count`."""
    return (2 * j + 1) * count // (2 * kept)


@inlined
def skip_present(weights: Any, row: int, count: int) -> int:
    """The row after the next `count` that have weight. So many rows hold no more than that, so they
    can be counted with no branch."""
    while count > 0:
        stop = row + count
        for i in range(row, stop):
            count -= weights[i] > 0
        row = stop
    return row


@compiled
def _gather_rows(cloud: Cloud, d: int, present: int, run: int, sample: Cloud) -> None:
    """The runs lie among the points with weight as they would if there were no others."""
    row, passed, kept, is_weighted = 0, 0, 0, has_weights(cloud)
    for j in range(sample.length if run == 1 else SIZE):
        if sample.length < present:
            first = (
                single_row(j, present, sample.length)
                if run == 1
                else _first_row(j, data_of(_SHARES), present, run)
            )
            row = skip_present(cloud.weights, row, first - passed) if is_weighted else first
            passed = first + run
        while kept < smaller((j + 1) * run, sample.length):  # the next overwrites an absent point
            for axis in range(d):
                sample.points[kept * d + axis] = cloud.points[row * d + axis]
            if is_weighted:
                sample.weights[kept] = cloud.weights[row]
            row, kept = row + 1, kept + (not is_weighted or cloud.weights[row] > 0)


@compiled
def _keep(cloud: Cloud, d: int, present: int, is_flat: bool, block: Floats) -> None:
    run = run_length(present, is_flat)
    count = smaller(present, SIZE * run)
    block[0], block[1] = count, has_weights(cloud)
    sample = open_sample(block, d)
    if present < cloud.length:
        _gather_rows(cloud, d, present, run, sample)
    else:
        _gather(cloud.points, d, present, run, sample.points)
        if has_weights(cloud):
            _gather(cloud.weights, 1, present, run, sample.weights)
    if count < present and are_slices(sample.points, count, d):
        _gather_rows(cloud, d, present, 1, sample)


@inlined
def keep_sample(cloud: Cloud, d: int, present: int, block: Floats) -> None:
    """Write the sample of a cloud in which `present` points have weight."""
    _keep(cloud, d, present, False, block)


@entry(INT(INT, TABLE, ARRAY, TABLE, INT, ARRAY, ARRAY, INT))
def solve_and_sample(
    address: int,
    points: Any,
    weights: Any,
    errors: Any,
    remote: int,
    options: Any,
    memory: Any,
    size: int,
) -> Any:
    """As `solve_one`, for points at hand. Their sample follows the `size` floats of the result."""
    model, result = function_table_at(address), data_of(memory)
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], remote)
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
