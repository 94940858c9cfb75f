"""The residuals of a fit's sample, and the patterns in them."""

import math
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..jit.compiler import entry, inlined
from ..jit.memory import Floats, Matrix, after, as_matrix, data_of, row_of
from ..jit.types import ARRAY, INT, INTEGER_ARRAY, TABLE, VOID
from ..solvers.frames import magnitude
from ..solvers.linalg import EPSILON
from ..solvers.state import (
    FunctionTable,
    ResultBuffer,
    call_pass,
    function_table_at,
    has_weights,
    open_result,
)
from .patterns import find_patterns
from .sample import open_sample

_ROUNDING_MARGIN = 4  # a residual is a few operations on rounded numbers
_COMPACT = 0.05  # of the places' variance; the two sides of a ring share an x, but have far more


@inlined
def _tabulate(
    model: FunctionTable, routine: int, result: ResultBuffer, block: Floats, table: Matrix
) -> None:
    """Run a `residual_pass`, and scale each row by the root of its weight, which averages one."""
    sample, total = open_sample(block, model.dimension), 0.0
    call_pass(routine, sample, result.frame, result.local, table.data)
    if has_weights(sample):
        for i in range(table.rows):
            total += sample.weights[i] / table.rows
        for i in range(table.rows):
            root = math.sqrt(sample.weights[i] / total)
            for j in range(model.dimension, table.columns):
                table[i, j] *= root


@entry(VOID(INT, INT, TABLE, ARRAY, INTEGER_ARRAY, TABLE, INTEGER_ARRAY))
def examine_samples(
    address: int, routine: int, results: Any, blocks: Any, starts: Any, room: Any, patterns: Any
) -> None:
    """Write each fit's patterns. The last one's table (see `find_patterns`) is left in `room`.

    With no `routine`, that table is taken as it is.
    """
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    for g in range(memory.rows):
        result = open_result(model, row_of(memory, g))
        if result.stats.status == 0:
            block = after(data_of(blocks), data_of(starts)[g])
            table = as_matrix(data_of(room), int(block[0]), room.shape[1])
            if routine != 0:
                _tabulate(model, routine, result, block, table)
            rounding = result.stats.rounding + EPSILON * magnitude(result.local, model.size)
            data_of(patterns)[g] = find_patterns(
                table, model.dimension, model.rows, _ROUNDING_MARGIN * rounding
            )


def gather_replicates(points: Array, places: Array) -> bool:
    """Give one place to repeated readings, which differ only in the last column. True if any.

    Their noise moves their feet along a sloping shape, which would sort them by their residuals.
    """
    if points.shape[1] > 1 and 2 * len(np.unique(points[:, 0])) > len(points):
        return False  # as below, in a tenth of the time
    settings, site = np.unique(points[:, :-1], axis=0, return_inverse=True)
    if 2 * len(settings) > len(points):
        return False
    site, sums = site.ravel(), np.zeros((len(settings), places.shape[1]))
    np.add.at(sums, site, places)
    means = (sums / np.bincount(site)[:, None])[site]
    if np.square(places - means).mean(axis=0).sum() > _COMPACT * places.var(axis=0).sum():
        return False
    places[:] = means
    return True
