"""Find curves in unordered points: chain them, split the chains, and join the pieces."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...results.fit import Fit
from .chains import Graph, chains_of, nearest_graph
from .chance import drop_clutter, drop_patches, drop_scribbles
from .fits import fit_pieces
from .frame import grid_step, scaled
from .growth import Search
from .kinds import Kinds
from .pieces import NOBODY, Rows, named_columns
from .pixels import edge_graph, pixels_of
from .splitting import EITHER, split_chains

Progress = Callable[[float], object]

_FEWEST = 8  # points in which a curve could stand out
_THINNING = 2  # from one sample to the next
_SPARSEST = 16  # points in a thinned sample
_MOST_PASSES, _WORTH_REPEATING = 3, 0.8  # over one sample; the share of it that a pass leaves free
_FRINGE = 2.0  # bands: a free point this near a curve is the tail of its noise, and starts no other


def _pieces_along(
    rules: Array, points: Array, normals: Array | None, graph: Graph
) -> tuple[Array, Rows]:
    """Those of the graph's chains that stand out, and the owner of each point."""
    chains = chains_of(graph, normals)
    table, owners = split_chains(rules, points, chains, EITHER, graph.is_of_pixels)
    drop_clutter(rules, table, points, owners, graph)
    return table, owners


def _follow_edges(
    rules: Array, points: Array, normals: Array | None, graph: Graph, step: float
) -> Search:
    """Thin edges are all in their chains, so their pieces need not grow."""
    search = Search(rules, points, normals, graph, *_pieces_along(rules, points, normals, graph))
    search.join()
    drop_scribbles.run(search.table, step)
    return search


def _free_after_growth(search: Search) -> NDArray[np.bool_]:
    if not named_columns(search.table)["count"].any():
        return np.ones(len(search.points), np.bool_)
    search.grow()
    drop_patches(search.rules, search.table, search.points, search.owners, search.graph)
    search.claim(search.owners)
    return np.asarray(search.claim(search.owners.copy(), _FRINGE) == NOBODY)


def _follow_scattered(
    rules: Array, points: Array, normals: Array | None, seed: int, progress: Progress
) -> Search:
    """On ever sparser samples of the points that are left. A curve whose noise is wider than its
    points' spacing looks like clutter, until a sample is sparse enough."""
    graph = nearest_graph(points)
    table, owners = _pieces_along(rules, points, normals, graph)
    graph = graph._replace(links=graph.links[:0].copy())  # they take memory, and have served
    search = Search(rules, points, normals, graph, table, owners)
    lots = np.random.default_rng(seed).random(len(points), np.float32)
    is_free, rows, share, passes = _free_after_growth(search), np.arange(len(points)), 1.0, 1
    while True:
        if passes == _MOST_PASSES or is_free[rows].mean() > _WORTH_REPEATING:
            share, passes = share / _THINNING, 0
        progress(1 - share)
        rows, passes = np.flatnonzero(is_free & (lots < share)), passes + 1
        if len(rows) < (_FEWEST if share == 1 else _SPARSEST):
            return search
        sample, its_normals = points[rows], None if normals is None else normals[rows]
        table, owners = _pieces_along(rules, sample, its_normals, nearest_graph(sample))
        if named_columns(table)["count"].any():
            search.add(table, rows, owners)
            is_free = _free_after_growth(search)


def _distinct(keys: NDArray[Any]) -> tuple[Rows | slice, Rows | slice]:
    """A row for each key, in their order, and each point's place among those.

    Repeats would fill each other's neighbourhoods.
    """
    if (keys[1:] > keys[:-1]).all():
        return slice(None), slice(None)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def detect_curves(
    fitters: Sequence[Fitter],
    points: NDArray[Any],
    *,
    threshold: float | None,
    normals: Array | None,
    seed: int,
    progress: Progress,
) -> list[tuple[Fit[Any], Rows]]:
    """Each curve's fit, with the rows of its inliers. `normals` are of unit length, or NaN."""
    doubles, unit, usable = scaled(points)
    if usable is not None:
        points, normals = points[usable], None if normals is None else normals[usable]
    if len(points) < _FEWEST:
        return []
    kinds, step = Kinds(fitters, seeks_objects=True), grid_step(points, threshold) / unit
    rules = kinds.rules((threshold or 0) / unit, step)

    pixels = pixels_of(doubles, step, are_whole=points.dtype.kind in "iu" and points.itemsize <= 4)
    rows, places = _distinct(pixels.keys if pixels else doubles.view(complex)[:, 0])
    doubles, normals = doubles[rows], None if normals is None else normals[rows]
    if len(doubles) < _FEWEST:
        return []
    if pixels and (graph := edge_graph(pixels._replace(keys=pixels.keys[rows]))):
        search = _follow_edges(rules, doubles, normals, graph, step)
    else:
        search = _follow_scattered(rules, doubles, normals, seed, progress)

    kinds.settle(rules, search.table)
    owners = search.claim(search.owners)[places]
    found = fit_pieces(kinds, search.table, points, owners, unit, threshold)
    return found if usable is None else [(fit, usable[own]) for fit, own in found]
