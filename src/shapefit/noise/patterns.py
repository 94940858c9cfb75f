"""The patterns that residuals may have, and the statistics that test for them as normal deviates,
so that one threshold serves any degrees of freedom."""

import math

from ..jit.compiler import compiled, inlined

CORRELATED, UNEVEN, ANISOTROPIC = 1, 2, 4  # they are or-ed together

# In normal deviates. A likelihood must confirm an alarm of correlation, and nothing the others.
ALARM, FINAL_ALARM = 2.8, 3.2  # chances of 0.26% and 0.07%

_ROUNDING = 1e-12  # of a sum of squares
LEAST_FREEDOM = 1.0  # of a sum of squares that is worth testing


@compiled
def f_deviate(between: float, freedom: float, total: float, total_freedom: float) -> float:
    """The normal deviate as rare as this share of a sum of squares is (Paulson, 1942)."""
    rest = total_freedom - freedom
    if freedom < LEAST_FREEDOM or rest < LEAST_FREEDOM:
        return 0.0
    share = between / (total * (1 + _ROUNDING))  # below one, even if all lies between cells
    root = math.exp(math.log(share * rest / ((1 - share) * freedom)) / 3)
    a, b = 2 / (9 * freedom), 2 / (9 * rest)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root * root + a)


@inlined
def chi2_deviate(chi2: float, freedom: float) -> float:
    """The normal deviate as rare as this χ² is (Wilson and Hilferty, 1931)."""
    variance = 2 / (9 * freedom)
    return float(((chi2 / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance))
