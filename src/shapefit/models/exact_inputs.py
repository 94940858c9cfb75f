"""Whether a graph's points show that their noise is along its last axis alone.

Orthogonal distance takes the noise to be alike on every axis. A point then misses the graph, along
y, by √(1 + slope²) times that noise: its *stretch*. If x is exact, as a spectrum's wavelengths or a
decay's times are, the misses do not grow with the stretch. Their ranks are used, as in Spearman's
test for uneven noise, so that no few points decide.
"""

import math

import numpy as np

from ..data.arrays import Array
from ..data.neighbours import spatial_order
from ..data.sources import Chunk
from ..jit.tracing.derivatives import gradient
from ..jit.tracing.interpreter import interpret
from ..jit.tracing.symbols import inputs
from .loci import Locus
from .starts.taming import windows

_CLEAR = 3.0  # normal deviates; noise on every axis passes for exact inputs once in 700 times
# Misses grow as this power of the stretch, or less. The counts of a decay have a half, since both
# their variance and their slope follow their height; noise on every axis has one.
_POWER = 0.75
_UNLIKE = 30.0  # times; axes whose extents differ so much seldom share a unit
_REACH = 5  # points on each side of a running median, which then has little noise of its own


def has_unlike_axes(points: Array) -> bool:
    sizes = np.ptp(points, axis=0)
    return bool(sizes.max() > _UNLIKE * sizes.min() > 0)


def _residuals_and_stretches(locus: Locus, values: Array, points: Array) -> tuple[Array, Array]:
    coordinates, (height,) = inputs("argument", locus.graph.arity), locus.graph.outputs
    known = dict(zip([*coordinates, *locus.parameters], [*points.T[:-1], *values], strict=True))
    found = interpret([height, *gradient(height, coordinates)], known)
    y, heights, *slopes = np.broadcast_arrays(points[:, -1], *found)
    return y - heights, np.hypot(1, np.linalg.norm(slopes, axis=0))


def _growth(misses: Array, stretches: Array) -> float:
    """Of the misses with the stretches, in normal deviates."""
    ranks, logs = misses.argsort().argsort(), np.log(stretches)
    return float(np.corrcoef(ranks, logs)[0, 1] * math.sqrt(len(ranks) - 1))


def shows_exact_inputs(locus: Locus, values: Array, sample: Chunk, is_only_fit: bool) -> bool:
    """Whether the misses of the regression with these parameters grow more slowly than the stretch.
    That must be clear where an orthogonal fit exists too, and the axes may well share a unit."""
    weights = sample.weights if len(sample.weights) else np.ones(len(sample.points))
    points, weights = sample.points[weights > 0], weights[weights > 0]
    order = spatial_order(points[:, :-1])
    with np.errstate(all="ignore"):  # a slope may be infinite
        residuals, stretches = _residuals_and_stretches(locus, values, points[order])
        # The regression's own error may exceed the noise where the graph is flat, but is smooth.
        misses = abs(residuals - windows(residuals, _REACH)[_REACH]) * np.sqrt(weights[order])
        is_kept = (misses > 0) & np.isfinite(stretches)
    misses, stretches = misses[is_kept], stretches[is_kept]
    if len(misses) <= len(values) or np.ptp(stretches) == 0:
        return False
    is_likelier = _growth(misses / stretches**_POWER, stretches) < 0
    is_clear = _growth(misses / stretches, stretches) < -_CLEAR
    return is_likelier and (is_clear or is_only_fit or has_unlike_axes(points))
