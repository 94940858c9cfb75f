"""How many of a fit's inliers may be strays, judged by the points beside its band."""

import math
from typing import Any

import numpy as np

from ...data.arrays import Array, take_rows
from ..fit import Fit
from .borders import sparse_rows
from .meshes import Indices

_SAMPLE = 8192  # points that measure the flanks; clutter of 1% is then counted to about a tenth
_FLANK_START, _FLANK_END = 2, 6  # in thresholds: clear of the shape's tails, yet like its band
_FLANK_WIDTH = _FLANK_END - _FLANK_START
_MARGIN = 2.0  # clutter comes in clumps, so the band may hold more than its flanks do
_FEWEST_TRIED, _MOST_TRIED = 8, 32  # of the sparse inliers; so few strays may be missed


def clutter_of(fit: Fit[Any], points: Array, rows: Indices | None = None) -> float:
    """The most inliers that may be in the band by chance.

    The fit was made from these `rows` of the points, or from all.
    """
    if not fit.threshold or fit._is_piece:
        return 0.0
    stride = 1 + len(points if rows is None else rows) // _SAMPLE
    sample = points[::stride] if rows is None else take_rows(points, rows[::stride])
    distances = abs(fit.shape.distance(sample)) / fit.threshold
    beside = sample[(distances > _FLANK_START) & (distances < _FLANK_END)]
    if not len(beside):
        return 0.0
    expected = stride * len(beside) / _FLANK_WIDTH
    own = members[0] if (members := fit._inlier_rows()) else None
    inliers = sample[distances <= 1 if own is None else own[own % stride == 0] // stride]
    most = _MARGIN * (expected + 2 * math.sqrt(expected))
    return min(most, max(stride * _strays_among(inliers, beside), _MOST_TRIED))


def _strays_among(inliers: Array, beside: Array) -> float:
    """Their most, if even the loneliest inliers are mostly no strays, as in a scan that thins out.

    A stray's nearest neighbour is as likely to lie in one part of the band or flanks as another.
    """
    tried = sparse_rows(inliers)[:_MOST_TRIED]
    if len(tried) < _FEWEST_TRIED:
        return math.inf
    offsets = np.vstack([inliers, beside], dtype=np.float64) - inliers[0]
    squares = np.vecdot(offsets, offsets) - 2 * offsets[tried] @ offsets.T  # less a constant a row
    squares[np.arange(len(tried)), tried] = np.inf
    strays = np.count_nonzero(squares.argmin(axis=1) >= len(inliers)) * (1 + 1 / _FLANK_WIDTH)
    return float(strays + 1) if 2 * strays < len(tried) else math.inf
