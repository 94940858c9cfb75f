"""What lines and tracks share: residuals when each coordinate has its own error."""

from ..jit.compiler import inlined
from ..jit.vectors import Vec, largest, sqrt, unit_axis

_EXACT = 1e-9  # of the largest error; its square is lost beside that one's, yet it can divide


@inlined
def weighted_foot(offset: Vec, direction: Vec, errors: Vec, k: int) -> tuple[Vec, float]:
    """York's problem (1966) in any dimension, for a point at `offset` from the line.

    Returns g, where g·offset is the residual along axis k in units of its error, and how far
    along `direction` the most likely true point lies.
    """
    floor = _EXACT * largest(errors)
    weights = 1.0 / sqrt(errors * errors + floor * floor)
    scaled = weights * direction
    pull = weights * scaled * (1 / (scaled @ scaled))
    return weights * unit_axis(k, offset) - scaled[k] * pull, pull @ offset
