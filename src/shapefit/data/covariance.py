"""Read the option `covariance`.

A source keeps it as rows of errors: each axis's standard deviation, and then the correlations below
the diagonal, row by row. Those have no units, so a change of frame leaves them alone.
"""

from typing import Any

import numpy as np

from ..errors import FitError
from .arrays import Array, real_array

_ROUNDING = 1e-6  # of a correlation: that of a matrix kept in float32
_LEAST_PIVOT = 1e-12  # so that a correlation of one can be factored


def check_covariance_shape(shape: tuple[int, ...], count: int, d: int) -> None:
    if shape not in ((d, d), (1, d, d), (count, d, d)):
        raise FitError(
            f"covariance must have the shape ({d}, {d}), or ({count}, {d}, {d}) for one a point, "
            f"not {shape}"
        )


def _refuse(is_bad: Any, problem: str, matrices: Array, start: int) -> None:
    if is_bad.any():
        row = int(np.argwhere(is_bad)[0, 0])
        raise FitError(f"covariance must {problem}; row {start + row} has {matrices[row].tolist()}")


def _correlation_matrices(correlations: Array, d: int) -> Array:
    matrices = np.tile(np.eye(d), (len(correlations), 1, 1))
    rows, columns = np.tril_indices(d, -1)
    if correlations.shape[1]:
        matrices[:, rows, columns] = matrices[:, columns, rows] = correlations
    return matrices


def error_rows(covariance: Any, start: int = 0) -> Array:
    """From one matrix or a stack of them, of which the first is that of row `start`."""
    given = real_array(covariance, "covariance")
    d = given.shape[-1]
    matrices = np.asarray(given, np.float64).reshape(-1, d, d)
    rows, columns = np.tril_indices(d, -1)
    variances = matrices[:, range(d), range(d)]
    _refuse(~np.isfinite(matrices), "be finite", matrices, start)
    _refuse(variances < 0, "have no negative variance", matrices, start)
    sigma, lower, upper = np.sqrt(variances), matrices[:, rows, columns], matrices[:, columns, rows]
    bounds = sigma[:, rows] * sigma[:, columns]
    _refuse(abs(lower - upper) > _ROUNDING * bounds, "be symmetric", matrices, start)
    is_bad = abs(lower) > (1 + _ROUNDING) * bounds
    _refuse(is_bad, "be positive semi-definite, with no correlation beyond ±1", matrices, start)
    correlations = np.divide(lower, bounds, out=np.zeros_like(lower), where=bounds > 0).clip(-1, 1)
    if d > 2:
        whole = _correlation_matrices(correlations, d) + _ROUNDING * np.eye(d)
        try:
            np.linalg.cholesky(whole)  # several times as fast as the eigenvalues
        except np.linalg.LinAlgError:
            is_bad = np.linalg.eigvalsh(whole)[:, 0] <= _LEAST_PIVOT
            _refuse(is_bad, "be positive semi-definite", matrices, start)
    return np.concatenate([sigma, correlations], axis=1)


def correlation_factors(correlations: Array, d: int) -> Array:
    """For each row, the lower triangular L whose L·Lᵀ has these correlations, to their rounding."""
    whole = _correlation_matrices(correlations, d) + 2 * _ROUNDING * np.eye(d)
    return np.asarray(np.linalg.cholesky(whole))
