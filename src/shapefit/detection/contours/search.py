"""Find curves in unordered points: chain them, split the chains, and join the pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...results.fit import Fit
from ..halos import sharpened, without_halos
from .chains import Graph
from .chance import drop_scribbles
from .clumps import drop_clumps
from .fits import compiling_ahead, fit_pieces
from .frame import grid_step, scaled
from .growth import Search, pieces_along
from .kinds import Kinds
from .pieces import Rows
from .pixels import edge_graph, pixels_of
from .scattered import FEWEST, Progress, follow_scattered

_UNEVEN = 4  # times the points of a sparse cell; scans of one outline that overlap give less


def _follow_edges(
    rules: Array, points: Array, normals: Array | None, graph: Graph, step: float
) -> Search:
    """Thin edges are all in their chains, so their pieces need not grow."""
    search = Search(rules, points, normals, graph, *pieces_along(rules, points, normals, graph))
    search.join()
    drop_scribbles.run(search.table, step)
    return search


def _distinct(keys: NDArray[Any]) -> tuple[Rows | slice, Rows | slice]:
    """A row for each key, in their order, and each point's place among those.

    Repeats would fill each other's neighbourhoods.
    """
    if (keys[1:] > keys[:-1]).all():
        return slice(None), slice(None)
    order = keys.real.argsort()  # many times as fast as a sort of pairs
    if not np.diff(keys.real[order]).all():
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return order, places


def _is_histogram(places: Rows | slice) -> bool:
    """Whether rounded points crowd their cells so unevenly that the counts show the curves. They
    are then spread over their cells, since one point a cell would fill a curve's surroundings."""
    if isinstance(places, slice):
        return False
    usual, full = np.quantile(np.bincount(places), (0.25, 0.9))
    return bool(full >= _UNEVEN * usual)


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
    if len(points) < FEWEST:
        return []
    kinds, step = Kinds(fitters, seeks_objects=True), grid_step(points, threshold) / unit
    rules = kinds.rules((threshold or 0) / unit, step)

    pixels = pixels_of(doubles, step, are_whole=points.dtype.kind in "iu" and points.itemsize <= 4)
    rows, places = _distinct(pixels.keys if pixels else doubles.view(complex)[:, 0])
    graph = pixels and edge_graph(pixels._replace(keys=pixels.keys[rows]))
    if pixels and not graph and _is_histogram(places):
        doubles = doubles + np.random.default_rng(seed).uniform(-step, step, doubles.shape) / 2
        rows = places = slice(None)
    doubles, normals = doubles[rows], None if normals is None else normals[rows]
    if len(doubles) < FEWEST:
        return []
    with compiling_ahead(kinds):
        if graph:
            search = _follow_edges(rules, doubles, normals, graph, step)
        else:
            search = follow_scattered(rules, doubles, normals, seed, progress)
            drop_clumps(search)
        kinds.settle(rules, search.table)
        owners = search.claim(search.owners)[places]
    found = fit_pieces(kinds, search.table, points, owners, unit, threshold)
    if not (threshold or search.graph.is_of_pixels):  # thin edges have no strays
        named = {fitter.name: fitter for fitter in fitters}
        found = [sharpened(named[one[0].shape.name], one, points) for one in found]
        found = without_halos(found, points)
    return found if usable is None else [(fit, usable[own]) for fit, own in found]
