"""Tell a thick shape from a layer of clutter, or a tuft of foliage.

Both are cheaper to describe by a shape through them than as clutter, which may lie anywhere.
"""

import math

from .families import Hypothesis
from .found import Rows
from .graph import Graph
from .labelling import Labelling
from .objective import Objective
from .points import PointSet, evenness, sampled
from .waviness import correlation

_THICK = 0.08  # reaches: the misfit from which a region is in doubt
_SLIM = 15  # misfits: the half width that clears it, where the noise is white,
_SPANNING = 30  # and the geometric mean of its half sides, where it is wavy
_LUMPY = 0.15  # a correlation between neighbours, that a few dozen white residuals stay below
# The evenness of a slab; how far below that noise must lie, at least and times √points; points.
_EVEN, _MARGIN, _EVENNESS_ERROR, _FOR_EVENNESS = 0.866, 0.025, 0.45, 1024


def _is_thick(objective: Objective, own: Hypothesis, rows: Rows) -> bool:
    graph, sample = objective.graph, sampled(rows)
    reach = min(objective.reach, float(graph.reaches[sample].mean()))
    least = max(_THICK * reach, 2 * float(graph.rounding[sample].mean()), objective.allowance)
    return graph.codimension == 1 and own.misfit > least


def is_clump(labelling: Labelling, label: int, rows: Rows) -> bool:
    """Thick, small, smooth nowhere, and with residuals that are not white noise."""
    objective, graph, own = labelling.objective, labelling.graph, labelling.hypotheses[label]
    if not (_is_thick(objective, own, rows) and graph.is_tufted(rows)):
        return False
    size = math.prod(graph.half_sides(rows)[: graph.dimension]) ** (1 / graph.dimension)
    is_lumpy = objective.form.is_wavy or correlation(labelling, label, rows) > _LUMPY
    return size < _SPANNING * own.misfit and is_lumpy


def thick_regions(labelling: Labelling) -> set[int]:
    """In a scene with white noise, the labels that must pass `is_slab`."""
    objective, shapes = labelling.objective, labelling.hypotheses
    return {
        label
        for label, rows in labelling.regions().items()
        if not objective.form.is_wavy
        and _is_thick(objective, shapes[label], rows)
        and labelling.graph.half_width(rows) <= _SLIM * shapes[label].misfit
    }


def is_slab(graph: Graph, own: Hypothesis, rows: Rows) -> bool:
    """Whether these rows of the space fill their band evenly. Noise would thin out."""
    everything = PointSet(graph.space, graph.codimension)
    distances = everything.distances(own.values, sampled(rows, _FOR_EVENNESS))
    return evenness(distances) > _EVEN - max(_MARGIN, _EVENNESS_ERROR / math.sqrt(len(distances)))
