"""Score a hypothesis, cheaply enough to do it for every trial.

With a threshold the score is MSAC's (Torr and Zisserman, 2000). Without, it is the contrast of a
band with its flanks, at whichever width is the most surprising. Either is first taken on a
preemptive subset of the points (Nistér, 2005), where most hypotheses are seen to lose.
"""

import math
from collections.abc import Callable

from ...jit.calls import caller
from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, after
from ...jit.scalars import larger, smaller
from ...jit.types import FLOAT, FLOATS, INT, tuple_of
from ...jit.vectors import accumulate, choose
from .estimator import measure
from .state import Search
from .subsample import widest_band

WINDOW = 4.0  # bands; a power of two, so that one octave's window is another's band
NO_RIVAL = -1.0  # below any score
_MOST_OCTAVES = 24  # a sharper shape lies in the last band, and its refit finds the rest
_MOST_ROWS = 16  # of the codimension; more would add nothing but underflow
_PREEMPTIVE = 64  # points, or twice as many for a contrast, tell a shape that holds a tenth of them
_RARE = 0.1  # a smaller share needs a larger subset
_GROWTH = 4  # of the scored points, each time a hypothesis survives
_DEVIATIONS = 2.5  # MSAC's score on a subset may fall so far short of its mean
_PROMISING = 3.5  # a surprise that clutter shows on a subset about once in thirty hypotheses
_SQUARES = 1.5  # χ² is about twice the surprise, and here never under so many times it
_SHORTFALL = 0.4  # of a rival's contrast, which a subset must promise; it is a noisy figure

Sums = tuple[float, float, float, float]
TALLY = tuple_of(FLOAT, 4)(FLOATS, INT, FLOAT)
MSAC = FLOAT(FLOATS, INT, FLOAT)
WEIGH_BAND = tuple_of(FLOAT, 4)(FLOATS, FLOATS, FLOATS, INT, FLOAT)
_call_tally: Callable[..., Sums] = caller(TALLY)
_call_msac: Callable[..., float] = caller(MSAC)
_call_weigh_band: Callable[..., Sums] = caller(WEIGH_BAND)


def tally_routine(distances: Floats, count: int, band: float) -> Sums:
    """The points in the band, their squares in its units, and those in each flank as wide."""
    inside, squares, above, below, inverse = 0.0, 0.0, 0.0, 0.0, 1 / band
    for i in range(count):
        r = distances[i] * inverse
        inside = accumulate(inside, choose(r * r <= 1, 1.0, 0.0))
        squares = accumulate(squares, choose(r * r <= 1, r * r, 0.0))
        above = accumulate(above, choose((r > 1) & (r <= 2), 1.0, 0.0))
        below = accumulate(below, choose((r < -1) & (r >= -2), 1.0, 0.0))
    return inside, squares, above, below


def msac_routine(distances: Floats, count: int, threshold: float) -> float:
    value, inverse = 0.0, 1 / threshold
    for i in range(count):
        gain = 1 - (distances[i] * inverse) * (distances[i] * inverse)
        value = accumulate(value, choose(gain > 0, gain, 0.0))
    return value


def weigh_band_routine(
    distances: Floats, handicaps: Floats, weights: Floats, count: int, band: float
) -> Sums:
    """The points in the band and in its window, and then their weights."""
    inside, near, inside_weight, near_weight = 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        r = abs(distances[i]) + handicaps[i]
        inside = accumulate(inside, choose(r <= band, 1.0, 0.0))
        near = accumulate(near, choose(r <= WINDOW * band, 1.0, 0.0))
        inside_weight = accumulate(inside_weight, choose(r <= band, weights[i], 0.0))
        near_weight = accumulate(near_weight, choose(r <= WINDOW * band, weights[i], 0.0))
    return inside, near, inside_weight, near_weight


@inlined
def tally(search: Search, band: float) -> Sums:
    """`tally_routine` of all the distances that were last measured."""
    return _call_tally(search.work.tally, search.work.distances, search.state.count, band)


@compiled
def surprise(inside: float, total: float, chance: float) -> float:
    """Chernoff's bound on −log P(so many of the total are inside, each with this chance)."""
    if not inside > chance * total or inside <= 0:
        return 0.0
    value, outside = inside * math.log(inside / (chance * total + 1e-300)), total - inside
    return value + (outside * math.log(outside / ((1 - chance) * total)) if outside > 0 else 0.0)


@compiled
def chance_within(search: Search, window: float) -> float:
    """That clutter within `window` bands of a shape is within one."""
    return math.exp(-smaller(search.estimator.codimension, _MOST_ROWS) * math.log(window))


@inlined
def _contrast(search: Search, count: int, rival: float) -> tuple[float, float]:
    """The greatest surprise among the bands, on the first `count` points, and that band.

    A band is skipped if not even all the weight of its octave could beat the rival.
    """
    options, state, work = search.options, search.state, search.work
    chance = state.chance
    free = search.estimator.sample_size * (rival == NO_RIVAL)  # a fit passes through so many
    least = larger(options.least_share * count / 2, 1.0)
    promising = _PROMISING if count < state.count else 0.0
    band, best, best_band, wider, widest = widest_band(state), 0.0, 0.0, 0.0, 0.0
    for octave in range(_MOST_OCTAVES):
        row = smaller(octave, state.octaves - 1)
        if band <= options.widest and (work.most_surprise[row] > rival or row < octave):
            weights = after(work.crowding, row * state.count)
            inside, near, inside_weight, near_weight = _call_weigh_band(
                work.weigh_band, work.distances, work.handicaps, weights, count, band
            )
            spent = smaller(free / larger(inside, 1.0), 1.0) * inside_weight
            inside, near = inside - free, near - free
            inside_weight, near_weight = inside_weight - spent, near_weight - spent
            excess = inside - chance * near  # χ² takes no logarithm
            is_promising = excess * abs(excess) > _SQUARES * promising * near * chance * (
                1 - chance
            )
            if inside >= least and is_promising and surprise(inside, near, chance) > promising:
                value = surprise(inside_weight, near_weight, chance)
                if widest > 0 and inside_weight > inside - 0.5:  # sparse points need a wider window
                    value = larger(value, surprise(inside, widest, chance * chance))
                if value > best:
                    best, best_band = value, band
            widest, wider = wider, near
            if inside < larger(least, promising / 2):
                break
        if band < options.narrowest:
            break
        band /= 2
    return best, best_band


@compiled
def score(
    search: Search, shape: Floats, by_contrast: bool, rival: float, sampled: int
) -> tuple[float, float]:
    """The score and its band; zero as soon as a subset shows that it loses to the rival's.

    With a rival of `NO_RIVAL`, all the points are scored at once. The first `sampled` of
    `work.rows` made the shape, so they say nothing for it.
    """
    options, work, count = search.options, search.work, search.state.count
    done, value, band = 0, 0.0, options.threshold
    stop = _PREEMPTIVE * (1 + by_contrast) * (_GROWTH if 0 < options.least_share < _RARE else 1)
    while done < count:
        stop = count if 2 * stop > count or rival < 0 else stop
        measure(search, shape, done, stop)
        expected = rival * stop / count
        if by_contrast:
            for i in range(sampled):
                work.distances[work.rows[i]] = math.inf
            value, band = _contrast(search, stop, rival)
            is_beaten = value <= _SHORTFALL * expected
        else:
            value += _call_msac(work.score, after(work.distances, done), stop - done, band)
            is_beaten = value < expected - _DEVIATIONS * math.sqrt(abs(expected))
        if is_beaten and stop < count:
            return 0.0, band
        done, stop = stop, _GROWTH * stop
    return value, band
