"""Cut one chain into the pieces that cost least, by dynamic programming.

Breaks are tried only between *blocks*: runs that are straight within the noise, found by cutting
at the point farthest from the chord (Ramer, 1972; Douglas and Peucker, 1973). A start that has
fallen behind by more than any price can never win again (Killick, Fearnhead and Eckley, 2012),
and only the best few of the others are kept, so the time is linear.
"""

from ....jit.compiler import compiled, inlined
from ....jit.memory import Floats, Integers, Matrix, copy, row_of, scratch_integers, scratch_matrix
from ....jit.scalars import larger, smaller
from ....jit.vectors import Vec, components, join, load, norm, store
from ..moments import MOMENTS_SIZE, combined, least_variance, moments_of, point_at, wedge
from ..pieces import PRICES, Rules, cheapest, piece_at

# The care that is taken: to find only the long pieces, also the corners, or also tangent breaks.
GLANCE, COARSE, FINE = range(3)

_LONGEST_BLOCK = 96  # a long run may hold a slight bend that its variance does not show
_FINE_BLOCK, _FINE_BLOCKS = 10, 128  # points and blocks, to place a break that shows no corner
_STRAIGHT = 1.2  # a block's variance, over that of the noise
_COARSE = 2.5  # times as much, where only corners are sought
_FINE_BEAM, _COARSE_BEAM = 8, 2  # grown starts that are kept
_YOUNG = 8  # points: too few to show what an ellipse would cost
_MOST_STARTS = _FINE_BEAM + _YOUNG
_DEEPEST = _LONGEST_BLOCK + 64  # cuts that may wait: halvings, and then one for each point
_LEAP, _SUDDEN = 8.0, 4.0  # times the usual step, and one beside it: far walls are sparse
JUMP_PRICE = 6.0  # to go on beyond one: less than a line's, and more than two save as an arc
_DEAREST = max(PRICES)
# A start is a row: the moments of its points, the first of them, and the cost before and with them.
_FIRST, _BEFORE, _TOTAL = range(MOMENTS_SIZE, MOMENTS_SIZE + 3)
_STRAY = -1


@inlined
def is_leap(rules: Rules, path: Floats, start: int, end: int) -> bool:
    step = point_at(path, end) - point_at(path, start)
    return step @ step > (_LEAP * rules.step) ** 2


@inlined
def _next_jump(rules: Rules, path: Floats, first: int, count: int) -> int:
    """Where the chain next leaps suddenly, as from an object to the wall behind it. The clusters on
    the two sides would pass for one straight block."""
    for i in range(first + 1, count):
        if is_leap(rules, path, i - 1, i):
            start, end = point_at(path, i - 1), point_at(path, i)
            before = norm(start - point_at(path, larger(i - 2, 0)))
            beyond = norm(point_at(path, smaller(i + 1, count - 1)) - end)
            if norm(end - start) > _SUDDEN * smaller(before, beyond):
                return i
    return count


@inlined
def _cut_of(path: Floats, first: int, stop: int, limit: float, shortest: int, longest: int) -> int:
    """Where to cut a run of points, or `stop` if it is a block."""
    count = stop - first
    if count > longest or count <= shortest:
        return stop if count <= shortest else first + count // 2
    start = point_at(path, first)
    chord = point_at(path, stop - 1) - start
    sums, farthest, most = join(0.0, 0.0, 0.0, 0.0, 0.0), first + count // 2, 0.0
    for i in range(first + 1, stop):
        offset = point_at(path, i) - start
        sums = sums + join(offset, offset[0] * offset, offset[1] * offset[1])
        height = abs(wedge(chord, offset))
        farthest, most = i if height > most else farthest, larger(most, height)
    x, y, xx, xy, yy = components(sums / float(count))
    if least_variance(xx - x * x, xy - x * y, yy - y * y) * count <= limit * (count - 2):
        return stop
    farthest = farthest if farthest < stop - 1 else stop - 2
    apex = point_at(path, farthest)  # it stays with its nearer neighbour, which parts a jump
    is_late = norm(apex - point_at(path, farthest - 1)) < norm(point_at(path, farthest + 1) - apex)
    return farthest + is_late


