"""Small linear algebra on arrays of values, written out in full and with no branches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .symbols import Value, vector


class Factors(NamedTuple):
    """L·D·Lᵀ, where L has a unit diagonal."""

    lower: Any
    pivots: Any

    def solve(self, b: Any) -> Any:
        x = forward_substitute(self.lower, b) * (1 / self.pivots)
        return forward_substitute(self.lower.T[::-1, ::-1], x[::-1])[::-1]


def factorize(matrix: Any, mend: Callable[[int, Value], Value] | None = None) -> Factors:
    """Of a symmetric matrix. `mend(i, pivot)` may replace each pivot as it is found."""
    size = len(matrix)
    lower, pivots = vector(np.eye(size).tolist()), vector([0.0] * size)
    for j in range(size):
        scaled = lower[j, :j] * pivots[:j]
        pivot = matrix[j, j] - dot(lower[j, :j], scaled)
        pivots[j] = mend(j, pivot) if mend else pivot
        for i in range(j + 1, size):
            lower[i, j] = (matrix[i, j] - dot(lower[i, :j], scaled)) * np.reciprocal(pivots[j])
    return Factors(lower, pivots)


def dot(u: Any, v: Any) -> Value:
    return sum((a * b for a, b in zip(u, v, strict=True)), 0.0)


def forward_substitute(lower: Any, b: Any) -> Any:
    """The x of L·x = b, for a lower triangular L."""
    x: list[Value] = []
    for i, value in enumerate(b):
        x.append((value - dot(lower[i, :i], x)) * np.reciprocal(lower[i, i]))
    return vector(x)


def determinant(matrix: Any) -> Value:
    """By cofactors, which suits up to about four rows."""
    if len(matrix) == 0:
        return 1.0
    return dot(matrix[0], cofactors(matrix[1:], len(matrix)))


def cofactors(rows: Any, size: int) -> Any:
    """The vector perpendicular to `size` - 1 rows; in 3D, their cross product."""
    minors = ([[v for j, v in enumerate(row) if j != i] for row in rows] for i in range(size))
    return vector((-1.0) ** i * determinant(minor) for i, minor in enumerate(minors))


def complement(direction: Any) -> Any:
    """Unit vectors across a unit vector and each other, as rows, by Householder's reflection."""
    axes = np.eye(len(direction))
    mirror = direction + axes[0] * np.copysign(1.0, direction[0])
    return (axes - np.outer(mirror, mirror * (1 / abs(mirror[0]))))[1:]
