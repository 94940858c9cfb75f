"""Split thick outlines a second time, along the pieces that were first found on them.

Chains through a thick curve break at random, and pieces that grow from them overrun their tangent
points, or a whole fillet. But they show where the outline runs. So its points can be averaged in
short stretches, and those means chained and split as a thin contour is.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.neighbours import tree_of
from .chains import chains_of, nearest_graph, touching_groups
from .growth import Search
from .joining import join_pieces
from .moments import LINE
from .ordered.splitting import EITHER, split_chains
from .pieces import NOBODY, OFF_BAND, PRICES, Rows, deviations_of, named_columns, spreads_of

_THICK = 8.0  # deviations: the radius of a neighbourhood, if points lie two deviations apart
_AS_DENSE = 1.5  # times the radius of a member's neighbourhood: the most for a free point
_BESIDE = 30.0  # deviations: an arc that reaches farther from any piece is found by itself
_LEFT_OVER = 0.1  # of a lone piece's points: with fewer free ones beside it, it has missed nothing
_STRETCH = 3.0  # deviations: longer than the step where two pieces meet
_CELLS, _WIDTH = 10, 3.5  # across a piece, and its width at most, in its rms size
_SKIP = 4  # one point in so many shows which pieces touch, across wider gaps than all would
_FEWEST_MEANS = 12  # those of two pieces
_NOISE = ("variance", "charged", "rough", "core", "floor", "weight")  # of a piece


def _misses(table: Array, owners: Rows, points: Array) -> NDArray[np.complex128]:
    """From each point's curve to the point, as x + iy, by one step of Newton's method."""
    curves = named_columns(table)["curve"][owners]
    (x, y), (a, b, c, d, e, f) = (points - curves[:, :2]).T, curves[:, 2:].T
    by_x, by_y = a * x + b * y + d, c * y + e
    slopes = (by_x + a * x) - 1j * (by_y + b * x + c * y)
    return np.asarray((by_x * x + by_y * y + f) / np.where(slopes == 0, np.inf, slopes))


def _means(groups: Rows, values: NDArray[Any], count: int = 0) -> Array:
    """Of the values in each group; zero if it has none."""
    sizes = np.bincount(groups, minlength=count)
    return np.asarray(np.bincount(groups, values, count) / sizes.clip(1))


def _squared_means(groups: Rows, misses: NDArray[np.complex128], count: int = 0) -> Array:
    return _means(groups, misses.real, count) ** 2 + _means(groups, misses.imag, count) ** 2


def _wavy(search: Search, rows: Rows, owners: Rows) -> NDArray[np.bool_]:
    """For each piece, whether these of its points miss it by enough to pay for another piece. The
    mean misses in a coarse grid over it give χ²."""
    columns, pieces = named_columns(search.table), owners[rows]
    misses = _misses(search.table, pieces, points := search.points[rows])
    offsets = (points - columns["moments"][pieces, 1:3]).view(complex)[:, 0] - misses
    offsets *= _CELLS / (_WIDTH * np.sqrt(spreads_of(search.table)[pieces]))
    x, y = (offsets.view(float).reshape(-1, 2).T + _CELLS / 2).astype(int).clip(0, _CELLS - 1)
    cells, count = (pieces * _CELLS + x) * _CELLS + y, len(columns) * _CELLS**2
    squares = _squared_means(cells, misses, count) / columns["variance"].repeat(_CELLS**2)
    sizes = np.bincount(cells, minlength=count)
    excess = (sizes * squares - (sizes > 0)).reshape(len(columns), -1).sum(1)
    return np.asarray(excess / 2 > PRICES[LINE])


def _thick_outlines(search: Search) -> tuple[Rows, Rows, Rows]:
    """Their rows, and for each a piece and an outline. Free points that lie as densely as the
    members beside them go with those."""
    columns, reaches = named_columns(search.table), search.graph.reaches
    is_member = np.append(columns["count"], 0)[search.owners] > 0
    members, pieces = is_member.nonzero()[0], np.where(is_member, search.owners, NOBODY)
    usual = _means(pieces[members], reaches[members], len(columns))
    deviations = deviations_of(search.table)
    is_thick = usual < _THICK * deviations
    if not is_thick.any():
        return members[:0], members[:0], members[:0]
    free = np.flatnonzero(~is_member & (reaches < _AS_DENSE * usual[is_thick].max()))
    if len(free):
        gaps, nearest = tree_of(search.points[members]).query(search.points[free])
        near = pieces[members[nearest]]
        is_beside = (reaches[free] < _AS_DENSE * usual[near]) & (gaps < _BESIDE * deviations[near])
        pieces[free[is_beside]] = near[is_beside]
    rows = np.flatnonzero(pieces != NOBODY)
    own, some = pieces[rows], rows[::_SKIP]
    groups = touching_groups(search.points[some], pieces[some], len(columns))
    outlines, has_joins = groups[own], np.bincount(groups) > 1
    is_doubtful = has_joins | (_means(outlines, ~is_member[rows], len(has_joins)) > _LEFT_OVER)
    is_doubtful[groups[_wavy(search, rows[(is_thick & ~is_doubtful[groups])[own]], pieces)]] = True
    is_taken = (is_doubtful & (_means(outlines, is_thick[own], len(has_joins)) > 1 / 2))[outlines]
    return rows[is_taken], own[is_taken], outlines[is_taken]


def _stretches(search: Search, rows: Rows, pieces: Rows, outlines: Rows) -> Rows:
    """For each point, a number that it shares with those across the curve from it."""
    feet = search.points[rows].view(complex)[:, 0] - _misses(
        search.table, pieces, search.points[rows]
    )
    sizes = _STRETCH * _means(outlines, deviations_of(search.table)[pieces])[outlines]
    cells = np.floor(feet.real / sizes) + 1j * np.floor(feet.imag / sizes)
    cells = np.unique(cells, return_inverse=True)[1]
    # Where a curve only cuts the corner of a cell, the few points there join the next.
    counts, feet = np.bincount(cells), feet.view(np.float64).reshape(-1, 2)
    is_full = counts >= _means(cells, _means(pieces, counts[cells])[pieces]) / 2
    middles = np.c_[_means(cells, feet[:, 0]), _means(cells, feet[:, 1])][is_full]
    return np.unique(tree_of(middles).query(feet)[1], return_inverse=True)[1]


def _costs(
    search: Search, rows: Rows, outlines: Rows, stretches: Rows, variances: Array, weights: Array
) -> Array:
    """Of each outline: its pieces' prices, and the misfit of its stretches. Their means count,
    and not their points, of which pieces that share a stretch each take those that suit them."""
    owners, columns = search.owners[rows], named_columns(search.table)
    is_member = np.append(columns["count"], 0)[owners] > 0
    owners, misfits = owners[is_member], np.full(len(rows), OFF_BAND)
    misses = _misses(search.table, owners, search.points[rows[is_member]])
    squares = _squared_means(stretches[is_member], misses)[stretches[is_member]]
    misfits[is_member] = np.fmin(squares / (2 * variances[is_member]), OFF_BAND)
    misfits *= weights
    misfits[is_member] += columns["price"][owners] / np.bincount(owners)[owners]
    return np.asarray(np.bincount(outlines, misfits), np.float64)


def retrace(search: Search) -> None:
    """Give each thick outline the split of its means, if that costs less."""
    rows, pieces, outlines = _thick_outlines(search)
    stretches = _stretches(search, rows, pieces, outlines) if len(rows) else rows
    if stretches.max(initial=0) < _FEWEST_MEANS:
        return
    means = np.stack([_means(stretches, axis) for axis in search.points[rows].T], 1)
    table, labels = split_chains(
        search.rules, means, chains_of(nearest_graph(means), means, None), EITHER
    )
    if not len(table):
        return
    join_pieces(search.rules, table, means, labels)
    old, new, labels = named_columns(search.table), named_columns(table), labels[stretches]
    is_held = labels != NOBODY  # an outline with no such stretch keeps its pieces
    variances, weights = (
        _means(outlines[is_held], new[name][labels[is_held]], len(old))[outlines]
        for name in ("variance", "weight")
    )
    new["is_traced"] = True
    for name in _NOISE:  # that of the points, and not of their means
        new[name] = _means(labels + 1, old[name][pieces], len(new) + 1)[1:]
    again = dataclasses.replace(search, table=table, owners=np.full_like(search.owners, NOBODY))
    again.owners[rows] = labels
    again.advance()
    again.advance()  # the pieces that the first round joined take the points between them

    terms = rows, outlines, stretches, variances, weights / np.bincount(stretches)[stretches]
    with np.errstate(divide="ignore", invalid="ignore"):
        is_better = (_costs(again, *terms) < _costs(search, *terms))[outlines] & (weights > 0)
    if is_better.any():
        old["count"][pieces[is_better]] = 0
        search.add(table, rows[is_better], again.owners[rows[is_better]])
        new = named_columns(search.table)
        new["count"] *= np.bincount(search.owners + 1, minlength=len(new) + 1)[1:] > 0
        search.advance()
