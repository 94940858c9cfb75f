"""Look at all the points for those that lie outside a shape's level, and those that touch it."""

import functools
import math
from typing import Any

from ..jit.calls import caller
from ..jit.compiler import address_of, compiled, entry, inlined
from ..jit.memory import Floats, after, bits_of, copy, data_of, no_floats, scratch
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, FLOATS, INT, TABLE
from ..jit.vectors import accumulate
from ..solvers.linalg import EPSILON
from ..solvers.state import Cloud, call_pass, function_table_at
from .working_set import admit
from .workspace import (
    BOUND,
    FRAME,
    HIGH,
    LEVEL,
    LOW,
    SCALE,
    SQUARES,
    STRATA,
    TOUCHING,
    Workspace,
    excess,
)

BLOCK = 512  # distances at a time, a power of two: they stay in the nearest cache

_USUAL_STRATA = 16  # they offer 32 points, a few times as many as touch
_SHORTEST_RUN = 16  # of rows; two points from each of shorter ones would be most of the points
_MAGNITUDE = 2**63 - 1  # the bits of a float but its sign
_OUTSIDE = 2  # roundings beyond the level; the same point may be measured with other last digits
_TOUCH = 256  # roundings short of the level, to allow for its solving
_INPUT_ROUNDING = 2 * EPSILON  # of a coordinate as the user holds it, relative

_SCAN = INT(INT, FLOATS, INT, INT, FLOATS, FLOATS, FLOATS)
_call_scan = caller(_SCAN)


@inlined
def _extremes(distances: Floats, count: int, unit: float) -> tuple[int, int, float]:
    """Where the lowest and the highest are, and the sum of their squares in this unit.

    Integers that sort as the floats do, with the place in their last bits, let this vectorise.
    """
    low, high, squares = _MAGNITUDE + 0, -_MAGNITUDE, 0.0  # a bare constant could not change
    for i in range(count):
        distance = distances[i] * unit
        bits = bits_of(distance)
        key = (bits ^ (bits >> 63 & _MAGNITUDE)) & -BLOCK | i
        low, high = smaller(low, key), larger(high, key)
        squares = accumulate(squares, distance * distance)
    return low & BLOCK - 1, high & BLOCK - 1, squares


def _scan(
    table: int,
    points: Floats,
    length: int,
    run: int,
    query: Floats,
    report: Floats,
    contacts: Floats,
) -> int:
    """Write the rows at or beyond the query's limits to `contacts`, and return their number.

    The report has the sum of the squared distances. Then, for each run of rows, it has the lowest
    and the highest point: its distance and its coordinates.
    """
    model, distances = function_table_at(table), scratch(BLOCK)
    d, frame, touching, start = model.dimension, after(query, FRAME), 0, 0
    unit, report[0] = 1 / frame[d], 0.0
    while start < length:
        stratum, block = start // run, after(points, start * d)
        count = smaller(BLOCK, smaller((stratum + 1) * run, length) - start)
        cloud = Cloud(block, no_floats(), no_floats(), count, 0)
        call_pass(model.distances, cloud, frame, after(frame, 2 * d + 1), distances)
        low, high, squares = _extremes(distances, count, unit)
        report[0] += squares
        for side in range(2):
            i, row = high if side else low, after(report, 1 + (2 * stratum + side) * (1 + d))
            if start == stratum * run or (distances[i] * unit > row[0]) == (side == 1):
                row[0] = distances[i] * unit
                copy(after(block, i * d), after(row, 1), d)
        if distances[low] * unit <= query[LOW] or distances[high] * unit >= query[HIGH]:
            for i in range(count):
                if not query[LOW] < distances[i] * unit < query[HIGH]:
                    contacts[touching] = start + i
                    touching += 1
        start += count
    return touching


@functools.cache
def scan_address() -> int:
    return address_of(_scan, _SCAN, vectorize=True)


@entry(INT(INT, INT, TABLE, INT, ARRAY, ARRAY, ARRAY))
def scan_chunk(
    routine: int, table: int, points: Any, run: int, query: Any, report: Any, contacts: Any
) -> Any:
    asked, told, rows = data_of(query), data_of(report), data_of(contacts)
    return _call_scan(routine, table, data_of(points), points.shape[0], run, asked, told, rows)


@inlined
def _run_length(count: int) -> int:
    """The dearer a pass is, the more points it should bring in."""
    usual = smaller(larger(count // _USUAL_STRATA + 1, _SHORTEST_RUN), 2 * BLOCK)
    return larger(usual, count // STRATA + 1)


@compiled
def find_violators(
    work: Workspace, cloud: Cloud, fields: Floats, level: float, contacts: Floats
) -> bool:
    """Scan all the points against a shape and its level. False if one is not finite."""
    d, query, slack = work.dimension, work.query, _TOUCH * work.rounding
    for axis in range(d):
        slack += _INPUT_ROUNDING * abs(work.frame[axis]) / work.frame[d]
    query[LOW] = slack - level if work.lower < 0 else -math.inf
    query[HIGH] = level - slack if work.upper > 0 else math.inf
    query[BOUND] = level + _OUTSIDE * work.rounding
    copy(work.frame, after(query, FRAME), 2 * d + 1)
    copy(fields, after(query, FRAME + 2 * d + 1), work.size)
    run = cloud.length if work.is_whole else _run_length(cloud.length)
    work.strata = (cloud.length + run - 1) // run
    work.touching = _call_scan(
        work.scan, work.table, cloud.points, cloud.length, run, query, work.report, contacts
    )
    return work.report[0] < math.inf


@compiled
def admit_extremes(work: Workspace, only_outside: bool) -> bool:
    """Add points from the last pass's report to the working set. False if there are none."""
    is_any = False
    for slot in range(2 * work.strata):
        row = after(work.report, 1 + slot * (1 + work.dimension))
        if not only_outside or excess(work, row[0]) > work.query[BOUND]:
            admit(work, after(row, 1))
            is_any = True
    return is_any


@inlined
def summarize(work: Workspace, level: float, answer: Floats) -> None:
    """Write what the last pass tells of the answer."""
    answer[SCALE] = work.frame[work.dimension]
    answer[LEVEL], answer[SQUARES] = level * answer[SCALE], work.report[0]
    answer[TOUCHING] = work.touching
