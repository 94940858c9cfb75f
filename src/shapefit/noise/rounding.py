"""Find the steps to which coordinates were rounded.

Rounding puts points exactly on levels, and a shape that lies along one level then seems to have
no noise at all. Whoever estimates noise must therefore know the steps:

>>> plate = np.random.default_rng(0).normal(0, (50, 50, 0.002), (300, 3)).round(3)
>>> axis_steps(plate / 25.4 + 7).round(8).tolist()
[3.937e-05, 3.937e-05, 3.937e-05]

A step h adds noise of h / √12. Levels may also be there by design, as shelves are, or the heights
at which a bore was probed; those have no step.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.neighbours import tree_of
from ..data.sampling import spread_rows

_SAMPLE = 512  # rows; a level that could pass for a shape holds many of them
_ROUNDOFF = 4 * 2.0**-52  # of the largest coordinate: a few operations, such as a change of unit
_SINGLE_ROUNDOFF = 2.0**-22  # the same, for values that were once float32
_LARGEST = 1e30  # float32 holds no value much larger
_GAPS = 24  # the smallest gaps, from which a common divisor is sought
_BY_CHANCE = 1e-4  # the odds at which gaps are taken to have a common divisor
_POWERS = 10.0 ** np.arange(13)  # more decimals than these are as good as exact
_DECIMAL_ROWS = 16  # most of them end in a zero once in 10⁹ times

_ON_LEVEL = 3  # equal values that make a level; symmetry alone makes pairs
LEVELLED = 0.75  # the share of values on levels; the rest may be outliers from elsewhere
_COARSE = 0.03  # of the points' spread; depth cameras, the coarsest instruments, stay below it
COARSE_PAIR = 1e-3  # the same for only two levels, which are more often two faces
_FLAT = 0.05  # of the longest axis; a wall within a degree or two of facing is no deeper
_MOST_SHELVES = 12  # nobody builds, or probes, more levels than these so far apart
_ALIKE = 4.0  # the steps of one grid, as of voxels, differ by less than this factor
_STACKED = 0.8  # shelves each keep this share of the sideways variance, and terraces less

_TURNED_SAMPLE, _ANCHORS, _NEIGHBOURS = 2**14, 1024, 5  # a few milliseconds' work
_SHARP = 8.0  # errors; values further apart than this are surely not the same
_BLURRED = 0.01  # radians; where storage blurs the normals more, they repeat by chance
_REPEATS = 6  # chance gives no normal so often
_RARER = 0.85  # a rarer normal must show a coarser step, or it is a diagonal of the commoner
_DIRECTIONS = 6  # the commonest normals, which are tried


def axis_steps(points: NDArray[Any], tolerance: float = 0.0) -> Array:
    """The step of each column, or zero. It need not be decimal, nor even: then it is the typical
    one. Values closer than `tolerance` count as equal. It takes tens of microseconds."""
    if len(points) > _SAMPLE:
        points = points[spread_rows(len(points), _SAMPLE)]
    points = np.asarray(points, np.float64)
    if len(points) < 2:
        return np.zeros(points.shape[1])
    columns = np.sort(points.T)
    gaps = np.sort(columns[:, 1:] - columns[:, :-1])
    bulk = columns[:, [len(points) // 8, -1 - len(points) // 8]]  # its ends, outliers aside
    tolerances = (tolerance + 2 * _ROUNDOFF * abs(bulk).max(1)).tolist()
    even = [*map(_even_step, columns, gaps, tolerances)]
    uneven = [*map(_level_spacing, columns, gaps, tolerances)]
    decimal = _decimal_steps(points[:_DECIMAL_ROWS]) * (gaps[:, -1] > 0)
    if not (any(even) or any(uneven)):
        return _without_design(points, decimal, decimal, tolerances)
    grid = np.where(np.maximum(even, uneven) > 0, even, decimal)  # one level may be a round number
    # Levels on every axis that form no grid come of sampling a shape at regular angles; but
    # across something flat they are steps, as of a depth camera that faces a wall.
    spans = np.ptp(bulk, axis=1)
    are_steps = (not all(uneven)) | (spans < _FLAT * spans.max())
    steps = np.maximum(grid, are_steps * np.array(uneven))
    return _without_design(points, steps, grid, tolerances)


def step_vectors(points: NDArray[Any]) -> Array:
    """One row for each direction in which the points are rounded, as long as its step.

    It finds what `axis_steps` does and, in two or three columns, the steps of points that were
    rotated after rounding. Along a unit normal n the step is `norm(step_vectors(points) @ n)`.
    """
    points = np.asarray(points[spread_rows(len(points), _TURNED_SAMPLE)], np.float64)
    vectors = np.diag(axis_steps(points))
    if points.shape[1] in (2, 3) and len(points) > 2 * _NEIGHBOURS:
        size = float(np.median(abs(points).max(1)))
        for roundoff in (_SHARP * _ROUNDOFF, _SINGLE_ROUNDOFF):  # a rotation hides which it is
            turned = _turned_steps(points, max(roundoff * size, vectors.diagonal().min()))
            if len(turned):
                break
        # Rotated points were often rounded again, more finely, when they were saved.
        is_new = np.linalg.norm(turned, axis=1) ** 2 > 2 * np.linalg.norm(turned @ vectors, axis=1)
        vectors = np.concatenate([vectors, turned[is_new]])
    return vectors[vectors.any(axis=1)]


def _was_single(values: Array) -> bool:
    return all(abs(v) < _LARGEST and float(np.float32(v)) == v for v in values.tolist())


def _decimal_steps(points: Array) -> Array:
    """The last decimal place that most of each column uses, or zero."""
    with np.errstate(all="ignore"):
        scaled = points.T[:, None] * _POWERS[:, None]
        slack = _ROUNDOFF * abs(scaled)
        fits = (abs(scaled - np.rint(scaled)) <= slack) & (slack < 0.01)
    is_whole = fits.sum(2) >= LEVELLED * len(points)
    return np.asarray(is_whole.any(1) / _POWERS[is_whole.argmax(1)])


def _common_divisor(gaps: Array, tolerance: float) -> float:
    """Euclid's algorithm on rising gaps, with a bound on each remainder's error; zero if none."""
    gaps = gaps[gaps.searchsorted(tolerance, "right") :]
    if not len(gaps):
        return 0.0
    chosen = gaps[:: 1 + len(gaps) // (4 * _GAPS)][:_GAPS].tolist()
    step, error, chance = chosen[0], tolerance, 1.0
    for before, gap in itertools.pairwise(chosen):
        if gap - before <= tolerance and gap > 2 * step:  # a repeat proves no finer divisor
            continue
        larger, larger_error = gap, tolerance
        while True:
            times = round(larger / step)
            rest, rest_error = abs(larger - times * step), larger_error + times * error
            if 4 * rest_error > step:  # any gap would pass
                return step if chance < _BY_CHANCE else 0.0
            if rest <= rest_error:
                break
            larger, larger_error, step, error, chance = step, error, rest, rest_error, 1.0
        chance *= 2 * rest_error / step
        times = round(gap / step)
        step, error = gap / times, tolerance / times
    return step if chance < _BY_CHANCE or len(chosen) == 1 else 0.0


def _even_step(values: Array, gaps: Array, tolerance: float) -> float:
    """The coarsest even step. Values may have been rounded twice: as read, and as stored."""
    if not gaps[-1] < _LARGEST:  # neither float32 nor a count of steps holds such values
        return 0.0
    step = _common_divisor(gaps, tolerance)
    if _was_single(values[len(values) // 2 :][:3]):
        step = max(step, _common_divisor(gaps, _SINGLE_ROUNDOFF * abs(values).max()))
    if step and gaps[gaps.searchsorted(step / 2)] > _ALIKE * step:
        step = max(step, _common_divisor(gaps, step))
    return step


def _level_spacing(values: Array, gaps: Array, tolerance: float) -> float:
    """The median gap from a value's level to the nearest other; zero if few lie on levels."""
    if gaps[len(gaps) // 3] > tolerance:
        return 0.0
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf, append=np.inf) > tolerance)
    counts = np.diff(starts)
    levels, counts = values[starts[:-1]][counts >= _ON_LEVEL], counts[counts >= _ON_LEVEL]
    if len(levels) < 3 or counts.sum() < LEVELLED * len(values):
        return 0.0
    between = np.diff(levels, prepend=-np.inf, append=np.inf)
    nearest = np.sort(np.minimum(between[:-1], between[1:]).repeat(counts))
    return float(nearest[len(nearest) // 2])


def _without_design(points: Array, steps: Array, grid: Array, tolerances: list[float]) -> Array:
    """Give each axis whose levels are there by design the finest step of the others."""
    if not steps.any() or 0 < steps.max() <= _ALIKE * grid.min():  # one grid, as of pixels
        return steps
    quartiles = np.sort(points, axis=0)[[len(points) // 4, -1 - len(points) // 4]]
    spread, kept = math.hypot(*(quartiles[1] - quartiles[0])) / 2, steps.copy()
    for axis in np.flatnonzero(steps > COARSE_PAIR * spread):
        values = points[:, axis]
        level = np.rint((values - values[0]) / max(steps[axis], tolerances[axis]))
        count, rows = len(np.unique(level)), _are_repeated(values, tolerances[axis])
        is_coarse = steps[axis] > _COARSE * spread and count <= _MOST_SHELVES
        if count <= 2 or (is_coarse and _is_stacked(np.delete(points[rows], axis, 1), level[rows])):
            kept[axis] = steps.min() if steps.min() < steps[axis] else 0.0
    return kept


def _are_repeated(values: Array, tolerance: float) -> NDArray[np.bool_]:
    """Which values lie on levels, and are no outliers from elsewhere; all, if few are repeated."""
    rising = np.sort(values)
    equals = rising.searchsorted(values + tolerance, "right") - rising.searchsorted(
        values - tolerance
    )
    return np.asarray((equals > 1) | (np.mean(equals > 1) < LEVELLED))


def _is_stacked(sideways: Array, heights: Array) -> bool:
    """Whether levels lie over one another. A rounded slope gives terraces, side by side."""
    _, level, counts = np.unique(heights, return_inverse=True, return_counts=True)
    sideways = (sideways - sideways.mean(0)) / (abs(sideways).max(initial=0) or 1)
    total = (sideways**2).sum()
    between = sum((np.bincount(level, column) ** 2 / counts).sum() for column in sideways.T)
    spare = (len(level) - len(counts)) / (len(level) - 1)
    return bool(total - between >= _STACKED * spare * total)


def _neighbour_normals(points: Array) -> tuple[Array, float]:
    """Unit normals of the lines or planes through near neighbours, and their typical distance."""
    anchors, d = points[spread_rows(len(points), _ANCHORS)], points.shape[1]
    tree = tree_of(points, leaf_size=10)
    distances, rows = tree.query(anchors, _NEIGHBOURS + 1)
    edges = points[rows[:, 1:]] - anchors[:, None]
    normals = edges[..., ::-1] * (1, -1) if d == 2 else np.cross(edges, np.roll(edges, 1, 1))
    normals = normals.reshape(-1, d)
    lengths = np.linalg.norm(normals, axis=1)
    normals = normals[lengths > 0] / lengths[lengths > 0, None]
    upward = np.sqrt([2, 3, 5])[:d, None]  # at right angles to no likely normal
    return normals * np.sign(normals @ upward), float(np.median(distances[:, -1]))


def _repeated_normals(normals: Array, resolution: float) -> list[tuple[Array, float]]:
    """The normals that many neighbours share, as those on one level do, and the error of each."""
    keys = np.rint(normals / resolution) @ np.sqrt([2, 3, 5])[: normals.shape[1]]
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    found = []
    for k in np.argsort(-counts, kind="stable")[:_DIRECTIONS]:
        if counts[k] >= _REPEATS:
            alike = normals[abs(normals - normals[firsts[k]]).max(1) < resolution]
            middle = np.median(alike, axis=0)
            scatter = float(np.median(np.linalg.norm(alike - middle, axis=1)))
            found.append((middle / np.linalg.norm(middle), scatter / math.sqrt(len(alike))))
    return found


def _thickest_level(values: Array, tolerance: float) -> float:
    """Half the length of the longest run of values in which no gap exceeds the tolerance."""
    values = np.sort(values)
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf, append=np.inf) > tolerance)
    return float((values[starts[1:] - 1] - values[starts[:-1]]).max() / 2)


def _turned_steps(points: Array, stored: float) -> Array:
    """Step vectors at right angles, among the directions that neighbours suggest.

    `stored` is the error of a coordinate as it is now, after the rotation.
    """
    d, points = points.shape[1], points - np.median(points, axis=0)
    spread = float(np.median(abs(points).max(1))) or 1.0
    normals, spacing = _neighbour_normals(points / spread)
    if not _SHARP * stored < _BLURRED * spacing * spread:
        return np.empty((0, d))
    sample, vectors = points[spread_rows(len(points), _SAMPLE)], []
    for normal, error in _repeated_normals(normals, _SHARP * stored / (spacing * spread)):
        axes = np.linalg.svd(normal[None])[2]  # the first is the normal
        tolerance = _SHARP * error * spread + 2 * stored
        step = axis_steps(sample @ axes.T, tolerance)[0]
        if step > _SHARP * tolerance and _thickest_level(sample @ normal, tolerance) < tolerance:
            vectors.append(step * normal)
    kept: list[Array] = []
    worth = [math.hypot(*vector) * _RARER**rank for rank, vector in enumerate(vectors)]
    for vector in (vectors[k] for k in np.argsort(worth)[::-1]):
        if all((vector @ v) ** 2 < _BLURRED**2 * (vector @ vector) * (v @ v) for v in kept):
            kept.append(vector)
    return np.reshape(kept, (-1, d))
