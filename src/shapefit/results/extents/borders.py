"""Where points end: beyond the blur of their noise, and short of stray inliers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from .insets import BLUR, inset

TURN = 2 * math.pi

_TIP_POINTS = 16  # give the spacing near an end, to a quarter
_STEADY, _STEADY_STEPS = 3.0, 4  # half of all random steps are within this ratio of the last
_SPARSE = 8.0  # strays are this much sparser than the shape; a corner of it is four times
_CELL_POINTS, _MOST_CELLS = 4, 4096  # of the grid that measures the density
_FINEST_TURN, _COARSEST_TURN = TURN / 2048, TURN / 64  # of the bins in which angles are merged
_USUAL_GAP = 0.9  # the quantile of the gaps, which for random angles is ln 10 times their mean
_LUCK = 6.0  # of n random gaps, the widest exceeds ln n + 6 means once in 400 times


class Spill(NamedTuple):
    """How points depart from the part that they sample."""

    noise: float
    clutter: float  # the most inliers that may be in the band by chance

    def per(self, length: float) -> "Spill":
        """For a coordinate whose unit is this long."""
        return Spill(self.noise / length, self.clutter)


def _neighbourhood_counts(unit_points: Array, cells: float) -> NDArray[np.intp]:
    """How many points lie in each point's cell and those next to it."""
    side = int(cells ** (1 / unit_points.shape[1]))
    shape = (side + 3,) * unit_points.shape[1]
    places = np.ravel_multi_index(tuple((unit_points.T * side).astype(np.intp) + 1), shape)
    counts = np.bincount(places, minlength=math.prod(shape)).reshape(shape)
    for axis in range(len(shape)):
        counts = counts + np.roll(counts, 1, axis) + np.roll(counts, -1, axis)
    return np.asarray(counts.take(places))


def sparse_rows(points: Array) -> NDArray[np.intp]:
    """The points that have far fewer around them than most, the loneliest first."""
    if len(points) < 3 ** points.shape[1] * _CELL_POINTS:
        return np.empty(0, np.intp)
    unit_points = np.transpose([(c - c.min()) / (np.ptp(c) or 1) for c in points.T])
    cells = min(len(points) / _CELL_POINTS, _MOST_CELLS)
    counts = _neighbourhood_counts(unit_points, cells)
    usual = np.median(counts[:: 1 + len(counts) // _MOST_CELLS])
    crowding = usual * cells / len(points) / 3 ** points.shape[1]
    if crowding > 2:  # far strays have stretched the grid
        counts = _neighbourhood_counts(unit_points, cells * min(crowding, _SPARSE**2))
        usual = np.median(counts[:: 1 + len(counts) // _MOST_CELLS])
    rows = np.flatnonzero(counts * _SPARSE <= usual)
    return np.asarray(rows[counts[rows].argsort()])


def without_strays(points: Array, clutter: float) -> Array:
    """Leave out the points where they are sparse, unless those are too many to be clutter."""
    if not clutter:
        return points
    strays = sparse_rows(points)
    return np.delete(points, strays, axis=0) if 0 < len(strays) <= clutter else points


def _first_own(rising: Array, clutter: float) -> int:
    """Drop the first points if that saves more length than a sparse shape would give them.

    A shape may thin out toward a tip, so they are judged again by the spacing at the end found.
    """
    n = len(rising)
    most = int(min(clutter, n // 4))
    if not most:
        return 0

    def first_at(sparse: float) -> int:
        return int(np.argmax(rising[: most + 1] - rising[0] - np.arange(most + 1) * sparse))

    length = 2 * (rising[3 * n // 4] - rising[n // 4])
    first = first_at(sparse := _SPARSE * length / n)
    if not first:
        return 0
    tip = rising[first : first + _TIP_POINTS]
    at_tip = _SPARSE * (tip[-1] - tip[0]) / (len(tip) - 1)
    first = first_at(max(sparse, min(at_tip, length / clutter)))
    # A scanner's steps along a far wall are wide too, but each is much like the last.
    steps = np.diff(rising[: first + _STEADY_STEPS + 2])[::-1]
    is_steady = np.maximum(steps[1:], steps[:-1]) < _STEADY * np.minimum(steps[1:], steps[:-1])
    return first - max(int(np.append(is_steady, False).argmin()) - _STEADY_STEPS, 0)


def _start_of(rising: Array, spill: Spill) -> float:
    """It is never beyond the points: a few that lie far apart may have been taken at the ends."""
    rising = rising[_first_own(rising, spill.clutter) :]
    length = rising[-1] - rising[0]
    if not (length > 0 and spill.noise > 0):
        return float(rising[0])
    depth = inset(rising - rising[0], spill.noise, length / len(rising), length / 2, 1)
    return float(rising[0] + max(depth, 0))


def _ends_of(rising: Array, spill: Spill) -> tuple[float, float]:
    return _start_of(rising, spill), -_start_of(-rising[::-1], spill)


def span_of(values: Array, spill: Spill) -> tuple[float, float]:
    """The least and the greatest value that the points cover."""
    return _ends_of(np.sort(values), spill)


def _openings(rising: Array, noise: float) -> NDArray[np.intp]:
    """The angles that are followed by a gap too wide to be part of the sampling.

    Angles within their noise of each other count as one, as those of a scanner's columns do.
    """
    bins = np.floor(rising / min(max(BLUR * noise, _FINEST_TURN), _COARSEST_TURN))
    lasts = np.flatnonzero(np.diff(bins, append=np.inf))
    gaps = np.append(rising[lasts[:-1] + 1], rising[0] + TURN) - rising[lasts]
    usual = np.sort(gaps)[int(_USUAL_GAP * (len(gaps) - 1))]
    widest = usual * (math.log(len(gaps)) + _LUCK) / -math.log(1 - _USUAL_GAP)
    return lasts[gaps > min(max(widest, 2 * _FINEST_TURN), TURN / 2 - _FINEST_TURN)]


def arcs_of(angles: Array, spill: Spill) -> Array | None:
    """The (start, end) of each arc, rising from the widest gap on. None for the full turn."""
    rising = np.sort(without_strays(angles[:, None], spill.clutter)[:, 0])
    openings = _openings(rising, spill.noise)
    if not len(openings):
        return None
    unrolled = np.append(rising, rising + TURN)
    widest = np.argmax(unrolled[openings + 1] - unrolled[openings])
    cuts = np.r_[openings[widest:], openings[: widest + 1] + len(rising)] + 1
    pieces = np.split(unrolled, cuts)[1:-1]
    return np.array([_ends_of(piece, spill) for piece in pieces])


def share_of_turn(arcs: Array | None) -> float:
    return 1.0 if arcs is None else float(np.diff(arcs).sum() / TURN)
