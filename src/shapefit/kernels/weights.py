"""Weights from standard deviations."""

import math
from typing import Any

from numba import types

from .compiler import entry
from .memory import ARRAY, FLOAT, data_of
from .vectors import choose


@entry(types.none(ARRAY, FLOAT, ARRAY), vectorize=True)
def inverse_variances(errors: Any, unit: float, out: Any) -> None:
    """Write (unit / error)², or NaN where the error is not positive and finite."""
    sigma, weights = data_of(errors), data_of(out)
    for i in range(out.size):
        ratio = unit / sigma[i]
        weights[i] = choose((sigma[i] > 0) & (sigma[i] < math.inf), ratio * ratio, math.nan)
