"""The fast path: a whole robust fit in one compiled call, for one set of points or a batch.

With a threshold, the first run of trials mostly ends the matter: a shape clearly stands out, and
nothing is left to ask. Only then is its fit given here. Any other group is left *open*, for
`robust_fit` to take from the beginning.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from ..data.sources import NO_ERRORS, NO_WEIGHTS, ArraySource
from ..fitters.base import Fitter
from ..fitters.bound_solver import STATUS, BoundSolver
from ..fitters.lazy_fit import LazyFit
from ..jit.compiler import entry, inlined
from ..jit.memory import Floats, after, copy, data_of, is_null, no_floats, scratch
from ..jit.scalars import larger, smaller
from ..jit.types import ARRAY, INT, TABLE, VOID, array_of, named_tuple_of
from ..noise.sample import keep_sample, room_for
from ..solvers import status
from ..solvers.frames import to_local
from ..solvers.state import Cloud, call_solve, function_table_at, open_result, start_values
from .final_fit import checked_up_to
from .kernels.estimator import is_allowed, measure_points
from .kernels.state import Search, search_at
from .kernels.trials import DRAW, RUN, call_perform, chance_of_clean_sample
from .options import Options
from .search.candidate import CLUMPED, FEW_FOR_CLUMPS, MANY, NEARLY_ALL
from .search.findings import FIRST_TRIALS, exhaustive_trials
from .search.flats import FLAT_PAIRS, LEAST_LEFT
from .workspace import SUBSAMPLE, Workspace

_ROUNDS = 20  # a fit that takes more is left open
_MAY_NEED_CHECK = 4  # times `checked_up_to`; a larger group seldom has so few inliers


class _Job(NamedTuple):
    """What all the groups share."""

    perform: int  # the address of `trials.perform`, and of the records that it takes
    records: int
    most_trials: int
    least_inliers: int
    started: int  # the function tables of the final fit, and of one with no start (or zero),
    unstarted: int
    checked_up_to: int  # which must also accept inliers up to so many


@inlined
def _draw(search: Search, job: _Job, group: Cloud, normals: Floats) -> bool:
    """Make the subsample of the points that have weight. False if any is not fit for use."""
    work, d, count, sound = search.work, search.estimator.dimension, 0, 0.0
    for i in range(group.length if group.length <= SUBSAMPLE else 0):
        weight = 1.0 if is_null(group.weights) else group.weights[i]
        if weight != 0:
            sound += 0 * weight if weight > 0 else math.nan
            for axis in range(d):
                work.gathered[count * d + axis] = group.points[i * d + axis]
                sound += 0 * group.points[i * d + axis]
            work.population[count], count = i, count + 1
    if not (sound == 0 and count > search.estimator.sample_size):
        return False
    call_perform(job.perform, job.records, DRAW, work.gathered, count)
    for i in range(0 if is_null(normals) else count):
        copy(after(normals, d * work.population[work.order[i]]), after(work.normals, d * i), d)
    return True


@inlined
def _run(search: Search, job: _Job) -> float:
    """Return the confidence; zero unless `Exploration` and `flat_rival` would ask nothing more."""
    options, best, count = search.options, search.best, search.state.count
    size, usable = search.estimator.sample_size, search.estimator.usable_share
    options.population, options.least_share = count, job.least_inliers / count
    options.max_trials = int(smaller(1.0 * job.most_trials, exhaustive_trials(count, size, usable)))
    call_perform(job.perform, job.records, RUN, no_floats(), 0)
    chance = chance_of_clean_sample(1.0 * best.inliers, count, size, usable)
    confidence = -math.expm1(search.state.trials * math.log1p(-chance))
    is_marginal = best.inliers >= MANY and best.votes <= 1 and 2 * best.inliers < count
    may_be_clumps = best.inliers >= FEW_FOR_CLUMPS and best.evenness < CLUMPED
    is_clear = best.votes > 1 or best.inliers >= NEARLY_ALL * count
    is_clear |= not (is_marginal or may_be_clumps)
    left = count - best.inliers * best.flat_pairs
    has_rival = best.flat_pairs >= FLAT_PAIRS and left >= size + LEAST_LEFT
    is_sure = confidence >= options.confidence and best.inliers >= larger(
        size + 1, job.least_inliers
    )
    return confidence if best.stands_out and is_clear and is_sure and not has_rival else 0.0


@inlined
def _mark_inliers(search: Search, shape: Floats, group: Cloud, mask: Any) -> tuple[int, bool]:
    """Gather them too, with their weights in `work.cells`. Return how many, and if they differ."""
    work, d, count, has_changed = search.work, search.estimator.dimension, 0, False
    measure_points(search, shape, group.points, group.length, work.distances)
    for i in range(group.length):
        weight = 1.0 if is_null(group.weights) else group.weights[i]
        is_inlier = (abs(work.distances[i]) <= search.options.threshold) & (weight > 0)
        has_changed |= is_inlier != mask[i]
        mask[i], work.rows[count], work.cells[count] = is_inlier, i, weight
        count += is_inlier
    for axis in range(d):
        for i in range(count):
            work.gathered[i * d + axis] = group.points[work.rows[i] * d + axis]
    return count, has_changed


@inlined
def _refit(
    search: Search, job: _Job, options: Floats, group: Cloud, mask: Any, out: Floats
) -> Cloud:
    """As `final_fit.refit_inliers`. Return the inliers, or none if the fit has not gone well."""
    work, model = search.work, function_table_at(job.started)
    weights = no_floats() if is_null(group.weights) else work.cells
    shape, fields, count = scratch(model.size), work.fields, 0
    for k in range(_ROUNDS):
        to_local(model, work.frame, fields, shape)
        count, has_changed = _mark_inliers(search, shape, group, mask)
        inliers = Cloud(work.gathered, weights, no_floats(), count, 0)
        if k > 0 and not has_changed and count >= job.least_inliers and is_allowed(search, shape):
            return inliers
        copy(fields, start_values(model, options), model.size)
        if call_solve(model.solve, model, inliers, options, out) != status.OK:
            break
        fields = open_result(model, out).fields
    return Cloud(work.gathered, weights, no_floats(), 0, 0)


@inlined
def _is_unique(search: Search, job: _Job, options: Floats, inliers: Cloud) -> bool:
    if inliers.length > job.checked_up_to or job.unstarted == 0:
        return inliers.length > job.checked_up_to
    model = function_table_at(job.unstarted)
    return call_solve(model.solve, model, inliers, options, search.work.result) == status.OK


_JOB, _GROUPS, _MASK = named_tuple_of(_Job, *[INT] * 7), array_of(np.int64, 2), array_of(np.bool_)


@entry(VOID(_JOB, TABLE, ARRAY, TABLE, _GROUPS, ARRAY, TABLE, _MASK, TABLE, ARRAY))
def _fit_groups(
    job: _Job,
    points: Any,
    weights: Any,
    normals: Any,
    groups: Any,
    start: Any,
    options: Any,
    mask: Any,
    results: Any,
    blocks: Any,
) -> None:
    """A row of `groups` has a group's first point, where its block begins, and its seed. The rows
    of `options` are for the two function tables. A result is followed by trials and confidence."""
    search, d, width = search_at(job.records), points.shape[1], results.shape[1]
    for g in range(results.shape[0]):
        row, out = after(data_of(groups), 3 * g), after(data_of(results), g * width)
        own = after(data_of(weights), row[0] if weights.size else 0)
        group = Cloud(after(data_of(points), row[0] * d), own, no_floats(), row[3] - row[0], 0)
        search.state.random, search.work.fields[0], confidence = row[2], math.nan, 0.0
        copy(data_of(start), search.work.fields, start.size)
        if _draw(search, job, group, after(data_of(normals), row[0] * normals.shape[1])):
            confidence = _run(search, job)
        if confidence > 0:
            inliers = _refit(
                search, job, data_of(options), group, after(data_of(mask), row[0]), out
            )
            unstarted = after(data_of(options), options.shape[1])
            if inliers.length == 0 or not _is_unique(search, job, unstarted, inliers):
                confidence = 0.0
            elif blocks.size:
                keep_sample(inliers, d, inliers.length, after(data_of(blocks), row[1]))
        out[STATUS] = status.OK if confidence > 0 else status.DOUBTFUL
        out[width - 2], out[width - 1] = search.state.trials, confidence


class FastFits(NamedTuple):
    """One row a group. That of an open group has a status other than OK."""

    solver: BoundSolver
    results: Array
    trials: Array
    confidences: Array
    inliers: NDArray[np.bool_]  # of all the points
    blocks: Array  # of `noise.sample`


def has_fast_path(fitter: Fitter, source: Any, options: Options) -> bool:
    """Whether this call may try the fast path."""
    if fitter.spec and fitter.spec.compiled_model.geometry.sides:
        return False  # those must be settled first
    is_at_hand = isinstance(source, ArraySource) and source.count and not source.by_axis
    return bool(options.threshold and fitter.has_solver and is_at_hand and not options.stop_rms)


@functools.lru_cache(64)
def _solvers(fitter: Any, dtype: Any, weighted: bool, unstarted: bool) -> tuple[Any, int, Array]:
    """The final solver, the function table of one with no start, and the options of both."""
    like = ArraySource(np.empty((0, fitter.columns), dtype), NO_WEIGHTS if weighted else None)
    start = fitter.spec.build(np.ones(fitter.spec.size)) if fitter.takes_start else None
    solver = fitter.solver_for(like, start)
    other = fitter.solver_for(like) if unstarted else solver
    return solver, other.function_table * unstarted, np.array([solver.options, other.options])


def fit_groups_fast(
    workspace: Workspace,
    source: ArraySource,
    groups: Any,
    smallest: int,
    normals: Array,
    start: Any,
) -> FastFits:
    """`groups` is as `_fit_groups` takes it, with a last row for the ends."""
    fitter, options = workspace.fitter, workspace.options
    checked = checked_up_to(fitter, workspace.traits, options) if start is None else 0
    is_checked = smallest <= _MAY_NEED_CHECK * checked
    solver, unstarted, settings = _solvers(fitter, source.points.dtype, source.weighted, is_checked)
    most_trials = min(int(options.max_trials or FIRST_TRIALS), FIRST_TRIALS)
    least = int(options.min_inliers or 0)
    job = _Job(
        workspace.routine,
        workspace.address,
        most_trials,
        least,
        solver.function_table,
        unstarted,
        checked,
    )
    points, weights, _, _ = source.chunk(0, source.count)
    results, mask = np.zeros((len(groups) - 1, solver.size + 2)), np.empty(len(points), np.bool_)
    blocks = np.zeros(groups[-1, 1] * solver.keeps_sample)
    values = NO_WEIGHTS if start is None else start._values
    _fit_groups.run(
        job, points, weights, normals, groups, values, settings.copy(), mask, results, blocks
    )
    return FastFits(solver, results[:, :-2], results[:, -2], results[:, -1], mask, blocks)


def fit_fast(
    fitter: Fitter, source: ArraySource, options: Options, seed: int, start: Any
) -> LazyFit | None:
    """The robust fit of one set of points, unless it is left open or needs normals."""
    count = source.count
    if count > SUBSAMPLE:
        return None
    workspace = Workspace(fitter, options, count, source.precision, False)
    if workspace.traits.needs_normals:  # which take far longer than all that is saved here
        return None
    groups = np.array([(0, 0, seed), (count, room_for(count, fitter.columns, source.weighted), 0)])
    fits = fit_groups_fast(workspace, source, groups, count, NO_ERRORS, start)
    if not fits.confidences[0]:
        return None
    fit = LazyFit(fits.solver, np.concatenate([fits.results[0], fits.blocks]), source.unit_error)
    fit.inliers, fit.threshold = fits.inliers, float(options.threshold or 0)
    fit.trials, fit.confidence = int(fits.trials[0]), float(fits.confidences[0])
    return fit
