"""Other starts for a model, whose defaults may be in other units than its points.

Every second start follows the parameters' roles in the formula. The others are blind, for the
formulas that hide these: a parameter is near its default, or a place, a width or a rate along any
axis. Parameters that enter linearly are solved for, so that a start can be judged before a descent.

With a `Guide`, a term of the formula may instead take a suggestion, or stay as it is in the best
minimum so far. So several peaks or tones are found one after another.
"""

import math
from typing import NamedTuple

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, bits_of, copy, row_of, scratch
from ...jit.scalars import larger, smaller
from ...solvers import status
from ...solvers.sequences import MODULUS, MULTIPLIER, draw_uniform
from ...solvers.state import Cloud, Problem, has_weights, is_fixed
from ..descent import Objective, cost_of, descend, gram_of, sums_size
from ..verdicts import is_better, is_same_minimum, judge
from .doubts import is_clear
from .guide import Guide
from .roles import FREQUENCY_POWER, IS_LINEAR, NO_AXIS, NO_TERM, PLACE_AXIS, POWERS, TERM, roles_in

_MOST_RESTARTS = 200  # they take some hundredths of a second
_LEAST_RESTARTS, _POINTS_IN_ALL = 20, 400_000  # a large sample gets fewer, down to these
# So many restarts that end in the best minimum make another unlikely. It takes more where the first
# descent went wrong, or its end is suspect.
_CONFIRMATIONS, _CONFIRMATIONS_IF_SUSPECT = 3, 15
_QUICK_RESTARTS, _DISTINCT_RESTARTS = 2, 100_003  # for each sample of a robust fit; and in all
_ITERATIONS, _TOLERANCE = 60, 1e-8  # enough to tell minima apart
# A start is the best of 1, 3, 9 or 27 draws in turn. Many find narrow basins; few keep variety.
_DRAWS_FACTOR, _DRAWS_CYCLE = 3, 4
_LINEAR_ITERATIONS = 2  # one takes the step, and the other sees its cost

_SPREAD_POINTS = 32  # they give a spread to an eighth
_NEAR_DEFAULT, _PLACE, _WIDTH = 0.4, 0.65, 0.8  # the kinds' chances, added up; the rest are rates
_DEFAULT_DECADES = 1.5  # either way
_WIDTH_DECADES = 1.5  # below the spread, and so above its inverse for a rate
_ROLE_DECADES = 2.5  # the same, of a parameter known to be one; enough for a hundred periods
_FLIP = 0.2  # the chance of the sign that the default does not have
_KEPT, _SUGGESTED = 0.3, 0.8  # a term's chances with a guide, added up; otherwise it is drawn


class Search(NamedTuple):
    """What the starts are made from."""

    rough: Objective  # on a sample
    default: Floats
    spreads: Floats  # of the points, by axis
    guide: Guide
    best: Floats  # the lowest minimum so far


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
def _blind_value(
    cloud: Cloud, d: int, spreads: Floats, default: float, kind: float, share: float, place: float
) -> float:
    cell, sign = int(place * cloud.length * d), math.copysign(1.0, default)
    width = 2 * spreads[cell % d] * 10 ** (-_WIDTH_DECADES * share)
    if kind < _NEAR_DEFAULT:
        return float(default * 10 ** (_DEFAULT_DECADES * (2 * share - 1)))
    return cloud.points[cell] if kind < _PLACE else sign * (width if kind < _WIDTH else 1 / width)


@inlined
def _value_in_role(
    cloud: Cloud, d: int, spreads: Floats, role: Floats, other: float, share: float, place: float
) -> float:
    """NaN for a parameter that is no place, and has no unit."""
    axis = int(role[PLACE_AXIS])
    if axis != NO_AXIS:  # from a point, as a peak is, toward the middle, as a centre is
        first = cloud.points[int(place * cloud.length) * d + axis]
        return first + share / 2 * (cloud.points[int(other * cloud.length) * d + axis] - first)
    value, leading = 1.0, 0.0
    for j in range(d):
        value *= (2 * spreads[j]) ** role[POWERS + j]
        leading = role[POWERS + j] if leading == 0 else leading
    decades = math.copysign(_ROLE_DECADES * share * share, leading)
    return value * 10**-decades if leading != 0 else math.nan


@inlined
def _seed_of(k: int) -> int:
    return k * k % MODULUS * MULTIPLIER % MODULUS  # seeds in equal steps would give such draws too


@inlined
def _guided_value(search: Search, k: int, i: int) -> float:
    """Of parameter i in draw k; NaN if it is to be drawn. One term in each draw is never kept."""
    model, suggestions = search.rough.problem.model, search.guide.suggestions
    roles = roles_in(model)
    term, changed = roles[i, TERM], int(draw_uniform(_seed_of(k + 1))[1] * model.size)
    while roles[changed, TERM] == NO_TERM:  # an offset, which is solved for anyway
        changed = (changed + 1) % model.size
    seed, chance = draw_uniform(_seed_of(k * (model.size + 1) + int(term) + 1))
    if chance < _KEPT and term != roles[changed, TERM]:
        return search.best[i]
    share = draw_uniform(seed)[1]
    return (
        suggestions[int(share * share * suggestions.rows), i] if chance < _SUGGESTED else math.nan
    )


