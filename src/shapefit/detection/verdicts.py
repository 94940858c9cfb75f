"""Whether a patch is a shape, or only clutter that happens to lie near one."""

import math

import numpy as np

from .graph import Graph
from .patches import Patch, freedom_of, sample_of

_CLEAR = 0.15  # the roughness up to which a neighbourhood has a normal
_STEEPEST = math.cos(math.radians(25))


def dimension_of(patch: Patch) -> int:
    return patch.fitter.columns - patch.fitter.codimension


def slimness(patch: Patch, graph: Graph) -> float:
    """How far the patch spreads in its narrowest direction along the shape, over its noise."""
    points = graph.points[sample_of(patch.rows)]
    offsets = (points - points.mean(0)) / graph.units
    variance = np.linalg.eigvalsh(offsets.T @ offsets / len(points))[-dimension_of(patch)]
    return math.sqrt(max(variance, 0)) * float(graph.units[0]) / patch.noise


def evidence(patch: Patch, graph: Graph) -> float:
    """The log of how unlikely clutter is to crowd the band as much, by Chernoff's bound.

    The clutter is that around the patch: a contrario (Desolneux, Moisan and Morel, 2000).
    """
    sample = sample_of(patch.rows)
    reach = np.median(np.linalg.norm(graph.offsets(sample)[:, -1], axis=1)) * graph.units[0]
    band = min(patch.band, 4 * patch.noise)
    wide = max(3 * band, reach / 2)
    near = graph.around(patch.rows, 3 * len(patch.rows))
    distances = patch.distances(graph, near)
    inside = np.count_nonzero(patch.distances(graph, patch.rows) <= band) - patch.fitter.min_points
    flank = np.count_nonzero((band < distances) & (distances <= wide))
    chance, share = (band / wide) ** patch.fitter.codimension, inside / max(inside + flank, 1)
    if share <= (1 + chance) / 2:
        return 0.0
    return inside * math.log(share / max(chance, 1e-300)) + flank * math.log(
        (1 - share + 1e-300) / (1 - chance)
    )


def is_crossed(patch: Patch, graph: Graph) -> bool:
    """Whether the points form finer surfaces that run across it, as stairs do across a ramp."""
    if patch.fitter.codimension > 1:
        return False
    sample = sample_of(patch.rows)
    clear = sample[graph.roughness(sample, dimension_of(patch)) < _CLEAR]
    normals = np.linalg.eigh(graph.scatters(clear))[1][:, :, 0]
    steep = np.count_nonzero(patch.cosines(graph.points[clear], normals) < _STEEPEST)
    return bool(steep > 0.4 * len(clear) and len(clear) > 0.3 * len(sample))


def is_shape(patch: Patch, graph: Graph) -> bool:
    needed = math.log(len(graph)) + 8 + 2 * freedom_of(patch.fitter)
    return (
        slimness(patch, graph) > 4
        and evidence(patch, graph) > needed
        and not is_crossed(patch, graph)
    )
