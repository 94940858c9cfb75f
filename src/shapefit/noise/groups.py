"""Sort a sample into groups of equally many points, and say how well those explain its residuals.

Groups are a table of the sample's rows, with one group in each of its own. They are in such an
order that each 2, 4, 8, ... of them in turn make a larger group.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Array
from .residuals import BLUR
from .sample import SIZE, run_in
from .tree import tree_order

Groups = NDArray[np.intp]

SIGNIFICANT = 4.0  # the `Evidence` that chance exceeds in under 1% of fits

_TIGHTER = 2.0  # a lesser gain may come from sorting the points by their own noise
_FEWEST = 8  # groups, of which a fit would absorb too many
_ROUNDING = 1e-12  # of a sum of squares


def in_turn(order: NDArray[np.intp]) -> Groups:
    """At most `sample.SIZE` groups of points that follow each other. A few may be left over."""
    size = run_in(len(order))
    return order[: len(order) // size * size].reshape(-1, size)


def joined(groups: Groups, factor: int) -> Groups:
    """So many in turn as one."""
    return groups[: len(groups) // factor * factor].reshape(-1, factor * groups.shape[1])


@functools.lru_cache(4)  # large samples have one size, and drawing takes as long as a k-d tree
def _shares(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).random(shape)


def blurred(places: Array, width: float) -> Array:
    """Each is moved at random, but by the same in every run."""
    return places + width * _shares(places.shape)


def centres_and_offsets(places: Array, groups: Groups) -> tuple[Array, Array]:
    grouped, size = places.take(groups, 0), groups.shape[1]
    centres = np.ones(size) @ grouped / size
    return centres, grouped - centres[:, None]


def neighbours(places: Array, deviation: float) -> Groups:
    """The runs of the sample, or the leaves of a k-d tree if those are tighter.

    A scan along a curve leaves the runs far apart, and a cut through one would put every later leaf
    astride two.
    """
    places = blurred(places, BLUR * deviation)
    runs = in_turn(np.arange(len(places)))
    leaves = in_turn(tree_order(places, runs.shape[1]))
    centres, offsets = centres_and_offsets(places, runs)
    tight = centres_and_offsets(places, leaves)[1]
    if np.vdot(offsets, offsets) >= _TIGHTER**2 * np.vdot(tight, tight):
        return np.sort(leaves)
    return runs[tree_order(centres, 1)]


class Evidence(NamedTuple):
    ratio: float  # the log-likelihood of an offset for each group, over that of none
    factor: int  # the groups are `joined` by it, a power of two


def evidence(groups: Groups, residuals: Array) -> Evidence:
    """For the size of group at which the residuals' means differ most surely."""
    values, best, factor = residuals.take(groups), Evidence(0.0, SIZE), 1
    sums, total, count = values @ np.ones(groups.shape[1]), np.vdot(values, values), values.size
    while len(sums) >= _FEWEST and total > 0:
        between = float(sums @ sums / total) / (factor * groups.shape[1] * (1 + _ROUNDING))
        expected = len(sums) / count
        if between > expected:
            ratio = expected * math.log(expected / between)
            ratio += (1 - expected) * math.log((1 - expected) / (1 - between))
            best = max(best, Evidence(count * ratio / 2, factor))
        sums, factor = sums[:-1:2] + sums[1::2], 2 * factor
    return best
