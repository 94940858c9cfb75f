"""The noise of a graph's points, told without a model: no fit can leave much less.

Each point is compared with the chord of its two neighbours (Gasser, Sroka and Jennen-Steinmetz,
Residual variance and residual pattern in nonlinear regression, 1986).
"""

import math

from ...jit.compiler import compiled, inlined
from ...jit.memory import Integers, scratch_integers
from ...solvers.starts.sample import SAMPLE
from ...solvers.state import Cloud, has_errors, has_weights

_LUCK = 3.0  # over √points; the cost of one right fit in fifty is so far above the floor
_FEWEST = 30  # with fewer points, chords cut off more of a curve than noise adds
_GAPS = 3  # Knuth's sequence for Shell's sort: 1, 4, 13, ...


@inlined
def _rows_by_x(sample: Cloud, rows: Integers) -> int:
    """Write those that have weight, and return how many."""
    count, gap = 0, 1
    for i in range(sample.length):
        rows[count] = i
        count += not has_weights(sample) or sample.weights[i] > 0
    while gap < count // _GAPS:
        gap = _GAPS * gap + 1
    while gap > 0:
        for i in range(gap, count):
            row, j = rows[i], i
            while j >= gap and sample.points[2 * rows[j - gap]] > sample.points[2 * row]:
                rows[j] = rows[j - gap]
                j -= gap
            rows[j] = row
        gap //= _GAPS
    return count


@compiled
def highest_noise_cost(sample: Cloud, error: float, error_width: int) -> float:
    """The most that noise alone would give for the sum of squares of y's residuals, in the plane.
    They are in units of `error`; with an `error_width`, of each point's own."""
    rows, points, total = scratch_integers(SAMPLE), sample.points, 0.0
    count = _rows_by_x(sample, rows)
    if count < _FEWEST:
        return 0.0
    for i in range(1, count - 1):
        before, row, following = 2 * rows[i - 1], rows[i], 2 * rows[i + 1]
        span = points[following] - points[before]
        share = (points[2 * row] - points[before]) / span if span > 0 else 0.5
        chord = points[before + 1] + share * (points[following + 1] - points[before + 1])
        is_own = error_width > 0 and has_errors(sample)
        miss = (points[2 * row + 1] - chord) / (
            sample.errors[row * error_width + 1] if is_own else error
        )
        weight = sample.weights[row] if has_weights(sample) else 1.0
        total += weight * miss * miss / (1 + share * share + (1 - share) * (1 - share))
    return total * (1 + _LUCK / math.sqrt(count))
