"""Distances among a few hundred points, by brute force."""

import math

import numpy as np

from ...data.arrays import Array
from ..workspace import Mask, Rows

NEIGHBOURS = 4  # one on each side, on a surface

_MIXED = 0.9  # of chance; the noisy part of a surface has up to 0.8, and form error far less
_DOUBT, _MOST_ASKED = 3.0, 256  # standard errors of that share; and points that suffice for it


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


def lie_mixed(points: Array, is_own: Mask) -> bool:
    """Whether the other points have these as neighbours about as often as by chance, as clutter
    does. Form error and uneven noise put the two kinds in different places."""
    others = np.flatnonzero(~is_own)[:_MOST_ASKED]
    if not len(others):
        return False
    share, beside = is_own.mean(), is_own[neighbours(points, others)]
    doubt = _DOUBT * math.sqrt(share * (1 - share) / beside.size)
    return bool(beside.mean() >= _MIXED * share - doubt)
