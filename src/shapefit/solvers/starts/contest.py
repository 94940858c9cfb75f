"""Keep the best minimum and its best rival, and judge whether the points tell them apart."""

import math
from typing import NamedTuple

from ...golden import GOLDEN
from ...jit.compiler import compiled, inlined
from ...jit.memory import (
    Floats,
    Integers,
    after,
    copy,
    no_floats,
    scratch,
    scratch_matrix,
)
from ...jit.scalars import larger, smaller
from .. import status
from ..fixed_fields import apply_fixed
from ..frames import magnitude
from ..state import (
    Cloud,
    Problem,
    ResultBuffer,
    call_pass,
    call_refine,
)
from .sample import SAMPLE, weight_of

_ITERATIONS, _TOLERANCE = 60, 1e-13  # a right start takes ten; the costs must be fit to compare

_PROBES, _PROBE_REACH = 4, 1.5  # arbitrary places, in local units, from which to compare shapes
_SAME_SHAPE = 1e-3  # in local units; two runs to one minimum end closer than this
_DISTINCT = 10  # deviations of the noise; shapes closer than this are versions of one answer
_LARGE = 5  # in local units; the probes near the points see little of a larger shape
_DISTINCT_WHOLES = 0.5  # of their size

_SAME_COST = 1e-10  # relative, for minima that are converged to `_TOLERANCE`
_ODDS = 2 * math.log(30)  # in χ²; a rival that is under 30 times less likely ties
_FALSE_RMS = 0.05  # of the spread: about as close as a false minimum comes to many points
_ACCIDENT = 0.1  # the chance that it comes closer by a factor f is f to the power of the dof
_LUCK = 7  # noise alone parts two right shapes by up to 3.5 deviations of χ², each 2·√dof


class Contest(NamedTuple):
    """The best shape so far, and the best that is distinct from it."""

    best: Floats
    rival: Floats
    costs: Floats  # of those two
    has_converged: Integers  # one flag, for the best; only a minimum can be a rival


@compiled
def _gap(local: Problem, first: Floats, second: Floats, scale: float) -> float:
    """How far two shapes lie apart, on this scale, as seen from a few arbitrary points."""
    model, frame = local.model, local.frame
    probes, seen = scratch(_PROBES * model.dimension), scratch(2 * _PROBES)
    for i in range(_PROBES * model.dimension):
        probes[i] = scale * _PROBE_REACH * (2 * ((i * i + 1) * GOLDEN % 1) - 1)
    cloud = Cloud(probes, no_floats(), no_floats(), _PROBES, 0)
    call_pass(model.distances, cloud, frame, first, seen)
    call_pass(model.distances, cloud, frame, second, after(seen, _PROBES))
    gap = 0.0
    for i in range(_PROBES):
        gap = larger(gap, abs(abs(seen[i]) - abs(seen[_PROBES + i])))
    return gap / scale


@compiled
def _are_distinct(local: Problem, first: Floats, second: Floats, variance: float) -> bool:
    """Near the points, by more than their noise; or as wholes, like the two sides of a flat arc."""
    size = smaller(magnitude(first, local.model.size), magnitude(second, local.model.size))
    if size > _LARGE and _gap(local, first, second, size) > _DISTINCT_WHOLES:
        return True
    return _gap(local, first, second, 1.0) > larger(_SAME_SHAPE, _DISTINCT * math.sqrt(variance))


@compiled
def enter(local: Problem, trial: Floats, floor: float, contest: Contest) -> None:
    """Refine a start, and let it take the place that its cost earns. Costs within `floor` tie."""
    model, costs, full = local.model, contest.costs, local.model.freedom
    gram = scratch_matrix(full + 1, full + 1)
    apply_fixed(local, trial)
    outcome = call_refine(model.refine, local, trial, gram, _ITERATIONS, _TOLERANCE)
    cost, is_distinct = gram[full, full], False
    if larger(cost, costs[0]) < math.inf:
        variance = smaller(cost, costs[0]) / weight_of(local.cloud)
        is_distinct = _are_distinct(local, contest.best, trial, variance)
    if cost < costs[0] * (1 - _SAME_COST) - floor:
        if is_distinct:
            copy(contest.best, contest.rival, model.size)
            costs[1] = costs[0] if contest.has_converged[0] else math.inf
        copy(trial, contest.best, model.size)
        costs[0], contest.has_converged[0] = cost, outcome == status.OK
    elif is_distinct and outcome == status.OK and cost < costs[1]:
        copy(trial, contest.rival, model.size)
        costs[1] = cost


@inlined
def _unshared_noise(local: Problem, contest: Contest) -> float:
    """The share of the best shape's noise that the rival does not see, as its normals differ."""
    sample, own, other = local.cloud, scratch(SAMPLE), scratch(SAMPLE)
    call_pass(local.model.distances, sample, local.frame, contest.best, own)
    call_pass(local.model.distances, sample, local.frame, contest.rival, other)
    overlap, square = 0.0, 0.0
    for i in range(sample.length):
        overlap += sample.weights[i] * own[i] * other[i]
        square += sample.weights[i] * own[i] * own[i]
    return larger(0.0, 1 - (overlap / square) ** 2)


@compiled
def _is_tie(costs: Floats, dof: float, false_cost: float, unshared: float, floor: float) -> bool:
    """A test of the likelihood ratio, with the size of the noise unknown.

    Two right shapes that cross at the points see different parts of the noise, so luck may favour
    one by far more than that ratio allows (Vuong, Likelihood ratio tests for model selection and
    non-nested hypotheses, 1989).
    """
    if costs[1] < costs[0] * (1 + _SAME_COST) + floor:
        return True
    may_be_right = dof * math.log(costs[1] / false_cost) < 2 * math.log(_ACCIDENT)
    luck = _LUCK * math.sqrt(1 + dof * unshared) if may_be_right else 0.0
    return dof > 0 and dof * math.log(costs[1] / costs[0]) < _ODDS + luck


@inlined
def _replay_on_all(problem: Problem, contest: Contest) -> None:
    """A tie on the sample may be none on all the points."""
    model, costs, full = problem.model, contest.costs, problem.model.freedom
    gram = scratch_matrix(full + 1, full + 1)
    for k in range(2):
        shape = contest.rival if k else contest.best
        call_refine(model.refine, problem, shape, gram, _ITERATIONS, _TOLERANCE)
        costs[k] = gram[full, full]
    if costs[1] < costs[0]:
        costs[0], costs[1] = costs[1], costs[0]
        for i in range(model.size):
            contest.best[i], contest.rival[i] = contest.rival[i], contest.best[i]


@inlined
def has_rival(
    problem: Problem, local: Problem, result: ResultBuffer, floor: float, contest: Contest
) -> bool:
    model, stats, costs, count = local.model, result.stats, contest.costs, local.cloud.length
    if costs[1] == math.inf:
        return False
    false_variance, unshared = (_FALSE_RMS * stats.spread) ** 2, _unshared_noise(local, contest)
    dof = float(count * model.rows - local.freedom)
    if not _is_tie(costs, dof, false_variance * weight_of(local.cloud), unshared, floor):
        return False
    if count < stats.count:
        _replay_on_all(problem, contest)
        dof = stats.count * model.rows - local.freedom
    is_distinct = _are_distinct(local, contest.best, contest.rival, costs[0] / stats.weight)
    return is_distinct and _is_tie(costs, dof, false_variance * stats.weight, unshared, floor)
