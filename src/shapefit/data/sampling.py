"""A few points that stand for all those of a source."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from ..golden import GOLDEN
from .arrays import Array
from .sources import CHUNK, NO_ERRORS, NO_WEIGHTS, ArraySource, Chunk, Source

Sample = tuple[Chunk, NDArray[np.intp]]  # points, and their rows

_OVERSAMPLING = 8  # so a sample needs no pass if an eighth of the points have weight


@functools.lru_cache(16)  # there are only a few sizes of sample
def _uneven_steps(count: int) -> Array:
    steps = np.arange(count)
    return np.asarray((steps + steps * steps * GOLDEN % 1) / count)


def spread_rows(count: int, wanted: int) -> NDArray[np.intp]:
    """About `wanted` rising rows, with the first and last, in step with no period of the data."""
    if count <= wanted:
        return np.arange(count)
    rows = (_uneven_steps(wanted) * count).astype(np.intp)
    rows[-1] = count - 1
    return rows


def _without_a_pass(source: ArraySource, wanted: int) -> Sample | None:
    """A sample, if enough of the points have weight for a few of them to hold one."""
    rows, mask = spread_rows(source.count, _OVERSAMPLING * wanted), source.mask
    if mask is not None:
        rows = rows[mask[rows]]
        if len(rows) < wanted:
            return None
        rows = np.r_[mask.argmax(), rows, rows[-1] + np.flatnonzero(mask[rows[-1] :])[-1]]
    elif source.weights is not None:
        rows = rows[source.weights[rows] != 0]
        if len(rows) < wanted or (rows[0], rows[-1]) != (0, source.count - 1):
            return None
    rows = rows[spread_rows(len(rows), wanted)]
    return source.rows(rows, None if mask is None else mask[rows]).chunk(0, wanted), rows


def sample_of(source: Source, wanted: int) -> Sample:
    """Points with weight, in order and from all over, to stand for the rest; and their rows."""
    rows = spread_rows(source.count, wanted)
    if isinstance(source, ArraySource) and not source.weighted:
        if source.count <= wanted:
            return source.chunk(0, wanted), rows
        return source.rows(rows).chunk(0, wanted), rows
    if isinstance(source, ArraySource) and source.count > CHUNK:
        sample = _without_a_pass(source, wanted)
        if sample:
            return sample
    share = wanted / max(source.count, 1)

    def take(chunk: Chunk) -> Sample:
        weights, stop = chunk.weights, chunk.start + len(chunk.points)
        if len(weights):
            present = np.flatnonzero(weights != 0)
            own = present[spread_rows(len(present), math.ceil(share * len(weights)) + 1)]
            weights = weights[own] * (len(present) / max(len(own), 1))
        else:
            own = rows[(chunk.start <= rows) & (rows < stop)] - chunk.start
        errors = chunk.errors[own] if len(chunk.errors) else chunk.errors
        return Chunk(chunk.points[own], weights, errors, 0), own + chunk.start

    parts = [part for part in source.map(take) if len(part[1])]
    if not parts:
        return Chunk(np.empty((0, source.dimension)), NO_WEIGHTS, NO_ERRORS, 0), np.arange(0)
    points, weights, errors = (np.concatenate([part[i] for part, _ in parts]) for i in range(3))
    return Chunk(points, weights, errors, 0), np.concatenate([own for _, own in parts])


def ends_of(source: Source) -> Array:
    """The first and the last of the points with weight, of which there must be one."""
    is_plain = isinstance(source, ArraySource) and not source.weighted
    points = source.points if is_plain else sample_of(source, 2)[0].points
    return np.array([points[0], points[-1]], np.float64)
