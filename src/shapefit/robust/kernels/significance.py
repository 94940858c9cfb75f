"""Whether a shape stands out from clutter, tested a contrario (Desolneux, Moisan and Morel, 2008).

Each test gives a surprise, the −log of the chance that clutter does as well. It must exceed the
log of the number of shapes that could have been tried, so that false alarms stay rare. Clutter may
come in clumps, so points that lie together are not independent. There are three ways to pass:

- **By cells.** The shape is cut into cells as wide as its band is thick, and each cell shares one
  vote among its points: for the band, or for the flanks beside it.
- **By points.** A short or thick shape has too few cells. But if it is slender and its points fill
  it evenly, they lie in no clumps, and each has a vote.
- **A thin majority.** Few or noisy points have no flanks to speak of, but may lie far closer to
  the shape than a filled region could.
"""

import math

import numpy as np

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, after, clear, scratch
from ...jit.scalars import larger, smaller
from .estimator import measure, measure_points, select
from .scoring import chance_within, surprise, tally
from .state import Search
from .subsample import empty_table, hashed, slot_of, unit_of

NOT_AT_ALL, BY_MAJORITY, BY_CONTRAST = range(3)  # how a shape stands out

FALSE_ALARMS = 0.01  # a call
_SLENDER = 0.14  # of the extent, as an rms; the best torus through a filled ball has 0.15
_SLENDER_RING = 0.17  # the same, of a curved line; rings of clumps have more
_EVEN = 0.65  # chains of clumps with enough cells have less evenness, and real shapes over 0.7
_FINE = 0.16  # the same; a clump across a shape spans several such cells, and so is no gap
_EVEN_IF_THICK = 0.8  # a thick band joins clumps more easily; a thick ring has about one
_COARSEST = 0.25  # of the extent; larger cells hide the gaps between clumps
# An even segment fills 5.8 cells for each that its extent spans, and a disc 7.9 times the square.
_EVEN_CELLS, _PER_DIMENSION = 4.2, 1.37
_CORE = 0.7  # of the band: two deviations, with 95% of the points and less clutter
FLANKS = 3.0  # bands; where the flanks end
_WINDOWS = 3  # sparse points on a sharp shape show only against wider flanks, each thrice the last
_FIRST_VOTERS, _MORE_VOTERS = 64, 3  # enough for a plain shape; then so many times more
_DEVIATIONS = 3.0  # in the band of a threshold that suits the noise
_GENEROUS = 4.0  # a threshold is taken to be at most so much too wide; exact points have no noise
_PAIRS_BY_CHANCE = 8.0  # so few pairs that share a cell, each counted twice, show no clumps
_FULLEST = 1.5  # times the points of a usual cell; a clump across the shape has no more votes
_BURIED = 3.0  # the same; a cell with more shows nothing of the shape
_MOST_AXES = 16  # in more, points are not projected: one costs a pass, and noise is thin on each
_PROBE = 1 / 64  # of the band: the step of a difference

_MAJORITY = 0.5  # of the points; no other shape can then be fuller
# The best curve through a filled region has an rms of 0.32 of its extent, and the best surface
# 0.21; a line or plane, which cannot curl, has twice that. Shapes must be thinner by a third.
_THIN, _THIN_FLAT = 0.44, 0.75  # over one more than the shape's own dimension
_FLOOR_DEVIATIONS = 5.0  # a floor of 1.5 steps is so many deviations of their rounding
_LUCK = 1.5  # the surprise that each parameter can wring from clutter
_WITNESSES, _LAGS = 64, 4  # inliers, each paired with so many others, tell the extent to 5%
_FAR_PAIR = 4.0**2  # times the mean square; a segment has few pairs farther apart
_MIDPOINT = 0.4  # of the band; on a line or plane, nine midpoints in ten are so near


@compiled
def log_choose(count: float, chosen: float) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


@compiled
def needed_surprise(count: float, free: float) -> float:
    """There is a test for each sample of `free` points, and each number of inliers."""
    return log_choose(count, free if free < count else count) + math.log(count / FALSE_ALARMS)


@inlined
def _project_gathered(search: Search, shape: Floats, count: int, band: float) -> None:
    """Move the gathered points onto the shape by a Newton step, which needs only distances."""
    d, spatial, points = search.estimator.dimension, search.estimator.spatial, search.work.gathered
    axes, step = spatial * (spatial <= _MOST_AXES), larger(_PROBE * band, search.state.roundoff)
    here, slopes = search.work.probes, after(search.work.probes, count)
    measure_points(search, shape, points, count, here)
    for axis in range(axes):
        stride = step * search.work.frame[d + axis] / unit_of(search.state)
        for i in range(count):
            points[i * d + axis] += stride
        measure_points(search, shape, points, count, after(slopes, axis * count))
        for i in range(count):
            points[i * d + axis] -= stride
            slopes[axis * count + i] = (slopes[axis * count + i] - here[i]) / step
    for i in range(count):
        square = 1e-300
        for axis in range(axes):
            square += slopes[axis * count + i] * slopes[axis * count + i]
        for axis in range(axes):
            scale = search.work.frame[d + axis] / unit_of(search.state)
            points[i * d + axis] -= here[i] * slopes[axis * count + i] / square * scale


