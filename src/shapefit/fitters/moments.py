"""The centroid and scatter of points in any dimension, by chunked QR, and their SVD."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import Array, slices
from ..data.checks import check_values
from ..data.sources import Chunk, Source
from .base import merged, reduced

_BLOCK = 1024  # rows that stay in the cache


class Moments(NamedTuple):
    """The rows of `factor` have the scatter of the centred points, and are never more than d."""

    n_points: int
    weight: float
    center: Array
    factor: Array
    ends: Array
    precision: float
    unit_error: float | None


def _moments_of(precision: float, unit_error: float | None, chunk: Chunk) -> Moments | None:
    points, weights = (
        chunk.points,
        chunk.weights if len(chunk.weights) else np.ones(len(chunk.points)),
    )
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    if len(points) == 0:
        return None
    blocks, total = slices(len(points), max(_BLOCK, 8 * points.shape[1])), weights.sum()
    mean = sum(weights[rows] @ (points[rows] - points[0]) for rows in blocks) / total
    factors = [
        reduced((points[rows] - points[0] - mean) * np.sqrt(weights[rows, None])) for rows in blocks
    ]
    factor, ends = reduced(*factors) if blocks[1:] else factors[0], points[[0, -1]]
    return Moments(len(points), total, points[0] + mean, factor, ends, precision, unit_error)


def merge_moments(first: Moments, second: Moments) -> Moments:
    weight, gap = first.weight + second.weight, second.center - first.center
    between = gap[None] * math.sqrt(first.weight * second.weight / weight)
    return Moments(
        first.n_points + second.n_points,
        weight,
        first.center + gap * (second.weight / weight),
        reduced(first.factor, second.factor, between),
        np.array([first.ends[0], second.ends[1]]),
        max(first.precision, second.precision),
        first.unit_error,
    )


def moments_of(source: Source) -> Moments | None:
    check_values(source)
    parts = source.map(functools.partial(_moments_of, source.precision, source.unit_error))
    return merged(merge_moments, parts)


def decompose(moments: Moments) -> tuple[Array, Array]:
    """Singular values and axes. Each axis has its largest component positive, except that the
    first runs from the first point toward the last."""
    _, values, axes = np.linalg.svd(moments.factor, full_matrices=False)
    leading = (sizes := abs(axes)) > sizes.max(axis=1, keepdims=True) - 1e-9
    signs = np.sign(axes[range(len(axes)), leading.argmax(axis=1)])
    signs[0] = np.sign(axes[0] @ (moments.ends[1] - moments.ends[0])) or signs[0]
    axes *= signs[:, None]
    return values[: moments.n_points], axes[: moments.n_points] + 0.0
