"""Unit vectors in compiled code: moving them, and choosing their sign."""

import math

from ..jit.compiler import inlined
from ..jit.memory import Floats
from ..jit.vectors import Vec, cross, head, join, last, load, store, unit_axis

TINY = 1e-300  # added to a length, it turns 0 / 0 into 0 and changes nothing else
NUDGE = 1e-150  # the least whose square is not zero
TIE = 1e-9  # components this close are equally large, whatever rounding says


@inlined
def nudged(v: Vec) -> Vec:
    """The same vector, except that zero gains a direction."""
    return v + NUDGE * unit_axis(0, v)


@inlined
def _reflect(direction: Vec, v: Vec) -> Vec:
    """Householder's reflection, which swaps the direction with the last axis."""
    mirror = join(head(direction), last(direction) + math.copysign(1.0, last(direction)))
    return v - mirror * ((mirror @ v) * (1 / abs(last(mirror))))


@inlined
def across(direction: Vec, v: Vec) -> Vec:
    """The coordinates of `v` in a basis perpendicular to the direction."""
    return head(_reflect(direction, v))


@inlined
def from_across(direction: Vec, coordinates: Vec) -> Vec:
    """The vector perpendicular to the direction that has these coordinates."""
    return _reflect(direction, join(coordinates, 0.0))


@inlined
def upright(direction: Vec, dimension: int) -> Vec:
    """The direction or its opposite: the largest component, first among equals, is positive."""
    leading = direction[0]
    for i in range(1, dimension):
        leading = direction[i] if abs(direction[i]) > abs(leading) + TIE else leading
    return direction * math.copysign(1.0, leading) + 0.0


@inlined
def store_descending(fields: Floats, out: Floats) -> None:
    """Copy a centre, three lengths and their axes: the longest first, upright and right-handed."""
    lengths = load(fields, 3, 3)
    for i in range(3):
        rank = 0
        for j in range(3):
            rank += lengths[j] > lengths[i] or (lengths[j] == lengths[i] and j < i)
        out[3 + rank] = lengths[i]
        store(out, 6 + 3 * rank, upright(load(fields, 6 + 3 * i, 3), 3))
    store(out, 0, load(fields, 0, 3))
    store(out, 12, cross(load(out, 6, 3), load(out, 9, 3)))
