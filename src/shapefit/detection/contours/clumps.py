"""Drop the pieces that only lead from clump to clump, since any few clumps lie on some curve."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, after, data_of
from ...jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID
from .members import rows_by_piece
from .moments import point_at
from .pieces import (
    PARAMETERS,
    PRICES,
    Rows,
    deviations_of,
    named_columns,
)

# All lengths are in deviations of the piece's noise.
_CLOSE, _CLOSE_LENGTH = 2.0, 2.8  # two points, and the length of curve that is so close to one
_CLUMP = 4.4  # the length that a round clump occupies, by that measure
_BAND_WIDTH = 6.0
_PAIRED = 64  # points of a piece, whose pairs give the length that it occupies to a tenth
_UNBROKEN = 0.7  # of a piece's length: if its points occupy more, they lie in no clumps


@inlined
def _occupied(points: Floats, rows: Integers, count: int, deviation: float) -> float:
    """The length without gaps, from the share of pairs that are close, less its standard error."""
    stride, pairs, close = count // _PAIRED + 1, 0.0, 0.0
    for i in range(0, count, stride):
        for j in range(0, i, stride):
            apart = point_at(points, rows[i]) - point_at(points, rows[j])
            pairs, close = pairs + 1, close + (apart @ apart < (_CLOSE * deviation) ** 2)
    return _CLOSE_LENGTH * pairs / (close - math.sqrt(close))


@entry(VOID(TABLE, INTEGER_ARRAY, INTEGER_ARRAY, ARRAY, ARRAY))
def _measure(points: Any, rows: Any, limits: Any, deviations: Any, out: Any) -> None:
    bounds = data_of(limits)
    for k in range(out.size):
        own, count = after(data_of(rows), bounds[k]), bounds[k + 1] - bounds[k]
        data_of(out)[k] = _occupied(data_of(points), own, count, data_of(deviations)[k])


def _lengths(moments: Array) -> Array:
    """From the spread: right for a line and a ring, and near enough between."""
    counts, xx, xy, yy = moments[:, [0, 3, 4, 5]].T
    gap = np.hypot(xx - yy, 2 * xy)
    roundness = (xx + yy - gap) / (xx + yy + gap)
    factors = math.sqrt(12) * (1 - roundness) + 2 * math.pi * roundness
    return np.asarray(factors * np.sqrt((xx + yy) / counts))


def drop_clumps(table: Array, points: Array, owners: Rows) -> None:
    """A clump tells as much as one point: that it lies in the band, and not anywhere nearby."""
    columns = named_columns(table)
    live = columns["count"].nonzero()[0]
    deviations, occupied = deviations_of(table)[live], np.empty(len(live))
    _measure.run(points, *rows_by_piece(owners, live, len(table)), deviations, occupied)
    kinds, lengths = columns["kind"][live], _lengths(columns["moments"][live]) / deviations
    evidence = (occupied / _CLUMP - np.take(PARAMETERS, kinds)) * np.log(lengths / _BAND_WIDTH)
    is_chance = (occupied < _UNBROKEN * lengths) & (evidence < np.take(PRICES, kinds))
    columns["count"][live[is_chance]] = 0
