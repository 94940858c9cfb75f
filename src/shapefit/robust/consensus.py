"""RANSAC (Fischler and Bolles, 1981) with local optimisation (Chum, Matas and Kittler, 2003)."""

import math
from typing import Any

from ..jit.compiler import compiled, entry, inlined
from ..jit.memory import Floats, after, as_matrix, copy, data_of, scratch
from ..jit.scalars import larger, smaller
from ..jit.types import (
    ARRAY,
    BOOL,
    INT,
    INTEGER_ARRAY,
    TABLE,
    VOID,
)
from ..solvers.frames import to_world
from ..solvers.state import function_table_at
from .hypotheses import (
    POLL,
    PYTHON,
    THROUGH,
    Arena,
    ask_python,
    is_allowed,
    measure,
    propose,
    refit,
    within_limits,
)
from .pool import Hunt, hunt_at, uniform
from .scoring import score, tally, three_sigma_band

_MOST_REFITTED = 512
_ROUNDS, _FIRST_RUN = 12, 16
SEARCH, SETTLE = range(2)


@inlined
def _draw(arena: Arena) -> None:
    hunt, taken = arena.hunt, 0
    while taken < hunt.sample_size:
        row, is_new = int(uniform(hunt) * hunt.count), True
        for i in range(taken):
            is_new &= arena.rows[i] != row
        arena.rows[taken] = row
        taken += is_new


@compiled
def _refit_within(arena: Arena, band: float, state: Floats) -> bool:
    """Refit to the points whose last measured distance lies within the band."""
    count = 0
    for i in range(arena.hunt.count):
        arena.rows[count] = i
        count += abs(arena.distances[i]) <= band
        if count == _MOST_REFITTED:
            break
    return refit(arena, count, state, True)


@inlined
def _optimize_locally(
    arena: Arena, state: Floats, value: float, band: float
) -> tuple[float, float]:
    """Refit while that helps: first to a wider band, which a rough hypothesis needs to grow."""
    trial, widening = scratch(arena.size), 2.0
    measure(arena, state, 0, arena.hunt.count)
    for _ in range(_ROUNDS):
        copy(state, trial, arena.size)
        new_value, new_band = 0.0, band
        if _refit_within(arena, widening * band, trial):
            if not is_allowed(arena, trial) and widening == 1:
                return 0.0, band  # it only leans on a shape that the limits exclude
            if is_allowed(arena, trial):
                new_value, new_band = score(arena, trial, -1.0)
        has_grown = new_value > 1.01 * value
        if new_value > value:
            value, band = new_value, new_band
            copy(trial, state, arena.size)
        else:
            measure(arena, state, 0, arena.hunt.count)
        if not has_grown and widening == 1:
            break
        widening = widening if has_grown else 1.0
    return value, band


@compiled
def _chance_of_clean_sample(hunt: Hunt, inliers: float) -> float:
    chance = hunt.luck
    for i in range(hunt.sample_size):
        chance *= larger(inliers - i, 0.0) / (hunt.count - i)
    return smaller(chance, 1 - 1e-15)


@compiled
def _trials_needed(hunt: Hunt) -> float:
    miss, inliers = math.log1p(-hunt.confidence), float(hunt.inliers)
    if hunt.given == 0:  # a wide band of clutter holds many points, but is weak evidence
        inliers = smaller(inliers, 3 * hunt.best) if hunt.best > hunt.significant else 0.0
    inliers = larger(larger(inliers, hunt.min_share * hunt.count), hunt.sample_size)
    needed = miss / math.log1p(-_chance_of_clean_sample(hunt, inliers))
    if hunt.given == 0:  # a narrower band may win with fewer points
        fewer = larger(inliers / 2, hunt.sample_size)
        needed = larger(
            needed, smaller(miss / math.log1p(-_chance_of_clean_sample(hunt, fewer)), 100.0)
        )
    return needed


@inlined
def _promote(arena: Arena, state: Floats, raw: float, band: float, best: Floats) -> bool:
    """Optimise a hypothesis and keep it if it is the best. False if the limits reject it."""
    hunt = arena.hunt
    value, band = _optimize_locally(arena, state, raw, band)
    if value > hunt.best:
        inside, squares = tally(arena, 0, hunt.count, band)
        hunt.best, hunt.threshold, hunt.inliers = value, band, int(inside)
        copy(state, best, arena.size)
        # Any sample fits itself, so a small rms proves nothing without enough inliers.
        enough = hunt.min_share * hunt.count if hunt.min_share > 0 else hunt.count / 4
        if inside >= enough and band * math.sqrt(squares / inside) < hunt.stop_rms:
            hunt.stopped = 1
    return value > 0


