"""Tell a shape from a tuft of foliage, or from a layer of clutter.

The description length takes clutter to lie anywhere. Leaves and twigs huddle, so some shape through
a few of them always saves a little.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..data.arrays import Array
from .found import Rows
from .graph import SPARSE, Graph
from .kernels.labels import CLUTTER
from .labelling import Labelling
from .points import PointSet, evenness, sampled
from .waviness import correlation

_CONVINCING = 5.0  # prices; what leaves and twigs save by chance stays below four
_PRECISE = 3.0  # nats a point; no shape passes so close to several leaves
_AROUND, _FOR_AROUND = 4.0, 32  # reaches, from so many of a region's points
_CROWDED, _BURIED = 0.4, 2.0  # unexplained points around a rough or a smooth region, to its own
_TWIG_WIDTH = 3.0  # misfits; a thin pipe, or a face under a few scan lines, is wider
_PATCHY = 0.35  # the deviation of the logarithm of the reach; points strewn on a face give 0.2
_THICK = 0.08  # reaches: the misfit from which a region may be a lump or a layer
_SLIM = 15  # misfits: the half width that shows it to be no layer,
_SPANNING = 30  # and the geometric mean of its half sides, that shows it to be no lump
_LUMPY = 0.15  # a correlation between neighbours, that a few dozen white residuals stay below
_ALIKE, _MOST_POOLED = 1.5, 32  # a ratio of misfits within which regions share their noise; regions
# The evenness of a layer; how far below that noise must lie, at least and times √points; points.
_EVEN, _MARGIN, _EVENNESS_ERROR, _FOR_EVENNESS = 0.866, 0.025, 0.45, 1024


def _is_weak(labelling: Labelling, label: int, rows: Rows) -> bool:
    objective, own, sample = labelling.objective, labelling.hypotheses[label], sampled(rows)
    savings = objective.clutter_costs[sample] - labelling.graph.costs(own.values, sample)
    saved, price = np.maximum(savings, 0).mean(), objective.price(own.family, own.noise, len(rows))
    is_slight = saved < min(_PRECISE, _CONVINCING * price / len(rows))
    return bool(is_slight) and not own.is_anchored


def weak_regions(labelling: Labelling) -> dict[int, Rows]:
    """The rows of those that save no more than a shape through leaves might."""
    regions = labelling.regions()
    return {label: rows for label, rows in regions.items() if _is_weak(labelling, label, rows)}


def _is_thick(labelling: Labelling, label: int, rows: Rows) -> bool:
    objective, graph, sample = labelling.objective, labelling.graph, sampled(rows)
    reach = min(objective.reach, float(graph.reaches[sample].mean()))
    least = max(_THICK * reach, 2 * float(graph.rounding[sample].mean()), objective.allowance)
    return labelling.hypotheses[label].misfit > least


def _is_lump(labelling: Labelling, label: int, rows: Rows) -> bool:
    """Thick, small, smooth nowhere, and with residuals that are not white noise."""
    graph = labelling.graph
    if not (_is_thick(labelling, label, rows) and graph.is_tufted(rows)):
        return False
    size = math.prod(graph.half_sides(rows)[: graph.dimension]) ** (1 / graph.dimension)
    is_small = size < _SPANNING * labelling.hypotheses[label].misfit
    return is_small and correlation(labelling, label, rows) > _LUMPY


def _crowd_for(graph: Graph, rows: Rows) -> tuple[Rows, float]:
    """The other points nearby that are about as dense, and how many of them make a crowd."""
    sample = sampled(rows, _FOR_AROUND)
    reach = np.median(graph.reaches[sample])
    around = np.concatenate(graph.tree.query_ball_point(graph.places[sample], _AROUND * reach))
    around = np.setdiff1d(graph.numbers[around], rows)
    share = _CROWDED if graph.is_tufted(rows) else _BURIED
    return around[graph.reaches[around] < SPARSE * reach], share * len(rows)


def tufts(labelling: Labelling) -> set[int]:
    """The regions that are foliage. Weakness or twigs raise a doubt, and a second sign settles it:
    the other of the two, patchy points, or a crowd of points around that nothing explains."""
    graph, shapes, regions = labelling.graph, labelling.hypotheses, labelling.regions()
    if graph.codimension > 1:
        return set()
    weak = set(weak_regions(labelling))
    twigs = {
        label
        for label, rows in regions.items()
        if graph.is_twiggy(sampled(rows), _TWIG_WIDTH * shapes[label].misfit)
    }
    found = {label for label, rows in regions.items() if _is_lump(labelling, label, rows)}
    found |= weak & twigs
    found |= {label for label in weak if np.log(graph.reaches[regions[label]]).std() > _PATCHY}
    doubts = {label: _crowd_for(graph, regions[label]) for label in (weak | twigs) - found}
    while True:
        is_unexplained = np.isin(labelling.label, [CLUTTER, *found])
        new = {
            label for label, (around, most) in doubts.items() if is_unexplained[around].sum() > most
        }
        if new <= found:
            return found
        found |= new


def _thins_out(residuals: Array) -> bool:
    return evenness(residuals) < _EVEN - max(_MARGIN, _EVENNESS_ERROR / math.sqrt(len(residuals)))


def layers(labelling: Labelling, members: Sequence[Rows]) -> set[int]:
    """The thick regions whose `members`, rows of the space, may fill their band evenly.

    Noise would thin out. One small region cannot show that, but all that are as thick can.
    """
    graph, shapes, regions = labelling.graph, labelling.hypotheses, labelling.regions()
    if graph.codimension > 1 or labelling.objective.form.is_wavy:
        return set()
    everything = PointSet(graph.space, graph.codimension)
    labels = np.array(list(regions), np.int64)
    misfits = np.array([shapes[label].misfit for label in regions])

    @functools.cache
    def residuals(label: int) -> Array:
        rows = sampled(members[label], _FOR_EVENNESS)
        return everything.distances(shapes[label].values, rows) / shapes[label].misfit

    def is_layer(label: int, rows: Rows) -> bool:
        misfit = shapes[label].misfit
        is_doubtful = _is_thick(labelling, label, rows) and graph.half_width(rows) <= _SLIM * misfit
        if not is_doubtful or _thins_out(residuals(label)):
            return False
        alike = sampled(
            labels[(misfit / _ALIKE < misfits) & (misfits < misfit * _ALIKE)], _MOST_POOLED
        )
        return not _thins_out(np.concatenate([residuals(other) for other in alike.tolist()]))

    return {label for label, rows in regions.items() if is_layer(label, rows)}
