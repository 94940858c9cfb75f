"""Split ordered chains into lines, circles and ellipses."""

import math
from typing import Any, NamedTuple

import numpy as np

from ....data.arrays import Array
from ....jit.compiler import entry, inlined
from ....jit.memory import Floats, Integers, Matrix, after, as_matrix, copy, data_of
from ....jit.scalars import larger, smaller
from ....jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE
from ....jit.vectors import join, load
from ..moments import LINE, level_at, moments_of, point_at
from ..pieces import (
    NOBODY,
    PARAMETERS,
    PIECE_SIZE,
    PRICES,
    Chains,
    Rows,
    Rules,
    cheapest,
    curve_at,
    merge,
    merge_gain,
    piece_at,
    price_of,
    rules_at,
    start_piece,
)
from .chain_noise import (
    NOISE_SIZE,
    ends_meet,
    may_have_waves,
    pixel_noise,
    set_noise,
    surveyed,
)
from .partition import COARSE, FINE, GLANCE, partition
from .polishing import polish

OPEN, CLOSED, EITHER = range(3)

_NO_ROOM = -1  # in place of a count of pieces, if the table is full
_LONG_ENOUGH = 32  # points, for each half of a piece to pay for itself among pixels
_CORRELATED, _BY_CHANCE = 0.1, 3.0  # the least correlation of waves, and its standard errors
_POINTS_A_PIECE = 16  # the table is first made for this many, and grows if need be


