"""Drop the pieces that only lead from clump to clump, since any few clumps lie on some curve."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, after, data_of
from ...jit.scalars import larger
from ...jit.types import INTEGER_ARRAY, TABLE, VOID
from ...jit.vectors import Vec, join
from .members import rows_by_piece
from .moments import least_variance, point_at, spread_of
from .pieces import PARAMETERS, PRICES, Rows, moments_at, open_table, piece_at

# All lengths are in deviations of the piece's noise.
_CLOSE, _CLOSE_LENGTH = 2.0, 2.8  # two points, and the length of curve that is so close to one
_CLUMP = 4.4  # the length that a round clump occupies, by that measure
_BAND_WIDTH = 6.0
_PAIRED = 64  # points of a piece, whose pairs give the length that it occupies to a tenth
_UNBROKEN = 0.7  # of a piece's length: if its points occupy more, they lie in no clumps
_LINE_LENGTH, _RING_LENGTH = math.sqrt(12), 2 * math.pi  # over the root of the spread


@inlined
def _length_of(moments: Vec) -> float:
    """Of a curve with these moments; right for a line and a ring, and near enough between."""
    least = least_variance(moments[3], moments[4], moments[5])
    roundness = least / (moments[3] + moments[5] - least)
    return math.sqrt(spread_of(moments)) * (
        _LINE_LENGTH + roundness * (_RING_LENGTH - _LINE_LENGTH)
    )


@inlined
def _occupied(points: Floats, rows: Integers, count: int, deviation: float) -> float:
    """The length without gaps, from the share of pairs that are close, less its standard error."""
    stride, pairs, close = count // _PAIRED + 1, 0.0, 0.0
    for i in range(0, count, stride):
        for j in range(0, i, stride):
            apart = point_at(points, rows[i]) - point_at(points, rows[j])
            pairs, close = pairs + 1, close + (apart @ apart < (_CLOSE * deviation) ** 2)
    return _CLOSE_LENGTH * pairs / (close - math.sqrt(close))


@entry(VOID(TABLE, TABLE, INTEGER_ARRAY, INTEGER_ARRAY))
def _drop(table: Any, points: Any, rows: Any, limits: Any) -> None:
    pieces, bounds = open_table(table), data_of(limits)
    for index in range(pieces.rows):
        piece, own = piece_at(pieces, index), after(data_of(rows), bounds[index])
        if piece.count == 0:
            continue
        deviation = math.sqrt(piece.core * piece.variance)
        length = _length_of(moments_at(pieces, index)) / deviation
        occupied = _occupied(data_of(points), own, bounds[index + 1] - bounds[index], deviation)
        # A clump tells as much as one point: that it lies in the band, and not anywhere nearby.
        spare = occupied / _CLUMP - join(PARAMETERS)[piece.kind]
        evidence = spare * math.log(larger(length / _BAND_WIDTH, 1.0))
        if occupied < _UNBROKEN * length and evidence < join(PRICES)[piece.kind]:
            piece.count = 0


def drop_clumps(table: Array, points: Array, owners: Rows) -> None:
    _drop.run(table, points, *rows_by_piece(owners, np.arange(len(table)), len(table)))
