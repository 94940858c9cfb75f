"""What an ordered chain says of its own noise, before any shape is fitted."""

import math
from typing import Any

import numpy as np

from ....data.arrays import Array
from ....jit.compiler import compiled, entry, inlined
from ....jit.memory import Floats, Integers, after, data_of, scratch
from ....jit.scalars import larger, smaller
from ....jit.types import ARRAY, INTEGER_ARRAY, TABLE, VOID
from ....jit.vectors import Vec, components, cross, join, norm, store, unit
from ..moments import ELLIPSE, moments_of, point_at, wedge
from ..pieces import Chains, Rules, pixel_of, rules_at, variance_of

_PIXEL_STEP = 1.1  # along a chain of pixels, some of which touch only at their corners
_EDGE_BLUR = 2.0  # steps: an edge detector's, which rounds a corner to a radius of up to 5 pixels
NOISE_SIZE = 7  # numbers that describe a chain's noise; see `_measure`
STEP, SPAN, _DEVIATION, _HEIGHT = 0, 1, 3, 5  # places among them

_SAMPLE = 1024  # places along a chain, which give its noise to about 4%
_COARSE_SAMPLE = 256  # at longer strides, whose differences overlap
_TRIM = 4.0  # times the mean size: 3.2 deviations of normal noise
_MOST_TRIMS = 32  # each drops the largest sizes; a handful is usual
_MEAN_SIZE = math.sqrt(2 / math.pi)  # of unit normal noise
_LEAST_SPAN = 4  # the points of one third difference
# The widest gap between the ends of a closed chain, in steps, if it is short or long. A random
# sample of a loop leaves gaps of ten steps, and more where it is sparse.
_CLOSING_STEPS, _MOST_CLOSING_STEPS, _CLOSING_SHARE = 4.0, 16.0, 0.08
_OFF_GRID = 48.0  # a squared step of two pixels, over the variance of their rounding
_ADVANCE = 3.0  # steps that a chord must span to give the chain's direction

# Noise that neighbours share grows with the stride and then levels off. A shape does not until the
# stride spans its features, so a level is noise only if it is low.
_LEVEL = 1.4  # the growth, as the stride doubles, under which it has levelled off
_ROUGHEST, _STEEPEST = 0.5, 0.03  # what is low: this much of a step, or of the stride
# Joins may cut the growth short. At strides of a few points it is enough that it slows.
_SHORT_STRIDE = 16
_CORNER_GROWTH = 1.9  # corners make it grow twofold
_SHAPE_GROWTH, _FAINT = 2.7, 0.12  # curves eightfold; what is this faint, in steps, may grow more
# A later level, this much higher, is the waviness of an object or a loop. On an open profile it may
# be the very steps that are to be measured.
_HIGHER = 2.0
_WAVE_LEVEL = 1.6  # few waves give a loose measure of the growth
_HIGHEST_WAVE = 5e-4  # of the chain's length, or 0.3% of a ring's radius
_SHORT_STRIDES, _LONG_STRIDES = 16, 8  # that a chain must hold; with fewer, a polygon levels off

# The errors of a depth camera grow slowly and never level off. So do slight steps, so such a level
# is only used if the pieces found without it leave waves.
_STEADY = 2.3  # the most growth, at each doubling on the way
_TALLEST = 5.0  # times the noise; a cluttered room grows as slowly, but without end
_RISE = 1.15  # the least, for a longer stride to be taken
_THICK = 0.2  # of a step: with more noise, linking picks the points that lie on one side
_LINKED = 1.7  # times the noise: the waves that this makes
_UNSEEN = 1.2  # times that level, for the waves beyond it
_HIDDEN, _HIDDEN_LENGTH = 1.9, 7.0  # times the noise, and points: waves that corners hid

