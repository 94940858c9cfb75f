"""Find curves in points that are no thin edges of pixels, at whatever density shows them."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.neighbours import tree_of
from ...data.sampling import spread_rows
from .chains import NEIGHBOURS, graph_through, linked_groups, nearest_graph
from .chance import drop_patches
from .clumps import drop_clumps
from .growth import Search, pieces_along, pieces_of_groups
from .misses import drop_misfits, waves_of
from .pieces import NOBODY, Rows, named_columns
from .retracing import retrace

Progress = Callable[[float], object]
Lots = NDArray[np.float32]  # a random number for each point; the lowest make a sample

FEWEST = 8  # points in which a curve could stand out
_THINNING = 2  # from one sample to the next
_SPARSEST = 16  # points in a thinned sample
_MOST_PASSES, _WORTH_REPEATING = 3, 0.8  # over one sample; the share of it that a pass leaves free
_APART = 1.5  # times the radius of a member's neighbourhood: that of clutter beside it
# The densest share of the points is alike in its odds, and so is all that is this much more widely
# spaced, which may be a curve too.
_DENSE, _MOST_FAVOUR = 0.2, 2.0
_FRINGE = 2.0  # bands: a free point this near a curve is the tail of its noise, and starts no other

_AMPLE = 2**11  # points; fewer are not worth thinning first
_PROBES = 256  # neighbourhoods that are measured
# Four times the neighbours reach twice as far in an area, and four times along a curve.
_ALONG, _FEW_ALONG = 3.0, 0.1  # the reach, and the share of probes, that stop the thinning
_SURE = 32  # points of a sample. A piece with fewer may be a finer shape, seen too coarsely


def _free_after_growth(search: Search) -> NDArray[np.bool_]:
    if not named_columns(search.table)["count"].any():
        return np.ones(len(search.points), np.bool_)
    search.grow()
    drop_patches(search.rules, search.table, search.points, search.owners, search.graph)
    drop_clumps(search)
    drop_misfits(search.table, search.points, search.owners)
    search.claim(search.owners)
    is_free = np.asarray(search.claim(search.owners.copy(), _FRINGE) == NOBODY)
    # What corners leave over lies among members, and would line up with the other corners.
    near, reaches = search.graph.neighbours[is_free], search.graph.reaches
    is_apart = reaches[is_free] > _APART * reaches[near[:, -1]]
    is_free[is_free] = is_apart | (is_free[near].sum(1) >= NEIGHBOURS // 2)
    return is_free


def _spacings(sparseness: Array, rows: Rows) -> Array:
    """Around these points, as multiples of that in the densest share of them."""
    own, rank = sparseness[rows], int(_DENSE * len(rows))
    return np.asarray(own / np.partition(own, rank)[rank])


def _thinned(rows: Rows, lots: Lots, sparseness: Array, share: float) -> Rows:
    """This share of the rows. Those in dense places are favoured, so clutter thins out first."""
    count = int(share * len(rows))
    if not 0 < count < len(rows):
        return rows[:count]
    keys = lots[rows] * _spacings(sparseness, rows).clip(1, _MOST_FAVOUR) ** 2
    return rows.compress(keys < np.partition(keys, count)[count])


def _free_after_groups(
    search: Search, is_free: NDArray[np.bool_], sparseness: Array
) -> NDArray[np.bool_]:
    """Try each group of these free points as one piece. No sample of a stout curve may be both
    sparse enough to be chained and large enough to stand out."""
    if len(rows := is_free.nonzero()[0]) < _SPARSEST:
        return is_free
    rows = rows[_spacings(sparseness, rows) < _MOST_FAVOUR]
    places = np.full(len(search.points), NOBODY)
    places[rows] = np.arange(len(rows))
    groups = linked_groups(search.graph.neighbours, places, len(rows))
    table = pieces_of_groups(search.rules, search.points[rows], groups)
    counts = named_columns(table)["count"]
    if (is_kept := counts[groups] > 0).any():
        counts *= waves_of(table, groups[is_kept], search.points[rows[is_kept]]) == 0
    if not counts.any():
        return is_free
    search.add(table, rows, groups)
    return _free_after_growth(search)


def _search_samples(
    rules: Array, points: Array, normals: Array | None, lots: Lots, progress: Progress
) -> Search:
    """On ever sparser samples of the points that are left. A curve whose noise is wider than its
    points' spacing looks like clutter, until a sample is sparse enough."""
    graph = nearest_graph(points)
    table, owners = pieces_along(rules, points, normals, graph)
    graph = graph._replace(links=graph.links[:0].copy())  # they take memory, and have served
    search = Search(rules, points, normals, graph, table, owners)
    is_free, rows, share, passes = _free_after_growth(search), np.arange(len(points)), 1.0, 1
    sparseness = graph.reaches + sum(graph.reaches[column] for column in graph.neighbours.T)
    is_free = _free_after_groups(search, is_free, sparseness)
    while True:
        if passes == _MOST_PASSES or is_free[rows].mean() > _WORTH_REPEATING:
            share, passes = share / _THINNING, 0
        progress(1 - share)
        rows, passes = _thinned(np.flatnonzero(is_free), lots, sparseness, share), passes + 1
        if len(rows) < (FEWEST if share == 1 else _SPARSEST):
            _free_after_groups(search, is_free, sparseness)
            retrace(search)
            return search
        sample, its_normals = points[rows], None if normals is None else normals[rows]
        table, owners = pieces_along(rules, sample, its_normals, nearest_graph(sample))
        if named_columns(table)["count"].any():
            search.add(table, rows, owners)
            is_free = _free_after_growth(search)


