"""Find rounded corners: arcs that touch a line on each side.

A short arc is hard to tell from the line that cuts its corner, and its ends are hard to place.
Tangency settles both, since it leaves only the radius to be found.
"""

import math

from ....golden import GOLDEN
from ....jit.compiler import compiled, inlined
from ....jit.memory import Floats, Matrix, after, copy, row_of
from ....jit.scalars import larger, smaller
from ....jit.vectors import Vec, join, norm, store, unit
from ..moments import (
    CIRCLE,
    LINE,
    fit_curve,
    moments_of,
    origin_of,
    point_at,
    squared_distance,
    wedge,
)
from ..pieces import (
    BREAK_PRICE,
    OFF_BAND,
    PIECE_SIZE,
    Rules,
    curve_at,
    piece_at,
    set_fit,
    squared_band,
    start_piece,
)

_FEWEST_IN_FILLET = 6  # points, and as many in each line
_MOST_IN_CORNER = 2  # pieces that one fillet may replace
_FILLET_REACH = 16  # points of each line that take part, beside as many as lie between them
_FILLET_ROUNDS = 3  # the lines are refitted in between, since they may have held part of the arc
_GOLDEN_STEPS = 2.6  # steps for each nat of the count of points


@compiled
def _fillet_misfit(
    path: Floats, low: int, high: int, corner: Vec, arms: Vec, tangent: float
) -> tuple[float, int, int]:
    """The sum of squared distances from a corner that is rounded over this length of each arm,
    and how many of the points lie before the arc and after it."""
    back, ahead = join(arms[0], arms[1]), join(arms[2], arms[3])
    center = (back + ahead) * (tangent / (1 + back @ ahead))
    radius = abs(wedge(back, center))
    total, before, beyond = 0.0, 0, 0
    for i in range(low, high):
        offset = point_at(path, i) - corner
        along_back, along_ahead = offset @ back, offset @ ahead
        if larger(along_back, along_ahead) <= tangent:
            distance = norm(offset - center) - radius
        elif along_back > along_ahead:
            distance, before = wedge(back, offset), before + 1
        else:
            distance, beyond = wedge(ahead, offset), beyond + 1
        total += distance * distance
    return total, before, beyond


@inlined
def _corner_of(first: Vec, second: Vec) -> tuple[Vec, Vec]:
    """Where two lines meet, and the directions from there toward their points."""
    back, ahead = join(first[6], -first[5]), join(second[6], -second[5])
    start, end = origin_of(first), origin_of(second)
    corner = start + back * (wedge(end - start, ahead) / wedge(back, ahead))
    return corner, join(unit(start - corner), unit(end - corner))


@inlined
def _best_fillet(
    path: Floats, low: int, high: int, first: Vec, second: Vec
) -> tuple[float, int, int]:
    """By golden section. Gives the misfit, and where the arc starts and stops."""
    corner, arms = _corner_of(first, second)
    shortest = 0.0
    longest = smaller(norm(point_at(path, low) - corner), norm(point_at(path, high - 1) - corner))
    best, lowest, before, beyond = 0.0, math.inf, 0, 0
    # The steps bring the radius to within a fraction of the points' spacing.
    for step in range(int(_GOLDEN_STEPS * math.log(float(high - low)))):
        tangent = shortest + longest - best if step else GOLDEN * longest
        misfit, on_first, on_second = _fillet_misfit(path, low, high, corner, arms, tangent)
        worse = tangent
        if misfit < lowest:
            worse, best, lowest, before, beyond = best, tangent, misfit, on_first, on_second
        shortest, longest = (worse, longest) if worse < best else (shortest, worse)
    return lowest, low + before, high - beyond


@inlined
def _present_cost(
    rules: Rules, path: Floats, pieces: Matrix, a: int, c: int, low: int, high: int
) -> float:
    """Of the points from low to high, and of the pieces between a and c."""
    variances = piece_at(pieces, a).variance + piece_at(pieces, c).variance
    cost = (high - low) * OFF_BAND
    for k in range(a, c + 1):
        piece, curve = piece_at(pieces, k), curve_at(pieces, k)
        for i in range(larger(piece.first, low), smaller(piece.stop, high)):
            cost += rules.weight * squared_distance(curve, point_at(path, i)) / variances - OFF_BAND
        cost += piece.price if a < k < c else 0.0
    return cost


