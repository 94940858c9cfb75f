"""Find curves in unordered points: chain them, split the chains, and join the pieces."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...fitters.base import Fitter
from ...results.fit import Fit
from .chains import NEIGHBOURS, NONE, Graph, chains_of, nearest_graph, pixel_graph
from .chance import drop_clutter, drop_scribbles
from .fits import fit_pieces
from .frame import grid_step, scaled
from .joining import join_pieces
from .kinds import Kinds
from .members import claim, refit
from .pieces import NOBODY, PIECE_SIZE, Rows, make_rules, named_columns
from .splitting import EITHER, split_chains

Progress = Callable[[float], object]

_FEWEST = 8  # points in which a curve could stand out
_THINNING = 3  # from one sample to the next
_WORTH_REPEATING = 0.8  # a sample is searched again if less than this share of it is left
_SPARSEST = 64  # points in a thinned sample
_MOST_ROUNDS = 12  # of claiming points and joining pieces
_SETTLED = 0.002  # the share of points that may still change their piece in the last round
_FRINGE = 2.0  # bands: a free point this near a curve is the tail of its noise, and starts no other
_SMALL, _COVERED = 0.5, 0.85  # of the size of a point's typical piece; of a piece's points
_CLOSE = 5.0  # radii of a neighbourhood, or about twenty point spacings
_MOST_PIXELS = 2.0**30  # along one axis, so that keys fit 64 bits
_IN_THIN_CHAINS = 0.8  # the share of pixels that must be, for touching to be the only link


class Search:
    """The pieces found so far among distinct points, and the owner of each point."""

    def __init__(self, rules: Array, points: Array, normals: Array | None) -> None:
        self.rules, self.points, self.normals = rules, points, normals
        self.table, self.owners = np.empty((0, PIECE_SIZE)), np.full(len(points), NOBODY)

    def add_pieces(self, graph: Graph, rows: Rows | slice) -> bool:
        """From the chains of a graph over these rows. True if any stands out."""
        points, normals = self.points[rows], None if self.normals is None else self.normals[rows]
        table, owners = split_chains(
            self.rules, points, chains_of(graph, normals), EITHER, graph.is_of_pixels
        )
        drop_clutter(self.rules, table, points, owners, graph)
        has_any = bool(named_columns(table)["count"].any())
        if len(self.table):
            named_columns(table)["parent"] += len(self.table)
            owners[owners != NOBODY] += len(self.table)
            table = np.concatenate([self.table, table])
        if has_any:
            self.table, self.owners[rows] = table, owners
        return has_any

    def claimed(self, graph: Graph, owners: Rows, widening: float = 1.0) -> Rows:
        """These owners, changed in place by the pieces' claims."""
        near, reaches = graph.neighbours, None if graph.is_of_pixels else graph.reaches
        claim(self.rules, self.table, self.points, owners, near, self.normals, reaches, widening)
        return owners

    def claim(self, graph: Graph) -> None:
        self.claimed(graph, self.owners)

    def join(self) -> bool:
        return join_pieces(self.rules, self.table, self.points, self.owners)

    def dissolve_covered(self, graph: Graph) -> None:
        """Give the points of small pieces, as where curves cross, to large ones that hold them.

        Merging cannot, if a small piece has bent to take in one stray point.
        """
        from scipy.spatial import KDTree

        counts, owners = named_columns(self.table)["count"], self.owners
        sizes = np.append(counts, 0)[owners]
        least = _SMALL * np.median(sizes[sizes > 0]) if sizes.any() else 1
        small, large = np.flatnonzero((sizes > 0) & (sizes < least)), np.flatnonzero(sizes >= least)
        if not len(small):
            return
        tree = KDTree(self.points[large], balanced_tree=False, compact_nodes=False)
        gaps, nearest = tree.query(self.points[small])
        is_close = gaps < _CLOSE * graph.reaches[large[nearest]]
        offered = owners.copy()
        offered[small] = owners[large[nearest]]
        is_taken = self.claimed(graph, offered)[small] != NOBODY
        taken, close = (np.bincount(owners[small], x, len(counts)) for x in (is_taken, is_close))
        is_dissolved = (taken > _COVERED * counts) & (close > 0)
        counts[is_dissolved] = 0
        moved = small[is_dissolved[owners[small]]]
        owners[moved] = offered[moved]

    def grow(self, graph: Graph) -> None:
        """Until the pieces hold all their points, and no two are one shape."""
        self.join()
        for _ in range(_MOST_ROUNDS):
            before = self.owners.copy()
            self.claim(graph)
            refit(self.rules, self.table, self.points, self.owners)
            has_joined = self.join()
            if not has_joined and np.mean(before != self.owners) <= _SETTLED:
                break
        self.claim(graph)
        self.dissolve_covered(graph)
        self.claim(graph)
        refit(self.rules, self.table, self.points, self.owners)
        self.join()

    def follow_pixels(self, graph: Graph, step: float) -> None:
        self.add_pieces(graph, slice(None))
        self.join()
        drop_scribbles.run(self.table, step)

    def follow_neighbours(self, graph: Graph, seed: int, progress: Progress) -> None:
        """On ever sparser samples of the points that are left. A curve whose noise is wider than
        its points' spacing looks like clutter, until a sample is sparse enough."""
        lots, share = np.random.default_rng(seed).random(len(self.points), np.float32), 1.0
        is_free = np.ones(len(self.points), np.bool_)
        while True:
            rows = np.flatnonzero(is_free & (lots < share))
            if len(rows) < (_FEWEST if share == 1 else _SPARSEST):
                return
            is_all = len(rows) == len(self.points)
            if self.add_pieces(graph if is_all else nearest_graph(self.points[rows]), rows):
                self.grow(graph)
                is_free = self.claimed(graph, self.owners.copy(), _FRINGE) == NOBODY
            if np.count_nonzero(is_free[rows]) > _WORTH_REPEATING * len(rows):
                share /= _THINNING
            progress(1 - share)


