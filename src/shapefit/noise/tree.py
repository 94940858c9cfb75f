"""Order points as the leaves of a k-d tree, so that points in turn are neighbours."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..jit.compiler import entry, inlined
from ..jit.memory import Floats, Integers, Matrix, as_matrix, data_of, row_of
from ..jit.scalars import larger, smaller
from ..jit.types import INT, INTEGER_ARRAY, TABLE, VOID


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


@entry(VOID(TABLE, INT, INTEGER_ARRAY))
def _split(by_axis: Any, leaf: int, rows: Any) -> None:
    places, order = as_matrix(data_of(by_axis), *by_axis.shape), data_of(rows)
    half = leaf
    while 2 * half < rows.size:
        half *= 2
    while half >= leaf:
        for start in range(0, rows.size - half, 2 * half):
            stop = smaller(start + 2 * half, rows.size)
            axis = _widest_axis(places, order, start, stop)
            _select(row_of(places, axis), order, start, start + half, stop)
        half //= 2


def tree_order(places: Array, leaf: int) -> NDArray[np.intp]:
    """Each `leaf` points in turn are then neighbours, and so are twice, four times, ... as many."""
    order = np.arange(len(places))
    _split.run(np.ascontiguousarray(places.T), leaf, order)
    return order
