"""Make a summing pass in bands of adjacent rows, and keep each band's sums."""

import functools
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...jit.compiler import address_of, entry, inlined
from ...jit.memory import Floats, Matrix, after, as_matrix, clear, copy, data_of, row_of
from ...jit.types import ARRAY, INT, TABLE, VOID
from ...solvers.linalg import add_multiple
from ...solvers.state import SUM_IN_BANDS, Cloud, call_pass, floats_at, has_weights

BANDS = 64  # of points at hand; their starts and ends add a microsecond or two to a pass
FEWEST_POINTS = 2**15  # a fit of fewer would feel that, and keeps a sixth of them as its sample
_VECTOR = 32  # rows; bands start at multiples of it, as a pass takes what is left one by one

# The memory of `Bands` starts with the addresses of `_sum_if_wanted` and of the pass, the
# dimension, the size of the state and the width of the table. The state and the table follow.
_HEAD = 5


@inlined
def _sum(
    routine: int, cloud: Cloud, d: int, frame: Floats, state: Floats, table: Matrix, out: Floats
) -> None:
    """A cloud with errors must be a single band."""
    clear(out, table.columns)
    for band in range(table.rows):
        start = cloud.length * band // table.rows & -_VECTOR
        stop = cloud.length * (band + 1) // table.rows & (-_VECTOR if band + 1 < table.rows else -1)
        weights = after(cloud.weights, start * has_weights(cloud))
        own = Cloud(after(cloud.points, start * d), weights, cloud.errors, stop - start, 0)
        call_pass(routine, own, frame, state, row_of(table, band))
        add_multiple(out, 1.0, row_of(table, band), table.columns)


@entry(VOID(INT, TABLE, ARRAY, TABLE, ARRAY, ARRAY, TABLE))
def sum_in_bands(
    routine: int, points: Any, weights: Any, errors: Any, frame: Any, state: Any, sums: Any
) -> None:
    """Write a row of `sums` for each band, and their total into the last."""
    cloud = Cloud(data_of(points), data_of(weights), data_of(errors), points.shape[0], 0)
    table = as_matrix(data_of(sums), sums.shape[0] - 1, sums.shape[1])
    total = after(data_of(sums), table.rows * table.columns)
    _sum(routine, cloud, points.shape[1], data_of(frame), data_of(state), table, total)


def _sum_if_wanted(routine: int, cloud: Cloud, frame: Floats, state: Floats, out: Floats) -> None:
    head = floats_at(-cloud.remote, _HEAD)
    if routine == int(head[1]):
        size, width = int(head[3]), int(head[4])
        kept = after(floats_at(-cloud.remote, _HEAD + size + BANDS * width), _HEAD)
        copy(state, kept, size)
        table = as_matrix(after(kept, size), BANDS, width)
        _sum(routine, cloud, int(head[2]), frame, state, table, out)
    else:
        call_pass(routine, cloud, frame, state, out)


@functools.lru_cache(64)
def _head(model: Any, name: str, weighted: bool) -> Array:
    addresses = address_of(_sum_if_wanted, SUM_IN_BANDS), model.routine(name, weighted)
    return np.array([*addresses, model.dimension, *model.pass_sizes(name)], float)


class Bands:
    """What the last pass of this `name` left: its `state`, and tables with a row for each band."""

    __slots__ = ("name", "state", "tables")

    def __init__(self, name: str) -> None:
        self.name = name
        self.state: Array
        self.tables: list[Array] = []

    def make_room(self, model: Any, weighted: bool) -> int:
        """For points at hand. Returns the `remote` of their `Cloud`."""
        head, (size, width) = _head(model, self.name, weighted), model.pass_sizes(self.name)
        memory = np.zeros(_HEAD + size + BANDS * width)
        memory[:_HEAD], self.state = head, memory[_HEAD : _HEAD + size]
        self.tables = [memory[_HEAD + size :].reshape(BANDS, width)]
        return -int(memory.ctypes.data)
