"""Neighbours among points on a grid, which one sweep finds many times as fast as a tree does."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array
from ...jit.compiler import entry, inlined
from ...jit.memory import Integers, data_of
from ...jit.types import INT, INTEGER_ARRAY
from .chains import NEIGHBOUR_TABLE, NEIGHBOURS, NONE, Graph
from .pieces import Rows

# A pixel's neighbours are in this order: the next in its row, the three in the next row, and then
# the opposites of those four. So odd slots touch it only at a corner.
_AHEAD = NEIGHBOURS // 2
_AROUND = np.array([0, 3, 2, 1, 4, 7, 6, 5])  # those slots, once round the pixel
_REACH = 3 / math.sqrt(math.pi)  # the radius of a disc as large as nine pixels
_BEYOND = np.array([(0, 2), (1, -2), (1, 2), *((2, x) for x in range(-2, 3))])  # rows and columns
_WIDEST = 2.0**30  # pixels, so that keys fit 64 bits
_OFF_GRID = 0.1  # of a step; float32 holds a large grid no better
_SAMPLE = 256
# Shares of the pixels that must have two to four neighbours, as along a thin edge, and two to five,
# as where it is doubled. Scattered pixels have under 0.85 of the second at any density.
_THIN, _AT_MOST_DOUBLED = 0.6, 0.88


class Pixels(NamedTuple):
    keys: Rows  # row * width + column, with an empty column between rows
    width: int
    step: float


def pixels_of(points: Array, step: float, are_whole: bool) -> Pixels | None:
    """None if the points lie on no square grid. Keys rise if the points are sorted by x or y."""
    if not step or (width := (points.max() - points.min()) / step + 3) > _WIDEST:
        return None
    cells = points if are_whole and step == 1 else (points - points[0]) / step
    if not are_whole or step != 1:
        cells, exact = np.rint(cells), cells
        if abs(cells - exact).max() > _OFF_GRID:
            return None
    xs = cells[:: len(cells) // _SAMPLE + 1, 0]
    major, minor = cells.astype(np.int64).T[:: 1 if (xs[1:] >= xs[:-1]).all() else -1]
    return Pixels(major * round(width) + minor, round(width), step)


@inlined
def _find_touching(keys: Integers, count: int, width: int, neighbours: Integers) -> None:
    below = 0
    for i in range(count - 1):
        if keys[i + 1] == keys[i] + 1:
            neighbours[NEIGHBOURS * i], neighbours[NEIGHBOURS * (i + 1) + _AHEAD] = i + 1, i
        while below < count and keys[below] < keys[i] + width - 1:
            below += 1
        j = below
        while j < count and keys[j] <= keys[i] + width + 1:
            slot = keys[j] - keys[i] - width + 2
            neighbours[NEIGHBOURS * i + slot], neighbours[NEIGHBOURS * j + slot + _AHEAD] = j, i
            j += 1


@entry(INT(INTEGER_ARRAY, INT, NEIGHBOUR_TABLE, NEIGHBOUR_TABLE))
def _link(keys: Any, width: int, table: Any, pairs: Any) -> int:
    """Fill in the neighbours, and list the links: first those by sides, then those by corners."""
    neighbours, links, found = data_of(table), data_of(pairs), 0
    _find_touching(data_of(keys), keys.size, width, neighbours)
    for corners in range(2):
        for i in range(keys.size):
            for slot in range(NEIGHBOURS * i + corners, NEIGHBOURS * i + _AHEAD, 2):
                links[2 * found], links[2 * found + 1] = i, neighbours[slot]
                found += neighbours[slot] != NONE
    return found


def _loose_patterns() -> NDArray[np.bool_]:
    """For each set of touching neighbours, as bits: whether the edge goes on to one side only."""
    is_loose, bits = np.zeros(2**NEIGHBOURS, np.bool_), 1 << _AROUND
    is_loose[np.r_[0, bits, bits | np.roll(bits, 1)]] = True
    return is_loose


_IS_LOOSE = _loose_patterns()


def _bridges(pixels: Pixels, neighbours: NDArray[np.int32]) -> NDArray[np.int32]:
    """Links between loose ends that one missing pixel parts."""
    ends = np.flatnonzero(_IS_LOOSE.take(np.packbits(neighbours != NONE, bitorder="little")))
    keys = pixels.keys[ends]
    wanted = keys[:, None] + _BEYOND @ (pixels.width, 1)
    places = keys.searchsorted(wanted)
    is_there = keys.take(places, mode="clip") == wanted
    return np.array([ends[is_there.nonzero()[0]], ends[places[is_there]]], np.int32).T


def edge_graph(pixels: Pixels) -> Graph | None:
    """Of pixels whose keys rise, linked where they touch; None unless they form thin edges."""
    count = len(pixels.keys)
    neighbours = np.full((count, NEIGHBOURS), NONE, np.int32)
    links = np.empty((_AHEAD * count, 2), np.int32)
    found = _link.run(pixels.keys, pixels.width, neighbours, links)
    touching = np.bincount((neighbours[:: count // _SAMPLE + 1] != NONE).sum(1))
    shares = touching / touching.sum()
    if shares[2:5].sum() < _THIN or shares[2:6].sum() < _AT_MOST_DOUBLED:
        return None
    links = np.concatenate([links[:found], _bridges(pixels, neighbours)])
    return Graph(neighbours, np.full(count, _REACH * pixels.step), links, True)
