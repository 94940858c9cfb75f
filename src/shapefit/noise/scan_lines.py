"""Find the lines along which points share an error, as those of a scanner's sweeps do.

They are runs of rows, in the order of scanning. In any order of the rows, they may also be where
parallel planes cut the shape, or rings about one point on a plane. Either way, one number says on
which line a point lies.
"""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..jit.compiler import entry
from ..jit.memory import as_matrix, clear, data_of, scratch
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, INT, TABLE, VOID
from .groups import SIGNIFICANT, Evidence, Groups, blurred, evidence, in_turn, joined
from .residuals import BLUR
from .sample import DENSE, places_among, run_in

_FLAT = 1e-10  # of the largest variance of the places; an axis with less is across the shape
_MOST_AXES = 3  # the widest, among which a direction is sought
_TURNS = 5  # from an axis to a diagonal, in the first search for a direction
_STRIPS = 16  # in that search. Each later step halves their width, and the turn
_STEPS = 4  # they end with as many strips as the sample has runs
_REACH = 2.0  # the strips cover so many deviations on each side, as even points span 1.7
_LEAST_BLUR = 0.01  # deviations; it mixes the points of a line, but hardly those of a hundred lines
_PATH = 0.5  # of the places' spread: the longest step along a line
_SHORT_STEPS = 0.75  # their least share; a ring that is sorted by a coordinate has half
# The lines' evidence over that of cells of neighbours. Waves alike in all directions give 1 / √k,
# where k is their number.
_POSSIBLE, _SURE = 0.7, 1.2
_SEARCHED = 9.0  # as `SIGNIFICANT`, for the best of many directions


class Lines(NamedTuple):
    evidence: Evidence
    places: Array  # one column
    groups: Groups
    explain_all: bool = False  # nothing else goes together


@functools.cache
def _directions(dimension: int) -> Array:
    """Those to the points of a grid on half the surface of a cube."""
    points = itertools.product(range(-_TURNS, _TURNS + 1), repeat=dimension)
    return np.array([p for p in points if max(map(abs, p)) == _TURNS and p > (0,) * dimension])


@entry(VOID(TABLE, ARRAY, INT, ARRAY))
def _compare_strips(heights: Any, residuals: Any, strips: int, mean_squares: Any) -> None:
    """For each row of whitened heights, write the mean square between strips of like height."""
    table, values = as_matrix(data_of(heights), *heights.shape), data_of(residuals)
    sums, counts = scratch(strips), scratch(strips)
    for row in range(table.rows):
        clear(sums, strips)
        clear(counts, strips)
        for i in range(table.columns):
            strip = int((table[row, i] + _REACH) * (strips / (2 * _REACH)))
            strip = smaller(larger(strip, 0), strips - 1)
            sums[strip] += values[i]
            counts[strip] += 1
        between, filled = 0.0, 0
        for strip in range(strips):
            between += sums[strip] * sums[strip] / larger(counts[strip], 1.0)
            filled += counts[strip] > 0
        data_of(mean_squares)[row] = between / filled


def _best_direction(directions: Array, places: Array, residuals: Array, strips: int) -> Array:
    """The one across which the strips' means differ most. `places` has a row for each axis."""
    lengths = np.linalg.norm(directions, axis=1)
    directions = directions[lengths > 0] / lengths[lengths > 0, None]
    mean_squares = np.empty(len(directions))
    _compare_strips.run(directions @ places, np.ascontiguousarray(residuals), strips, mean_squares)
    return np.asarray(directions[mean_squares.argmax()])


def _principal(places: Array) -> tuple[Array, Array, Array]:
    """The places along their widest axes, whitened and by rows; the axes; the deviations."""
    centred = places.T.copy()
    centred -= centred.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred @ centred.T / len(places))
    spanned = np.flatnonzero(variances > _FLAT * variances[-1])[-_MOST_AXES:]
    axes, deviations = axes[:, spanned], np.sqrt(variances[spanned])
    return (axes / deviations).T @ centred, axes, deviations


def _across(places: Array, cells: Groups, residuals: Array) -> Array:
    """The coordinate on which the residuals depend most. It is first sought among the `cells`."""
    whitened, axes, deviations = _principal(places)
    if not len(deviations):
        return places[:, 0]
    if len(deviations) < _MOST_AXES:  # bent to a paraboloid, whose cuts are also rings
        heights = deviations**2 @ np.square(whitened) / (2 * np.linalg.norm(deviations))
        whitened, axes, deviations = _principal(np.column_stack([places, heights]))
    centres, sums = whitened.take(cells.T, 1).mean(axis=1), residuals[cells].sum(axis=1)
    direction = _best_direction(_directions(len(deviations)), centres, sums, _STRIPS)
    tangents = np.linalg.svd(direction[None])[2][1:]
    turns = np.vstack([0 * direction, tangents, -tangents]) / _TURNS
    direction = _best_direction(direction + turns / 2, centres, sums, _STRIPS)
    for step in range(1, _STEPS + 1):
        tried = direction + turns / 2 ** (step + 1)
        if step == _STEPS:  # faint lines show only in narrow strips, and most follow a coordinate
            tried = np.vstack([tried, axes * deviations])
        direction = _best_direction(tried, whitened, residuals, _STRIPS * 2**step)
    blur = max(_LEAST_BLUR, BLUR * residuals.std() * np.linalg.norm(direction / deviations))
    return blurred(direction @ whitened, blur)


def _is_path(places: Array) -> bool:
    """Otherwise the rows are in no order, or in one that their noise may have decided."""
    stride = run_in(len(places))
    before, after = places[:-1:stride], places[1::stride]
    is_short = np.square(after - before).sum(axis=1) < _PATH**2 * before.var(axis=0).sum()
    return bool(is_short.mean() > _SHORT_STEPS)


def _lines(places: Array, order: NDArray[np.intp], residuals: Array) -> Lines:
    groups = np.sort(in_turn(order))
    return Lines(evidence(groups, residuals), places[:, None], groups)


def _explain_all(lines: Lines, others: list[Groups], residuals: Array) -> bool:
    groups, left = joined(lines.groups, lines.evidence.factor), residuals.copy()
    left[groups] -= left[groups].mean(axis=1, keepdims=True)
    return all(evidence(other, left).ratio < SIGNIFICANT for other in others)


def find_lines(
    places: Array, cells: Groups, count: int, residuals: Array, is_surface: bool
) -> Lines | None:
    """In a sample of `count` points, if they explain its residuals about as well as `cells` do."""
    rivals, found, is_dense = [cells], [], count < DENSE * len(places)
    if _is_path(places):
        rows = places_among(count, run_in(len(places)))[: len(places)]
        in_order = _lines(rows.astype(np.float64), np.arange(len(places)), residuals)
        rivals.append(in_order.groups)
        if is_dense or not is_surface:  # a lone run stands for a patch, wider than any line
            found.append(in_order)
    nearby = evidence(cells, residuals).ratio
    if is_surface:
        across = _across(places, cells, residuals)
        cuts = _lines(across, across.argsort(), residuals)
        is_sure = cuts.evidence.ratio > max(_SURE * nearby, _SEARCHED)
        if is_sure and _explain_all(cuts, rivals, residuals):
            return cuts._replace(explain_all=True)
        found.append(cuts)
    best = max(found, key=lambda lines: lines.evidence, default=None)
    least = _POSSIBLE if is_surface and is_dense else _SURE  # otherwise runs of rows are cells too
    return best if best and best.evidence.ratio > max(least * nearby, _SEARCHED) else None