FLOOR = 0.6  # of the variance found, which may be a fifth too high or vary along the chain
_ROUNDED_FLOOR = 1.3  # times the rounding, since an edge detector errs a little before it rounds
_SMOOTHED = 2.0  # times the white deviation: such noise has been through a filter
_FINEST = 1e-9  # of a chain's length: about what a fit from moments resolves
_STRAY_STEPS = 2.0  # a piece must place its points better than "near the last one" does
_FAR = 1e4  # steps: an end so far out is a stray, though no chain runs on beyond it
_LONGEST_RUN = 3  # of stray points. A longer one parts two pieces, which are merged again
# A stray lies further from the chord than noise reaches, and than the bend on either side explains.
_STRAY_DEVIATIONS, _STRAY_BENDS = 5.0, 3.0


@compiled
def _trimmed_mean(sizes: Floats, count: int) -> float:
    """The mean of the sizes that are not far above it."""
    mean, kept = math.inf if count else 0.0, -1
    for _ in range(_MOST_TRIMS if count else 0):
        total, within = 0.0, 0
        for i in range(count):
            is_within = sizes[i] <= _TRIM * mean
            total, within = total + (sizes[i] if is_within else 0.0), within + is_within
        if within == kept:
            break
        mean, kept = total / within, within
    return mean


