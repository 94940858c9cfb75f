"""Quick tests that compare the cells of a grid, by analysis of variance at each size of cell.

- Do the cells' mean residuals differ? That is the test for lack of fit among near neighbours
  (Shillington, Testing lack of fit in regression without replication, 1979). It is also asked of
  slices of the grid and of runs of rows, which show the offsets of scan lines.
- Do their mean absolute residuals differ (Levene, Robust tests for equality of variances, 1960)?

The box of the points is halved along its longest side, again and again. A cell's number has one bit
for each halving, so that cells 2i and 2i + 1 make up cell i of the next coarser grid.
"""

import math
from typing import NamedTuple

from ..jit.compiler import compiled, inlined
from ..jit.memory import Integers, Matrix, clear, scratch, scratch_integers, scratch_matrix
from ..jit.scalars import larger, smaller
from .patterns import ALARM, FINAL_ALARM, f_deviate
from .residuals import Residuals, column_of
from .sample import SIZE, run_in

_LOG_2 = math.log(2)
_MOST_BITS = 11  # the largest sample then has four points in a cell of a plane
_FEW = 100  # points
_SLICES = 64  # the most along one axis
_FEWEST_SIZES = 4.0  # in a cell, on average; the mean size of fewer is too far from normal
_LARGEST_SIZE = 3.0  # deviations; so that one stray point is not taken for a noisy region
_BITS_FOR_SIZES = 7  # a curve fills about a quarter of so many cells, each with eight tested points


class Grid(NamedTuple):
    numbers: Integers  # each point's cell
    bits: int  # of those numbers
    masks: Integers  # for each axis, the bits that halve it


@inlined
def lay_grid(residuals: Residuals, numbers: Integers, masks: Integers) -> Grid:
    """Over the box of the first points of the runs. The others are moved into it."""
    table, d = residuals.table, residuals.dimension
    stride, bits = run_in(table.rows), smaller(int(math.log(table.rows) / _LOG_2) + 1, _MOST_BITS)
    lows, scales, sides = scratch(d), scratch(d), scratch(d)
    widths, terms = scratch_integers(d), scratch_integers(d * _SLICES)
    for axis in range(d):
        low, high = math.inf, -math.inf
        for i in range(0, table.rows, stride):
            low, high = smaller(low, table[i, axis]), larger(high, table[i, axis])
        lows[axis], sides[axis], widths[axis], masks[axis] = low, high - low, _SLICES, 0
        scales[axis] = _SLICES / (high - low) if high > low else 0.0
    clear(terms, d * _SLICES)  # what each slice of each axis adds to a cell's number
    for bit in range(bits - 1, -1, -1):
        longest = 0
        for axis in range(d):
            longest = axis if sides[axis] > sides[longest] else longest
        widths[longest] //= 2
        masks[longest] += 1 << bit
        sides[longest] = sides[longest] / 2 if widths[longest] > 1 else 0.0
        for piece in range(_SLICES):
            terms[longest * _SLICES + piece] += (1 << bit) * (piece & widths[longest] > 0)
    clear(numbers, table.rows)
    for axis in range(d):
        low, scale = lows[axis], scales[axis]
        for i in range(table.rows if widths[axis] < _SLICES else 0):
            place = (table[i, axis] - low) * scale
            piece = smaller(larger(int(place), 0), _SLICES - 1)
            numbers[i] += terms[axis * _SLICES + piece]
    return Grid(numbers, bits, masks)


@compiled
def _cells_differ(
    cells: Matrix, total: float, freedom: float, fitted: float, most: float, alarm: float
) -> bool:
    """On this grid or a coarser one, with at `most` so many cells filled. Each row of `cells` is a
    sum and a count, and is overwritten. The `total` sum of squares has this `freedom`, and
    small cells lose the degrees of freedom that were `fitted`."""
    size = cells.rows
    while size > 1:
        between, filled = 0.0, 0.0
        for cell in range(size):
            between += cells[cell, 0] * cells[cell, 0] / larger(cells[cell, 1], 1.0)
            filled += cells[cell, 1] > 0
        left = filled * filled / (filled + fitted)  # a fit takes less from fewer cells
        if filled <= most and f_deviate(between, left, total, freedom) > alarm:
            return True
        size //= 2
        for cell in range(size):
            cells[cell, 0] = cells[2 * cell, 0] + cells[2 * cell + 1, 0]
            cells[cell, 1] = cells[2 * cell, 1] + cells[2 * cell + 1, 1]
    return False


