"""What a graph that cannot be traced tells of its parameters, from its values at a few points.

A change of x's origin or of an axis's unit leaves the curve as it is if the parameters follow it.
To first order that is a linear equation for how each follows (Euler's theorem on homogeneous
functions), and it either holds at all the points or tells nothing.
"""

from typing import NamedTuple

import numpy as np

from ...data.arrays import Array
from ...golden import GOLDEN
from ...jit.tracing.derivatives import gradient
from ...jit.tracing.interpreter import interpret
from ...jit.tracing.symbols import inputs
from ..loci import Locus

_RANGE, _POINTS = (0.2, 3.9), 40  # around parameters of 1 to 2, where most formulas are defined
_STEP = 0.3  # of a parameter; large, so that any bend shows
_ROUNDING = 1e-9  # of the values; a second difference below it is none
_HOLDS = 1e-5  # an equation's miss, as a share of its sides; differences leave less


class Probed(NamedTuple):
    """Each has a row for each parameter."""

    reads: list[frozenset[int]]  # the parameters on which its slope depends
    is_place: Array  # on each input
    powers: Array  # of each column's unit; the inputs share theirs evenly


def _following(slopes: Array, change: Array) -> Array:
    """The whole or half multiples of the slopes that add up to this change; else zeros."""
    shares = np.linalg.lstsq(slopes, change)[0]
    holds = np.linalg.norm(slopes @ shares - change) <= _HOLDS * np.linalg.norm(change)
    halves = np.rint(2 * shares) / 2
    return np.where(holds & np.isclose(shares, halves, 0, _HOLDS**0.5), halves, 0.0)


def probe(locus: Locus) -> Probed | None:
    """Of a graph's first output; None if its function fails at the probes."""
    k, size, height = locus.graph.arity, locus.graph.size, locus.graph.outputs[0]
    symbols = [*inputs("argument", k), *locus.parameters]
    x = np.random.default_rng(0).uniform(*_RANGE, (k, _POINTS))
    values, steps = 1 + GOLDEN * np.arange(1, size + 1) % 1, _STEP * np.eye(size)

    def table(outputs: list[Array], values: Array) -> Array:
        known = dict(zip(symbols, [*x, *values], strict=True))
        return np.array(interpret(outputs, known))

    try:
        first = table([height, *gradient(height, symbols)], values)
        once = [table([height], values + step)[0] for step in steps]
        twice = [[table([height], values + a + b)[0] for b in steps] for a in steps]
    except Exception:  # if the fault is the function's own, the fit meets it again
        return None
    is_defined = np.isfinite([*first, *once, *np.concatenate(twice)]).all(axis=0)
    if is_defined.sum() <= size:
        return None
    (y,), along, slopes = np.split(first[:, is_defined], [1, 1 + k])
    bends = (np.array(twice) - np.array(once) - np.array(once)[:, None])[..., is_defined] + y
    reads = abs(bends).max(axis=2) > _ROUNDING * abs(y).max()
    powers, by_share = np.zeros((size, locus.dimension)), slopes.T * values
    powers[:, :k] = _following(by_share, -(x[:, is_defined] * along).sum(axis=0))[:, None] / k
    powers[:, k] = _following(by_share, y)
    return Probed(
        [frozenset(np.flatnonzero(row).tolist()) for row in reads],
        np.transpose([_following(slopes.T, -slope) == 1 for slope in along]),
        powers,
    )
