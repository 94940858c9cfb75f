"""Whether a patch is a shape, or only points that happen to lie near one."""

import math

import numpy as np

from ..data.arrays import Array
from .graph import Graph, Rows
from .growth import Grower
from .patches import Patch, breadth, dimension_of, freedom_of, thinned

_CLEAR = 0.15  # the roughness up to which a neighbourhood has a normal
_STEEPEST = math.cos(math.radians(25))


def evenness(distances: Array) -> float:
    """The mean over the rms: 0.80 for normal noise, 0.87 for an even slab, 1 for two sheets."""
    return float(distances.mean() / math.sqrt(np.mean(distances**2) + 1e-9))


def _is_slim(patch: Patch, graph: Graph, distances: Array) -> bool:
    """A fat patch must owe that to noise, which is uncorrelated and thins out. A shape of another
    kind leaves smooth residuals, and a slab of clutter even ones."""
    slimness = patch.slimness(graph)
    # A shape that bends only within a slab, as an ellipse inside one does, is as fat as that slab.
    depth = breadth(graph, patch.rows, dimension_of(patch.fitter) + 1) / patch.noise
    if slimness < 4 or slimness > 11 * (max(depth, 1) if depth < 4 else 1):
        return slimness >= 4
    if patch.correlation(graph.points[thinned(patch.rows)], graph.units) > 0.25:
        return False
    normal, even = (0.798, 0.866) if patch.fitter.codimension == 1 else (0.886, 0.943)
    margin = max(0.35 * (even - normal), 0.45 / math.sqrt(len(distances)))
    return evenness(distances / patch.noise) < even - margin


def _count_over(patch: Patch, graph: Graph, rows: Rows) -> float:
    """How many of these points lie over the patch, and not past its rim, as a next step does."""
    from scipy.spatial import KDTree

    own, others = (patch.feet(graph.points[thinned(r)]) / graph.units for r in (patch.rows, rows))
    tree = KDTree(own)
    spacing = np.median(tree.query(own, [4])[0])
    return float(len(rows) * np.mean(tree.query(others)[0] <= 1.5 * spacing))


def _evidence(
    patch: Patch, graph: Graph, own: Array, near: Rows, around: Array, reach: float
) -> float:
    """The log of how unlikely the clutter around is to crowd the band as much, by Chernoff's
    bound: a contrario (Desolneux, Moisan and Morel, 2000)."""
    band = min(patch.band, 4 * patch.noise)
    wide = max(3 * band, reach / 2)
    inside = int(np.sum(own <= band)) - patch.fitter.min_points
    beside = near[(band < around) & (around <= wide)]
    flank = _count_over(patch, graph, beside) if len(beside) > inside / 4 > 0 else len(beside)
    chance = max((band / wide) ** patch.fitter.codimension, 1e-300)
    share = inside / max(inside + flank, 1)
    if share <= (1 + chance) / 2:
        return 0.0
    return float(
        inside * math.log(share / chance) + flank * math.log((1 - share + 1e-300) / (1 - chance))
    )


def _is_terrace(patch: Patch, around: Array, reach: float) -> bool:
    """Depth cameras round distances, which cuts a slope into exact planes, one step apart."""
    off, count = np.sort(around[around > patch.band]), len(patch.rows) // 2
    is_exact = patch.noise < 1e-3 * reach
    return is_exact and len(off) > count and off[count] < min(1.1 * off[count // 4], 2 * reach)


def _is_facet(patch: Patch, level: Grower, clutter: Array) -> bool:
    """Whether it is cut from a shape of another kind: the surface goes on beyond the band, and a
    quadratic over the patch explains much of the residuals."""
    flank = np.sum((patch.band < clutter) & (clutter < 3 * patch.band)) / len(patch.rows)
    is_fine = patch.noise < 1.5 * level.chooser.finest
    if flank < 0.06 or is_fine or patch.fitter.codimension > 1:
        return False
    points, units = level.graph.points[thinned(patch.rows)], level.graph.units
    feet = patch.feet(points)
    misses, places = patch.residuals(points) / patch.noise, (feet - feet[0]) / units
    places /= abs(places).max()
    places = np.c_[places, np.ones(len(places))]
    first, second = np.triu_indices(places.shape[1])
    terms = places[:, first] * places[:, second]
    solution, _, rank, _ = np.linalg.lstsq(terms, misses)
    left = np.sum((misses - terms @ solution) ** 2)
    explained = 1 - left / max(len(points) - rank, 1) / np.mean(misses**2)
    return bool(explained > max(0.25, 0.06 / flank))


def is_crossed(patch: Patch, graph: Graph) -> bool:
    """Whether the points form finer surfaces that run across it, as stairs do across a ramp."""
    if patch.fitter.codimension > 1:
        return False
    sample = thinned(patch.rows, 128)
    clear = sample[graph.roughness(sample, dimension_of(patch.fitter)) < _CLEAR]
    normals = np.linalg.eigh(graph.scatters(clear))[1][:, :, 0]
    steep = np.count_nonzero(patch.cosines(graph.points[clear], normals) < _STEEPEST)
    return bool(steep > 0.4 * len(clear) and len(clear) > 0.3 * len(sample))


def stoutness(level: Grower, rows: Rows) -> float:
    """The width of the surface near these points over its length; small along a scan line."""
    graph, last = level.graph, level.dimension - 1
    if last == 0:
        return 1.0
    ratios = []
    for row in thinned(rows, 7)[:, None]:
        near = graph.around(row, 64)
        variances = graph.variances(np.r_[row, near[level.is_free(near)]])
        ratios.append(variances[last] / (variances[0] + 1e-300))
    return math.sqrt(np.median(ratios))


def is_shape(patch: Patch, level: Grower) -> bool:
    graph = level.graph
    own = patch.distances(graph, patch.rows)
    if not _is_slim(patch, graph, own):
        return False
    near, sample = graph.around(patch.rows, 3 * len(patch.rows)), thinned(patch.rows, 32)
    around = patch.distances(graph, near)
    reach = float(np.median(graph.gaps(sample, graph.farthest(sample))))
    needed = math.log(len(graph)) + 8 + 2 * freedom_of(patch.fitter)
    is_free = level.is_free(near)
    clutter = around[is_free]
    return (
        _evidence(patch, graph, own, near[is_free], clutter, reach) > needed
        and not _is_terrace(patch, around, reach)
        and not _is_facet(patch, level, clutter)
    )
