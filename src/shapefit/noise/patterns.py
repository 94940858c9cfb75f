"""Quick tests of whether residuals are independent noise of one size.

The points are ordered as the leaves of a k-d tree, so that each run of 2, 4, 8, ... is a cell of
neighbours. At each size of cell, an analysis of variance then asks:

- Do the cells' mean residuals differ? That is the test for lack of fit among near neighbours
  (Shillington, Testing lack of fit in regression without replication, 1979).
- Do their mean absolute residuals differ (Levene, Robust tests for equality of variances, 1960)?

Where a point has several residuals, Mauchly's test (1940) asks whether they are alike in size.
Together they raise a false alarm on about 1.5% of fits, and `sandwich` dismisses most of those.
They read one point of each run of a sample; `grid` reads them all.
"""

import math
from typing import Any

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    as_matrix,
    clear,
    data_of,
    row_of,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger, smaller
from ..jit.types import FLOAT, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers.linalg import dot, factorize
from ..solvers.sequences import draw_uniform

CORRELATED, UNEVEN, ANISOTROPIC = 1, 2, 4  # they are or-ed together

_LEVELS = 6  # cells of 2 to 64 points
_FIRST_LEVENE_LEVEL = 2  # the sizes in cells of under 8 points are too far from normal
_ALARM = 2.7  # normal deviates, or 0.35% at each size of cell; a likelihood must then confirm it
_FINAL_ALARM = 3.2  # 0.07%, for the tests of size, which nothing confirms
_LARGEST_SIZE = 3.0  # deviations; so that one stray point is not taken for a noisy region
_BLUR = 7.0  # deviations: the width of the blur on places, whose own deviation is then two
_ROUNDING = 1e-12  # of a sum of squares
_DEPENDENT = 1e-16  # a column with less of its square left is rounding
_LEAST_FREEDOM = 1.0  # of a sum of squares that is worth testing
_LEAST_SPARE = 1e-3  # of a point's variance that the fit leaves; a point of leverage one has none


@inlined
def _widest_axis(places: Matrix, order: Integers, start: int, stop: int) -> int:
    widest, best = 0, -1.0
    for axis in range(places.rows):
        low, high = math.inf, -math.inf
        for i in range(start, stop):
            low, high = smaller(low, places[axis, order[i]]), larger(high, places[axis, order[i]])
        if high - low > best:
            widest, best = axis, high - low
    return widest


@inlined
def _select(keys: Floats, order: Integers, start: int, middle: int, stop: int) -> None:
    """Put the least keys before `middle`: Hoare's quickselect, partitioned without a branch."""
    while start < middle < stop:
        chosen = (start + stop) // 2
        order[chosen], order[stop - 1] = order[stop - 1], order[chosen]
        pivot, border = keys[order[stop - 1]], start
        for i in range(start, stop):
            point = order[i]
            order[i], order[border] = order[border], point
            border += keys[point] < pivot
        start, stop = (border + 1, stop) if border < middle else (start, border)


@inlined
def _order_in_cells(
    table: Matrix, deviation: float, leaf: int, places: Matrix, order: Integers
) -> None:
    """Places are blurred by the noise first. At a finer scale the noise itself decides which
    points are neighbours, as on a grid or among repeated readings."""
    count, seed = table.rows, 1
    for i in range(count):
        order[i] = i
        for axis in range(places.rows):
            seed, share = draw_uniform(seed)
            places[axis, i] = table[i, axis] + _BLUR * deviation * share
    half = leaf
    while 2 * half < count:
        half *= 2
    while half >= larger(leaf, 2):
        start = 0
        while start + half < count:
            stop = smaller(start + 2 * half, count)
            axis = _widest_axis(places, order, start, stop)
            _select(row_of(places, axis), order, start, start + half, stop)
            start = stop
        half //= 2