def _pixel_keys(points: Array, step: float) -> tuple[Rows, int] | None:
    """A number for each cell of the grid, rising with y or else with x; and the length of a row."""
    if not step:
        return None
    low, high = points.min(), points.max()
    if (high - low) / step > _MOST_PIXELS:
        return None
    width = round((high - low) / step) + 3
    cells = (
        points
        if step == 1 and points[0, 0] % 1 == 0 == points[0, 1] % 1
        else np.rint((points - points[0]) / step)
    )
    is_by_x = (
        len(points) > 2
        and cells[0, 0] <= cells[len(cells) // 2, 0] <= cells[-1, 0]
        and (cells[1:, 0] >= cells[:-1, 0]).all()
    )
    major, minor = cells.T if is_by_x else cells.T[::-1]
    return major.astype(np.int64) * width + minor.astype(np.int64), width


def _thin_share(graph: Graph) -> float:
    sample = graph.neighbours[:: len(graph.neighbours) // 256 + 1]
    touching = (sample != NONE).sum(1)
    return float(np.mean((touching >= 2) & (touching <= NEIGHBOURS // 2)))


def detect_curves(
    fitters: Sequence[Fitter],
    points: NDArray[Any],
    *,
    threshold: float | None = None,
    normals: Array | None = None,
    seed: int = 0,
    progress: Progress = lambda done: None,
) -> list[tuple[Fit[Any], Rows]]:
    """Each curve's fit, with the rows of its inliers. `normals` are of unit length, or NaN."""
    if len(points) < _FEWEST:
        return []
    doubles, unit, rows = scaled(points)
    if rows is not None:
        normals = None if normals is None else normals[rows]
        found = detect_curves(
            fitters,
            points[rows],
            threshold=threshold,
            normals=normals,
            seed=seed,
            progress=progress,
        )
        return [(fit, rows[own]) for fit, own in found]

    kinds, step = Kinds(fitters, seeks_objects=True), grid_step(points) / unit
    rules = make_rules(kinds.prices(), (threshold or 0) / unit, step * step / 12)
    pixels, places = _pixel_keys(doubles, step), None
    keys = doubles.view(complex)[:, 0] if pixels is None else pixels[0]
    if pixels is None or not (keys[1:] > keys[:-1]).all():
        keys, rows, places = np.unique(keys, return_index=True, return_inverse=True)
        doubles, normals = doubles[rows], None if normals is None else normals[rows]
    if len(doubles) < _FEWEST:
        return []

    search = Search(rules, doubles, normals)
    graph = pixels and pixel_graph(keys, pixels[1], step)
    if graph and _thin_share(graph) >= _IN_THIN_CHAINS:
        search.follow_pixels(graph, step)
    else:
        graph = nearest_graph(doubles)
        search.follow_neighbours(graph, seed, progress)
    kinds.settle(rules, search.table)
    search.claim(graph)
    owners = search.owners if places is None else search.owners[places]
    return fit_pieces(kinds, search.table, points, owners, unit, threshold)
