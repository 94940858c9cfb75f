"""The subsample: the shuffled points on which a search runs, and what they say of scale."""

import math

import numpy as np

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, Integers, after, bits_of, clear, scratch
from ...jit.scalars import larger, smaller
from ...solvers.frames import power_of_two
from ...solvers.sequences import scrambled
from ...solvers.state import function_table_at, shared_errors
from .state import Search, State

_QUANTILE_OF = 33  # points place the frame well enough
_FAR = 16.0  # median distances; points beyond are far outliers, however many they are
_TALLEST = 1e3  # the same, of a peak above its baseline
_ROUNDOFFS = 8.0  # a distance is the result of several operations

OCTAVES = 10  # below a thousandth of the spread, few points share a voxel
_UNCROWDED = 4.0  # chance puts so many points in one voxel, so they all count


@inlined
def random_below(state: State, stop: int) -> int:
    state.random = scrambled(state.random)
    return ((state.random >> 33) & (2**31 - 1)) * stop >> 31


@inlined
def hashed(key: int, value: float) -> int:
    """The key of a point, one coordinate at a time."""
    bits = bits_of(value + 0.0)  # −0 is 0
    return scrambled(key ^ (key >> 29) ^ bits ^ (bits >> 32))


@compiled
def empty_table(slots: Integers, count: int) -> int:
    """Clear a hash table for so many keys, and return the mask of its size."""
    size = 2 * int(power_of_two(2.0 * count))
    clear(slots, size)
    return size - 1


@inlined
def slot_of(slots: Integers, mask: int, key: int) -> int:
    """The slot that holds this key, or else the empty one where it belongs."""
    slot = (key >> 40) & mask
    while slots[slot] != 0 and slots[slot] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _ranked(values: Floats, count: int, rank: int) -> float:
    """The value that `rank` others do not exceed."""
    found = math.inf
    for i in range(count):
        not_above = 0
        for j in range(count):
            not_above += values[j] <= values[i]
        found = smaller(found, values[i] if not_above > rank else math.inf)
    return found


@inlined
def _share_of(search: Search, axis: int) -> float:
    """The length along this axis that counts as a distance of one. Zero where no distance lies
    along it, as with time. A formula's axes may have any units, which their errors relate."""
    if search.estimator.model != 0:
        model = function_table_at(search.estimator.model)
        if model.is_formula:
            return shared_errors(model, search.work.settings)[axis]
    return 1.0 if axis < search.estimator.spatial else 0.0


@inlined
def unit_of(state: State) -> float:
    """The distance for which each scale of the frame stands."""
    return power_of_two(state.spread)


@inlined
def _place_frame(search: Search) -> None:
    """A frame that outliers cannot drag away."""
    state, frame, points = search.state, search.work.frame, search.work.points
    d, count, farthest = search.estimator.dimension, smaller(state.count, _QUANTILE_OF), 0.0
    values, radii = scratch(_QUANTILE_OF), scratch(_QUANTILE_OF)
    clear(radii, count)
    for axis in range(d):
        for i in range(count):
            values[i] = points[i * d + axis]
        frame[axis], share = _ranked(values, count, count // 2), _share_of(search, axis)
        for i in range(count):
            values[i] = abs(values[i] - frame[axis])
            radii[i] = math.hypot(radii[i], values[i] / share if share > 0 else 0.0)
        if share > 0:
            farthest = larger(farthest, abs(frame[axis]) / share)
        else:
            frame[d + axis] = power_of_two(2 * _ranked(values, count, count // 2))
    median = _ranked(radii, count, count // 2)
    spread = smaller(_ranked(radii, count, 3 * count // 4), _FAR * median)
    # Over an exact x, the radii are heights, and most may be a baseline's noise beside one peak.
    share = _share_of(search, d - 1)
    for i in range(state.count if _share_of(search, 0) == 0 and share > 0 else 0):
        height = abs(points[i * d + d - 1] - frame[d - 1]) / share
        spread = larger(spread, smaller(height, _TALLEST * median))
    state.spread = spread if spread > 0 else _ranked(radii, count, count - 1)
    for axis in range(d):
        if _share_of(search, axis) > 0:
            frame[d + axis] = unit_of(state) * _share_of(search, axis)
    frame[2 * d] = 1.0
    state.roundoff = _ROUNDOFFS * search.options.precision * (farthest + 2 * state.spread) + 1e-300


@inlined
def draw_subsample(search: Search, given: Floats, count: int) -> None:
    """Shuffle the given points into `work.points`, noting their rows in `work.order`.

    With no threshold, repeats are dropped, since they would pass for a consensus of no width.
    """
    state, work, d = search.state, search.work, search.estimator.dimension
    keeps_repeats, order, slots = search.options.threshold > 0, work.order, work.slots
    mask, state.count, state.octaves = empty_table(slots, 1 if keeps_repeats else count), 0, 0
    for row in range(count):
        is_new = True
        if not keeps_repeats:
            key = 0
            for axis in range(d):
                key = hashed(key, given[row * d + axis])
            slot = slot_of(slots, mask, key)
            is_new, slots[slot] = slots[slot] == 0, key
        if is_new:
            place = random_below(state, state.count + 1)
            order[state.count] = order[place]
            order[place] = row
            state.count += 1
    for axis in range(d):
        for i in range(state.count):
            work.points[i * d + axis] = given[order[i] * d + axis]
    clear(work.handicaps, state.count)
    _place_frame(search)


@inlined
def widest_band(state: State) -> float:
    """Of octave zero. Each further octave halves it."""
    return state.spread / 2


@inlined
def weigh_by_crowding(search: Search, window: float, chance: float) -> None:
    """For each octave of band, share a weight among the points in each voxel of `window` bands.

    A clump, or a band so fat that it holds everything, then weighs as little as a few points.
    """
    state, work, d = search.state, search.work, search.estimator.dimension
    count, keys, slots, frame = state.count, work.rows, work.slots, work.frame
    voxels, fullest = unit_of(state) / (window * widest_band(state)), 0 if state.octaves else 2**30
    state.chance = chance
    while state.octaves < OCTAVES and fullest > 2 * _UNCROWDED:
        mask, weights = empty_table(slots, count), after(work.crowding, state.octaves * count)
        clear(keys, count)
        for axis in range(d):
            origin, inverse = frame[axis], voxels / frame[d + axis]
            for i in range(count):
                voxel = np.floor((work.points[i * d + axis] - origin) * inverse + 0.5)
                keys[i] = hashed(keys[i], voxel)
        fullest, total = 0, 0.0
        for i in range(count):  # voxels that collide only seem a little fuller
            keys[i] = (keys[i] >> 40) & mask
            slots[keys[i]] += 1
        for i in range(count):
            fullest = larger(fullest, slots[keys[i]])
            weights[i] = smaller(_UNCROWDED / slots[keys[i]], 1.0)
            total += weights[i]
        work.most_surprise[state.octaves] = -total * math.log(chance)
        state.octaves, voxels = state.octaves + 1, 2 * voxels
