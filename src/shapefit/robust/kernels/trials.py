"""RANSAC's loop (Fischler and Bolles, 1981), and the way in to the kernels from Python."""

import math
from typing import Any

from ...jit.calls import caller
from ...jit.compiler import compiled, entry, inlined
from ...jit.memory import Floats, copy, data_of, scratch
from ...jit.scalars import larger, smaller
from ...jit.types import FLOATS, INT, TABLE, VOID
from ...solvers.frames import to_local, to_world
from ...solvers.state import function_table_at
from .estimator import is_allowed, measure, propose
from .refitting import climb, is_cluttered, refit_with_band
from .scoring import NO_RIVAL, WINDOW, chance_within, score
from .significance import assess, count_inliers
from .state import Search, search_at
from .subsample import draw_subsample, random_below, weigh_by_crowding

# The tasks. All but the first begin from the shape in `work.fields`, if that is not NaN.
DRAW, RUN, REFIT, VOTE = range(4)
_FIRST_PROMOTION = 16  # trials; a refit costs as much as a hundred
_ANY = 1e-9  # a score for a shape with no contrast, which may yet be a thin majority
_ENOUGH = 0.25  # of the points, for `stop_rms` to end the search
STRONG_SCORE = 30.0  # clutter seldom gives so much, nor a lucky choice among few points
_ROUGH = 1.5  # the most telling band holds only the core of the noise


@inlined
def _member(search: Search, k: int) -> int:
    """Row k of the population."""
    return k if search.options.population == search.state.count else search.work.population[k]


@inlined
def _draw_sample(search: Search) -> None:
    rows, taken = search.work.rows, 0
    while taken < search.estimator.sample_size:
        row = _member(search, random_below(search.state, search.options.population))
        is_new = True
        for i in range(taken):
            is_new &= rows[i] != row
        rows[taken] = row
        taken += is_new


@compiled
def chance_of_clean_sample(inliers: float, population: int, size: int, usable: float) -> float:
    chance = usable * (1 - 1e-15)
    for i in range(size):
        chance *= (inliers - i) / (population - i) if inliers > i else 0.0
    return chance


@inlined
def _trials_needed(search: Search) -> float:
    """To draw, with the confidence asked for, a clean sample of a shape as full as the best."""
    options, estimator, best, work = search.options, search.estimator, search.best, search.work
    inliers = float(best.inliers)
    for k in range(options.population if options.population < search.state.count else 0):
        inliers = inliers * (k > 0) + (abs(work.distances[work.population[k]]) <= best.band)
    if not (best.stands_out or options.threshold > 0):
        return math.inf
    chance = chance_of_clean_sample(
        inliers, options.population, estimator.sample_size, estimator.usable_share
    )
    return math.log1p(-options.confidence) / math.log1p(-larger(chance, 1e-300))


@inlined
def _refit(search: Search, shape: Floats, band: float, is_rough: bool) -> tuple[float, float, bool]:
    """Return the score, the band, and whether that is the threshold or holds the noise."""
    options, count, value = search.options, search.state.count, 0.0
    if options.by_contrast:
        measure(search, shape, 0, count)
        if is_rough and is_cluttered(search, band):
            value, band = climb(search, shape, True)
            band *= _ROUGH
            measure(search, shape, 0, count)
    if options.threshold > 0:
        return climb(search, shape, False)[0], options.threshold, True
    trial = scratch(search.estimator.size)
    copy(shape, trial, search.estimator.size)
    settled = refit_with_band(search, trial, band)
    new_value = score(search, trial, True, NO_RIVAL, 0)[0] if settled > 0 else 0.0
    if settled == 0 or value > larger(STRONG_SCORE, 2 * new_value):
        return value, band, False  # it is no answer yet, but may lead to one
    copy(trial, shape, search.estimator.size)
    return new_value + _ANY, settled, True