@compiled
def _restart(search: Search, k: int, is_blind: bool, out: Floats) -> None:
    """Write draw number k, which is the same in every run."""
    problem, default, spreads = search.rough.problem, search.default, search.spreads
    cloud, d, roles = problem.cloud, problem.model.dimension, roles_in(problem.model)
    seed = _seed_of(k)
    for i in range(problem.model.size):
        seed, kind = draw_uniform(seed)
        seed, share = draw_uniform(seed)
        seed, flip = draw_uniform(seed)
        seed, place = draw_uniform(seed)
        signed = -default[i] if flip < _FLIP else default[i]
        if is_blind:
            value = _blind_value(cloud, d, spreads, signed, kind, share, place)
        else:
            value = _value_in_role(cloud, d, spreads, row_of(roles, i), kind, share, place)
            if math.isnan(value):
                size = math.copysign(abs(signed) if signed != 0 else 1.0, signed)
                value = size * 10 ** (_DEFAULT_DECADES * (2 * share - 1) ** 3)
            elif roles[i, PLACE_AXIS] == NO_AXIS:
                value = math.copysign(value, signed)
        if search.guide.suggestions.rows > 0 and roles[i, IS_LINEAR] == 0:
            guided = _guided_value(search, k, i)
            value = value if math.isnan(guided) else guided
        out[i] = value if math.isfinite(value) and not is_fixed(problem.fixed[i]) else default[i]


@inlined
def _solve_linear(rough: Objective, x: Floats) -> float:
    """Fit the parameters that enter linearly, with the others fixed. Return the cost."""
    problem, model, roles = rough.problem, rough.problem.model, roles_in(rough.problem.model)
    fixed, sums, freedom = scratch(model.size), scratch(sums_size(model)), 0
    for i in range(model.size):
        is_free = roles[i, IS_LINEAR] != 0 and not is_fixed(problem.fixed[i])
        fixed[i], freedom = math.nan if is_free else x[i], freedom + is_free
    linear = Problem(model, problem.cloud, problem.frame, fixed, freedom)
    descend(Objective(linear, rough.routine, rough.errors), x, sums, _LINEAR_ITERATIONS, _TOLERANCE)
    return cost_of(model, sums)


@compiled
def _best_draw(search: Search, k: int, draws: int, out: Floats) -> None:
    """Write start number k."""
    size, lowest = search.rough.problem.model.size, math.inf
    drawn = scratch(size)
    for draw in range(draws):
        _restart(search, k + draw * _DISTINCT_RESTARTS, k % 2 == 0, drawn)
        cost = _solve_linear(search.rough, drawn)
        if draw == 0 or cost < lowest:
            lowest = cost
            copy(drawn, out, size)


@inlined
def _remoteness(start: Floats, x: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += (x[i] - start[i]) ** 2 / (x[i] ** 2 + start[i] ** 2) if x[i] != start[i] else 0.0
    return total


@inlined
def _is_too_fast(search: Search, x: Floats) -> bool:
    """Whether a wave has a frequency that the points cannot tell from a lower one."""
    problem, roles, is_fast = search.rough.problem, roles_in(search.rough.problem.model), False
    for i in range(problem.model.size if search.guide.suggestions.rows > 0 else 0):
        excess = (abs(x[i]) - abs(search.guide.fastest[i])) * roles[i, FREQUENCY_POWER]
        is_fast |= excess > 0 and not is_fixed(problem.fixed[i])
    return is_fast


@inlined
def run_search(
    search: Search, is_quick: bool, is_suspect: bool, unfinished: Floats
) -> tuple[bool, bool]:
    """Replace the best by the lowest minimum of the restarts, and tell whether that is another one.
    Of twins, as when two peaks change places, the one nearest the start is kept.

    Tell too whether a descent that failed got lower still, to `unfinished`. It may be on its way to
    a better minimum, or to where the rough cost means nothing.
    """
    rough, start, spreads, _, best = search
    problem, model, size = rough.problem, rough.problem.model, rough.problem.model.size
    affordable = larger(_POINTS_IN_ALL // larger(problem.cloud.length, 1), _LEAST_RESTARTS)
    x, first = scratch(size), scratch(size)
    sums, best_sums = scratch(sums_size(model)), scratch(sums_size(model))
    confirmations, is_new, has_unfinished, lowest = 0, False, False, math.inf
    # A robust fit makes many quick searches, and so each tries other starts.
    skipped = bits_of(spreads[0]) % _DISTINCT_RESTARTS if is_quick else 0
    gram_of(model, best_sums)[size, size] = math.inf
    copy(best, first, size)
    for k in range(1 + (_QUICK_RESTARTS if is_quick else smaller(affordable, _MOST_RESTARTS))):
        if k > 0:
            draws = _DRAWS_FACTOR ** (k // 2 % _DRAWS_CYCLE)
            _best_draw(search, skipped + k, draws, first)
        copy(first, x, size)
        outcome = judge(rough, descend(rough, x, sums, _ITERATIONS, _TOLERANCE), first, x, sums)
        if _is_too_fast(search, x):
            continue
        if outcome != status.OK:
            if cost_of(model, sums) < lowest:
                has_unfinished, lowest = k > 0, cost_of(model, sums)
                copy(x, unfinished, size)
            continue
        is_lower = is_better(problem, outcome, sums, status.OK, best_sums)
        is_twin = not is_lower and is_same_minimum(model, best_sums, sums)
        confirmations = 0 if is_lower else confirmations + is_twin
        is_nearer = is_twin and _remoteness(start, x, size) < _remoteness(start, best, size)
        if is_lower or (is_new and is_nearer):
            is_new = k > 0
            copy(x, best, size)
            copy(sums, best_sums, sums_size(model))
        if is_lower and is_new and search.guide.suggestions.rows > 0 and is_clear(rough, x, sums):
            break  # Python will look at what it leaves
        if confirmations >= (_CONFIRMATIONS_IF_SUSPECT if is_suspect or is_new else _CONFIRMATIONS):
            break
    return is_new, has_unfinished and lowest < cost_of(model, best_sums)
