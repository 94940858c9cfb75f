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
from .grid import differs_on_grid
from .patterns import CORRELATED, find_patterns
from .sample import open_sample, run_in

_ROUNDING_MARGIN = 4  # a residual is a few operations on rounded numbers
_STRETCHED = 10  # rms distances; noise alone spreads a run over about five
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


@inlined
def _patterns_in(table: Matrix, d: int, rows: int, rounding: float) -> int:
    run = run_in(table.rows)
    found = find_patterns(table, d, rows, run, rounding)
    is_open = run > 1 and not found & CORRELATED
    return found | CORRELATED * (is_open and differs_on_grid(table, d, rows, run, rounding))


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
            data_of(patterns)[g] = _patterns_in(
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


def is_sorted_by_noise(points: Array, residuals: Array, rms: float) -> bool:
    """Whether the runs were picked by their residuals, and so tell nothing of form error.

    That happens if the rows are sorted by a coordinate. Where the shape faces that way, a run is a
    slice thinner than the noise, which stretches far along the shape and lies to one side of it.
    """
    run = run_in(len(points))
    if run == 1 or len(points) % run:
        return False
    steps = np.diff(points, axis=0)
    is_sorted = [bool((axis >= 0).all() or (axis <= 0).all()) for axis in steps.T]
    if not any(is_sorted):
        return False
    extents = np.ptp(points.reshape(-1, run, points.shape[1]), axis=1)
    advances = extents[:, is_sorted].min(axis=1)
    is_slice = (advances > 0) & (advances < rms) & (extents.max(axis=1) > _STRETCHED * rms)
    means = residuals.reshape(len(extents), run, -1).mean(axis=1)
    return bool((abs(means[is_slice]) > residuals.std()).any())
