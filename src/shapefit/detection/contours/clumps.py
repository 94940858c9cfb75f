"""Drop the pieces that clumps explain: one broad clump, or a few that happen to lie on a curve.

`chance` judges a piece by its points' nearest neighbours. That proves nothing if they share a
clump, or if the piece is so stout that they seldom reach beyond it.
"""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.neighbours import tree_of
from ...data.sampling import spread_rows
from ...jit.compiler import entry, inlined
from ...jit.memory import Floats, Integers, after, data_of
from ...jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID
from .growth import Search
from .members import rows_by_piece
from .moments import LINE, point_at
from .pieces import NOBODY, PARAMETERS, Rows, deviations_of, named_columns, spreads_of

# Lengths are in deviations of the piece's noise.
_CLOSE = 1.4  # two points. Clumps beside the curve widen its noise, and are narrower than that
_CLOSE_SPACING = 0.5  # of the points' mean spacing, if that is more: few points understate noise
_SCATTER = 2.07  # with it, the formula for an even curve's close pairs is right to a few percent
_PAIRED = 128  # points of a piece, whose pairs give the share that are close about as well
_PROBES, _CLUMP_REACH = 15, 3.0  # free points whose clumps are counted, and how far those reach
_TOUCHING = 2.0  # from clump to clump, at which they make an even curve
_TAIL = 2.2  # that noise reaches. A stout band that stops short of it is an evenly filled patch
_BAND_WIDTH = math.sqrt(2 * math.pi * math.e)  # of an even band with the entropy of normal noise
# The word of `chance` stands for pieces with fewer points a clump, and a larger spread: that of a
# line 27 long, or of a ring of radius 8.
_CLUMPED, _STOUT = 1.5, 60.0


@inlined
def _close_share(points: Floats, rows: Integers, count: int, reach: float) -> float:
    stride, pairs, close = count // _PAIRED + 1, 0.0, 0.0
    for i in range(0, count, stride):
        for j in range(0, i, stride):
            apart = point_at(points, rows[i]) - point_at(points, rows[j])
            pairs, close = pairs + 1, close + (apart @ apart < reach * reach)
    return close / pairs


@entry(VOID(TABLE, INTEGER_ARRAY, INTEGER_ARRAY, ARRAY, ARRAY))
def _measure(points: Any, rows: Any, limits: Any, reaches: Any, out: Any) -> None:
    bounds = data_of(limits)
    for k in range(out.size):
        own, count = after(data_of(rows), bounds[k]), bounds[k + 1] - bounds[k]
        data_of(out)[k] = _close_share(data_of(points), own, count, data_of(reaches)[k])


def _lengths(moments: Array) -> Array:
    """From the spread: right for a line and a ring, and near enough between."""
    counts, xx, xy, yy = moments[:, [0, 3, 4, 5]].T
    gap = np.hypot(xx - yy, 2 * xy)
    roundness = (xx + yy - gap) / (xx + yy + gap)
    factors = math.sqrt(12) * (1 - roundness) + 2 * math.pi * roundness
    return np.asarray(factors * np.sqrt((xx + yy) / counts))


def _clump_sizes(
    points: Array, members: tuple[Rows, Rows], deviations: Array, lengths: Array
) -> Array:
    """The points a clump, from the close pairs beyond those of an even curve (Ripley, Modelling
    spatial patterns, 1977)."""
    counts, close = np.diff(members[1]), np.empty(len(lengths))
    reaches = np.maximum(_CLOSE * deviations, _CLOSE_SPACING * lengths / counts)
    _measure.run(points, *members, reaches, close)
    on_curve = 2 * reaches**2 / np.hypot(reaches, _SCATTER * deviations) / lengths
    in_clump = -np.expm1(-((reaches / deviations) ** 2) / 4)
    return np.asarray(1 + (counts - 1) * (close - on_curve).clip(0) / in_clump)


def _free_clump_sizes(free: Any, deviations: Array) -> Array:
    """The same in this tree of free points, from those near one beyond what lies around them."""
    probes = free.data[spread_rows(free.n, _PROBES), None]
    reaches = np.tile(_CLUMP_REACH * deviations, (len(probes), 1))
    probes = np.broadcast_to(probes, (*reaches.shape, 2))
    near, wide = (free.query_ball_point(probes, k * reaches, return_length=True) for k in (1, 2))
    return np.asarray(np.median(near - (wide - near) / 3, 0).clip(1))


def _evidence_a_point(moments: Array, bands: Array, free: Any) -> Array:
    """The log-likelihood ratio of lying in a band of this area, as against anywhere in a disc of
    the same spread, less the cost of telling the piece's points from the free ones in that disc."""
    counts, radii = moments[:, 0], np.sqrt(2 * (moments[:, 3] + moments[:, 5]) / moments[:, 0])
    others = free.query_ball_point(moments[:, 1:3], radii, return_length=True)
    telling = np.log1p(others / counts) + others / counts * np.log1p(counts / others.clip(1))
    return np.asarray(np.log(math.pi * radii**2 / bands) - telling)


def _unproven(table: Array, points: Array, owners: Rows) -> Rows:
    """The pieces whose evidence does not pay for them, and for the number of places at which one
    could have turned up. A clump tells as much as one point."""
    columns = named_columns(table)
    live = columns["count"].nonzero()[0]
    deviations, lengths = deviations_of(table)[live], _lengths(columns["moments"][live])
    sizes = _clump_sizes(points, rows_by_piece(owners, live, len(table)), deviations, lengths)
    is_stout = spreads_of(table)[live] < _STOUT * deviations**2
    is_doubtful = is_stout | (sizes > _CLUMPED)
    if not is_doubtful.any():
        return live[:0]
    live, deviations, lengths = live[is_doubtful], deviations[is_doubtful], lengths[is_doubtful]
    pieces, free = columns[live], tree_of(points[np.append(columns["count"], 0)[owners] == 0])
    clumps = pieces["count"] / sizes[is_doubtful]
    if free.n > pieces["count"].sum():  # of many clumps, a few may touch, and so not show
        like_those = pieces["count"] / _free_clump_sizes(free, deviations)
        clumps = np.minimum(clumps, np.maximum(like_those, lengths / (_TOUCHING * deviations)))
    each = _evidence_a_point(pieces["moments"], _BAND_WIDTH * deviations * lengths, free)
    evidence = (clumps - np.take(PARAMETERS, pieces["kind"])).clip(0) * each
    has_tails = pieces["outermost"] * pieces["band"] ** 2 > _TAIL**2 * pieces["variance"]
    evidence *= has_tails | ~is_stout[is_doubtful]
    return np.asarray(live[evidence <= pieces["price"] + np.log(len(points) / pieces["count"])])


def drop_clumps(search: Search) -> None:
    """A thin arc first takes the clumps that lie further along it, as on a dotted ring."""
    table, points, owners = search.table, search.points, search.owners
    columns, unproven = named_columns(table), _unproven(table, points, owners)
    is_thin = spreads_of(table) > _STOUT * deviations_of(table) ** 2
    if len(arcs := unproven[(is_thin & (columns["kind"] != LINE))[unproven]]):
        free = np.flatnonzero(owners == NOBODY)
        owners[free] = arcs[tree_of(columns["moments"][arcs, 1:3]).query(points[free])[1]]
        search.advance()
        unproven = _unproven(table, points, owners)
    columns["count"][unproven] = 0