@inlined
def _weakest(starts: Matrix, count: int, beam: int) -> int:
    """The dearest of the grown starts, which come first, if there are too many of them."""
    weakest, grown = 0, 0
    while grown < count and starts[grown, 0] >= _YOUNG:
        weakest = grown if starts[grown, _TOTAL] > starts[weakest, _TOTAL] else weakest
        grown += 1
    return weakest if grown > beam or count == _MOST_STARTS else -1


@inlined
def _extend(rules: Rules, starts: Matrix, count: int, block: Vec, cost: float) -> tuple[int, float]:
    """Add a block to each start. Gives the first point of the best last piece, and the cost."""
    best, lowest = _STRAY, cost + block[0] * rules.stray_cost
    for k in range(count):
        start = row_of(starts, k)
        moments = combined(load(start, 0, MOMENTS_SIZE), block) if k < count - 1 else block
        store(start, 0, moments)
        start[_TOTAL] = start[_BEFORE] + cheapest(rules, moments, rules.floor, rules.weight)[1]
        if start[_TOTAL] < lowest:
            best, lowest = int(start[_FIRST]), start[_TOTAL]
    return best, lowest


@inlined
def _prune(starts: Matrix, count: int, cost: float, beam: int) -> int:
    doomed, kept = _weakest(starts, count, beam), 0
    for k in range(count):
        if k != doomed and (starts[k, 0] < _YOUNG or starts[k, _TOTAL] < cost + _DEAREST):
            copy(row_of(starts, k), row_of(starts, kept), starts.columns)
            kept += 1
    return kept


@inlined
def _trace_back(trail: Integers, count: int, pieces: Matrix) -> int:
    """At the end of each block the trail holds where its piece starts; below zero if it strays."""
    found, stop = 0, count
    while stop > 0 and found < pieces.rows:
        first = trail[stop - 1]
        if first >= 0:
            piece_at(pieces, found).first, piece_at(pieces, found).stop = first, stop
            found += 1
        stop = first if first >= 0 else -1 - first
    for k in range(found // 2):
        early, late = piece_at(pieces, k), piece_at(pieces, found - 1 - k)
        early.first, late.first = late.first, early.first
        early.stop, late.stop = late.stop, early.stop
    return found


@compiled
def partition(
    rules: Rules, path: Floats, count: int, care: int, trail: Integers, pieces: Matrix
) -> int:
    """Write the `first` and `stop` of each piece, and return how many there are.

    It gives up once they fill the table.
    """
    beam, limit = _FINE_BEAM, larger(_STRAIGHT * rules.noise, rules.floor)
    longest = smaller(larger(count // _FINE_BLOCKS, _FINE_BLOCK), _LONGEST_BLOCK)
    if care != FINE:
        longest, beam, limit = _LONGEST_BLOCK, _COARSE_BEAM, _COARSE * limit
    # A run that does not advance beyond the noise has no shape to be cut by.
    shortest = larger(rules.span // 2, _YOUNG if care == GLANCE else 0)
    starts, cuts = scratch_matrix(_MOST_STARTS, _TOTAL + 1), scratch_integers(_DEEPEST)
    first, depth, active, cost = 0, -1, 0, 0.0
    while first < count:
        if depth < 0:
            depth, cuts[0] = 0, _next_jump(rules, path, first, count)
            for k in range(active):
                starts[k, _BEFORE] += JUMP_PRICE
        stop = _cut_of(path, first, cuts[depth], limit, shortest, longest)
        if stop < cuts[depth]:
            depth += 1
            cuts[depth] = stop
            continue
        starts[active, _FIRST], starts[active, _BEFORE] = float(first), cost
        origin, cost = _extend(rules, starts, active + 1, moments_of(path, first, stop), cost)
        trail[stop - 1] = origin if origin != _STRAY else -1 - first
        first, depth, active = stop, depth - 1, _prune(starts, active + 1, cost, beam)
    return _trace_back(trail, count, pieces)
