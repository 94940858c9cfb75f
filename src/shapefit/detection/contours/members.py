"""Decide which points belong to which piece, and which pieces stand out from the clutter."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Matrix, data_of, is_null
from ...jit.scalars import larger, smaller
from ...jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID
from ...jit.vectors import join, load, store
from .chains import NEIGHBOUR_TABLE, NEIGHBOURS, NONE, Graph
from .moments import is_whole, level_at, moments_of, point_at, spread_of, squared_distance
from .pieces import (
    NOBODY,
    PARAMETERS,
    SLIGHT,
    Rows,
    cheapest,
    curve_at,
    moments_at,
    named_columns,
    open_table,
    piece_at,
    price_of,
    rules_at,
    set_fit,
    squared_band,
)

_NO_NORMALS = np.empty((0, 2))
_NORMAL_COSINE = math.cos(math.radians(35))  # between a point's normal and its curve's
_INNER_THIRD = 1 / 3  # of a neighbourhood's radius: the flanks begin no further out than this
_TURN_COST = 0.7  # nats a pixel, for a smooth edge that is told step by step: about one bit
_CLOSURE = 8.0  # nats: the odds against such an edge's coming back to its start
_TRIED = NOBODY - 1  # the owner, for a while, of a free point that found no piece


@inlined
def _depth(pieces: Matrix, index: int, points: Floats, normals: Floats, row: int) -> float:
    """A point's squared distance as a share of the band's; over one if it cannot belong."""
    value, gradient = level_at(curve_at(pieces, index), point_at(points, row))
    slope, band = gradient @ gradient, piece_at(pieces, index).band
    if not is_null(normals):
        along = gradient @ point_at(normals, row)
        if along * along < _NORMAL_COSINE**2 * slope:  # never so for NaN, which means unknown
            return math.inf
    return value * value / (slope * band * band)


@inlined
def _admit(pieces: Matrix, index: int, depth: float) -> int:
    piece = piece_at(pieces, index)
    if not depth <= 1:
        return NOBODY
    piece.outermost = larger(piece.outermost, depth)
    return index


@entry(VOID(ARRAY, TABLE, TABLE, TABLE, NEIGHBOUR_TABLE, INTEGER_ARRAY, INTEGER_ARRAY))
def _claim(
    options: Any, table: Any, cloud: Any, directions: Any, graph: Any, labels: Any, room: Any
) -> None:
    rules, pieces, points, normals = (
        rules_at(data_of(options)),
        open_table(table),
        data_of(cloud),
        data_of(directions),
    )
    neighbours, width, owners, stack = (
        data_of(graph),
        graph.shape[1],
        data_of(labels),
        data_of(room),
    )
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        while piece_at(pieces, piece.parent).parent != piece.parent:
            piece.parent = piece_at(pieces, piece.parent).parent
        piece.band = math.sqrt(squared_band(rules, piece)) if piece.count else 0.0
        piece.outermost = 0.0
    waiting = 0
    for row in range(labels.size):
        if owners[row] != NOBODY:
            index = piece_at(pieces, owners[row]).parent
            owners[row] = _admit(pieces, index, _depth(pieces, index, points, normals, row))
        stack[waiting] = row
        waiting += owners[row] == NOBODY
    # A free point joins the neighbour's piece that suits it best. Its neighbours then try again.
    while waiting > 0:
        row, waiting = stack[waiting - 1], waiting - 1
        best, least = NOBODY, 1.0
        for slot in range(row * width, (row + 1) * width):
            index = NOBODY if neighbours[slot] == NONE else owners[neighbours[slot]]
            if index >= 0 and index != best:
                depth = _depth(pieces, index, points, normals, row)
                best, least = (index, depth) if depth <= least else (best, least)
        owners[row] = _TRIED if best == NOBODY else _admit(pieces, best, least)
        for slot in range(row * width, (row + 1) * width if best != NOBODY else 0):
            if neighbours[slot] != NONE and owners[neighbours[slot]] == _TRIED:
                owners[neighbours[slot]], stack[waiting] = NOBODY, neighbours[slot]
                waiting += 1
    for row in range(labels.size):
        owners[row] = larger(owners[row], NOBODY)


def claim(
    rules: Array, table: Array, points: Array, normals: Array | None, neighbours: Any, owners: Rows
) -> None:
    """Let each piece give up the points outside its band, and take the free ones it reaches."""
    normals = _NO_NORMALS if normals is None else normals
    _claim.run(rules, table, points, normals, neighbours, owners, np.empty_like(owners))


@entry(VOID(INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY, INTEGER_ARRAY))
def _sort_by_place(labels: Any, numbers: Any, limits: Any, ordered: Any) -> None:
    """A counting sort. `limits` starts as zeros, and has two more entries than there are places."""
    owners, places, bounds = data_of(labels), data_of(numbers), data_of(limits)
    for row in range(labels.size):
        bounds[places[owners[row] + 1] + 2] += 1
    for place in range(1, limits.size):
        bounds[place] += bounds[place - 1]
    for row in range(labels.size):
        place = places[owners[row] + 1] + 1
        data_of(ordered)[bounds[place]] = row
        bounds[place] += 1


def rows_by_piece(owners: Rows, chosen: Rows, count: int) -> tuple[Rows, Rows]:
    """The rows of these pieces, of `count`, one piece after another, and their bounds."""
    places, bounds = np.full(count + 1, len(chosen)), np.zeros(len(chosen) + 3, np.int64)
    places[chosen + 1], rows = np.arange(len(chosen)), np.empty_like(owners)
    _sort_by_place.run(owners, places, bounds, rows)
    return rows[: bounds[len(chosen)]], bounds[: len(chosen) + 1]


@entry(VOID(ARRAY, TABLE, TABLE, INTEGER_ARRAY))
def _refit(options: Any, table: Any, points: Any, limits: Any) -> None:
    rules, pieces, bounds = rules_at(data_of(options)), open_table(table), data_of(limits)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        if piece.count > 0:
            before = piece.variance
            moments, kind = (
                moments_of(data_of(points), bounds[index], bounds[index + 1]),
                piece.kind,
            )
            if piece.price != rules.fillet_price:
                kind = cheapest(rules, moments, piece.floor, piece.weight)[0]
                piece.price = price_of(rules, kind)
            set_fit(pieces, index, moments, kind)
            piece.charged *= piece.variance / before


def refit(rules: Array, table: Array, points: Array, owners: Rows) -> None:
    """Fit each piece to the points that it now owns."""
    rows, bounds = rows_by_piece(owners, np.arange(len(table)), len(table))
    _refit.run(rules, table, points.take(rows, 0), bounds)


@entry(VOID(ARRAY, TABLE, TABLE, NEIGHBOUR_TABLE, ARRAY, INTEGER_ARRAY, TABLE))
def _tally(
    options: Any, table: Any, cloud: Any, graph: Any, radii: Any, labels: Any, out: Any
) -> None:
    """For each piece, over the neighbourhoods of its points: the neighbours that are its own and
    the area of its band there, then the neighbours in its flanks and their area."""
    rules, pieces, owners, neighbours = (
        rules_at(data_of(options)),
        open_table(table),
        data_of(labels),
        data_of(graph),
    )
    for index in range(pieces.rows):
        piece_at(pieces, index).band = math.sqrt(squared_band(rules, piece_at(pieces, index)))
    for row in range(labels.size):
        index, reach = owners[row], data_of(radii)[row]
        if index == NOBODY:
            continue
        band = piece_at(pieces, index).band
        inner, own, beside = smaller(band, _INNER_THIRD * reach), 0.0, 0.0
        for slot in range(NEIGHBOURS * row, NEIGHBOURS * (row + 1)):
            other = int(neighbours[slot])
            owner = index if other == NONE else owners[other]
            own += other != NONE and owner == index
            if owner != index:
                beside += (
                    squared_distance(curve_at(pieces, index), point_at(data_of(cloud), other))
                    > inner * inner
                )
        terms = join(own, 4 * reach * band, beside, reach * (math.pi * reach - 4 * inner))
        store(data_of(out), 4 * index, load(data_of(out), 4 * index, 4) + terms)


def drop_chance_pieces(
    rules: Array, table: Array, points: Array, graph: Graph, owners: Rows
) -> None:
    """Drop the pieces whose points the clutter beside them could have put there.

    The evidence is the log-likelihood ratio of a Poisson count. It must pay for the piece, and for
    the number of places at which one could have turned up.
    """
    tallies, columns = np.zeros((len(table), 4)), named_columns(table)
    _tally.run(rules, table, points, graph.neighbours, graph.reaches, owners, tallies)
    own, band_area, beside, flank_area = tallies.T
    with np.errstate(all="ignore"):
        unseen = own / columns["count"]  # one more point, since seeing none proves little
        chance = np.minimum((beside + unseen) * band_area / (own * flank_area), 1)
        evidence = (columns["count"] - np.take(PARAMETERS, columns["kind"])) * (
            chance - 1 - np.log(chance)
        )
    columns["count"] *= evidence > columns["price"] + math.log(len(points)) / 2


@entry(VOID(TABLE))
def drop_scribbles(table: Any) -> None:
    """Drop the pieces that describe their pixels no more briefly than a list of turns does.

    Any smooth edge is an arc for a while. One that closes is far less likely to be so by chance.
    """
    pieces = open_table(table)
    for index in range(pieces.rows):
        piece = piece_at(pieces, index)
        misfit = piece.variance - SLIGHT * spread_of(moments_at(pieces, index))
        saving = piece.count * (_TURN_COST - math.log(larger(misfit / piece.floor, 1.0)) / 2)
        if not saving + _CLOSURE * is_whole(curve_at(pieces, index)) > piece.price:
            piece.count = 0
