"""The quick test of whether the components of the residuals are alike in size."""

import math

from ..jit.compiler import inlined
from ..jit.memory import clear, scratch_matrix
from ..jit.scalars import larger
from ..solvers.linalg import factorize
from .patterns import FINAL_ALARM, chi2_deviate
from .residuals import Residuals, column_of


@inlined
def is_anisotropic(residuals: Residuals, stride: int) -> bool:
    """Mauchly's test (1940) on every `stride`-th point, with Bartlett's correction, and that of
    Muirhead and Waternaux (1980) for heavy tails."""
    table, k = residuals.table, residuals.components
    scatter, factor = scratch_matrix(k, k), scratch_matrix(k, k)
    count, trace, fourths = 0, 0.0, 0.0
    clear(scatter.data, k * k)
    for i in range(0, table.rows, stride):
        square = 0.0
        for a in range(k):
            value = table[i, column_of(residuals, a)]
            square += value * value
            for b in range(k):
                scatter[a, b] += value * table[i, column_of(residuals, b)]
        count, trace, fourths = count + 1, trace + square, fourths + square * square
    factorize(scatter, 0.0, factor)
    statistic, squares, freedom = 0.0, 0.0, count - residuals.fitted
    for a in range(k):
        statistic -= math.log(factor[a, a] * k / trace)
        for b in range(k):
            squares += scatter[a, b] * scatter[a, b]
    tail_weight = count * fourths / (trace * trace + 2 * squares)  # one for normal noise
    statistic *= (freedom - (2 * k * k + k + 2) / (6 * k)) / larger(tail_weight, 1.0)
    return freedom >= k and chi2_deviate(statistic, k * (k + 1) / 2 - 1) > FINAL_ALARM