@compiled
def _count_by_cell(search: Search, count: int, band: float, side: float) -> int:
    """For each cell write its gathered points in the band, then all; return how many cells."""
    work, d = search.work, search.estimator.dimension
    mask, cells, numbers = empty_table(work.slots, count), 0, after(work.cells, 2 * count)
    clear(work.cells, 2 * count)
    for i in range(count):
        key = 0
        for axis in range(d):
            offset = (work.gathered[i * d + axis] - work.gathered[axis]) / work.frame[d + axis]
            key = hashed(key, np.floor(offset * (unit_of(search.state) / side) + 0.5))
        slot = slot_of(work.slots, mask, key)
        if work.slots[slot] == 0:
            work.slots[slot], numbers[slot], cells = key, cells, cells + 1
        work.cells[2 * int(numbers[slot])] += abs(work.distances[work.rows[i]]) <= band
        work.cells[2 * int(numbers[slot]) + 1] += 1
    return cells


@inlined
def _surprise_of_votes(
    counts: Floats, cells: int, most: float, buried: float, free: float, chance: float
) -> float:
    """Each point has a vote, but a cell shares at most so many among its points. One with more
    than `buried` lies in a clump, whose even split would only water down the others."""
    ayes, total = 0.0, 0.0
    for k in range(cells):
        votes = smaller(counts[2 * k + 1], most) * (counts[2 * k + 1] <= buried)
        ayes, total = ayes + votes * counts[2 * k] / counts[2 * k + 1], total + votes
    return surprise(ayes - free * most, total - free * most, chance)


@compiled
def _filled_cells(counts: Floats, cells: int, most: float) -> tuple[float, float]:
    """How many cells, if evenly filled, would put as many pairs of inliers in one cell (the inverse
    of Simpson's index); and the geometric mean of the points in a cell.
    No cell counts for more than `most` inliers."""
    inside, pairs, logs = 0.0, -_PAIRS_BY_CHANCE, 0.0
    for k in range(cells):
        own = smaller(counts[2 * k], most)
        inside, pairs = inside + own, pairs + own * (own - 1)
        logs += math.log(counts[2 * k + 1])
    return inside * inside / larger(pairs, 1e-9), math.exp(logs / cells)


@inlined
def _even_cells(spanned: float, own: int) -> float:
    """How many cells an even shape of this dimension fills, if its extent spans so many."""
    return _EVEN_CELLS * _PER_DIMENSION * spanned * (_PER_DIMENSION * spanned if own > 1 else 1.0)


@compiled
def _vote(search: Search, shape: Floats, band: float, window: float, most: int) -> bool:
    """Whether the shape passes by cells or by points, among at most so many points."""
    estimator, best, counts = search.estimator, search.best, search.work.cells
    free, chance = estimator.freedom / estimator.codimension, chance_within(search, window / _CORE)
    count = search.state.voters = select(search, window * band, most)
    _project_gathered(search, shape, count, band)
    side = 2 * _CORE * band * window / FLANKS
    cells = _count_by_cell(search, count, _CORE * band, side)
    needed = needed_surprise(float(search.state.count), free)
    by_cells = _surprise_of_votes(counts, cells, 1.0, math.inf, free, chance)
    if window > FLANKS:
        return by_cells > needed
    own = estimator.dimension - estimator.codimension
    filled, usual = _filled_cells(counts, cells, math.inf)
    best.votes, best.evenness = by_cells / needed, filled / _even_cells(best.extent / side, own)
    slender = _SLENDER_RING if own == 1 and estimator.is_curved else _SLENDER
    if by_cells > needed or best.rms >= slender * best.extent:
        return by_cells > needed
    least = _EVEN
    if side > _COARSEST * best.extent:
        side, least = _COARSEST * best.extent, _EVEN_IF_THICK
        cells = _count_by_cell(search, count, _CORE * band, side)
        filled, usual = _filled_cells(counts, cells, math.inf)
    elif side < _FINE * best.extent:
        filled = _filled_cells(counts, cells, _FULLEST * usual)[0]
    by_points = _surprise_of_votes(counts, cells, _FULLEST * usual, _BURIED * usual, free, chance)
    return filled > least * _even_cells(best.extent / side, own) and by_points > needed


