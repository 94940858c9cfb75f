"""Where points end: beyond the blur of their noise, and short of stray inliers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array

TURN = 2 * math.pi

BLUR = 5.0  # in σ: this far inside the outermost point, a blurred border has its full density
_FARTHEST = 3.5  # in σ: hardly any point of a border is carried farther out
_FEWEST_BLURRED = 40  # with fewer points in the blur, the correction is noisier than the fault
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


def overshoot(depths: Array, noise: float) -> float:
    """How far the true border lies inside the outermost points, from which `depths` are taken.

    Blur moves points across a border, but keeps their number. So the border is where the points
    near it would end, if they were as dense as those farther in.
    """
    width = BLUR * noise
    outer = np.count_nonzero(depths < width)
    inner = np.count_nonzero(depths < 2 * width) - outer
    if min(outer, inner) < _FEWEST_BLURRED:
        return 0.0
    return min(max(width * (1 - outer / inner), 0.0), _FARTHEST * noise)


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


def _start_of(rising: Array, spill: Spill) -> float:
    """Drop the first points if that saves more length than a sparse shape would give them."""
    n = len(rising)
    half = rising[3 * n // 4] - rising[n // 4]
    most = int(min(spill.clutter, n // 4))
    savings = rising[: most + 1] - rising[0] - np.arange(most + 1) * (_SPARSE * 2 * half / n)
    rising = rising[savings.argmax() :]
    if rising[-1] - rising[0] < 4 * BLUR * spill.noise:
        return float(rising[0])
    near = rising[: np.searchsorted(rising, rising[0] + 2 * BLUR * spill.noise)]
    return float(rising[0] + overshoot(near - rising[0], spill.noise))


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
