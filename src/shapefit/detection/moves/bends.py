"""Put a bend between two lengths of pipe.

Each length takes its half of a short bend for little more than noise, and a torus has too little
left to grow from. But the lengths fix all of that torus except the radius of its spine.
"""

import math
from collections.abc import Iterator

import numpy as np

from ...data.arrays import Array
from ..families import Hypothesis
from ..kernels.labels import CLUTTER
from ..kernels.points import FIELDS
from ..labelling import Labelling
from .recutting import (
    COMMONER,
    FEWEST,
    PLACING,
    Face,
    capped_squares,
    is_gone,
    present_distances,
    recut,
    saving,
    shares,
)

_SPINES = np.geomspace(1, 10, 25)  # pipe radii; a wider bend is long enough to grow
_ALIKE = 0.15  # pipe radii, by which the lengths' radii may differ, and their axes miss each other
_LEAST_SINE = 0.17  # of 10°; a smaller turn places its corner too poorly


def _corner(labelling: Labelling, pair: list[int]) -> tuple[Array, Array, float] | None:
    """Where the axes meet, the way from there along each, and the radius that they share."""
    fields = np.array([labelling.hypotheses[label].values[FIELDS:] for label in pair])
    points, ways, radii = fields[:, :3], fields[:, 3:6], fields[:, 6]
    if np.linalg.norm(np.cross(*ways)) < _LEAST_SINE:
        return None
    along = np.linalg.lstsq(ways.T * (1, -1), points[1] - points[0])[0]
    ends = points + along[:, None] * ways
    if max(np.linalg.norm(ends[1] - ends[0]), np.ptp(radii)) > _ALIKE * radii.mean():
        return None
    middles = [labelling.graph.places[labelling.label == label].mean(0) for label in pair]
    return ends.mean(0), ways * np.sign(((middles - ends) * ways).sum(1))[:, None], radii.mean()


def _bend(labelling: Labelling, pair: list[int], between: set[int]) -> Face | None:
    if not (meeting := _corner(labelling, pair)):
        return None
    graph, torus, (corner, ways, radius) = (
        labelling.graph,
        labelling.objective.family("torus"),
        meeting,
    )
    normal = np.cross(*ways)
    sine = np.linalg.norm(normal)
    inward = ways.sum(0) / sine  # from the corner to the centre of a spine of radius one
    start = inward @ ways[0]  # and to each end of it
    rows = graph.numbers[graph.tree.query_ball_point(corner, radius * (_SPINES[-1] * start + 2))]
    rows = rows[np.isin(labelling.label[rows], [*pair, *between, CLUTTER])]
    if len(rows) < FEWEST:
        return None
    outward = ((graph.places[rows] - corner) @ ways.T).max(1)
    present = capped_squares(labelling, present_distances(labelling, rows)) / 2
    present += shares(labelling, rows)
    offers = []
    for spine in radius * _SPINES:
        values = torus.values_of(corner + spine * inward, normal / sine, spine, radius)
        inside = np.flatnonzero(outward < spine * start)
        squares = capped_squares(labelling, graph.distances(values, rows[inside]))
        gain = (present[inside] - squares / 2).sum()
        offers.append((gain, values, rows[inside[squares < graph.band**2]]))
    _, values, rows = max(offers, key=lambda offer: offer[0])
    if values is offers[-1][1] or len(rows) < FEWEST:
        return None
    misfit = math.sqrt(graph.variance(values, rows))
    return Face(Hypothesis(torus, values, misfit, labelling.objective.floor_of(rows)), rows, 1)


def _joints(labelling: Labelling) -> Iterator[tuple[list[int], set[int]]]:
    """Pairs of cylinders, the largest first, with the tori and smaller regions that touch both."""
    sizes, beside = labelling.sizes(), labelling.neighbours()
    kinds = [shape.family.fitter.name for shape in labelling.hypotheses]
    pipes = sorted((i for i in beside if kinds[i] == "cylinder"), key=sizes.item, reverse=True)
    ranks = {label: rank for rank, label in enumerate(pipes)}
    links = {i: {j for j in beside[i] if sizes[j] < sizes[i] or kinds[j] == "torus"} for i in pipes}
    for first in pipes:
        near = beside[first].union(*(beside[label] for label in links[first])) & ranks.keys()
        for second in sorted(near, key=ranks.__getitem__):
            if ranks[second] > ranks[first]:
                yield [first, second], links[first] & links[second]


def insert_bends(labelling: Labelling) -> None:
    for pair, between in _joints(labelling):
        bend = _bend(labelling, pair, between) if labelling.sizes()[pair].all() else None
        if not bend:
            continue
        head_start = COMMONER * is_gone(labelling, [bend]).any()
        if saving(labelling, [bend]) > PLACING - head_start:
            recut(labelling, [bend])
