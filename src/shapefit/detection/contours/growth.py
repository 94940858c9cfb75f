"""The state of a search among unordered points, and how its pieces grow to whole shapes."""

import dataclasses

import numpy as np

from ...data.arrays import Array
from ...data.neighbours import tree_of
from .chains import NEIGHBOURS, Graph, chains_of
from .chance import drop_clutter, drop_overruns
from .joining import join_pieces
from .members import claim, refit
from .moments import LOST_SHARE
from .ordered.chain_noise import FLOOR
from .ordered.splitting import EITHER, split_chains
from .pieces import NOBODY, PIECE_SIZE, THINNEST, Rows, named_columns, spreads_of

_MOST_ROUNDS = 12  # of claiming points and joining pieces; most scenes take four
_SETTLED = 0.002  # the share of points that may still change their piece in the last round
_SMALL = 0.5  # of the size of the median point's piece
_COVERED = 0.85  # of a piece's points. The lines beside a small fillet cover up to 0.6 of it
_ALIKE = 4.0  # times the variance: a broad band covers a sharp curve, and does not explain it
_CLOSE = 5.0  # radii of a neighbourhood, or about twenty point spacings


def pieces_along(
    rules: Array, points: Array, normals: Array | None, graph: Graph
) -> tuple[Array, Rows]:
    """Those of the graph's chains that stand out, and the owner of each point."""
    chains = chains_of(graph, points, normals)
    table, owners = split_chains(rules, points, chains, EITHER, graph.is_of_pixels)
    drop_clutter(rules, table, points, owners, graph)
    return table, owners


def pieces_of_groups(rules: Array, points: Array, groups: Rows) -> Array:
    """One for each group, unless that is a blob. Its own misfit is taken for its noise."""
    counts = np.bincount(groups)
    table = np.zeros((len(counts), PIECE_SIZE))
    columns = named_columns(table)
    columns["count"], columns["parent"] = counts * (counts > NEIGHBOURS), np.arange(len(counts))
    columns[["weight", "core", "variance", "charged"]] = 1
    columns["floor"] = LOST_SHARE
    refit(rules, table, points, groups)
    columns["floor"] = FLOOR * columns["variance"]
    columns["count"] *= spreads_of(table) > THINNEST * columns["variance"]
    return table


@dataclasses.dataclass
class Search:
    """Distinct points, the pieces found so far, and the owner of each point."""

    rules: Array
    points: Array
    normals: Array | None
    graph: Graph
    table: Array
    owners: Rows

    def add(self, table: Array, rows: Rows, owners: Rows) -> None:
        """Take in pieces that were found among these rows."""
        named_columns(table)["parent"] += len(self.table)
        self.owners[rows] = np.where(owners == NOBODY, NOBODY, owners + len(self.table))
        self.table = np.concatenate([self.table, table])

    def claim(self, owners: Rows, widening: float = 1.0) -> Rows:
        """These owners, changed in place by the pieces' claims."""
        near = self.graph.neighbours
        reaches = None if self.graph.is_of_pixels else self.graph.reaches
        claim(self.rules, self.table, self.points, owners, near, self.normals, reaches, widening)
        if widening == 1 and not self.graph.is_of_pixels:
            drop_overruns(self.table, owners, self.graph)
        return owners

    def join(self) -> bool:
        return join_pieces(self.rules, self.table, self.points, self.owners)

    def grow(self) -> None:
        """Until the pieces hold all their points, and no two are one shape."""
        self.join()
        for _ in range(_MOST_ROUNDS):
            if not self.advance():
                break
        self._dissolve_covered()
        self.advance()

    def advance(self) -> bool:
        """One round; true if it changed much."""
        before = self.owners.copy()
        refit(self.rules, self.table, self.points, self.claim(self.owners))
        return self.join() or bool(np.mean(before != self.owners) > _SETTLED)

    def _dissolve_covered(self) -> None:
        """Give the points of small pieces, as where curves cross, to large ones that hold them.

        Merging cannot, if a small piece has bent to take in one stray point.
        """
        counts, owners = named_columns(self.table)["count"], self.owners
        sizes = np.append(counts, 0)[owners]
        least = _SMALL * np.median(sizes[sizes > 0]) if sizes.any() else 1
        small, large = np.flatnonzero((sizes > 0) & (sizes < least)), np.flatnonzero(sizes >= least)
        if not len(small):
            return
        gaps, nearest = tree_of(self.points[large]).query(self.points[small])
        is_close = gaps < _CLOSE * self.graph.reaches[large[nearest]]
        offered = owners.copy()
        offered[small] = owners[large[nearest]]
        takers, variances = self.claim(offered)[small], named_columns(self.table)["variance"]
        is_taken = (takers != NOBODY) & (variances[takers] < _ALIKE * variances[owners[small]])
        taken, close = (np.bincount(owners[small], x, len(counts)) for x in (is_taken, is_close))
        is_dissolved = (taken > _COVERED * counts) & (close > 0)
        counts[is_dissolved] = 0
        moved = small[is_dissolved[owners[small]]]
        owners[moved] = offered[moved]
