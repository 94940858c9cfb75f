"""Find the points that are repeated exactly."""

import numpy as np
from numpy.typing import NDArray

from .arrays import Array

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing


def distinct(points: Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first row of each distinct point, and for each point its place among those.

    Sorting hashes is far faster than sorting rows.
    """
    keys = np.zeros(len(points), np.uint64)
    for column in points.T:
        keys ^= (column + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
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
