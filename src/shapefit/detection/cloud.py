"""What the points say of themselves before any shape is sought."""

import numpy as np

from ..data.arrays import Array
from ..data.sampling import sample_of
from ..data.sources import ArraySource
from ..fitters.base import Fitter
from ..robust.hunter import Hunter
from ..robust.options import Options
from .graph import Mask, Rows

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def distinct(points: Array) -> tuple[Rows, Rows]:
    """One row for each distinct point, and for each point its place among those.

    Repeats would fill each other's neighbourhoods. Sorting hashes is far faster than sorting rows.
    """
    keys = np.zeros(len(points), np.uint64)
    for column in points.T:
        keys ^= (column + 0.0).view(np.uint64)
        for _ in range(2):
            keys ^= keys >> 32
            keys *= _MIXER
    order = np.argsort(keys)
    keys = keys[order]
    is_repeat = np.r_[False, keys[1:] == keys[:-1]]
    starts = np.flatnonzero(~is_repeat)
    firsts = np.empty(len(points), np.int64)
    firsts[order] = np.minimum.reduceat(order, starts)[np.cumsum(~is_repeat) - 1]
    is_first = firsts == np.arange(len(points))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[firsts]


def is_tame(points: Array, units: Array) -> Mask:
    """False for points so far out that their squares would overflow, as marks for "no data" are."""
    return np.asarray((abs(points) * 1e-100 <= units).all(1))


def scales(source: ArraySource, fitter: Fitter, timed: bool) -> tuple[Array, float]:
    """A unit for each column, and the narrowest band that the grid or the digits allow."""
    sample = sample_of(source, 4096)[0].points
    state = Hunter(fitter, sample, source.precision, Options(), 0, 0).state
    units = np.full(source.dimension, state["spread"] or 1.0)
    if timed:
        units[-1] = np.ptp(sample[:, -1]) / 4 or 1.0
    return units, float(max(1.05 * state["grid"], 8 * state["rounding"], 1e-300))
