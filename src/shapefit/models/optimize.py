"""The geometric fit of a model: approach on a sample, descend on all points, and judge the end.

A formula's default start may be far off. So a fit that fails, or that leaves the points far from
the model, is tried again from starts that the points themselves suggest. For a graph that
takes a second call: the first returns its doubt, and Python then makes a `Guide`.
"""

import math
from typing import NamedTuple

from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, copy, no_floats, scratch
from ..jit.scalars import smaller
from ..solvers import status
from ..solvers.scatter import set_identity
from ..solvers.starts.sample import SAMPLE, take_sample
from ..solvers.state import (
    Cloud,
    FunctionTable,
    Problem,
    ResultBuffer,
    call_optimize,
    fixed_values,
    has_errors,
    is_fixed,
    open_result,
    settings_of,
    shared_errors,
    start_values,
)
from .descent import Objective, cost_at, cost_of, descend, gram_of, sums_size, totals_of
from .starts.doubts import may_be_alias, narrowest_width, weakest_gain
from .starts.guide import Guide, guide_at
from .starts.noise_floor import highest_noise_cost
from .starts.restarts import Search, measure_spreads, run_search
from .starts.roles import is_graph, is_wave, may_hide_features
from .twins import choose_signs, sort_terms
from .verdicts import is_better, is_loose, judge, runaway

_FINAL = 1e-16  # the tolerance of a fit: the square of a step of 1e-8 of the noise
_APPROACH = 1e-4  # that of a start: a hundredth of the noise
_FULL_ITERATIONS = 100  # a caller that allows fewer wants a quick answer
_ITERATIONS_ON_SAMPLE = 5000  # a narrow curved valley, as NIST's Bennett5, takes thousands
_ITERATIONS_ON_ALL = 200  # from the sample's optimum; a fit that runs away takes them all
_ITERATIONS_UNGUIDED = 25  # the same, where a guide will follow; five are usual
_LOOSE = 0.1  # of the points' least spread; an rms above it may be that of a false minimum
_FILLING = 2.0  # the rough costs of two fair fits differ by a smaller factor
_VERY_LOOSE = 0.5  # one above this mostly is
_IDLE = 0.75  # above this the fit explains little
_FAINT = 0.05  # of the cost; in a sample, a term that explains less is no clearer than noise
_REACH = 3.0  # times its rms; so far does noise carry a point


class _Fit(NamedTuple):
    """A fit under way."""

    exact: Objective
    rough: Objective  # on a sample, and cheaper still where the model has such a cost
    start: Floats
    spreads: Floats  # of the points, by axis
    best: Floats
    sums: Floats  # at the best
    guide: Guide


@compiled
def _fills_space(fit: _Fit, x: Floats, sums: Floats, rival: Floats) -> bool:
    """A wave that is steep enough comes near every point, and so has the least orthogonal cost.
    But its rough cost is then far above both that and a fair rival's."""
    if fit.rough.routine == fit.exact.routine:
        return False
    model = fit.exact.problem.model
    tried, totals = scratch(sums_size(model)), totals_of(model, sums)
    rough_cost = cost_at(fit.rough, x, tried)
    plain_cost = totals.plain_cost * totals_of(model, tried).weight / totals.weight
    is_steep = rough_cost > _FILLING * plain_cost
    return is_steep and rough_cost > _FILLING * cost_at(fit.rough, rival, tried)


@compiled
def _try_from(fit: _Fit, x: Floats, iterations: int, best_outcome: int) -> int:
    """Descend on all the points, and keep the end if it is the best. Return the best's status."""
    problem, model = fit.exact.problem, fit.exact.problem.model
    sums = scratch(sums_size(model))
    outcome = judge(fit.exact, descend(fit.exact, x, sums, iterations, _FINAL), fit.start, x, sums)
    is_kept = is_better(problem, outcome, sums, best_outcome, fit.sums)
    if is_kept and best_outcome == status.OK:
        is_kept = not _fills_space(fit, x, sums, fit.best)
    elif not is_kept and outcome == status.OK:
        is_kept = _fills_space(fit, fit.best, fit.sums, x)
    if not is_kept:
        return best_outcome
    copy(x, fit.best, model.size)
    copy(sums, fit.sums, sums_size(model))
    is_few = totals_of(model, sums).count * model.rows < problem.freedom
    return status.TOO_FEW if is_few else outcome


@inlined
def _leaves_only_noise(fit: _Fit) -> bool:
    rough, model = fit.rough, fit.rough.problem.model
    error_width = model.error_width if rough.routine == fit.exact.routine else 0
    floor = highest_noise_cost(rough.problem.cloud, rough.errors[1], error_width)
    return cost_at(rough, fit.best, scratch(sums_size(model))) <= floor


