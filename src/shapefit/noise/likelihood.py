"""How likely a sample's residuals are under each of many models of correlated noise.

The exact likelihood of n points costs n³ for each model. Vecchia's (Estimation and model
identification for continuous spatial processes, 1988) predicts each point from its few nearest
among those before it, and costs n. It is closest when the points are taken from coarse to fine
(Guinness, Permutation and grouping methods for sharpening Gaussian process approximations, 2018).

The models run side by side: each number below is a row, with one lane for each model.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    as_matrix,
    clear,
    copy,
    data_of,
    row_of,
    scratch,
    scratch_integers,
)
from ..jit.scalars import smaller
from ..jit.types import INT, TABLE, VOID
from ..solvers.linalg import add_multiple

_NEIGHBOURS = 6  # with 12, coverage rose by under a point, at over twice the time
_SIDE = _NEIGHBOURS + 1
_FACTORS = 32  # variances whose product cannot underflow, and so share one logarithm

# Smooth noise has no fine detail at all, and matching that would outweigh the coarse detail that
# decides the errors. So this share of white noise is added to the residuals, in expectation.
_ADDED_WHITE = 0.03


@inlined
def _matrix(table: Any) -> Matrix:
    matrix: Matrix = as_matrix(data_of(table), table.shape[0], table.shape[1])
    return matrix


@inlined
def _nearest_before(apart: Floats, order: Integers, place: int, group: Integers) -> int:
    """Write the nearest of the points before this place in the order. Returns how many."""
    found = 0
    for earlier in range(place):
        point, slot = order[earlier], found
        while slot > 0 and apart[point] < apart[group[slot - 1]]:
            group[slot] = group[slot - 1]
            slot -= 1
        group[slot], found = point, smaller(found + 1, _NEIGHBOURS)
    return found


@inlined
def _move_farthest_up(apart: Floats, order: Integers, place: int, count: int, gaps: Floats) -> None:
    """Note the distances from the point just taken, and put next the one farthest from all."""
    best = place + 1
    for later in range(place + 1, count):
        gaps[order[later]] = smaller(gaps[order[later]], apart[order[later]])
        best = later if gaps[order[later]] > gaps[order[best]] else best
    if best < count:
        order[best], order[place + 1] = order[place + 1], order[best]


@compiled
def _add_product(total: Floats, sign: float, a: Floats, b: Floats, lanes: int) -> None:
    for lane in range(lanes):
        total[lane] += sign * a[lane] * b[lane]


@compiled
def _multiply(a: Floats, b: Floats, out: Floats, lanes: int) -> None:
    for lane in range(lanes):
        out[lane] = a[lane] * b[lane]


@inlined
def _cell(cells: Matrix, i: int, j: int) -> Floats:
    """Of a lower triangle."""
    cell: Floats = row_of(cells, i * (i + 1) // 2 + j)
    return cell


@inlined
def _fill(
    apart: Matrix, group: Integers, size: int, curves: Matrix, shares: Matrix, cells: Matrix
) -> None:
    """The correlation matrix of a group of points."""
    curve = scratch(curves.columns)
    for i in range(size):
        for j in range(i):
            position, cell = apart[group[i], group[j]], _cell(cells, i, j)
            below = int(position)
            clear(curve, curves.columns)
            add_multiple(curve, below + 1 - position, row_of(curves, below), curves.columns)
            add_multiple(curve, position - below, row_of(curves, below + 1), curves.columns)
            for s in range(shares.rows):
                share = 1 - shares[s, 0]
                for k in range(curves.columns):
                    cell[s * curves.columns + k] = share * curve[k]
        cell = _cell(cells, i, i)
        for lane in range(cells.columns):
            cell[lane] = 1.0


@inlined
def _regress_last(cells: Matrix, size: int) -> None:
    """By L·D·Lᵀ, leave in the last row the weights that predict the last point from the others,
    and then the inverse of the variance that remains."""
    lanes, last = cells.columns, size - 1
    multiplier = scratch(lanes)
    for j in range(size):
        inverse = _cell(cells, j, j)
        for lane in range(lanes):
            inverse[lane] = 1 / inverse[lane]
        for i in range(last, j, -1):
            _multiply(_cell(cells, i, j), inverse, multiplier, lanes)
            for k in range(j + 1, i + 1):
                _add_product(_cell(cells, i, k), -1.0, multiplier, _cell(cells, k, j), lanes)
            copy(multiplier, _cell(cells, i, j), lanes)
    for i in range(last - 1, 0, -1):
        for j in range(i):
            _add_product(
                _cell(cells, last, j), -1.0, _cell(cells, last, i), _cell(cells, i, j), lanes
            )


@inlined
def _add_innovation(
    cells: Matrix, group: Integers, last: int, data: Matrix, misses: Matrix, sums: Matrix
) -> None:
    """Add to the triangle of XᵀΣ⁻¹X and, in the last row, to the trace of Σ⁻¹."""
    lanes, precision, trace = cells.columns, _cell(cells, last, last), row_of(sums, sums.rows - 1)
    scaled = scratch(lanes)
    for a in range(data.columns):
        miss, value = row_of(misses, a), data[group[last], a]
        for lane in range(lanes):
            miss[lane] = value
        for j in range(last):
            add_multiple(miss, -data[group[j], a], _cell(cells, last, j), lanes)
        _multiply(miss, precision, scaled, lanes)
        for b in range(a + 1):
            _add_product(_cell(sums, a, b), 1.0, scaled, row_of(misses, b), lanes)
    add_multiple(trace, 1.0, precision, lanes)
    for j in range(last):
        _multiply(_cell(cells, last, j), precision, scaled, lanes)
        _add_product(trace, 1.0, scaled, _cell(cells, last, j), lanes)


@entry(VOID(TABLE, INT, TABLE, TABLE, TABLE, TABLE, TABLE, TABLE, TABLE), vectorize=True)
def _vecchia(
    positions: Any,
    first: int,
    curves: Any,
    shares: Any,
    data: Any,
    cells: Any,
    misses: Any,
    sums: Any,
    precisions: Any,
) -> None:
    apart, lower, count = _matrix(positions), _matrix(cells), positions.shape[0]
    order, group, gaps = scratch_integers(count), scratch_integers(_SIDE), scratch(count)
    for i in range(count):
        order[i], gaps[i] = (first + i) % count, math.inf
    for place in range(count):
        own = row_of(apart, order[place])
        last = _nearest_before(own, order, place, group)
        group[last] = order[place]
        _fill(apart, group, last + 1, _matrix(curves), _matrix(shares), lower)
        _regress_last(lower, last + 1)
        _add_innovation(lower, group, last, _matrix(data), _matrix(misses), _matrix(sums))
        product = row_of(_matrix(precisions), place // _FACTORS)
        _multiply(product, _cell(lower, last, last), product, lower.columns)
        _move_farthest_up(own, order, place, count, gaps)


def _profile(gram: Array, trace: Array, log_precision: Array, count: int) -> tuple[Array, Array]:
    """For each lane, from its XᵀΣ⁻¹X, and the trace and log-determinant of its Σ⁻¹."""
    freedom = count - (gram.shape[1] - 1)
    gram[:, -1, -1] += _ADDED_WHITE * trace * freedom / count
    pivots = np.linalg.cholesky(gram).diagonal(axis1=1, axis2=2) ** 2
    variances = pivots[:, -1] / freedom
    determinants = np.log(pivots[:, :-1]).sum(axis=1) - log_precision
    return -(determinants + freedom * np.log(variances / (1 + _ADDED_WHITE))) / 2, variances


def restricted_likelihoods(
    positions: Array, curves: Array, shares: Array, components: Sequence[tuple[Array, Array]]
) -> list[tuple[Array, Array]]:
    """For each white share and each curve: the log-likelihood over that of white noise, and the
    most likely variance over the residuals' own.

    Two points correlate by (1 − share) times the curve, at the row of `curves` that `positions`
    gives for them. Each component is an orthonormal basis, and the residuals that a fit of it
    leaves. The likelihood is of those alone (REML: Patterson and Thompson, 1971).
    """
    count, lanes = len(positions), len(shares) * curves.shape[1]
    blocks = [
        np.column_stack([basis, left * math.sqrt((count - basis.shape[1]) / (left @ left))])
        for basis, left in components
    ]
    data = np.ascontiguousarray(np.hstack(blocks))
    width = data.shape[1]
    sums = np.zeros((width * (width + 1) // 2 + 1, lanes))
    precisions = np.ones((-(-count // _FACTORS), lanes))
    room = np.empty((_SIDE * (_SIDE + 1) // 2, lanes)), np.empty((width, lanes))
    first = int(positions.sum(axis=1).argmin())  # the most central, whatever the order of the rows
    _vecchia.run(positions, first, curves, shares[:, None], data, *room, sums, precisions)
    found, log_precision, start = [], np.log(precisions).sum(axis=0), 0
    for block in blocks:
        own = np.arange(start, start := start + block.shape[1])
        high, low = np.maximum.outer(own, own), np.minimum.outer(own, own)
        gram = sums.T[:, high * (high + 1) // 2 + low]
        likelihoods, variances = _profile(gram, sums[-1], log_precision, count)
        found.append((likelihoods.reshape(len(shares), -1), variances.reshape(len(shares), -1)))
    return found
