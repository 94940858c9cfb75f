"""The pool: the shuffled points on which a consensus search runs, and what they say of scale."""

import math
from typing import Any

import numpy as np

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    as_matrix,
    bits_of,
    clear,
    data_of,
    scratch,
)
from ..jit.records import RecordType, viewer_of
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID
from ..solvers.frames import power_of_two

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_MEDIAN_OF = 33
_JITTER = 0.35  # standard deviation of the background's blur, in spreads


class Hunt:
    """The settings and the progress of a consensus search. Lengths are in the user's units."""

    random: int  # the generator's state
    count: int  # of the pool
    background: int  # of the blurred points that follow it in its table
    spatial: int
    codimension: int
    freedom: int
    sample_size: int
    mode: int
    model: int
    tally: int  # the address of `scoring.tally_routine`
    callback: int
    max_trials: int
    has_limits: int
    given: float  # the user's threshold; zero to find one
    confidence: float
    min_share: float
    stop_rms: float
    significant: float  # the score that a shape needs, with no threshold
    luck: float  # the chance that a sample free of outliers also gives a usable shape
    spread: float  # median distance from the median
    rounding: float  # relative until the pool is prepared
    grid: float  # the step on which coordinates lie, or zero
    reach: float  # the band in which the background is counted; half the widest that is scored
    density: float  # of the background within `reach`, if it is known and not measured
    trials: int
    best_raw: float  # the best score before local optimisation
    best: float
    threshold: float
    inliers: int
    reached: float  # the confidence so far
    stopped: int  # by `stop_rms`, or by an error in Python


HUNT = RecordType(Hunt)
hunt_at = viewer_of(HUNT)


@inlined
def _scrambled(bits: int) -> int:
    """One step of Knuth's MMIX generator, whose high bits are the good ones."""
    return int(np.int64(np.uint64(bits) * _MULTIPLIER + _INCREMENT))


@inlined
def uniform(hunt: Hunt) -> float:
    hunt.random = _scrambled(hunt.random)
    return ((hunt.random >> 11) & (2**53 - 1)) * 2.0**-53


@inlined
def _is_new(points: Matrix, row: int, slots: Integers, mask: int) -> bool:
    """Enter a point into a hash set; False if an equal one is there."""
    key = 0
    for axis in range(points.columns):
        key = _scrambled(key ^ (key >> 29) ^ bits_of(points[row, axis] + 0.0))
    slot = (_scrambled(key ^ (key >> 32)) >> 32) & mask
    while slots[slot] != 0:
        same = True
        for axis in range(points.columns):
            same &= points[slots[slot] - 1, axis] == points[row, axis]
        if same:
            return False
        slot = (slot + 1) & mask
    slots[slot] = row + 1
    return True


@compiled
def _median(values: Floats, count: int) -> float:
    for i in range(count):
        below, equal = 0, 0
        for j in range(count):
            below += values[j] < values[i]
            equal += values[j] == values[i]
        if below <= count // 2 < below + equal:
            return values[i]
    return 0.0


@inlined
def _place(hunt: Hunt, pool: Matrix, frame: Floats) -> None:
    """A frame that outliers cannot drag away."""
    d, count = pool.columns, smaller(hunt.count, _MEDIAN_OF)
    values, farthest = scratch(_MEDIAN_OF), 0.0
    for axis in range(d):
        for i in range(count):
            values[i] = pool[i, axis]
        frame[axis] = _median(values, count)
        for i in range(count):
            values[i] = abs(values[i] - frame[axis])
        frame[d + axis] = power_of_two(_median(values, count))
        farthest = larger(farthest, abs(frame[axis]) if axis < hunt.spatial else 0.0)
    for i in range(count):
        values[i] = 0.0
        for axis in range(hunt.spatial):
            values[i] = math.hypot(values[i], pool[i, axis] - frame[axis])
    hunt.spread = _median(values, count)
    for i in range(count if hunt.spread == 0 else 0):
        hunt.spread = larger(hunt.spread, values[i])
    for axis in range(hunt.spatial):
        frame[d + axis] = power_of_two(hunt.spread)
    frame[2 * d] = 1.0
    hunt.rounding *= farthest + 2 * hunt.spread


@inlined
def _grid_step(hunt: Hunt, pool: Matrix) -> float:
    """The finest of the axes' steps, by Euclid's algorithm; zero if an axis has none."""
    finest = math.inf
    for axis in range(hunt.spatial):
        step = 0.0
        for i in range(1, smaller(hunt.count, 256)):
            gap = abs(pool[i, axis] - pool[0, axis])
            step = gap if step == 0 else step
            while step > 0:
                rest = abs(gap - step * math.floor(gap / step + 0.5))
                if not rest > 0.01 * step:
                    break
                gap, step = step, rest
                if step < 1e-4 * hunt.spread:
                    return 0.0
        finest = smaller(finest, step) if step > 0 else finest
    return finest if finest < math.inf else 0.0


@entry(VOID(INTEGER_ARRAY, TABLE, INTEGER_ARRAY, INTEGER_ARRAY, TABLE, ARRAY))
def prepare_pool(record: Any, given: Any, order: Any, slots: Any, table: Any, frame: Any) -> None:
    """Shuffle the points into `table`, noting their rows in `order`.

    With no threshold given, repeats are dropped, since they would pass for a consensus, and
    blurred copies follow: clutter with the data's own density and none of its shapes.
    `slots` has a power of two for its size.
    """
    hunt, rows, d = hunt_at(data_of(record)), data_of(order), given.shape[1]
    points, pool = (
        as_matrix(data_of(given), given.shape[0], d),
        as_matrix(data_of(table), table.shape[0], d),
    )
    hunt.count = 0
    clear(data_of(slots), slots.size)
    for row in range(points.rows):
        if hunt.given > 0 or _is_new(points, row, data_of(slots), slots.size - 1):
            place = int(uniform(hunt) * (hunt.count + 1))
            rows[hunt.count] = rows[place]
            rows[place] = row
            hunt.count += 1
    for i in range(hunt.count):
        for axis in range(d):
            pool[i, axis] = points[rows[i], axis]
    _place(hunt, pool, data_of(frame))
    hunt.grid, hunt.reach = _grid_step(hunt, pool), _JITTER * hunt.spread / 2
    width = math.sqrt(12) * _JITTER * hunt.spread
    for i in range(hunt.background):
        for axis in range(d):
            blur = width * (uniform(hunt) - 0.5) if axis < hunt.spatial else 0.0
            pool[hunt.count + i, axis] = pool[i % hunt.count, axis] + blur