@entry(VOID(TABLE, FLOAT, INT, TABLE, INTEGER_ARRAY))
def order_in_cells(places: Any, deviation: float, leaf: int, room: Any, order: Any) -> None:
    """So that each `leaf` points in turn are neighbours. `room` is shaped as `places` turned."""
    table = as_matrix(data_of(places), *places.shape)
    _order_in_cells(table, deviation, leaf, as_matrix(data_of(room), *room.shape), data_of(order))


@inlined
def _orthonormalize(columns: Matrix) -> int:
    """Gram–Schmidt. Clear the columns that depend on others, and return the rank. The last, which
    holds the residuals, keeps its length."""
    count, rank = columns.columns, 0
    for j in range(columns.rows):
        column = row_of(columns, j)
        before = dot(column, column, count)
        for k in range(j if before > 0 else 0):
            overlap = dot(column, row_of(columns, k), count)
            for i in range(count):
                column[i] -= overlap * columns[k, i]
        if j < columns.rows - 1:
            left = dot(column, column, count)
            scale = 1 / math.sqrt(left) if left > _DEPENDENT * before else 0.0
            rank += scale > 0
            for i in range(count):
                column[i] *= scale
    return rank


@compiled
def _add_between(values: Floats, count: int, squares: Floats) -> None:
    """For each size of cell, add Σ (a cell's sum)² / (its points). This destroys the values."""
    cells, size = count, 1
    for level in range(_LEVELS):
        for cell in range(cells // 2):
            values[cell] = values[2 * cell] + values[2 * cell + 1]
        if cells % 2:
            values[cells // 2] = values[cells - 1]
        cells, size = (cells + 1) // 2, 2 * size
        last = values[cells - 1] * values[cells - 1] / (count - (cells - 1) * size)
        squares[level] += dot(values, values, cells - 1) / size + last


@compiled
def f_deviate(between: float, freedom: float, total: float, total_freedom: float) -> float:
    """The normal deviate as rare as this share of a sum of squares is (Paulson, 1942)."""
    rest = total_freedom - freedom
    if freedom < _LEAST_FREEDOM or rest < _LEAST_FREEDOM:
        return 0.0
    share = between / (total * (1 + _ROUNDING))  # below one, even if all lies between cells
    root = math.exp(math.log(share * rest / ((1 - share) * freedom)) / 3)
    a, b = 2 / (9 * freedom), 2 / (9 * rest)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root * root + a)


@inlined
def chi2_deviate(chi2: float, freedom: float) -> float:
    """The normal deviate as rare as this χ² is (Wilson and Hilferty, 1931)."""
    variance = 2 / (9 * freedom)
    return float(((chi2 / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))


@inlined
def _write_sizes(columns: Matrix, deviation: float, sizes: Floats) -> None:
    """The absolute residuals, allowing for their leverage, less their mean."""
    last, count, total = columns.rows - 1, columns.columns, 0.0
    for i in range(count):
        spare = 1.0
        for j in range(last):
            spare -= columns[j, i] * columns[j, i]
        size = abs(columns[last, i]) / math.sqrt(larger(spare, _LEAST_SPARE))
        sizes[i] = smaller(size, _LARGEST_SIZE * deviation)
        total += sizes[i]
    for i in range(count):
        sizes[i] -= total / count


@inlined
def _compare_cells(columns: Matrix, rounding: float, margin: float) -> int:
    """The patterns of one component of the residuals. `columns` is its [Jacobian | residual]ᵀ."""
    count, residuals = columns.columns, row_of(columns, columns.rows - 1)
    freedom = float(count - _orthonormalize(columns))
    total = dot(residuals, residuals, count)
    if not total > count * rounding * rounding:
        return 0
    sizes, sums = scratch(count), scratch_matrix(3, _LEVELS)
    of_fit, of_residuals, of_sizes = row_of(sums, 0), row_of(sums, 1), row_of(sums, 2)
    clear(sums.data, 3 * _LEVELS)
    _write_sizes(columns, math.sqrt(total / freedom), sizes)
    size_total = dot(sizes, sizes, count)
    _add_between(sizes, count, of_sizes)
    _add_between(residuals, count, of_residuals)
    for j in range(columns.rows - 1):
        _add_between(row_of(columns, j), count, of_fit)
    found = 0
    for level in range(_LEVELS):
        cells = float(((count - 1) >> (level + 1)) + 1)
        if f_deviate(of_residuals[level], cells - of_fit[level], total, freedom) > _ALARM + margin:
            found |= CORRELATED
        unevenness = f_deviate(of_sizes[level], cells - 1, size_total, freedom)
        if level >= _FIRST_LEVENE_LEVEL and unevenness > _FINAL_ALARM + margin:
            found |= UNEVEN
    return found


@inlined
def _tail_weight(table: Matrix, d: int, width: int, scatter: Matrix) -> float:
    """The mean fourth power of the distances, over that of normal noise with this scatter."""
    k = scatter.rows
    fourths, trace, squares = 0.0, 0.0, 0.0
    for i in range(table.rows):
        square = 0.0
        for a in range(k):
            square += table[i, d + a * width + width - 1] * table[i, d + a * width + width - 1]
        fourths += square * square
    for a in range(k):
        trace += scatter[a, a]
        squares += 2 * dot(row_of(scatter, a), row_of(scatter, a), a) + scatter[a, a] ** 2
    return table.rows * fourths / (trace * trace + 2 * squares)


@inlined
def _is_anisotropic(scatter: Matrix, freedom: float, tail_weight: float) -> bool:
    """Mauchly's test on the residuals' scatter, with Bartlett's correction, and that of Muirhead
    and Waternaux (1980) for heavy tails."""
    k, factor = scatter.rows, scratch_matrix(scatter.rows, scatter.rows)
    mean, statistic = 0.0, 0.0
    factorize(scatter, 0.0, factor)
    for i in range(k):
        mean += scatter[i, i] / k
    for i in range(k):
        statistic -= math.log(factor[i, i] / mean)
    statistic *= (freedom - (2 * k * k + k + 2) / (6 * k)) / larger(tail_weight, 1.0)
    return freedom >= k and chi2_deviate(statistic, k * (k + 1) / 2 - 1) > _FINAL_ALARM


@inlined
def find_patterns(whole: Matrix, d: int, rows: int, run: int, rounding: float) -> int:
    """The patterns in residuals above their `rounding`, among the first points of the runs.

    A row of the table is a point's place on the shape, in `d` numbers, and then for each of its
    `rows` residuals the derivatives and the value.
    """
    count, width = whole.rows // run, (whole.columns - d) // rows
    table = as_matrix(whole.data, count, run * whole.columns)
    freedom = count - (width - 1) / rows
    order, columns = scratch_integers(count), scratch_matrix(width, count)
    scatter, variance = scratch_matrix(rows, rows), 0.0
    for a in range(rows):
        for b in range(a + 1):
            cell = 0.0
            for i in range(count):
                cell += table[i, d + a * width + width - 1] * table[i, d + b * width + width - 1]
            scatter[a, b] = cell
        variance += scatter[a, a] / (rows * count)
    if freedom < 2 * _LEAST_FREEDOM or not variance > rounding * rounding:
        return 0
    tail_weight = _tail_weight(table, d, width, scatter) if rows > 1 else 1.0
    found = ANISOTROPIC if rows > 1 and _is_anisotropic(scatter, freedom, tail_weight) else 0
    _order_in_cells(table, math.sqrt(variance), 1, scratch_matrix(d, count), order)
    margin = math.log(rows) / _ALARM  # so that several components raise no more alarms than one
    for k in range(rows):
        for j in range(width):
            for i in range(count):
                columns[j, i] = table[order[i], d + k * width + j]
        found |= _compare_cells(columns, rounding, margin)
    return found
