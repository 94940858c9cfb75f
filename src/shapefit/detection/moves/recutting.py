"""Put a few faces in place of some regions, where the faces' shapes fix their borders.

A region pays for its border and for having been picked from many tries, so small faces lose to
one shape that nearly fits them all. Faces that follow from each other, or from their neighbours,
owe little of that. They pay for the parameters that are left to them (Schwarz, 1978).
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data.arrays import Array
from ..families import Hypothesis
from ..found import Mask, Rows
from ..kernels.labels import CLUTTER
from ..labelling import Labelling
from ..objective import MOST_WHITE

FEWEST = 24  # points a face; fewer fit by chance
COMMONER = 8.0  # nats: a roof is far more usual than a vault, and a bend than a short odd piece
PLACING = 4.0  # nats a face, for having been put in the best of some fifty places


class Face(NamedTuple):
    hypothesis: Hypothesis
    rows: Rows
    freedom: int  # the parameters that nothing else fixes


def price(freedom: Any, count: int) -> Any:
    """Of so many parameters, among so many points."""
    return freedom * math.log(count) / 2


def shares(labelling: Labelling, rows: Rows) -> Array:
    """What each row bears of its region's price, taken as that of the cheapest face."""
    sizes = np.r_[labelling.sizes(), math.inf]  # clutter last
    return np.asarray((PLACING + price(2, len(rows))) / sizes[labelling.label[rows]])


def capped_squares(labelling: Labelling, distances: Array) -> Array:
    """In noises. A point outside the band counts as on its edge."""
    return np.minimum((distances / labelling.objective.noise) ** 2, labelling.graph.band**2)


def present_distances(labelling: Labelling, rows: Rows) -> Array:
    """Of each row from its region's shape; infinite for clutter."""
    labels, distances = labelling.label[rows], np.full(len(rows), math.inf)
    for label in set(labels.tolist()) - {CLUTTER}:
        values = labelling.hypotheses[label].values
        distances[labels == label] = labelling.graph.distances(values, rows[labels == label])
    return distances


def is_gone(labelling: Labelling, faces: Sequence[Face]) -> Mask:
    """For each label, whether the faces take most of its region."""
    return 2 * sum(labelling.sizes(face.rows) for face in faces) > labelling.sizes()


def saving(labelling: Labelling, faces: Sequence[Face]) -> float:
    """In nats, if the faces take their rows; before they pay for `PLACING`."""
    rows = np.concatenate([face.rows for face in faces])
    distances = [labelling.graph.distances(face.hypothesis.values, face.rows) for face in faces]
    before = capped_squares(labelling, present_distances(labelling, rows)).sum()
    after = capped_squares(labelling, np.concatenate(distances)).sum()
    gone = itertools.compress(labelling.hypotheses, is_gone(labelling, faces))
    added = sum(face.freedom for face in faces) - sum(shape.family.freedom for shape in gone)
    count = min(len(rows), MOST_WHITE)
    return float(count * math.log(before / after) / 2 - price(added, count))


def recut(labelling: Labelling, faces: Sequence[Face]) -> None:
    """Make regions of the faces. Those that they mostly took are gone."""
    rows = np.flatnonzero(np.isin(labelling.label, np.flatnonzero(is_gone(labelling, faces))))
    labelling.label[rows], labelling.cost[rows] = CLUTTER, labelling.clutter[rows]
    for face in faces:
        face.hypothesis.is_anchored = face.freedom < face.hypothesis.family.freedom
        labelling.assign(face.hypothesis, face.rows)
    rows = np.unique(labelling.graph.nearest[np.concatenate([rows, *(f.rows for f in faces)])])
    labelling.settle(rows[labelling.cost[rows] >= labelling.clutter[rows]])
