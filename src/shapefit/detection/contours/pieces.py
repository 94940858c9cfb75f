"""The table of pieces, and the one cost that every step lowers.

The cost is a description length, in nats (Rissanen, Modeling by shortest data description, 1978).
A piece of n points with variance v costs n/2 · log v, and a price for its kind. No variance
counts as less than the floor that the noise sets, so nothing is gained by fitting the noise.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import compiled, inlined
from ...jit.memory import Matrix, as_matrix, data_of, row_of
from ...jit.records import RecordType, record_dtype, viewer_of
from ...jit.scalars import larger, smaller
from ...jit.vectors import Vec, join, load, store
from .moments import (
    CURVE_SIZE,
    ELLIPSE,
    LINE,
    LOST_SHARE,
    MOMENTS_SIZE,
    centroid_of,
    combined,
    fit_curve,
    is_whole,
    mean_square,
    spread_of,
    squared_aspect,
)

Rows = NDArray[np.int64]
Chains = tuple[Rows, Rows]  # rows in order, and where each chain starts and stops among them

PARAMETERS = (2.0, 3.0, 5.0)  # of a line, a circle and an ellipse
# A line's price covers a break and two parameters. Noise passes each step up, χ² = 11 for one more
# parameter and 14 for two, once in a thousand times.
PRICES = (10.0, 15.5, 22.5)
BREAK_PRICE = 4.0  # the part of each that says where the piece starts
# An arc that touches two lines has one parameter, its radius, and its ends follow from that. So it
# is cheaper than the line that would cut the corner as closely.
FILLET_PRICE = 3.0
OFF_BAND = 4.5  # the cost of a point that is on no piece: that of one three deviations away
NOBODY = -1  # the owner of a point that is in no piece

_SURELY_ROUGH = 1.5  # times the white variance, which is only an estimate
_BLOB = 16.0  # times the floor: the spread of a run about ten deviations long
_BLOB_VARIANCE = 2.0  # times the floor: the least that one is charged, a little more than the noise
THINNEST = 16.0  # a curve's spread over its variance; with less it is a blob
_SCRAP = 8  # a piece this many times smaller is no reason to make the other's kind simpler
_SWAMPED = 16.0  # times its variance; a partner that brings more noise or waves is clutter
_LUCK = 1.5  # a piece that chose its own points may understate their variance by this factor
_HALF_PIXEL, _LONG_EDGE = 3.4, 290.0  # in variances of rounding; the second is of 17 pixels
# The squares that blurred corners add to a side along an axis: two pixels at each end, two rows
# away. In a short side they excuse no more than this share, or a fillet would pass for one.
_CORNERS, _CORNERS_SHARE = 170.0, 0.55
_BAND = 3.0  # deviations of the noise
# Form error is forgiven up to a multiple of the rough variance, and a share of the spread. A fit to
# an arc soaks up the slow waves, and one to a whole loop cannot.
_ARC_FORM_ERROR, _LOOP_FORM_ERROR = 3.0, 5.0
_ARC_SLIGHT, _LOOP_SLIGHT = 0.025**2, 0.035**2  # under 1% of a line's length; 3.5% of a radius


class Rules:
    """What a call asks for, and the noise of the chain at hand. All lengths are scaled."""

    line_price: float  # infinite for a kind that may not be used
    circle_price: float
    ellipse_price: float
    fillet_price: float
    seeks_objects: float  # one in `detect`, and zero in `segment`
    threshold: float  # zero if each piece gets its own
    rounding: float  # the variance that the coordinates' grid adds
    # Of one chain.
    step: float  # the usual distance from a point to the next
    blur: float  # the steps over which it was smoothed, as in a picture; or zero
    span: int  # the steps in which it advances well beyond its noise
    white: float  # the variance that neighbours do not share
    noise: float  # the whole variance
    floor: float
    weight: float  # the share of an independent measurement that each point brings
    stray_cost: float  # of a point that is in no piece


class Piece:
    """The head of a row of the table. Its moments and its curve follow."""

    kind: int
    count: int  # of points; zero once it is dropped or merged
    parent: int  # the piece that it was merged into, or itself
    first: int  # its place in its chain
    stop: int
    price: float
    variance: float  # of its distances, and at least the floor
    charged: float  # the variance that it pays for, which leaves out form error
    rough: float  # the part of the variance that is not white noise
    core: float  # the share of the variance that is not due to clutter in its band
    floor: float
    weight: float
    is_traced: int  # from local means, which tell its kind and its breaks better than points do
    outermost: float  # the largest squared distance of an inlier, as a share of the band's
    band: float  # the largest distance of an inlier


rules_at, _piece_at = viewer_of(RecordType(Rules)), viewer_of(RecordType(Piece))
_MOMENTS_AT = len(Piece.__annotations__)
_CURVE_AT = _MOMENTS_AT + MOMENTS_SIZE
PIECE_SIZE = _CURVE_AT + CURVE_SIZE
_ROW = np.dtype(
    [*record_dtype(Piece).descr, ("moments", float, MOMENTS_SIZE), ("curve", float, CURVE_SIZE)]
)


def make_rules(*members: float) -> Array:
    """From those that a call sets, in their order."""
    rules = np.zeros(len(Rules.__annotations__))
    rules[: len(members)] = members
    return rules


def pixel_of(rules: Array) -> float:
    """The step of the points' grid, or zero."""
    return math.sqrt(12 * rules[list(Rules.__annotations__).index("rounding")])


