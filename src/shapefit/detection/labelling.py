"""Which region each point of a graph belongs to, and the moves that tidy the regions."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..data.arrays import Array
from .families import Hypothesis
from .found import Rows
from .kernels import labels as label_kernels
from .kernels.labels import CLUTTER, NOBODY
from .kernels.points import OUT_OF_BAND
from .objective import CUT, Objective
from .points import grouped, record_of

_SAME_SIZE = 0.05  # a region that changed by less than this share keeps its kind
_SLENDER, _LINE_NOISES = 0.15, 4  # the most width of one line: in its length, and in noises
_SURELY_PAYS = 1024  # points


class Labelling:
    """A label is `CLUTTER`, or the place of a region's shape in `hypotheses`."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.graph = objective, objective.graph
        count, (first, links) = len(self.graph), self.graph.links()
        self.hypotheses: list[Hypothesis] = []
        self.entered: list[int] = []
        """How many points each region was made with."""
        self.offered: set[frozenset[object]] = set()
        """The lineages of the pairs that were offered a merge already."""
        self.label, self.clutter = np.full(count, CLUTTER), objective.clutter_costs.copy()
        self.cost = self.clutter.copy()
        self._queue, self._marks = np.empty(count, np.int64), np.zeros(count, np.int64)
        self._arrays = {
            "first": first,
            "links": links,
            "label": self.label,
            "cost": self.cost,
            "clutter": self.clutter,
            "marks": self._marks,
            "queue": self._queue,
            "fresh": np.empty(count, np.int64),
            "fresh_costs": np.empty(count),
            "offered": np.empty(count),
        }
        numbers = {"points": self.graph.address, "cut": CUT, "degree": self.graph.degree}
        self._record = record_of(label_kernels.LABELS.dtype, **numbers, **self._arrays)
        self._address, self._saved = self._record.ctypes.data, self._record["saved"]

    def regions(self) -> dict[int, Rows]:
        """The rows of each label that has any."""
        groups = enumerate(grouped(self.label, len(self.hypotheses)))
        return {label: rows for label, rows in groups if len(rows)}

    def sizes(self, rows: Rows | slice = slice(None)) -> Rows:
        """Of each label's region, among these rows."""
        return np.bincount(self.label[rows] + 1, minlength=len(self.hypotheses) + 1)[1:]

    def holds(self, label: int, rows: Rows) -> bool:
        """Whether most of the rows have this label."""
        return 2 * int(np.count_nonzero(self.label[rows] == label)) > len(rows)

    def assign(self, hypothesis: Hypothesis, rows: Rows) -> int:
        """Make a new region of the rows, and return its label."""
        self.label[rows] = len(self.hypotheses)
        # A row outside the band stays only until the borders next move.
        most = self.clutter[rows] + 2 * CUT * self.graph.degree
        self.cost[rows] = np.minimum(self.graph.costs(hypothesis.values, rows), most)
        self.hypotheses.append(hypothesis)
        self.entered.append(len(rows))
        return len(self.hypotheses) - 1

    def around(self, seed: int, most: int) -> Rows:
        """The nearest rows, by links, that have the seed's label."""
        return self._queue[: label_kernels.walk.run(self._address, seed, most)].copy()

    def flood(self, hypothesis: Hypothesis, sources: Rows, most: int) -> tuple[Rows, float]:
        """The rows, reached from the sources, that would gain by joining; and what they save."""
        count = label_kernels.flood.run(self._address, hypothesis.values, sources, most)
        return self._queue[:count].copy(), self._saved.item()

    def borders(self) -> dict[tuple[int, int], int]:
        """The pairs of regions that touch, each with a row where they do."""
        theirs = self.label.take(self.graph.nearest)
        cut = np.flatnonzero(theirs != self.label[:, None])
        rows, count = cut // theirs.shape[1], len(self.hypotheses)
        ends = np.sort([self.label[rows], theirs.take(cut)], 0)
        is_between = ends[0] != CLUTTER
        pairs, first = np.unique((ends[0] * count + ends[1])[is_between], return_index=True)
        found = zip(pairs.tolist(), rows[is_between][first].tolist(), strict=True)
        return {divmod(pair, count): row for pair, row in found}

    def neighbours(self) -> defaultdict[int, set[int]]:
        """The labels that each label touches."""
        beside = defaultdict(set)
        for first, second in self.borders():
            beside[first].add(second)
            beside[second].add(first)
        return beside

    def tidy(self, cap: float) -> None:
        """Move the borders, refit each connected piece, and drop those that do not pay.

        No region keeps more than `cap` times the cloud's noise.
        """
        self.settle(np.arange(len(self.graph)))
        pieces = [piece for piece in self._pieces() if not self._has_wrong_dimension(piece[1])]
        pieces.sort(key=lambda piece: len(piece[1]))
        self.label[:], self.cost[:], self.hypotheses, self.entered = CLUTTER, self.clutter, [], []
        for old, rows in pieces:
            is_same = abs(old.chosen_at - len(rows)) < _SAME_SIZE * len(rows)
            if new := self.objective.choose(rows, [old], [old.family] if is_same else None):
                if is_same:
                    new.chosen_at, new.lineage = old.chosen_at, old.lineage
                new.limit_noise(cap * max(self.objective.noise, new.floor))
                self.assign(new, rows)
        self._drop_losers()
        self.settle(np.flatnonzero(self.label == CLUTTER))

    def settle(self, rows: Rows) -> None:
        """Give each of these rows the label that suits it best."""
        self._relabel(self._table(), rows)

    def fill_bands(self, noise: float) -> None:
        """Give every region this noise, and the clutter that touches it within its band."""
        for hypothesis in self.hypotheses:
            hypothesis.set_noise(noise)
        free = np.flatnonzero(self.label == CLUTTER)
        self.clutter[:] = self.cost[free] = OUT_OF_BAND / 2
        self.settle(free)

    def _table(self) -> Array:
        width = max((len(hypothesis.values) for hypothesis in self.hypotheses), default=0)
        table = np.zeros((len(self.hypotheses), width))
        for row, hypothesis in zip(table, self.hypotheses, strict=True):
            row[: len(hypothesis.values)] = hypothesis.values
        return table

    def _relabel(self, table: Array, rows: Rows, banned: int = NOBODY) -> float:
        change: float = label_kernels.relabel.run(self._address, table, rows, banned)
        return change

    def _pieces(self) -> Iterator[tuple[Hypothesis, Rows]]:
        for label, rows in self.regions().items():
            while len(rows):
                self.around(rows[0], len(rows))
                is_reached = self._marks[rows] == self._marks[rows[0]]
                yield self.hypotheses[label], rows[is_reached]
                rows = rows[~is_reached]

    def _has_wrong_dimension(self, rows: Rows) -> bool:
        """A strip of a surface is no curve. Nor is a scan line a surface, although it lies in the
        sheet of its rays more sharply than in what it falls on."""
        graph, slender = self.graph, 0
        if graph.dimension == 1:
            return graph.codimension > 1 and bool(graph.is_rough[rows].mean() > 1 / 2)
        if self.objective.is_exact:  # one row may be all that its neighbours leave of a face
            return False
        for row in rows[len(rows) // 6 :: len(rows) // 3 + 1].tolist():
            sides = graph.half_sides(self.around(row, graph.degree))
            width = sides[graph.dimension - 1]
            slender += width <= min(_SLENDER * sides[0], _LINE_NOISES * self.objective.noise)
        return slender >= 2

    def _drop_losers(self) -> None:
        """Give each region's points to its neighbours, if that costs less than its price."""
        table, regions = self._table(), self.regions()
        for label, rows in regions.items():
            if len(rows) > _SURELY_PAYS:
                continue
            hypothesis, costs = self.hypotheses[label], self.cost[rows]
            price = self.objective.price(hypothesis.family, hypothesis.noise, len(rows))
            if self._relabel(table, rows, label) > price:
                self.label[rows], self.cost[rows] = label, costs
                continue
            for heir in set(self.label[rows].tolist()) - {CLUTTER}:
                regions[heir] = np.r_[regions[heir], rows[self.label[rows] == heir]]
