"""Other starts for a model, whose parameters come with no units or meanings.

A parameter is mostly near its default, or else a place, a width or a rate along one of the axes.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats
from ..jit.scalars import larger
from ..solvers.state import Cloud, Problem, has_weights, is_fixed

_SPREAD_POINTS = 32  # they give a spread to an eighth
_NEAR_DEFAULT, _PLACE, _WIDTH = 0.4, 0.65, 0.8  # the kinds' chances, added up; the rest are rates
_DEFAULT_DECADES = 1.5  # either way
_WIDTH_DECADES = 1.5  # below the spread, and so above its inverse for a rate
_FLIP = 0.2  # the chance of the sign that the default does not have
_MULTIPLIER, _INCREMENT, _MODULUS = 1664525, 1013904223, 2**32  # of Numerical Recipes' generator


@compiled
def measure_spreads(sample: Cloud, d: int, spreads: Floats) -> None:
    """About the standard deviation of each axis."""
    stride = larger(sample.length // _SPREAD_POINTS, 1)
    for axis in range(d):
        count, mean, square, first = 0.0, 0.0, 0.0, math.nan
        for i in range(0, sample.length, stride):
            if not has_weights(sample) or sample.weights[i] > 0:
                first = sample.points[i * d + axis] if count == 0 else first
                offset = sample.points[i * d + axis] - first
                count, mean, square = count + 1, mean + offset, square + offset * offset
        spreads[axis] = math.sqrt(larger(square / count - (mean / count) ** 2, 0.0))


@inlined
def _draw(seed: int) -> tuple[int, float]:
    """The next seed, and a number in [0, 1)."""
    seed = (seed * _MULTIPLIER + _INCREMENT) % _MODULUS
    return seed, seed / _MODULUS


@compiled
def restart(problem: Problem, k: int, default: Floats, spreads: Floats, out: Floats) -> None:
    """Write start number k, which is the same in every run."""
    cloud, d, seed = problem.cloud, problem.model.dimension, k * k * _INCREMENT % _MODULUS
    for i in range(problem.model.size):
        seed, kind = _draw(seed)
        seed, share = _draw(seed)
        seed, flip = _draw(seed)
        seed, place = _draw(seed)
        cell = int(place * cloud.length * d)
        sign = math.copysign(1.0, default[i]) * (-1 if flip < _FLIP else 1)
        width = 2 * spreads[cell % d] * 10 ** (-_WIDTH_DECADES * share)
        if kind < _NEAR_DEFAULT:
            value = sign * abs(default[i]) * 10 ** (_DEFAULT_DECADES * (2 * share - 1))
        else:
            value = (
                cloud.points[cell]
                if kind < _PLACE
                else sign * (width if kind < _WIDTH else 1 / width)
            )
        out[i] = value if math.isfinite(value) and not is_fixed(problem.fixed[i]) else default[i]
