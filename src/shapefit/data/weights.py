"""Weights from standard deviations."""

import math
from typing import Any

from ..jit.compiler import entry
from ..jit.memory import data_of
from ..jit.types import ARRAY, FLOAT, VOID
from ..jit.vectors import choose


@entry(VOID(ARRAY, FLOAT, ARRAY), vectorize=True)
def inverse_variances(errors: Any, unit: float, out: Any) -> None:
    """Write (unit / error)², or NaN where the error is not positive and finite."""
    sigma, weights = data_of(errors), data_of(out)
    for i in range(out.size):
        ratio = unit / sigma[i]
        weights[i] = choose((sigma[i] > 0) & (sigma[i] < math.inf), ratio * ratio, math.nan)
