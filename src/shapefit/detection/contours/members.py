"""Decide which points belong to which piece."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import compiled, entry, inlined
from ...jit.memory import Floats, Integers, Matrix, data_of, is_null
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, FLOAT, INTEGER_ARRAY, TABLE, VOID
from .chains import NEIGHBOUR_TABLE, NONE
from .moments import LINE, level_at, moments_of, point_at, squared_distance
from .pieces import (
    NOBODY,
    Rows,
    Rules,
    cheapest,
    curve_at,
    open_table,
    piece_at,
    price_of,
    rules_at,
    set_fit,
    squared_band,
    variance_of,
)

_NO_NORMALS, _NO_REACHES = np.empty((0, 2)), np.empty(0)
_FARTHEST = 2.5  # radii of a member's neighbourhood, or about ten point spacings
_NORMAL_COSINE = math.cos(math.radians(35))  # between a point's normal and its curve's
# Pieces that share a stretch of a thick curve each take the points that suit them, and so seem
# sharper than they are. Counted as this many points, they still merge.
_MOST_INDEPENDENT = 60
_CORE_SAMPLE = 1024  # points, which give the width of a peak to 3%
_TAILS, _DOUBT = 1.0, 2.0  # on that width squared: for long tails, and over the root of the count
_LEAST_CORE = 0.02  # of the floor, which a chain through clutter overstates
_TRIED = NOBODY - 1  # the owner, for a while, of a free point that found no piece


class _Cloud(NamedTuple):
    points: Floats
    normals: Floats  # null if none were given
    owners: Integers
    neighbours: Integers
    width: int  # neighbours a point
    reaches: Floats  # the radius of each point's neighbourhood; null if neighbours touch


@inlined
def _depth(pieces: Matrix, index: int, cloud: _Cloud, row: int) -> float:
    """A point's squared distance as a share of the band's; over one if it cannot belong."""
    curve = curve_at(pieces, index)
    value, gradient = level_at(curve, point_at(cloud.points, row))
    slope, band = gradient @ gradient, piece_at(pieces, index).band
    if not is_null(cloud.normals):
        along = gradient @ point_at(cloud.normals, row)
        if along * along < _NORMAL_COSINE**2 * slope:  # never so for NaN, which means unknown
            return math.inf
    # The squared slope half way to the curve. That at the point puts a stout ring's inside too far.
    slope = larger(slope - (curve[2] + curve[4]) * value, slope / 2)
    return value * value / (slope * band * band)


@inlined
def _admit(pieces: Matrix, index: int, depth: float) -> int:
    piece = piece_at(pieces, index)
    if not depth <= 1:
        return NOBODY
    piece.outermost = larger(piece.outermost, depth)
    return index


@inlined
def _set_bands(rules: Rules, pieces: Matrix, widening: float) -> None:
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        piece.band = widening * math.sqrt(squared_band(rules, piece)) if piece.count else 0.0
        piece.outermost = 0.0


@inlined
def _is_within_reach(cloud: _Cloud, row: int, member: int) -> bool:
    """The end of a curve is a neighbour of clutter far beyond it, but not the other way round."""
    if is_null(cloud.reaches):
        return True
    offset = point_at(cloud.points, row) - point_at(cloud.points, member)
    return offset @ offset <= (_FARTHEST * cloud.reaches[member]) ** 2


@compiled
def _best_owner(pieces: Matrix, cloud: _Cloud, row: int, around: int) -> int:
    """Of the pieces that own a neighbour of `around`, the one that suits a point best, if any."""
    best, tried, least = NOBODY, NOBODY, 1.0
    for slot in range(around * cloud.width, (around + 1) * cloud.width):
        index = NOBODY if cloud.neighbours[slot] == NONE else cloud.owners[cloud.neighbours[slot]]
        if (
            index >= 0
            and index != tried
            and _is_within_reach(cloud, row, int(cloud.neighbours[slot]))
        ):
            depth, tried = _depth(pieces, index, cloud, row), index
            if depth <= least:
                best, least = index, depth
    return NOBODY if best == NOBODY else _admit(pieces, best, least)


@inlined
def _flood(pieces: Matrix, cloud: _Cloud, stack: Integers, waiting: int) -> None:
    """Each free point joins a neighbour's piece if it can. Its own neighbours then try again.

    Among scattered points a piece also leaps one that is not its own, as where curves cross.
    """
    neighbours, owners, leaps = cloud.neighbours, cloud.owners, not is_null(cloud.reaches)
    while waiting > 0:
        row, waiting = stack[waiting - 1], waiting - 1
        first, owner = row * cloud.width, _best_owner(pieces, cloud, row, row)
        for slot in range(first, first + cloud.width if leaps else 0):
            if owner == NOBODY and neighbours[slot] != NONE:
                owner = _best_owner(pieces, cloud, row, int(neighbours[slot]))
        owners[row] = _TRIED if owner == NOBODY else owner
        for slot in range(first, first + cloud.width if owner != NOBODY else 0):
            if neighbours[slot] != NONE and owners[neighbours[slot]] == _TRIED:
                owners[neighbours[slot]], stack[waiting] = NOBODY, neighbours[slot]
                waiting += 1


@entry(
    VOID(ARRAY, TABLE, TABLE, TABLE, INTEGER_ARRAY, NEIGHBOUR_TABLE, ARRAY, FLOAT, INTEGER_ARRAY)
)
def _claim(
    rules: Any,
    table: Any,
    points: Any,
    normals: Any,
    labels: Any,
    near: Any,
    reaches: Any,
    widening: float,
    room: Any,
) -> None:
    pieces, owners, stack, waiting = open_table(table), data_of(labels), data_of(room), 0
    cloud = _Cloud(
        data_of(points), data_of(normals), owners, data_of(near), near.shape[1], data_of(reaches)
    )
    _set_bands(rules_at(data_of(rules)), pieces, widening)
    for row in range(labels.size):
        if owners[row] != NOBODY:
            index = owners[row]
            owners[row] = _admit(pieces, index, _depth(pieces, index, cloud, row))
        stack[waiting] = row
        waiting += owners[row] == NOBODY
    _flood(pieces, cloud, stack, waiting)
    for row in range(labels.size):
        owners[row] = larger(owners[row], NOBODY)


def claim(
    rules: Array,
    table: Array,
    points: Array,
    owners: Rows,
    neighbours: NDArray[np.int32],
    normals: Array | None = None,
    reaches: Array | None = None,
    widening: float = 1.0,
) -> None:
    """Let each piece give up the points outside its band, and take the free ones it reaches."""
    reaches = _NO_REACHES if reaches is None else reaches
    normals = _NO_NORMALS if normals is None else normals
    _claim.run(
        rules, table, points, normals, owners, neighbours, reaches, widening, np.empty_like(owners)
    )


@entry(VOID(INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY))
def _sort_by_place(labels: Any, numbers: Any, limits: Any, ordered: Any) -> None:
    """A counting sort. `limits` starts as zeros, and has two more entries than there are places."""
    owners, places, bounds = data_of(labels), data_of(numbers), data_of(limits)
    for row in range(labels.size):
        bounds[places[owners[row] - NOBODY] + 2] += 1
    for place in range(1, limits.size):
        bounds[place] += bounds[place - 1]
    for row in range(labels.size):
        place = places[owners[row] - NOBODY] + 1
        data_of(ordered)[bounds[place]] = row
        bounds[place] += 1


def rows_by_piece(owners: Rows, chosen: Rows, count: int) -> tuple[Rows, Rows]:
    """The rows of these pieces, of `count`, one piece after another, and their bounds."""
    places, bounds = np.full(count + 1, len(chosen)), np.zeros(len(chosen) + 3, np.int64)
    places[chosen - NOBODY], rows = np.arange(len(chosen)), np.empty_like(owners)
    _sort_by_place.run(owners, places, bounds, rows)
    return rows[: bounds[len(chosen)]], bounds[: len(chosen) + 1]


@inlined
def _core_of(pieces: Matrix, index: int, points: Floats, first: int, stop: int) -> float:
    """Clutter in a band widens it, which lets in more. Weights of the noise's own bell halve a
    normal variance, and leave far less of a sharp peak on an even ground. The bell is that of the
    last round's core, so the rounds close in on the peak."""
    piece, curve, weights, squares = piece_at(pieces, index), curve_at(pieces, index), 0.0, 0.0
    for i in range(first, stop, (stop - first) // _CORE_SAMPLE + 1):
        square = squared_distance(curve, point_at(points, i)) / (piece.core * piece.variance)
        weight = math.exp(-square / 2)
        weights, squares = weights + weight, squares + weight * square
    core = piece.core * 2 * squares / weights * (_TAILS + _DOUBT / math.sqrt(weights))
    return smaller(core, 1.0)


@entry(VOID(ARRAY, TABLE, TABLE, INTEGER_ARRAY))
def _refit(options: Any, table: Any, points: Any, limits: Any) -> None:
    rules, pieces, bounds = rules_at(data_of(options)), open_table(table), data_of(limits)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        if piece.count > 0:
            moments = moments_of(data_of(points), bounds[index], bounds[index + 1])
            kind, before = piece.kind, piece.variance
            piece.weight = smaller(piece.weight, _MOST_INDEPENDENT / moments[0])
            plainest = cheapest(rules, moments, piece.floor, piece.weight)[0]
            has_straightened = plainest == LINE and moments[0] > _MOST_INDEPENDENT
            is_open = piece.price != rules.fillet_price or has_straightened
            if (is_open and not piece.is_traced) or variance_of(moments, kind)[1] == math.inf:
                kind, piece.price = plainest, price_of(rules, plainest)
            set_fit(pieces, index, moments, kind)
            piece.charged *= piece.variance / before
            piece.core = smaller(piece.core * larger(before / piece.variance, 1.0), 1.0)
            core = _core_of(pieces, index, data_of(points), bounds[index], bounds[index + 1])
            least = smaller(larger(_LEAST_CORE * piece.floor, 2 * rules.rounding), piece.floor)
            piece.core = larger(core, least / piece.variance)


def refit(rules: Array, table: Array, points: Array, owners: Rows) -> None:
    """Fit each piece to the points that it now owns, and choose its kind again."""
    rows, bounds = rows_by_piece(owners, np.arange(len(table)), len(table))
    _refit.run(rules, table, points.take(rows, 0), bounds)
