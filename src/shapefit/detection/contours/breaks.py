"""Put the breaks between the pieces of a chain at the right points, and find rounded corners."""

import math

from ...jit.compiler import compiled, inlined
from ...jit.memory import Floats, Matrix
from ...jit.scalars import larger, smaller
from ...jit.vectors import Vec, join, norm, unit
from .moments import LINE, fit_curve, moments_of, origin_of, point_at, squared_distance, wedge
from .pieces import Rules, curve_at, piece_at, squared_band

_OUTSIDE = 1.5  # of the squared band: a point beyond this is simply not on the piece

_OFF_BAND = 4.5  # the cost of a point that is on no piece: that of one three deviations away
_FEWEST_IN_FILLET = 6
_FILLET_REACH = 16  # points of each line that take part, beside as many as lie between them
_FILLET_ROUNDS = 3  # the lines are refitted in between, since they may have held part of the arc
_GOLDEN, _GOLDEN_STEPS = (math.sqrt(5) - 1) / 2, 12  # to 0.3% of the longest radius


@compiled
def slide(rules: Rules, path: Floats, pieces: Matrix, a: int, b: int) -> None:
    """Move the end of piece a and the start of the next, b, to where the points agree best."""
    early, late = piece_at(pieces, a), piece_at(pieces, b)
    low, high = (early.first + early.stop + 1) // 2, (late.first + late.stop) // 2
    early_curve, late_curve = curve_at(pieces, a), curve_at(pieces, b)
    band = larger(squared_band(rules, early), squared_band(rules, late))
    # The least misfit so far, if the last point is on piece a, on neither, or on piece b.
    on_early, on_neither, on_late, stop = 0.0, 0.0, 0.0, low
    early.stop, late.first = low, low
    for i in range(low, high):
        point = point_at(path, i)
        on_early += smaller(_OUTSIDE * band, squared_distance(early_curve, point)) - band
        on_late += smaller(_OUTSIDE * band, squared_distance(late_curve, point)) - band
        if on_early < on_neither:
            on_neither, stop = on_early, i + 1
        if on_neither < on_late:
            on_late, early.stop, late.first = on_neither, stop, i + 1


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
    for step in range(_GOLDEN_STEPS):
        tangent = shortest + longest - best if step else _GOLDEN * longest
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
    cost = (high - low) * _OFF_BAND
    for k in range(a, c + 1):
        piece, curve = piece_at(pieces, k), curve_at(pieces, k)
        for i in range(larger(piece.first, low), smaller(piece.stop, high)):
            cost += (
                rules.weight * squared_distance(curve, point_at(path, i)) / variances - _OFF_BAND
            )
        cost += piece.price if a < k < c else 0.0
    return cost


@compiled
def find_fillet(rules: Rules, path: Floats, pieces: Matrix, a: int, c: int) -> bool:
    """Whether a tangent arc between the lines a and c costs less than what lies there now.

    If so, the lines end where it touches them.
    """
    early, late = piece_at(pieces, a), piece_at(pieces, c)
    reach = _FILLET_REACH + late.first - early.stop
    low, high = larger(early.stop - reach, early.first), smaller(late.first + reach, late.stop)
    lowest, is_found = _present_cost(rules, path, pieces, a, c, low, high), False
    first, second = curve_at(pieces, a), curve_at(pieces, c)
    for _ in range(_FILLET_ROUNDS):
        misfit, start, stop = _best_fillet(path, low, high, first, second)
        if (
            stop - start < _FEWEST_IN_FILLET
            or smaller(start - early.first, late.stop - stop) < _FEWEST_IN_FILLET
        ):
            break
        cost = rules.fillet_price + rules.weight * misfit / (early.variance + late.variance)
        if cost < lowest:
            early.stop, late.first, lowest, is_found = start, stop, cost, True
        first = fit_curve(moments_of(path, early.first, start), LINE)[0]
        second = fit_curve(moments_of(path, stop, late.stop), LINE)[0]
    return is_found
