"""Cut the profile of a turned part into lines and arcs, by dynamic programming (Bellman, 1961).

A profile has rows of (r, h): the distance from the axis, and the height along it.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.neighbours import tree_of
from ..found import Rows
from ..points import grouped
from .recutting import FEWEST, PLACING, price

KINDS = ("plane", "cylinder", "cone", "torus")
FREEDOMS = np.array([2, 2, 3, 4])  # of each, given the axis, with one for where it ends
NARROWEST = 10  # noises; a shorter piece is a blob, which any kind fits

_STEPS = 16  # places in a reach where a piece may end
_WIDEST = 5  # reaches; a wider face grows from seeds
_LINKS = 16  # enough to leave no gap in a curve
_ON_CURVE = 0.25  # reaches, within which a curve has those; other points scatter far more thinly
_LUCKIEST = 0.75  # of the noise's variance: a piece gains nothing by being sharper
_ROUNDS = 2  # of the arc's fit; the first is Kåsa's, which is biased on so short an arc


def components(nearest: Rows, lengths: Array) -> tuple[Any, list[Rows]]:
    """The graph with these links from each row, and its parts that could hold two pieces."""
    from scipy.sparse import csgraph, csr_array

    # SciPy 1.13 finds paths only with 32-bit indices.
    starts = np.arange(len(nearest) + 1, dtype=np.int32) * nearest.shape[1]
    links = csr_array(
        (lengths.ravel(), nearest.astype(np.int32).ravel(), starts), (len(nearest),) * 2
    )
    count, parts = csgraph.connected_components(links, directed=False)
    return links, [part for part in grouped(parts, count) if len(part) >= 2 * FEWEST]


def chains(profile: Array) -> Iterator[tuple[Rows, Array]]:
    """The rows of each curve, in order, and how far along it they lie. Lengths are in reaches."""
    from scipy.sparse.csgraph import dijkstra

    gaps, nearest = tree_of(profile).query(profile, _LINKS, distance_upper_bound=_ON_CURVE)
    is_on = np.r_[gaps[:, -1] < math.inf, False]
    nearest = np.where(is_on[nearest] & is_on[:-1, None], nearest, np.arange(len(profile))[:, None])
    links, parts = components(nearest, gaps)
    for rows in parts:
        end = rows[dijkstra(links, False, rows[0])[rows].argmax()]
        along = dijkstra(links, False, end)[rows]
        yield rows[along.argsort()], np.sort(along)


def _fits(sums: Array) -> tuple[Array, Array]:
    """The summed squared distances from each kind, and the centre of the arc (Taubin, 1991).

    The first two axes of `sums` are the products of 1, r, h and q = r² + h².
    """
    r, h, q = mean = sums[0, 1:] / sums[0, 0]
    (rr, rh, rq), (_, hh, hq), (_, _, qq) = sums[1:, 1:] - mean[:, None] * sums[0, 1:]
    line, arc = (rr + hh) / 2 - np.hypot((rr - hh) / 2, rh), np.zeros_like(rr)
    for _ in range(_ROUNDS):  # lower the ratio of the algebraic error to the squared radius
        a, c, u, v = rr - arc, hh - arc, rq / 2 - arc * r, hq / 2 - arc * h
        x, y = center = np.array([c * u - rh * v, a * v - rh * u]) / (a * c - rh * rh)
        error = qq / 4 - x * rq - y * hq + x * x * rr + 2 * x * y * rh + y * y * hh
        radius_squared = q + x * (x - 2 * r) + y * (y - 2 * h)
        arc = error / radius_squared
    return np.array([hh, rr, line, np.where(radius_squared > NARROWEST**2, arc, math.inf)]), center


def pieces(profile: Array, along: Array, kept: Array) -> Iterator[tuple[int, slice, Array]]:
    """The kind, the rows and the arc's centre of each piece. The profile is one curve, in noises.

    A row that is in no piece costs its `kept`.
    """
    cuts = np.r_[np.unique(np.floor(along * _STEPS), return_index=True)[1], len(along)]
    places = profile - (middle := profile.mean(0))
    terms = np.c_[np.ones(len(places)), places, (places**2).sum(1)].T
    sums = np.dstack((np.zeros((4, 4)), np.add.reduceat(terms[:, None] * terms, cuts[:-1], 2)))
    starts = np.maximum(np.arange(len(cuts))[:, None] - np.arange(1, _STEPS * _WIDEST), 0)
    sums, counts = sums.cumsum(2), cuts[:, None] - cuts[starts]
    with np.errstate(all="ignore"):
        squares, centers = _fits(sums[..., None] - sums[..., starts])
    is_wide = (counts >= FEWEST) & (squares[0] + squares[1] > counts * NARROWEST**2 / 12)
    prices = PLACING + price(FREEDOMS, len(along))[:, None, None]
    lengths = np.where(is_wide, np.maximum(squares, _LUCKIEST * counts) / 2 + prices, math.inf)
    # Each stop is reached by a piece from one of its starts or, in the last column, by none.
    steps = np.c_[lengths.min(0), np.r_[0, np.add.reduceat(kept, cuts[:-1])]]
    starts, least = np.c_[starts, starts[:, 0]], np.zeros(len(cuts))
    for stop in range(1, len(cuts)):
        least[stop] = (least[starts[stop]] + steps[stop]).min()
    while stop:
        way = (least[starts[stop]] + steps[stop]).argmin()
        if way < counts.shape[1]:
            rows = slice(cuts[starts[stop, way]], cuts[stop])
            yield int(lengths[:, stop, way].argmin()), rows, middle + centers[:, stop, way]
        stop = starts[stop, way]
