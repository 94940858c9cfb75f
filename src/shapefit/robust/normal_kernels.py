"""Surface normals from neighbourhoods."""

from typing import Any

from ..jit.compiler import entry
from ..jit.memory import data_of, scratch_matrix
from ..jit.types import TABLE, VOID, array_of
from ..jit.vectors import load, outer, store, symmetric, unit_axis
from ..solvers.linalg import diagonalize


@entry(VOID(TABLE, array_of(int, 2), TABLE))
def fit_normals(points: Any, neighbours: Any, out: Any) -> None:
    """The normal of each row of neighbours, of which the first is the point itself.

    The plane is fitted again with less weight on the points far from it, which may be clutter.
    """
    scatter, axes = scratch_matrix(3, 3), scratch_matrix(3, 3)
    table, rows, count = data_of(points), data_of(neighbours), neighbours.shape[1]
    for i in range(neighbours.shape[0]):
        center = load(table, 3 * rows[i * count], 3)
        normal, variance = 0.0 * center, 1.0
        for _ in range(3):
            total, sums, products = 0.0, 0.0 * center, unit_axis(-1, 6)
            for j in range(i * count, (i + 1) * count):
                offset = load(table, 3 * rows[j], 3) - center
                weight = 1 / (1 + (offset @ normal) * (offset @ normal) / variance)
                total, sums = total + weight, sums + weight * offset
                products = products + outer(weight * offset, offset)
            store(scatter.data, 0, symmetric(products - outer(sums / total, sums)))
            diagonalize(scatter, axes)
            least = 0
            for k in range(1, 3):
                least = k if scatter[k, k] < scatter[least, least] else least
            normal = load(axes.data, 3 * least, 3)
            variance = abs(scatter[least, least]) / total + 1e-12 * (
                products[0] + products[2] + products[5]
            )
        store(data_of(out), 3 * i, normal)
