"""The test for lack of fit (see `patterns`) on all the points of a large sample.

Sorting thousands of points into cells would take too long, so these cells are those of a grid. The
box of the points is halved along its longest side, again and again. A cell's number has one bit for
each halving, so that cells 2i and 2i + 1 make up cell i of the next coarser grid.
"""

import math

from ..jit.compiler import inlined
from ..jit.memory import Floats, Integers, Matrix, clear, scratch, scratch_integers
from ..jit.scalars import larger, smaller
from .patterns import f_deviate

_FEWEST_BITS, _MOST_BITS = 3, 12  # from 8 cells to 4096, which the largest sample still fills
_SLICES = 64  # the most along one axis
_ALARM = 2.4  # normal deviates, at each size of cell; it is false in about 4% of fits


@inlined
def _number_cells(table: Matrix, d: int, stride: int, bits: int, numbers: Integers) -> None:
    """The box is that of every `stride`-th point, and the others are moved into it."""
    lows, scales, sides = scratch(d), scratch(d), scratch(d)
    widths, terms = scratch_integers(d), scratch_integers(d * _SLICES)
    for axis in range(d):
        low, high = math.inf, -math.inf
        for i in range(0, table.rows, stride):
            low, high = smaller(low, table[i, axis]), larger(high, table[i, axis])
        lows[axis], sides[axis], widths[axis] = low, high - low, _SLICES
        scales[axis] = _SLICES / (high - low) if high > low else 0.0
    clear(terms, d * _SLICES)  # what each slice of each axis adds to a cell's number
    for bit in range(bits - 1, -1, -1):
        longest = 0
        for axis in range(d):
            longest = axis if sides[axis] > sides[longest] else longest
        widths[longest] //= 2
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


@inlined
def _means_differ(
    sums: Floats, counts: Floats, bits: int, total: float, count: int, alarm: float
) -> bool:
    """On this grid or a coarser one. `total` is the sum of squares of the `count` residuals."""
    for level in range(bits, _FEWEST_BITS - 1, -1):
        between, filled = 0.0, 0
        for cell in range(1 << level):
            between += sums[cell] * sums[cell] / larger(counts[cell], 1.0)
            filled += counts[cell] > 0
        if f_deviate(between, float(filled), total, float(count)) > alarm:
            return True
        for cell in range(1 << level - 1):
            sums[cell] = sums[2 * cell] + sums[2 * cell + 1]
            counts[cell] = counts[2 * cell] + counts[2 * cell + 1]
    return False


@inlined
def differs_on_grid(table: Matrix, d: int, rows: int, run: int, rounding: float) -> bool:
    """Whether cells differ in their mean residuals. The table is as for `find_patterns`."""
    count, width = table.rows, (table.columns - d) // rows
    bits = smaller(int(math.log(count) / math.log(2)) - 1, _MOST_BITS)
    numbers, sums, counts = scratch_integers(count), scratch(1 << bits), scratch(1 << bits)
    _number_cells(table, d, run, bits, numbers)
    alarm = _ALARM + math.log(rows) / _ALARM  # several components raise no more alarms than one
    for k in range(rows):
        clear(sums, 1 << bits)
        clear(counts, 1 << bits)
        total = 0.0
        for i in range(count):
            residual, cell = table[i, d + k * width + width - 1], numbers[i]
            sums[cell] += residual
            counts[cell] += 1
            total += residual * residual
        is_noise = total > count * rounding * rounding
        if is_noise and _means_differ(sums, counts, bits, total, count, alarm):
            return True
    return False