@compiled
def _promote(search: Search, shape: Floats, band: float, is_rough: bool, best_shape: Floats) -> int:
    """Refit a shape. Return 1 if it is now the best, 0 if not, and −1 if it came to nothing."""
    options, best = search.options, search.best
    value, band, is_settled = _refit(search, shape, band, is_rough)
    if value <= 0 or (best.stands_out and not is_settled):
        return -1
    if value <= best.score and is_settled <= best.is_settled:
        return 0
    copy(shape, best_shape, search.estimator.size)
    best.score, best.is_settled = value, is_settled
    count_inliers(search, shape, band)
    if is_settled and options.threshold == 0:  # the run ends early only if it stands out
        assess(search, shape, False)
    # Any sample fits itself, so a small rms proves nothing without enough inliers.
    enough = search.state.count * (options.least_share if options.least_share > 0 else _ENOUGH)
    if (
        is_settled
        and best.inliers >= enough
        and best.rms < options.stop_rms
        and search.state.is_stopped == 0
    ):
        search.state.is_stopped = 1
    return 1


@inlined
def _run(search: Search, best_shape: Floats, has_start: bool) -> None:
    """Make the trials. Of each stretch of them, twice as long as the last, refit the leader."""
    options, state, estimator = search.options, search.state, search.estimator
    shape, leader = scratch(estimator.size), scratch(estimator.size)
    rival, lead, lead_band, needed = options.least_score, 0.0, 0.0, float(options.max_trials)
    is_eager = search.work.check_limits != 0 or options.stop_rms > 0  # a leader may be rejected
    while state.trials < needed and not state.is_stopped:
        state.trials += 1
        is_start = has_start and state.trials == 1
        if is_start:
            copy(best_shape, shape, estimator.size)
        else:
            _draw_sample(search)
        if (is_start or propose(search, shape)) and is_allowed(search, shape):
            sampled = 0 if is_start else estimator.sample_size
            value, band = score(
                search, shape, options.by_contrast > 0, larger(rival, lead), sampled
            )
            if value > larger(rival, lead):
                lead, lead_band = value, band
                copy(shape, leader, estimator.size)
        is_due = state.trials >= _FIRST_PROMOTION and state.trials & (state.trials - 1) == 0
        if lead > 0 and (is_due or is_eager or is_start or state.trials >= needed):
            outcome = _promote(search, leader, _ROUGH * lead_band, True, best_shape)
            if outcome > 0:
                needed = smaller(_trials_needed(search), float(options.max_trials))
            rival, lead = lead if outcome >= 0 else rival, 0.0


def perform(address: int, task: int, given: Floats, count: int) -> None:
    """Do a task. `DRAW` takes the given points, and `REFIT` and `VOTE` the band in `best`."""
    search = search_at(address)
    estimator, best, work = search.estimator, search.best, search.work
    if task == DRAW:
        draw_subsample(search, given, count)
        return
    shape, model = scratch(estimator.size), function_table_at(estimator.model)
    copy(work.fields, shape, estimator.size)
    if estimator.model != 0:
        to_local(model, work.frame, work.fields, shape)
    if search.options.by_contrast:
        weigh_by_crowding(search, WINDOW, chance_within(search, WINDOW))
    best.inliers, best.score, best.is_settled, best.stands_out = 0, 0.0, 0, 0
    search.state.trials = 0
    if task == RUN:
        _run(search, shape, shape[0] == shape[0])
    elif task == REFIT:
        copy(shape, work.fields, estimator.size)
        _promote(search, work.fields, best.band, False, shape)
    if best.inliers > 0 or task == VOTE:
        count_inliers(search, shape, best.band)
        best.is_settled |= task == VOTE
        if task == VOTE or search.options.threshold > 0:
            assess(search, shape, task == VOTE)
    copy(shape, work.fields, estimator.size)
    if estimator.model != 0:
        to_world(model, work.frame, shape, work.fields)


PERFORM = VOID(INT, INT, FLOATS, INT)
call_perform = caller(PERFORM)


@entry(VOID(INT, INT, INT, TABLE))
def perform_one(routine: int, address: int, task: int, given: Any) -> None:
    call_perform(routine, address, task, data_of(given), given.shape[0])
