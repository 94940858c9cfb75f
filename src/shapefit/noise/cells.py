"""A sample in at most 256 cells of neighbours, and how form error ties the cells together.

A cell's mean residual keeps the form error, but only a part of the white noise. So waves that no
single residual shows stand out in the means, and those are few enough for a likelihood.
"""

import functools
import math

import numpy as np

from ..data.arrays import Array
from .groups import Groups, centres_and_offsets

_LENGTHS_AN_OCTAVE = 2  # whole octaves fit smooth noise too poorly
_STEPS_AN_OCTAVE = 32  # of distance; the curves are then straight to 1e-4, far below any share
_MOST_OCTAVES = 20  # the shortest length is about a millionth of the longest
_OCTAVES_BELOW = 4  # the shortest length; no two points count as closer than that
_CLOSE_PAIRS = 0.1  # of the points have a neighbour within about twice the shortest length
_CELL_LENGTH = 1.4  # of its rms radius: the length of the smooth curve that takes in one cell
_UNCORRELATED = 50  # an exponent; products of smaller correlations would soon underflow
_MEASURED = 64  # cells, whose median size is then sure to a few percent
_RESOLVED = 8.0  # cells within a length; with fewer, sums over them stand for no others


def _radius(offsets: Array) -> float:
    """The rms radius of a typical cell, from its points' offsets in the order of their rows. A cell
    may join the pieces of two distant runs, so it counts as no wider than one straight run."""
    size = offsets.shape[1]
    if size == 1:
        return 0.0
    offsets = offsets[:: len(offsets) // _MEASURED + 1]
    steps = np.diff(offsets, axis=1)
    spread = np.median(np.einsum("ijk,ijk->i", offsets, offsets)) / size
    step = np.median(np.einsum("ijk,ijk->ij", steps, steps))
    return math.sqrt(min(spread, step * size * size / 12))  # an even spread has variance L² / 12


class Cells:
    """A sample's points in cells of equally many neighbours, and the distances between the cells.

    The distances are on a scale of logarithms, as are the correlation curves. A small sample has
    one point in each cell. Each cell stands for 1 / `sampled` such groups of the fit's points.
    """

    def __init__(self, places: Array, members: Groups, count: int) -> None:
        self.members, self.size = members, members.shape[1]
        self.sampled = self.members.size / count
        centres, offsets = centres_and_offsets(places, self.members)
        self._measure(centres, _radius(offsets))

    def _measure(self, centres: Array, radius: float) -> None:
        squares, room = np.zeros((2, len(centres), len(centres)))
        for axis in centres.T.copy():
            squares += np.square(np.subtract(axis[:, None], axis, out=room), out=room)
        widest = max(squares.max(), np.finfo(float).tiny)
        nearest = np.sort(squares.min(axis=1, where=squares > 0, initial=widest))
        close = nearest[int(_CLOSE_PAIRS * len(centres))]
        octaves = min(max(math.ceil(math.log2(widest / close) / 2), 1) + 1, _MOST_OCTAVES)
        span = octaves + _OCTAVES_BELOW
        squares /= widest
        squares *= 4.0**span
        squares += 1  # still distances, in more dimensions
        self.positions: Array = np.log2(squares, out=squares)
        self.positions *= _STEPS_AN_OCTAVE / 2
        self.steps = np.rint(self.positions).astype(np.intp)
        self.radius = radius / math.sqrt(widest)
        distances = np.exp2(np.arange(span * _STEPS_AN_OCTAVE + 2) / _STEPS_AN_OCTAVE - span)
        self.lengths = np.exp2(-np.arange(octaves * _LENGTHS_AN_OCTAVE)[::-1] / _LENGTHS_AN_OCTAVE)
        ratios = distances[:, None, None] / self.lengths
        # By distance, kind and length. The kinds are rough form error, and smoothed noise.
        self.curves: Array = np.exp(
            -np.minimum(np.hstack([ratios, ratios * ratios / 2]), _UNCORRELATED)
        )

    def sums(self, values: Array) -> Array:
        """Over each cell, scaled so that white noise keeps its variance."""
        return np.asarray(values.take(self.members.T, 0).sum(axis=0) / math.sqrt(self.size))

    @functools.cached_property
    def _masses(self) -> Array:
        """By kind and length, the cells that go with each one."""
        pairs = np.bincount(self.steps.ravel(), minlength=len(self.curves))
        return np.tensordot(pairs, self.curves, 1) / len(self.steps)

    def covariance(self, amplitudes: Array) -> tuple[Array, float]:
        """Of the cells, under form error with these variances by kind and length. Returns a matrix,
        and a variance for its diagonal."""
        curve, own = np.zeros(len(self.curves)), 0.0
        for kind, (mass, amplitude) in enumerate(zip(self._masses, amplitudes, strict=True)):
            shortest, dimension = self._resolved(mass)
            stand_in = np.maximum(np.arange(len(mass)), shortest)
            shrinkage = (self.lengths / self.lengths[stand_in]) ** dimension
            curve += self.curves[:, kind, stand_in] @ (amplitude * shrinkage / self.sampled)
            own += amplitude @ np.maximum(1 - mass[stand_in] * shrinkage, 0)
        return curve[self.steps], own

    def reach(self, share: float) -> float:
        """By what factor the fit's other points multiply waves that span this share of a cell."""
        mass = self._masses[-1]
        shortest, dimension = self._resolved(mass)
        filled = mass[shortest] * (_CELL_LENGTH * self.radius / self.lengths[shortest]) ** dimension
        return float(max(min(filled * share ** (dimension - 1), 1) / self.sampled, 1))

    def _resolved(self, mass: Array) -> tuple[int, int]:
        """The shortest length that the cells resolve, and the power of the length by which its
        neighbours grow: one on a curve, and two on a surface."""
        last = len(mass) - 1 - _LENGTHS_AN_OCTAVE
        shortest = min(int(mass.searchsorted(_RESOLVED * (1 - self.sampled))), last)
        growth = mass[shortest + _LENGTHS_AN_OCTAVE] / mass[shortest]
        return shortest, max(round(math.log2(growth)), 1)
