"""Distances among a few hundred points, by brute force."""

import numpy as np

from ...data.arrays import Array
from ..workspace import Rows

NEIGHBOURS = 4  # one on each side, on a surface


def squared_gaps(first: Array, second: Array) -> Array:
    """Between all pairs. For a few hundred points that is quicker than a tree."""
    gaps = first @ (-2 * second.T)
    gaps += (second * second).sum(1)
    gaps += (first * first).sum(1)[:, None]
    return np.asarray(gaps)


def neighbours(points: Array, rows: Rows) -> Rows:
    """For each of these rows, those of the nearest other points."""
    gaps, each, found = squared_gaps(points[rows], points), np.arange(len(rows)), [rows]
    for _ in range(NEIGHBOURS):  # far quicker than a partition
        gaps[each, found[-1]] = np.inf
        found.append(gaps.argmin(1))
    return np.transpose(found[1:])
