"""Drop the pieces that chance explains: those of clutter, and those of a free-form edge."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import compiled, entry, inlined
from ...jit.memory import Floats, Integers, Matrix, data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, BOOL, FLOAT, INTEGER_ARRAY, TABLE, VOID
from ...jit.vectors import Vec, join, load, store
from .chains import NEIGHBOUR_TABLE, NEIGHBOURS, NONE, Graph
from .joining import join_pieces
from .moments import LINE, goes_round, point_at, spread_of, squared_distance
from .pieces import (
    BREAK_PRICE,
    FILLET_PRICE,
    NOBODY,
    PARAMETERS,
    PRICES,
    Rows,
    curve_at,
    form_allowance,
    moments_at,
    named_columns,
    open_table,
    piece_at,
    pixel_of,
    rules_at,
    set_fit,
    squared_band,
)

_FLANKS_FROM = 1 / 3  # of a neighbourhood's radius, if the band is wider than that
_DOUBLED = 1.15  # pixels: an edge between two rows may be marked in both, and neither is clutter
_SOME = 0.25  # of its price: the evidence with which a piece may still join others
_SWEEPS = 2  # of averaging, which span some twenty neighbours
_CROWDED = 0.25  # of the neighbours: a difference that chance seldom makes in such an average
_TURN_COST = 0.5  # nats a pixel, for a smooth edge that is told step by step
_DIAGONAL = math.sqrt(2)  # steps: the most of an edge that one pixel tells. Gaps tell nothing
_BLURRED_ENDS = 2.0  # times the floor: a short side shares the blur of its two corners
_CLOSURE = 8.0  # nats: the odds against such an edge's coming back to its start


@inlined
def _count_neighbours(
    pieces: Matrix,
    points: Floats,
    owners: Integers,
    neighbours: Integers,
    row: int,
    flank: float,
    trusts: bool,
) -> Vec:
    """Those in the point's own piece, and the clutter that lies further from it than `flank`."""
    own, beside, curve = 0.0, 0.0, curve_at(pieces, owners[row])
    for slot in range(NEIGHBOURS * row, NEIGHBOURS * (row + 1)):
        other = int(neighbours[slot])
        if other == NONE:
            continue
        if owners[other] == owners[row]:
            own += 1
        elif owners[other] == NOBODY or not (trusts and piece_at(pieces, owners[other]).count):
            beside += squared_distance(curve, point_at(points, other)) > flank * flank
    return join(own, beside)


@entry(VOID(ARRAY, TABLE, TABLE, INTEGER_ARRAY, NEIGHBOUR_TABLE, ARRAY, BOOL, FLOAT, TABLE))
def _tally(
    rules: Any,
    table: Any,
    points: Any,
    labels: Any,
    near: Any,
    reaches: Any,
    trusts: bool,
    doubled: float,
    out: Any,
) -> None:
    """Sum over each piece's neighbourhoods the points in its band and flanks, and their areas."""
    pieces, owners, sums = open_table(table), data_of(labels), data_of(out)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        piece.band = math.sqrt(squared_band(rules_at(data_of(rules)), piece))
    for row in range(labels.size):
        index, reach = owners[row], data_of(reaches)[row]
        if index != NOBODY:
            band = piece_at(pieces, index).band
            flank = smaller(band, _FLANKS_FROM * reach)
            counts = _count_neighbours(
                pieces, data_of(points), owners, data_of(near), row, larger(flank, doubled), trusts
            )
            areas = reach * join(smaller(4 * band, math.pi * reach), math.pi * reach - 4 * flank)
            store(sums, 4 * index, load(sums, 4 * index, 4) + join(counts, areas))


def _evidence(
    rules: Array,
    table: Array,
    points: Array,
    owners: Rows,
    graph: Graph,
    trusts: bool,
) -> Array:
    """For each piece, the log-likelihood ratio of its count as against the clutter's, by Poisson.

    Clutter is as dense as in the piece's flanks. If it `trusts` the other pieces, their points are
    no clutter.
    """
    tallies, columns = np.zeros((len(table), 4)), named_columns(table)
    doubled = _DOUBLED * pixel_of(rules) * graph.is_of_pixels
    near, reaches = graph.neighbours, graph.reaches
    _tally.run(rules, table, points, owners, near, reaches, trusts, doubled, tallies)
    own, beside, band_area, flank_area = tallies.T
    counts = columns["count"]
    with np.errstate(all="ignore"):
        unseen = own / counts  # one more point, since seeing none proves little
        chance = np.minimum((beside + unseen) / flank_area * band_area / own, 1)
        spare = counts - np.take(PARAMETERS, columns["kind"])
        return np.asarray(spare * (chance - 1 - np.log(chance)))