def named_columns(table: Array) -> NDArray[Any]:
    """The table of pieces as records, for Python."""
    return table.view(_ROW)[:, 0]


def deviations_of(table: Array) -> Array:
    """Of each piece's noise, without the clutter in its band; NaN once it is dropped."""
    columns = named_columns(table)
    variances = np.where(columns["count"] > 0, columns["variance"], np.nan)
    return np.asarray(np.sqrt(columns["core"] * variances))


def spreads_of(table: Array) -> Array:
    """For each piece, the mean squared distance of its points from their centroid."""
    counts, xx, yy = named_columns(table)["moments"][:, [0, 3, 5]].T
    return np.asarray((xx + yy) / counts.clip(1))


@inlined
def open_table(table: Any) -> Matrix:
    pieces: Matrix = as_matrix(data_of(table), table.shape[0], PIECE_SIZE)
    return pieces


@inlined
def piece_at(pieces: Matrix, index: int) -> Piece:
    piece: Piece = _piece_at(row_of(pieces, index))
    return piece


@inlined
def moments_at(pieces: Matrix, index: int) -> Vec:
    return load(row_of(pieces, index), _MOMENTS_AT, MOMENTS_SIZE)


@inlined
def curve_at(pieces: Matrix, index: int) -> Vec:
    return load(row_of(pieces, index), _CURVE_AT, CURVE_SIZE)


@inlined
def price_of(rules: Rules, kind: int) -> float:
    return join(rules.line_price, rules.circle_price, rules.ellipse_price)[kind]


@inlined
def _spare(count: float, kind: int) -> float:
    return count - join(PARAMETERS)[kind]


@inlined
def squared_band(rules: Rules, piece: Piece) -> float:
    """The largest squared distance of an inlier. Few points may understate their noise."""
    widened = _BAND * (1 + 2 / piece.count)
    given = rules.threshold * rules.threshold
    return given if given > 0 else widened * widened * piece.core * piece.variance


@inlined
def is_blob(pieces: Matrix, index: int) -> bool:
    return spread_of(moments_at(pieces, index)) < THINNEST * piece_at(pieces, index).variance


@compiled
def variance_of(moments: Vec, kind: int) -> tuple[Vec, float]:
    """The best curve of a kind, and the variance of the distances from it."""
    curve, least = fit_curve(moments, kind)
    spare = _spare(moments[0], kind)
    return curve, least * moments[0] / spare if spare > kind else math.inf


@inlined
def _misfit_cost(count: float, weight: float, ratio: float) -> float:
    """Of a variance this many times the usual. That points share their noise excuses a slight
    rise, but not a gross one."""
    return count / 2 * math.log(1 + weight * (ratio - 1))


@compiled
def cheapest(rules: Rules, moments: Vec, floor: float, weight: float) -> tuple[int, float]:
    """The kind that describes the points at the least cost, and that cost above the floor."""
    if spread_of(moments) < _BLOB * floor:  # any curve would only trace the noise
        ratio = larger(_BLOB_VARIANCE, variance_of(moments, LINE)[1] / floor)
        return LINE, rules.line_price + _misfit_cost(moments[0], weight, ratio)
    best, lowest = LINE, math.inf
    for kind in range(ELLIPSE + 1):
        price = price_of(rules, kind)
        if price < lowest:
            ratio = variance_of(moments, kind)[1] / floor
            cost = price + (_misfit_cost(moments[0], weight, ratio) if ratio > 1 else 0.0)
            if cost < lowest:
                best, lowest = kind, cost
    return best, lowest


@compiled
def set_fit(pieces: Matrix, index: int, moments: Vec, kind: int) -> None:
    """Make a piece the best curve of this kind, or drop it if there is none."""
    piece = piece_at(pieces, index)
    curve, variance = variance_of(moments, kind)
    store(row_of(pieces, index), _MOMENTS_AT, join(moments, curve))
    piece.kind, piece.variance = (
        kind,
        larger(variance, larger(piece.floor, LOST_SHARE * spread_of(moments))),
    )
    piece.count = int(moments[0]) if variance < math.inf else 0


