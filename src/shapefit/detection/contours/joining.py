"""Join the pieces of one shape, across gaps and from different chains."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, Matrix, data_of
from ...jit.scalars import larger
from ...jit.types import ARRAY, BOOL, INTEGER_ARRAY, TABLE
from ...jit.vectors import Vec, components, join, load, norm
from .chains import WIDEST_GAP
from .moments import (
    LINE,
    centroid_of,
    combined,
    is_whole,
    least_variance,
    mean_square,
    point_at,
    spread_of,
)
from .pieces import (
    BREAK_PRICE,
    NOBODY,
    Rows,
    Rules,
    curve_at,
    lies_between_rows,
    merge,
    merge_gain,
    moments_at,
    named_columns,
    open_table,
    piece_at,
    rules_at,
)

_REACH = 7.0  # times a piece's rms size: from an arc of 60° to the other side of its circle
_LOOP_REACH = 1.5  # the same for a piece that goes all round: to the ends of its long axis
_DRIFT = 0.5  # of the distance between two pieces: how far the curve of one may miss the other
_SLIGHT_GAP = 0.08  # of the pieces' lengths: this is bridged however dense their points
# Pieces are sorted along this direction. It is oblique, since each would try all the others in a
# row that lay across it, and rows follow the axes and diagonals.
_SWEEP = np.array([math.cos(0.4), math.sin(0.4)])
_FLAT = 0.002  # the share of the spread that lies across an arc of 20°


class _Layout(NamedTuple):
    """Where the pieces lie."""

    in_order: Integers  # those that have points, in the order of their centroids
    places: Floats  # of those centroids, along `_SWEEP`
    length: int
    boxes: Floats  # for every piece, the largest x, y, -x and -y of its points


@inlined
def _widen(boxes: Floats, index: int, other: Vec) -> None:
    for k in range(4):
        boxes[4 * index + k] = larger(boxes[4 * index + k], other[k])


@inlined
def _is_straight(rules: Rules, pieces: Matrix, index: int) -> bool:
    return piece_at(pieces, index).kind == LINE or lies_between_rows(
        rules, moments_at(pieces, index)
    )


@inlined
def _are_parted(rules: Rules, pieces: Matrix, boxes: Floats, a: int, b: int) -> bool:
    """Whether a wide gap lies between two pieces that together are nearly straight, or that each
    are: opposite sides of a rectangle lie on a circle too. Of two such sides, the larger, a, may
    have taken a corner and seem bent. An arc shows where it goes on, so no gap parts it."""
    right, top, left, bottom = components(load(boxes, 4 * a, 4))
    its_right, its_top, its_left, its_bottom = components(load(boxes, 4 * b, 4))
    gap = larger(
        larger(-right - its_left, -left - its_right), larger(-top - its_bottom, -bottom - its_top)
    )
    length = larger(right + left, top + bottom) + larger(its_right + its_left, its_top + its_bottom)
    both = combined(moments_at(pieces, a), moments_at(pieces, b))
    is_flat = least_variance(both[3], both[4], both[5]) < _FLAT * (both[3] + both[5])
    is_alike = 2 * piece_at(pieces, b).count > piece_at(pieces, a).count
    is_side = is_alike and lies_between_rows(rules, moments_at(pieces, b))
    are_straight = _is_straight(rules, pieces, a) and _is_straight(rules, pieces, b)
    if not is_flat and (are_straight or is_side):
        return bool(gap > length / 2)
    return is_flat and gap > larger(WIDEST_GAP / both[0], _SLIGHT_GAP) * length


@inlined
def _may_join(pieces: Matrix, a: int, b: int, reach: float) -> bool:
    """A quick test: one of the two curves must pass near the other's points."""
    own, other = moments_at(pieces, a), moments_at(pieces, b)
    apart = norm(centroid_of(own) - centroid_of(other))
    if apart > reach:
        return False
    miss = _DRIFT * apart + 3 * math.sqrt(
        piece_at(pieces, a).variance + piece_at(pieces, b).variance
    )
    return (
        mean_square(other, curve_at(pieces, a)) < miss * miss
        or mean_square(own, curve_at(pieces, b)) < miss * miss
    )


@inlined
def _take_partner(rules: Rules, pieces: Matrix, layout: _Layout, rank: int) -> bool:
    """Merge into a piece the one that saves most, among those that are no larger."""
    a, places, start = layout.in_order[rank], layout.places, rank
    size = math.sqrt(spread_of(moments_at(pieces, a)))
    reach = size * (_LOOP_REACH if is_whole(curve_at(pieces, a)) else _REACH)
    while start > 0 and places[start - 1] >= places[rank] - reach:
        start -= 1
    best, best_kind, most, best_charged = a, 0, BREAK_PRICE, 0.0
    for other in range(start, layout.length):
        b = layout.in_order[other]
        if places[other] > places[rank] + reach:
            break
        if (
            b != a
            and 0 < piece_at(pieces, b).count <= piece_at(pieces, a).count
            and not (piece_at(pieces, a).is_traced and piece_at(pieces, b).is_traced)
            and _may_join(pieces, a, b, reach)
        ):
            kind, gain, charged = merge_gain(rules, pieces, a, b)
            if gain > most and not _are_parted(rules, pieces, layout.boxes, a, b):
                best, best_kind, most, best_charged = b, kind, gain, charged
    if best != a:
        merge(rules, pieces, a, best, best_kind, best_charged)
        _widen(layout.boxes, a, load(layout.boxes, 4 * best, 4))
    return best != a


@inlined
def _hand_over(pieces: Matrix, owners: Integers, count: int) -> None:
    """Point each merged piece, and each of its points, at the piece that now holds it."""
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        while piece_at(pieces, piece.parent).parent != piece.parent:
            piece.parent = piece_at(pieces, piece.parent).parent
    for row in range(count):
        if owners[row] != NOBODY:
            owners[row] = piece_at(pieces, owners[row]).parent


@entry(BOOL(ARRAY, TABLE, TABLE, INTEGER_ARRAY, INTEGER_ARRAY, ARRAY, TABLE, INTEGER_ARRAY))
def _sweep(
    options: Any,
    table: Any,
    points: Any,
    owners: Any,
    in_order: Any,
    places: Any,
    boxes: Any,
    ranks: Any,
) -> bool:
    rules, pieces, has_merged = rules_at(data_of(options)), open_table(table), False
    layout = _Layout(data_of(in_order), data_of(places), in_order.size, data_of(boxes))
    for row in range(owners.size):
        if data_of(owners)[row] != NOBODY:
            point = point_at(data_of(points), row)
            _widen(layout.boxes, data_of(owners)[row], join(point, -point))
    for k in range(ranks.size):
        rank = data_of(ranks)[k]
        while piece_at(pieces, layout.in_order[rank]).count and _take_partner(
            rules, pieces, layout, rank
        ):
            has_merged = True
    if has_merged:
        _hand_over(pieces, data_of(owners), owners.size)
    return has_merged


def join_pieces(rules: Array, table: Array, points: Array, owners: Rows) -> bool:
    """Let each piece take partners while that pays, the largest first. True if any did."""
    columns = named_columns(table)
    live = columns["count"].nonzero()[0]
    places = columns["moments"][live, 1:3] @ _SWEEP
    order, boxes = places.argsort(), np.full((len(table), 4), -np.inf)
    in_order = live[order]
    ranks = (-columns["count"][in_order]).argsort(kind="stable")
    return bool(_sweep.run(rules, table, points, owners, in_order, places[order], boxes, ranks))
