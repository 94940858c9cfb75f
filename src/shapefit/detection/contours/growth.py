"""The state of a search among unordered points, and how its pieces grow to whole shapes."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...data.neighbours import tree_of
from .chains import Graph, chains_of, nearest_graph
from .chance import drop_clutter, drop_overruns
from .joining import join_pieces
from .members import claim, refit
from .moments import LINE
from .ordered.splitting import EITHER, split_chains
from .pieces import NOBODY, Rows, named_columns

_MOST_ROUNDS = 12  # of claiming points and joining pieces; most scenes take four
_SETTLED = 0.002  # the share of points that may still change their piece in the last round
_SMALL = 0.5  # of the size of the median point's piece
_COVERED = 0.85  # of a piece's points. The lines beside a small fillet cover up to 0.6 of it
_ALIKE = 4.0  # times the variance: a broad band covers a sharp curve, and does not explain it
_CLOSE = 5.0  # radii of a neighbourhood, or about twenty point spacings
_DENSE_ARC = 100  # points; an arc with fewer was in one chain
_OPEN = 0.5  # of an arc's rms size: how far its centroid is from the centre, if it goes 3/4 round
_TANGENT = 0.2  # the sine of the angle at which two pieces meet, if one has overrun
_CELL = 1.5  # bands: wider than the step where two pieces meet
_AS_MANY, _AS_CLOSE = 0.99, 1.05  # times the members and their variance, for a new split to stand


def pieces_along(
    rules: Array, points: Array, normals: Array | None, graph: Graph
) -> tuple[Array, Rows]:
    """Those of the graph's chains that stand out, and the owner of each point."""
    chains = chains_of(graph, normals)
    table, owners = split_chains(rules, points, chains, EITHER, graph.is_of_pixels)
    drop_clutter(rules, table, points, owners, graph)
    return table, owners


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
        near, reaches = (
            self.graph.neighbours,
            None if self.graph.is_of_pixels else self.graph.reaches,
        )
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


def _levels(curves: Array, points: Array) -> tuple[Array, NDArray[np.complex128]]:
    """At each point, the value of its curve's equation, and the gradient."""
    (x, y), (a, b, c, d, e, f) = (points - curves[:, :2]).T, curves[:, 2:].T
    by_x, by_y = a * x + b * y + d, c * y + e
    return by_x * x + by_y * y + f, (by_x + a * x) + 1j * (by_y + b * x + c * y)


def _has_dense_tangent(search: Search) -> bool:
    """Whether an open arc of many points runs on into another piece."""
    columns, owners = named_columns(search.table), search.owners
    a, b, c, d, e = columns["curve"][:, 2:7].T
    counts, xx, yy = columns["moments"][:, [0, 3, 5]].T
    with np.errstate(all="ignore"):
        offsets = np.hypot(b * e - 2 * c * d, b * d - 2 * a * e) / (4 * a * c - b * b)
        is_arc = (columns["kind"] != LINE) & (offsets > _OPEN * np.sqrt((xx + yy) / counts))
    rows = np.flatnonzero(np.append(is_arc & (columns["count"] > _DENSE_ARC), False)[owners])
    others = owners[search.graph.neighbours[rows, -1]]
    meets = (others != NOBODY) & (others != owners[rows])
    rows, curves = rows[meets], columns["curve"]
    own, other = (_levels(curves[k], search.points[rows])[1] for k in (owners[rows], others[meets]))
    return bool((abs((own * other.conj()).imag) < _TANGENT * abs(own * other)).any())


def _summary(search: Search) -> tuple[float, int, float]:
    """The pieces' price, their points, and the variance of those."""
    columns = named_columns(search.table)
    pieces = columns[columns["count"] > 0]
    count = int(pieces["count"].sum())
    return pieces["price"].sum(), count, pieces["count"] @ pieces["variance"] / max(count, 1)


def retraced(search: Search) -> Search:
    """Split thick outlines again, and keep that split if it is simpler and as close.

    Chains through a thick curve break at random, and pieces that grow from them overrun their
    tangent points. But they show where the outline runs, and so put its points in order.
    """
    if not _has_dense_tangent(search):
        return search
    columns = named_columns(search.table)
    members = np.flatnonzero(np.append(columns["count"], 0)[search.owners])
    pieces = search.owners[members]
    values, gradients = _levels(columns["curve"][pieces], search.points[members])
    moves = values / gradients.conj()  # one step of Newton's method, onto the curve
    feet = search.points[members] - np.c_[moves.real, moves.imag]
    cells = np.floor(feet / (_CELL * np.median(columns["band"][pieces])))
    _, firsts, places = np.unique(cells.view(complex)[:, 0], return_index=True, return_inverse=True)
    if len(firsts) < _DENSE_ARC:
        return search
    chains = chains_of(nearest_graph(feet[firsts]), None)
    table, labels = split_chains(search.rules, search.points[members[firsts]], chains, EITHER)
    owners = np.full_like(search.owners, NOBODY)
    owners[members] = labels[places]
    again = dataclasses.replace(search, table=table, owners=owners)
    again.join()
    price, count, variance = _summary(search)
    if _summary(again)[0] >= price:
        return search
    again.grow()
    new_price, new_count, new_variance = _summary(again)
    is_as_good = new_count >= _AS_MANY * count and new_variance <= _AS_CLOSE * variance
    return again if is_as_good and new_price < price else search
