"""Polish the pieces of one chain: move their breaks to the best point, merge neighbours, put in
fillets, and drop scraps."""

import math

from ....jit.compiler import compiled, inlined
from ....jit.memory import Floats, Matrix, copy, row_of
from ....jit.scalars import larger, smaller
from ..moments import moments_of, point_at, squared_distance
from ..pieces import (
    PIECE_SIZE,
    Rules,
    cheapest,
    curve_at,
    merge,
    merge_gain,
    piece_at,
    squared_band,
    start_piece,
)
from .fillets import round_corners
from .partition import JUMP_PRICE, is_leap

_OUTSIDE = 1.5  # of the squared band: a point beyond this is simply not on the piece
_MARGIN = 8  # a piece's ends, of one point in so many, may belong to its neighbours
# Blur rounds a corner over this many times its own length, and by this share of it. An arc that
# lies deeper than the last, in steps, is a fillet whatever the noise.
_BLUR_LENGTH, _BLUR_DEPTH, _DEEPEST_BLUR = 6.0, 0.5, 1.5
_SCRAP = 6.0  # points that may make a piece across a sharp corner by chance


@compiled
def _refit(rules: Rules, path: Floats, pieces: Matrix, count: int, trusts_ends: bool) -> int:
    """Fit each piece to its points, and close the ranks. Returns how many are left."""
    kept = 0
    for k in range(count):
        first, stop = piece_at(pieces, k).first, piece_at(pieces, k).stop
        margin = 0 if trusts_ends else larger(stop - first - _MARGIN // 2, 0) // _MARGIN
        moments = moments_of(path, first + margin, stop - margin)
        kind = cheapest(rules, moments, rules.floor, rules.weight)[0]
        start_piece(rules, pieces, kept, moments, kind)
        piece_at(pieces, kept).first, piece_at(pieces, kept).stop = first, stop
        kept += piece_at(pieces, kept).count > 0
    return kept


@inlined
def _slide(rules: Rules, path: Floats, pieces: Matrix, a: int, b: int) -> None:
    """Move the end of piece a and the start of the next, b, to where the points agree best."""
    early, late = piece_at(pieces, a), piece_at(pieces, b)
    low, high = (early.first + early.stop + 1) // 2, (late.first + late.stop) // 2
    early_curve, late_curve = curve_at(pieces, a), curve_at(pieces, b)
    band = larger(squared_band(rules, early), squared_band(rules, late))
    # The least misfit so far, if the last point is on piece a, on neither, or on piece b.
    on_early, on_neither, on_late, stop = 0.0, 0.0, 0.0, low
    early.stop, late.first = low, low
    for i in range(low, high):
        point = point_at(path, i)
        on_early += smaller(_OUTSIDE * band, squared_distance(early_curve, point)) - band
        on_late += smaller(_OUTSIDE * band, squared_distance(late_curve, point)) - band
        if on_early < on_neither:
            on_neither, stop = on_early, i + 1
        if on_neither < on_late:
            on_late, early.stop, late.first = on_neither, stop, i + 1


@compiled
def _merge_neighbours(rules: Rules, path: Floats, pieces: Matrix, count: int) -> int:
    kept = 0
    for k in range(count):
        copy(row_of(pieces, k), row_of(pieces, kept), PIECE_SIZE)
        while kept > 0:
            kind, gain, charged = merge_gain(rules, pieces, kept - 1, kept)
            end, start = piece_at(pieces, kept - 1).stop - 1, piece_at(pieces, kept).first
            if not gain > JUMP_PRICE * is_leap(rules, path, end, start):
                break
            piece_at(pieces, kept - 1).stop = piece_at(pieces, kept).stop
            merge(rules, pieces, kept - 1, kept, kind, charged)
            kept -= 1
        kept += 1
    return kept


@inlined
def _is_scrap(rules: Rules, path: Floats, pieces: Matrix, a: int, b: int) -> bool:
    """Whether piece a and the one after b would do without it.

    So they would if it saves less than its price, as where a block straddled their tangent point,
    or if it only traces the blur or the noise of their corner.
    """
    scrap, early, late = piece_at(pieces, b), piece_at(pieces, a), piece_at(pieces, b + 1)
    if scrap.count > late.count:
        return False
    depth = rules.step * smaller(_BLUR_DEPTH * rules.blur, _DEEPEST_BLUR)
    blurred = larger(depth * depth, _OUTSIDE * squared_band(rules, early))
    is_blur = scrap.count <= larger(_BLUR_LENGTH * rules.blur, _SCRAP)
    saving, unit = 0.0, rules.weight / (2 * smaller(early.variance, late.variance))
    for i in range(scrap.first, scrap.stop):
        point = point_at(path, i)
        square = smaller(
            squared_distance(curve_at(pieces, a), point),
            squared_distance(curve_at(pieces, b + 1), point),
        )
        saving += unit * (square - squared_distance(curve_at(pieces, b), point))
        is_blur = is_blur and square < blurred
        if not is_blur and saving > scrap.price:
            return False
    return is_blur or scrap.price != rules.fillet_price  # a fillet has shown that it pays


@inlined
def _drop_scraps(rules: Rules, path: Floats, pieces: Matrix, count: int) -> int:
    kept = 0
    for k in range(count):
        if not (0 < k < count - 1 and _is_scrap(rules, path, pieces, kept - 1, k)):
            copy(row_of(pieces, k), row_of(pieces, kept), PIECE_SIZE)
            kept += 1
    return kept


@inlined
def polish(rules: Rules, path: Floats, pieces: Matrix, count: int, spare: Floats) -> int:
    """From the `first` and `stop` of each piece. Gives the new count."""
    count = _refit(rules, path, pieces, count, False)
    for k in range(1, count):
        _slide(rules, path, pieces, k - 1, k)
    count = _merge_neighbours(rules, path, pieces, _refit(rules, path, pieces, count, True))
    if count > 1 and rules.fillet_price < math.inf:
        count = _merge_neighbours(
            rules, path, pieces, round_corners(rules, path, pieces, count, spare)
        )
    kept = _drop_scraps(rules, path, pieces, count)
    return _merge_neighbours(rules, path, pieces, kept) if kept < count else count
