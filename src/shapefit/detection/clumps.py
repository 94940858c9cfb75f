"""Tell a thick shape from a layer of clutter, or a tuft of foliage.

Both are cheaper to describe by a shape through them than as clutter, which may lie anywhere.
"""

import math

import numpy as np

from .families import Hypothesis
from .found import Rows
from .graph import Graph
from .labelling import Labelling
from .objective import Objective
from .points import PointSet, evenness, sampled

_THICK = 0.08  # reaches: the misfit from which a region is in doubt
_SLIM = 15  # misfits: the half width that clears it, where the noise is white,
_SPANNING = 30  # and the geometric mean of its half sides, where it is wavy
_TUFTED = 0.1  # a roughness that the neighbourhoods of a real face stay below
# The evenness of a slab; how far below that noise must lie, at least and times √points; points.
_EVEN, _MARGIN, _EVENNESS_ERROR, _FOR_EVENNESS = 0.866, 0.025, 0.45, 1024


def _is_thick(objective: Objective, own: Hypothesis, rows: Rows) -> bool:
    rounding = float(objective.graph.rounding[sampled(rows)].mean())
    least = max(_THICK * objective.reach, 2 * rounding, objective.allowance)
    return objective.graph.codimension == 1 and own.misfit > least


def is_clump(objective: Objective, own: Hypothesis, rows: Rows) -> bool:
    """In a wavy scene, where residuals have any law: thick, small, and smooth nowhere."""
    graph = objective.graph
    if not (objective.form.is_wavy and _is_thick(objective, own, rows)):
        return False
    size = math.prod(graph.half_sides(rows)[: graph.dimension]) ** (1 / graph.dimension)
    return size < _SPANNING * own.misfit and bool(np.median(graph.roughness[rows]) > _TUFTED)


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