def _share_that_suffices(points: Array) -> float:
    """The least share of the points at which curves are still wider than their points' spacing."""
    if len(points) < _THINNING**2 * _AMPLE:
        return 1.0
    thinnings = _THINNING ** np.arange(int(math.log(len(points) / _AMPLE, _THINNING)) + 1)
    probes = points[spread_rows(len(points), _PROBES)]
    reaches = tree_of(points).query(probes, NEIGHBOURS * thinnings + 1)[0]
    are_wide = np.mean(reaches[:, 2:] > _ALONG * reaches[:, :-2], 0) < _FEW_ALONG
    passed = int(are_wide.cumprod().sum())
    return 1 / float(thinnings[passed + 1]) if passed else 1.0


def follow_scattered(
    rules: Array, points: Array, normals: Array | None, seed: int, progress: Progress
) -> Search:
    """Where curves are many points wide, a sample shows them as well as all the points do. Only
    what its pieces leave is then searched in full."""

    def search_among(rows: Rows, report: Progress) -> Search:
        its_normals = None if normals is None else normals[rows]
        return _search_samples(rules, points[rows], its_normals, draw(len(rows)), report)

    def draw(count: int) -> Lots:
        return rng.random(count, np.float32)

    rng, share = np.random.default_rng(seed), _share_that_suffices(points)
    if share == 1:
        return _search_samples(rules, points, normals, draw(len(points)), progress)
    rows = np.flatnonzero(draw(len(points)) < share)
    coarse = search_among(rows, lambda done: progress(done / 2))
    counts = named_columns(coarse.table)["count"]
    counts *= counts >= _SURE
    if not counts.any():
        rest = draw(len(points))
        return _search_samples(rules, points, normals, rest, lambda done: progress((1 + done) / 2))
    graph, owners = graph_through(coarse.graph, rows, points), np.full(len(points), NOBODY)
    owners[rows] = coarse.owners
    search = Search(rules, points, normals, graph, coarse.table, owners)
    rows = np.flatnonzero(search.claim(search.claim(owners).copy(), _FRINGE) == NOBODY)
    if len(rows) >= FEWEST:
        fine = search_among(rows, lambda done: progress((1 + done) / 2))
        search.add(fine.table, rows, fine.owners)
    search.advance()
    return search
