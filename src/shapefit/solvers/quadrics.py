"""Algebraic fits of shapes whose equation is a polynomial of degree two at most.

The features are (1, x, y, ..., quadratic terms). Feature k is the quadratic form x̃ᵀ·Q[k]·x̃
of x̃ = (1, x, y, ...), and all that the fits need follows from those forms.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import compiled, inlined
from ..jit.memory import (
    Floats,
    Integers,
    Matrix,
    after,
    as_matrix,
    scratch,
    scratch_integers,
    scratch_matrix,
)
from ..jit.scalars import larger
from ..jit.vectors import load, store
from . import status
from .direct import solve_direct
from .geometry import Geometry, Routine
from .linalg import null_vector, triangulate
from .passes import feature_row
from .state import DIRECT, FALLBACK, HYPER, TAUBIN, FunctionTable, ResultBuffer, call_convert

Array = NDArray[np.float64]

# When a second surface rivals the best, by the ratio of their mean square distances.
_UNEVEN_NOISE = 2.5  # the two see the noise along different axes, where it may differ
_LUCK = 6  # three deviations of that ratio's logarithm, each 2 / √(spare points)
_FEWEST_SPARE = 3.0  # with fewer, luck would make a rival of any surface
_CLOSE = 0.03  # of the spread; farther surfaces are no fit at all, so no rivals
_LOST_PIVOT = 1e-13  # of the first; the points of a minimal sample then fix no one equation


def forms_of(quadratics: Callable[..., Any] | None, dimension: int) -> Array:
    """The matrices Q, found by polarisation."""
    axes = np.eye(dimension + 1)

    def features(x: Array) -> Array:
        return np.array([*(x[0] * x), *(quadratics(*x[1:]) if quadratics else ())])

    cells = [(features(u + v) - features(u - v)) / 4 for u, v in itertools.product(axes, axes)]
    return np.ascontiguousarray(np.transpose(cells)).reshape(-1, dimension + 1, dimension + 1)


def invariant_constraint(forms: Array, square_of_trace: float, trace_of_square: float) -> Array:
    """C for α·(tr A)² + β·tr(A²), where A is the quadratic part. No rigid motion changes it."""
    parts = forms[:, 1:, 1:]
    traces = np.einsum("kii->k", parts)
    products = np.einsum("kij,lij->kl", parts, parts)
    return np.asarray(square_of_trace * np.outer(traces, traces) + trace_of_square * products)


@inlined
def _gradients(model: FunctionTable, factor: Matrix, out: Matrix) -> None:
    """Write Z, where ZᵀZ is the sum over the points of the features' gradients times themselves."""
    side = model.dimension + 1
    forms = as_matrix(model.forms, model.features * side, side)
    for row in range(side):
        for axis in range(1, side):
            for k in range(model.features):
                slope = 0.0
                for j in range(row, side):
                    slope += forms[k * side + axis, j] * factor[row, j]
                out[row * model.dimension + axis - 1, k] = 2 * slope


@inlined
def _moment_constraint(
    model: FunctionTable, result: ResultBuffer, gradients: Matrix, hyper: bool, c: Matrix
) -> None:
    """Taubin's C (1991), the mean square gradient.

    Hyper adds the term that cancels the bias of second order in the noise (Al-Sharadqah and
    Chernov, 2009; Kanatani and Rangarajan, 2011, less their term that falls with n²).
    """
    side, factor = model.dimension + 1, result.factor
    forms = as_matrix(model.forms, model.features * side, side)
    traces, inverse = scratch(model.features), 1 / result.stats.weight
    for i in range(model.features):
        traces[i] = 0.0
        for axis in range(1, side if hyper else 0):
            traces[i] += forms[i * side + axis, axis]
        for j in range(i + 1):
            cell = factor[0, 0] * (factor[0, i] * traces[j] + traces[i] * factor[0, j])
            for k in range(gradients.rows):
                cell += gradients[k, i] * gradients[k, j]
            c[i, j] = c[j, i] = cell * inverse


