"""Reduce a design matrix by QR, which unlike its scatter keeps all of its digits."""

import math
from typing import Any

from ..jit.compiler import entry
from ..jit.memory import (
    after,
    as_matrix,
    clear,
    data_of,
    row_of,
    scratch,
    scratch_matrix,
)
from ..jit.scalars import smaller
from ..jit.types import ARRAY, INT, TABLE
from ..jit.vectors import accumulate
from ..solvers.frames import power_of_two
from ..solvers.linalg import absorb, dot
from .stencil import slope_at

_BLOCK = 256


@entry(INT(TABLE, ARRAY, ARRAY, TABLE, TABLE), vectorize=True)
def reduce_design(design: Any, roots: Any, steps: Any, factor: Any, slopes: Any) -> int:
    """Write the R of a stencil's features, and add the scatter of their gradients to `slopes`.

    `roots` are those of the weights. Returns a point whose features are not finite, or -1.
    """
    size, n, root = design.shape[0], roots.size, data_of(roots)
    features = as_matrix(data_of(design), size, design.shape[1])
    r, scatter = as_matrix(data_of(factor), size, size), as_matrix(data_of(slopes), size, size)
    units, columns = scratch(size), scratch_matrix(size, _BLOCK)
    for k in range(size):  # so that no square overflows
        total = 0.0
        for i in range(n):
            total = accumulate(total, abs(features[k, i]) * root[i])
        units[k] = power_of_two(total)
        for i in range(0 if total < math.inf else n):
            if not abs(features[k, i]) < math.inf or i == n - 1:
                return i
    clear(r.data, size * size)
    for start in range(0, n, _BLOCK):
        count = smaller(n - start, _BLOCK)
        for k in range(size):
            inverse = 1 / units[k]
            for i in range(count):
                columns[k, i] = features[k, start + i] * inverse * root[start + i]
        absorb(r, columns, count)
        for axis in range(steps.size):
            step = data_of(steps)[axis]
            for k in range(size):
                feature = after(row_of(features, k), start)
                for i in range(count):
                    columns[k, i] = slope_at(after(feature, i), n, axis, step) * root[start + i]
                for j in range(k + 1):
                    scatter[k, j] += dot(row_of(columns, k), row_of(columns, j), count)
                    scatter[j, k] = scatter[k, j]
    for j in range(size):
        for k in range(size):
            r[j, k] *= units[k]
    return -1
