"""Split contours whose points may lie closer together than their noise is wide.

A short stretch of such a contour is a cloud, whose shape is that of the noise: a lidar's is drawn
out along its rays, and wider on far walls. The means of short runs keep all that the points say
about the contour, and lie clearly one after another. So those are split.
"""

from typing import Any

import numpy as np

from ....data.arrays import Array
from ....jit.compiler import entry
from ....jit.memory import data_of
from ....jit.scalars import larger, smaller
from ....jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE, VOID
from ....jit.vectors import join, norm, store
from ..kinds import Kinds
from ..moments import LINE, point_at, squared_distance
from ..pieces import NOBODY, Chains, Rows, curve_at, named_columns, open_table, spreads_of
from .chain_noise import NOISE_SIZE, SPAN, STEP, surveyed
from .splitting import split_chains, split_surveyed

_DENSE = 16  # a span at which points lie under half their noise apart
_RUNS_A_SPAN = 2  # which makes a run two to four times as long as the noise
_REACH = 5.0  # times the jitter: ten to fifteen deviations
_MEMORY = 16.0  # points over which the jitter is averaged
# The least spread over variance. Under it, least squares on the points themselves is misled by
# their noise: a line six deviations long turns, and the radius of an arc grows by several percent.
_STOUTEST_LINE, _STOUTEST_ARC = 3.0, 12.0


@entry(INT(TABLE, INTEGER_ARRAY, INTEGER_ARRAY, TABLE, INTEGER_ARRAY, INTEGER_ARRAY))
def _average(points: Any, rows: Any, spans: Any, noises: Any, lengths: Any, runs: Any) -> int:
    """Put the means in place of the path, and their spans in place of its own. Write each row's
    run, and give the number of runs.

    A run ends early at a point that is farther from its mean than the noise there reaches: at a
    leap, or where points are sparse. That noise shows as jitter, the change from move to move.
    """
    path, ends, found = data_of(points), data_of(spans), 0
    for chain in range(lengths.size):
        index, stop, longest = ends[2 * chain], ends[2 * chain + 1], data_of(lengths)[chain]
        step, ends[2 * chain] = data_of(noises)[NOISE_SIZE * chain + STEP], found
        jitter, last, last_move = step, point_at(path, index), join(0.0, 0.0)
        while index < stop:
            origin, total, count = point_at(path, index), join(0.0, 0.0), 0
            while index < stop and count < longest:
                offset = point_at(path, index) - origin
                if norm(offset * float(count) - total) > _REACH * jitter * count:
                    break
                move, last = point_at(path, index) - last, point_at(path, index)
                change = smaller(norm(move - last_move), _REACH * larger(jitter, step))
                last_move = move
                jitter += (change - jitter) / _MEMORY
                data_of(runs)[data_of(rows)[index]] = found
                total, count, index = total + offset, count + 1, index + 1
            store(path, 2 * found, origin + total / float(count))
            found += 1
        ends[2 * chain + 1] = found
    return found


@entry(VOID(TABLE, TABLE, INTEGER_ARRAY, ARRAY))
def _sum_squares(table: Any, points: Any, owners: Any, sums: Any) -> None:
    for row in range(owners.size):
        index, point = data_of(owners)[row], point_at(data_of(points), row)
        if index != NOBODY:
            data_of(sums)[index] += squared_distance(curve_at(open_table(table), index), point)


def _take_noise(table: Array, points: Array, owners: Rows) -> None:
    """Give pieces of means the variance of the points themselves."""
    columns, sums = named_columns(table), np.zeros(len(table))
    _sum_squares.run(table, points, owners, sums)
    counts = np.bincount(owners - NOBODY, minlength=len(table) + 1)[1:]
    columns["variance"] = variances = np.fmax(columns["variance"], sums / counts.clip(1))
    stoutest = np.where(columns["kind"] == LINE, _STOUTEST_LINE, _STOUTEST_ARC)
    columns["count"] *= spreads_of(table) > stoutest * variances


def split_contours(
    kinds: Kinds, rules: Array, points: Array, chains: Chains, closure: int
) -> tuple[Array, Rows]:
    """As `split_chains`, with each piece of a kind that was asked for."""
    path, noises = surveyed(rules, points, chains)
    is_dense = noises[:, SPAN] >= _DENSE
    if not is_dense.any():
        table, owners = split_surveyed(rules, path, noises, chains, closure, len(points))
        kinds.settle(rules, table)
        return table, owners
    lengths = np.where(is_dense, noises[:, SPAN] // _RUNS_A_SPAN, 1).astype(np.int64)
    (rows, spans), runs = chains, np.full(len(points), NOBODY)
    count = _average.run(path, rows, spans, noises, lengths, runs)
    table, labels = split_chains(rules, path[:count], (np.arange(count), spans), closure)
    kinds.settle(rules, table)
    owners = np.append(labels, NOBODY)[runs]
    _take_noise(table, points, owners)
    return table, owners
