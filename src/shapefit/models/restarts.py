"""Other starts for a model, whose parameters come with no units or meanings.

A parameter is mostly near its default, or else a place, a width or a rate along one of the axes.
"""

import math

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, bits_of, copy, scratch
from ..jit.scalars import larger
from ..solvers import status
from ..solvers.state import Cloud, Problem, has_weights, is_fixed
from .descent import Objective, descend, sums_size
from .verdicts import is_better, is_loose, is_same_minimum, judge

_MOST_RESTARTS = 200
# So many restarts that end in the best minimum make another unlikely. It takes more where the first
# descent went wrong, or the best leaves the points very loose.
_CONFIRMATIONS, _CONFIRMATIONS_IF_SUSPECT = 3, 15
_VERY_LOOSE = 0.5  # of the points' least spread
_QUICK_RESTARTS, _DISTINCT_RESTARTS = 2, 100_003  # for each sample of a robust fit; and in all
_ITERATIONS, _TOLERANCE = 60, 1e-8  # enough to tell minima apart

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
def _restart(problem: Problem, k: int, default: Floats, spreads: Floats, out: Floats) -> None:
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


@inlined
def _remoteness(start: Floats, x: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += (x[i] - start[i]) ** 2 / (x[i] ** 2 + start[i] ** 2) if x[i] != start[i] else 0.0
    return total


@inlined
def search(rough: Objective, start: Floats, spreads: Floats, is_quick: bool, best: Floats) -> bool:
    """Replace `best` by the lowest minimum of the restarts, if that is another one.

    Of twins, as when two peaks change places, the one nearest the start is kept.
    """
    problem, model, size = rough.problem, rough.problem.model, rough.problem.model.size
    x, first = scratch(size), scratch(size)
    sums, best_sums = scratch(sums_size(model)), scratch(sums_size(model))
    best_outcome, confirmations, is_new = status.NOT_CONVERGED, 0, False
    # A robust fit makes many quick searches, and so each tries other starts.
    skipped = bits_of(spreads[0]) % _DISTINCT_RESTARTS if is_quick else 0
    copy(best, first, size)
    for k in range(1 + (_QUICK_RESTARTS if is_quick else _MOST_RESTARTS)):
        if k > 0:
            _restart(problem, skipped + k, start, spreads, first)
        copy(first, x, size)
        outcome = judge(rough, descend(rough, x, sums, _ITERATIONS, _TOLERANCE), first, x, sums)
        is_lower = k == 0 or is_better(problem, outcome, sums, best_outcome, best_sums)
        is_twin = not is_lower and outcome == status.OK and is_same_minimum(model, best_sums, sums)
        confirmations = 0 if is_lower else confirmations + is_twin
        is_nearer = is_twin and _remoteness(start, x, size) < _remoteness(start, best, size)
        if is_lower or (is_new and is_nearer):
            best_outcome, is_new = outcome, k > 0
            copy(x, best, size)
            copy(sums, best_sums, sums_size(model))
        is_suspect = is_new or is_loose(model, best_sums, spreads, _VERY_LOOSE)
        if confirmations >= (_CONFIRMATIONS_IF_SUSPECT if is_suspect else _CONFIRMATIONS):
            break
    return is_new
