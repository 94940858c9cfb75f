"""Find curves in unordered points: chain them, split the chains, and join the pieces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...results.fit import Fit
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
    doubles, normals = doubles[rows], None if normals is None else normals[rows]
    if len(doubles) < FEWEST:
        return []
    with compiling_ahead(kinds):
        if pixels and (graph := edge_graph(pixels._replace(keys=pixels.keys[rows]))):
            search = _follow_edges(rules, doubles, normals, graph, step)
        else:
            search = follow_scattered(rules, doubles, normals, seed, progress)
            drop_clumps(search)
        kinds.settle(rules, search.table)
        owners = search.claim(search.owners)[places]
    found = fit_pieces(kinds, search.table, points, owners, unit, threshold)
    return found if usable is None else [(fit, usable[own]) for fit, own in found]