@compiled
def start_piece(rules: Rules, pieces: Matrix, index: int, moments: Vec, kind: int) -> None:
    """Write a new piece, under the noise of the chain at hand."""
    piece = piece_at(pieces, index)
    piece.floor, piece.weight, piece.price = rules.floor, rules.weight, price_of(rules, kind)
    set_fit(pieces, index, moments, kind)
    piece.charged, piece.parent, piece.core, piece.is_traced = piece.variance, index, 1.0, 0
    waves = piece.variance - _SURELY_ROUGH * rules.white if rules.white > rules.rounding else 0.0
    piece.rough = larger(waves, rules.rounding)


@compiled
def form_allowance(rough: float, moments: Vec, curve: Vec, kind: int) -> float:
    """The mean square that is put down to form error, and so costs nothing.

    Noise that neighbours share grows slowly with the length of a piece, and a wrong shape's
    misfit grows fast. White noise is no sign of form error, and earns no allowance. An arc of an
    oblong ellipse has already spent it on bending to suit its points.
    """
    if is_whole(curve):
        return smaller(_LOOP_FORM_ERROR * rough, _LOOP_SLIGHT * spread_of(moments))
    roundness = squared_aspect(curve) if kind == ELLIPSE else 1.0
    share = roundness * roundness * roundness
    return smaller(share * _ARC_FORM_ERROR * rough, _ARC_SLIGHT * spread_of(moments))


@compiled
def lies_between_rows(rules: Rules, moments: Vec) -> bool:
    """A straight edge between two rows of pixels is marked in either or both, and seems to bow."""
    is_long = spread_of(moments) > _LONG_EDGE * rules.rounding
    across_axis = smaller(moments[3], moments[5])
    across_axis -= smaller(_CORNERS * rules.rounding, _CORNERS_SHARE * across_axis)
    misfit = smaller(variance_of(moments, LINE)[1], across_axis / moments[0])
    return rules.seeks_objects > 0 and is_long and misfit < _HALF_PIXEL * rules.rounding


@inlined
def _pooled(first: Piece, second: Piece, of_first: float, of_second: float) -> float:
    return (first.count * of_first + second.count * of_second) / (first.count + second.count)


@compiled
def _recharged(
    pieces: Matrix, index: int, partner: Piece, curve: Vec, allowance: float
) -> tuple[float, float]:
    """The variance that a piece would pay for under another curve, and the rise in its cost."""
    piece = piece_at(pieces, index)
    misfit = larger(mean_square(moments_at(pieces, index), curve), piece.floor)
    charged = larger(misfit - allowance, smaller(misfit, piece.charged))
    # To fit as well as before costs nothing, and the partner's noise may be the truer measure.
    usual = larger(piece.variance, smaller(partner.variance, _LUCK * piece.variance))
    rise = smaller(charged / piece.charged, larger(misfit / usual, 1.0))
    return charged, _misfit_cost(float(piece.count), piece.weight, rise)


@compiled
def merge_gain(rules: Rules, pieces: Matrix, a: int, b: int) -> tuple[int, float, float]:
    """The best kind for two pieces together, what it saves, and the variance it would pay for.

    Each part is charged for its own misfit, so that a long piece cannot hide a short one.
    """
    first, second = piece_at(pieces, a), piece_at(pieces, b)
    moments = combined(moments_at(pieces, a), moments_at(pieces, b))
    lost = LOST_SHARE * spread_of(moments)
    roughest = _SWAMPED * smaller(first.variance, second.variance)
    rough = smaller(_pooled(first, second, first.rough, second.rough), roughest)
    large, small = (first, second) if first.count > second.count else (second, first)
    shift = centroid_of(moments_at(pieces, a)) - centroid_of(moments_at(pieces, b))
    if shift @ shift < spread_of(moments) and lies_between_rows(rules, moments):  # side by side
        return LINE, small.price, large.charged
    best, most, charged = LINE, -math.inf, 0.0
    for kind in range(large.kind if large.count > _SCRAP * small.count else LINE, ELLIPSE + 1):
        gain = first.price + second.price - price_of(rules, kind)
        if gain > most and gain > 0:
            curve, variance = variance_of(moments, kind)
            allowance = form_allowance(rough, moments, curve, kind) + lost
            if variance < _SWAMPED * (large.variance + allowance):
                of_first, first_rise = _recharged(pieces, a, second, curve, allowance)
                of_second, second_rise = _recharged(pieces, b, first, curve, allowance)
                gain -= first_rise + second_rise
                if gain > most:
                    best, most, charged = kind, gain, _pooled(first, second, of_first, of_second)
    return best, most, charged


@compiled
def merge(rules: Rules, pieces: Matrix, a: int, b: int, kind: int, charged: float) -> None:
    """Piece a takes over piece b."""
    first, second = piece_at(pieces, a), piece_at(pieces, b)
    first.rough = _pooled(first, second, first.rough, second.rough)
    first.charged, first.price = charged, price_of(rules, kind)
    set_fit(pieces, a, combined(moments_at(pieces, a), moments_at(pieces, b)), kind)
    second.count, second.parent = 0, a