@inlined
def _search(arena: Arena, best: Floats) -> None:
    """Optimising costs as much as hundreds of trials, so of a run of them only the leader is."""
    hunt, state, leader = arena.hunt, scratch(arena.size), scratch(arena.size)
    needed, trials, lead, lead_band = _trials_needed(hunt), 0, 0.0, 0.0
    between_polls = 1 + (2**22 // hunt.count if hunt.mode == THROUGH else 64)
    is_eager = hunt.mode != THROUGH or hunt.luck < 1 or hunt.has_limits or hunt.stop_rms > 0
    while trials < smaller(needed, hunt.max_trials) and not hunt.stopped:
        trials += 1
        if trials % between_polls == 0:  # let Ctrl-C through
            ask_python(arena, POLL, state, 0, 0)
        _draw(arena)
        if propose(arena, state) and is_allowed(arena, state):
            raw, band = score(arena, state, larger(hunt.best_raw, lead))
            if raw > larger(hunt.best_raw, lead):
                lead, lead_band = raw, band
                copy(state, leader, arena.size)
        is_checkpoint = trials >= _FIRST_RUN and trials & (trials - 1) == 0  # a power of two
        if lead > 0 and (is_eager or is_checkpoint or trials >= smaller(needed, hunt.max_trials)):
            hunt.best_raw = (
                lead if _promote(arena, leader, lead, lead_band, best) else hunt.best_raw
            )
            needed, lead = _trials_needed(hunt), 0.0
    hunt.trials += trials
    chance = _chance_of_clean_sample(hunt, float(hunt.inliers))
    hunt.reached = larger(-math.expm1(trials * math.log1p(-chance)), hunt.reached)


@inlined
def _settle_threshold(arena: Arena, best: Floats) -> None:
    """Move from the most telling band to the one that holds all of the shape's noise."""
    hunt, trial = arena.hunt, scratch(arena.size)
    band, before = 1.5 * hunt.threshold, 0.0
    for _ in range(_ROUNDS):
        measure(arena, best, 0, hunt.count)
        band = three_sigma_band(arena, three_sigma_band(arena, band))
        copy(best, trial, arena.size)
        if abs(band - before) < 0.03 * band or not _refit_within(arena, band, trial):
            break
        copy(trial, best, arena.size)
        before = band
    hunt.threshold = band


@entry(
    VOID(INT, INTEGER_ARRAY, TABLE, TABLE, ARRAY, ARRAY, ARRAY, INTEGER_ARRAY, ARRAY),
)
def hunt_shape(
    task: int,
    record: Any,
    table: Any,
    normals: Any,
    frame: Any,
    request: Any,
    limits: Any,
    rows: Any,
    room: Any,
) -> None:
    """Run a task. `room` holds the best state, its fields, the distances, and space to work."""
    hunt, best, d = hunt_at(data_of(record)), data_of(room), table.shape[1]
    size = 1 if hunt.mode == PYTHON else function_table_at(hunt.model).size
    distances = after(best, 2 * size)
    gathered = after(distances, table.shape[0])
    arena = Arena(
        hunt,
        as_matrix(data_of(table), table.shape[0], d),
        data_of(normals),
        data_of(frame),
        data_of(request),
        data_of(limits),
        after(gathered, d * _MOST_REFITTED),
        distances,
        data_of(rows),
        gathered,
        size,
    )
    if task == SEARCH:
        _search(arena, best)
    else:
        _settle_threshold(arena, best)
    if hunt.mode != PYTHON:
        to_world(function_table_at(hunt.model), arena.frame, best, after(best, size))


def room_size(size: int, rows: int, dimension: int, result: int) -> int:
    return 2 * size + rows + dimension * _MOST_REFITTED + result


@entry(BOOL(INT, ARRAY, ARRAY))
def respects_limits(model: int, fields: Any, limits: Any) -> bool:
    return within_limits(function_table_at(model), data_of(fields), data_of(limits))
