"""Direct least squares: minimise |D·a|² under aᵀCa = 1 (Fitzgibbon, Pilu and Fisher, 1999)."""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, Integers, Matrix, copy, scratch, scratch_matrix
from . import status
from .linalg import EPSILON, top_eigenvector, triangulate

_TIED = 1e-12  # relative; the pencil's eigenvalues are no more exact, even for exact points


@inlined
def _invert(r: Matrix, inverse: Matrix) -> None:
    """The upper triangle of R⁻¹. Exact data make the last pivot zero, which becomes tiny."""
    size = r.rows
    floor = EPSILON**2 * abs(r[0, 0])
    for j in range(size):
        inverse[j, j] = 1 / (r[j, j] if abs(r[j, j]) > floor else floor)
        for i in range(j - 1, -1, -1):
            cell = 0.0
            for k in range(i + 1, j + 1):
                cell -= r[i, k] * inverse[k, j]
            inverse[i, j] = cell * inverse[i, i]


@inlined
def _congruence(
    constraint: Matrix, order: Integers, inverse: Matrix, scale: float, pencil: Matrix
) -> None:
    """R⁻ᵀCR⁻¹ times the scale, with C in the pivots' order."""
    size = pencil.rows
    column = scratch(size)
    for j in range(size):
        for i in range(j + 1):
            cell = 0.0
            for k in range(j + 1):
                cell += constraint[order[i], order[k]] * inverse[k, j]
            column[i] = cell * scale
        for i in range(j + 1):
            cell = 0.0
            for k in range(i + 1):
                cell += inverse[k, i] * column[k]
            pencil[i, j] = pencil[j, i] = cell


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
    _invert(r, inverse)
    scale = r[0, 0] * r[0, 0]
    _congruence(constraint, order, inverse, scale, pencil)
    top, following = top_eigenvector(pencil, b)
    if not top > 0:
        return status.AT_INFINITY
    if following > top * (1 - _TIED - noise * abs(inverse[size - 2, size - 2])):
        return status.NOT_UNIQUE
    length = math.sqrt(scale / top)
    for i in range(size):
        cell = 0.0
        for j in range(i, size):
            cell += inverse[i, j] * b[j]
        a[order[i]] = cell * length
    return status.OK
