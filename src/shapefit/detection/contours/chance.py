"""Drop the pieces that chance explains: those of clutter, and those of a free-form edge."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, data_of
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, FLOAT, INTEGER_ARRAY, TABLE, VOID
from ...jit.vectors import Vec, join, load, store
from .chains import NEIGHBOUR_TABLE, NEIGHBOURS, NONE, Graph
from .moments import is_whole, point_at, spread_of, squared_distance
from .pieces import (
    BREAK_PRICE,
    NOBODY,
    PARAMETERS,
    Rows,
    curve_at,
    form_allowance,
    moments_at,
    named_columns,
    open_table,
    piece_at,
    rules_at,
    squared_band,
)

_FLANKS_FROM = 1 / 3  # of a neighbourhood's radius, if the band is wider than that
_TURN_COST = 0.5  # nats a pixel, for a smooth edge that is told step by step
_CLOSURE = 8.0  # nats: the odds against such an edge's coming back to its start


@inlined
def _count_neighbours(
    points: Floats, owners: Integers, neighbours: Integers, row: int, curve: Vec, flank: float
) -> Vec:
    """Those in the point's own piece, and the others that lie further from it than `flank`."""
    own, beside = 0.0, 0.0
    for slot in range(NEIGHBOURS * row, NEIGHBOURS * (row + 1)):
        other = int(neighbours[slot])
        if other != NONE and owners[other] == owners[row]:
            own += 1
        elif other != NONE and squared_distance(curve, point_at(points, other)) > flank * flank:
            beside += 1
    return join(own, beside)


@entry(VOID(ARRAY, TABLE, TABLE, INTEGER_ARRAY, NEIGHBOUR_TABLE, ARRAY, TABLE))
def _tally(
    rules: Any, table: Any, points: Any, labels: Any, near: Any, reaches: Any, out: Any
) -> None:
    """Sum over each piece's neighbourhoods the points in its band and flanks, and their areas."""
    pieces, owners, sums = open_table(table), data_of(labels), data_of(out)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        piece.band = math.sqrt(squared_band(rules_at(data_of(rules)), piece))
    for row in range(labels.size):
        index, reach = owners[row], data_of(reaches)[row]
        if index != NOBODY:
            band, curve = piece_at(pieces, index).band, curve_at(pieces, index)
            flank = smaller(band, _FLANKS_FROM * reach)
            counts = _count_neighbours(data_of(points), owners, data_of(near), row, curve, flank)
            areas = join(4 * reach * band, reach * (math.pi * reach - 4 * flank))
            store(sums, 4 * index, load(sums, 4 * index, 4) + join(counts, areas))


def drop_clutter(
    rules: Array, table: Array, points: Array, owners: Rows, graph: Graph, must_pay: bool
) -> None:
    """Drop the pieces whose points the clutter beside them could have put there.

    The evidence is the log-likelihood ratio of a Poisson count. It must outweigh the number of
    places at which a piece could have turned up and, if it `must_pay`, the piece's price.
    """
    tallies, columns = np.zeros((len(table), 4)), named_columns(table)
    _tally.run(rules, table, points, owners, graph.neighbours, graph.reaches, tallies)
    own, beside, band_area, flank_area = tallies.T
    counts = columns["count"]
    with np.errstate(all="ignore"):
        unseen = own / counts  # one more point, since seeing none proves little
        chance = np.minimum((beside + unseen) * band_area / (own * flank_area), 1)
        evidence = (counts - np.take(PARAMETERS, columns["kind"])) * (chance - 1 - np.log(chance))
    counts *= evidence > must_pay * columns["price"] + math.log(len(points)) / 2


@entry(VOID(TABLE, FLOAT))
def drop_scribbles(table: Any, step: float) -> None:
    """Drop the pieces that describe their pixels no more briefly than a list of turns does.

    Any smooth edge is an arc for a while. One that closes is far less likely to be so by chance.
    """
    pieces = open_table(table)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        moments, curve = moments_at(pieces, index), curve_at(pieces, index)
        misfit = piece.variance - form_allowance(piece.rough, moments, curve, piece.kind)
        length = larger(float(piece.count), math.sqrt(12 * spread_of(moments)) / step)
        saving = length * (_TURN_COST - math.log(larger(misfit / piece.floor, 1.0)) / 2)
        if not saving + _CLOSURE * is_whole(curve) > piece.price - BREAK_PRICE:
            piece.count = 0