@inlined
def _margin(residuals: Residuals) -> float:
    """With it, several components raise no more alarms than one."""
    return math.log(residuals.components) / ALARM


@inlined
def _sum_slices(cells: Matrix, mask: int, slices: Matrix) -> None:
    """Add up the cells whose numbers agree in the bits of the mask. Of the numbers with no other
    bits, the one after n is (n − mask) & mask."""
    others, own = cells.rows - 1 - mask, 0
    clear(slices.data, 2 * _SLICES)
    for piece in range(_SLICES):
        rest, total, count = 0, 0.0, 0.0
        while True:
            total, count = total + cells[own + rest, 0], count + cells[own + rest, 1]
            rest = (rest - others) & others
            if rest == 0:
                break
        slices[piece, 0], slices[piece, 1], own = total, count, (own - mask) & mask
        if own == 0:
            break


@compiled
def means_differ(residuals: Residuals, component: int, grid: Grid) -> bool:
    """Between the cells, the slices of a surface across an axis, or runs of rows."""
    numbers, bits, masks = grid
    table, column, fitted = residuals.table, column_of(residuals, component), residuals.fitted
    count, total = table.rows, 0.0
    cells, runs = scratch_matrix(1 << bits, 2), scratch_matrix(smaller(SIZE, 1 << bits >> 2), 2)
    clear(cells.data, 2 * cells.rows)
    for run in range(runs.rows):
        start, stop, in_run = run * count // runs.rows, (run + 1) * count // runs.rows, 0.0
        for i in range(start, stop):
            value, cell = table[i, column], numbers[i]
            cells[cell, 0] += value
            cells[cell, 1] += 1
            in_run, total = in_run + value, total + value * value
        runs[run, 0], runs[run, 1] = in_run, stop - start
    # Among few points, `neighbours` sees nearly all that a lower alarm would add.
    freedom, alarm = count - fitted, (ALARM if count > _FEW else FINAL_ALARM) + _margin(residuals)
    slices, differ = scratch_matrix(_SLICES, 2), False
    for axis in range(residuals.dimension if residuals.dimension > residuals.components + 1 else 0):
        _sum_slices(cells, masks[axis], slices)
        differ |= _cells_differ(slices, total, freedom, 0.0, math.inf, alarm)
    differ |= _cells_differ(runs, total, freedom, 0.0, math.inf, alarm)
    return differ or _cells_differ(cells, total, freedom, fitted, math.inf, alarm)


@compiled
def sizes_differ(residuals: Residuals, component: int, grid: Grid, deviation: float) -> bool:
    """Among the first points of the runs, as a difference that takes more to see does no harm."""
    table, column = residuals.table, column_of(residuals, component)
    numbers, bits, _ = grid
    coarser = larger(bits - _BITS_FOR_SIZES, 0)
    cells, count, total, squares = scratch_matrix(1 << bits - coarser, 2), 0.0, 0.0, 0.0
    clear(cells.data, 2 * cells.rows)
    for i in range(0, table.rows, run_in(table.rows)):
        size = smaller(abs(table[i, column]), _LARGEST_SIZE * deviation)
        cells[numbers[i] >> coarser, 0] += size
        cells[numbers[i] >> coarser, 1] += 1
        count, total, squares = count + 1, total + size, squares + size * size
    for cell in range(cells.rows):
        cells[cell, 0] -= cells[cell, 1] * total / count
    spread, alarm = squares - total * total / count, FINAL_ALARM + _margin(residuals)
    freedom = count - residuals.fitted
    return _cells_differ(cells, spread, freedom, 1.0, count / _FEWEST_SIZES, alarm)