@inlined
def _extent(search: Search, count: int) -> float:
    """The geometric mean distance between gathered points. A clump with a few far points beside
    it has the extent of the clump."""
    d, points, unit = search.estimator.dimension, search.work.gathered, unit_of(search.state)
    lags, least, mean = smaller(_LAGS, count - 1), search.best.rms / unit, math.inf
    squares = scratch(_LAGS * _WITNESSES)
    for i in range(count):
        for lag in range(lags):
            square, j = least * least + 1e-30, i + lag + 1 - count * (i + lag + 1 >= count)
            for axis in range(search.estimator.spatial):
                gap = (points[i * d + axis] - points[j * d + axis]) / search.work.frame[d + axis]
                square += gap * gap
            squares[i * lags + lag] = square
    for _ in range(2):
        logs = 0.0
        for i in range(count):
            product = 1.0
            for lag in range(lags):
                product *= smaller(squares[i * lags + lag], _FAR_PAIR * mean)
            logs += math.log(product)
        mean = math.exp(logs / larger(lags * count, 1))
    return unit * math.sqrt(mean)


@inlined
def _is_thin_majority(search: Search, band: float) -> bool:
    estimator, best = search.estimator, search.best
    spare = best.inliers * estimator.codimension - estimator.freedom
    if best.inliers < _MAJORITY * search.state.count or spare <= 0:
        return False
    noise = larger(
        best.rms * math.sqrt(best.inliers / spare), search.options.narrowest / _FLOOR_DEVIATIONS
    )
    limit = (_THIN_FLAT if estimator.is_flat else _THIN) * best.extent
    noise *= math.sqrt(estimator.codimension if estimator.is_flat else 1)
    limit /= 1 + estimator.dimension - estimator.codimension
    # The inliers were picked from all the points around; or, by a sample, from those nearby.
    near, inliers = FLANKS * band, float(best.inliers)
    picks = smaller(
        log_choose(tally(search, larger(near, best.extent))[0], inliers),
        log_choose(tally(search, near)[0], inliers)
        + needed_surprise(1.0 * search.state.count, estimator.freedom / estimator.codimension),
    )
    luck = _LUCK * smaller(estimator.freedom, 2 * spare)
    return spare * math.log(limit / (noise + 1e-300)) > picks + luck


@inlined
def _flat_pairs(search: Search, shape: Floats, count: int, reach: float) -> float:
    """The share of pairs of gathered points whose midpoint also lies on the shape."""
    d, points, middles = search.estimator.dimension, search.work.gathered, search.work.probes
    distances, near = scratch(_WITNESSES), 0
    for lag in range(1, _LAGS + 1):
        for i in range(count * d):
            middles[i] = (points[i] + points[(i + lag * d) % (count * d)]) / 2
        measure_points(search, shape, middles, count, distances)
        for i in range(count):
            near += abs(distances[i]) <= reach
    return near / (_LAGS * count)


@compiled
def count_inliers(search: Search, shape: Floats, band: float) -> None:
    """Measure the shape, and write the first three of its `Statistics`."""
    measure(search, shape, 0, search.state.count)
    inside, squares, _, _ = tally(search, band)
    search.best.band, search.best.inliers = band, int(inside)
    search.best.rms = band * math.sqrt(squares / larger(inside, 1.0))


@compiled
def assess(search: Search, shape: Floats, in_full: bool) -> None:
    """Write the rest. Unless `in_full`, the votes may be those of a few points."""
    best, count, band = search.best, search.state.count, search.best.band
    best.votes, best.flat_pairs = 0.0, 0.0
    witnesses = select(search, band, _WITNESSES)
    best.extent = _extent(search, witnesses)
    if search.options.threshold > 0:  # which may be generous
        band = smaller(band, larger(_DEVIATIONS * best.rms, band / _GENEROUS))
    if search.estimator.is_curved and witnesses > _LAGS:
        best.flat_pairs = _flat_pairs(search, shape, witnesses, _MIDPOINT * band)
    best.stands_out, voters = NOT_AT_ALL, _FIRST_VOTERS
    while not (in_full or best.stands_out) and voters < best.inliers:
        _vote(search, shape, band, FLANKS, voters)
        best.stands_out, voters = (
            BY_CONTRAST if best.votes > 1 else NOT_AT_ALL,
            _MORE_VOTERS * voters,
        )
    for k in range(_WINDOWS):
        if not best.stands_out and _vote(search, shape, band, FLANKS ** (k + 1.0), count):
            best.stands_out = BY_CONTRAST
    if not best.stands_out and _is_thin_majority(search, best.band):
        best.stands_out = BY_MAJORITY
