"""Split thick outlines a second time, along the pieces that were first found on them.

Chains through a thick curve break at random, and pieces that grow from them overrun their tangent
points, or a whole fillet. But they show where the outline runs. So its points can be averaged in
short stretches, and those means chained and split as a thin contour is.
"""

import dataclasses

import numpy as np

from ...data.arrays import Array
from ...data.neighbours import tree_of
from .chains import chains_of, nearest_graph, touching_groups
from .growth import Search
from .joining import join_pieces
from .misses import drop_misfits, means_of, misses_of, waves_of
from .ordered.splitting import EITHER, split_chains
from .pieces import NOBODY, OFF_BAND, Rows, deviations_of, named_columns

_THICK = 8.0  # deviations: the radius of a neighbourhood, if points lie two deviations apart
_AS_DENSE = 1.5  # times the radius of a member's neighbourhood: the most for a free point
_BESIDE = 30.0  # deviations: an arc that reaches farther from any piece is found by itself
_LEFT_OVER = 0.1  # of a lone piece's points: with fewer free ones beside it, it has missed nothing
_STRETCH = 3.0  # deviations: longer than the step where two pieces meet
_UNLIKE = 8.0  # times an outline's usual deviation; such a piece is clutter around the others
_SKIP = 4  # one point in so many shows which pieces touch, across wider gaps than all would
_FEWEST_MEANS = 12  # those of two pieces
_NOISE = ("variance", "charged", "rough", "core", "floor", "weight")  # of a piece


def _thick_outlines(search: Search) -> tuple[Rows, Rows, Rows]:
    """Their rows, and for each a piece and an outline. Free points that lie as densely as the
    members beside them go with those."""
    columns, reaches = named_columns(search.table), search.graph.reaches
    is_member = np.append(columns["count"], 0)[search.owners] > 0
    members, pieces = is_member.nonzero()[0], np.where(is_member, search.owners, NOBODY)
    usual = means_of(pieces[members], reaches[members], len(columns))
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
    is_doubtful = has_joins | (means_of(outlines, ~is_member[rows], len(has_joins)) > _LEFT_OVER)
    lone = rows[(is_thick & ~is_doubtful[groups])[own]]
    is_doubtful[groups[waves_of(search.table, pieces[lone], search.points[lone]) > 0]] = True
    is_clutter = (
        deviations[own] > _UNLIKE * np.exp(means_of(outlines, np.log(deviations[own])))[outlines]
    )
    is_doubtful[outlines[is_clutter]] = False
    is_taken = (is_doubtful & (means_of(outlines, is_thick[own], len(has_joins)) > 1 / 2))[outlines]
    return rows[is_taken], own[is_taken], outlines[is_taken]


def _stretches(search: Search, rows: Rows, pieces: Rows, outlines: Rows) -> Rows:
    """For each point, a number that it shares with those across the curve from it."""
    distances, normals = misses_of(search.table, pieces, search.points[rows])
    feet = search.points[rows].view(complex)[:, 0] - distances * normals
    sizes = _STRETCH * means_of(outlines, deviations_of(search.table)[pieces])[outlines]
    cells = np.floor(feet.real / sizes) + 1j * np.floor(feet.imag / sizes)
    cells = np.unique(cells, return_inverse=True)[1]
    # Where a curve only cuts the corner of a cell, the few points there join the next.
    counts, feet = np.bincount(cells), feet.view(np.float64).reshape(-1, 2)
    is_full = counts >= means_of(cells, means_of(pieces, counts[cells])[pieces]) / 2
    middles = np.c_[means_of(cells, feet[:, 0]), means_of(cells, feet[:, 1])][is_full]
    return np.unique(tree_of(middles).query(feet)[1], return_inverse=True)[1]


def _costs(
    search: Search, rows: Rows, outlines: Rows, stretches: Rows, variances: Array, weights: Array
) -> Array:
    """Of each outline: its pieces' prices, and the misfit of its stretches. Their means count,
    and not their points, of which pieces that share a stretch each take those that suit them."""
    owners, columns = search.owners[rows], named_columns(search.table)
    is_member = np.append(columns["count"], 0)[owners] > 0
    owners, misfits = owners[is_member], np.full(len(rows), OFF_BAND)
    misses = np.multiply(*misses_of(search.table, owners, search.points[rows[is_member]]))
    own = stretches[is_member]
    squares = (means_of(own, misses.real) ** 2 + means_of(own, misses.imag) ** 2)[own]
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
    means = np.stack([means_of(stretches, axis) for axis in search.points[rows].T], 1)
    table, labels = split_chains(
        search.rules, means, chains_of(nearest_graph(means), means, None), EITHER
    )
    if not len(table):
        return
    join_pieces(search.rules, table, means, labels)
    old, new, labels = named_columns(search.table), named_columns(table), labels[stretches]
    is_held = labels != NOBODY  # an outline with no such stretch keeps its pieces
    variances, weights = (
        means_of(outlines[is_held], new[name][labels[is_held]], len(old))[outlines]
        for name in ("variance", "weight")
    )
    variances = np.minimum(variances, old["variance"][pieces])  # means are no noisier than points
    new["is_traced"] = True
    for name in _NOISE:  # that of the points, and not of their means
        new[name] = means_of(labels + 1, old[name][pieces], len(new) + 1)[1:]
    again = dataclasses.replace(search, table=table, owners=np.full_like(search.owners, NOBODY))
    again.owners[rows] = labels
    again.advance()
    again.advance()  # the pieces that the first round joined take the points between them
    drop_misfits(table, again.points, again.owners)

    terms = rows, outlines, stretches, variances, weights / np.bincount(stretches)[stretches]
    with np.errstate(divide="ignore", invalid="ignore"):
        is_better = (_costs(again, *terms) < _costs(search, *terms))[outlines] & (weights > 0)
    if is_better.any():
        old["count"][pieces[is_better]] = 0
        search.add(table, rows[is_better], again.owners[rows[is_better]])
        new = named_columns(search.table)
        new["count"] *= np.bincount(search.owners + 1, minlength=len(new) + 1)[1:] > 0
        search.advance()