@inlined
def _find_fillet(rules: Rules, path: Floats, pieces: Matrix, a: int, c: int) -> bool:
    """Whether a tangent arc between the lines a and c costs less than what lies there now.

    If so, the lines end where it touches them.
    """
    early, late = piece_at(pieces, a), piece_at(pieces, c)
    reach = _FILLET_REACH + late.first - early.stop
    low, high = larger(early.stop - reach, early.first), smaller(late.first + reach, late.stop)
    lowest, is_found = _present_cost(rules, path, pieces, a, c, low, high), False
    first, second = curve_at(pieces, a), curve_at(pieces, c)
    price = rules.fillet_price + (BREAK_PRICE if c == a + 1 else 0.0)
    for _ in range(_FILLET_ROUNDS):
        misfit, start, stop = _best_fillet(path, low, high, first, second)
        if (
            stop - start < _FEWEST_IN_FILLET
            or smaller(start - early.first, late.stop - stop) < _FEWEST_IN_FILLET
        ):
            break
        cost = price + rules.weight * misfit / (early.variance + late.variance)
        if cost < lowest:
            early.stop, late.first, lowest, is_found = start, stop, cost, True
        first = fit_curve(moments_of(path, early.first, start), LINE)[0]
        second = fit_curve(moments_of(path, stop, late.stop), LINE)[0]
    return is_found


@inlined
def _are_longest(pieces: Matrix, a: int, c: int) -> bool:
    """Whether no line between these two is longer than either."""
    shorter = smaller(piece_at(pieces, a).count, piece_at(pieces, c).count)
    for k in range(a + 1, c):
        if piece_at(pieces, k).kind == LINE and piece_at(pieces, k).count > shorter:
            return False
    return True


@compiled
def _trim(rules: Rules, path: Floats, pieces: Matrix, index: int, spare: Floats) -> None:
    """Refit a piece whose ends have moved to those of its points that are in its band."""
    piece, curve, count = piece_at(pieces, index), curve_at(pieces, index), 0
    band = squared_band(rules, piece)
    for i in range(piece.first, piece.stop):
        store(spare, 2 * count, point_at(path, i))
        count += squared_distance(curve, point_at(path, i)) <= band
    set_fit(pieces, index, moments_of(spare, 0, count), piece.kind)


@inlined
def _line_beyond_fillet(rules: Rules, path: Floats, pieces: Matrix, line: int, stop: int) -> int:
    """The line to which a fillet leads from this piece, or else this piece."""
    if piece_at(pieces, line).kind == LINE:
        for other in range(smaller(line + _MOST_IN_CORNER + 1, stop - 1), line, -1):
            is_fit = piece_at(pieces, other).kind == LINE and _are_longest(pieces, line, other)
            if is_fit and _find_fillet(rules, path, pieces, line, other):
                return other
    return line


@inlined
def round_corners(rules: Rules, path: Floats, pieces: Matrix, count: int, spare: Floats) -> int:
    """Put fillets between lines, and give the new count. The table must have room for twice it."""
    source, kept = count, 0
    copy(pieces.data, after(pieces.data, source * PIECE_SIZE), count * PIECE_SIZE)
    while source < 2 * count:
        other = _line_beyond_fillet(rules, path, pieces, source, 2 * count)
        copy(row_of(pieces, source), row_of(pieces, kept), PIECE_SIZE)
        if other > source:
            _trim(rules, path, pieces, kept, spare)
            _trim(rules, path, pieces, other, spare)
            arc = piece_at(pieces, kept + 1)
            arc.first, arc.stop = piece_at(pieces, kept).stop, piece_at(pieces, other).first
            start_piece(rules, pieces, kept + 1, moments_of(path, arc.first, arc.stop), CIRCLE)
            arc.price, kept = rules.fillet_price, kept + 1
        source, kept = larger(other, source + 1), kept + 1
    return kept
