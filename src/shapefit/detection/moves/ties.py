"""Points on an edge lie on both of its faces, as the vertices of a CAD mesh do.

The description length cannot tell whose they are. A narrow face needs them most: without its
edges it may be one row of points, which a plane describes.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...data.neighbours import tree_of
from ..families import Hypothesis
from ..found import Rows
from ..labelling import Labelling
from ..points import sampled
from .merging import merge_across

_CLOSEST = 4  # the neighbours that make a region's rim
_NARROW = 0.5  # a narrow region has so many points in its rim, for each of its own
_GAP, _FOR_GAPS = 6.0, 64  # reaches, that a row of random points may skip; points looked at
_IN_LINE = 0.5  # reaches; the shape of one part of a ring passes at least so near to the next
_CONVINCING = 4  # points of the rim that a new shape must hold, beyond those that the old one does
# And for each of the region's points. Within noise some shape holds any rim, so only a region of
# one row, which has an edge on each side, is then doubted.
_HELD_EXACTLY, _HELD_IN_NOISE = 0.25, 1.2
_TRIMMED = 0.75  # the share of the rim that each round of fitting keeps
_NEAR, _TIGHT = 2.0, 1.2  # noises: a point on a shape; the misfit of a shape that holds its rim


def _on_shape(labelling: Labelling, hypothesis: Hypothesis, rows: Rows) -> Rows:
    most = labelling.objective.noise * (1 if labelling.objective.is_exact else _NEAR)
    return rows[abs(labelling.graph.distances(hypothesis.values, rows)) < most]


def _rim(labelling: Labelling, label: int, rows: Rows) -> Rows:
    rim = labelling.graph.nearest[rows, 1 : _CLOSEST + 1]
    return np.unique(rim[labelling.label[rim] != label])


def _is_narrow(labelling: Labelling, label: int, rows: Rows) -> bool:
    return len(_rim(labelling, label, rows)) >= _NARROW * len(rows)


def _with_rim(labelling: Labelling, label: int, rows: Rows) -> Hypothesis:
    """The shape that also holds much of a narrow region's rim, or else its own."""
    objective, own = labelling.objective, labelling.hypotheses[label]
    if not _is_narrow(labelling, label, rows):
        return own
    rim = _rim(labelling, label, rows)
    held, most = (_HELD_EXACTLY, 1) if objective.is_exact else (_HELD_IN_NOISE, _TIGHT)
    fewest, trial = max(len(_on_shape(labelling, own, rim)) + _CONVINCING, held * len(rows)), own
    while len(rim) > fewest:
        trial = objective.choose(np.r_[rows, rim], [trial], is_final=True) or own
        if trial.misfit <= most * objective.noise and trial is not own:
            return trial
        nearest_first = np.argsort(abs(labelling.graph.distances(trial.values, rim)))
        rim = rim[nearest_first[: int(_TRIMMED * len(rim))]]
    return own


def _favour_the_smaller(labelling: Labelling) -> None:
    """Where there is noise, only narrow faces are favoured: others gain nothing but a bias."""
    objective, label = labelling.objective, labelling.label
    sizes = np.r_[labelling.sizes(), len(labelling.graph)]  # clutter last
    for own, rows in sorted(labelling.regions().items(), key=lambda item: -len(item[1])):
        is_favoured = objective.is_exact or _is_narrow(labelling, own, rows)
        if is_favoured and objective.is_sharp(labelling.hypotheses[own]):
            rim = labelling.graph.nearest[rows]
            rim = rim[sizes[label[rim]] > sizes[own]]
            label[_on_shape(labelling, labelling.hypotheses[own], rim)] = own


def _near_pairs(labelling: Labelling, regions: dict[int, Rows]) -> list[list[int]]:
    graph = labelling.graph
    rows = np.concatenate([sampled(own, _FOR_GAPS) for own in regions.values()])
    gap = _GAP * np.median(graph.reaches[rows])
    ends = labelling.label[
        rows[tree_of(graph.places[rows]).query_pairs(gap, output_type="ndarray")]
    ]
    pairs: list[list[int]] = np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0).tolist()
    return pairs


def _broken_rings(labelling: Labelling) -> Iterator[tuple[int, int]]:
    """Narrow regions that go on from each other: chance gaps break a sparse chamfer or ledge.

    Flat faces often share a plane by design, so those must also lie between the same two faces.
    """
    graph, shapes = labelling.graph, labelling.hypotheses
    narrow = {
        label: rows
        for label, rows in labelling.regions().items()
        if _is_narrow(labelling, label, rows)
    }
    if len(narrow) < 2:
        return
    sides = labelling.neighbours()
    for pair in _near_pairs(labelling, narrow):
        small, large = sorted(pair, key=lambda label: len(narrow[label]))
        if not shapes[large].family.is_flat or len(sides[small] & sides[large]) >= 2:
            offset = math.sqrt(graph.variance(shapes[large].values, narrow[small]))
            if offset < _IN_LINE * labelling.objective.reach:
                yield small, large


def share_edges(labelling: Labelling) -> None:
    """Give each point on an edge to the smaller face, and join what that connects."""
    for label, rows in labelling.regions().items():
        if labelling.objective.is_sharp(labelling.hypotheses[label]):
            labelling.hypotheses[label] = _with_rim(labelling, label, rows)
    _favour_the_smaller(labelling)
    merge_across(labelling, list(_broken_rings(labelling)))
    _favour_the_smaller(labelling)