@compiled
def _typical_chord(path: Floats, count: int, span: int, sizes: Floats) -> float:
    taken = 0
    for i in range(0, count - span, count // _SAMPLE + 1):
        sizes[taken] = norm(point_at(path, i + span) - point_at(path, i))
        taken += 1
    return _trimmed_mean(sizes, taken)


@inlined
def _third_difference(along: Vec, squares: Vec, across: Vec) -> float:
    """Of three points and the origin: the sum of `across` that is zero for any line or circle.

    Its weights have unit length, so that it has the variance of one point's noise.
    """
    weights = cross(along, squares)
    return abs(weights @ across) / norm(join(weights, weights @ join(1.0, 1.0, 1.0)))


@compiled
def _deviation(path: Floats, count: int, stride: int, span: int, sizes: Floats) -> float:
    """From third differences across the chain, of points that lie a stride apart.

    It takes `span` steps for the chain to advance beyond its noise. Closer points give no
    direction, and their places along the chain are noise too, so they count as evenly spaced.
    """
    taken, reach = 0, span // 2 - 1
    skip = larger(count // _SAMPLE + 1, smaller(stride, count // _COARSE_SAMPLE + 1))
    for i in range(0, count - 3 * stride, skip):
        j, a = i + 3 * stride, point_at(path, i)
        b, c = point_at(path, i + stride) - a, point_at(path, j - stride) - a
        d, beyond = point_at(path, j) - a, point_at(path, smaller(j + reach, count - 1))
        way = unit(beyond - point_at(path, larger(i - reach, 0)))
        along, squares = join(b @ way, c @ way, d @ way), join(b @ b, c @ c, d @ d)
        if 4 * stride < span:
            along, squares = join(1.0, 2.0, 3.0), join(1.0, 4.0, 9.0)
        across = join(wedge(way, b), wedge(way, c), wedge(way, d))
        sizes[taken] = _third_difference(along, squares, across)
        taken += not math.isnan(sizes[taken])
    return _trimmed_mean(sizes, taken) / _MEAN_SIZE


@inlined
def ends_meet(rules: Rules, path: Floats, count: int, step: float) -> bool:
    start, end = point_at(path, 0), point_at(path, count - 1)
    there = smaller(norm(point_at(path, 1) - start), norm(point_at(path, count - 2) - end))
    is_sampled = step * step > _OFF_GRID * rules.rounding  # pixels touch, and leave no chance gaps
    gap = smaller(_MOST_CLOSING_STEPS, _CLOSING_SHARE * count) * step * is_sampled
    return norm(end - start) <= larger(gap, _CLOSING_STEPS * larger(step, there))


@inlined
def _least_misfit(path: Floats, count: int) -> float:
    """Of one ellipse. Where points are few, their differences show its shape, not their noise."""
    return math.sqrt(variance_of(moments_of(path, 0, count), ELLIPSE)[1])


@inlined
def _has_room(stride: int, count: int) -> bool:
    return stride * (_SHORT_STRIDES if stride <= _SHORT_STRIDE else _LONG_STRIDES) < count


@inlined
def _measure(rules: Rules, path: Floats, count: int) -> Vec:
    """The step, the span and the white deviation; then the deviation and the points that share it,
    first of the noise and then of what may be waves.

    The deviation is measured at strides that double. The noise is the level at which it stops
    growing, or else where it grows slowest; the waves are the top of any slow rise beyond that.
    """
    sizes = scratch(_SAMPLE)
    span, step = _LEAST_SPAN, _typical_chord(path, count, 1, sizes)
    while 4 * span < count and _typical_chord(path, count, span, sizes) < _ADVANCE * step:
        span *= 2
    white = smaller(_deviation(path, count, 1, span, sizes), _least_misfit(path, count))
    white = larger(white, math.sqrt(rules.rounding))
    noise, waves, slowest = join(white, 1.0), join(0.0, 0.0), _SHAPE_GROWTH
    deviation, stride, is_low, is_steady = white, 1, True, True
    may_be_wavy = rules.seeks_objects > 0 or ends_meet(rules, path, count, step)
    while _has_room(stride, count) and (is_steady or (is_low and may_be_wavy) or slowest > _LEVEL):
        following = _deviation(path, count, 2 * stride, span, sizes)
        growth = following / deviation
        is_slow = growth < _CORNER_GROWTH or deviation < _FAINT * step
        is_slowest = stride <= _SHORT_STRIDE and is_slow and slowest > larger(growth, _LEVEL)
        is_new = slowest > _LEVEL or deviation > _HIGHER * noise[0]
        is_wave = is_new and growth < _WAVE_LEVEL and deviation < _HIGHEST_WAVE * count * step
        if is_low and (is_slowest or (is_wave and (may_be_wavy or slowest > _LEVEL))):
            noise, slowest, is_steady = join(deviation, float(stride)), growth, True
        is_steady = is_steady and growth < _STEADY and deviation < _TALLEST * noise[0]
        slowest = smaller(slowest, _LEVEL) if is_steady and stride == 1 else slowest
        if is_steady and deviation > larger(_LEVEL * noise[0], _RISE * waves[0]):
            waves = join(deviation, float(stride))
        is_low = is_low and following < larger(_ROUGHEST, _STEEPEST * 2 * stride) * step
        if not (is_low or is_steady) or 0 < rules.threshold < 3 * following:
            break
        deviation, stride = following, 2 * stride
    return join(step, float(span), white, noise, waves)


@inlined
def _distance_from_span(point: Vec, start: Vec, end: Vec) -> float:
    way, offset = end - start, point - start
    return norm(offset - way * smaller(larger(0.0, (offset @ way) / (way @ way)), 1.0))


@compiled
def _bend(before: Vec, start: Vec, end: Vec, beyond: Vec) -> float:
    return larger(
        _distance_from_span(start, before, beyond), _distance_from_span(end, before, beyond)
    )


@inlined
def _stray_run(path: Floats, kept: int, index: int, count: int, limit: float) -> int:
    """How many points from `index` on leave a chain that runs smoothly without them."""
    before, start = point_at(path, kept - 2), point_at(path, kept - 1)
    for resumed in range(index + 1, smaller(index + _LONGEST_RUN + 1, count - 2)):
        end, nearest = point_at(path, resumed), math.inf
        for i in range(index, resumed):
            nearest = smaller(nearest, _distance_from_span(point_at(path, i), start, end))
            if nearest <= limit:
                break
        for beyond in range(resumed + 1, resumed + 3 if nearest > limit else 0):  # one may stray
            if nearest > limit + _STRAY_BENDS * _bend(before, start, end, point_at(path, beyond)):
                return resumed - index
    return 0


@inlined
def _drop_strays(path: Floats, rows: Integers, count: int, deviation: float) -> int:
    kept, index = 2, 2
    while index < count:
        index += _stray_run(path, kept, index, count, _STRAY_DEVIATIONS * deviation)
        store(path, 2 * kept, point_at(path, index))
        rows[kept] = rows[index]
        kept, index = kept + 1, index + 1
    return kept


@inlined
def _is_far(path: Floats, index: int, step: float) -> bool:
    """Whether the next point lies so far away that any run of others is in line with it."""
    return norm(point_at(path, index + 1) - point_at(path, index)) > _FAR * step


@entry(VOID(ARRAY, TABLE, INTEGER_ARRAY, INTEGER_ARRAY, TABLE))
def _survey(options: Any, path: Any, rows: Any, spans: Any, noises: Any) -> None:
    """Write each chain's noise, as `set_noise` reads it, and shorten it by its stray points."""
    rules, ends = rules_at(data_of(options)), data_of(spans)
    for chain in range(noises.shape[0]):
        first, count = ends[2 * chain], ends[2 * chain + 1] - ends[2 * chain]
        own = after(data_of(path), 2 * first)
        found = _measure(rules, own, count)
        store(data_of(noises), NOISE_SIZE * chain, found)
        kept = _drop_strays(own, after(data_of(rows), first), count, found[_DEVIATION])
        ends[2 * chain] = first + _is_far(own, 0, found[STEP])
        ends[2 * chain + 1] = first + kept - _is_far(own, kept - 2, found[STEP])


def surveyed(rules: Array, points: Array, chains: Chains) -> tuple[Array, Array]:
    """The chains' points end to end, and a row for each chain's noise. They lose their strays."""
    rows, spans = chains
    path, noises = points.take(rows, 0), np.zeros((len(spans) // 2, NOISE_SIZE))
    _survey.run(rules, path, rows, spans, noises)
    return path, noises


def pixel_noise(rules: Array) -> tuple[float, ...]:
    """What a survey would find of touching pixels, whose noise is their rounding."""
    return _PIXEL_STEP * pixel_of(rules), _LEAST_SPAN, 0.0, 0.0, 1.0, 0.0, 0.0


@inlined
def may_have_waves(rules: Rules, found: Vec, is_closed: bool) -> bool:
    """The stairs of rounding go together too, and a small polygon of pixels would pass for a wavy
    ring. A threshold leaves nothing to be measured. A chain that was linked through a thick curve
    makes low waves of its own."""
    step, deviation, height = found[STEP], found[_DEVIATION], found[_HEIGHT]
    if rules.seeks_objects > 0 and deviation > _THICK * step and height < _LINKED * deviation:
        return False
    highest = deviation if is_closed else larger(deviation, height)
    return highest * highest > 2 * rules.rounding and rules.threshold == 0


@inlined
def set_noise(rules: Rules, found: Vec, count: int, is_wavy: bool) -> None:
    step, span, white, deviation, sharing, height, length = components(found)
    rules.step, rules.blur = step, sharing if deviation > _SMOOTHED * white else 0.0
    if white * white < rules.rounding / 2:  # only `pixel_noise` has none
        rules.blur = _EDGE_BLUR
    if is_wavy:
        deviation = larger(_UNSEEN * height, _HIDDEN * deviation)
        sharing = larger(length, _HIDDEN_LENGTH + sharing)
    rules.span = int(span)
    finest = larger(_FINEST * step * count, rules.threshold / 3)
    rules.white, rules.noise, rules.weight = white * white, deviation * deviation, 1 / sharing
    rules.floor = larger(
        larger(FLOOR * rules.noise, _ROUNDED_FLOOR * rules.rounding), finest * finest
    )
    anywhere = larger(_STRAY_STEPS * step, rules.threshold)
    rules.stray_cost = math.log(anywhere * anywhere / rules.floor) / 2
