"""The bumps and tones in a series, which tell where its model's peaks and frequencies may lie.

A search tries its starts on a few hundred points. They show neither a narrow line in a long
spectrum nor a faint one, and a wave has a false minimum for each period more or less. One look at
all the points finds these.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Array

CLEAR_OF_NOISE = 15.0  # a strength that pure noise reaches in about one series of a hundred

_KEPT = 3  # of each kind, strongest first
_STEPS_A_WINDOW = 4  # so one window covers seven eighths of any bump of its size
_CLOSE_GAPS = 0.25  # where this share of the points resolve a frequency, the series does
_MOST_PERIODS = 2**19  # across a series; its transform then takes a twentieth of a second
_MOST_PERIODS_A_POINT = 200  # as of a star's pulse, seen a few times a night for a year
_CELLS_A_PERIOD = 4  # at the highest frequency, which loses a tenth of its height to them
_IN_STEP = 0.97  # of the points' number; waves that differ by such a frequency look alike on them
_FEWEST_BURSTS = 8  # any two are at even steps, and a wave may be meant to show within them
_MOST_CELLS, _FINE_PADDING = 2**22, 4  # of a transform over several inputs, with no interpolation
_PADDING = 2  # a peak then has points enough to be interpolated


class Clue(NamedTuple):
    """A bump or a tone."""

    strength: float  # the χ² that it explains, less the 2·ln(m) of the best of m chances
    middle: slice  # the rows of a bump, without its flanks
    frequency: float = math.nan  # of a tone, in radians a unit of x


def _peaks(x: Array, values: Array, highest: float) -> tuple[Array, Array]:
    """The frequencies ω, rising, at which |Σ value·exp(iωx)| has a peak, and its heights there.

    Each point moves to the nearest cell of a grid (after Press and Rybicki, Fast algorithm for
    spectral analysis of unevenly sampled data, 1989).
    """
    step = 2 * np.pi / highest / _CELLS_A_PERIOD
    grid = np.bincount(np.rint((x - x[0]) / step).astype(np.intp), values)
    length = 1 << (_PADDING * len(grid) - 1).bit_length()
    heights = abs(np.fft.rfft(grid, length)[: length // _CELLS_A_PERIOD + 2])
    peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    before, own, after = heights[peaks - 1], heights[peaks], heights[peaks + 1]
    rise, bend = (after - before) / 2, 2 * own - before - after  # of a parabola through the three
    frequencies = 2 * np.pi * (peaks + rise / bend) / (length * step)
    return np.minimum(frequencies, highest), own + rise**2 / (2 * bend)


def highest_frequency(x: Array, count: int) -> float:
    """Nyquist's, in radians, for `count` points of which the sorted `x` are a fair sample.

    Their close gaps set it, unless they come in bursts at even steps: then the steps do.
    """
    gaps, span = np.diff(x), x[-1] - x[0]
    gaps = gaps[gaps > 0]
    if len(gaps) == 0:
        return math.nan
    close = np.partition(gaps, k := int(_CLOSE_GAPS * len(gaps)))[k] * len(x) / count
    periods = min(span / (2 * close), _MOST_PERIODS_A_POINT * count, _MOST_PERIODS)
    highest = float(2 * np.pi * periods / span)
    frequencies, heights = _peaks(x, np.ones(len(x)), highest)
    is_rate = (heights > _IN_STEP * len(x)) & (frequencies * span > _FEWEST_BURSTS * 2 * np.pi)
    return float(frequencies[is_rate][0] / 2) if is_rate.any() else highest


def strongest_wave(inputs: Array, values: Array, highest: Array) -> Array:
    """The frequency along each of several inputs, without its sign, to an eighth of a turn."""
    spans, most = np.ptp(inputs, axis=1), _MOST_CELLS ** (1 / len(inputs)) / _FINE_PADDING
    cells = np.clip(np.rint(np.nan_to_num(highest) * spans / np.pi) + 1, 1, most).astype(int)
    grid = np.histogramdd(inputs.T, cells, weights=values - values.mean())[0]
    lengths = _FINE_PADDING * cells
    heights = abs(np.fft.rfftn(grid, lengths, range(len(inputs))))
    turns = np.array(np.unravel_index(heights.argmax(), heights.shape)) / lengths
    return np.asarray(2 * np.pi * np.minimum(turns, 1 - turns) * (cells - 1) / spans)


def without_trend(x: Array, values: Array, weights: Array) -> Array:
    """Less their straight line."""
    shares = weights / weights.sum()
    offsets, rest = x - (shares * x).sum(), values - (shares * values).sum()
    spread = (shares * offsets**2).sum()
    return np.asarray(rest - offsets * ((shares * offsets * rest).sum() / spread if spread else 0))


@functools.lru_cache(4)  # a series is looked at several times
def _windows(count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row and the size of each, up to half the series."""
    sizes = [2**k for k in range(1, max(count.bit_length() - 1, 2))]
    firsts = [np.arange(0, count - size + 1, max(size // _STEPS_A_WINDOW, 1)) for size in sizes]
    return np.concatenate(firsts), np.repeat(sizes, [len(first) for first in firsts])


class Series:
    """Values with weights, in which neighbours follow each other. Their trend in x is left out."""

    def __init__(self, x: Array, values: Array, weights: Array) -> None:
        rest = without_trend(x, values, weights)
        variance = (weights * rest**2).mean()
        self._x, self._terms = x, (weights * rest / variance, weights / variance)

    def bumps(self) -> list[Clue]:
        """The mean of 2, 4, 8, … neighbouring points against that of as many on each side."""
        count = len(self._x)
        first, size = _windows(count)
        edges = np.clip(first + size * np.arange(-1, 3)[:, None], 0, count)
        sums, weights = (np.diff(np.r_[0, v.cumsum()][edges], axis=0) for v in self._terms)
        beside = weights[0] + weights[2]
        contrast = sums[1] / weights[1] - (sums[0] + sums[2]) / beside
        strengths = contrast**2 / (1 / weights[1] + 1 / beside) - 2 * np.log(count / size)
        strengths[~np.isfinite(strengths)] = -np.inf
        bumps: list[Clue] = []
        while len(bumps) < _KEPT and strengths.max(initial=-np.inf) > -np.inf:
            best = strengths.argmax()
            low, high = edges[1:3, best]
            bumps.append(Clue(strengths[best], slice(low, high)))
            strengths[(edges[0] < high) & (edges[3] > low)] = -np.inf  # these see it too
        return bumps

    def tones(self, highest: float) -> list[Clue]:
        """The highest peaks of the periodogram. The x must be sorted."""
        weighted, weights = self._terms
        frequencies, heights = _peaks(self._x, weighted, highest)
        strengths = 2 * heights**2 / weights.sum() - 2 * math.log(len(heights) or 1)
        return [Clue(strengths[i], slice(0), frequencies[i]) for i in np.argsort(-heights)[:_KEPT]]
