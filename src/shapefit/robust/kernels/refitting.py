"""Local optimisation (Chum, Matas and Kittler, 2003): refit a hypothesis to its own inliers."""

import math

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, copy, scratch
from ...jit.scalars import larger, smaller
from .estimator import is_allowed, measure, refit
from .scoring import NO_RIVAL, chance_within, score, tally
from .state import Search

_MOST_REFITTED = 256  # inliers; they place a shape to a small part of its noise
_CLUTTERED = 0.25  # of the points in a band; a good shape's flanks hold fewer
_ROUNDS = 20  # each must gain `_PROGRESS`, so few are ever taken
_BAND_ROUNDS = 30  # a piece of a shape grows over the rest by a tenth or so a round
_PROGRESS = 0.015  # less change than this share ends the rounds
_DROWNED = 0.6  # a band with a greater share of clutter would grow for ever
_LOPSIDED = 3.0**2  # flanks that differ by three deviations of a count hold more than clutter
_BEND = 2.5  # a ring's outer flank is the larger: they lie 1.5 bands off a radius of 0.6 spreads
_PATIENCE = 3  # rounds for which a drowned band may go without gaining points
OUTGROWN = 2.5  # times the widest band that is scored, which holds only the core of the noise
_NORMAL_QUANTILE = 2.78  # with 0.27% on one side
_STUDENT = 2.5, 10.0  # a series in 1 / spare, within 5% of Student's quantile from three spare
_LEAST_KEPT = 0.25  # of the squares; the flanks' count is noisy, so a band at most halves a round
_KEPT_VARIANCE = 0.973  # of normal noise, within three deviations


@compiled
def climb(search: Search, shape: Floats, by_contrast: bool) -> tuple[float, float]:
    """Refit while the score rises. Return it with its band; zero if the limits reject the shape.

    It begins with twice the band, which a rough hypothesis needs in order to grow.
    """
    size = search.estimator.size
    trial, widening, value, band, is_measured = scratch(size), 2.0, 0.0, 0.0, False
    for _ in range(_ROUNDS):
        if not is_measured:
            value, band = score(search, shape, by_contrast, NO_RIVAL, 0)
        copy(shape, trial, size)
        new_value, new_band = 0.0, band
        if refit(search, widening * band, _MOST_REFITTED, trial):
            if is_allowed(search, trial):
                new_value, new_band = score(search, trial, by_contrast, NO_RIVAL, 0)
            elif widening == 1:
                return 0.0, band  # it only leans on a shape that the limits exclude
        has_grown, is_measured = new_value > (1 + _PROGRESS) * value, new_value > value
        if is_measured:
            value, band = new_value, new_band
            copy(trial, shape, size)
        if not has_grown and widening == 1:
            break
        widening = widening if has_grown else 1.0
    return value, band


@inlined
def is_cluttered(search: Search, band: float) -> bool:
    """Whether the flanks of the shape that was last measured hold much, as a rough one's do."""
    inside, _, above, below = tally(search, band)
    return above + below > _CLUTTERED * inside


@inlined
def three_sigma(codimension: int, spare: float) -> float:
    """The distance, in deviations, within which 99.73% of normal noise lies.

    It is Wilson and Hilferty's quantile of χ, widened like Student's t for so many spare residuals.
    """
    v = 2 / (9 * codimension)
    root = 1 - v + _NORMAL_QUANTILE * math.sqrt(v)
    widening = 1 + (_STUDENT[0] + _STUDENT[1] / spare) / spare
    return math.sqrt(codimension * root * root * root) * widening


@inlined
def _noise_band(search: Search, band: float) -> tuple[float, float, bool]:
    """The band that the points within this one call for, their excess over clutter, and whether
    clutter drowns them. Clutter is as dense as in the flanks, unless one of them holds a rival."""
    rows, chance = search.estimator.codimension, chance_within(search, 2.0)
    inside, squares, above, below = tally(search, band)
    clutter = (above + below) * chance / (1 - chance)
    search.state.is_signed |= below > 0
    own = search.estimator.is_curved * (search.estimator.dimension - rows)
    uneven = abs(above - below) - _BEND * own * band / search.state.spread * (above + below)
    if search.state.is_signed and uneven * abs(uneven) > _LOPSIDED * (above + below):
        clutter = 2 * smaller(above, below)
    if clutter > _DROWNED * inside:
        return band, inside - clutter, True
    squares = larger(squares - clutter * rows / (rows + 2), _LEAST_KEPT * squares)
    spare = larger((inside - clutter) * rows - search.estimator.freedom, 1.0)
    deviation = band * math.sqrt(squares / spare / _KEPT_VARIANCE)
    return three_sigma(rows, spare) * deviation, inside - clutter, False


@inlined
def refit_with_band(search: Search, shape: Floats, band: float) -> float:
    """Alternate the fit and its three-sigma band until both settle, and return the band.

    It is zero if the band outgrows `options.widest`, drowns, or the limits reject the shape.
    """
    options, excess, most, idle, is_drowned = search.options, 0.0, 0.0, 0, True
    narrowest = larger(options.narrowest, search.state.roundoff)
    for _ in range(_BAND_ROUNDS):
        is_moved = refit(search, band, _MOST_REFITTED, shape)
        measure(search, shape, 0, search.state.count)
        old_band, old_excess = band, excess
        for _ in range(2):  # which costs less than a refit
            band, excess, is_drowned = _noise_band(search, band)
            band = larger(band, narrowest)
        idle, most = idle + 1 if is_drowned and excess <= most else 0, larger(most, excess)
        if band > OUTGROWN * options.widest or idle == _PATIENCE or search.state.is_stopped:
            return 0.0
        is_steady = abs(excess - old_excess) <= _PROGRESS * excess or not is_moved
        if abs(band - old_band) <= _PROGRESS * band and is_steady:
            break
    return band if not is_drowned and is_allowed(search, shape) else 0.0