@inlined
def _is_graph_in_doubt(fit: _Fit, is_fit_loose: bool) -> bool:
    """A close fit is trusted if each term explains more than is left. Any other must leave only
    noise. But the noise floor of a sample shows no fast wave, and no faint or narrow peak."""
    problem, model = fit.exact.problem, fit.exact.problem.model
    gain, cost = weakest_gain(problem, fit.best, fit.sums), cost_of(model, fit.sums)
    if may_be_alias(problem, fit.best, fit.sums, fit.spreads):
        return True
    if gain >= cost and not is_fit_loose:
        return False
    if is_wave(model) and gain < cost:
        return True
    if may_hide_features(model) or gain == math.inf:  # or has no amplitude to judge by
        is_faint = gain < _FAINT * cost and problem.cloud.length > SAMPLE
        if is_faint or is_loose(fit.exact, fit.sums, fit.spreads, _IDLE):
            return True
    return not (model.dimension == 2 and _leaves_only_noise(fit))


@compiled
def _is_settled(fit: _Fit, outcome: int, approached: Floats) -> bool:
    if outcome != status.OK:
        return outcome == status.TOO_FEW
    is_in_doubt = is_loose(fit.exact, fit.sums, fit.spreads, _LOOSE)
    if is_graph(fit.exact.problem.model):
        is_in_doubt = _is_graph_in_doubt(fit, is_in_doubt)
    return not (is_in_doubt or _fills_space(fit, fit.best, fit.sums, approached))


@inlined
def _approach(rough: Objective, x: Floats, iterations: int, is_sampled: bool) -> None:
    """A start that a sample cannot tell from its own optimum may know more than it, and is kept."""
    model = rough.problem.model
    start, before, sums = scratch(model.size), scratch(sums_size(model)), scratch(sums_size(model))
    copy(x, start, model.size)
    descend(rough, x, sums, iterations, _APPROACH)
    if is_sampled:
        cost_at(rough, start, before)
        if not is_better(rough.problem, status.OK, sums, status.OK, before):
            copy(start, x, model.size)


@inlined
def _find_optimum(fit: _Fit, allowed: int, is_chosen: bool) -> int:
    """By way of the rough cost; then straight from the start; then from a search. A start that
    `is_chosen` by the caller decides between sound minima."""
    exact, rough, model = fit.exact, fit.rough, fit.exact.problem.model
    x, approached, sums = scratch(model.size), scratch(model.size), scratch(sums_size(model))
    is_quick, is_sampled = allowed < _FULL_ITERATIONS, exact.problem.cloud.length > SAMPLE
    is_rougher = rough.routine != exact.routine
    is_guided = fit.guide.suggestions.rows > 0
    wants_guide = is_graph(model) and not (is_quick or is_guided)
    patience = allowed if is_quick else _ITERATIONS_ON_SAMPLE
    on_all = _ITERATIONS_UNGUIDED if wants_guide else _ITERATIONS_ON_ALL
    iterations = smaller(patience, on_all) if is_sampled else patience
    copy(fit.guide.resumed if is_guided else fit.start, x, model.size)
    if is_sampled or is_rougher:
        # On a sample that misses a peak, a patient descent would only wander.
        may_wander = is_guided or may_hide_features(model)
        most = _ITERATIONS_ON_ALL if is_sampled and may_wander else _ITERATIONS_ON_SAMPLE
        _approach(rough, x, smaller(patience, most), is_sampled)
    copy(x, approached, model.size)
    gram_of(model, fit.sums)[model.size, model.size] = math.inf
    outcome = _try_from(fit, x, iterations, status.NOT_FINITE)
    is_settled = not is_guided and _is_settled(fit, outcome, approached)
    may_differ = is_rougher or (is_sampled and outcome != status.OK)
    if may_differ and not (is_quick or is_settled or is_guided):
        copy(fit.start, x, model.size)
        outcome = _try_from(fit, x, iterations, outcome)
        is_settled = _is_settled(fit, outcome, approached)
    if is_settled or (is_chosen and (is_quick or outcome == status.OK)):
        return outcome
    if outcome == status.NOT_FINITE:  # it is an error, unless only a foot is missing
        everywhere = Objective(exact.problem, rough.routine, rough.errors)
        if exact.problem.cloud.remote > 0 or cost_at(everywhere, fit.start, sums) == math.inf:
            return outcome
    if wants_guide:
        return status.DOUBTFUL if outcome == status.OK else status.NOT_CONVERGED
    copy(approached if is_rougher else fit.best, x, model.size)
    is_suspect = outcome != status.OK or is_loose(exact, fit.sums, fit.spreads, _VERY_LOOSE)
    search, unfinished = Search(rough, fit.start, fit.spreads, fit.guide, x), scratch(model.size)
    is_new, is_lower = run_search(search, is_quick, is_suspect, unfinished)
    if is_new:
        outcome = _try_from(fit, x, iterations, outcome)
    if is_lower:
        outcome = _try_from(fit, unfinished, iterations, outcome)
    return outcome


