"""Direct least squares: minimise |D·a|² under aᵀCa = 1 (Fitzgibbon, Pilu and Fisher, 1999)."""

import math

from ..jit.compiler import compiled
from ..jit.memory import Floats, Integers, Matrix, copy, scratch, scratch_matrix
from . import status
from .linalg import EPSILON, top_eigenvector, triangulate


@compiled
def solve_direct(
    factor: Matrix, constraint: Matrix, noise: float, a: Floats, r: Matrix, order: Integers
) -> int:
    """Write the best `a`, given a factor with RᵀR = DᵀD whose cells are uncertain by `noise`.

    With b = R·a, the eigenproblem of S⁻¹C becomes the symmetric one of R⁻ᵀCR⁻¹. Pivoting puts
    the near-singularity of exact data last, where it harms no other eigenvalue. The pivoted
    factor is left in `r`, and its columns in `order`.
    """
    size = factor.rows
    inverse, pencil = scratch_matrix(size, size), scratch_matrix(size, size)
    b = scratch(size)
    copy(factor.data, r.data, size * size)
    triangulate(r, order)
    if abs(r[size - 2, size - 2]) <= noise:
        return status.NOT_UNIQUE
    floor = EPSILON**2 * abs(r[0, 0])
    for j in range(size):
        inverse[j, j] = 1 / (r[j, j] if abs(r[j, j]) > floor else floor)
        for i in range(j - 1, -1, -1):
            cell = 0.0
            for k in range(i + 1, j + 1):
                cell -= r[i, k] * inverse[k, j]
            inverse[i, j] = cell * inverse[i, i]
    scale = r[0, 0] * r[0, 0]
    for j in range(size):
        for i in range(j + 1):
            cell = 0.0
            for k in range(j + 1):
                cell += constraint[order[i], order[k]] * inverse[k, j]
            b[i] = cell * scale
        for i in range(j + 1):
            cell = 0.0
            for k in range(i + 1):
                cell += inverse[k, i] * b[k]
            pencil[i, j] = pencil[j, i] = cell
    top, following = top_eigenvector(pencil, b)
    if not top > 0:
        return status.AT_INFINITY
    if following > top * (1 - 1e-12 - noise * abs(inverse[size - 2, size - 2])):
        return status.NOT_UNIQUE
    length = math.sqrt(scale / top)
    for i in range(size):
        cell = 0.0
        for j in range(i, size):
            cell += inverse[i, j] * b[j]
        a[order[i]] = cell * length
    return status.OK