@inlined
def _product(matrix: Matrix, a: Floats, b: Floats) -> float:
    """(M·a)·(M·b)."""
    total = 0.0
    for i in range(matrix.rows):
        left, right = 0.0, 0.0
        for j in range(matrix.columns):
            left += matrix[i, j] * a[j]
            right += matrix[i, j] * b[j]
        total += left * right
    return total


@inlined
def _has_rival(result: ResultBuffer, r: Matrix, order: Integers, gradients: Matrix) -> bool:
    """Whether a second surface lies about as close to the points as the best, as with noisy rings.

    Taubin's eigenproblem, on the two equations with the least residuals, gives the inverse mean
    square distances of both. `r` is the pivoted factor.
    """
    last, stats = r.rows - 1, result.stats
    best, second = scratch(r.rows), scratch(r.rows)
    null_vector(r, order, last, last, best)
    null_vector(r, order, last - 1, last - 1, second)
    p, q = 1 / r[last, last], 1 / r[last - 1, last - 1]
    uu, vv = _product(gradients, best, best) * p * p, _product(gradients, second, second) * q * q
    uv = _product(gradients, best, second) * p * q
    nearer = (uu + vv) / 2 + math.sqrt((uu - vv) ** 2 / 4 + uv * uv)
    farther = (uu * vv - uv * uv) / nearer
    luck = _UNEVEN_NOISE * math.exp(_LUCK / math.sqrt(larger(stats.count - last, _FEWEST_SPARE)))
    return nearer < luck * farther and farther * (_CLOSE * stats.spread) ** 2 > 1


@compiled
def _fit_equation(model: FunctionTable, result: ResultBuffer, method: int) -> int:
    d, size, stats = model.dimension, model.features, result.stats
    a, r = scratch(size), scratch_matrix(size, size)
    gradients, constraint = scratch_matrix(d * (d + 1), size), scratch_matrix(size, size)
    _gradients(model, result.factor, gradients)
    if method == TAUBIN or method == HYPER:
        _moment_constraint(model, result, gradients, method == HYPER, constraint)
    else:
        offset = size * (d + 1) * (d + 1) + (0 if method == DIRECT else size * size)
        constraint = as_matrix(after(model.forms, offset), size, size)
    noise, order = stats.rounding * result.factor[0, 0], scratch_integers(size)
    outcome = solve_direct(result.factor, constraint, noise, a, r, order)
    if outcome != status.OK:
        return outcome
    if d == 3 and not model.linear and _has_rival(result, r, order, gradients):
        return status.NOT_UNIQUE
    errors, jacobian = _product(result.factor, a, a), _product(gradients, a, a)
    stats.cost = stats.weight * errors / jacobian
    return call_convert(model.from_coefficients, a, result.local)


def estimate(model: FunctionTable, result: ResultBuffer, method: int) -> int:
    """Write the algebraic fit, and its cost in first-order distances.

    Where the direct method's constraint admits another kind of shape, the stricter one takes over.
    """
    outcome = _fit_equation(model, result, method)
    if outcome == status.OTHER_KIND and method == DIRECT:
        return _fit_equation(model, result, FALLBACK)
    return outcome


def minimal_solver(geometry: Geometry, dimension: int, size: int) -> Routine:
    """The shape whose equation holds at `size` - 1 points."""
    features: Any = feature_row(geometry.quadratics)
    assert geometry.from_coefficients
    from_coefficients = inlined(geometry.from_coefficients)

    def solve_minimal(points: Floats, normals: Floats, out: Floats) -> bool:
        design, order, a = scratch_matrix(size - 1, size), scratch_integers(size), scratch(size)
        for i in range(size - 1):
            store(design.data, i * size, features(load(points, i * dimension, dimension)))
        triangulate(design, order)
        null_vector(design, order, size - 1, size - 1, a)
        is_unique = abs(design[size - 2, size - 2]) > _LOST_PIVOT * abs(design[0, 0])
        return bool(is_unique and from_coefficients(a, out) == status.OK)

    return solve_minimal
