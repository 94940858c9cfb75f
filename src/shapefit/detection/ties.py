"""Exact points on an edge lie on both of its faces, as the vertices of a CAD mesh do.

The description length cannot tell whose they are. A narrow face needs them most: without its
edges it may be one row of points, which a plane describes.
"""

import numpy as np

from .families import Hypothesis
from .found import Rows
from .labelling import Labelling
from .merging import merge

_CLOSEST = 4  # the neighbours that make a region's rim
_CONVINCING = 4  # points of the rim that a new shape must hold, beyond those that the old one does
_TRIMMED = 0.75  # the share of the rim that each round of fitting keeps


def _on_shape(labelling: Labelling, hypothesis: Hypothesis, rows: Rows) -> Rows:
    return rows[abs(labelling.graph.distances(hypothesis.values, rows)) < labelling.objective.floor]


def _with_rim(labelling: Labelling, label: int, rows: Rows) -> Hypothesis:
    """The shape that also holds much of a narrow region's rim exactly, or else its own."""
    graph, own = labelling.graph, labelling.hypotheses[label]
    rim = graph.nearest[rows, 1 : _CLOSEST + 1]
    rim = np.unique(rim[labelling.label[rim] != label])
    if len(rim) < len(rows) / 2:
        return own
    fewest, trial = max(len(_on_shape(labelling, own, rim)) + _CONVINCING, len(rows) / 4), own
    while len(rim) > fewest:
        trial = labelling.objective.choose(np.r_[rows, rim], [trial], is_final=True) or own
        if trial.misfit <= labelling.objective.floor:
            return trial
        nearest_first = np.argsort(abs(graph.distances(trial.values, rim)))
        rim = rim[nearest_first[: int(_TRIMMED * len(rim))]]
    return own


def _favour_the_smaller(labelling: Labelling) -> None:
    label, sizes = labelling.label, np.r_[labelling.sizes(), len(labelling.graph)]  # clutter last
    for own, rows in sorted(labelling.regions().items(), key=lambda item: -len(item[1])):
        if labelling.objective.is_exact_fit(labelling.hypotheses[own]):
            rim = labelling.graph.nearest[rows]
            rim = rim[sizes[label[rim]] > sizes[own]]
            label[_on_shape(labelling, labelling.hypotheses[own], rim)] = own


def share_edges(labelling: Labelling) -> None:
    """Give each point on an edge to the smaller face, and join what that connects."""
    for label, rows in labelling.regions().items():
        if labelling.objective.is_exact_fit(labelling.hypotheses[label]):
            labelling.hypotheses[label] = _with_rim(labelling, label, rows)
    _favour_the_smaller(labelling)
    merge(labelling, labelling.objective.families, is_final=True)
    _favour_the_smaller(labelling)