def drop_clutter(rules: Array, table: Array, points: Array, owners: Rows, graph: Graph) -> None:
    """Drop the pieces whose points the clutter around them could have put there.

    The evidence must pay for the piece, and for the number of places at which one could have
    turned up. Pieces of pixels pay later, in `drop_scribbles`.
    """
    columns, needed = named_columns(table), math.log(len(points)) / 2
    counts, prices = columns["count"], columns["price"]
    if graph.is_of_pixels:
        counts *= _evidence(rules, table, points, owners, graph, False) > needed
        return
    # Chains hop between curves that run close, and each curve looks like the other's clutter. So
    # the pieces with some evidence are first joined, and then trusted as neighbours.
    counts *= _evidence(rules, table, points, owners, graph, False) > needed + _SOME * prices
    join_pieces(rules, table, points, owners)
    counts *= _evidence(rules, table, points, owners, graph, True) > needed + prices


def drop_patches(rules: Array, table: Array, points: Array, owners: Rows, graph: Graph) -> None:
    """Judge grown pieces on all the points. A chance piece of a sparse sample is then no denser
    than its flanks."""
    columns = named_columns(table)
    evidence = _evidence(rules, table, points, owners, graph, True)
    columns["count"] *= evidence > math.log(len(points)) + columns["price"]


@inlined
def _crowding(owners: Integers, neighbours: Integers, row: int) -> float:
    """The share of a point's neighbours that are in no piece."""
    free = 0
    for slot in range(NEIGHBOURS * row, NEIGHBOURS * (row + 1)):
        free += neighbours[slot] != NONE and owners[neighbours[slot]] == NOBODY
    return free / NEIGHBOURS


@entry(VOID(INTEGER_ARRAY, NEIGHBOUR_TABLE, ARRAY))
def _survey_surroundings(labels: Any, near: Any, out: Any) -> None:
    """Average each member's crowding with that of its neighbours in the same piece."""
    owners, neighbours, shares = data_of(labels), data_of(near), data_of(out)
    for sweep in range(_SWEEPS + 1):
        for row in range(labels.size):
            if owners[row] != NOBODY and sweep == 0:
                shares[row] = _crowding(owners, neighbours, row)
            elif owners[row] != NOBODY and shares[row] > 0:
                total, count = shares[row], 1
                for slot in range(NEIGHBOURS * row, NEIGHBOURS * (row + 1)):
                    if neighbours[slot] != NONE and owners[neighbours[slot]] == owners[row]:
                        total, count = total + shares[neighbours[slot]], count + 1
                shares[row] = total / count


def drop_overruns(table: Array, owners: Rows, graph: Graph) -> None:
    """Free the clutter that a piece took beyond its ends. There its band is no denser than what
    lies beside it, and less so than elsewhere."""
    crowding = np.zeros(len(owners))
    _survey_surroundings.run(owners, graph.neighbours, crowding)
    rows = np.flatnonzero(crowding > _CROWDED)
    if len(rows):
        usual = np.bincount(owners + 1, crowding) / np.bincount(owners + 1).clip(1)
        own, pieces = 1 - crowding[rows], owners[rows]
        by_chance = 4 * named_columns(table)["band"][pieces] / (math.pi * graph.reaches[rows])
        is_chance = own < np.minimum(by_chance + _CROWDED, (1 - _CROWDED) * (1 - usual[pieces + 1]))
        owners[rows[is_chance]] = NOBODY


@compiled
def _pays(pieces: Matrix, index: int, step: float) -> bool:
    """Whether a piece describes its pixels more briefly than a list of their turns does."""
    piece = piece_at(pieces, index)
    moments, curve = moments_at(pieces, index), curve_at(pieces, index)
    allowance = form_allowance(piece.rough, moments, curve, piece.kind)
    misfit = smaller(piece.charged, piece.variance - allowance)
    free = piece.floor * (_BLURRED_ENDS if piece.kind == LINE else 1.0)
    extent = math.sqrt(12 * spread_of(moments)) / step
    length = smaller(larger(float(piece.count), extent), _DIAGONAL * piece.count)
    saving = length * (_TURN_COST - math.log(larger(misfit / free, 1.0)) / 2)
    return saving + _CLOSURE * goes_round(moments, curve) > piece.price - BREAK_PRICE


@entry(VOID(TABLE, FLOAT))
def drop_scribbles(table: Any, step: float) -> None:
    """Drop the short pieces of edges, since any smooth edge is an arc for a while.

    One that closes is far less likely to be so by chance. One that is too short to be an arc may
    still be long enough for a line.
    """
    pieces = open_table(table)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        if piece.count and piece.kind != LINE and not _pays(pieces, index, step):
            set_fit(pieces, index, moments_at(pieces, index), LINE)
            piece.price = PRICES[LINE]
        if piece.count and not _pays(pieces, index, step):
            piece.count = 0
    for index in range(1, pieces.rows - 1):  # a fillet is cheap only while its lines stand
        before, after = piece_at(pieces, index - 1).parent, piece_at(pieces, index + 1).parent
        is_alone = piece_at(pieces, before).count == 0 or piece_at(pieces, after).count == 0
        if is_alone and piece_at(pieces, index).price == FILLET_PRICE:
            piece_at(pieces, index).count = 0