@inlined
def _opening(pieces: Matrix, count: int) -> int:
    """Where a loop can be opened with no harm, since the two halves there will merge again.

    The halves of a short piece would be too short to be found, so then it is opened at a break.
    """
    first, most = 0, 0
    for k in range(count):
        piece = piece_at(pieces, k)
        if piece.stop - piece.first > most:
            first, most = piece.first, piece.stop - piece.first
    return first + (most // 2 if most >= _LONG_ENOUGH else 0)


@inlined
def _rotate(values: Any, count: int, start: int, spare: Any) -> None:
    copy(values, spare, start)
    copy(after(values, start), values, count - start)
    copy(spare, after(values, count - start), start)


@inlined
def _is_one_piece(rules: Rules, path: Floats, count: int, pieces: Matrix) -> bool:
    """Whether one curve fits so well that no break could pay for itself. If so, write it."""
    whole = moments_of(path, 0, count)
    kind, cost = cheapest(rules, whole, rules.floor, rules.weight)
    piece_at(pieces, 0).first, piece_at(pieces, 0).stop = 0, count
    start_piece(rules, pieces, 0, whole, kind)
    return cost < smaller(price_of(rules, kind) + PRICES[LINE], count * rules.stray_cost)


@inlined
def _leave_waves(rules: Rules, path: Floats, pieces: Matrix, count: int) -> bool:
    """Whether residuals go together further than the noise does (Durbin and Watson, 1950).

    True pieces leave only noise, however slight their steps. Pieces that trace waves leave those
    that were too small to pay for a break.
    """
    lag, products, squares, pairs = int(2 / rules.weight) - 1, 0.0, 0.0, 0
    for k in range(count):
        piece, curve = piece_at(pieces, k), curve_at(pieces, k)
        fitted = join(PARAMETERS)[piece.kind]
        products += fitted * (1 - fitted / piece.count)  # what a fit takes from white noise
        for i in range(piece.first, piece.stop - lag):
            here, gradient = level_at(curve, point_at(path, i))
            there = level_at(curve, point_at(path, i + lag))[0]
            unit = 1 / (gradient @ gradient * piece.variance)
            products, pairs = products + here * there * unit, pairs + 1
            squares += (here * here + there * there) * unit / 2
    return products > squares * larger(_CORRELATED, _BY_CHANCE / math.sqrt(pairs * rules.weight))


@inlined
def _close_loop(rules: Rules, pieces: Matrix, count: int) -> bool:
    kind, gain, charged = merge_gain(rules, pieces, 0, count - 1)
    if gain > 0:
        merge(rules, pieces, 0, count - 1, kind, charged)
    return gain > 0


class _Chain(NamedTuple):
    path: Floats
    rows: Integers
    length: int
    is_closed: bool
    spare_floats: Floats
    spare_integers: Integers


@inlined
def _split(rules: Rules, chain: _Chain, pieces: Matrix) -> int:
    """Write the chain's pieces, and give their number, or `_NO_ROOM`."""
    path, count, trail = chain.path, chain.length, chain.spare_integers
    if _is_one_piece(rules, path, count, pieces):
        return 1
    # Among edge pixels, tangent breaks are worth their time only if fillets are sought.
    care = FINE if rules.white > 0 or rules.fillet_price < math.inf else COARSE
    if chain.is_closed and care == FINE:
        start = _opening(pieces, partition(rules, path, count, GLANCE, trail, pieces))
        _rotate(path, 2 * count, 2 * start, chain.spare_floats)
        _rotate(chain.rows, count, start, trail)
    found = partition(rules, path, count, care, trail, pieces)
    if 2 * found >= pieces.rows:  # a fillet may follow each
        return _NO_ROOM
    return polish(rules, path, pieces, found, chain.spare_floats)


@inlined
def _mark(
    rules: Rules, chain: _Chain, pieces: Matrix, count: int, used: int, owners: Integers
) -> None:
    """Number the chain's pieces from `used` on, and give them their rows."""
    is_wrapped = chain.is_closed and count > 1 and _close_loop(rules, pieces, count)
    for k in range(count):
        piece = piece_at(pieces, k)
        piece.parent = used if is_wrapped and k == count - 1 else used + k
        for i in range(piece.first, piece.stop):
            owners[chain.rows[i]] = piece.parent


@entry(
    INT(
        ARRAY,
        TABLE,
        INTEGER_ARRAY,
        INTEGER_ARRAY,
        TABLE,
        INT,
        TABLE,
        INTEGER_ARRAY,
        ARRAY,
        INTEGER_ARRAY,
    )
)
def _split_chains(
    options: Any,
    paths: Any,
    rows: Any,
    spans: Any,
    noises: Any,
    closure: int,
    table: Any,
    owners: Any,
    floats: Any,
    integers: Any,
) -> int:
    """Fill the table and the owners. Gives the rows used, or `_NO_ROOM`."""
    rules, ends, used = rules_at(data_of(options)), data_of(spans), 0
    for k in range(noises.shape[0]):
        first, count = ends[2 * k], ends[2 * k + 1] - ends[2 * k]
        path, own = after(data_of(paths), 2 * first), after(data_of(rows), first)
        noise = load(data_of(noises), NOISE_SIZE * k, NOISE_SIZE)
        is_closed = closure == CLOSED or (
            closure == EITHER and ends_meet(rules, path, count, noise[0])
        )
        chain = _Chain(path, own, count, is_closed, data_of(floats), data_of(integers))
        pieces = as_matrix(
            after(data_of(table), used * PIECE_SIZE), table.shape[0] - used, PIECE_SIZE
        )
        found = 0
        for attempt in range(1 + may_have_waves(rules, noise, is_closed)):
            if attempt == 0 or _leave_waves(rules, path, pieces, found):
                set_noise(rules, noise, count, attempt > 0)
                found = _split(rules, chain, pieces) if pieces.rows else _NO_ROOM
        if found == _NO_ROOM:
            return _NO_ROOM
        _mark(rules, chain, pieces, found, used, data_of(owners))
        used += found
    return used


def split_chains(
    rules: Array, points: Array, chains: Chains, closure: int, are_pixels: bool = False
) -> tuple[Array, Rows]:
    """The table of the chains' pieces, and for each point its piece or `NOBODY`."""
    rows, spans = chains
    if are_pixels:
        path, noises = points.take(rows, 0), np.empty((len(spans) // 2, NOISE_SIZE))
        noises[:] = pixel_noise(rules)
    else:
        path, noises = surveyed(rules, points, chains)
    return split_surveyed(rules, path, noises, chains, closure, len(points))


def split_surveyed(
    rules: Array, path: Array, noises: Array, chains: Chains, closure: int, count: int
) -> tuple[Array, Rows]:
    """The same after the survey, for chains among `count` points."""
    rows, spans = chains
    owners, room = np.full(count, NOBODY), len(rows) // _POINTS_A_PIECE + 16
    spare = np.empty(2 * len(rows)), np.empty(len(rows), np.int64)
    while True:
        table = np.empty((room, PIECE_SIZE))
        used = _split_chains.run(rules, path, rows, spans, noises, closure, table, owners, *spare)
        if used != _NO_ROOM:
            return table[:used], owners
        owners[:], room = NOBODY, 2 * room
        del table
