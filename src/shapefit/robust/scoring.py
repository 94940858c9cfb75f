"""How good a hypothesis is, with a threshold and without, and which threshold suits it.

With one, the score is MSAC's (Torr and Zisserman, 2000). Without, it is a contrario: the log of
how unlikely clutter is to put as many points in a band, at the band that makes this least
likely (Moisan and Stival, 2004).
"""

import math
from collections.abc import Callable

from ..jit.calls import caller
from ..jit.compiler import compiled, inlined
from ..jit.memory import Floats, after, bits_of, clear, float_from_bits, scratch_integers
from ..jit.scalars import larger, smaller
from ..jit.types import FLOAT, FLOATS, INT, tuple_of
from ..jit.vectors import accumulate, choose
from .hypotheses import Arena, measure
from .pool import Hunt

_BINS = 100  # of half an octave
_MARGIN = 1.5  # blurring thins the clutter at its edges; a shape must beat this many times it


TALLY = tuple_of(FLOAT, 2)(FLOATS, INT, FLOAT)
_call_tally: Callable[..., tuple[float, float]] = caller(TALLY)


def tally_routine(distances: Floats, count: int, band: float) -> tuple[float, float]:
    """Compiled apart from the search, as the only loop there that gains by vectorising."""
    inside, squares, inverse = 0.0, 0.0, 1 / band
    for i in range(count):
        square = (distances[i] * inverse) * (distances[i] * inverse)
        inside = accumulate(inside, choose(square <= 1, 1.0, 0.0))
        squares = accumulate(squares, choose(square <= 1, square, 0.0))
    return inside, squares


@inlined
def tally(arena: Arena, start: int, count: int, band: float) -> tuple[float, float]:
    """How many of these distances lie within the band, and their sum of squares in its units."""
    return _call_tally(arena.hunt.tally, after(arena.distances, start), count, band)


@inlined
def finest_band(hunt: Hunt) -> float:
    """On a grid many distances are exactly zero, but each point stands for a whole cell."""
    return larger(hunt.grid / 2, 8 * hunt.rounding + 1e-300)


@compiled
def _clutter_within(arena: Arena, band: float, blurred: int, is_final: bool) -> float:
    """The chance that clutter lies within the band, erring high."""
    inside = tally(arena, arena.hunt.count, blurred, band)[0]
    # The best of many hypotheses tends to be one whose background is thin by luck.
    luck = 3 + 2 * math.sqrt(inside) if is_final else 1.0
    return _MARGIN ** smaller(arena.hunt.codimension, 3) * (inside + luck) / blurred


@inlined
def _evidence(arena: Arena, count: int, blurred: int, free: int) -> tuple[float, float]:
    """The best Chernoff bound over the bands, and its band. `free` points fit by construction."""
    hunt, histogram = arena.hunt, scratch_integers(_BINS + 1)
    finest = finest_band(hunt)
    first = bits_of(finest) >> 51
    widest = bits_of(2 * hunt.reach) >> 51
    bins = smaller(larger(widest - first, 0) + 1, _BINS)
    first = larger(first, widest - bins + 1)
    clear(histogram, bins + 1)
    for i in range(count):
        histogram[smaller(larger((bits_of(abs(arena.distances[i])) >> 51) - first, 0), bins)] += 1
    near = wide = hunt.density
    if near == 0:  # around a small shape, clutter grows faster than the band widens
        near = _clutter_within(arena, hunt.reach, blurred, count == hunt.count)
        wide = _clutter_within(arena, 3 * hunt.reach, blurred, count == hunt.count)
        wide = larger(near, wide / 3.0**hunt.codimension)
    best, band, inside, others = 0.0, hunt.reach, -free, count - free
    for k in range(bins):
        inside += histogram[k]
        if histogram[k] == 0 or inside <= 0:
            continue
        edge = float_from_bits((first + k + 1) << 51)
        chance, share = wide if edge > hunt.reach else near, inside / others
        for _ in range(hunt.codimension):
            chance *= (edge + hunt.grid / 2) / hunt.reach  # a band can straddle rows of a grid
        if (share - chance) * (share - chance) * others > best * chance * (
            1 - chance
        ) and share > chance:
            evidence = inside * math.log(share / larger(chance, 1e-300))
            if inside < others:
                evidence += (others - inside) * math.log((1 - share) / (1 - chance))
            if evidence > best:
                best, band = evidence, edge
    return best, band


@compiled
def score(arena: Arena, state: Floats, rival: float) -> tuple[float, float]:
    """The score and its band; zero as soon as part of the pool shows that it loses to `rival`.

    With a `rival` of zero or more, the hypothesis must be that of the sample in `arena.rows`.
    """
    hunt = arena.hunt
    done, blurred, value, band = 0, 0, 0.0, hunt.given
    stop = hunt.count if rival < 0 else 64 if hunt.given > 0 else 128
    while done < hunt.count:
        stop = hunt.count if 2 * stop > hunt.count else stop
        measure(arena, state, done, stop)
        expected = rival * stop / hunt.count
        if hunt.given > 0:
            inside, squares = tally(arena, done, stop - done, hunt.given)
            value += inside - squares
            is_beaten = value < expected - 2.5 * math.sqrt(abs(expected))
        else:
            more = hunt.background if stop == hunt.count else smaller(stop, hunt.background)
            if hunt.density == 0 and more > blurred:
                measure(arena, state, hunt.count + blurred, hunt.count + more)
            blurred, free = more, 0
            for i in range(hunt.sample_size):
                free += stop < hunt.count and arena.rows[i] < stop
            if stop == hunt.count:
                free = larger(hunt.sample_size, hunt.freedom // hunt.codimension)
            value, band = _evidence(arena, stop, blurred, free)
            is_beaten = value < larger(stop / 128, 0.4 * expected)
        if is_beaten and stop < hunt.count:
            return 0.0, band
        done, stop = stop, 4 * stop
    return value, band


@compiled
def three_sigma_band(arena: Arena, band: float) -> float:
    """The band that keeps 99.73% of normal noise, judged by the distances within `band`.

    The clutter among them is taken to be as dense as that just outside.
    """
    hunt, rows = arena.hunt, arena.hunt.codimension
    inside, squares = tally(arena, 0, hunt.count, band)
    flank = tally(arena, 0, hunt.count, 2 * band)[0] - inside
    clutter = smaller(flank / (2.0**rows - 1), 0.6 * inside)
    if inside > 50 and clutter == 0.6 * inside:  # mostly clutter: a wider band would never stop
        return larger(0.8 * band, finest_band(hunt))
    squares = larger(squares - clutter * rows / (rows + 2), 0.2 * squares)
    spare = larger((inside - clutter) * rows - hunt.freedom, 1.0)
    # The quantile of χ by Wilson and Hilferty, widened like Student's t for few points.
    quantile = math.sqrt(rows * (1 - 2 / (9 * rows) + 2.85 * math.sqrt(2 / (9 * rows))) ** 3)
    quantile *= 1 + 4 / spare + 16 / (spare * spare)
    least = larger(smaller(1.05 * hunt.grid, hunt.reach / 2), finest_band(hunt))
    return larger(quantile * band * math.sqrt(squares / spare / 0.973), least)
