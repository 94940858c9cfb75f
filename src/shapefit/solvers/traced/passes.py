"""Passes that are traced whole: the symbols that they read, and the routine made of a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...jit.memory import Floats
from ...jit.tracing.graph import Sums
from ...jit.tracing.linalg import factorize
from ...jit.tracing.sweeps import sweep
from ...jit.tracing.symbols import Value, inputs, vector, where
from ..geometry import Routine
from ..state import Cloud

_LEAST_PIVOT = 1e-12  # of a correlation matrix; a correlation of one is then right to rounding


def symbols(slot: str, count: int) -> Any:
    """The slots are "frame" and "state", and each point's "point", "weight" and "errors"."""
    return vector(inputs(slot, count))


def weighted_sums(weighted: bool, unit: Value = 1.0) -> Sums:
    return Sums(symbols("weight", 1)[0] * (1 / unit) if weighted else 1.0)


def correlation_factor(correlations: Any, d: int) -> Any:
    """The lower triangular L whose L·Lᵀ has ones on its diagonal, and these numbers below it."""
    matrix = vector(np.eye(d).tolist())
    if len(correlations):
        matrix[np.tril_indices(d, -1)] = correlations
    lower, pivots = factorize(matrix, lambda _, p: where(p > _LEAST_PIVOT, p, _LEAST_PIVOT))
    return lower * np.sqrt(pivots)


def error_factor(errors: Any, d: int) -> Any:
    """The lower triangular S whose S·Sᵀ is the covariance, from a row of a `Cloud`'s errors."""
    return errors[:d, None] * correlation_factor(errors[d:], d)


def traced_pass(outputs: Sequence[Value], dimension: int, error_width: int = 0) -> Routine:
    """The routine, with the signature `PASS`, that writes these sums, or these for each point."""
    widths = {"frame": 0, "state": 0, "point": dimension, "weight": 1, "errors": error_width}
    run = sweep(outputs, widths)

    def traced(cloud: Cloud, frame: Floats, state: Floats, out: Floats) -> None:
        run(cloud.length, out, frame, state, cloud.points, cloud.weights, cloud.errors)

    return traced
