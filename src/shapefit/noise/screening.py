"""Quick tests of whether a fit's residuals are independent noise of one size.

They are those of `neighbours`, `grid` and `anisotropy`. Together they raise a false alarm on 1% to
3% of fits, and `sandwich` dismisses most of those.
"""

import math
from typing import Any

from ..jit.compiler import entry, inlined
from ..jit.memory import (
    Floats,
    Matrix,
    after,
    as_matrix,
    data_of,
    row_of,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.types import ARRAY, FLOAT, INT, INTEGER_ARRAY, TABLE, VOID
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
from .anisotropy import is_anisotropic
from .grid import lay_grid, means_differ, sizes_differ
from .neighbours import count_tested, factor_model, neighbours_agree
from .patterns import ANISOTROPIC, CORRELATED, LEAST_FREEDOM, UNEVEN
from .residuals import Residuals, column_of
from .sample import open_sample, run_in

ROUNDING_MARGIN = 4  # a residual is a few operations on rounded numbers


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
def _find_patterns(residuals: Residuals, rounding: float) -> int:
    """Among the components that are more than `rounding`."""
    table, components = residuals.table, residuals.components
    run, variances = run_in(table.rows), scratch(components)
    variance, spaced = 0.0, (table.rows + run - 1) // run  # the first points of the runs
    for k in range(components):
        variances[k] = 0.0
        for i in range(0, table.rows, run):
            variances[k] += table[i, column_of(residuals, k)] ** 2 / spaced
        variance += variances[k] / components
    if table.rows - residuals.fitted < 2 * LEAST_FREEDOM or not variance > rounding * rounding:
        return 0
    found = ANISOTROPIC if components > 1 and is_anisotropic(residuals, run) else 0
    tested = count_tested(table.rows)
    model = scratch_matrix(tested, tested)
    factor_model(residuals, variance, model)
    grid = lay_grid(residuals, scratch_integers(table.rows), scratch_integers(residuals.dimension))
    for k in range(components):
        if variances[k] > rounding * rounding:
            if neighbours_agree(residuals, k, model) or (
                tested < table.rows and means_differ(residuals, k, grid)
            ):
                found |= CORRELATED
            if sizes_differ(residuals, k, grid, math.sqrt(variances[k])):
                found |= UNEVEN
    return found


@entry(VOID(INT, INT, FLOAT, TABLE, ARRAY, INTEGER_ARRAY, TABLE, INTEGER_ARRAY))
def examine_samples(
    address: int,
    routine: int,
    freedom: float,
    results: Any,
    blocks: Any,
    starts: Any,
    room: Any,
    patterns: Any,
) -> None:
    """Write the patterns of fits with so many free parameters. The table of the last one's
    `Residuals` is left in `room`. With no `routine`, that table is taken as it is."""
    model, memory = function_table_at(address), as_matrix(data_of(results), *results.shape)
    for g in range(memory.rows):
        result = open_result(model, row_of(memory, g))
        if result.stats.status == 0:
            block = after(data_of(blocks), data_of(starts)[g])
            table = as_matrix(data_of(room), int(block[0]), room.shape[1])
            if routine != 0:
                _tabulate(model, routine, result, block, table)
            rounding = result.stats.rounding + EPSILON * magnitude(result.local, model.size)
            residuals = Residuals(
                table, model.dimension, model.rows, model.freedom + 1, freedom / model.rows
            )
            data_of(patterns)[g] = _find_patterns(residuals, ROUNDING_MARGIN * rounding)
