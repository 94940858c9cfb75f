"""Tell a shape from a tuft of foliage, or from a layer of clutter.

The description length takes clutter to lie anywhere. Leaves and twigs huddle, so some shape through
a few of them always saves a little.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from .found import Rows
from .graph import SPARSE, Graph
from .kernels.labels import CLUTTER
from .labelling import Labelling
from .points import PointSet, evenness, sampled

_CONVINCING = 5.0  # prices; what leaves and twigs save by chance stays below four
_AROUND, _FOR_AROUND = 3.0, 32  # reaches, from so many of a region's points
_CROWDED, _BURIED = 0.5, 4.0  # unexplained points around a rough or smooth region, for each of its
_TWIG_WIDTH = 3.0  # misfits; a thin pipe, or a face under a few scan lines, is wider
_THICK = 0.08  # reaches: the misfit from which a region may be a layer
_SLIM = 15  # misfits: the half width that clears it
_ALIKE = 1.5  # a ratio of misfits, within which two regions have one kind of noise
# The evenness of a layer; how far below that noise must lie, at least and times √points; points.
_EVEN, _MARGIN, _EVENNESS_ERROR, _FOR_EVENNESS = 0.866, 0.025, 0.45, 1024


def is_weak(labelling: Labelling, label: int, rows: Rows) -> bool:
    """Whether a region saves no more than one through leaves might."""
    objective, own, sample = labelling.objective, labelling.hypotheses[label], sampled(rows)
    savings = objective.clutter_costs[sample] - labelling.graph.costs(own.values, sample)
    saved = len(rows) * np.maximum(savings, 0).mean()
    return bool(saved < _CONVINCING * objective.price(own.family, own.noise, len(rows)))


def _surroundings(graph: Graph, rows: Rows) -> Rows:
    """The other points nearby that are about as dense."""
    sample = sampled(rows, _FOR_AROUND)
    reach = np.median(graph.reaches[sample])
    around = np.concatenate(graph.tree.query_ball_point(graph.places[sample], _AROUND * reach))
    around = np.setdiff1d(graph.numbers[around], rows)
    return np.asarray(around[graph.reaches[around] < SPARSE * reach])


def tufts(labelling: Labelling) -> set[int]:
    """The weak regions that are twigs, or lie amid points which nothing else explains."""
    graph, regions = labelling.graph, labelling.regions()
    if graph.codimension > 1:
        return set()
    weak = [label for label, rows in regions.items() if is_weak(labelling, label, rows)]
    around = {label: _surroundings(graph, regions[label]) for label in weak}
    crowds = {label: _CROWDED if graph.is_tufted(regions[label]) else _BURIED for label in weak}
    found, is_unexplained = set[int](), labelling.label == CLUTTER
    new = {
        label
        for label in weak
        if graph.is_twiggy(regions[label], _TWIG_WIDTH * labelling.hypotheses[label].misfit)
    }
    while True:
        found |= new
        for label in new:
            is_unexplained[regions[label]] = True
        new = {
            label
            for label in around.keys() - found
            if is_unexplained[around[label]].sum() > crowds[label] * len(regions[label])
        }
        if not new:
            return found


def _may_be_layer(labelling: Labelling, label: int, rows: Rows) -> bool:
    objective, graph, sample = labelling.objective, labelling.graph, sampled(rows)
    reach = min(objective.reach, float(graph.reaches[sample].mean()))
    least = max(_THICK * reach, 2 * float(graph.rounding[sample].mean()), objective.allowance)
    misfit = labelling.hypotheses[label].misfit
    return misfit > least and graph.half_width(rows) <= _SLIM * misfit


def _thins_out(residuals: Array) -> bool:
    return evenness(residuals) < _EVEN - max(_MARGIN, _EVENNESS_ERROR / math.sqrt(len(residuals)))


def layers(labelling: Labelling, members: Sequence[Rows]) -> set[int]:
    """The thick regions whose `members`, rows of the space, may fill their band evenly.

    Noise would thin out. One small region cannot show that, but all that are as thick can.
    """
    graph, shapes, regions = labelling.graph, labelling.hypotheses, labelling.regions()
    if graph.codimension > 1 or labelling.objective.form.is_wavy:
        return set()
    thick = [label for label, rows in regions.items() if _may_be_layer(labelling, label, rows)]
    everything, residuals = PointSet(graph.space, graph.codimension), {}
    for label in regions if thick else ():
        rows = sampled(members[label], _FOR_EVENNESS)
        residuals[label] = everything.distances(shapes[label].values, rows) / shapes[label].misfit
    misfits = np.array([shapes[label].misfit for label in residuals])
    labels, found = np.array(list(residuals)), set()
    for label in thick:
        alike = labels[abs(np.log(misfits / shapes[label].misfit)) < math.log(_ALIKE)]
        pooled = np.concatenate([residuals[other] for other in sampled(alike, _FOR_AROUND)])
        if not (_thins_out(residuals[label]) or _thins_out(pooled)):
            found.add(label)
    return found