@inlined
def _is_blurred(fit: _Fit) -> bool:
    """Whether the points miss a graph, along y, by as much as it is wide. Their feet then lie on
    its flanks, wherever they came from; and often the axes' units differ."""
    model, errors = fit.exact.problem.model, fit.exact.errors
    is_orthogonal = errors[0] == 1 and errors[model.dimension - 1] == 1
    if not (is_graph(model) and model.rows == 1 and is_orthogonal):
        return False
    sums = scratch(sums_size(model))
    rms = math.sqrt(cost_at(fit.rough, fit.best, sums) / totals_of(model, sums).weight)
    return _REACH * rms > narrowest_width(model, fit.best, fit.spreads)


@inlined
def _report(fit: _Fit, outcome: int, result: ResultBuffer) -> None:
    """The last error of a fit that ran away is the place of the parameter that did."""
    model, stats, square = fit.exact.problem.model, result.stats, 0.0
    totals = totals_of(model, fit.sums)
    for axis in range(model.dimension):
        square += fit.spreads[axis] * fit.spreads[axis]
    copy(fit.sums, result.gram.data, (model.size + 1) * (model.size + 1))
    stats.count, stats.weight, stats.spread = totals.count, totals.weight, math.sqrt(square)
    stats.cost, stats.rms = totals.plain_cost, math.sqrt(totals.plain_cost / totals.weight)
    stats.rounding, stats.last_error = math.sqrt(totals.rounding / totals.weight), 0.0
    if outcome == status.AT_INFINITY:
        stats.last_error = runaway(fit.exact, fit.start, fit.best, fit.sums)


@inlined
def _defaults(model: FunctionTable, options: Floats) -> Floats:
    """They follow the shared errors, and a guide follows them."""
    defaults: Floats = after(shared_errors(model, options), model.dimension)
    return defaults


def optimize(problem: Problem, options: Floats, result: ResultBuffer) -> int:
    """From the start in `result.local`, leave there the optimum, with its Gram matrix and costs."""
    model, settings, cloud, d = (
        problem.model,
        settings_of(options),
        problem.cloud,
        problem.model.dimension,
    )
    errors = scratch(SAMPLE * model.error_width) if has_errors(cloud) else no_floats()
    room, ones = Cloud(scratch(SAMPLE * d), scratch(SAMPLE), errors, 0, 0), scratch(d)
    sample = Cloud(cloud.points, cloud.weights, cloud.errors, cloud.length, 0)
    guide = guide_at(model, cloud, after(_defaults(model, options), model.size))
    if guide.suggestions.rows > 0:
        sample = guide.sample
    elif cloud.length > SAMPLE:
        count = take_sample(model, cloud, problem.frame, room)
        sample = Cloud(room.points, room.weights, errors, count, 0)
    for axis in range(d):
        ones[axis] = 1.0
    sampled = Problem(model, sample, problem.frame, problem.fixed, problem.freedom)
    exact = Objective(problem, model.formula_equations, shared_errors(model, options))
    rough = Objective(sampled, exact.routine, exact.errors)
    if model.start_equations != 0:
        rough = Objective(sampled, model.start_equations, ones)
    sums = scratch(sums_size(model))
    fit = _Fit(exact, rough, scratch(model.size), scratch(d), result.local, sums, guide)
    copy(result.local, fit.start, model.size)
    measure_spreads(sample, d, fit.spreads)
    outcome = _find_optimum(fit, int(settings.iterations), settings.has_start > 0)
    result.stats.is_blurred = False
    if outcome == status.OK or outcome == status.DOUBTFUL:
        result.stats.is_blurred = settings.iterations >= _FULL_ITERATIONS and _is_blurred(fit)
        choose_signs(exact, sampled, fit.start, fit.best, fit.sums)
        if guide.suggestions.rows > 0:
            sort_terms(exact, sampled, fit.start, fit.best, fit.sums)
    _report(fit, outcome, result)
    return outcome


def solve(model: FunctionTable, cloud: Cloud, options: Floats, memory: Floats) -> int:
    """Fit a `Model`, from the caller's start or else from its defaults."""
    result, settings, fixed = (
        open_result(model, memory),
        settings_of(options),
        fixed_values(options),
    )
    start = start_values(model, options) if settings.has_start else _defaults(model, options)
    for i in range(model.size):
        result.local[i] = fixed[i] if is_fixed(fixed[i]) else start[i]
    set_identity(result.frame, model.dimension)
    outcome, result.stats.count = status.TOO_FEW, 0.0
    if cloud.length > 0:
        problem = Problem(model, cloud, result.frame, fixed, int(settings.freedom))
        outcome = call_optimize(model.optimize, problem, options, result)
    if outcome == status.OK or outcome == status.NOT_CONVERGED or outcome == status.DOUBTFUL:
        copy(result.local, result.fields, model.size)
    if outcome == status.OK and result.stats.is_blurred:
        outcome = status.BLURRED
    result.stats.status = outcome
    return outcome
