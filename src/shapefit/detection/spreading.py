"""Carry the labels of a sample over to the points that were not searched."""

import numpy as np

from ..data.arrays import Array, slices
from ..data.threads import run_tasks
from .found import Mask, Rows
from .kernels.labels import CLUTTER
from .kernels.points import NOISE, OUT_OF_BAND
from .labelling import Labelling
from .points import PointSet, grouped

_BESIDE = 8  # a point is on a border if so many of its nearest have more than one label
_VOTERS = 4  # searched points, the nearest, whose labels compete for a point on a border
_WIDER_VOTERS = 16  # the same for a point that lies on none of those shapes
_VOTES, _BENEFIT = 3.0, 1.0  # nats: about the links that they stand for; and that of the doubt
_HALO = 2  # bands: the tails of a shape's noise, which must not pass for shapes of their own
_QUERY = 2**13  # points that a thread takes at once
_BATCH, _MOST_BATCHES = 2**16, 8  # batches bound the memory, but each one visits every region


class _Spreader:
    def __init__(self, labelling: Labelling) -> None:
        graph, label = labelling.graph, labelling.label
        self._hypotheses, self._tree = labelling.hypotheses, graph.tree
        self._everything = PointSet(graph.space, graph.codimension)
        self._farthest = float(graph.reaches[label != CLUTTER].max())
        # One more of each stands for "nothing near".
        self._numbers, self._labels = np.r_[graph.numbers, -1], np.r_[label, CLUTTER]
        self._reaches, self._clutter = np.r_[graph.reaches, 0], np.r_[labelling.clutter, 0]
        self._is_border = np.r_[(label[graph.nearest[:, :_BESIDE]] != label[:, None]).any(1), False]
        around = label[graph.nearest]
        is_edge = ((around != label[:, None]) & (around != CLUTTER)).any(1) & (label != CLUTTER)
        self._is_near_edge = np.r_[is_edge[graph.nearest].any(1), False]

    def _voters(self, rows: Rows, count: int) -> Rows:
        """For each row, the nearest searched points that would have linked to it."""
        voters, blocks = np.empty((len(rows), count), np.int64), slices(len(rows), _QUERY)

        def query(block: slice) -> None:
            places = self._everything.places.take(rows[block], 0)
            gaps, nearest = self._tree.query(places, range(1, count + 1), 0.5, 2, self._farthest)
            nearest = self._numbers[nearest]
            voters[block] = np.where(gaps <= self._reaches[nearest], nearest, -1)

        run_tasks(lambda i: query(blocks[i]), len(blocks))
        return voters

    def _costs(self, rows: Rows, labels: Rows, widening: float = 1) -> Array:
        costs = np.full(len(rows), OUT_OF_BAND)
        for label, own in enumerate(grouped(labels, len(self._hypotheses))):
            if len(own):
                values = self._hypotheses[label].values.copy()
                values[NOISE] *= widening
                costs[own] = self._everything.costs(values, rows[own])
        return costs

    def _elected(self, rows: Rows, voters: Rows) -> tuple[Rows, Mask]:
        """The likeliest region among each row's voters, and whether clutter is likelier still."""
        candidates, vote = self._labels[voters.T], _VOTES / voters.shape[1]
        lengths = np.array(
            [self._costs(rows, own) - vote * (candidates == own).sum(0) for own in candidates]
        )
        as_clutter = self._clutter[voters[:, 0]] + _BENEFIT - vote * (candidates == CLUTTER).sum(0)
        best = np.argmin(np.where(candidates == CLUTTER, np.inf, lengths), 0), np.arange(len(rows))
        return candidates[best], as_clutter < lengths[best]

    def spread(self, rows: Rows) -> tuple[Rows, Rows]:
        nearest, is_outvoted = self._voters(rows, 1)[:, 0], np.zeros(len(rows), bool)
        labels, border = self._labels[nearest], np.flatnonzero(self._is_border[nearest])
        voters = self._voters(rows[border], _VOTERS)
        labels[border], is_outvoted[border] = self._elected(rows[border], voters)
        strays = np.flatnonzero(self._costs(rows, labels) >= OUT_OF_BAND)
        # Just around an edge, all the nearest may lie on the other face.
        lost = strays[self._is_near_edge[nearest[strays]]]
        voters = self._voters(rows[lost], _WIDER_VOTERS)
        found, is_clutter = self._elected(rows[lost], voters)
        labels[lost[~is_clutter]], is_outvoted[lost] = found[~is_clutter], is_clutter
        strays = np.setdiff1d(strays, lost[~is_clutter], assume_unique=True)
        beside = labels.copy()
        beside[strays[self._costs(rows[strays], labels[strays], _HALO) >= OUT_OF_BAND]] = CLUTTER
        labels[strays] = labels[is_outvoted] = CLUTTER
        return labels, beside


def spread(labelling: Labelling, rows: Rows) -> tuple[Rows, Rows]:
    """For these rows of the space: each one's label, and that of the halo that it lies in."""
    graph = labelling.graph
    labels, beside = np.full(len(rows), CLUTTER), np.full(len(rows), CLUTTER)
    if (labelling.label != CLUTTER).any() and len(rows) > len(graph):
        spreader = _Spreader(labelling)
        for batch in slices(len(rows), max(_BATCH, len(rows) // _MOST_BATCHES)):
            labels[batch], beside[batch] = spreader.spread(rows[batch])
    searched = np.searchsorted(rows, graph.rows)
    labels[searched] = labelling.label
    np.copyto(beside, labels, where=labels != CLUTTER)
    return labels, beside
