"""The residuals of any line, plane or track, where each point's errors have a covariance Σ.

Those of the shape's own `row` are r = N·p + c. They have the covariance N·Σ·Nᵀ, by which they are
whitened, and the likeliest true point is p − Σ·Nᵀ·(N·Σ·Nᵀ)⁻¹·r. The Jacobian is the shape's own
there. In the plane this is York's fit (York, Evensen, Martínez and Delgado, 2004).
"""

from typing import Any

import numpy as np

from ..jit.compiler import inlined
from ..jit.memory import Floats, scratch
from ..jit.tracing.linalg import factorize, forward_substitute
from ..jit.tracing.operations import operation
from ..jit.tracing.symbols import Value, vector, where
from ..jit.vectors import Vec, head, join, last, load, picker, unit_axis
from .geometry import Geometry, Routine
from .traced.passes import error_factor

_EXACT = 1e-9  # an exact coordinate has this share of the others' errors


def _whiten(p: Any, errors: Any, equations: Any, k: Value) -> list[Value]:
    """The likeliest point; row k of the whitening matrix; and that row times the residuals."""
    d = len(p)
    table, sigma = equations.reshape(-1, d + 1), errors[:d]
    normals, residuals = table[:, :d], table[:, :d] @ p + table[:, d]
    floor = _EXACT * sigma.sum()
    factor = error_factor(vector([*np.where(sigma > floor, sigma, floor), *errors[d:]]), d)
    spread = normals @ factor
    factors = factorize(spread @ spread.T, lambda _, pivot: np.maximum(pivot, floor * floor))
    foot = p - factor @ (factors.solve(residuals) @ spread)
    chosen = vector(
        where(k == i, 1 / np.sqrt(pivot), 0.0) for i, pivot in enumerate(factors.pivots)
    )
    weights = forward_substitute(factors.lower.T[::-1, ::-1], chosen[::-1])[::-1]
    return [*foot, *weights, weights @ residuals]


def whitened_formulas(geometry: Geometry, d: int, error_width: int) -> tuple[Routine, Routine]:
    """A `pose`, and a row `(p, errors, pose, k)` for each of the shape's own."""
    rows, own_pose, cells = geometry.rows, geometry.pose, geometry.rows * (d + 1)
    own_row: Any = geometry.row
    whiten = operation(_whiten, d, error_width, cells, None)
    foot_of, weights_of = picker(range(d)), picker(range(d, d + rows))

    @inlined
    def pose(fields: Floats) -> tuple[Any, Vec]:
        own, equations = own_pose(fields), scratch(cells)
        for k in range(rows):
            constant = equations[k * (d + 1) + d] = last(own_row(unit_axis(-1, d), own, k))
            for axis in range(d):
                equations[k * (d + 1) + axis] = last(own_row(unit_axis(axis, d), own, k)) - constant
        return own, load(equations, 0, cells)

    @inlined
    def row(p: Vec, errors: Vec, pose: tuple[Any, Vec], k: int) -> Vec:
        whitened = whiten(p, errors, pose[1], k)
        foot, weights = foot_of(whitened), weights_of(whitened)
        total = own_row(foot, pose[0], 0) * weights[0]
        for j in range(1, rows):
            total = total + own_row(foot, pose[0], j) * weights[j]
        return join(head(total), last(whitened))

    return pose, row
